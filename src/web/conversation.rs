//! A stretch of a session, made readable: results beside their calls, and injections where they happened.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use askama::Template;
use backstory_schemas::event::{Body, Effect, Event, Mark, Outcome, ToolCall, Via};
use backstory_schemas::moment::{Injection, Occasion};
use backstory_schemas::search::{Conversation, Session};
use backstory_schemas::text::{head, inert, within};
use backstory_schemas::{Id, Time};

use super::diff::Diff;
use super::format::{Number, Text, When};
use super::html::Html;
use super::params::encode;
use super::parts::Pager;
use super::{App, highlight, injection};

/// Events on a page.
pub const PAGE: usize = 200;
/// Longer texts are cut, with a link to the whole.
const MESSAGE_BYTES: usize = 24_000;
const OUTPUT_BYTES: usize = 4000;
/// A longer diff starts folded.
const OPEN_DIFF_LINES: usize = 24;

/// The part of an event's text that is on the page.
struct Excerpt {
    id: Id,
    html: Html,
    is_cut: bool,
}

struct Step {
    class: &'static str,
    name: String,
    subject: String,
    outcome: Outcome,
    input: Option<Excerpt>,
    diffs: Vec<Diff>,
    output: Option<Excerpt>,
    is_open: bool,
}

enum Content {
    Message { class: &'static str, speaker: String, text: Excerpt },
    Step(Step),
    Mark(&'static str),
}

#[derive(Template)]
#[template(path = "event.html")]
struct Row<'a> {
    event: &'a Event,
    content: Content,
    is_focus: bool,
}

/// A rendered event or injection, and what decides where it goes.
struct Placed {
    time: Time,
    delegated: bool,
    is_focus: bool,
    html: Html,
}

struct Reader<'a> {
    session: &'a Session,
    focus: Option<Id>,
    /// By the id of their call.
    results: HashMap<&'a str, &'a Event>,
}

impl Reader<'_> {
    fn excerpt(&self, event: &Event, text: &str, bytes: usize, render: impl Fn(&str) -> Html) -> Excerpt {
        let shown = head(text, if self.focus == Some(event.id) { 10 * MESSAGE_BYTES } else { bytes });
        Excerpt { id: event.id, html: render(shown), is_cut: shown.len() < text.len() }
    }

    fn prose(&self, event: &Event, text: &str) -> Excerpt {
        self.excerpt(event, text, MESSAGE_BYTES, |text| Html(format!("<div class=\"prose\">{}</div>", text.markdown())))
    }

    fn code(&self, event: &Event, text: &str, language: &str) -> Excerpt {
        let render = |text: &str| Html(format!("<pre>{}</pre>", highlight::code(inert(text).trim_end(), language)));
        self.excerpt(event, text, OUTPUT_BYTES, render)
    }

    fn relative<'a>(&self, path: &'a str) -> &'a str {
        within(path, &self.session.cwd).or_else(|| within(path, &self.session.project)).unwrap_or(path)
    }

    fn step(class: &'static str, name: &str, subject: &str, input: Option<Excerpt>) -> Step {
        let (name, subject) = (name.into(), subject.brief(200));
        Step { class, name, subject, outcome: Outcome::Ok, input, diffs: Vec::new(), output: None, is_open: false }
    }

    fn with_result(&self, mut step: Step, result: Option<&Event>) -> Step {
        if let Some(event @ Event { body: Body::ToolResult { text, outcome, .. }, .. }) = result {
            step.outcome = *outcome;
            step.output = (!text.trim().is_empty()).then(|| self.code(event, text, ""));
            step.is_open &= *outcome == Outcome::Ok;
        }
        step
    }

    fn call(&self, event: &Event, call: &ToolCall) -> Step {
        let (subject, input) = match (call.command(), call.effects.first()) {
            (Some(command), _) => (command, Some(self.code(event, command, "sh"))),
            (_, Some(Effect::Edit { path, .. })) => (self.relative(path), None),
            (_, Some(Effect::Read { path })) => (self.relative(path), Some(self.code(event, &call.text, ""))),
            (_, Some(Effect::Plan { text })) => (text.trim_start_matches(['#', ' ']), Some(self.prose(event, text))),
            (_, Some(Effect::Search { pattern })) => (pattern.as_str(), Some(self.code(event, &call.text, ""))),
            _ => (call.text.as_str(), (!call.text.is_empty()).then(|| self.code(event, &call.text, ""))),
        };
        let mut step = Self::step("tool", &call.name, subject, input);
        for effect in &call.effects {
            if let Effect::Edit { path, old, new } = effect {
                step.diffs.push(Diff::new(self.relative(path), old, new));
            }
        }
        step.is_open = (1..=OPEN_DIFF_LINES).contains(&step.diffs.iter().map(|diff| diff.lines.len()).sum());
        self.with_result(step, self.results.get(call.id.as_str()).copied())
    }

    fn content(&self, event: &Event) -> Option<Content> {
        let message = |class, speaker: &str, text: &str| Content::Message {
            class,
            speaker: speaker.into(),
            text: self.prose(event, text),
        };
        let folded = |class, name: &str, text: &str| {
            Content::Step(Self::step(class, name, &head(text, 400).replace("**", ""), Some(self.prose(event, text))))
        };
        Some(match &event.body {
            Body::Prompt { text, via: Via::Plan } => folded("note", "Approved plan", text),
            Body::Prompt { text, via: Via::Typed } => message("user", "You", text),
            Body::Prompt { text, via } => message("user", &format!("You · {via}"), text),
            Body::Reply { text } if event.delegated => folded("note", "Reply", text),
            Body::Reply { text } => message("agent", &self.session.agent, text),
            Body::Thinking { text } => folded("thinking", "Thinking", text),
            Body::Note { kind, text } => folded("note", kind.as_str(), text),
            Body::ToolCall(call) => Content::Step(self.call(event, call)),
            Body::ToolResult { text, .. } => {
                Content::Step(self.with_result(Self::step("tool", "Result", text, None), Some(event)))
            }
            Body::Mark { mark: Mark::Interrupted } => Content::Mark("Interrupted"),
            Body::Mark { mark: Mark::Programmatic } => Content::Mark("Sent through a program"),
            Body::Mark { mark: Mark::Cleared } => Content::Mark("Context cleared"),
            Body::Mark { mark: Mark::ApiError } => Content::Mark("The model could not be reached"),
            Body::Withdrawn { .. } => Content::Mark("The user took back the turns before this"),
            Body::Usage { .. } | Body::Action(_) => return None,
        })
    }

    fn row(&self, event: &Event) -> Option<Placed> {
        let content = self.content(event)?;
        let output = if let Content::Step(Step { output: Some(output), .. }) = &content { output.id } else { event.id };
        let is_focus = self.focus.is_some_and(|focus| focus == event.id || focus == output);
        let html = Html::of(Row { event, content, is_focus });
        Some(Placed { time: event.time, delegated: event.delegated, is_focus, html })
    }
}

#[derive(Template)]
#[template(path = "conversation.html")]
struct Stretch<'a> {
    /// Rows in a row that are all the main agent's, or all subagents'.
    runs: Vec<&'a [Placed]>,
    position: String,
    pager: Html,
}

fn has_focus(run: &[Placed]) -> bool {
    run.iter().any(|row| row.is_focus)
}

/// A hook runs a moment before its prompt is recorded, but the model reads its answer after the prompt.
fn place(injection: &Injection, events: &[Event]) -> Time {
    let prompts = events.iter().filter(|event| matches!(event.body, Body::Prompt { .. })).map(|event| event.time);
    let distance = |time: &Time| time.since(injection.time).abs();
    let nearest = prompts.min_by_key(distance).filter(|time| distance(time) < Time::MINUTE);
    nearest.filter(|_| injection.record.occasion == Occasion::Prompt).unwrap_or(injection.time)
}

/// Rows tell only the time of day, so each new day is announced.
fn mark_days(rows: &mut [Placed], started: Time) {
    let mut day = started.date();
    for row in rows.iter_mut().filter(|row| !row.delegated) {
        if std::mem::replace(&mut day, row.time.date()) != day {
            row.html.0.insert_str(0, &format!("<p class=\"mark\">{day}</p>"));
        }
    }
}

/// `whole` names the task or the session in which `conversation.offset` counts.
pub fn render(
    app: &App,
    session: &Session,
    conversation: &Conversation,
    whole: &str,
    focus: Option<Id>,
) -> Result<Html> {
    let Conversation { events, offset, total, .. } = conversation;
    let mut reader = Reader { session, focus, results: HashMap::new() };
    let (mut calls, mut standalone) = (HashSet::new(), Vec::new());
    for event in events {
        match &event.body {
            Body::ToolResult { call, .. } if calls.remove(call) => drop(reader.results.insert(call, event)),
            body => {
                calls.extend(if let Body::ToolCall(call) = body { Some(&call.id) } else { None });
                standalone.push(event);
            }
        }
    }
    let mut rows: Vec<Placed> = standalone.into_iter().filter_map(|event| reader.row(event)).collect();
    for (injection, html) in conversation.injections.iter().zip(injection::cards(app, &conversation.injections)?) {
        rows.push(Placed { time: place(injection, events), delegated: false, is_focus: false, html });
    }
    rows.sort_by_key(|row| row.time);
    mark_days(&mut rows, session.started);

    let (end, last) = (offset + events.len(), total.saturating_sub(PAGE));
    let pages = [
        (*offset > PAGE, "First", 0),
        (*offset > 0, "← Earlier", offset.saturating_sub(PAGE)),
        (end < *total, "Later →", end),
        (end < last, "Last", last),
    ];
    let link = |(_, label, offset)| (label, format!("show?id={}&offset={offset}#conversation", encode(whole)));
    let links: Vec<_> = pages.into_iter().filter(|page| page.0).map(link).collect();
    let position = match links.is_empty() || events.is_empty() {
        true => total.of("block"),
        false => format!("{}–{} of {}", (offset + 1).grouped(), end.grouped(), total.of("block")),
    };
    let runs = rows.chunk_by(|a, b| a.delegated == b.delegated).collect();
    Ok(Html::of(Stretch { runs, position, pager: Html::of(Pager { links }) }))
}
