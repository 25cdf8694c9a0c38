//! Cost, tokens and tool calls.

use anyhow::Result;
use askama::Template;
use backstory_schemas::usage::{Grouping, UsageQuery, UsageReport, UsageRow};

use crate::web::chart::{self, Bar, Series};
use crate::web::format::{Number, compact, money};
use crate::web::html::Html;
use crate::web::page::Page;
use crate::web::parts::{self, Filter};
use crate::web::{App, Params};

const RANKED: usize = 12;
const COST: &[Series] = &[("Cost", |row| row.known_cost)];
/// Reads from the cache have a chart of their own: they would dwarf the rest.
const TOKENS: &[Series] = &[
    ("Cache write", |row| row.tokens.cache_write as f64),
    ("Input", |row| row.tokens.input as f64),
    ("Output", |row| row.tokens.output as f64),
];
const CACHE_READS: &[Series] = &[("Cache read", |row| row.tokens.cache_read as f64)];

#[derive(Template)]
#[template(path = "usage.html")]
struct Usage {
    filters: Html,
    daily: UsageReport,
    cost: String,
    tool_totals: UsageRow,
    cost_chart: Html,
    panels: Vec<(&'static str, Html)>,
}

/// A daily report in the days of the user who started the dashboard.
pub fn query() -> UsageQuery {
    UsageQuery { zone: std::env::var("TZ").ok(), ..UsageQuery::default() }
}

fn cost(row: &UsageRow) -> String {
    match row.cost {
        Some(cost) => money(cost),
        None if row.known_cost > 0.0 => format!("{}+", money(row.known_cost)),
        None => "no price".into(),
    }
}

fn tool_bar(row: &UsageRow) -> Bar {
    Bar {
        label: row.key.clone(),
        link: None,
        value: row.calls as f64,
        failed: row.failures as f64,
        figure: row.calls.grouped(),
        note: if row.failures == 0 { String::new() } else { format!("{} failed", row.failures.grouped()) },
    }
}

pub fn usage(app: &App, params: &Params) -> Result<Page> {
    let (project, session, agent) = (params.given("project"), params.given("session"), params.given("agent"));
    let query = UsageQuery { project, session, agent, since: params.since()?, until: params.until()?, ..query() };
    let report = |by| app.client.call(UsageQuery { by, ..query.clone() });
    let ranking = |by: Grouping| {
        let rows = report(by)?.rows;
        let keys = || rows.iter().map(|row| &row.key);
        let bar = |row: &UsageRow| Bar {
            label: if by == Grouping::Project { parts::project_label(&row.key, keys()) } else { &row.key }.into(),
            link: (by != Grouping::Model).then(|| params.with(by.as_str(), &row.key)),
            value: row.known_cost,
            figure: cost(row),
            note: format!("{} tokens", row.tokens.total().compact()),
            ..Bar::default()
        };
        anyhow::Ok(chart::ranking(rows.iter().map(bar), RANKED))
    };
    let (daily, tools) = (report(Grouping::Daily)?, report(Grouping::Tool)?);
    let timeline = |title, series| (title, chart::timeline(title, &daily.rows, series, compact));
    let panels = vec![
        timeline("New tokens", TOKENS),
        timeline("Tokens read from the cache", CACHE_READS),
        ("By model", ranking(Grouping::Model)?),
        ("By agent", ranking(Grouping::Agent)?),
        ("By project", ranking(Grouping::Project)?),
        ("Tool calls and failures", chart::ranking(tools.rows.iter().map(tool_bar), RANKED)),
    ];
    let menus = [Filter::project(app, params)?, Filter::agent(params), Filter::since(params)];
    let (filters, cost_chart) =
        (parts::filters(params, None, &menus), chart::timeline("Cost", &daily.rows, COST, money));
    Ok(Page::new(
        "Usage",
        Usage { filters, cost: cost(&daily.totals), daily, tool_totals: tools.totals, cost_chart, panels },
    ))
}
