//! What a failed command line shows by itself: which command the error is about, and which of its words it names.

use backstory_ingest::shell::{Command, Verdict};
use backstory_schemas::hash;
use lazy_regex::{regex, regex_is_match};

use crate::story::errors::{ErrorLine, NO_MATCHES};

const GLOB_CHARACTERS: [char; 3] = ['*', '?', '['];

/// An error, with the command that it is about.
pub struct Failure<'a> {
    pub error: &'a ErrorLine,
    pub command: &'a Command,
    /// The word of the command, as typed, that the error names.
    pub named: Option<&'a str>,
}

impl<'a> Failure<'a> {
    /// One for each of a line's errors that can be laid to one of its commands, those that name a word first.
    pub fn all(commands: &[(&'a Command, Verdict)], errors: &'a [ErrorLine]) -> Vec<Self> {
        let mut found: Vec<Self> = errors.iter().filter_map(|error| Self::of(commands, error)).collect();
        found.sort_by_key(|failure| failure.named.is_none());
        found
    }

    fn of(commands: &[(&'a Command, Verdict)], error: &'a ErrorLine) -> Option<Self> {
        let with_name = |&(command, _): &(&'a Command, Verdict)| {
            Some(Self { error, command, named: Some(named_word(command, error)?) })
        };
        let only = |test: &dyn Fn(&Command, Verdict) -> bool| {
            let mut found = commands.iter().filter(|(command, verdict)| test(command, *verdict));
            found.next().filter(|_| found.next().is_none())
        };
        if is_from_shell(error) {
            // The word of a script that the line ran, such as a git hook, is not the line's.
            return commands.iter().find_map(with_name);
        }
        let blamed = only(&|_, verdict| verdict == Verdict::Failed)
            .or_else(|| only(&|command, verdict| command.does_work() && verdict != Verdict::Passed))?;
        with_name(blamed).or(Some(Self { error, command: blamed.0, named: None }))
    }

    pub fn is_from_shell(&self) -> bool {
        is_from_shell(self.error)
    }

    /// Failures with the same key are the same trap. The shell's complaint is the same whatever the program.
    pub fn key(&self) -> String {
        match self.is_from_shell() {
            true => self.error.signature.to_string(),
            false => format!("{} {}", self.command.program(), self.error.signature),
        }
    }

    /// Whether the shell only found no file for a command's one argument, which is the answer that it was run for.
    pub fn only_lacks_files(&self) -> bool {
        let operands = self.command.words[1..].iter().filter(|word| !word.starts_with('-')).count();
        let is_plain_glob = |word: &str| word.contains('*') && !word.contains(['=', '[', '(', '?']);
        self.named.is_some_and(is_plain_glob) && operands == 1 && !self.command.does_work()
    }

    /// The one of the command's [`forms`] that is at fault.
    pub fn form(&self) -> u32 {
        match self.named.filter(|_| self.is_from_shell()) {
            Some(word) => hash([word]) as u32,
            None => call_form(self.command),
        }
    }
}

fn is_from_shell(error: &ErrorLine) -> bool {
    error.text.contains(NO_MATCHES) || regex_is_match!(r"(?-u)^(?:\(eval\)|(?:/\w+)*/?(?:ba|z|da)?sh):", &error.text)
}

/// The word without its quotes and escapes.
pub fn unquoted(typed: &str) -> String {
    typed.replace(['"', '\'', '\\'], "")
}

fn named_word<'a>(command: &'a Command, error: &ErrorLine) -> Option<&'a str> {
    let tokens = error.text.split_whitespace().map(|token| token.trim_matches(['\'', '"', '`', ':', ',', '‘', '’']));
    // A program signs its errors, and the shell names the builtin that failed.
    let tokens: Vec<&str> = tokens.skip(1).map(|token| token.trim_end_matches("'.")).collect();
    let from_shell = is_from_shell(error);
    let is_named = |typed: &&String| {
        let word = unquoted(typed);
        // The program and its subcommands come up in any of its messages, unless they are quoted or end one.
        let is_plain = word.bytes().all(|byte| byte.is_ascii_lowercase());
        let is_cited =
            |piece: &str| ['"', '\'', '`'].iter().any(|mark| error.text.contains(&format!("{mark}{piece}{mark}")));
        let whole = tokens.contains(&word.as_str())
            && (from_shell
                || (word != command.words[0] && (!is_plain || is_cited(&word) || error.text.ends_with(&word))));
        // BSD tools report `-P` as "invalid option -- P".
        let short_flag = word.strip_prefix('-').is_some_and(|flags| tokens.ends_with(&["--", flags]));
        let in_a_list =
            word.contains([',', '=']) && word.split([',', '=']).any(|piece| piece.len() > 2 && is_cited(piece));
        word.len() > 1 && (whole || short_flag || in_a_list)
    };
    command.typed.iter().rfind(is_named).map(String::as_str)
}

/// A word without what differs from call to call: its numbers, and the text of a message or a script.
pub fn shape(typed: &str) -> String {
    let word = unquoted(typed);
    match word.split_once('=') {
        _ if !word.contains(char::is_whitespace) && !word.contains("$(") => {
            regex!("[0-9]+").replace_all(&word, "0").into()
        }
        Some((name, _)) if !name.contains(char::is_whitespace) => format!("{name}=…"),
        _ => "…".into(),
    }
}

/// The variables and wrappers before the program.
pub fn prefix(command: &Command) -> &[String] {
    &command.typed[..command.typed.len().saturating_sub(command.words.len())]
}

/// The words after the program that say which job it does, such as `pr diff`.
pub fn subcommands(command: &Command) -> impl Iterator<Item = &str> {
    let is_plain = |word: &&String| regex_is_match!("^[a-z][a-z:_-]*$", word);
    command.words[1..].iter().take_while(is_plain).take(2).map(String::as_str)
}

fn call_form(command: &Command) -> u32 {
    let mut flags: Vec<String> =
        command.words.iter().filter(|word| word.starts_with('-')).map(|word| shape(word)).collect();
    flags.sort();
    let start = prefix(command).iter().chain(&command.words[..1]).map(|word| shape(word));
    hash(start.chain(subcommands(command).map(Into::into)).chain(flags)) as u32
}

/// Hashes of the ways in which a command is called: what it starts, its unquoted globs, and its prefix, program,
/// subcommands and flags together.
pub fn forms(command: &Command) -> impl Iterator<Item = u32> {
    let started = prefix(command).iter().chain(&command.words[..1]).filter(|word| !word.contains('='));
    let globs = command.typed.iter().filter(|word| word.contains(GLOB_CHARACTERS) && !word.contains(['"', '\'', '\\']));
    started.chain(globs).map(|word| hash([word]) as u32).chain(command.does_work().then(|| call_form(command)))
}
