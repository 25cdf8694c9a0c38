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
    // Only an edit can answer "it still fails".
    let unmended = turns.iter().skip(1).rev().take_while(|turn| !turn.has_edits()).take(2).any(Turn::complains);
    if let Some(reply) = last.closing_reply().and_then(Step::reply) {
        return match of_reply(reply, last.has_edits(), facts) {
            TaskStatus::Complete if unmended && !delivers => TaskStatus::Partial,
            status => status,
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
    match closing.map(Step::acts) {
        _ if ends_delivering && !facts.check_fails => TaskStatus::Complete,
        // A plan that is accepted into a fresh session looks refused in this one.
        Some([Act::Plan(_)]) => TaskStatus::Complete,
        Some([Act::Ask(_)]) => TaskStatus::Question,
        _ if unmended => TaskStatus::Partial,
        // A last request that came to nothing leaves the work as the turn before left it.
        _ if !earlier.is_empty() && !last.has_edits() && (stopped || last.prompt.len() < 80) => of(earlier, facts),
        _ if stopped && !facts.has_changes => TaskStatus::Abandoned,
        _ => TaskStatus::Partial,
    }
}

fn of_reply(reply: &str, edited: bool, facts: Facts) -> TaskStatus {
    let ending: Vec<String> = all_sentences(tail(reply, 400)).collect();
    let mut questions =
        ending.iter().rev().take(5).filter(|sentence| sentence.ends_with('?') && !Cue::AsksWhatNext.matches(sentence));
    if !edited && reply.len() < 900 && questions.any(|question| Cue::NeedsAnswer.matches(question)) {
        TaskStatus::Question
    } else if edited && (Cue::Unfinished.matches(reply) || (facts.check_fails && !Cue::Excuse.matches(reply))) {
        TaskStatus::Partial
    } else {
        TaskStatus::Complete
    }
}
