//! `backstory recap`, and the short one that `backstory` alone prints.

use anyhow::Result;
use backstory_schemas::recap::RecapQuery;

use super::filters::Filters;
use super::{Context, Outcome, empty};
use crate::render::{self, DIM, Extent, paint};

/// The short recap looks at this many of the latest tasks.
const LATEST_TASKS: usize = 12;

#[derive(clap::Args)]
pub struct Args {
    /// Only this branch, from its beginning unless --since is given
    #[arg(long, short)]
    branch: Option<String>,
    /// Leave out no branch or task
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    filters: Filters,
}

pub fn run(context: &Context, Args { branch, all, filters }: Args) -> Result<Outcome> {
    let Filters { project, session, agent, since, until } = filters;
    let extent = if all || branch.is_some() || session.is_some() { Extent::WHOLE } else { Extent::USUAL };
    let query = RecapQuery { project, branch, session, agent, since, until, limit: None };
    let recap = context.client.call(query.clone())?;
    if recap.work.is_empty() {
        let cause = empty::session(context, query.session.as_deref())
            .or_else(|| empty::project(context, query.project.as_deref()));
        return context.nothing(cause.as_deref().unwrap_or(match query.branch {
            Some(_) => "No task on that branch matches. `backstory usage branch` lists the branches.",
            None => "No task falls in that time. Without --since, the recap is of the last week that has any.",
        }));
    }
    let cwd = context.cwd().unwrap_or_default();
    context.report(&recap, |recap| render::recap(recap, extent, context.reader(&cwd)))
}

/// None where there is no history. Someone who has never set backstory up gets no service started for asking.
pub fn short(context: &Context) -> Result<Option<Outcome>> {
    let Some(cwd) = context.cwd().ok().filter(|_| context.client.home.state.exists()) else { return Ok(None) };
    let query = RecapQuery { project: Some(cwd.clone()), limit: Some(LATEST_TASKS), ..RecapQuery::default() };
    let recap = context.client.call(query)?;
    let next = paint(DIM, "More: `backstory recap -p .`, `backstory search QUESTION`, `backstory --help`");
    let render = |recap: &_| format!("{}\n{next}", render::recap(recap, Extent::SHORT, context.reader(&cwd)));
    (!recap.work.is_empty()).then(|| context.report(&recap, render)).transpose()
}
