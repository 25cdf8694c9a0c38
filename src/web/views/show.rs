//! Whatever an id names: a task, a session, a hit in its conversation, a learning or a tool.

use std::collections::HashSet;

use anyhow::Result;
use askama::Template;
use backstory_schemas::Time;
use backstory_schemas::search::{Conversation, Session, Show, Shown};
use backstory_schemas::task::{Held, Task};

use crate::web::cards::{self, Extras};
use crate::web::conversation::{self, Whole};
use crate::web::event::{Focus, Reader};
use crate::web::format::{Number, Text, When, duration, money};
use crate::web::html::Html;
use crate::web::page::Page;
use crate::web::{App, Params, parts};

const GONE: &str = "Nothing has this id. It may have been forgotten.";

#[derive(Template)]
#[template(path = "task.html")]
struct TaskView<'a> {
    app: &'a App,
    task: &'a Task,
    session: Option<Session>,
    conversation: Html,
}

impl TaskView<'_> {
    fn changes(&self) -> Html {
        changes(std::slice::from_ref(self.task))
    }

    fn spent(&self) -> Html {
        spent(&self.task.session, std::slice::from_ref(self.task), &self.task.started, &self.task.ended)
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
    app: &'a App,
    title: &'a str,
    session: &'a Session,
    tasks: &'a [Task],
    /// The time of the one block that the page is about, if it is. `tasks` then holds only that block's.
    hit: Option<Time>,
    conversation: Html,
}

impl SessionView<'_> {
    fn decisions(&self) -> Vec<String> {
        self.tasks.iter().flat_map(|task| &task.decisions).map(|decision| decision.sentence()).collect()
    }
}

#[derive(Template)]
#[template(path = "spent.html")]
struct Spent<'a> {
    session: &'a str,
    /// None if a model has no price.
    cost: Option<String>,
    tokens: u64,
    elapsed: String,
}

/// What some tasks of a session took.
fn spent(session: &str, tasks: &[Task], started: &Time, ended: &Time) -> Html {
    let cost = tasks.iter().map(|task| task.cost).sum::<Option<f64>>().map(|cost| money(cost.abs()));
    let tokens = tasks.iter().map(|task| task.tokens.total()).fold(0, u64::saturating_add);
    Html::of(Spent { session, cost, tokens, elapsed: duration(ended.since(*started)) })
}

pub fn show(app: &App, params: &Params) -> Result<Page> {
    let around = if params.get("at") == "end" { Some(Time::now().plus(Time::DAY)) } else { params.parsed("at")? };
    let (id, events, offset) = (params.get("id").into(), conversation::PAGE, params.offset()?);
    let Some(shown) = app.client.call(Show { id, project: None, events, offset, around })? else {
        return Ok(Page::missing(GONE));
    };
    let in_session = |session: &Session, tasks: &[Task], stretch: &Conversation, focus: Option<Focus>| {
        let title = tasks.first().map_or("Session", |task| &task.title);
        let time_of = |focus: Focus| stretch.events.iter().find(|event| event.id == focus.id).map(|event| event.time);
        let hit = focus.map(|focus| time_of(focus).unwrap_or(session.started));
        let whole = Whole { id: &session.id, time: hit.unwrap_or(session.started), focus };
        let conversation = conversation::render(session, stretch, &whole);
        Page::new("Tasks", SessionView { app, title, session, tasks, hit, conversation }).titled(title)
    };
    let single = |section, address: &str, title, content| {
        Page::new(section, parts::single(title, (section, address.into()), content)).titled(title)
    };
    Ok(match &shown {
        Shown::Task { task, session, conversation: stretch } => {
            let whole = Whole { id: &task.id.to_string(), time: task.started, focus: None };
            let conversation = session.as_ref().map(|it| conversation::render(it, stretch, &whole)).unwrap_or_default();
            Page::new("Tasks", TaskView { app, task, session: session.clone(), conversation })
                .titled(&task.title)
                .live()
        }
        Shown::Session { session, tasks, conversation } => in_session(session, tasks, conversation, None).live(),
        Shown::Block { id, session, task, conversation, focus } => {
            in_session(session, task.as_slice(), conversation, Some(Focus { id: *id, at: focus.at }))
        }
        Shown::Learning { learning } => {
            let card = cards::learning_with(app, learning, Extras { lists_sources: true, ..Extras::default() });
            single("Learnings", "learnings", "Learning", card)
        }
        Shown::Tool { tool } => single("Tools", "tools", "Tool", cards::tool(app, tool)),
    })
}

/// All of a block that a conversation cuts short.
pub fn block(app: &App, params: &Params) -> Result<Page> {
    let Some(Shown::Block { id, session, conversation, .. }) =
        app.client.call(Show { id: params.get("id").into(), events: 1, ..Show::default() })?
    else {
        return Ok(Page::missing(GONE));
    };
    let (reader, events) = Reader::new(&session, &conversation, None);
    let content = events.iter().find(|event| event.id == id).map(|event| reader.whole(event)).unwrap_or_default();
    Ok(Page::new("Tasks", parts::single("The whole text", ("Conversation", format!("show?id={id}#{id}")), content)))
}
