//! A turn is a prompt and all that follows it until the next.

use backstory_ingest::speaker;
use backstory_schemas::Time;
use backstory_schemas::event::{Mark, Via};
use backstory_schemas::text::{file_name, head};

use super::step::{Run, Step, StepKind};
use super::tree::TreeAct;
use crate::cues::Cue;

/// A shorter reply is a remark, and no report.
const BRIEF_BYTES: usize = 300;
/// In milliseconds. A call that takes longer, such as one that starts a subagent, is more work.
const TICK: i64 = 2000;

pub struct Turn<'a> {
    /// The index of its prompt among the story's steps.
    pub start: usize,
    /// The first is the prompt.
    pub steps: &'a [Step],
    pub prompt: &'a str,
    pub via: Via,
}

/// Words said while the agent works belong to the turn that is running.
pub(super) fn opens(step: &Step) -> bool {
    matches!(step.kind, StepKind::Prompt { via: Via::Typed | Via::Command | Via::Plan, .. })
}

pub(super) fn split(steps: &[Step], first: usize) -> Vec<Turn<'_>> {
    let (mut start, mut turns) = (first, Vec::new());
    for steps in steps[first..].chunk_by(|_, next| !opens(next)) {
        if let StepKind::Prompt { text, via } = &steps[0].kind
            && opens(&steps[0])
        {
            turns.push(Turn { start, steps, prompt: text, via: *via });
        }
        start += steps.len();
    }
    turns
}

impl<'a> Turn<'a> {
    pub fn started(&self) -> Time {
        self.steps[0].time
    }

    /// Titles and recaps are written long after the work, and are not part of it.
    pub fn work(&self) -> impl DoubleEndedIterator<Item = &'a Step> + use<'a> {
        self.steps.iter().filter(|step| !matches!(step.kind, StepKind::Note { .. } | StepKind::Mark(Mark::Cleared)))
    }

    pub fn ended(&self) -> Time {
        self.work().map(Step::ended).max().unwrap_or(self.started())
    }

    pub fn runs(&self) -> impl Iterator<Item = &'a Run> + use<'a> {
        self.steps.iter().filter_map(Step::run)
    }

    pub fn has_edits(&self) -> bool {
        self.steps.iter().any(|step| step.changes().next().is_some())
    }

    /// Whether it has git throw changes away.
    pub fn takes_back_work(&self) -> bool {
        let names_file = |path: &String| file_name(path).contains('.');
        self.runs().flat_map(Run::tree_acts).any(|(act, verdict)| match act {
            TreeAct::Discard { paths, with_staged } => verdict.ran() && (*with_staged || paths.iter().any(names_file)),
            TreeAct::Revert(_) => verdict.ran(),
            _ => false,
        })
    }

    /// The reply that the agent ended on. One that more work or more words of the user followed closes nothing.
    pub fn closing_reply(&self) -> Option<&'a Step> {
        let matters = |step: &&Step| match &step.kind {
            StepKind::Prompt { via, .. } => *via != Via::Queued,
            kind => matches!(kind, StepKind::Reply { .. } | StepKind::Call { .. }),
        };
        let mut latest = self.steps.iter().rev().filter(|step| !step.delegated).filter(matters).peekable();
        // One quick call without acts, such as ticking off a list, often follows a report.
        let is_tick = |step: &&Step| {
            step.acts().is_empty() && step.result().is_some_and(|result| result.time.since(step.time) < TICK)
        };
        let ticked = latest.next_if(is_tick).is_some();
        // A background job that ends afterwards draws one more reply, which only acknowledges it.
        let replies = latest.map_while(|step| Some((step, step.reply()?))).take(2);
        let (closing, reply) = replies.reduce(|later, earlier| {
            if later.1.len() < BRIEF_BYTES && earlier.1.len() >= BRIEF_BYTES { earlier } else { later }
        })?;
        (!reply.ends_with(':') && (reply.len() >= BRIEF_BYTES || !ticked)).then_some(closing)
    }

    /// Whether it only sets the scene for the next: a bare command that answers with a menu, or a prompt that was sent again.
    pub fn is_prelude(&self) -> bool {
        let calls = self.steps.iter().filter(|step| matches!(step.kind, StepKind::Call { .. })).count();
        let is_bare_command = self.via == Via::Command && !self.prompt.contains(' ');
        let asks = self.closing_reply().and_then(Step::reply).is_some_and(|reply| reply.contains('?') || calls < 5);
        let was_unanswered = self.steps.iter().all(|step| step.reply().is_none()) && calls < 3;
        !self.has_edits()
            && self.runs().all(|run| !run.delivers())
            && ((is_bare_command && asks && calls < 10) || was_unanswered)
    }

    /// The start of what the user typed to open it.
    pub fn own_words(&self) -> String {
        if self.via == Via::Plan { String::new() } else { speaker::own_words(head(self.prompt, 3000)) }
    }

    /// Whether it opens with the user saying that the work before it did not help.
    pub fn complains(&self) -> bool {
        Cue::Complaint.matches(head(&self.own_words(), 240))
    }
}
