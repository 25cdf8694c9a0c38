//! Finding the words behind an id. Format 1's id was a hash of a step and a text, so its judgement of what is worth
//! learning need not be kept: every text that it could have made of a step is tried, and the hash tells the right one.

use std::collections::HashSet;

use backstory_ingest::shell;
use backstory_schemas::learning::{LearningKind, Lesson, Source, Trigger, Voice};
use backstory_schemas::text::{clip, file_name, line};
use backstory_schemas::{Id, Time};
use lazy_regex::regex;

use super::wording::{self, NO_MATCHES};

/// How many later commands could be a failure's fix. Format 1 looked at four that had run.
const LATER_COMMANDS: usize = 8;

pub struct Step {
    pub id: Id,
    /// The ids that it may have had.
    pub old_ids: Vec<Id>,
    pub time: Time,
    pub kind: Kind,
}

pub enum Kind {
    Prompt {
        text: String,
        refuses: bool,
    },
    /// What today's parser takes for the client's own, and format 1 may have taken for a prompt.
    Note(String),
    /// A reply or a thought.
    Prose(String),
    Run {
        call: String,
        line: String,
    },
    Edit(String),
    Failure {
        call: String,
        errors: Vec<String>,
    },
}

impl Step {
    fn command(&self) -> Option<&str> {
        if let Kind::Run { line, .. } = &self.kind { Some(line) } else { None }
    }

    fn edited(&self) -> Option<&str> {
        if let Kind::Edit(path) = &self.kind { Some(path) } else { None }
    }

    fn is_in_turn(self: &&Self) -> bool {
        !matches!(self.kind, Kind::Prompt { .. })
    }
}

/// Called with each text that a step could have given, and with what makes a lesson of it if it is the one.
type Try<'a> = &'a mut dyn FnMut(&str, &dyn Fn(&str) -> Lesson);

/// The statements of one session that had the `wanted` ids. Their sources lack the session.
pub fn find(steps: &[Step], wanted: &HashSet<Id>) -> Vec<(Source, Lesson)> {
    let mut found = Vec::new();
    for (at, step) in steps.iter().enumerate() {
        let mut try_text = |text: &str, lesson: &dyn Fn(&str) -> Lesson| {
            if let Some(id) = step.old_ids.iter().map(|id| id.derive(text)).find(|id| wanted.contains(id)) {
                found.push((Source { id, time: step.time, session: None, block: Some(step.id) }, lesson(text)));
            }
        };
        let (before, after) = (&steps[..at], &steps[at + 1..]);
        match &step.kind {
            Kind::Prompt { text, refuses } => {
                let refused = before.iter().rev().take(3).find_map(Step::command).filter(|_| *refuses);
                said(text, refused, &mut try_text);
            }
            Kind::Note(text) => said(text, None, &mut try_text),
            Kind::Prose(text) => observed(text, before, after, &mut try_text),
            Kind::Run { call, line } => workarounds(call, line, after, &mut try_text),
            Kind::Edit(_) | Kind::Failure { .. } => {}
        }
    }
    found
}

fn said(prompt: &str, refused: Option<&str>, try_text: Try) {
    let opening = regex!(r"(?i)^(?:(?:to be clear|no|nope|ok|okay|also|and|but|hey|stop|wait|again|btw)[,.!:; -]+)+");
    let lesson = |text: &str| match wording::stock(text, Voice::Said) {
        Some(fact) => Lesson { triggers: wording::triggers(text, None), ..fact },
        None => {
            let rule = Lesson::new(LearningKind::Rule, Voice::Said, 0.9, text);
            Lesson { triggers: wording::triggers(text, refused), ..rule }
        }
    };
    for sentences in prompt.lines().map(wording::sentences) {
        for (at, sentence) in sentences.iter().enumerate() {
            let rule = opening.replace(sentence, "");
            try_text(sentence, &lesson);
            try_text(&rule, &lesson);
            sentences.get(at + 1).into_iter().for_each(|next| try_text(&clip(&format!("{rule} {next}"), 280), &lesson));
        }
    }
}

fn observed(prose: &str, before: &[Step], after: &[Step], try_text: Try) {
    let limit_opening =
        regex!(r"(?i)^(?:the (?:real )?(?:issue|problem) (?:is|was):? (?:that )?|(?:issue|problem|root cause): )");
    let cause_opening = regex!(
        r"(?i)^(?:the )?(?:real )?(?:issue|problem|bug|root cause)(?: is (?:clear|simple|subtle|obvious|real)(?::| -| —)| is:?| was:?|:) (?:that )?"
    );
    let turn = || after.iter().take_while(Step::is_in_turn);
    let later_prose = turn().filter_map(|step| if let Kind::Prose(text) = &step.kind { Some(&**text) } else { None });
    let fixes = later_prose.chain([prose]).filter(|text| text.contains("he fix")).flat_map(str::lines);
    let fixes = fixes.filter(|line| line.contains("he fix")).flat_map(wording::sentences);
    let fixes: Vec<String> =
        fixes.map(|it| wording::without_preamble(&it)).filter(|it| it.starts_with("The fix")).collect();
    let lesson = |text: &str| {
        let is_dropped = regex!(
            r"(?i)ruled out|backed out|i reverted|red herring|dead end|abandoned the|n't work|didn't help|not worth"
        );
        let is_mistake = is_dropped.is_match(text) && regex!(r"(?i)\b(?:because|since)\b").is_match(text);
        let kind = if is_mistake { LearningKind::Mistake } else { LearningKind::Lesson };
        wording::stock(text, Voice::Observed).unwrap_or_else(|| Lesson::new(kind, Voice::Observed, 0.65, text))
    };
    let cause = |text: &str| Lesson { triggers: cause_triggers(text, before, after), ..lesson(text) };
    let mut is_announced = false;
    for sentences in prose.lines().map(wording::sentences) {
        for (at, sentence) in sentences.iter().enumerate() {
            let names_cause = regex!(r"(?i)cause\b|culprit|the (?:real )?(?:issue|problem|bug)").is_match(sentence);
            let is_cause = std::mem::replace(&mut is_announced, names_cause && sentence.len() < 45) || names_cause;
            let alone = wording::without_preamble(sentence);
            let with_next = sentences.get(at + 1).map(|next| format!("{alone} {next}"));
            for note in with_next.iter().chain([&alone]).map(|note| clip(note, 340)) {
                let limit = limit_opening.replace(&note, "");
                try_text(&limit, &lesson);
                let stated = cause_opening.replace(&note, "Cause of a bug that was then fixed: ");
                try_text(&note, &lesson);
                try_text(&stated, if is_cause { &cause } else { &lesson });
                for fix in &fixes {
                    try_text(&format!("{stated} {fix}"), &cause);
                    try_text(&format!("{limit} {fix}"), &cause);
                }
            }
        }
    }
}

/// A cause that led to a change was tied to the error of the last command that failed before it, and to the changed file.
fn cause_triggers(text: &str, before: &[Step], after: &[Step]) -> Vec<Trigger> {
    let earlier = || before.iter().rev().take_while(Step::is_in_turn);
    let is_command =
        |failed: &str| earlier().any(|step| matches!(&step.kind, Kind::Run { call, .. } if call == failed));
    let error = earlier().find_map(|step| match &step.kind {
        Kind::Failure { call, errors } if is_command(call) => errors.iter().find(|error| !error.contains("FAIL")),
        _ => None,
    });
    let next_edit = after.iter().take_while(Step::is_in_turn).find_map(Step::edited);
    let edited = next_edit.or_else(|| earlier().filter_map(Step::edited).find(|path| text.contains(file_name(path))));
    let was_fixed = next_edit.or_else(|| earlier().find_map(Step::edited)).is_some();
    let error = error.filter(|_| was_fixed).map(|error| Trigger::Error(wording::signature(error)));
    error.into_iter().chain(edited.map(|path| Trigger::Path(path.into()))).collect()
}

/// The simple commands of a line, as they were typed.
fn parts(command_line: &str) -> Vec<String> {
    let joined = command_line.replace("\\\n", " ");
    let parts = regex!(r#"(?:"[^"]*"|'[^']*'|>&|[^;&|\n])+"#).find_iter(&joined);
    parts.map(|part| regex!(r" +2> ?(?:&1|/dev/null)").replace_all(part.as_str(), "").trim().to_owned()).collect()
}

fn workarounds(call: &str, command_line: &str, after: &[Step], try_text: Try) {
    // Calls that are made together have their results after all of them.
    let errors = after.iter().take(32).find_map(|step| match &step.kind {
        Kind::Failure { call: failed, errors } if failed == call => Some(errors),
        _ => None,
    });
    let Some(errors) = errors else { return };
    let later = after.iter().filter_map(Step::command).take(LATER_COMMANDS).filter(|line| !line.contains("<<"));
    let endings = |part: String| {
        let part = line(&part, 130);
        [format!(", and passed after `{part}`."), format!("; `{part}` worked.")]
    };
    let endings: Vec<String> = later.flat_map(parts).flat_map(endings).collect();
    for error in errors {
        let lesson = |text: &str, subject: String| Lesson {
            triggers: vec![Trigger::Error(wording::signature(error))],
            subject: Some(subject),
            ..Lesson::new(LearningKind::Workaround, Voice::Observed, 0.7, text)
        };
        if let Some((_, glob)) = error.split_once(NO_MATCHES) {
            let glob = line(glob.trim_start_matches([':', ' ']).rsplit('=').next().unwrap_or_default(), 110);
            let text = format!(
                "The shell is zsh, which ran nothing of a command with `{glob}` (\"{NO_MATCHES}\"); with that in quotes it worked."
            );
            try_text(&text, &|text| lesson(text, NO_MATCHES.into()));
        }
        for failed in parts(command_line).iter().filter(|_| !command_line.contains("<<")) {
            let subject = || {
                let words = shell::commands(failed).pop().unwrap_or_default();
                format!("{} {}", words.first().map_or("", |program| file_name(program)), wording::signature(error))
            };
            let opening = format!("`{}` failed with \"{}\"", line(failed, 110), line(&clip(error, 200), 110));
            endings.iter().for_each(|ending| try_text(&format!("{opening}{ending}"), &|text| lesson(text, subject())));
        }
    }
}
