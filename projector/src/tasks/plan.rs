//! The plan that a task carries out, or puts before the user.

use backstory_schemas::event::{Outcome, Via};
use backstory_schemas::hash;
use backstory_schemas::text::line;

use crate::cues::Cue;
use crate::story::prose::{plain, prose_lines};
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

    /// The paragraphs and list items under the first heading that has `cue`.
    pub fn section(self, cue: Cue) -> Vec<String> {
        let is_heading = |line: &&str| line.starts_with('#');
        let from_heading = prose_lines(self.text).skip(1).skip_while(|line| !(is_heading(line) && cue.matches(line)));
        let mut items = Vec::<String>::new();
        // A client that hands a plan over ends it with the address of the transcript that it came from.
        for line in from_heading.skip(1).take_while(|line| !is_heading(line) && !line.contains(".jsonl")) {
            let is_item = lazy_regex::regex_is_match!(r"^\s*(?:[-*+]|[0-9]+[.)]) ", line);
            // A sentence that is cut at a wrapped line can lose its "no".
            match items.last_mut().filter(|last| !is_item && !last.ends_with(['.', ':'])) {
                Some(last) => last.extend([" ", &plain(line)]),
                None => items.push(plain(line)),
            }
        }
        items
    }

    /// The session whose transcript it names.
    pub fn session(self) -> Option<String> {
        lazy_regex::regex_captures!(r"(?-u)/([0-9a-f-]{36})\.jsonl", self.text).map(|(_, session)| session.into())
    }
}
