//! A command that failed because of how it was called or what the machine lacks, and what then made it pass.

use backstory_ingest::shell;
use backstory_schemas::event::Outcome;
use backstory_schemas::learning::{LearningKind, Lesson, Trigger, Voice};
use backstory_schemas::text::{file_name, head, line};

use crate::story::Step;
use crate::story::errors::{ErrorLine, NO_MATCHES};
use crate::story::prose::pattern;
use crate::words;

/// Programs that look around or pass output on. They fix nothing.
const ONLOOKERS: &[&str] = &[
    "awk", "cat", "cd", "echo", "file", "find", "grep", "head", "jq", "ls", "printf", "pwd", "rg", "sed", "sleep",
    "sort", "tail", "tee", "true", "type", "wc", "which",
];

/// How many commands after a failure can still be its fix.
const PATIENCE: usize = 4;

/// A call of the shell, with its result.
struct Attempt<'a> {
    /// Its place among the steps.
    index: usize,
    line: &'a str,
    failed: bool,
    errors: &'a [ErrorLine],
}

pub fn lessons(steps: &[Step]) -> Vec<(&Step, Lesson)> {
    let mut attempts = Vec::new();
    for (index, step) in steps.iter().enumerate().filter(|(_, step)| !step.delegated) {
        if let Some(run) = step.run().filter(|run| matches!(run.outcome, Some(Outcome::Ok | Outcome::Failed))) {
            let failed = run.outcome == Some(Outcome::Failed) || !run.errors.is_empty();
            attempts.push(Attempt { index, line: &run.line, failed, errors: &run.errors });
        }
    }
    let failures = attempts.iter().enumerate().filter(|(_, attempt)| !attempt.errors.is_empty());
    let lessons = failures.filter_map(|(position, failure)| {
        let later = &attempts[position + 1..attempts.len().min(position + 1 + PATIENCE)];
        Some((&steps[failure.index], workaround(steps, failure, later)?))
    });
    lessons.collect()
}

/// One simple command of a line.
struct Part {
    /// As it was typed, with its variables and wrappers.
    text: String,
    words: Vec<String>,
}

impl Part {
    fn all(line: &str) -> Vec<Self> {
        let part = |found: regex::Match| {
            let text = pattern!(r" +2> ?(?:&1|/dev/null)").replace_all(found.as_str(), "").trim().to_owned();
            let words =
                shell::commands(&text).pop().filter(|_| text.matches('(').count() == text.matches(')').count())?;
            Some(Self { words, text })
        };
        // The lines of a script, in a here-document or in quotes that were cut off, are no commands.
        if line.contains("<<") || !line.matches('"').count().is_multiple_of(2) {
            return Vec::new();
        }
        pattern!(r#"(?:"[^"]*"|'[^']*'|>&|[^;&|\n])+"#).find_iter(&line.replace("\\\n", " ")).filter_map(part).collect()
    }

    fn program(&self) -> &str {
        file_name(&self.words[0])
    }

    fn does_work(&self) -> bool {
        let only_asks = pattern!(r"(?-u) (?:--help|-h|--version|help)(?: |$)|^git (?:status|diff|log|show)\b");
        !ONLOOKERS.contains(&self.program()) && !only_asks.is_match(&self.text)
    }

    /// Whether this is another go at the job of `failed`: most of its words, and its subcommand unless that was at fault.
    fn retries(&self, failed: &Self, error: &ErrorLine) -> bool {
        let kept = failed.words.iter().filter(|word| self.words.contains(word)).count();
        let subcommand = failed.words[1..].iter().find(|word| word.bytes().all(|byte| byte.is_ascii_lowercase()));
        let same_job = subcommand.is_none_or(|word| self.words.contains(word) || error.text.contains(word.as_str()));
        let same_kind = if self.program() == failed.program() {
            self.does_work() == failed.does_work()
        } else {
            self.does_work() && self.program() != "rm"
        };
        // After `npm run docs` turned out not to exist, neither `npm run` nor `npm run lint` is its replacement.
        let at_fault =
            failed.words[1..].iter().filter(|word| !word.starts_with('-') && error.text.contains(word.as_str()));
        let own = words::term_set(&self.text);
        let keeps_aim =
            at_fault.filter_map(|word| words::topical_terms(word).first().copied()).all(|aim| own.contains(&aim));
        // Two scripts behind `python -c` have most of their words in common, but not their terms.
        let is_alike = 2 * kept >= failed.words.len() && words::coverage(&words::term_set(&failed.text), &own) >= 0.5;
        let module = error.text.split_once("No module named ").map(|(_, name)| name.trim_matches('\''));
        let keeps_module = module.is_none_or(|module| self.text.contains(module) || !failed.text.contains(module));
        // With the same launcher, it is the script that was changed.
        let launcher = |part: &Self| part.text.split_once(" -c ").map(|(launcher, _)| launcher.to_owned());
        let only_rewrites =
            self.text != failed.text && launcher(failed).is_some_and(|known| launcher(self) == Some(known));
        is_alike && keeps_module && !only_rewrites && same_job && same_kind && keeps_aim
    }
}

/// The part of a line that `error` speaks of, or else the only one that does any work.
fn culprit(line: &str, error: &ErrorLine) -> Option<Part> {
    let (mut parts, said) = (Part::all(line), words::term_set(&error.text));
    parts.retain(|part| part.does_work() || error.text.starts_with(part.program()));
    let named = |part: &Part| words::term_set(&part.text).iter().filter(|term| said.contains(term)).count();
    let is_alone = parts.len() == 1;
    parts.into_iter().rev().max_by_key(named).filter(|part| is_alone || named(part) > 0)
}

/// zsh refuses a glob that matches nothing, whatever the program, and an agent that writes for bash meets that daily.
fn unquoted_glob(error: &ErrorLine, later: &[Attempt]) -> Option<Lesson> {
    let (_, glob) = error.text.split_once(NO_MATCHES)?;
    let glob = glob.trim_start_matches([':', ' ']).rsplit('=').next()?;
    let quotes =
        |attempt: &&Attempt| ['\'', '"'].iter().any(|quote| attempt.line.contains(&format!("{quote}{glob}{quote}")));
    later.iter().find(quotes).filter(|attempt| !attempt.failed)?;
    let text = format!(
        "The shell is zsh, which ran nothing of a command with `{}` (\"{NO_MATCHES}\"); with that in quotes it worked.",
        line(glob, 110)
    );
    let (triggers, subject) = (vec![Trigger::Error(error.signature.to_string())], Some(NO_MATCHES.into()));
    Some(Lesson { triggers, subject, ..Lesson::new(LearningKind::Workaround, Voice::Observed, 0.7, text) })
}

/// `later` are the next commands. With an edit in between, it was the code that changed.
fn workaround(steps: &[Step], failure: &Attempt, later: &[Attempt]) -> Option<Lesson> {
    if let Some(lesson) = failure.errors.iter().find_map(|error| unquoted_glob(error, later)) {
        return Some(lesson);
    }
    let lasting = pattern!(
        r"(?i-u)command not found|unknown (?:flag|option|command|shorthand|argument|json field)|(?:unrecognized|invalid|illegal|unexpected) (?:option|argument|flag)|no (?:such )?(?:task|script|target|rule)|missing script|not (?:installed|supported|trusted|permitted)|no module named|cannot find module|permission denied|environment variable|is not set|build constraints|deprecated|requires|externally-managed|connection refused|eresolve|eacces"
    );
    let sets_up =
        pattern!(r"(?-u)\b(?:install|ci|up|start|generate|migrate|trust|login|tidy|sync|setup|init|restore)\b");
    let lasting_error = failure.errors.iter().find(|error| lasting.is_match(&error.text));
    let error = lasting_error.or_else(|| failure.errors.iter().find(|error| !error.only_names_a_test()))?;
    // What lies in a temporary folder is gone tomorrow.
    let failed = culprit(failure.line, error).filter(|part| !part.words[0].starts_with("/tmp/"))?;
    // Backticks in a quoted text run its words, which says nothing of the command.
    if error.text.contains("command not found") && failed.text.contains('`') {
        return None;
    }
    let unchanged_until =
        |attempt: &&Attempt| steps[failure.index..attempt.index].iter().all(|step| step.edited().next().is_none());
    let passed = later.iter().take_while(unchanged_until).filter(|attempt| !attempt.failed);
    let parts: Vec<Part> = passed.flat_map(|attempt| Part::all(attempt.line)).collect();
    let at = parts.iter().position(|part| part.retries(&failed, error))?;
    // An error of any other kind counts only if the very same command passed, in better surroundings.
    let (ending, is_sure) = if parts[at].text == failed.text {
        let preparation = parts[..at].iter().rfind(|part| part.does_work())?;
        (format!(", and passed after `{}`.", line(&preparation.text, 130)), sets_up.is_match(&preparation.text))
    } else {
        (format!("; `{}` worked.", line(&parts[at].text, 130)), parts[at].text.ends_with(&failed.text))
    };
    // Shortened, the two would read the same.
    if parts[at].text != failed.text && head(&parts[at].text, 100) == head(&failed.text, 100) {
        return None;
    }
    let text = format!("`{}` failed with \"{}\"{ending}", line(&failed.text, 110), line(&error.text, 110));
    let subject = Some(format!("{} {}", failed.program(), error.signature));
    let lesson = Lesson::new(LearningKind::Workaround, Voice::Observed, 0.7, text);
    let triggers = vec![Trigger::Error(error.signature.to_string())];
    (lasting_error.is_some() || is_sure).then_some(Lesson { triggers, subject, ..lesson })
}
