//! How a task ended, in one passage of the agent's last word on it.

use backstory_ingest::shell::Command;
use backstory_schemas::event::NoteKind;
use backstory_schemas::text::line;

use crate::cues::Cue;
use crate::story::prose::{plain, sentences};
use crate::story::quotes::without_preamble;
use crate::story::standing::Standing;
use crate::story::{Run, Step, StepKind, Turn};

const MAX_BYTES: usize = 420;
/// A shorter reply in a turn without tool calls only acknowledges.
const SUBSTANTIAL_BYTES: usize = 200;

/// `standing` starts with the task's `turns`. Empty if the last word is not the agent's, or was disputed.
pub fn of(turns: &[Turn], standing: &Standing, opens_session: bool) -> String {
    // The client's recap is of the whole session, and is current if nothing was said after it.
    let latest =
        turns[turns.len() - 1].steps.iter().rev().take_while(|step| step.reply().is_none() && step.prompt().is_none());
    if let Some(recap) = latest.filter(|_| opens_session).find_map(|step| step.note(NoteKind::Recap)) {
        return passage(recap);
    }
    let mut acknowledgement = None;
    for (index, turn) in turns.iter().enumerate().rev().take_while(|(index, _)| !standing.is_disputed(*index)) {
        let reply = turn.closing_reply().and_then(Step::reply);
        let made_calls = turn.steps.iter().any(|step| matches!(step.kind, StepKind::Call { .. }));
        let only_acknowledges = !made_calls && reply.is_none_or(|reply| reply.len() < SUBSTANTIAL_BYTES);
        // Any other turn may have changed how things stand, so nothing that was said before it is the outcome.
        if !only_acknowledges && !only_commits(turn) {
            let is_last = index + 1 == turns.len();
            let report = reply.map(passage).filter(|report| is_last || !Cue::Pending.matches(report));
            return report.or(acknowledgement.map(passage)).unwrap_or_default();
        }
        acknowledgement = acknowledgement.or(reply);
    }
    acknowledgement.map(passage).unwrap_or_default()
}

/// Whether all that a turn does is to commit or push what is there.
fn only_commits(turn: &Turn) -> bool {
    let is_plain = |command: &Command| {
        !command.does_work()
            || command.git().is_some_and(|(verb, _)| ["add", "branch", "commit", "push"].contains(&verb))
    };
    !turn.has_edits()
        && turn.runs().any(Run::delivers)
        && turn.runs().flat_map(Run::commands).all(|(command, _)| is_plain(command))
}

/// The opening of a reply as whole sentences on one line. Code and tables are shown as gaps.
fn passage(reply: &str) -> String {
    const GAP: &str = "[…] ";
    let (mut passage, mut fenced, mut goes_on) = (String::new(), false, false);
    'lines: for raw in
        reply.lines().map(str::trim).filter(|raw| !raw.is_empty() && !raw.starts_with("---") && !raw.contains("────"))
    {
        let is_fence = raw.starts_with("```");
        fenced ^= is_fence;
        if fenced || is_fence || raw.starts_with(['|', '…']) {
            passage.extend((!passage.is_empty() && !passage.ends_with(GAP)).then_some(GAP));
            continue;
        }
        let text = plain(raw);
        for sentence in sentences(&text) {
            let sentence = if passage.is_empty() { without_preamble(sentence) } else { sentence };
            if passage.is_empty() && (sentence.is_empty() || Cue::Filler.matches(sentence)) {
                continue;
            }
            // An offer to go on is no part of the result.
            let is_offer = sentence.ends_with('?') && !passage.is_empty() && Cue::Offer.matches(sentence);
            if is_offer || (passage.len() + sentence.len() > MAX_BYTES && passage.len() > MAX_BYTES / 4) {
                goes_on = !is_offer;
                break 'lines;
            }
            let is_label = raw.starts_with('#') || (raw.starts_with("**") && raw.ends_with("**"));
            let ending = if sentence.ends_with(['.', '!', '?', ':']) {
                " "
            } else if is_label {
                ": "
            } else {
                "; "
            };
            passage.extend([sentence, ending]);
        }
    }
    // A label whose subject did not fit says nothing.
    let mut whole = passage.trim_end_matches(GAP).trim_end();
    while let Some(end) = whole.strip_suffix(':').and_then(|rest| rest.rfind(". ").max(rest.rfind("; "))) {
        whole = &whole[..=end];
    }
    let quoted = line(if whole.is_empty() { reply } else { whole.trim_end_matches([';', ':']) }, MAX_BYTES);
    if goes_on && !quoted.ends_with('…') { quoted + " …" } else { quoted }
}
