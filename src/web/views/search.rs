//! Search.

use std::collections::BTreeSet;

use anyhow::Result;
use askama::Template;
use backstory_schemas::search::{Found, Hit, HitGroup, Kind, Mode, Search};
use backstory_schemas::status::GetStatus;
use backstory_schemas::text::inert;

use crate::web::filters::{self, Filter};
use crate::web::format::{Number, Text, When};
use crate::web::html::Html;
use crate::web::page::Page;
use crate::web::params::encode;
use crate::web::{App, Params, cards, parts};

const PAGE: usize = 25;
/// More hits of one task are folded, so that it does not push the other tasks out of sight.
const OPEN_HITS: usize = 3;
/// Of a hit that has none of the query's words, so many of its own are marked where it opens.
const OPENING_WORDS: usize = 5;

#[derive(Template)]
#[template(path = "search.html")]
struct Results<'a> {
    app: &'a App,
    params: &'a Params,
    filters: Html,
    found: Found,
    pager: Html,
}

impl Results<'_> {
    fn hits_of(&self, group: &HitGroup) -> Vec<&Hit> {
        group.hits.iter().filter_map(|at| self.found.hits.get(*at)).collect()
    }

    fn respelled(&self, word: &str, closest: &str) -> String {
        self.params.with_all(&[("q", &self.params.get("q").replace(word, closest)), ("offset", "")])
    }
}

fn excerpt(hit: &Hit) -> Html {
    let is_markdown = matches!(hit.kind, Kind::Reply | Kind::Thinking);
    let plain =
        |text: &str| if is_markdown { inert(text).replace("**", "").replace('`', "") } else { inert(text).into() };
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

/// The address of a hit in its conversation. The script marks the words in `mark`, which has one on each line.
fn link(hit: &Hit) -> String {
    let matched = hit.highlights.iter().filter_map(|&(start, end)| hit.text.get(start..end));
    let mut words: BTreeSet<&str> = matched.collect();
    if words.is_empty() {
        words.extend(hit.text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 4).take(OPENING_WORDS));
    }
    format!("show?id={0}:{1}&mark={2}#{0}", hit.id, hit.at, encode(Vec::from_iter(words).join("\n")))
}

fn modes(app: &App, params: &Params) -> Result<Filter> {
    let option = |(mode, label): (Mode, &str)| (mode.to_string(), label.to_owned());
    let by_meaning = [(Mode::Text, "Words only"), (Mode::Semantic, "Meaning only")];
    let has_vectors = app.client.call(GetStatus)?.vectors.usable;
    let options = by_meaning.into_iter().filter(|_| has_vectors).chain([(Mode::Regex, "Regular expression")]);
    Ok(Filter::new(
        params,
        "mode",
        if has_vectors { "Words and meaning" } else { "Words" },
        options.map(option).collect(),
    ))
}

pub fn search(app: &App, params: &Params) -> Result<Page> {
    let search = Search {
        query: params.get("q").into(),
        mode: params.parsed("mode")?.unwrap_or_default(),
        project: params.given("project"),
        session: params.given("session"),
        agent: params.given("agent"),
        kinds: Vec::from_iter(params.parsed("kind")?),
        since: params.since()?,
        until: params.until()?,
        limit: PAGE,
        offset: params.offset()?,
        ..Search::default()
    };
    let found = if search.query.is_empty() { Found::default() } else { app.client.call(search)? };
    let menus = [
        Filter::project(app, params),
        Filter::words(params, "kind", "All kinds", Kind::ALL),
        Filter::agent(params),
        modes(app, params)?,
        Filter::period(app, params)?,
    ];
    let filters = filters::form(params, Some(("q", "Search prompts, thinking, replies and tool output")), &menus);
    let pager = parts::pager(params, PAGE, found.more)?;
    Ok(Page::new("Search", Results { app, params, filters, found, pager }))
}
