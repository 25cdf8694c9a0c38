//! Who worked on what, and which learnings are shared.

use anyhow::Result;
use askama::Template;
use backstory_schemas::learning::{Learning, LearningFilter};
use backstory_schemas::task::{Task, TaskFilter};

use crate::web::format::{Number, Text};
use crate::web::page::{Html, Page};
use crate::web::parts::{self, Filter};
use crate::web::{App, Params};

const RECENT_TASKS: usize = 200;
const PAGE: usize = 20;

struct Person<'a> {
    /// Empty where the user of this machine has no known name.
    name: &'a str,
    tasks: Vec<&'a Task>,
}

impl Person<'_> {
    fn projects(&self) -> String {
        let names: std::collections::BTreeSet<&str> = self.tasks.iter().map(|task| task.project.name()).collect();
        Vec::from_iter(names).join(", ")
    }
}

#[derive(Template)]
#[template(path = "team.html")]
struct Team<'a> {
    app: &'a App,
    filters: Html,
    people: Vec<Person<'a>>,
    learnings: Vec<Learning>,
    pager: Html,
}

/// The latest to have worked comes first.
fn people(tasks: &[Task]) -> Vec<Person<'_>> {
    let mut people = Vec::<Person>::new();
    for task in tasks {
        let name = task.author.as_str();
        match people.iter_mut().find(|person| person.name == name) {
            Some(person) => person.tasks.push(task),
            None => people.push(Person { name, tasks: vec![task] }),
        }
    }
    people
}

pub fn team(app: &App, params: &Params) -> Result<Page> {
    let project = params.given("project");
    let mut learnings = app.client.call(LearningFilter { project: project.clone(), ..LearningFilter::default() })?;
    learnings.retain(|learning| learning.author.is_some());
    let (learnings, pager) = parts::paged(learnings, params, PAGE)?;
    let tasks = app.client.call(TaskFilter { project, limit: Some(RECENT_TASKS), ..TaskFilter::default() })?;
    let filters = parts::filters(params, None, &[Filter::project(app, params)?]);
    Ok(Page::new("Team", Team { app, filters, people: people(&tasks), learnings, pager }))
}
