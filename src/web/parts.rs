//! The pieces that several views share.

use anyhow::Result;
use askama::Template;
use backstory_schemas::task::{Held, Task};

use super::format::{Number, Text, When, money};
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

/// What became of a task's changes, for a line of details.
pub fn held(held: &Option<Held>) -> Html {
    let mut html = Html::default();
    if let Some(held) = held.as_ref().filter(|held| !held.to_string().is_empty()) {
        html.element("span", if held.is_reversed() { "reversed" } else { "" }, &held.to_string());
    }
    html
}

pub fn file_link(project: &str, path: &str) -> String {
    format!("file?project={}&path={}", encode(project), encode(path))
}

#[derive(Template)]
#[template(path = "task_row.html")]
struct TaskRow<'a> {
    app: &'a App,
    task: &'a Task,
    when: Html,
}

pub fn task_row(app: &App, task: &Task) -> Html {
    Html::of(TaskRow { app, task, when: task.ended.ago() })
}

/// For a list that already says which day it is.
pub fn task_row_in_day(app: &App, task: &Task) -> Html {
    Html::of(TaskRow { app, task, when: Html(task.ended.clock()) })
}

#[derive(Template)]
#[template(path = "resume.html")]
struct Resume<'a> {
    command: &'a str,
    shows_command: bool,
}

/// The command that resumes a session, with a button that copies it.
pub fn resume(command: &Option<String>) -> Html {
    command.as_ref().map(|command| Html::of(Resume { command, shows_command: true })).unwrap_or_default()
}

/// That button alone.
pub fn resume_button(command: &Option<String>) -> Html {
    command.as_ref().map(|command| Html::of(Resume { command, shows_command: false })).unwrap_or_default()
}

#[derive(Template)]
#[template(path = "single.html")]
pub struct Single {
    title: &'static str,
    back: (&'static str, String),
    content: Html,
}

/// A page's content that is one thing. `back` is the label and the address of where that belongs.
pub fn single(title: &'static str, back: (&'static str, String), content: Html) -> Single {
    Single { title, back, content }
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

/// The links to the neighbours of the page that `params` asks for.
pub fn pager(params: &Params, size: usize, has_more: bool) -> Result<Html> {
    let offset = params.offset()?;
    let previous = (offset > 0).then(|| ("← Previous", params.with("offset", offset.saturating_sub(size))));
    let next = has_more.then(|| ("Next →", params.with("offset", offset + size)));
    Ok(Html::of(Pager { links: previous.into_iter().chain(next).collect() }))
}

/// The page of `items` that `params` asks for, and the links to its neighbours.
pub fn paged<T>(items: Vec<T>, params: &Params, size: usize) -> Result<(Vec<T>, Html)> {
    let offset = params.offset()?;
    let pager = pager(params, size, items.len() > offset + size)?;
    Ok((items.into_iter().skip(offset).take(size).collect(), pager))
}
