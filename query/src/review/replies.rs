//! What a reply that names proposals by their codes comes to.
//!
//! Only a reply in a captured transcript is acted on. A hook's input, and a conversation sent with `send`, can come
//! from an agent's own shell.

use anyhow::{Context, Result};
use backstory_ingest::speaker;
use backstory_projector::prompts::{Reply, TypedReply, codes_in};
use backstory_projector::sessions::Project;
use backstory_schemas::learning::{Curate, Curation};
use backstory_schemas::moment::Answer;
use backstory_schemas::review::{ListProposals, Proposal, named};
use backstory_schemas::text::{head, line};
use backstory_schemas::{Id, MARKER, MARKER_END, Time};

use crate::Memory;

/// A code that an agent put into a command this shortly before was relayed by it, as in `claude -p "approve …"`.
const RELAYED_WITHIN: i64 = 2 * Time::MINUTE;
const MAX_REPLY_BYTES: usize = 4000;

/// The changes that a reply asks for. If any of its codes names nothing, none is made: a mistyped exception must not
/// be approved with the rest.
pub fn decide(reply: &Reply, waiting: &[Proposal]) -> Result<Vec<Curate>> {
    let resolve = |codes: &[String]| -> Result<Vec<&Proposal>> {
        let mut found = Vec::new();
        for code in codes {
            found.extend(named(code, waiting).with_context(|| {
                format!(
                    "{code} names no waiting proposal, or the list has changed: `backstory review proposals` shows it"
                )
            })?);
        }
        Ok(found)
    };
    let mut decided: Vec<Id> = resolve(&reply.except)?.iter().map(|proposal| proposal.learning.id).collect();
    let mut changes = Vec::new();
    // A proposal's own code outranks a list's, so `approve all-… reject …` does what it says.
    for by_list in [false, true] {
        for (codes, change) in [(&reply.reject, Curation::Reject), (&reply.approve, Curation::Approve)] {
            let codes: Vec<String> = codes.iter().filter(|code| code.contains('-') == by_list).cloned().collect();
            for Proposal { learning, .. } in resolve(&codes)? {
                if !decided.contains(&learning.id) {
                    decided.push(learning.id);
                    changes.push(Curate { id: learning.id, change: change.clone(), seen: Some(learning.seal()) });
                }
            }
        }
    }
    Ok(changes)
}

/// What a reply does, in a sentence.
fn describe(changes: &[Curate], waiting: &[Proposal]) -> String {
    const QUOTED: usize = 3;
    let part = |(change, verb): (Curation, &str)| {
        let chosen = waiting
            .iter()
            .filter(|proposal| changes.iter().any(|one| one.id == proposal.learning.id && one.change == change));
        let texts: Vec<String> =
            chosen.map(|proposal| format!("\"{}\"", line(&proposal.learning.lesson.text, 120))).collect();
        let more = if texts.len() > QUOTED { format!(" and {} more", texts.len() - QUOTED) } else { String::new() };
        (!texts.is_empty()).then(|| format!("{verb} {}{more}", texts[..texts.len().min(QUOTED)].join(", ")))
    };
    let parts: Vec<String> =
        [(Curation::Approve, "approves"), (Curation::Reject, "rejects")].into_iter().filter_map(part).collect();
    if parts.is_empty() { "changes nothing".into() } else { parts.join(", and ") }
}

impl Memory {
    /// Tells the user and the agent what a prompt with codes comes to. It changes nothing by itself.
    pub(crate) fn acknowledge_reply(&self, project: &Project, prompt: &str) -> Result<Option<Answer>> {
        let prompt = speaker::unwrapped(prompt);
        let codes = codes_in(head(prompt, MAX_REPLY_BYTES));
        if codes.is_empty() {
            return Ok(None);
        }
        let waiting = self.proposals(&ListProposals { project: Some(project.root.clone()) })?;
        let outcome = match Reply::read(prompt).map(|reply| decide(&reply, &waiting)) {
            Some(Ok(changes)) => format!("reply {}. Nothing else needs to be run.", describe(&changes, &waiting)),
            Some(Err(error)) if !waiting.is_empty() => format!("reply decides nothing: {error}."),
            None if codes.iter().any(|code| named(code, &waiting).is_some()) => {
                "message decides nothing. A reply that does has only approve, except or reject, and codes.".into()
            }
            _ => return Ok(None),
        };
        let context = format!("{MARKER} The user's {}\n{MARKER_END}", outcome.replace(MARKER_END, "[end]"));
        Ok(Some(Answer {
            context: Some(context),
            notice: Some(format!("backstory: your {outcome}")),
            ..Answer::default()
        }))
    }

    /// The changes that a captured reply makes: none, unless a person typed it.
    pub fn changes_of(&self, typed: &TypedReply) -> Result<Vec<Curate>> {
        let Some(project) = self.projections.sessions.projects().of_owner(&typed.session).cloned() else {
            return Ok(Vec::new());
        };
        for code in typed.reply.codes() {
            if self.projections.prompts.was_in_command(code, typed.time.plus(-RELAYED_WITHIN), typed.time)? {
                return Ok(Vec::new());
            }
        }
        let waiting = self.proposals(&ListProposals { project: Some(project.root.clone()) })?;
        Ok(decide(&typed.reply, &waiting).unwrap_or_default())
    }
}
