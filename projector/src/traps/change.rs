//! How a command that passed differs from one that failed, if it is the same job done another way.

use backstory_ingest::shell::{self, Command};
use lazy_regex::regex_is_match;
use serde::{Deserialize, Serialize};

use super::failure::{Failure, prefix, shape, subcommands, unquoted};
use crate::words;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Change {
    Quoting,
    /// A variable, a wrapper or a launcher was added or dropped.
    Prefix,
    Program,
    Flag,
    Argument,
    Folder,
    /// Another command was run first.
    Preparation,
}

impl Change {
    /// Whether a new session would run into it. Which folder the shell is in depends on what that session did before.
    pub fn is_foreseeable(self) -> bool {
        self != Self::Folder
    }

    /// Whether the failing call differs in form from the working one, so that its passing shows the trap to be gone.
    pub fn is_of_form(self) -> bool {
        matches!(self, Self::Quoting | Self::Prefix | Self::Program | Self::Flag)
    }
}

pub fn shapes(command: &Command) -> Vec<String> {
    command.typed.iter().map(|word| shape(word)).collect()
}

/// The words of `these` that `those` lacks.
pub fn missing_from(these: &[String], those: &[String]) -> Vec<String> {
    these.iter().filter(|word| !those.contains(word)).cloned().collect()
}

/// The word of `passed` that is the failure's named word in quotes.
pub fn quoted<'a>(failure: &Failure, passed: &'a Command) -> Option<&'a str> {
    let named = failure.named.filter(|named| failure.is_from_shell() && unquoted(named) == *named)?;
    // A plain glob may only have found no file, and another program then looked for it in its own way.
    let needs_quotes = named.contains(['=', '?', '[', '(', '!']) || passed.program() == failure.command.program();
    passed.typed.iter().find(|word| needs_quotes && *word != named && unquoted(word) == named).map(String::as_str)
}

/// `tests_failed` narrows it to the surroundings: with other arguments, it is other tests that pass.
pub fn between(failure: &Failure, passed: &Command, tests_failed: bool) -> Option<Change> {
    let (before, after) = (shapes(failure.command), shapes(passed));
    if before == after {
        return None;
    }
    let is_relaunched = |long: &[String], short: &[String]| long.ends_with(short) && long.len() - short.len() <= 4;
    if failure.command.words == passed.words || is_relaunched(&after, &before) || is_relaunched(&before, &after) {
        // `which docker` ends as `docker` does, and a longer timeout is no other way of calling.
        let is_same_job = passed.does_work() == failure.command.does_work() && passed.program() != "which";
        let only_waits = after[0] == "timeout" || after[0] == "time";
        return (is_same_job && !only_waits).then_some(Change::Prefix);
    }
    if tests_failed {
        None
    } else if failure.command.words[0] != passed.words[0] {
        has_other_program(failure, passed).then_some(Change::Program)
    } else if failure.is_from_shell() || passed.does_work() != failure.command.does_work() {
        None
    } else {
        has_other_arguments(failure, passed, &missing_from(&before, &after), &missing_from(&after, &before))
    }
}

fn has_other_program(failure: &Failure, passed: &Command) -> bool {
    let [before, after] = [failure.command, passed].map(|command| shapes(command).split_off(prefix(command).len() + 1));
    if failure.is_from_shell() && failure.named == Some(&failure.command.words[0]) {
        let kept = before.len() - missing_from(&before, &after).len();
        passed.does_work() == failure.command.does_work() && kept > 0 && 3 * kept >= 2 * before.len().max(after.len())
    } else {
        // Two scripts look alike once their text is left out, and `rm x` does not do the job of `python x`.
        let has_job = subcommands(passed).next().is_some() || shell::is_interpreter(passed.program());
        has_job && passed.does_work() && !before.is_empty() && failure.command.words[1..] == passed.words[1..]
    }
}

fn has_other_arguments(failure: &Failure, passed: &Command, removed: &[String], added: &[String]) -> Option<Change> {
    let failed = failure.command;
    let named = failure.named.map(shape).filter(|named| removed.contains(named));
    let is_same_job = subcommands(failed).eq(subcommands(passed));
    // An error at a line of the code is the code's, whichever flags hide it.
    let is_in_code = regex_is_match!(r"(?-u)\.\w+[:(][0-9]+[:,]", &failure.error.text);
    match (named, removed, added) {
        _ if is_in_code => None,
        (Some(named), ..) if named.starts_with('-') || named.contains(',') => {
            let keeps_job = subcommands(failed).zip(subcommands(passed)).all(|(before, after)| before == after);
            (keeps_job && 2 * removed.len() <= failed.typed.len() && added.len() <= 4).then_some(Change::Flag)
        }
        (None, [], [flag, ..]) if flag.starts_with('-') && added.len() <= 3 && is_same_job => {
            passed.does_work().then_some(Change::Flag)
        }
        // After `npm run docs` turned out not to exist, `npm run docs:build` replaces it and `npm run lint` does not.
        (Some(_), [old], [new]) if !old.contains(['/', '.']) => {
            (words::coverage(&words::term_set(old), &words::term_set(new)) >= 0.5).then_some(Change::Argument)
        }
        // The same address, put right. With another path, a check or git only looks at other files.
        (_, [old], [new]) if is_same_job && subcommands(passed).next().is_some() && old.contains('/') => {
            let shared = old.split('/').filter(|piece| new.split('/').any(|other| other == *piece)).count();
            let is_address = passed.does_work() && !passed.is_check() && passed.git().is_none();
            let is_put_right = failure.named.is_some() || shared == old.split('/').count();
            (is_address && is_put_right && 2 * shared >= new.split('/').count()).then_some(Change::Argument)
        }
        _ => None,
    }
}

/// Whether a command turns off a check or a protection. What passes that way is no way to do the job.
pub fn bypasses(command: &Command) -> bool {
    let short_flags: &[&str] = match (command.program(), command.git()) {
        (_, Some(("commit", _))) => &["-n"],
        (_, Some(_)) => &["-f", "-D", "--hard"],
        ("curl", _) => &["-k"],
        ("chmod", _) => &["777"],
        _ => &[],
    };
    let is_bypass = |word: &str| {
        regex_is_match!(
            r"(?xi-u)^(?:sudo|doas|--admin|--yolo|--insecure|--legacy-peer-deps|--break-system-packages|--pass-?with-?no-?tests|--dry-run
              |--(?:force|skip|ignore|allow|disable|unsafe|dangerous|bypass)[[:graph:]]*
              |--no-(?:verify|gpg|sign|check|config|hooks?|sandbox|strict|lint|audit|ssl|tls|frozen)[[:graph:]]*
              |[\w.]*(?:husky|lefthook|skip|bypass|insecure|unsafe|disable|ignore|verify|hookspath|gpgsign|unauthorized|hostkeychecking|pre_commit)[\w.]*=[[:graph:]]*)$",
            word
        )
    };
    command.typed.iter().map(|word| unquoted(word)).any(|word| short_flags.contains(&&*word) || is_bypass(&word))
}

/// Whether a command changes the state of the machine in a way that another may need, rather than looks at it.
pub fn prepares(command: &Command) -> bool {
    let is_verb = |word: &str| {
        regex_is_match!(
            r"(?x-u)(?:^|[:_-])(?:install|ci|sync|tidy|restore|download|setup|bootstrap|init|trust|login|up|start|restart|stop|down
              |generate|codegen|migrate|seed|clean|rebuild)(?:$|[:_-])",
            word
        )
    };
    let is_program =
        ["kill", "pkill", "killall", "mkdir", "chmod", "source", "export", "unset"].contains(&command.program());
    let runs_job = command.git().is_none() && !command.is_check() && command.does_work();
    is_program
        || (runs_job
            && command.words[1..].iter().filter(|word| !word.starts_with('-')).take(3).any(|word| is_verb(word)))
}
