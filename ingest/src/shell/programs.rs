//! What is known of programs by their names.

use backstory_schemas::text::{file_name, head};

use super::lexer::Command;

/// Programs that run the script named after them, each with the extensions of the scripts that it is first choice for.
const INTERPRETERS: &[(&[&str], &[&str])] = &[
    (&["uv", "run"], &[]),
    (&["poetry", "run"], &[]),
    (&["deno", "run"], &[]),
    (&["pnpm", "exec"], &[]),
    (&["npx"], &[]),
    (&["bunx"], &[]),
    (&["bash"], &["sh", "bash"]),
    (&["sh"], &[]),
    (&["zsh"], &[]),
    (&["source"], &[]),
    (&["python"], &[]),
    (&["python3"], &["py"]),
    (&["node"], &["js", "mjs"]),
    (&["tsx"], &[]),
    (&["ruby"], &["rb"]),
    (&["perl"], &["pl"]),
];

/// They run a package's scripts, with or without the word `run`.
const PACKAGE_MANAGERS: &[&str] = &["bun", "npm", "pnpm", "yarn"];

/// They take the name of a job, such as `test`.
const JOB_RUNNERS: &[&str] = &[
    "bazel",
    "cargo",
    "composer",
    "deno",
    "dotnet",
    "flutter",
    "go",
    "gradle",
    "gradlew",
    "just",
    "make",
    "mise",
    "mix",
    "mvn",
    "next",
    "playwright",
    "rake",
    "swift",
    "task",
    "turbo",
    "zig",
];
const CHECKING_JOBS: &[&str] =
    &["build", "check", "clippy", "lint", "nextest", "test", "tests", "typecheck", "verify", "vet"];
const TEST_RUNNERS: &[&str] = &["jest", "phpunit", "pytest", "rspec", "unittest", "vitest"];
const LINTERS: &[&str] = &["eslint", "golangci-lint", "mypy", "pyright", "ruff", "shellcheck", "tsc"];

/// They look around or pass output on.
const ONLOOKERS: &[&str] = &[
    "[", "[[", "awk", "cat", "cd", "cut", "date", "done", "echo", "esac", "exit", "export", "fi", "file", "find",
    "for", "grep", "head", "jq", "ls", "printf", "pwd", "rg", "sed", "set", "sleep", "sort", "tail", "tee", "test",
    "tr", "true", "type", "uniq", "wc", "which",
];

const MAX_WORDS: usize = 6;

/// The program that runs a script with this extension.
pub fn interpreter_of(extension: &str) -> Option<&'static str> {
    INTERPRETERS.iter().find(|(_, extensions)| extensions.contains(&extension)).map(|(words, _)| words[0])
}

pub fn is_interpreter(program: &str) -> bool {
    INTERPRETERS.iter().any(|(words, _)| *words == [program])
}

/// How a simple command is told from others: the file name of its program or script, then its first arguments.
/// `pnpm run lint` and `pnpm lint` have the same signature, and so do `python3 tools/x.py` and `./x.py`.
pub fn signature(words: &[String]) -> Vec<&str> {
    let mut words: Vec<&str> = words.iter().map(String::as_str).take(2 * MAX_WORDS).collect();
    while let Some(program) = words.first_mut() {
        *program = file_name(program);
        if PACKAGE_MANAGERS.contains(&words[0]) && words.len() > 2 && ["run", "run-script"].contains(&words[1]) {
            words.remove(1);
        }
        let is_script = |word: &&str| [".ts", ".js", ".mjs"].iter().any(|extension| word.ends_with(extension));
        let launcher_words = match INTERPRETERS.iter().find(|(launcher, _)| words.starts_with(launcher)) {
            Some((launcher, _)) => launcher.len(),
            None if words[0] == "bun" && words.get(1).is_some_and(is_script) => 1,
            None => break,
        };
        let script = (launcher_words..words.len()).find(|&at| !words[at].starts_with('-'));
        let Some(at) = script.filter(|&at| !words[..at].iter().any(|flag| ["-c", "-e", "-n"].contains(flag))) else {
            break;
        };
        words.drain(..at);
    }
    words.into_iter().take(MAX_WORDS).map(|word| head(word, 80)).collect()
}

pub(super) fn git(command: &Command) -> Option<(&str, &[String])> {
    let mut rest = command.words.get(1..).filter(|_| command.program() == "git")?;
    loop {
        let (word, after) = rest.split_first()?;
        rest = match word.as_str() {
            "-C" | "-c" => after.get(1..)?,
            option if option.starts_with('-') => after,
            subcommand => return Some((subcommand, after)),
        };
    }
}

pub(super) fn does_work(command: &Command) -> bool {
    let asks_for_help = command.words[1..].iter().any(|word| ["--help", "-h", "--version", "help"].contains(&&**word));
    let reads_git = git(command).is_some_and(|(verb, _)| ["status", "diff", "log", "show"].contains(&verb));
    !ONLOOKERS.contains(&command.program()) && !asks_for_help && !reads_git
}

/// The name of the checker, or of the job that a runner was given: `test` for `pnpm --filter web test:unit`.
fn check_name(command: &Command) -> Option<&str> {
    let is_checker = |word: &&str| TEST_RUNNERS.contains(word) || LINTERS.contains(word);
    let signature = signature(&command.words);
    let (program, arguments) = signature.split_first()?;
    if is_checker(program) {
        return Some(program);
    }
    if !JOB_RUNNERS.contains(program) && !PACKAGE_MANAGERS.contains(program) {
        return None;
    }
    let mut arguments = arguments.iter().copied();
    while let Some(word) = arguments.next() {
        match word {
            "--filter" | "-F" | "-C" | "--prefix" | "--dir" | "--cwd" | "workspace" => drop(arguments.next()),
            "run" | "exec" => {}
            _ if word.starts_with(['-', '+']) => {}
            _ if is_checker(&word) => return Some(word),
            _ => return word.split([':', '-']).next().filter(|job| CHECKING_JOBS.contains(job)),
        }
    }
    None
}

pub(super) fn is_check(command: &Command) -> bool {
    check_name(command).is_some() && does_work(command)
}

pub fn runs_tests(command: &Command) -> bool {
    check_name(command).is_some_and(|name| name.contains("test") || TEST_RUNNERS.contains(&name))
}

#[cfg(test)]
mod tests {
    use crate::shell::{commands, parse, signature};

    #[test]
    fn one_job_has_one_signature_however_it_is_launched() {
        for (line, expected) in [
            ("pnpm run api:generate", "pnpm api:generate"),
            ("pnpm api:generate 2>&1", "pnpm api:generate"),
            ("uv run python -u tools/report.py --week", "report.py --week"),
            ("bun run scripts/feed.ts", "feed.ts"),
            ("bun run feed", "bun feed"),
            ("python3 -c 'print(1)'", "python3 -c print(1)"),
        ] {
            assert_eq!(signature(&commands(line)[0]).join(" "), expected, "{line}");
        }
    }

    #[test]
    fn checks_are_told_from_other_jobs() {
        for line in ["cargo +nightly clippy", "pnpm --filter web test:unit", "python -m pytest -q", "mise run lint:go"]
        {
            assert!(parse(line)[0].is_check(), "{line}");
        }
        for line in ["npm ci", "npm install jest", "cargo test --help", "test -f x", "go run ./test", "make deploy"] {
            assert!(!parse(line)[0].is_check(), "{line}");
        }
    }
}
