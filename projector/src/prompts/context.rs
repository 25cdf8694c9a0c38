//! A few words on what the agent had just done, without which "no, not like that" says nothing.

use backstory_ingest::shell;
use backstory_schemas::event::{Mark, Outcome, Via};
use backstory_schemas::text::{file_name, line};

use crate::story::{Act, Step, StepKind};

const COMMAND_CHARACTERS: usize = 28;
/// A refusal is about the very call, so more of it is shown.
const REFUSED_CHARACTERS: usize = 60;
const FILE_CHARACTERS: usize = 28;

/// `turn` holds the steps since the prompt before.
pub fn describe(turn: &[Step], via: Via) -> String {
    let own = || turn.iter().rev().filter(|step| !step.delegated);
    if via == Via::Answer {
        return "answering its question".into();
    }
    let last_call = own().find(|step| matches!(step.kind, StepKind::Call { .. }));
    if let Some(call) = last_call
        .filter(|call| via == Via::Refusal || call.result().is_some_and(|result| result.outcome == Outcome::Refused))
    {
        return format!(
            "refused {}",
            call_in_brief(call, REFUSED_CHARACTERS).map_or("a call".into(), |(_, what)| what)
        );
    }
    let interrupted = own().any(|step| matches!(step.kind, StepKind::Mark(Mark::Interrupted)));
    match (own().find_map(|step| call_in_brief(step, COMMAND_CHARACTERS)), interrupted) {
        (Some((_, what)), true) => format!("stopped at {what}"),
        (Some((verb, what)), false) => format!("{verb} {what}"),
        (None, true) => "stopped it".into(),
        (None, false) => String::new(),
    }
}

/// A verb and its object, for a call that edits a file or does some work.
fn call_in_brief(step: &Step, limit: usize) -> Option<(&'static str, String)> {
    if let Some(Act::Edit(change)) = step.acts().first() {
        return Some(("edited", line(file_name(&change.path), FILE_CHARACTERS)));
    }
    if let Some(Act::Plan(_)) = step.acts().first() {
        return Some(("showed", "a plan".into()));
    }
    let (command, _) = step.run()?.commands().filter(|(command, _)| command.does_work()).last()?;
    let words = if limit == REFUSED_CHARACTERS {
        command.words.join(" ")
    } else {
        let is_name = |word: &&str| !word.starts_with('-') && !word.contains([' ', '/']);
        shell::signature(&command.words).into_iter().take(3).take_while(is_name).collect::<Vec<_>>().join(" ")
    };
    Some(("ran", format!("`{}`", line(&words, limit))))
}
