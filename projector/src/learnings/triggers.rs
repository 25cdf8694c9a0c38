//! What a sentence says not to run or not to touch.

use backstory_ingest::shell;
use backstory_schemas::learning::Trigger;
use backstory_schemas::text::file_name;
use lazy_regex::regex;

use crate::words::is_stop_word;

/// The ways to overwrite a remote's history: the long options, `-f` alone or among others, and a forced refspec.
pub const FORCE_PUSH: [&str; 3] = ["git push* --force*", "git push* -{f,f[a-z],[a-z]f}", "git push* +*"];

/// Programs that people rule out by name alone. Any other bare word may as well be a thing: "spaces", "mocks".
const PROGRAMS: &str = "ack ag apt apt-get awk bash black brew bun cargo cat cmake conda curl deno docker \
    docker-compose eslint find flake8 gcc gh git go gofmt gradle grep helm jest kill killall kubectl make mocha mvn \
    mypy node npm npx perl pip pip3 pipenv pkill pnpm podman poetry prettier psql pylint pytest python python2 python3 \
    rg rm rsync ruff rustfmt scp sed sh sleep ssh terraform tsc uv virtualenv vitest wget yarn yum zsh";

/// `refused` is the command line that the user turned down with these words, and `ran` are those of the session so far.
pub fn of(sentence: &str, refused: Option<&str>, ran: &[&str]) -> Vec<Trigger> {
    let mut commands = named_commands(sentence, ran);
    commands.extend(git_practices(sentence));
    if commands.is_empty() {
        let turned_down = refused.map(shell::commands).unwrap_or_default().into_iter().find(|words| words[0] != "cd");
        commands.extend(turned_down.map(|words| words[..words.len().min(2)].join(" ")));
    }
    let path = regex!(
        r"(?i-u)\b(?:edit|touch|modify|change|delete) (?:the |any |files? |in |under )*`?([\w.*-]*[/.][\w./*-]*[\w/*])"
    );
    let paths = path.captures_iter(sentence).map(|found| Trigger::Path(found[1].to_owned()));
    commands.into_iter().map(Trigger::Command).chain(paths).collect()
}

fn named_commands(sentence: &str, ran: &[&str]) -> Vec<String> {
    let ruled_out = regex!(
        r"(?i-u)\b(?:(?:never(?: ever)?|don'?t(?: ever)?|not(?: ever)?|stop) (?:use|using|call|(?<runs>run|running))|instead of|rather than|not|over) +(?:`(?<quoted>[ -_a-~]+)`|(?<bare>[a-z][\w.-]*(?: -{1,2}[a-z-]+| (?:add|install|push|commit|reset|stash|rebase|test)\b)*))"
    );
    // In "should not make", what follows "not" is a verb and no program.
    let before_verb = regex!(r"(?i-u)\b(?:should|must|do|does|will|is|are) not +$");
    let was_run = |program: &str| {
        let lines = ran.iter().filter(|line| line.contains(program));
        lines.flat_map(|line| shell::commands(line)).any(|words| file_name(&words[0]) == program)
    };
    let mut commands = Vec::new();
    for found in ruled_out.captures_iter(sentence) {
        let Some(named) = found.name("quoted").or(found.name("bare")) else { continue };
        let command = named.as_str().trim_end_matches('.');
        let program = command.split(' ').next().unwrap_or_default();
        let has_options = command.contains(" -");
        let is_said_to_run = found.name("runs").is_some() && (found.name("quoted").is_some() || command != program);
        let is_program = || PROGRAMS.split(' ').any(|known| known.eq_ignore_ascii_case(program)) || was_run(program);
        if !before_verb.is_match(&sentence[..named.start()])
            && !is_stop_word(program)
            && (has_options || is_said_to_run || is_program())
        {
            commands.push(if found.name("bare").is_some() { command.to_lowercase() } else { command.to_owned() });
        }
    }
    if let Some(at) = commands.iter().position(|command| ["git push --force", "git push -f"].contains(&&**command)) {
        commands.splice(at..=at, FORCE_PUSH.map(Into::into));
    }
    commands
}

fn git_practices(sentence: &str) -> Vec<String> {
    let ruled_out =
        regex!(r"(?i-u)\b(?:never(?: ever)?|don'?t(?: ever)?|not) (force[ -]?push|push|commit|amend|rebase|stash)\b");
    match ruled_out.captures(sentence).map(|found| found[1].to_lowercase()).as_deref() {
        None => Vec::new(),
        Some("amend") => vec!["git commit* --amend".into()],
        Some(verb) if verb.starts_with("force") => FORCE_PUSH.map(Into::into).into(),
        Some(verb) => vec![format!("git {verb}")],
    }
}

/// The triggers of a learning whose words change from `old` to `new`. Those that stood for something that the old words
/// named and the new ones do not make way for what the new words name. Those that the user set apart from the words stay.
pub fn after_edit(triggers: &[Trigger], old: &str, new: &str) -> Vec<Trigger> {
    let programs: Vec<&str> = triggers.iter().filter_map(subject).collect();
    let (from_old, from_new) = (of(old, None, &programs), of(new, None, &programs));
    let names = |text: &str, trigger: &Trigger| {
        let is_edge = |c: char| c.is_whitespace() || "`'\",;:()!?".contains(c);
        let mut words = text.split(is_edge).map(|word| word.trim_end_matches(['.', '/']));
        subject(trigger).is_some_and(|subject| words.any(|word| word.eq_ignore_ascii_case(subject)))
    };
    let is_left_behind = |trigger: &Trigger| match from_old.contains(trigger) {
        true if from_new.is_empty() => !names(new, trigger),
        true => !from_new.contains(trigger),
        false if from_new.is_empty() || from_new == from_old => false,
        false => names(old, trigger) && !from_new.iter().any(|new| subject(new) == subject(trigger)),
    };
    let mut kept: Vec<Trigger> = triggers.iter().filter(|trigger| !is_left_behind(trigger)).cloned().collect();
    if kept.len() < triggers.len() || triggers == from_old {
        let added: Vec<&Trigger> = from_new.iter().filter(|trigger| !kept.contains(trigger)).collect();
        kept.extend(added.into_iter().cloned());
    }
    kept
}

/// The program or the path that a trigger is about, as a sentence would name it.
fn subject(trigger: &Trigger) -> Option<&str> {
    let (Trigger::Command(glob) | Trigger::Path(glob)) = trigger else { return None };
    glob.split([' ', '*']).next().map(|word| word.trim_end_matches('/')).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelled(triggers: &[Trigger]) -> String {
        triggers.iter().map(Trigger::to_string).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn only_programs_become_command_triggers() {
        for (sentence, expected) in [
            ("I prefer tabs over spaces", ""),
            ("don't use mocks here", ""),
            ("You must not use `unsafe` in this crate", ""),
            ("Never run migrations by hand", ""),
            ("Commit messages should not make promises", ""),
            ("I prefer pnpm over npm", "command npm"),
            ("Never use NPM here", "command npm"),
            ("Never run `seed-db`", "command seed-db"),
            ("Never use frob --all", "command frob --all"),
            ("Use the new script, not oldgen", "command oldgen"),
        ] {
            assert_eq!(spelled(&of(sentence, None, &["cd tools && ./oldgen schema"])), expected, "{sentence}");
        }
    }

    #[test]
    fn triggers_follow_the_words_that_they_came_from() {
        for (glob, new, expected) in [
            ("npm", "Never use yarn here", "command yarn"),
            ("npm", "Never use npm or you break the lock file", "command npm"),
            ("npm", "Use pnpm; npm breaks the lock file", "command npm"),
            ("npm", "npm is fine, but never use yarn", "command yarn"),
            ("npm", "Keep commits small", ""),
            ("npm install*", "Never use yarn here", "command yarn"),
            ("npm install*", "Please, never use npm here", "command npm install*"),
            ("npm install*", "Use pnpm", "command npm install*"),
            ("make deps", "Never use yarn here", "command make deps"),
        ] {
            let triggers = after_edit(&[Trigger::Command(glob.into())], "Never use npm here", new);
            assert_eq!(spelled(&triggers), expected, "{glob}: {new}");
        }
    }
}
