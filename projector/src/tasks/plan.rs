//! The plan that a task carries out, or puts before the user.

use backstory_schemas::event::{Outcome, Via};
use backstory_schemas::hash;
use backstory_schemas::text::line;

use crate::cues::Cue;
use crate::story::prose::{all_sentences, plain, prose_lines};
use crate::story::{Act, Step, StepKind};

/// In Markdown.
#[derive(Clone, Copy)]
pub struct Plan<'a> {
    pub text: &'a str,
    pub approved: bool,
}

impl<'a> Plan<'a> {
    pub fn of(step: &'a Step) -> Option<Self> {
        if let StepKind::Prompt { text, via: Via::Plan } = &step.kind {
            return Some(Self { text: text.split_once(':')?.1.trim(), approved: true });
        }
        let text = step.acts().iter().find_map(|act| if let Act::Plan(text) = act { Some(&**text) } else { None })?;
        let approved = step.result().is_some_and(|result| result.outcome == Outcome::Ok);
        (!text.is_empty()).then_some(Self { text, approved })
    }

    pub fn hash(self) -> u64 {
        hash(self.text.split_whitespace().take(40))
    }

    /// None if it only says that this is a plan.
    pub fn heading(self) -> Option<String> {
        let heading = plain(prose_lines(self.text).next().filter(|first| first.starts_with('#'))?);
        let heading =
            heading.split_once("Plan: ").filter(|(label, _)| label.len() < 20).map_or(&*heading, |(_, rest)| rest);
        (heading.split(' ').count() > 2 || !heading.ends_with("Plan")).then(|| line(heading, 90))
    }

    /// The lines under the first heading that has `cue`.
    pub fn section(self, cue: Cue) -> impl Iterator<Item = &'a str> {
        let is_heading = |line: &&str| line.starts_with('#');
        let from_heading =
            prose_lines(self.text).skip(1).skip_while(move |line| !(is_heading(line) && cue.matches(line)));
        // A client that hands a plan over ends it with the address of the transcript that it came from.
        from_heading.skip(1).take_while(move |line| !is_heading(line) && !line.contains(".jsonl"))
    }

    pub fn sentences(self, cue: Cue) -> impl Iterator<Item = String> {
        self.section(cue).flat_map(all_sentences).filter(|sentence| sentence.len() > 12 && !sentence.ends_with(':'))
    }

    /// The session whose transcript it names.
    pub fn session(self) -> Option<String> {
        lazy_regex::regex_captures!(r"(?-u)/([0-9a-f-]{36})\.jsonl", self.text).map(|(_, session)| session.into())
    }
}
