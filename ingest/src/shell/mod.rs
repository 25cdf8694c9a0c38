//! The simple commands of a shell command line, and which of them passed or failed. Nothing is run.

mod lexer;
mod programs;
mod verdict;

use backstory_schemas::event::Outcome;
use backstory_schemas::text::file_name;

pub use self::lexer::{Command, Line};
pub use self::programs::{interpreter_of, is_interpreter, runs_tests, signature};
pub use self::verdict::Verdict;

/// The simple commands of `line`. Substitutions and `sh -c` are looked into; quoted text, comments and here-documents
/// are not commands.
pub fn parse(line: &str) -> Vec<Command> {
    Line::parse(line).commands
}

/// The [`Command::words`] of each simple command in `line`.
pub fn commands(line: &str) -> Vec<Vec<String>> {
    parse(line).into_iter().map(|command| command.words).collect()
}

/// Each simple command of `line`, with what the line's outcome and output prove of it.
pub fn judge(line: &str, outcome: Outcome, output: &str) -> Vec<(Command, Verdict)> {
    let line = Line::parse(line);
    let verdicts = line.verdicts(outcome, output);
    line.commands.into_iter().zip(verdicts).collect()
}

impl Command {
    /// Without its folder.
    pub fn program(&self) -> &str {
        file_name(&self.words[0])
    }

    /// As it was typed, with its variables and wrappers, and without redirections.
    pub fn text(&self) -> String {
        self.typed.join(" ")
    }

    /// Whether it does more than look around, ask for help or pass output on.
    pub fn does_work(&self) -> bool {
        programs::does_work(self)
    }

    /// Whether it tests, builds or lints.
    pub fn is_check(&self) -> bool {
        programs::is_check(self)
    }

    /// If it runs git: the subcommand and its arguments.
    pub fn git(&self) -> Option<(&str, &[String])> {
        programs::git(self)
    }
}
