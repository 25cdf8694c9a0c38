//! The tool registry, and the proposals that wait for the user.

use std::cmp::Reverse;

use anyhow::Result;
use askama::Template;
use backstory_schemas::tool::{ListTools, ToolReport};

use crate::web::chart::{self, Bar};
use crate::web::format::{Number, When};
use crate::web::html::Html;
use crate::web::page::Page;
use crate::web::parts::{self, Filter};
use crate::web::{App, Params};

const RANKED: usize = 5;

#[derive(Template)]
#[template(path = "tools.html")]
struct Tools<'a> {
    app: &'a App,
    filters: Html,
    rankings: Vec<(&'static str, Html)>,
    groups: [(&'static str, Vec<ToolReport>); 2],
}

fn bar(report: &ToolReport) -> Bar {
    Bar {
        label: report.tool.key.clone(),
        link: Some(format!("#{}", report.id)),
        value: report.use_count as f64,
        failed: report.failures as f64,
        figure: report.use_count.of("run"),
        note: report.last_used.map(|time| time.date()).unwrap_or_default(),
    }
}

pub fn tools(app: &App, params: &Params) -> Result<Page> {
    let list = |proposals| app.client.call(ListTools { project: params.given("project"), proposals, rejected: false });
    let (proposals, mut tools) = (list(true)?, list(false)?);
    tools.sort_by_key(|report| Reverse(report.use_count));
    let (most, least) =
        tools.split_at(tools.iter().take(tools.len().div_ceil(2)).filter(|report| report.use_count > 0).count());
    let mut rankings = Vec::new();
    if !most.is_empty() && !least.is_empty() {
        rankings.push(("Most used", chart::ranking(most.iter().map(bar), RANKED)));
        rankings.push(("Least used", chart::ranking(least.iter().rev().map(bar), RANKED)));
    }
    let filters = parts::filters(params, None, &[Filter::project(app, params)?]);
    let groups = [("Waiting for your approval", proposals), ("Registry", tools)];
    Ok(Page::new("Tools", Tools { app, filters, rankings, groups }))
}
