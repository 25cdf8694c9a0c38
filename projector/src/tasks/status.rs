//! How a task ended, judged by its last turn.

use backstory_schemas::event::Outcome;
use backstory_schemas::task::TaskStatus;
use backstory_schemas::text::tail;

use super::turns::Turn;
use crate::story::prose::{all_sentences, pattern};
use crate::story::{Act, StepKind, is_commit, is_push};

/// `check_fails` says that a check failed after the last edit, and has not passed since.
pub fn of(turns: &[Turn], has_changes: bool, check_fails: bool) -> TaskStatus {
    let drops = pattern!(
        r"(?i-u)^[ \n]*(?:(?:ok|okay|no|actually)[,. ]+)*(?:never ?mind|forget (?:it|that|about)|scrap (?:it|that|this)|abandon|cancel that|drop (?:it|this)\b|revert (?:it all|everything|all))"
    );
    let Some((last, earlier)) = turns.split_last() else { return TaskStatus::Abandoned };
    if !earlier.is_empty() && last.prompt.len() < 100 && drops.is_match(last.prompt) && !last.commands().any(is_commit)
    {
        return TaskStatus::Abandoned;
    }
    let mut main_thread =
        last.work().rev().filter(|step| !step.delegated && !matches!(step.kind, StepKind::Thought { .. }));
    let mut stopped = false;
    let closing = main_thread.find(|step| {
        stopped |= matches!(step.kind, StepKind::Mark(_) | StepKind::Result { outcome: Outcome::Refused, .. });
        matches!(step.kind, StepKind::Reply { .. } | StepKind::Call { .. })
    });
    let delivers = |act: &Act| match act {
        // A plan that is accepted into a fresh session looks refused in this one.
        Act::Plan(_) => true,
        Act::Run(command) => !stopped && (is_commit(command) || is_push(command)),
        _ => false,
    };
    match closing.map(|step| (&step.kind, step.acts())) {
        Some((StepKind::Reply { text, .. }, _)) if !stopped => of_reply(text, last.has_edits(), check_fails),
        Some((_, acts)) if acts.iter().any(delivers) => TaskStatus::Complete,
        Some((_, [Act::Ask])) => TaskStatus::Question,
        // A last request that came to nothing leaves the work as the turn before left it.
        _ if !earlier.is_empty() && !last.has_edits() && (stopped || closing.is_none() || last.prompt.len() < 80) => {
            of(earlier, has_changes, check_fails)
        }
        _ if stopped && !has_changes => TaskStatus::Abandoned,
        _ => TaskStatus::Partial,
    }
}

fn of_reply(reply: &str, edited: bool, check_fails: bool) -> TaskStatus {
    let unfinished = pattern!(
        r"(?i-u)\b(?:(?:is|are|tests?) still (?:failing|broken|fails?)|still (?:to do|needs? to be)|not (?:yet )?(?:finished|implemented yet|done yet)|(?:i was|i'm|i am) (?:unable|not able) to|i (?:couldn't|could not|haven't been able to) (?:fix|finish|get|complete)|remaining work|left to do)"
    );
    let explained = pattern!(r"(?i-u)\b(?:pass|passes|passing|green|pre-?existing|unrelated|expected|flaky)\b");
    let needs = pattern!(
        r"(?i-u)\b(?:which|what|where|how (?:should|would|do)|(?:could|can) you (?:please )?(?:tell|provide|share|clarify|confirm|paste|point)|do you (?:mean|prefer)|did you mean|or (?:should|would|do))\b"
    );
    let offers = pattern!(
        r"(?i-u)\b(?:anything else|what(?:'s| is)? next|what (?:would you like|do you want) to (?:do|work|tackle)|what do you think|how can i help|what can i help)"
    );
    let ending: Vec<String> = all_sentences(tail(reply, 400)).collect();
    let questions =
        || ending.iter().rev().take(5).filter(|sentence| sentence.ends_with('?') && !offers.is_match(sentence));
    let brief = reply.len() < 900;
    if !edited && brief && questions().any(|question| needs.is_match(question) || reply.len() < 160) {
        TaskStatus::Question
    } else if unfinished.is_match(reply) && edited || (check_fails && edited && !explained.is_match(reply)) {
        TaskStatus::Partial
    } else {
        TaskStatus::Complete
    }
}
