//! One event of a conversation: a message, or a folded step with its result.

use std::collections::{HashMap, HashSet};

use askama::Template;
use backstory_schemas::Id;
use backstory_schemas::event::{Applied, Body, Effect, Event, Mark, NoteKind, Outcome, ToolCall, Via};
use backstory_schemas::search::{Conversation, Session};
use backstory_schemas::text::{head, inert, within};

use super::diff::{Change, Diff, Extent};
use super::format::{Number, Text, When};
use super::highlight;
use super::html::Html;

/// Longer texts are cut, with a link to the whole.
const MESSAGE_BYTES: usize = 24_000;
const OUTPUT_BYTES: usize = 4000;
const FOCUS_BYTES: usize = 240_000;
/// A longer diff starts folded.
const OPEN_DIFF_LINES: usize = 24;

/// The block that a page is about.
#[derive(Clone, Copy)]
pub struct Focus {
    pub id: Id,
    /// The place in its text that must be on the page, in bytes.
    pub at: usize,
}

/// The part of an event's text that is on the page.
struct Excerpt {
    id: Id,
    html: Html,
    is_cut: bool,
}

#[derive(Default)]
struct Step {
    class: &'static str,
    name: String,
    subject: String,
    /// The class and the words of a warning that the call did not simply work.
    badge: Option<(&'static str, &'static str)>,
    input: Option<Excerpt>,
    diffs: Vec<Diff>,
    /// All of the input of a call that is in focus, where the rest of the step leaves some of it out.
    raw_input: Option<Excerpt>,
    output: Option<Excerpt>,
    is_open: bool,
}

enum Content {
    Message { class: &'static str, speaker: String, text: Excerpt },
    Step(Box<Step>),
    Mark(String),
}

#[derive(Template)]
#[template(path = "event.html")]
struct Row<'a> {
    event: &'a Event,
    content: Content,
    is_focus: bool,
}

#[derive(Template)]
#[template(path = "diffs.html")]
struct Diffs<'a> {
    call: Id,
    diffs: &'a [Diff],
    names_files: bool,
}

impl Step {
    fn new(class: &'static str, name: &str, subject: &str, input: Option<Excerpt>) -> Self {
        Self { class, name: name.into(), subject: subject.brief(200), input, ..Self::default() }
    }

    fn changes(&self, call: &Id) -> Html {
        Html::of(Diffs { call: *call, diffs: &self.diffs, names_files: self.diffs.len() > 1 })
    }

    /// What a file lost is not always recorded, so the counts of several have no true sum.
    fn size(&self) -> Html {
        if let [only] = &self.diffs[..] { size(only) } else { Html::default() }
    }
}

/// How much of a file changed, as far as that is known.
fn size(diff: &Diff) -> Html {
    let (added, removed) = (format!("<ins>+{}</ins>", diff.added), format!("<del>−{}</del>", diff.removed));
    let figures = match diff.change {
        Change::Edited => format!("{added} {removed}"),
        Change::Created => format!("new file {added}"),
        Change::Written => format!("{} written", diff.added.of("line")),
        Change::EveryOccurrence => format!("{added} {removed} at every occurrence"),
        Change::Deleted => "<del>deleted</del>".into(),
        Change::Moved => "moved".into(),
        Change::Emptied => "<del>left empty</del>".into(),
    };
    Html(format!("<span class=\"stat\">{figures}</span>"))
}

fn code(text: &str, language: &str) -> Html {
    Html(format!("<pre>{}</pre>", highlight::code(inert(text).trim_end(), language)))
}

fn prose(text: &str) -> Html {
    Html(format!("<div class=\"prose\">{}</div>", text.markdown()))
}

/// Renders the events of one stretch.
pub struct Reader<'a> {
    session: &'a Session,
    conversation: &'a Conversation,
    focus: Option<Focus>,
    /// By the id of their call.
    results: HashMap<&'a str, &'a Event>,
}

pub struct Rendered {
    pub html: Html,
    pub is_focus: bool,
}

impl<'a> Reader<'a> {
    /// Also returns the events that stand by themselves: all but the results whose call is there.
    pub fn new(session: &'a Session, conversation: &'a Conversation, focus: Option<Focus>) -> (Self, Vec<&'a Event>) {
        let (mut calls, mut results, mut standalone) = (HashSet::new(), HashMap::new(), Vec::new());
        for event in conversation.events.iter().chain(&conversation.later_results) {
            match &event.body {
                Body::ToolResult { call, .. } if calls.remove(call) => drop(results.insert(call.as_str(), event)),
                body => {
                    calls.extend(if let Body::ToolCall(call) = body { Some(&call.id) } else { None });
                    standalone.push(event);
                }
            }
        }
        (Self { session, conversation, focus, results }, standalone)
    }

    fn focus_on(&self, event: &Event) -> Option<Focus> {
        self.focus.filter(|focus| focus.id == event.id)
    }

    fn excerpt(&self, event: &Event, text: &str, bytes: usize, render: impl Fn(&str) -> Html) -> Excerpt {
        let shown = self.focus_on(event).map_or_else(
            || head(text, bytes),
            |focus| head(&text[text.floor_char_boundary(focus.at.saturating_sub(FOCUS_BYTES / 2))..], FOCUS_BYTES),
        );
        Excerpt { id: event.id, html: render(shown), is_cut: shown.len() < text.len() }
    }

    fn prose(&self, event: &Event, text: &str) -> Excerpt {
        self.excerpt(event, text, MESSAGE_BYTES, prose)
    }

    fn code(&self, event: &Event, text: &str, language: &str) -> Excerpt {
        self.excerpt(event, text, OUTPUT_BYTES, |text| code(text, language))
    }

    fn relative(&self, path: &str) -> String {
        within(path, &self.session.cwd).or_else(|| within(path, &self.session.project)).unwrap_or(path).into()
    }

    fn with_result(&self, mut step: Step, result: Option<&Event>) -> Step {
        let Some(event @ Event { body: Body::ToolResult { text, outcome, .. }, .. }) = result else {
            step.badge = (!step.diffs.is_empty()).then_some(("partial", "no result recorded"));
            return step;
        };
        step.badge = match outcome {
            Outcome::Ok => None,
            Outcome::Running => Some(("question", "sent to the background")),
            Outcome::Invalid => Some(("bad", "not run")),
            Outcome::Failed | Outcome::Refused => Some(("bad", outcome.as_str())),
        };
        let only_confirms = !step.diffs.is_empty() && *outcome == Outcome::Ok && self.focus_on(event).is_none();
        step.output = (!text.trim().is_empty() && !only_confirms).then(|| self.code(event, text, ""));
        step.is_open &= *outcome == Outcome::Ok;
        step
    }

    fn diffs(&self, event: &Event, call: &ToolCall, extent: Extent) -> Vec<Diff> {
        let applied = |event: &Event| self.conversation.details.get(&event.id)?.applied.as_ref();
        let reported: Option<&Applied> = self.results.get(call.id.as_str()).and_then(|result| applied(result));
        Diff::of_call(call, reported.or(applied(event)), extent, |path| self.relative(path))
    }

    fn call(&self, event: &Event, call: &ToolCall) -> Step {
        let diffs = self.diffs(event, call, Extent::Brief);
        let whole_input = || (!call.text.is_empty()).then(|| self.code(event, &call.text, ""));
        let (subject, input) = match (call.command(), call.effects.first()) {
            (Some(command), _) => (command.to_owned(), Some(self.code(event, command, "sh"))),
            _ if diffs.len() == 1 => (diffs[0].path.clone(), None),
            _ if diffs.len() > 1 => {
                let names: Vec<&str> = diffs.iter().map(|diff| diff.path.name()).collect();
                (format!("{}: {}", diffs.len().of("file"), names.join(", ")), None)
            }
            (_, Some(Effect::Read { path })) => (self.relative(path), whole_input()),
            (_, Some(Effect::Plan { text })) => {
                (text.trim_start_matches(['#', ' ']).into(), Some(self.prose(event, text)))
            }
            (_, Some(Effect::Search { pattern })) => (pattern.clone(), whole_input()),
            _ => (head(&call.text, 1000).into(), whole_input()),
        };
        let omits_input = !diffs.is_empty() || call.command().is_some_and(|command| command != call.text);
        let step = Step {
            raw_input: self.focus_on(event).filter(|_| omits_input).and_then(|_| whole_input()),
            is_open: (1..=OPEN_DIFF_LINES).contains(&diffs.iter().map(|diff| diff.lines.len()).sum()),
            diffs,
            ..Step::new("tool", &call.name, &subject, input)
        };
        self.with_result(step, self.results.get(call.id.as_str()).copied())
    }

    fn content(&self, event: &Event) -> Option<Content> {
        let folded = |class, name: &str, text: &str| {
            let subject = head(text, 400).replace("**", "");
            Content::Step(Step::new(class, name, &subject, Some(self.prose(event, text))).into())
        };
        let mark = |label: &str| Content::Mark(label.into());
        Some(match &event.body {
            Body::Prompt { text, via: Via::Plan } => folded("note", "Approved plan", text),
            Body::Prompt { text, via } => Content::Message {
                class: "user",
                speaker: if *via == Via::Typed { "You".into() } else { format!("You · {via}") },
                text: self.excerpt(event, text, MESSAGE_BYTES, |text| text.as_typed()),
            },
            Body::Reply { text } if event.delegated => folded("note", "Reply", text),
            Body::Reply { text } => {
                Content::Message { class: "agent", speaker: self.session.agent.clone(), text: self.prose(event, text) }
            }
            Body::Thinking { text } => folded("thinking", "Thinking", text),
            Body::Note { kind: kind @ (NoteKind::Shell | NoteKind::Machine), text } => Content::Step(
                Step::new("note", kind.as_str(), head(text, 400), Some(self.code(event, text, ""))).into(),
            ),
            Body::Note { kind, text } => folded("note", kind.as_str(), text),
            Body::ToolCall(call) => Content::Step(self.call(event, call).into()),
            Body::ToolResult { text, .. } => {
                Content::Step(self.with_result(Step::new("tool", "Result", head(text, 400), None), Some(event)).into())
            }
            Body::Mark { mark: Mark::Interrupted } => mark("Interrupted"),
            Body::Mark { mark: Mark::Cleared } => mark("Context cleared"),
            Body::Mark { mark: Mark::ApiError } => mark("The model could not be reached"),
            Body::Withdrawn { since } => mark(&format!("You took back the turns since {}", since.clock())),
            Body::Mark { mark: Mark::Programmatic } | Body::Usage { .. } | Body::Action(_) => return None,
        })
    }

    pub fn row(&self, event: &Event) -> Option<Rendered> {
        let content = self.content(event)?;
        let output = if let Content::Step(step) = &content { step.output.as_ref() } else { None };
        let is_focus =
            self.focus.is_some_and(|focus| focus.id == event.id || output.is_some_and(|it| it.id == focus.id));
        Some(Rendered { html: Html::of(Row { event, content, is_focus }), is_focus })
    }

    /// All of an event, with nothing cut.
    pub fn whole(&self, event: &Event) -> Html {
        match &event.body {
            Body::ToolCall(call) if call.command().is_none() && call.edited().next().is_some() => {
                Html::of(Diffs { call: event.id, diffs: &self.diffs(event, call, Extent::Whole), names_files: true })
            }
            body => code(body.block().map_or("", |(_, text)| text), ""),
        }
    }
}
