//! The tasks that shaped a file, or the files that recent tasks changed most.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use askama::Template;
use backstory_schemas::task::{Task, TaskFilter};

use crate::web::chart::{self, Bar};
use crate::web::format::{Number, Text, When};
use crate::web::html::Html;
use crate::web::page::Page;
use crate::web::parts::{self, Filter};
use crate::web::{App, Params};

const RECENT_TASKS: usize = 100;
const BUSIEST_FILES: usize = 20;
const PAGE: usize = 50;

#[derive(Template)]
#[template(path = "file.html")]
struct File<'a> {
    path: &'a str,
    filters: Html,
    busiest: Option<Html>,
    total: usize,
    tasks: Vec<Task>,
    pager: Html,
}

fn busiest(tasks: &[Task]) -> Option<Html> {
    let mut counts = BTreeMap::<(&str, &str), usize>::new();
    for task in tasks {
        task.files.iter().for_each(|file| *counts.entry((&task.project, file)).or_default() += 1);
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| Reverse(*count));
    let bar = |&((project, file), count): &((&str, &str), usize)| Bar {
        label: file.into(),
        link: Some(parts::file_link(project, file)),
        value: count as f64,
        figure: count.of("task"),
        note: project.name().into(),
        ..Bar::default()
    };
    (!counts.is_empty()).then(|| chart::ranking(counts.iter().map(bar), BUSIEST_FILES))
}

pub fn file(app: &App, params: &Params) -> Result<Page> {
    let (project, file, path) = (params.given("project"), params.given("path"), params.get("path"));
    let limit = path.is_empty().then_some(RECENT_TASKS);
    let mut tasks = app.client.call(TaskFilter { project, file, limit, ..TaskFilter::default() })?;
    tasks.sort_by_key(|task| task.started);
    let (total, busiest) = (tasks.len(), if path.is_empty() { busiest(&tasks) } else { None });
    let (tasks, pager) = parts::paged(tasks, params, PAGE)?;
    let field = Some(("path", "A file's name, its path, or a folder"));
    let filters = parts::filters(params, field, &[Filter::project(app, params)?]);
    let page = Page::new("Files", File { path, filters, busiest, total, tasks, pager });
    Ok(if path.is_empty() { page } else { page.titled(path) })
}
