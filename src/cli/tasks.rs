//! `backstory tasks`.

use std::io::IsTerminal;
use std::path::Path;

use anyhow::Result;
use backstory_schemas::task::{TaskFilter, TaskStatus};

use super::filters::{self, Filters};
use super::{Context, Outcome, empty};
use crate::render;

const ON_A_TERMINAL: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// Only tasks that changed this file, or a file in this folder
    #[arg(long, short)]
    file: Option<String>,
    /// Only tasks with this tag or ticket
    #[arg(long)]
    tag: Option<String>,
    /// Only the tasks of this pull request: its number or its address
    #[arg(long = "pr", value_name = "PR")]
    pull_request: Option<String>,
    /// complete, question, partial or abandoned
    #[arg(long)]
    status: Option<TaskStatus>,
    /// Only tasks on this branch
    #[arg(long)]
    branch: Option<String>,
    /// Only tasks by this author
    #[arg(long)]
    author: Option<String>,
    /// The most tasks to print [default: 20 on a terminal, else all]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    filters: Filters,
}

pub fn run(
    context: &Context,
    Args { mut file, tag, pull_request, status, branch, author, limit, filters }: Args,
) -> Result<Outcome> {
    let Filters { mut project, session, agent, since, until } = filters;
    // A file that is here means that very file, in this project.
    if let Some(path) =
        file.as_deref().filter(|file| Path::new(file).exists()).and_then(|file| filters::path(file).ok())
        && let Some(checkout) = backstory_ingest::repository::locate(path.as_ref(), &context.client.home.user)
    {
        file = backstory_schemas::text::within(&path, &checkout.path).filter(|file| !file.is_empty()).map(Into::into);
        project = project.or(Some(checkout.path));
    }
    let limit = limit.or((std::io::stdout().is_terminal() && !context.json).then_some(ON_A_TERMINAL));
    let tasks = context.client.call(TaskFilter {
        project: project.clone(),
        session: session.clone(),
        file,
        tag,
        pull_request,
        status,
        branch,
        author,
        agent,
        since,
        until,
        limit,
    })?;
    if tasks.is_empty() {
        let cause = empty::session(context, session.as_deref()).or_else(|| empty::project(context, project.as_deref()));
        return context
            .nothing(cause.as_deref().unwrap_or("No task matches. `backstory status` shows what has been indexed."));
    }
    context.report(&tasks, |tasks| tasks.iter().map(render::task_lines).collect())
}
