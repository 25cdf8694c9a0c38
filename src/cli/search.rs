//! `backstory search`.

use anyhow::{Result, ensure};
use backstory_schemas::search::{Kind, Mode, Search};

use super::filters::Filters;
use super::{Context, Outcome, empty};
use crate::render;

/// A program has no screen to fill.
const HITS_IN_JSON: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// A question, an error or any words. Put a phrase in double quotes, and `--` before a query that starts with a dash
    #[arg(required = true)]
    query: Vec<String>,
    /// The query is a regular expression: print the lines that match, in time order, the latest last
    #[arg(long, short = 'e', conflicts_with = "mode")]
    regex: bool,
    /// prompt, thinking, reply, tool_input, tool_result, note or shared; several with commas
    #[arg(long, short, value_delimiter = ',')]
    kind: Vec<Kind>,
    /// hybrid, text, semantic or regex
    #[arg(long, default_value_t)]
    mode: Mode,
    /// The most hits to print [default: a screenful]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    /// Skip this many hits
    #[arg(long, default_value_t = 0, value_name = "N")]
    offset: usize,
    /// With --json, add each passage's features and score
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    filters: Filters,
}

pub fn run(context: &Context, args: Args) -> Result<Outcome> {
    let Args { query, regex, kind, mode, limit, offset, explain, filters } = args;
    let Filters { project, session, agent, since, until } = filters;
    ensure!(limit != Some(0), "--limit must be at least 1");
    let mode = if regex { Mode::Regex } else { mode };
    let found = context.client.call(Search {
        query: query.join(" "),
        mode,
        project,
        session: session.clone(),
        agent,
        kinds: kind,
        since,
        until,
        limit: limit.unwrap_or(if context.json && mode != Mode::Regex { HITS_IN_JSON } else { 0 }),
        offset,
        explain,
    })?;
    if found.hits.is_empty() && (context.json || found.fixes.is_empty()) {
        let cause = empty::session(context, session.as_deref()).unwrap_or_else(|| match &found.absent[..] {
            _ if offset > 0 => "There are no more hits.".into(),
            [] => "Nothing matches. `backstory status` shows what has been indexed.".into(),
            absent => format!("{} `backstory status` shows what has been indexed.", render::absent(absent)),
        });
        return context.nothing(&cause);
    }
    let cwd = context.cwd().unwrap_or_default();
    context.report(&found.hits, |_| render::found(&found, offset, context.reader(&cwd)))
}
