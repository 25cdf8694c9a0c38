//! Learnings, to review and curate.

use anyhow::Result;
use askama::Template;
use backstory_schemas::learning::{Learning, LearningFilter, LearningKind, Standing};

use crate::web::filters::{self, Filter};
use crate::web::format::Number;
use crate::web::html::Html;
use crate::web::page::Page;
use crate::web::{App, Params, cards, parts};

const PAGE: usize = 40;

#[derive(Template)]
#[template(path = "learnings.html")]
struct Learnings<'a> {
    app: &'a App,
    filters: Html,
    total: usize,
    is_narrowed: bool,
    learnings: Vec<Learning>,
    pager: Html,
}

pub fn learnings(app: &App, params: &Params) -> Result<Page> {
    let filter = LearningFilter {
        project: params.given("project"),
        kind: params.parsed("kind")?,
        all: true,
        ..LearningFilter::default()
    };
    let standing: Option<Standing> = params.parsed("standing")?;
    let (mut found, words) = (app.client.call(filter)?, params.get("q").to_lowercase());
    found.retain(|learning| {
        let is_current = matches!(learning.standing, Standing::Active | Standing::Suggested);
        let text = learning.lesson.text.to_lowercase();
        standing.map_or(is_current, |standing| standing == learning.standing)
            && words.split_whitespace().all(|word| text.contains(word))
    });
    found.sort_by_key(|learning| learning.standing != Standing::Suggested);
    let (total, (learnings, pager)) = (found.len(), parts::paged(found, params, PAGE)?);
    let menus = [
        Filter::project(app, params),
        Filter::words(params, "kind", "All kinds", LearningKind::ALL),
        Filter::words(params, "standing", "Active or suggested", Standing::ALL),
    ];
    let filters = filters::form(params, Some(("q", "Filter by words")), &menus);
    Ok(Page::new("Learnings", Learnings { app, filters, total, is_narrowed: !params.is_empty(), learnings, pager }))
}
