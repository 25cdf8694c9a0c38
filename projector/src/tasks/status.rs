//! How a task ended, judged by its last turn.

use backstory_schemas::event::{Mark, Outcome};
use backstory_schemas::task::TaskStatus;
use backstory_schemas::text::{head, tail};

use crate::cues::Cue;
use crate::story::prose::all_sentences;
use crate::story::{Act, Step, StepKind, Turn};

/// What the task's tool calls show.
#[derive(Clone, Copy)]
pub struct Facts {
    /// Some file ends changed.
    pub has_changes: bool,
    /// It edited files, and put them all back.
    pub all_undone: bool,
    /// The last check failed, and no file was edited after it.
    pub check_fails: bool,
}

pub fn of(turns: &[Turn], facts: Facts) -> TaskStatus {
    let Some((last, earlier)) = turns.split_last() else { return TaskStatus::Abandoned };
    let delivers = last.runs().any(|run| run.delivers());
    let undid_earlier_work = facts.all_undone && earlier.iter().any(Turn::has_edits);
    let is_dropped = !earlier.is_empty() && last.prompt.len() < 100 && Cue::Drops.matches(head(last.prompt, 100));
    if (undid_earlier_work && (last.has_edits() || last.takes_back_work())) || (is_dropped && !delivers) {
        return TaskStatus::Abandoned;
    }
    let unmended = is_unmended(turns);
    if let Some(reply) = last.closing_reply().and_then(Step::reply) {
        return match () {
            () if !last.has_edits() && !delivers && waits_for_answer(last, reply, facts) => TaskStatus::Question,
            () if last.is_prelude() && last.steps.iter().all(|step| step.run().is_none()) && reply.contains('?') => {
                TaskStatus::Question
            }
            () if unmended => TaskStatus::Partial,
            () if !last.has_edits() || delivers => TaskStatus::Complete,
            () if Cue::Unfinished.matches(reply) || (facts.check_fails && !Cue::Excuse.matches(reply)) => {
                TaskStatus::Partial
            }
            () => TaskStatus::Complete,
        };
    }
    let acts = || {
        last.work()
            .filter(|step| !step.delegated && matches!(step.kind, StepKind::Call { .. } | StepKind::Reply { .. }))
    };
    let closing = acts().next_back();
    let mut afterwards = last.work().rev().take_while(|step| closing.is_none_or(|closing| closing.id != step.id));
    let stopped = afterwards.any(|step| matches!(step.kind, StepKind::Mark(Mark::Interrupted)))
        || closing.and_then(Step::result).is_some_and(|result| result.outcome == Outcome::Refused);
    // A transcript that is saved at a commit, or a session that is left at one, lacks the last reply.
    let ends_delivering = acts()
        .rev()
        .take(3)
        .take_while(|step| step.changes().next().is_none())
        .any(|step| step.run().is_some_and(|run| run.delivers()));
    let last_act = acts().rfind(|step| step.reply().is_some() || !step.acts().is_empty());
    let announces_delivery = last_act.and_then(Step::reply).is_some_and(|reply| Cue::AboutToDeliver.matches(reply));
    match closing.map(Step::acts) {
        _ if announces_delivery && facts.has_changes && !stopped => TaskStatus::Complete,
        _ if ends_delivering && !facts.check_fails => TaskStatus::Complete,
        // The plan may have been carried out in a fresh session, which is another task.
        Some([Act::Plan(_)]) if turns[0].own_words().to_lowercase().contains("plan") => TaskStatus::Complete,
        Some([Act::Plan(_)]) => TaskStatus::Partial,
        Some([Act::Ask(_)]) => TaskStatus::Question,
        _ if unmended => TaskStatus::Partial,
        // A last request that came to nothing leaves the work as the turn before left it.
        _ if !earlier.is_empty() && !last.has_edits() && (stopped || last.prompt.len() < 80) => of(earlier, facts),
        _ if stopped && !facts.has_changes => TaskStatus::Abandoned,
        _ => TaskStatus::Partial,
    }
}

/// Whether the user's last word on the work is that it did not help: no edit that the agent saw through came after that,
/// and the talk did not move on.
fn is_unmended(turns: &[Turn]) -> bool {
    let mut latest = turns.iter().enumerate().skip(1).rev().take(2);
    let Some((complaint, _)) = latest.find(|(_, turn)| turn.complains()) else { return false };
    let mends =
        |turn: &Turn| turn.has_edits() && (turn.closing_reply().is_some() || turn.runs().any(|run| run.delivers()));
    !turns[complaint..].iter().any(mends)
}

/// A reply that asks the user to choose, or asks leave to do what they had already told it to.
fn waits_for_answer(turn: &Turn, reply: &str, facts: Facts) -> bool {
    let ending: Vec<String> = all_sentences(tail(reply, 400)).collect();
    let read = if reply.len() < 900 { 5 } else { 2 };
    let mut questions = ending
        .iter()
        .rev()
        .take(read)
        .filter(|sentence| sentence.ends_with('?') && !Cue::AsksWhatNext.matches(sentence));
    let was_told = !turn.own_words().contains('?');
    questions.any(|question| {
        (Cue::NeedsAnswer.matches(question) && (was_told || (reply.len() < 900 && !facts.has_changes)))
            || (was_told && Cue::AsksLeave.matches(question))
    })
}
