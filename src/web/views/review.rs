//! All that waits for the user: proposed rules, traps, colleagues' suggestions and tools.

use anyhow::Result;
use askama::Template;
use backstory_schemas::learning::Voice;
use backstory_schemas::review::{ListProposals, Proposal};
use backstory_schemas::tool::ListTools;
use backstory_schemas::trap::{ListTraps, Trap};

use crate::web::cards::{self, Extras};
use crate::web::filters::{self, Filter};
use crate::web::format::{Number, Text, When, duration};
use crate::web::html::Html;
use crate::web::page::Page;
use crate::web::{App, Params, parts};

/// More of a proposal's quotes are folded.
const OPEN_QUOTES: usize = 3;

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

#[derive(Template)]
#[template(path = "proposal.html")]
struct ProposalEvidence<'a> {
    proposal: &'a Proposal,
}

#[derive(Template)]
#[template(path = "trap.html")]
struct TrapEvidence<'a> {
    trap: &'a Trap,
}

pub fn waiting(app: &App, project: Option<String>) -> Result<Vec<Section>> {
    let proposals = app.client.call(ListProposals { project: project.clone() })?;
    let traps = app.client.call(ListTraps { project: project.clone(), all: false })?;
    let tools = app.client.call(ListTools { project, proposals: true, rejected: false })?;
    let with = |learning, evidence| cards::learning_with(app, learning, Extras { evidence, ..Extras::default() });
    let proposed = |by_colleague: bool| {
        let theirs = proposals.iter().filter(|proposal| proposal.learning.author.is_some() == by_colleague);
        theirs.map(|proposal| with(&proposal.learning, Html::of(ProposalEvidence { proposal }))).collect()
    };
    let undecided = traps.iter().filter(|trap| trap.learning.lesson.voice != Voice::User);
    let mut sections = vec![
        Section {
            heading: "Proposed rules",
            explanation: "No agent is told until you approve.",
            cards: proposed(false),
        },
        Section {
            heading: "Traps",
            explanation: "Agents are told of these already. Reject one that is wrong.",
            cards: undecided.map(|trap| with(&trap.learning, Html::of(TrapEvidence { trap }))).collect(),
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
