//! What forgetting a session would erase, and the question whether to.

use anyhow::Result;
use askama::Template;
use backstory_schemas::status::{Forget, Forgotten, Selection};

use crate::web::format::{Number, Text, When};
use crate::web::page::Page;
use crate::web::{App, Params, parts};

#[derive(Template)]
#[template(path = "forget.html")]
struct Preview<'a> {
    app: &'a App,
    session: &'a str,
    found: Forgotten,
}

#[derive(Template)]
#[template(path = "forgotten.html")]
struct Erased {
    rows: usize,
}

pub fn forget(app: &App, params: &Params) -> Result<Page> {
    if let Some(rows) = params.parsed("erased")? {
        return Ok(Page::new("Tasks", Erased { rows }).titled("Forgotten"));
    }
    let session = params.get("session");
    let found = app.client.call(Forget { selection: Selection::Session(session.into()), erase: false })?;
    if found.rows == 0 {
        return Ok(Page::missing("Nothing of this session is stored."));
    }
    Ok(Page::new("Tasks", Preview { app, session, found }).titled("Forget this session"))
}
