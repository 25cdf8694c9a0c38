//! `backstory usage`.

use anyhow::Result;
use backstory_schemas::text::{file_name, line};
use backstory_schemas::usage::{Grouping, UsageQuery, UsageReport, UsageRow};

use super::filters::Filters;
use super::{Context, Outcome};
use crate::render::{dollars, number, short_ids, table};

#[derive(clap::Args)]
pub struct Args {
    /// daily, monthly, project, session, task, branch, model, agent or tool
    #[arg(default_value_t)]
    by: Grouping,
    #[command(flatten)]
    filters: Filters,
}

fn render(report: &UsageReport, by: Grouping) -> String {
    let rows = report.rows.iter().chain([&report.totals]);
    if by == Grouping::Tool {
        let share = |row: &UsageRow| format!("{:.1}%", 100.0 * row.failures as f64 / row.calls.max(1) as f64);
        return table(
            &["Tool", ">Calls", ">Failures", ">Failure rate"],
            rows.map(|row| vec![row.key.clone(), number(row.calls), number(row.failures), share(row)]),
        );
    }
    let keys = report.rows.iter().map(|row| row.key.as_str());
    let keys: Vec<&str> = if by == Grouping::Session { short_ids(keys) } else { keys.collect() };
    let has_several_projects = report.rows.windows(2).any(|pair| pair[0].project != pair[1].project);
    let name = |row: &UsageRow, key: &str| {
        let project =
            row.project.as_deref().filter(|_| has_several_projects).map(|root| format!("({})", file_name(root)));
        let parts = [Some(key.into()), row.title.as_deref().map(|title| line(title, 48)), project];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    };
    let cells = |(row, key): (&UsageRow, &str)| {
        let at_least = if row.lower_bound { "≥" } else { "" };
        let [input, output, cache_write, cache_read] =
            [row.tokens.input, row.tokens.output, row.tokens.cache_write, row.tokens.cache_read].map(number);
        let cost = if row.cost.is_none() && row.known_cost > 0.0 {
            format!("{} + unknown", dollars(Some(row.known_cost)))
        } else {
            dollars(row.cost)
        };
        let cost = if row.known_cost > 0.0 { format!("{at_least}{cost}") } else { cost };
        vec![name(row, key), input, format!("{at_least}{output}"), cache_write, cache_read, cost]
    };
    let rows = rows.zip(keys.into_iter().chain(["total"]));
    let mut text = table(&["", ">Input", ">Output", ">Cache write", ">Cache read", ">Cost"], rows.map(cells));
    if report.totals.lower_bound {
        text += "\n≥ marks a lower bound: the agent recorded some responses before they had ended.";
    }
    if !report.unpriced.is_empty() {
        text += &format!(
            "\nNo price is known for {}. Run `backstory prices refresh`, or add it under [prices] in config.toml.",
            line(&report.unpriced.join(", "), 400)
        );
    }
    text
}

pub fn run(context: &Context, Args { by, filters }: Args) -> Result<Outcome> {
    let Filters { project, session, agent, since, until } = filters;
    let report = context.client.call(UsageQuery {
        by,
        project,
        session,
        agent,
        since,
        until,
        zone: std::env::var("TZ").ok(),
    })?;
    context.report(&report, |report| render(report, by))?;
    Ok(if report.rows.is_empty() { Outcome::Nothing } else { Outcome::Done })
}
