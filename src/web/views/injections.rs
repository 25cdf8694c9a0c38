//! Everything that memory has said to an agent, latest first.

use anyhow::Result;
use askama::Template;
use backstory_schemas::moment::{Injection, Injections};

use crate::web::format::{Number, When};
use crate::web::html::Html;
use crate::web::page::Page;
use crate::web::{App, Params, injection, parts};

const PAGE: usize = 25;

#[derive(Template)]
#[template(path = "injections.html")]
struct Said {
    total: usize,
    tokens: usize,
    cards: Vec<(Injection, Html)>,
    pager: Html,
}

pub fn injections(app: &App, params: &Params) -> Result<Page> {
    let mut all = app.client.call(Injections { session: params.given("session") })?;
    all.reverse();
    let (total, tokens) = (all.len(), all.iter().map(|injection| injection.record.tokens).sum());
    let (shown, pager) = parts::paged(all, params, PAGE)?;
    let cards = injection::cards(app, &shown)?;
    Ok(Page::new("Injections", Said { total, tokens, cards: shown.into_iter().zip(cards).collect(), pager }))
}
