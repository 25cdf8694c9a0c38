//! The signs that a prompt starts a new task, and the one scorer that weighs them.

use std::sync::LazyLock;

use backstory_schemas::Time;
use backstory_schemas::event::Via;
use backstory_schemas::text::{head, tail};
use rustc_hash::FxHashMap;

use super::cohesion::Cohesion;
use crate::cues::Cue;
use crate::story::{Act, Run, Step, Turn};

/// A longer prompt has a subject of its own, whatever it mentions in passing.
const SHORT_BYTES: usize = 160;

/// Log-odds by the name of each sign, as `tests/bench/fit_boundaries.py` writes them.
static WEIGHTS: LazyLock<FxHashMap<&str, f32>> =
    LazyLock::new(|| serde_json::from_str(include_str!("weights.json")).expect("the weights are names and numbers"));

/// Each has a name, and a strength from 0 to 1.
#[derive(serde::Serialize)]
pub struct Signs(Vec<(&'static str, f32)>);

pub fn opening<'a>(turn: &Turn<'a>) -> &'a str {
    head(turn.prompt.trim_start(), 200)
}

impl Signs {
    pub(super) fn of(previous: &Turn, turn: &Turn, cohesion: &Cohesion) -> Self {
        let says = |cue: Cue| cue.matches(opening(turn));
        let is_short = turn.prompt.len() < SHORT_BYTES;
        let leans_back =
            says(Cue::FollowsOn) || says(Cue::PicksItem) || (is_short && (says(Cue::WrapsUp) || says(Cue::RefersBack)));
        let novelty = cohesion.new as f32 / cohesion.asked.max(1) as f32;
        let moved = cohesion.names_new_ticket || cohesion.edits_elsewhere || changed_branch(previous, turn);
        let minutes = turn.started().since(previous.ended()) as f32 / Time::MINUTE as f32;
        Self(vec![
            ("always", 1.0),
            // What the user says.
            ("hints_at_task", Cue::HintsAtTask.matches(head(opening(turn), 100)).into()),
            ("moves_on", says(Cue::MovesOn).into()),
            ("wraps_up", (is_short && says(Cue::WrapsUp)).into()),
            ("refers_back", (is_short && says(Cue::RefersBack)).into()),
            ("follows_on", says(Cue::FollowsOn).into()),
            ("picks_item", says(Cue::PicksItem).into()),
            ("is_command", (turn.via == Via::Command).into()),
            // What the work is about. Similarity seldom passes a quarter.
            ("similarity", (cohesion.similarity * 4.0).min(1.0)),
            ("familiarity", cohesion.familiarity),
            ("new_terms", saturating(cohesion.new as f32, 10.0)),
            ("taken_up", cohesion.taken_up as f32 / (cohesion.asked + 2) as f32),
            ("unheard", cohesion.unheard),
            ("same_edits", cohesion.same_edits),
            ("edits_new_file", cohesion.edits_new_file.into()),
            (
                "looks_around",
                saturating(
                    turn.steps.iter().filter(|step| matches!(step.acts(), [Act::Read(_) | Act::Search(_)])).count()
                        as f32,
                    6.0,
                ),
            ),
            ("only_runs_git", only_runs_git(turn).into()),
            ("fresh_files", cohesion.fresh_files),
            ("edits_elsewhere", cohesion.edits_elsewhere.into()),
            ("names_new_ticket", cohesion.names_new_ticket.into()),
            ("changed_branch", changed_branch(previous, turn).into()),
            ("new_topic_elsewhere", (moved && novelty >= 0.65 && !leans_back).into()),
            // How the last turn ended. Coming back to the same subject is no sign, however long it took.
            ("pause", if cohesion.new == 0 { 0.0 } else { saturating(minutes, 60.0) }),
            ("was_delivered", previous.runs().any(|run| run.delivers()).into()),
            ("work_is_open", cohesion.work_is_open.into()),
            (
                "was_asked",
                previous
                    .closing_reply()
                    .and_then(Step::reply)
                    .is_some_and(|reply| tail(reply, 200).contains('?'))
                    .into(),
            ),
            ("had_edits", previous.has_edits().into()),
            ("was_cut_short", previous.closing_reply().is_none().into()),
        ])
    }

    pub(super) fn start_a_task(&self) -> bool {
        self.0.iter().map(|(name, strength)| WEIGHTS[name] * strength).sum::<f32>() >= 0.0
    }
}

/// Between two turns, so by the user: a branch that the agent made is for the work in hand.
fn changed_branch(previous: &Turn, turn: &Turn) -> bool {
    let last = previous.work().rfind(|step| !step.delegated);
    last.is_some_and(|last| !last.branch.is_empty() && last.branch != turn.steps[0].branch)
}

fn only_runs_git(turn: &Turn) -> bool {
    let mut programs = turn.runs().flat_map(Run::commands).map(|(command, _)| command.program()).peekable();
    !turn.has_edits()
        && programs.peek().is_some()
        && programs.all(|program| ["git", "gh", "cd", "cat"].contains(&program))
}

/// From 0 to 1, which it reaches at `full`. The first few count the most.
fn saturating(amount: f32, full: f32) -> f32 {
    amount.clamp(0.0, full).ln_1p() / full.ln_1p()
}
