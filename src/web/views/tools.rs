//! The tool registry, and the proposals that wait for the user.

use std::cmp::Reverse;

use anyhow::Result;
use askama::Template;
use backstory_schemas::tool::{ListTools, ToolReport};

use crate::web::cards::{self, ToolStanding};
use crate::web::chart::{self, Bar};
use crate::web::filters::{self, Filter};
use crate::web::format::{Number, When};
use crate::web::html::Html;
use crate::web::page::Page;
use crate::web::{App, Params, parts};

const RANKED: usize = 5;

#[derive(Template)]
#[template(path = "tools.html")]
struct Tools<'a> {
    app: &'a App,
    filters: Html,
    rankings: Vec<(&'static str, Html)>,
    groups: [(&'static str, Vec<Html>); 3],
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
        let top = most[0].use_count as f64;
        rankings.push(("Most used", chart::ranking_against(top, most.iter().map(bar), RANKED)));
        rankings.push(("Least used", chart::ranking_against(top, least.iter().rev().map(bar), RANKED)));
    }
    let filters = filters::form(params, None, &[Filter::project(app, params)]);
    let rejected = app.client.call(ListTools { project: params.given("project"), proposals: false, rejected: true })?;
    let cards = |reports: &[ToolReport], standing| {
        reports.iter().map(|report| cards::tool_with(app, report, standing, None)).collect()
    };
    let groups = [
        ("Waiting for your approval", cards(&proposals, ToolStanding::Proposed)),
        ("Registry", cards(&tools, ToolStanding::Registered)),
        ("Rejected", cards(&rejected, ToolStanding::Rejected)),
    ];
    Ok(Page::new("Tools", Tools { app, filters, rankings, groups }))
}
