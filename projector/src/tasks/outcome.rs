//! How a task ended, in one passage of one reply.

use backstory_schemas::event::NoteKind;
use backstory_schemas::task::TaskStatus;
use backstory_schemas::text::line;

use crate::cues::Cue;
use crate::story::Turn;
use crate::story::prose::{plain, sentences};
use crate::story::quotes::without_preamble;
use crate::story::standing::Standing;

const MAX_BYTES: usize = 420;
/// A shorter reply to a turn without edits only acknowledges.
const SUBSTANTIAL_BYTES: usize = 200;

/// `standing` starts with the task's `turns`. Empty if the last word is not the agent's, or was disputed.
pub fn of(turns: &[Turn], standing: &Standing, status: TaskStatus, opens_session: bool) -> String {
    // The client's recap is of the whole session, and is current if nothing was said after it.
    let latest =
        turns[turns.len() - 1].steps.iter().rev().take_while(|step| step.reply().is_none() && step.prompt().is_none());
    if let Some(recap) = latest.filter(|_| opens_session).find_map(|step| step.note(NoteKind::Recap)) {
        return passage(recap);
    }
    let report = if status == TaskStatus::Complete { main_report(turns, standing) } else { None };
    report.unwrap_or_else(|| last_word(turns, standing))
}

/// The report of the turn that did most of the work, among those whose work and words stood. Later turns mostly polish.
fn main_report(turns: &[Turn], standing: &Standing) -> Option<String> {
    let since_setback =
        (1..turns.len()).rfind(|&index| standing.is_disputed(index - 1) || turns[index].takes_back_work());
    let mut by_size: Vec<usize> =
        (since_setback.unwrap_or(0)..turns.len()).filter(|&index| turns[index].has_edits()).collect();
    by_size.sort_by_key(|&index| standing.lines_left(standing.span(index)));
    by_size.into_iter().rev().find_map(|index| {
        let report = passage(turns[index].closing_reply()?.reply()?);
        let is_current = standing.stood(index) && !standing.outdates(&report, standing.span(index).end);
        // What was still to come then has been done since.
        let looks_ahead = index + 1 < turns.len() && Cue::Pending.matches(&report);
        (is_current && !looks_ahead).then_some(report)
    })
}

fn last_word(turns: &[Turn], standing: &Standing) -> String {
    let mut acknowledgement = None;
    for (index, turn) in turns.iter().enumerate().rev() {
        let reply = turn.closing_reply().and_then(|step| step.reply());
        let is_chore = !turn.has_edits() && turn.runs().any(|run| run.delivers());
        match reply {
            _ if standing.is_disputed(index) => break,
            Some(reply) if turn.has_edits() || (reply.len() >= SUBSTANTIAL_BYTES && !is_chore) => {
                return passage(reply);
            }
            // What was said before these edits, or before work was thrown away, no longer tells how things stand.
            _ if turn.has_edits() || turn.takes_back_work() => {
                acknowledgement = acknowledgement.or(reply);
                break;
            }
            _ => acknowledgement = acknowledgement.or(reply),
        }
    }
    acknowledgement.map(passage).unwrap_or_default()
}

/// The opening of a reply as whole sentences on one line. Code and tables are shown as gaps.
fn passage(reply: &str) -> String {
    const GAP: &str = "[…] ";
    let (mut passage, mut fenced, mut goes_on) = (String::new(), false, false);
    'lines: for raw in reply.lines().map(str::trim).filter(|raw| !raw.is_empty() && !raw.starts_with("---")) {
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
