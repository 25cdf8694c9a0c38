//! Search.

use anyhow::Result;
use askama::Template;
use backstory_schemas::search::{Hit, Kind, Mode, Search};
use backstory_schemas::text::inert;

use crate::web::format::{Text, When};
use crate::web::html::Html;
use crate::web::page::Page;
use crate::web::parts::{self, Filter};
use crate::web::{App, Params};

const PAGE: usize = 25;

#[derive(Template)]
#[template(path = "search.html")]
struct Results<'a> {
    query: &'a str,
    filters: Html,
    hits: Vec<Hit>,
    pager: Html,
}

fn excerpt(hit: &Hit) -> Html {
    let is_prose = !matches!(hit.kind, Kind::ToolInput | Kind::ToolResult);
    let plain = |text: &str| if is_prose { inert(text).replace("**", "").replace('`', "") } else { inert(text).into() };
    let (mut html, mut written) = (Html::default(), 0);
    for &(start, end) in &hit.highlights {
        if let (Some(before), Some(found)) = (hit.text.get(written..start), hit.text.get(start..end)) {
            html.text(&plain(before));
            html.element("mark", "", &inert(found));
            written = end;
        }
    }
    html.text(&plain(&hit.text[written..]));
    html
}

pub fn search(app: &App, params: &Params) -> Result<Page> {
    let query = params.get("q");
    let search = Search {
        query: query.into(),
        mode: params.parsed("mode")?.unwrap_or_default(),
        project: params.given("project"),
        session: params.given("session"),
        agent: params.given("agent"),
        kinds: Vec::from_iter(params.parsed("kind")?),
        since: params.since()?,
        until: params.until()?,
        limit: params.offset()? + PAGE + 1,
        ..Search::default()
    };
    let (hits, pager) =
        parts::paged(if query.is_empty() { Vec::new() } else { app.client.call(search)?.hits }, params, PAGE)?;
    let modes = [(Mode::Text, "Words only"), (Mode::Semantic, "Meaning only")];
    let menus = [
        Filter::project(app, params)?,
        Filter::words(params, "kind", "All kinds", Kind::ALL),
        Filter::agent(params),
        Filter::since(params),
        Filter::new(
            params,
            "mode",
            "Words and meaning",
            modes.map(|(mode, label)| (mode.to_string(), label.into())).into(),
        ),
    ];
    let filters = parts::filters(params, Some(("q", "Search prompts, thinking, replies and tool output")), &menus);
    Ok(Page::new("Search", Results { query, filters, hits, pager }))
}
