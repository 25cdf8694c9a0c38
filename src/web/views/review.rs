//! All that waits for the user: proposed rules, traps, colleagues' suggestions and tools.

use anyhow::Result;
use askama::Template;
use backstory_schemas::learning::{LearningFilter, Standing};
use backstory_schemas::tool::ListTools;

use crate::web::cards;
use crate::web::filters::{self, Filter};
use crate::web::html::Html;
use crate::web::page::Page;
use crate::web::{App, Params, parts};

#[derive(Template)]
#[template(path = "review.html")]
struct Review<'a> {
    app: &'a App,
    filters: Html,
    sections: Vec<Section>,
}

pub struct Section {
    heading: &'static str,
    explanation: &'static str,
    pub cards: Vec<Html>,
}

pub fn waiting(app: &App, project: Option<String>) -> Result<Vec<Section>> {
    let mut proposals = app.client.call(LearningFilter { project: project.clone(), ..LearningFilter::default() })?;
    proposals.retain(|learning| learning.standing == Standing::Suggested);
    let tools = app.client.call(ListTools { project, proposals: true, rejected: false })?;
    let proposed = |by_colleague: bool| {
        let theirs = proposals.iter().filter(|learning| learning.author.is_some() == by_colleague);
        theirs.map(|learning| cards::learning(app, learning)).collect()
    };
    let mut sections = vec![
        Section {
            heading: "Proposed rules",
            explanation: "No agent is told until you approve.",
            cards: proposed(false),
        },
        Section {
            heading: "From colleagues",
            explanation: "No agent is told until you approve.",
            cards: proposed(true),
        },
        Section {
            heading: "Proposed tools",
            explanation: "An agent is told of an approved one when a prompt calls for it.",
            cards: tools.iter().map(|report| cards::tool(app, report)).collect(),
        },
    ];
    sections.retain(|section| !section.cards.is_empty());
    Ok(sections)
}

pub fn review(app: &App, params: &Params) -> Result<Page> {
    let filters = filters::form(params, None, &[Filter::project(app, params)]);
    Ok(Page::new("Review", Review { app, filters, sections: waiting(app, params.given("project"))? }))
}
