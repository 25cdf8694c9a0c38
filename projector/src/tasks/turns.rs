//! A turn is a prompt and all that follows it until the next.

use backstory_schemas::Time;
use backstory_schemas::event::{Mark, Via};

use crate::story::{Step, StepKind, Story};

pub struct Turn<'a> {
    /// The first is the prompt.
    pub steps: &'a [Step],
    pub prompt: &'a str,
    pub via: Via,
    pub branch: &'a str,
}

impl<'a> Turn<'a> {
    pub fn started(&self) -> Time {
        self.steps[0].time
    }

    /// Recaps and summaries are written long after the work, and are not part of it.
    pub fn work(&self) -> impl DoubleEndedIterator<Item = &'a Step> + use<'a> {
        let afterwards = |step: &Step| {
            matches!(step.kind, StepKind::Note { .. } | StepKind::Summary { .. } | StepKind::Mark(Mark::Cleared))
        };
        self.steps.iter().filter(move |step| !afterwards(step))
    }

    pub fn ended(&self) -> Time {
        self.work().next_back().map_or(self.started(), |step| step.time)
    }

    pub fn commands(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.steps.iter().filter_map(Step::command)
    }

    pub fn has_edits(&self) -> bool {
        self.steps.iter().any(|step| step.edited().next().is_some())
    }

    pub fn last_reply(&self) -> Option<&'a str> {
        self.steps
            .iter()
            .rev()
            .find_map(|step| if let StepKind::Reply { text, .. } = &step.kind { Some(&**text) } else { None })
    }
}

/// Words said while the agent works belong to the turn that is running.
pub fn split(story: &Story) -> Vec<Turn<'_>> {
    let opens = |step: &Step| matches!(step.kind, StepKind::Prompt { via: Via::Typed | Via::Command | Via::Plan, .. });
    let turns = story.steps.chunk_by(|_, next| !opens(next)).filter(|steps| opens(&steps[0]));
    let turns = turns.filter_map(|steps| match &steps[0].kind {
        StepKind::Prompt { text, via, branch } => Some(Turn { steps, prompt: text, via: *via, branch }),
        _ => None,
    });
    turns.collect()
}
