//! Where one task ends and the next begins. No single sign decides, but for the user saying so.

mod cohesion;
mod wording;

use backstory_schemas::Time;
use backstory_schemas::event::{Mark, Via};

use self::cohesion::Cohesion;
use self::wording::Wording;
use super::turns::Turn;
use crate::story::{Act, StepKind, is_commit, is_push};

/// The evidence that a new task needs.
const ENOUGH: f32 = 1.6;

pub fn group<'t, 'a>(turns: &'t [Turn<'a>]) -> Vec<&'t [Turn<'a>]> {
    let (mut tasks, mut start) = (Vec::new(), 0);
    for (index, cohesion) in (1..).zip(cohesion::measure(turns)) {
        if starts_task(&turns[index - 1], &turns[index], &cohesion) {
            tasks.push(&turns[start..index]);
            start = index;
        }
    }
    tasks.extend(Some(&turns[start..]).filter(|last| !last.is_empty()));
    tasks
}

fn starts_task(previous: &Turn, turn: &Turn, cohesion: &Cohesion) -> bool {
    let wording = Wording::of(turn.prompt);
    if wording.declares_task || previous.steps.iter().any(|step| matches!(step.kind, StepKind::Mark(Mark::Cleared))) {
        return true;
    }
    let planned_here = turn.via == Via::Plan
        && previous.steps.iter().flat_map(|step| step.acts()).any(|act| matches!(act, Act::Plan(_)));
    let is_brief = cohesion.asked < 3 && turn.via != Via::Command && !turn.prompt.contains("://");
    if planned_here || is_brief || (wording.agrees && !wording.hints_at_task) {
        return false;
    }
    (is_plainly_other_work(previous, turn, cohesion) && !wording.leans_on_earlier_turns())
        || evidence(previous, turn, &wording, cohesion) >= ENOUGH
}

/// A new topic, together with other files, another ticket or another branch.
fn is_plainly_other_work(previous: &Turn, turn: &Turn, cohesion: &Cohesion) -> bool {
    let novelty = cohesion.new as f32 / cohesion.asked.max(1) as f32;
    let shares_nothing = cohesion.names_new_ticket || (cohesion.edits_elsewhere && cohesion.fresh_files >= 1.0);
    let moved = cohesion.names_new_ticket || cohesion.edits_elsewhere || changed_branch(previous, turn);
    (moved && novelty >= 0.75) || (shares_nothing && cohesion.sees_whole_past && novelty >= 0.65)
}

/// A branch that the agent made is for the work in hand.
fn changed_branch(previous: &Turn, turn: &Turn) -> bool {
    let makes_branch = |command: &str| command.contains("checkout -b") || command.contains("switch -c");
    turn.branch != previous.branch && !previous.branch.is_empty() && !previous.commands().any(makes_branch)
}

/// From 0 to 1, which it reaches at `full`. The first few count the most.
fn saturating(amount: f32, full: f32) -> f32 {
    amount.clamp(0.0, full).ln_1p() / full.ln_1p()
}

/// Each sign is from 0 to 1. The weights are log-odds: those of a logistic regression on model-labelled prompts, rounded.
fn evidence(previous: &Turn, turn: &Turn, wording: &Wording, cohesion: &Cohesion) -> f32 {
    let minutes = turn.started().since(previous.ended()) as f32 / Time::MINUTE as f32;
    // Coming back to the same subject is no sign, however long it took.
    let pause = if cohesion.new == 0 { 0.0 } else { saturating(minutes, 60.0) };
    let was_cut_short = previous.work().next_back().is_none_or(|step| !matches!(step.kind, StepKind::Reply { .. }));
    let was_committed = previous.commands().any(|command| is_commit(command) || is_push(command));
    let signs = [
        // What the user says.
        (wording.hints_at_task.into(), 1.8),
        (wording.moves_on.into(), 1.4),
        (wording.wraps_up.into(), -0.7),
        (wording.follows_on.into(), -1.1),
        (wording.picks_item.into(), -1.9),
        // What the work is about. Similarity seldom passes a quarter, hence its weight.
        (cohesion.similarity, -10.0),
        (cohesion.familiarity, -1.9),
        (saturating(cohesion.new as f32, 10.0), 1.0),
        (cohesion.taken_up as f32 / (cohesion.asked + 2) as f32, 2.2),
        (cohesion.fresh_files, 1.1),
        (cohesion.names_new_ticket.into(), 0.7),
        (changed_branch(previous, turn).into(), 0.6),
        // How the last turn ended.
        (pause, 1.4),
        (was_committed.into(), 1.0),
        (previous.has_edits().into(), 0.5),
        (was_cut_short.into(), -1.1),
    ];
    signs.iter().map(|(sign, weight)| sign * weight).sum()
}
