//! `backstory summarize`.

use anyhow::{Result, bail};
use backstory_schemas::Time;
use backstory_schemas::status::Summarize;
use backstory_schemas::text::count;

use super::{Context, Outcome, filters};
use crate::render::number;

#[derive(clap::Args)]
pub struct Args {
    /// Only this project's tasks
    #[arg(long, short, value_name = "DIR", value_parser = filters::project)]
    project: Option<String>,
    /// Only tasks from this time on
    #[arg(long, value_name = "TIME", value_parser = Time::start_of)]
    since: Option<Time>,
    /// Call the LLM. Without this, only the estimate is printed
    #[arg(long)]
    run: bool,
    /// Also ask again where the answer was unusable, as after changing the model
    #[arg(long)]
    retry: bool,
}

pub fn run(context: &Context, Args { project, since, run, retry }: Args) -> Result<Outcome> {
    let report = context.client.call(Summarize { project, since, run, retry })?;
    let left = number(report.budget_left);
    context.report(&report, |report| match run {
        true => format!(
            "Wrote up {}; {} kept the plain write-up. {left} tokens of today's budget are left.",
            count(report.done, "task"),
            report.failed
        ),
        false => format!(
            "{} would take at most {} tokens, and {left} of today's budget are left. Add --run to go on.",
            count(report.tasks, "task"),
            number(report.estimated_tokens)
        ),
    })?;
    let unusable = "an answer was cut off or was not the JSON asked for: try another llm.model, and add --retry";
    report.note.or((report.failed > 0).then(|| unusable.into())).map_or(Ok(Outcome::Done), |why| bail!(why))
}
