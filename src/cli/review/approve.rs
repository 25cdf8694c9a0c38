//! Approving and rejecting proposals at the user's own terminal.

use std::io::{IsTerminal, Write};

use anyhow::{Result, ensure};
use backstory_projector::prompts::Reply;
use backstory_query::review::decide;
use backstory_schemas::learning::{Curate, CurateAll, Curation, Standing};
use backstory_schemas::review::{ListProposals, Proposal};

use crate::cli::{Context, Outcome};
use crate::render;

const QUOTES_SHOWN: usize = 3;

pub fn run(context: &Context, project: String, change: Curation, codes: Vec<String>) -> Result<Outcome> {
    context.ensure_user("decide on a proposal")?;
    let waiting = context.client.call(ListProposals { project: Some(project) })?;
    if waiting.is_empty() && codes.is_empty() {
        return context.nothing("No proposal waits for approval here.");
    }
    let changes = if codes.is_empty() {
        ask_about_each(&waiting)?
    } else {
        let verb = if change == Curation::Reject { "reject" } else { "approve" };
        let reply = Reply::read(&format!("{verb} {}", codes.join(" ")));
        decide(
            &anyhow::Context::context(reply, "give the codes that `backstory review proposals` prints, such as k7f2m")?,
            &waiting,
        )?
    };
    let decided = context.client.call(CurateAll(changes))?;
    context.report(&decided, |decided| {
        let rejected = decided.iter().filter(|learning| learning.standing == Standing::Rejected).count();
        let (approved, left) = (decided.len() - rejected, waiting.len() - decided.len());
        format!("Approved {approved}, rejected {rejected}; {left} left to decide. New sessions get the approved rules.")
    })
}

fn ask_about_each(waiting: &[Proposal]) -> Result<Vec<Curate>> {
    ensure!(
        std::io::stdin().is_terminal(),
        "there is no terminal to ask on: give the codes that `backstory review proposals` prints"
    );
    let (mut stderr, mut changes, mut takes_rest) = (anstream::stderr(), Vec::new(), false);
    for (at, proposal) in waiting.iter().enumerate() {
        write!(stderr, "\n{}", render::review::proposal(proposal, QUOTES_SHOWN))?;
        let change = loop {
            if takes_rest {
                break Some(Curation::Approve);
            }
            write!(stderr, "{} of {}. Approve? [y]es, [n]o, [s]kip, [a]ll the rest, [q]uit: ", at + 1, waiting.len())?;
            let mut answer = String::new();
            let has_ended = std::io::stdin().read_line(&mut answer)? == 0;
            match answer.trim().to_lowercase().as_str() {
                _ if has_ended => return Ok(changes),
                "q" | "quit" => return Ok(changes),
                "y" | "yes" => break Some(Curation::Approve),
                "n" | "no" => break Some(Curation::Reject),
                "" | "s" | "skip" => break None,
                other => takes_rest = ["a", "all"].contains(&other),
            }
        };
        changes.extend(change.map(|change| Curate {
            id: proposal.learning.id,
            change,
            seen: Some(proposal.learning.seal()),
        }));
    }
    Ok(changes)
}
