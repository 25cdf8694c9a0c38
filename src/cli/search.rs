//! `backstory search`.

use anyhow::{Result, ensure};
use backstory_schemas::search::{Kind, Mode, Search};

use super::filters::Filters;
use super::{Context, Outcome, empty};
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// Any text. Put a phrase in double quotes, and `--` before a query that starts with a dash
    #[arg(required = true)]
    query: Vec<String>,
    /// prompt, thinking, reply, tool_input, tool_result, note or shared; several with commas
    #[arg(long, short, value_delimiter = ',')]
    kind: Vec<Kind>,
    /// hybrid, text or semantic
    #[arg(long, default_value_t)]
    mode: Mode,
    /// The most hits to print
    #[arg(long, short = 'n', default_value_t = 10, value_name = "N")]
    limit: usize,
    #[command(flatten)]
    filters: Filters,
}

pub fn run(context: &Context, Args { query, kind, mode, limit, filters }: Args) -> Result<Outcome> {
    ensure!(limit > 0, "--limit must be at least 1");
    let Filters { project, session, agent, since, until } = filters;
    let hits = context.client.call(Search {
        query: query.join(" "),
        mode,
        project,
        session: session.clone(),
        agent,
        kinds: kind,
        since,
        until,
        limit,
    })?;
    if hits.is_empty() {
        let cause = empty::session(context, session.as_deref());
        return context
            .nothing(cause.as_deref().unwrap_or("Nothing matches. `backstory status` shows what has been indexed."));
    }
    context.report(&hits, |hits| render::hits(hits))
}
