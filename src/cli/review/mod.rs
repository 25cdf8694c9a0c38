//! `backstory review`.

mod approve;
mod rules;

use std::io::{IsTerminal, Read};
use std::path::PathBuf;

use anyhow::{Context as _, Result, bail, ensure};
use backstory_schemas::Id;
use backstory_schemas::learning::Curation;
use backstory_schemas::review::{
    Draft, ListProposals, MarkReviewed, Propose, ReadDigest, ReadTask, ReviewByLlm, WriteUp,
};
use backstory_schemas::text::{count, inert};
use serde::de::DeserializeOwned;

use super::{Context, Outcome, filters};
use crate::render::review::Reader;
use crate::render::{self, number};

const MAX_INPUT_BYTES: u64 = 4 << 20;

#[derive(clap::Args)]
#[command(after_help = "Your agent does the reading: type /backstory-review in it ($backstory-review in Codex).")]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print the page after this place, which the page before names
    #[arg(long, value_name = "NEXT")]
    after: Option<String>,
    /// This project, rather than the one that you are in
    #[arg(long, short, global = true, value_name = "DIR", value_parser = filters::project)]
    project: Option<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Store proposals from standard input: [{kind, text, quotes: [{id, text}], commands, paths, phrases, retires}]
    Propose,
    /// Mark the prompts up to the end of a page as reviewed
    Done {
        /// The place that the page names at its end
        through: String,
    },
    /// List what waits for your approval
    Proposals,
    /// Approve proposals by their codes; without any, go through them one by one
    Approve { codes: Vec<String> },
    /// Reject proposals by their codes
    Reject {
        #[arg(required = true)]
        codes: Vec<String>,
    },
    /// Print the approved rules as lines for AGENTS.md or CLAUDE.md
    Rules {
        /// Merge them into this file instead
        #[arg(long, value_name = "FILE")]
        into: Option<PathBuf>,
    },
    /// Have the configured LLM review the earlier prompts
    Llm {
        /// Call the LLM. Without this, only the estimate is printed
        #[arg(long)]
        run: bool,
    },
    /// Print a task's conversation in brief, for an agent to write up
    Task { id: Id },
    /// Store an agent's write-up of a task, from JSON on standard input
    WriteUp { id: Id },
}

fn read_json<T: DeserializeOwned>(example: &str) -> Result<T> {
    ensure!(!std::io::stdin().is_terminal(), "this reads JSON from standard input, such as {example}");
    let mut input = String::new();
    std::io::stdin()
        .take(MAX_INPUT_BYTES + 1)
        .read_to_string(&mut input)
        .context("standard input is not UTF-8 text")?;
    ensure!(input.len() as u64 <= MAX_INPUT_BYTES, "standard input has more than 4 MB: send it in parts");
    serde_json::from_str(input.trim_start_matches('\u{feff}'))
        .with_context(|| format!("nothing was stored: standard input must be JSON such as {example}"))
}

pub fn run(context: &Context, Args { command, after, project }: Args) -> Result<Outcome> {
    let (client, project) = (&context.client, project.map_or_else(|| context.cwd(), Ok)?);
    let to_agent = context.agent().is_some() || !std::io::stdout().is_terminal();
    match command {
        None => {
            let page = client.call(ReadDigest { project, after, json: context.json })?;
            if page.items.is_empty() && !context.json {
                return context.nothing(&format!("No prompt of {} is left to review.", page.project));
            }
            context.report(&page, |page| render::review::digest(page, Reader::Shell))?;
            Ok(if page.items.is_empty() { Outcome::Nothing } else { Outcome::Done })
        }
        Some(Command::Propose) => {
            let proposals: Vec<Draft> =
                read_json(r#"[{"kind": "rule", "text": "…", "quotes": [{"id": "…", "text": "…"}]}]"#)?;
            let proposed = client.call(Propose { project, proposals })?;
            context.report(&proposed, |proposed| render::review::proposed(proposed, to_agent))?;
            match &proposed.refused[..] {
                [] => Ok(Outcome::Done),
                [only] => bail!("a proposal was refused: {}", only.reason),
                several => bail!("{} proposals were refused", several.len()),
            }
        }
        Some(Command::Done { through }) => {
            context.report(&client.call(MarkReviewed { project, through })?, render::review::reviewed)
        }
        Some(Command::Proposals) => {
            let proposals = client.call(ListProposals { project: Some(project) })?;
            context.report_list(&proposals, "No proposal waits for approval here.", |all| {
                render::review::proposals(all, to_agent)
            })
        }
        Some(Command::Approve { codes }) => approve::run(context, project, Curation::Approve, codes),
        Some(Command::Reject { codes }) => approve::run(context, project, Curation::Reject, codes),
        Some(Command::Rules { into }) => rules::run(context, project, into),
        Some(Command::Llm { run }) => by_llm(context, project, run),
        Some(Command::Task { id }) => {
            let log = client.call(ReadTask { project, task: id })?;
            context.report(&log, |log| {
                format!("{}\n\nSend the JSON on standard input to: backstory review write-up {id}", inert(log))
            })
        }
        Some(Command::WriteUp { id }) => {
            let notes = read_json(r#"{"goal": "…", "status": "complete"}"#)?;
            context.report(&client.call(WriteUp { project, task: id, notes })?, render::task)
        }
    }
}

fn by_llm(context: &Context, project: String, run: bool) -> Result<Outcome> {
    if run {
        context.ensure_user("spend the LLM's budget")?;
    }
    let report = context.client.call(ReviewByLlm { project, run })?;
    let left = number(report.budget_left);
    context.report(&report, |report| match run {
        true => format!(
            "Reviewed {}, and stored {}: `backstory review approve` asks about each. {left} tokens of today's budget are left.",
            count(report.reviewed, "prompt"),
            count(report.proposed, "proposal")
        ),
        false => format!(
            "{} would take at most {} tokens, and {left} of today's budget are left. Add --run to go on.",
            count(report.prompts, "prompt"),
            number(report.estimated_tokens)
        ),
    })?;
    report.note.map_or(Ok(Outcome::Done), |why| bail!(why))
}
