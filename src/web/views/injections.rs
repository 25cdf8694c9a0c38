//! Everything that memory has said to an agent, latest first.

use std::collections::HashMap;

use anyhow::Result;
use askama::Template;
use backstory_schemas::moment::{Injection, Injections, Occasion};
use backstory_schemas::search::{ListSessions, SessionSummary};

use crate::web::filters::{self, Filter};
use crate::web::format::{Number, Text, When};
use crate::web::html::Html;
use crate::web::page::Page;
use crate::web::{App, Params, injection, parts};

const PAGE: usize = 25;

#[derive(Template)]
#[template(path = "injections.html")]
struct Said<'a> {
    app: &'a App,
    filters: Html,
    is_narrowed: bool,
    total: usize,
    tokens: usize,
    injections: Vec<Injection>,
    /// By id. One whose transcript has not been read is missing.
    sessions: HashMap<String, SessionSummary>,
    pager: Html,
}

impl Said<'_> {
    fn session_of(&self, injection: &Injection) -> Option<&SessionSummary> {
        self.sessions.get(&injection.session)
    }
}

pub fn injections(app: &App, params: &Params) -> Result<Page> {
    let (project, agent) = (params.given("project"), params.given("agent"));
    let any_session = project.is_none() && agent.is_none();
    let sessions = app.client.call(ListSessions { project, agent, ..ListSessions::default() })?;
    let sessions: HashMap<_, _> = sessions.into_iter().map(|listed| (listed.session.id.clone(), listed)).collect();
    let (since, until, words) = (params.since()?, params.until()?, params.get("q").to_lowercase());
    let occasion: Option<Occasion> = params.parsed("moment")?;
    let mut all = app.client.call(Injections { session: params.given("session") })?;
    all.retain(|Injection { session, time, record }| {
        (any_session || sessions.contains_key(session))
            && since.is_none_or(|since| since <= *time)
            && until.is_none_or(|until| *time < until)
            && occasion.is_none_or(|occasion| occasion == record.occasion)
            && words.split_whitespace().all(|word| record.text.to_lowercase().contains(word))
    });
    all.reverse();
    let (total, tokens) = (all.len(), all.iter().map(|injection| injection.record.tokens).sum());
    let (injections, pager) = parts::paged(all, params, PAGE)?;
    let moments = [Occasion::SessionStart, Occasion::Prompt, Occasion::BeforeTool, Occasion::AfterTool];
    let menus = [
        Filter::project(app, params),
        Filter::words(params, "moment", "Any moment", &moments),
        Filter::agent(params),
        Filter::period(app, params)?,
    ];
    let (filters, is_narrowed) =
        (filters::form(params, Some(("q", "Filter by what was said")), &menus), !params.is_empty());
    Ok(Page::new("Injections", Said { app, filters, is_narrowed, total, tokens, injections, sessions, pager }))
}
