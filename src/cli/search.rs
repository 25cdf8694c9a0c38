//! `backstory search`.

use anyhow::Result;
use backstory_schemas::search::{Kind, Mode, Search};

use super::filters::Filters;
use super::{Context, Outcome, render};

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
    let Filters { project, session, agent, since, until } = filters;
    let hits = context.client.call(Search {
        query: query.join(" "),
        mode,
        project,
        session,
        agent,
        kinds: kind,
        since,
        until,
        limit,
    })?;
    context.report_list(&hits, "Nothing matches. `backstory status` shows what has been indexed.", render::hits)
}
