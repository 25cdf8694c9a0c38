//! Where one task ends and the next begins. The user's saying so decides; otherwise the signs are weighed.

mod cohesion;
mod signs;

use std::ops::Range;

use backstory_schemas::Id;
use backstory_schemas::event::{Mark, Via};
use backstory_schemas::text::{head, line};

use self::cohesion::Cohesion;
pub use self::cohesion::LOOK_BACK;
use self::signs::Signs;
use crate::cues::Cue;
use crate::story::{Act, Step, StepKind, Story, Turn};

/// Work that goes on for longer is carried on as a new task, so that a line which is added never costs more than this.
const MAX_TURNS: usize = 40;

/// The turns of each task from the turn `first` on, which opens one. Those before it are only looked back on.
pub fn group(turns: &[Turn], first: usize) -> Vec<Range<usize>> {
    let (mut tasks, mut start) = (Vec::new(), first);
    for (index, cohesion) in (first + 1..).zip(cohesion::measure(turns, first + 1)) {
        let (previous, turn) = (&turns[index - 1], &turns[index]);
        let weighed = || Signs::of(previous, turn, &cohesion).start_a_task();
        if index - start == MAX_TURNS || settled(previous, turn, &cohesion).unwrap_or_else(weighed) {
            tasks.push(start..index);
            start = index;
        }
    }
    tasks.extend(Some(start..turns.len()).filter(|last| !last.is_empty()));
    tasks
}

/// Whether `turn` starts a task, where that needs no weighing.
fn settled(previous: &Turn, turn: &Turn, cohesion: &Cohesion) -> Option<bool> {
    let opening = signs::opening(turn);
    let was_cleared = previous.steps.iter().any(|step| matches!(step.kind, StepKind::Mark(Mark::Cleared)));
    if was_cleared || Cue::DeclaresTask.matches(head(opening, 80)) {
        return Some(true);
    }
    let planned_here = turn.via == Via::Plan
        && previous.steps.iter().flat_map(|step| step.acts()).any(|act| matches!(act, Act::Plan(_)));
    let is_brief = cohesion.asked < 3 && turn.via != Via::Command && !turn.prompt.contains("://");
    let agrees = Cue::Agrees.matches(opening) && !Cue::HintsAtTask.matches(opening);
    let answers_menu = previous.via == Via::Command && turn.via == Via::Typed && previous.is_prelude();
    (planned_here || answers_menu || is_brief || agrees || (turn.complains() && !Cue::HintsAtTask.matches(opening)))
        .then_some(false)
}

/// What is known of one prompt, for fitting and checking the weights.
#[derive(serde::Serialize)]
pub struct Evidence {
    /// The prompt's block.
    pub id: Id,
    /// For whoever labels it: the openings of the prompt before it, of the reply to that, and of this prompt.
    pub context: [String; 3],
    /// Set where no weighing is needed.
    pub settled: Option<bool>,
    pub signs: Signs,
}

/// For each prompt of a story but the first.
pub fn evidence(story: &Story) -> Vec<Evidence> {
    let turns = story.turns_from(0);
    let each = turns.array_windows().zip(cohesion::measure(&turns, 1)).map(|([previous, turn], cohesion)| Evidence {
        id: turn.steps[0].id,
        context: [previous.prompt, previous.steps.iter().rev().find_map(Step::reply).unwrap_or_default(), turn.prompt]
            .map(|text| line(text, 300)),
        settled: settled(previous, turn, &cohesion),
        signs: Signs::of(previous, turn, &cohesion),
    });
    each.collect()
}
