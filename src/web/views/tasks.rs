//! The list of tasks.

use anyhow::Result;
use askama::Template;
use backstory_schemas::task::{Task, TaskFilter, TaskStatus};

use crate::web::filters::{self, Filter};
use crate::web::format::When;
use crate::web::html::Html;
use crate::web::page::Page;
use crate::web::{App, Params, parts};

const PAGE: usize = 40;

#[derive(Template)]
#[template(path = "tasks.html")]
struct Tasks<'a> {
    app: &'a App,
    filters: Html,
    days: Vec<&'a [Task]>,
    is_narrowed: bool,
    pager: Html,
}

pub fn tasks(app: &App, params: &Params) -> Result<Page> {
    let found = app.client.call(TaskFilter {
        project: params.given("project"),
        session: params.given("session"),
        file: None,
        pull_request: None,
        tag: params.given("tag"),
        status: params.parsed("status")?,
        branch: params.given("branch"),
        author: params.given("author"),
        agent: params.given("agent"),
        since: params.since()?,
        until: params.until()?,
        limit: Some(params.offset()? + PAGE + 1),
    })?;
    let (tasks, pager) = parts::paged(found, params, PAGE)?;
    let menus = [
        Filter::project(app, params),
        Filter::words(params, "status", "Any status", TaskStatus::ALL),
        Filter::agent(params),
        Filter::period(app, params)?,
    ];
    let (filters, days) = (filters::form(params, None, &menus), tasks.chunk_by(|a, b| a.ended.day() == b.ended.day()));
    Ok(Page::new("Tasks", Tasks { app, filters, days: days.collect(), is_narrowed: !params.is_empty(), pager }))
}
