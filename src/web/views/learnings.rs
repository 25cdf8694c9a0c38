//! Learnings, to review and curate.

use anyhow::Result;
use askama::Template;
use backstory_schemas::Id;
use backstory_schemas::learning::{Learning, LearningFilter, LearningKind, Standing};

use crate::web::format::Number;
use crate::web::html::Html;
use crate::web::page::Page;
use crate::web::parts::{self, Filter};
use crate::web::{App, Params};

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
    let (standing, changed): (Option<Standing>, Option<Id>) = (params.parsed("standing")?, params.parsed("changed")?);
    let (mut found, words) = (app.client.call(filter)?, params.get("q").to_lowercase());
    found.retain(|learning| {
        let is_current = matches!(learning.standing, Standing::Active | Standing::Suggested);
        let text = learning.lesson.text.to_lowercase();
        let is_wanted = standing.map_or(is_current, |standing| standing == learning.standing)
            && words.split_whitespace().all(|word| text.contains(word));
        // What was just changed stays in sight, so that a slip can be undone.
        is_wanted || changed == Some(learning.id)
    });
    found.sort_by_key(|learning| learning.standing != Standing::Suggested);
    let (total, (learnings, pager)) = (found.len(), parts::paged(found, params, PAGE)?);
    let menus = [
        Filter::project(app, params)?,
        Filter::words(params, "kind", "All kinds", LearningKind::ALL),
        Filter::words(params, "standing", "Active or suggested", Standing::ALL),
    ];
    let filters = parts::filters(params, Some(("q", "Filter by words")), &menus);
    Ok(Page::new("Learnings", Learnings { app, filters, total, is_narrowed: !params.is_empty(), learnings, pager }))
}
