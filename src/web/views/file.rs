//! The tasks that shaped a file, a folder or a line; or the files that recent tasks changed most.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use askama::Template;
use backstory_query::split_target;
use backstory_schemas::history::{FileHistory, FileHistoryQuery, ProjectFile};
use backstory_schemas::task::{Provenance, TaskFilter, Why};

use crate::web::chart::{self, Bar};
use crate::web::filters::{self, Filter};
use crate::web::format::{Number, Text, When};
use crate::web::html::Html;
use crate::web::page::Page;
use crate::web::{App, Params, parts};

const RECENT_TASKS: usize = 100;
const BUSIEST_FILES: usize = 20;
const PAGE: usize = 50;
const NAMED_FILES: usize = 8;

#[derive(Template)]
#[template(path = "files.html")]
struct Busiest {
    filters: Html,
    ranking: Option<Html>,
}

#[derive(Template)]
#[template(path = "file.html")]
struct File<'a> {
    app: &'a App,
    path: &'a str,
    filters: Html,
    history: FileHistory,
    line: Option<Line>,
    pager: Html,
}

struct Line {
    number: usize,
    /// The tasks behind it, or why they cannot be told.
    found: Result<Vec<Provenance>, String>,
}

impl File<'_> {
    /// A file's path, after its project if that is not the first file's.
    fn label(&self, file: &ProjectFile) -> String {
        let is_elsewhere = self.history.files.first().is_some_and(|first| first.project != file.project);
        let project = is_elsewhere.then(|| format!("{}: ", self.app.project_label(&file.project)));
        project.unwrap_or_default() + &file.path
    }

    fn link(&self, file: &ProjectFile) -> String {
        let line = self.line.as_ref().map(|line| format!(":{}", line.number)).unwrap_or_default();
        parts::file_link(&file.project, &format!("{}{line}", file.path))
    }
}

fn busiest(app: &App, project: Option<String>) -> Result<Option<Html>> {
    let tasks = app.client.call(TaskFilter { project, limit: Some(RECENT_TASKS), ..TaskFilter::default() })?;
    let mut counts = BTreeMap::<(&str, &str), usize>::new();
    for task in &tasks {
        task.files.iter().for_each(|file| *counts.entry((&task.project, file)).or_default() += 1);
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| Reverse(*count));
    let bar = |&((project, file), count): &((&str, &str), usize)| Bar {
        label: file.into(),
        link: Some(parts::file_link(project, file)),
        value: count as f64,
        figure: count.of("task"),
        note: app.project_label(project).into(),
        ..Bar::default()
    };
    Ok((!counts.is_empty()).then(|| chart::ranking(counts.iter().map(bar), BUSIEST_FILES)))
}

fn behind_line(app: &App, files: &[ProjectFile], number: usize) -> Result<Vec<Provenance>, String> {
    let [file] = files else { return Err("Choose one of the files.".into()) };
    if !std::path::Path::new(&file.project).join(&file.path).is_file() {
        return Err("The file is not on this machine now, so its lines cannot be traced.".into());
    }
    let why = Why { cwd: file.project.clone(), target: format!("{}:{number}", file.path), confined: true };
    app.client.call(why).map_err(|error| format!("{error:#}"))
}

pub fn file(app: &App, params: &Params) -> Result<Page> {
    let field = Some(("path", "A file's name or path, a folder, or file:line"));
    let (project, filters) = (params.given("project"), filters::form(params, field, &[Filter::project(app, params)]));
    let (path, line) = split_target(params.get("path"));
    if path.is_empty() {
        return Ok(Page::new("Files", Busiest { filters, ranking: busiest(app, project)? }));
    }
    let offset = params.offset()?;
    let history = app.client.call(FileHistoryQuery { project, path: path.into(), offset, limit: PAGE })?;
    let line = line.map(|number| Line { number, found: behind_line(app, &history.files, number) });
    let pager = parts::pager(params, PAGE, history.total > offset + PAGE)?;
    Ok(Page::new("Files", File { app, path, filters, history, line, pager }).titled(path))
}
