//! `backstory sessions`.

use std::io::IsTerminal;

use anyhow::Result;
use backstory_schemas::search::{ListSessions, SessionSummary};
use backstory_schemas::text::{file_name, line};

use super::filters::Filters;
use super::{Context, Outcome, empty};
use crate::render::{dollars, short_ids, table};

const ON_A_TERMINAL: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// Only sessions that worked on this branch
    #[arg(long, short)]
    branch: Option<String>,
    /// The most sessions to print [default: 20 on a terminal, else all]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    filters: Filters,
}

fn render(sessions: &[SessionSummary]) -> String {
    let ids = short_ids(sessions.iter().map(|listed| listed.session.id.as_str()));
    let row = |(SessionSummary { session, title, cost, .. }, id): (&SessionSummary, &str)| {
        let (project, title) = (file_name(&session.project), title.as_deref().unwrap_or_default());
        vec![
            id.into(),
            session.ended.minute(),
            line(project, 20),
            line(&session.branch, 28),
            dollars(*cost),
            line(title, 64),
        ]
    };
    table(&["Session", "Last active", "Project", "Branch", ">Cost", "Title"], sessions.iter().zip(ids).map(row))
}

pub fn run(context: &Context, Args { branch, limit, filters }: Args) -> Result<Outcome> {
    let Filters { project, session, agent, since, until } = filters;
    let limit = limit.or((std::io::stdout().is_terminal() && !context.json).then_some(ON_A_TERMINAL));
    let filter = ListSessions { project, session, agent, branch, since, until, limit };
    let sessions = context.client.call(filter.clone())?;
    if sessions.is_empty() {
        let cause = empty::session(context, filter.session.as_deref())
            .or_else(|| empty::project(context, filter.project.as_deref()));
        return context.nothing(
            cause.as_deref().unwrap_or("No session matches. `backstory status` shows what has been indexed."),
        );
    }
    context.report(&sessions, |sessions| render(sessions))
}
