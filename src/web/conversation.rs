//! A stretch of a session, made readable: each subagent's steps together, and injections where they happened.

use std::collections::HashMap;

use askama::Template;
use backstory_schemas::Time;
use backstory_schemas::event::{Body, Event, NoteKind};
use backstory_schemas::moment::{Injection, Occasion};
use backstory_schemas::search::{Conversation, Session};

use super::event::{Focus, Reader, Rendered};
use super::format::{Number, Text, When};
use super::html::Html;
use super::injection;
use super::params::encode;
use super::parts::Pager;

/// Events on a page.
pub const PAGE: usize = 200;

/// A rendered event or injection, and what decides where it goes.
struct Placed<'a> {
    time: Time,
    /// Empty for a subagent that the transcript does not name.
    subagent: Option<&'a str>,
    row: Rendered,
}

/// Rows that are all the main agent's, or all one subagent's.
struct Run<'a> {
    subagent: Option<Subagent>,
    rows: Vec<&'a Rendered>,
}

struct Subagent {
    /// Of the fold on the page.
    anchor: String,
    name: String,
}

impl Run<'_> {
    fn has_focus(&self) -> bool {
        self.rows.iter().any(|row| row.is_focus)
    }
}

#[derive(Template)]
#[template(path = "conversation.html")]
struct Stretch<'a> {
    runs: Vec<Run<'a>>,
    position: String,
    pager: Html,
}

fn subagent_of<'a>(conversation: &'a Conversation, event: &Event) -> Option<&'a str> {
    let named = conversation.details.get(&event.id).and_then(|detail| detail.subagent.as_deref());
    named.or(event.delegated.then_some(""))
}

/// By subagent: the opening of the call that started it, which is its description, or else of its instructions.
fn subagent_names(conversation: &Conversation) -> HashMap<&str, String> {
    let mut names = HashMap::new();
    for event in &conversation.events {
        let Body::Note { kind: NoteKind::Briefing, text } = &event.body else { continue };
        let description = conversation.events.iter().find_map(|event| match &event.body {
            Body::ToolCall(call) => call.text.split_once(text.as_str())?.0.lines().max_by_key(|line| line.len()),
            _ => None,
        });
        let subagent = subagent_of(conversation, event).unwrap_or_default();
        names.entry(subagent).or_insert_with(|| description.unwrap_or(text).brief(100));
    }
    names
}

/// Subagents that work at the same time have their rows interleaved. Each gets one run until the main agent goes on.
fn runs<'a>(rows: &'a [Placed], names: &HashMap<&str, String>) -> Vec<Run<'a>> {
    let mut runs = Vec::new();
    for together in rows.chunk_by(|a, b| a.subagent.is_some() == b.subagent.is_some()) {
        let mut run_of = HashMap::new();
        for placed in together {
            let at = *run_of.entry(placed.subagent).or_insert_with(|| {
                let subagent = placed.subagent.map(|id| Subagent {
                    anchor: format!("subagent-{id}-{}", placed.time.0),
                    name: names.get(id).cloned().unwrap_or_else(|| id.brief(20)),
                });
                runs.push(Run { subagent, rows: Vec::new() });
                runs.len() - 1
            });
            runs[at].rows.push(&placed.row);
        }
    }
    runs
}

/// A hook runs a moment before its prompt is recorded, but the model reads its answer after the prompt.
fn place(injection: &Injection, events: &[Event]) -> Time {
    let prompts = events.iter().filter(|event| matches!(event.body, Body::Prompt { .. })).map(|event| event.time);
    let distance = |time: &Time| time.since(injection.time).abs();
    let nearest = prompts.min_by_key(distance).filter(|time| distance(time) < Time::MINUTE);
    nearest.filter(|_| injection.record.occasion == Occasion::Prompt).unwrap_or(injection.time)
}

/// Rows tell only the time of day, so each day but that of the page's heading is announced.
fn mark_days(rows: &mut [Placed], headed: Time) {
    let mut day = headed.date();
    for placed in rows.iter_mut().filter(|placed| placed.subagent.is_none()) {
        if std::mem::replace(&mut day, placed.time.date()) != day {
            placed.row.html.0.insert_str(0, &format!("<p class=\"mark\">{day}</p>"));
        }
    }
}

/// What a stretch is part of.
pub struct Whole<'a> {
    /// The task or the session in which the stretch's offset counts.
    pub id: &'a str,
    /// The time that the page's heading gives.
    pub time: Time,
    pub focus: Option<Focus>,
}

pub fn render(session: &Session, conversation: &Conversation, whole: &Whole) -> Html {
    let Conversation { events, offset, total, .. } = conversation;
    let (reader, standalone) = Reader::new(session, conversation, whole.focus);
    let placed =
        |event| Some(Placed { row: reader.row(event)?, time: event.time, subagent: subagent_of(conversation, event) });
    let mut rows: Vec<Placed> = standalone.into_iter().filter_map(placed).collect();
    for said in &conversation.injections {
        let row = Rendered { html: injection::card(said), is_focus: false };
        rows.push(Placed { time: place(said, events), subagent: None, row });
    }
    rows.sort_by_key(|row| row.time);
    mark_days(&mut rows, whole.time);

    let (end, last) = (offset + events.len(), total.saturating_sub(PAGE));
    let to_last = if whole.id == session.id { "at=end".into() } else { format!("offset={last}") };
    let pages = [
        (*offset > PAGE, "First", "offset=0".into()),
        (*offset > 0, "← Earlier", format!("offset={}", offset.saturating_sub(PAGE))),
        (end < *total, "Later →", format!("offset={end}")),
        (end < *total, "Last", to_last),
    ];
    let link = |(_, label, place)| (label, format!("show?id={}&{place}#conversation", encode(whole.id)));
    let links: Vec<_> = pages.into_iter().filter(|page| page.0).map(link).collect();
    let position = match links.is_empty() || events.is_empty() {
        true => total.of("block"),
        false => format!("{}–{} of {}", (offset + 1).grouped(), end.grouped(), total.of("block")),
    };
    Html::of(Stretch { runs: runs(&rows, &subagent_names(conversation)), position, pager: Html::of(Pager { links }) })
}
