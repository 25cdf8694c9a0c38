//! The pieces that several views share.

use anyhow::Result;
use askama::Template;
use backstory_ingest::sources::SOURCES;
use backstory_schemas::Id;
use backstory_schemas::learning::{Learning, Standing, Trigger, Voice};
use backstory_schemas::search::ListProjects;
use backstory_schemas::task::Task;
use backstory_schemas::text::file_name;
use backstory_schemas::tool::ToolReport;

use super::format::{Number, Text, When, duration, money};
use super::html::Html;
use super::params::encode;
use super::{App, Params};

pub const READ_ONLY: &str = "An agent started this dashboard, so it is read-only. To change anything, run `backstory web` in your own terminal.";

#[derive(Template)]
#[template(path = "empty.html")]
struct Empty<'a> {
    title: &'a str,
    advice: &'a str,
}

/// What stands where there is nothing to show.
pub fn empty(title: &str, advice: &str) -> Html {
    Html::of(Empty { title, advice })
}

/// A project's folder name, or its whole path if another of `all` has the same name.
pub fn project_label<'a, 'b>(root: &'b str, mut all: impl Iterator<Item = &'a String>) -> &'b str {
    if all.any(|other| other != root && file_name(other) == file_name(root)) { root } else { file_name(root) }
}

pub fn file_link(project: &str, path: &str) -> String {
    format!("file?project={}&path={}", encode(project), encode(path))
}

#[derive(Template)]
#[template(path = "task_row.html")]
struct TaskRow<'a> {
    task: &'a Task,
    when: Html,
}

pub fn task_row(task: &Task) -> Html {
    Html::of(TaskRow { task, when: task.ended.ago() })
}

/// For a list that already says which day it is.
pub fn task_row_in_day(task: &Task) -> Html {
    Html::of(TaskRow { task, when: Html(task.ended.clock()) })
}

#[derive(Template)]
#[template(path = "learning.html")]
struct LearningCard<'a> {
    learning: &'a Learning,
    can_change: bool,
    is_open: bool,
}

impl LearningCard<'_> {
    fn whose(&self) -> String {
        match self.learning.lesson.voice {
            Voice::User => "yours".into(),
            Voice::Said => "you said it".into(),
            Voice::Observed => "observed".into(),
            Voice::Agent => "stored by an agent".into(),
            Voice::Colleague => format!("from {}", self.learning.author.as_deref().unwrap_or("a colleague")),
        }
    }

    fn latest_block(&self) -> Option<Id> {
        self.learning.sources.iter().filter(|source| source.block.is_some()).max_by_key(|source| source.time)?.block
    }

    /// Each change that applies now, with its button's label.
    fn changes(&self) -> Vec<(&'static str, &'static str)> {
        let (lesson, standing) = (&self.learning.lesson, self.learning.standing);
        let is_active = standing == Standing::Active;
        let can_guard = lesson.triggers.iter().any(|trigger| matches!(trigger, Trigger::Command(_) | Trigger::Path(_)));
        let all = [
            (standing == Standing::Suggested || is_active && lesson.voice != Voice::User, "approve", "Approve"),
            (standing == Standing::Rejected, "approve", "Restore"),
            (is_active && !lesson.golden, "pin", "Pin"),
            (is_active && lesson.golden, "unpin", "Unpin"),
            (is_active && !lesson.guard && can_guard && lesson.voice == Voice::User, "guard", "Make a guard"),
            (is_active && lesson.guard, "unguard", "Stop guarding"),
            (is_active || standing == Standing::Suggested, "reject", "Reject"),
        ];
        all.into_iter().filter(|change| change.0).map(|(_, change, label)| (change, label)).collect()
    }
}

/// With `is_open`, all its sources are listed.
pub fn learning(app: &App, learning: &Learning, is_open: bool) -> Html {
    Html::of(LearningCard { learning, can_change: app.agent.is_none(), is_open })
}

#[derive(Template)]
#[template(path = "tool.html")]
struct ToolCard<'a> {
    report: &'a ToolReport,
    can_change: bool,
}

pub fn tool(app: &App, report: &ToolReport) -> Html {
    Html::of(ToolCard { report, can_change: app.agent.is_none() })
}

/// Says why there are no buttons, if there are none.
pub fn read_only_notice(app: &App) -> Html {
    Html(app.agent.map(|_| format!("<p class=\"notice\">{}</p>", READ_ONLY.inline())).unwrap_or_default())
}

#[derive(Template)]
#[template(path = "pager.html")]
pub struct Pager {
    /// Labels and addresses.
    pub links: Vec<(&'static str, String)>,
}

/// The page of `items` that `params` asks for, and the links to its neighbours.
pub fn paged<T>(items: Vec<T>, params: &Params, size: usize) -> Result<(Vec<T>, Html)> {
    let offset = params.offset()?;
    let previous = (offset > 0).then(|| ("← Previous", params.with("offset", offset.saturating_sub(size))));
    let next = (items.len() > offset + size).then(|| ("Next →", params.with("offset", offset + size)));
    let pager = Html::of(Pager { links: previous.into_iter().chain(next).collect() });
    Ok((items.into_iter().skip(offset).take(size).collect(), pager))
}

/// A menu that narrows a view.
#[derive(Template)]
#[template(path = "filter.html")]
pub struct Filter {
    name: &'static str,
    /// Values and labels. The first value is empty, and narrows nothing.
    options: Vec<(String, String)>,
    chosen: String,
}

impl Filter {
    pub fn new(params: &Params, name: &'static str, any: &str, options: Vec<(String, String)>) -> Self {
        let chosen = params.get(name).to_owned();
        let mut options = [vec![(String::new(), any.to_owned())], options].concat();
        // An address can hold a value that the menu does not offer.
        if options.iter().all(|(value, _)| *value != chosen) {
            options.push((chosen.clone(), chosen.clone()));
        }
        Self { name, options, chosen }
    }

    pub fn words(params: &Params, name: &'static str, any: &str, words: &[impl ToString]) -> Self {
        Self::new(params, name, any, words.iter().map(|word| (word.to_string(), word.to_string().spaced())).collect())
    }

    pub fn project(app: &App, params: &Params) -> Result<Self> {
        let roots: Vec<String> = app.client.call(ListProjects)?.into_iter().map(|project| project.project).collect();
        let option = |root: &String| (root.clone(), project_label(root, roots.iter()).to_owned());
        Ok(Self::new(params, "project", "All projects", roots.iter().map(option).collect()))
    }

    pub fn agent(params: &Params) -> Self {
        Self::words(params, "agent", "All agents", &Vec::from_iter(SOURCES.iter().map(|source| source.agent())))
    }

    pub fn since(params: &Params) -> Self {
        let spans = [("today", "Today"), ("7d", "Last 7 days"), ("30d", "Last 30 days"), ("90d", "Last 90 days")];
        Self::new(params, "since", "All time", spans.map(|(value, label)| (value.into(), label.into())).into())
    }
}

#[derive(Template)]
#[template(path = "filters.html")]
struct Filters<'a> {
    params: &'a Params,
    field: Option<(&'static str, &'static str)>,
    menus: &'a [Filter],
}

/// The form above a view's results. `field` is the name and the placeholder of its text field.
pub fn filters(params: &Params, field: Option<(&'static str, &'static str)>, menus: &[Filter]) -> Html {
    Html::of(Filters { params, field, menus })
}
