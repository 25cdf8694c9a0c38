//! The lessons in a session, each with the step that states it.

use backstory_schemas::event::Via;
use backstory_schemas::learning::Lesson;

use super::{observed, said, triggers};
use crate::story::{Step, StepKind, Story};

/// The step from which a story's lessons may differ from what they were before it grew.
pub fn unsettled_from(story: &Story) -> usize {
    story.starts_before_change(observed::REACH).next().unwrap_or(0)
}

/// What the user said from the step `first` on, in the messages that are `heeded`.
pub fn said(story: &Story, first: usize, heeded: impl Fn(&str) -> bool) -> Vec<(&Step, Lesson)> {
    let mut found = Vec::new();
    // Nobody may have written a program's only prompt for this occasion, and its orders are for that one run.
    if story.is_unattended() {
        return found;
    }
    for (index, step) in story.steps.iter().enumerate().skip(first) {
        let StepKind::Prompt { text, via } = &step.kind else { continue };
        if *via == Via::Plan || !heeded(text) {
            continue;
        }
        let commands = || story.steps[..index].iter().filter_map(Step::command);
        let refused =
            story.steps[..index].iter().rev().take(6).find_map(Step::command).filter(|_| *via == Via::Refusal);
        for lesson in said::lessons(text, refused) {
            let ran: Vec<&str> = commands().collect();
            found.push((step, Lesson { triggers: triggers::of(&lesson.text, refused, &ran), ..lesson }));
        }
    }
    found
}

/// What the agent found from the step `first` on.
pub fn observed(story: &Story, first: usize) -> Vec<(&Step, Lesson)> {
    observed::lessons(story, &story.turns_from(first))
}
