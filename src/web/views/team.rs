//! Who worked on what, and which learnings are shared.

use anyhow::Result;
use askama::Template;
use backstory_schemas::learning::{Learning, LearningFilter};
use backstory_schemas::search::{ListProjects, Project};
use backstory_schemas::task::{Task, TaskFilter};
use backstory_schemas::team::{ItemKind, PreviewItem, TeamRequest, TeamStatus};

use crate::web::filters::{self, Filter};
use crate::web::format::{Number, Text, When};
use crate::web::html::Html;
use crate::web::page::Page;
use crate::web::{App, Params, cards, parts};

const RECENT_TASKS: usize = 200;
const PAGE: usize = 20;

struct Person<'a> {
    /// Empty where the user of this machine has no known name.
    name: &'a str,
    tasks: Vec<&'a Task>,
}

impl Person<'_> {
    fn projects(&self, app: &App) -> String {
        let names: std::collections::BTreeSet<&str> =
            self.tasks.iter().map(|task| app.project_label(&task.project)).collect();
        Vec::from_iter(names).join(", ")
    }
}

#[derive(Template)]
#[template(path = "team.html")]
struct Team<'a> {
    app: &'a App,
    filters: Html,
    status: Option<TeamStatus>,
    /// The projects on this machine that it shares.
    shared: Vec<Project>,
    /// What the user shares of the chosen project, if that is one of `shared`.
    own_learnings: Option<Vec<PreviewItem>>,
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

fn own_learnings(app: &App, project: &str) -> Result<Vec<PreviewItem>> {
    let preview = app.client.call(TeamRequest::Preview { project: project.into() })?.preview;
    Ok(preview.into_iter().flat_map(|preview| preview.items).filter(|item| item.kind == ItemKind::Learning).collect())
}

pub fn team(app: &App, params: &Params) -> Result<Page> {
    let project = params.given("project");
    let (mut status, mut shared) = (app.client.call(TeamRequest::Status)?.team, app.client.call(ListProjects)?);
    let chosen = shared.iter().find(|known| Some(&known.project) == project.as_ref()).map(|known| &known.repository);
    if let (Some(status), Some(chosen)) = (&mut status, chosen) {
        status.contributions.retain(|part| Some(&part.repository) == chosen.as_ref());
    }
    let repositories = status.as_ref().map_or(&[][..], |status| &status.shared);
    shared.retain(|known| known.repository.as_ref().is_some_and(|repository| repositories.contains(repository)));
    let chosen = shared.iter().find(|known| Some(&known.project) == project.as_ref());
    let own_learnings = chosen.map(|chosen| own_learnings(app, &chosen.project)).transpose()?;
    let mut learnings = app.client.call(LearningFilter { project: project.clone(), ..LearningFilter::default() })?;
    learnings.retain(|learning| learning.author.is_some());
    let (learnings, pager) = parts::paged(learnings, params, PAGE)?;
    let tasks = app.client.call(TaskFilter { project, limit: Some(RECENT_TASKS), ..TaskFilter::default() })?;
    let filters = filters::form(params, None, &[Filter::project(app, params)]);
    Ok(Page::new(
        "Team",
        Team { app, filters, status, shared, own_learnings, people: people(&tasks), learnings, pager },
    ))
}
