//! Whatever an id names: a task, a session, a hit in its conversation, a learning or a tool.

use std::collections::HashSet;

use anyhow::Result;
use askama::Template;
use backstory_schemas::search::{Session, Show, Shown};
use backstory_schemas::task::Task;
use backstory_schemas::text::inert;

use crate::web::format::{Number, Text, When, duration, money};
use crate::web::html::Html;
use crate::web::page::Page;
use crate::web::{App, Params, conversation, parts};

const GONE: &str = "Nothing has this id. It may have been forgotten.";

#[derive(Template)]
#[template(path = "task.html")]
struct TaskView<'a> {
    task: &'a Task,
    session: Option<Session>,
    conversation: Html,
}

impl TaskView<'_> {
    fn changes(&self) -> Html {
        changes(std::slice::from_ref(self.task))
    }
}

#[derive(Template)]
#[template(path = "changes.html")]
struct Changes<'a> {
    /// Each with the last task that changed it.
    files: Vec<(&'a Task, &'a String)>,
    commits: Vec<&'a String>,
}

/// The files and commits of some tasks.
fn changes(tasks: &[Task]) -> Html {
    let mut seen = HashSet::new();
    let files = tasks.iter().rev().flat_map(|task| task.files.iter().map(move |file| (task, file)));
    let files = files.filter(|(_, file)| seen.insert(*file)).collect();
    Html::of(Changes { files, commits: tasks.iter().flat_map(|task| &task.commits).collect() })
}

/// A file's folder, after what has become of the file.
fn beside(task: &Task, file: &str) -> String {
    let folder = file.rsplit_once('/').unwrap_or_default().0;
    format!("{} {folder}", task.file_label(file).trim_start_matches(file))
}

#[derive(Template)]
#[template(path = "session.html")]
struct SessionView<'a> {
    title: &'a str,
    session: &'a Session,
    tasks: &'a [Task],
    /// The page is about one block, and `tasks` holds only that block's.
    is_hit: bool,
    conversation: Html,
}

impl SessionView<'_> {
    fn cost(&self) -> Option<String> {
        self.tasks.iter().map(|task| task.cost).sum::<Option<f64>>().map(|cost| money(cost.abs()))
    }

    fn decisions(&self) -> Vec<String> {
        self.tasks.iter().flat_map(|task| &task.decisions).map(|decision| decision.sentence()).collect()
    }

    fn tokens(&self) -> u64 {
        self.tasks.iter().map(|task| task.tokens.total()).fold(0, u64::saturating_add)
    }
}

#[derive(Template)]
#[template(path = "single.html")]
struct Single {
    title: &'static str,
    back: (&'static str, String),
    content: Html,
}

pub fn show(app: &App, params: &Params) -> Result<Page> {
    let show =
        Show { id: params.get("id").into(), project: None, events: conversation::PAGE, offset: params.offset()? };
    let Some(shown) = app.client.call(show)? else { return Ok(Page::missing(GONE)) };
    let in_session = |session: &Session, tasks: &[Task], stretch, focus: Option<_>| {
        let title = tasks.first().map_or("Session", |task| &task.title);
        let conversation = conversation::render(app, session, stretch, &session.id, focus)?;
        Ok(Page::new("Tasks", SessionView { title, session, tasks, is_hit: focus.is_some(), conversation })
            .titled(title))
    };
    let single = |section, address: &str, title, content| {
        Ok(Page::new(section, Single { title, back: (section, address.into()), content }).titled(title))
    };
    match &shown {
        Shown::Task { task, session, conversation: stretch } => {
            let render = |session| conversation::render(app, session, stretch, &task.id.to_string(), None);
            let conversation = session.as_ref().map(render).transpose()?.unwrap_or_default();
            Ok(Page::new("Tasks", TaskView { task, session: session.clone(), conversation }).titled(&task.title))
        }
        Shown::Session { session, tasks, conversation } => in_session(session, tasks, conversation, None),
        Shown::Block { id, session, task, conversation, .. } => {
            in_session(session, task.as_slice(), conversation, Some(*id))
        }
        Shown::Learning { learning } => {
            single("Learnings", "learnings", "Learning", parts::learning(app, learning, true))
        }
        Shown::Tool { tool } => single("Tools", "tools", "Tool", parts::tool(app, tool)),
    }
}

/// All the text of a block that a conversation cuts short.
pub fn block(app: &App, params: &Params) -> Result<Page> {
    let Some(Shown::Block { id, conversation, .. }) =
        app.client.call(Show { id: params.get("id").into(), events: 1, ..Show::default() })?
    else {
        return Ok(Page::missing(GONE));
    };
    let text = conversation.events.iter().find(|event| event.id == id).and_then(|event| event.body.block());
    let mut content = Html::default();
    content.element("pre", "whole", &inert(text.map_or("", |(_, text)| text)));
    Ok(Page::new(
        "Tasks",
        Single { title: "The whole text", back: ("Conversation", format!("show?id={id}#{id}")), content },
    ))
}
