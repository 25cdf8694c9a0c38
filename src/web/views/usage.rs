//! Cost, tokens and tool calls.

use anyhow::Result;
use askama::Template;
use backstory_schemas::usage::{Grouping, UsageQuery, UsageReport, UsageRow};

use crate::web::chart::{self, Bar, Series};
use crate::web::filters::{self, Filter};
use crate::web::format::{Number, Text, compact, money, month};
use crate::web::html::Html;
use crate::web::page::Page;
use crate::web::params::encode;
use crate::web::{App, Params, parts};

const RANKED: usize = 10;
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
struct Usage<'a> {
    params: &'a Params,
    filters: Html,
    daily: UsageReport,
    monthly: UsageReport,
    tools: UsageReport,
    cost_chart: Html,
    panels: Vec<(&'static str, Html)>,
}

impl Usage<'_> {
    fn in_month(&self, month: &str) -> String {
        self.params.with_all(&[("period", month), ("since", ""), ("until", "")])
    }
}

fn cost(row: &UsageRow) -> String {
    match row.cost {
        Some(cost) => money(cost),
        None if row.known_cost > 0.0 => format!("{}+", money(row.known_cost)),
        None => "no price".into(),
    }
}

fn failure_rate(row: &UsageRow) -> String {
    format!("{:.1}%", 100.0 * row.failures as f64 / row.calls.max(1) as f64)
}

fn bar(app: &App, params: &Params, by: Grouping, row: &UsageRow) -> Bar {
    let (label, link) = match by {
        Grouping::Session | Grouping::Task => {
            (row.title.as_deref().unwrap_or(&row.key), Some(format!("show?id={}", encode(&row.key))))
        }
        Grouping::Project => (app.project_label(&row.key), Some(params.with("project", &row.key))),
        Grouping::Agent => (row.key.as_str(), Some(params.with("agent", &row.key))),
        _ => (row.key.as_str(), None),
    };
    let note = format!("{} tokens", row.tokens.total().compact());
    Bar { label: label.brief(120), link, value: row.known_cost, figure: cost(row), note, ..Bar::default() }
}

pub fn usage(app: &App, params: &Params) -> Result<Page> {
    let (project, session, agent) = (params.given("project"), params.given("session"), params.given("agent"));
    let (since, until) = (params.since()?, params.until()?);
    let query = UsageQuery { project, session, agent, since, until, ..filters::daily_usage() };
    let report = |by| app.client.call(UsageQuery { by, ..query.clone() });
    let ranking = |by| anyhow::Ok(chart::ranking(report(by)?.rows.iter().map(|row| bar(app, params, by, row)), RANKED));
    let (daily, monthly, tools) = (report(Grouping::Daily)?, report(Grouping::Monthly)?, report(Grouping::Tool)?);
    let timeline = |title, series| (title, chart::timeline(title, &daily.rows, series, compact, params));
    let panels = vec![
        timeline("New tokens", TOKENS),
        timeline("Tokens read from the cache", CACHE_READS),
        ("Costliest sessions", ranking(Grouping::Session)?),
        ("Costliest tasks", ranking(Grouping::Task)?),
        ("By model", ranking(Grouping::Model)?),
        ("By project", ranking(Grouping::Project)?),
        ("By agent", ranking(Grouping::Agent)?),
    ];
    let menus = [Filter::project(app, params), Filter::agent(params), Filter::period(app, params)?];
    let filters = filters::form(params, None, &menus);
    let cost_chart = chart::timeline("Cost", &daily.rows, COST, money, params);
    Ok(Page::new("Usage", Usage { params, filters, daily, monthly, tools, cost_chart, panels }))
}
