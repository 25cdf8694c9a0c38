//! A learning or a tool, with the forms that change it.

use askama::Template;
use backstory_schemas::Id;
use backstory_schemas::learning::{Learning, LearningKind, Standing, Trigger, Voice};
use backstory_schemas::tool::ToolReport;

use super::App;
use super::format::{Number, Text, When, duration};
use super::html::Html;

pub const UNCHANGED: &str = "Nothing was changed.";

/// A field of the form that edits triggers. It holds those of one kind, one on each line.
pub struct TriggerField {
    pub name: &'static str,
    label: &'static str,
    pub make: fn(String) -> Trigger,
}

pub const TRIGGER_FIELDS: [TriggerField; 4] = [
    TriggerField { name: "commands", label: "Commands, such as npm install*", make: Trigger::Command },
    TriggerField { name: "paths", label: "Files, such as migrations/**", make: Trigger::Path },
    TriggerField { name: "phrases", label: "Words of a prompt or a thought", make: Trigger::Phrase },
    TriggerField { name: "errors", label: "Errors", make: Trigger::Error },
];

impl TriggerField {
    pub fn holds(&self, trigger: &Trigger) -> bool {
        (self.make)(trigger.text().into()) == *trigger
    }

    pub fn value(&self, triggers: &[Trigger]) -> String {
        triggers.iter().filter(|trigger| self.holds(trigger)).map(Trigger::text).collect::<Vec<_>>().join("\n")
    }
}

/// What a card shows besides the learning or tool.
#[derive(Default)]
pub struct Extras<'a> {
    /// What the user has just done to it.
    pub done: Option<&'a str>,
    /// Why it is put before the user.
    pub evidence: Html,
    pub lists_sources: bool,
}

struct Button {
    change: &'static str,
    label: &'static str,
    key: &'static str,
}

#[derive(Template)]
#[template(path = "learning.html")]
struct LearningCard<'a> {
    app: &'a App,
    learning: &'a Learning,
    extras: Extras<'a>,
}

impl LearningCard<'_> {
    fn whose(&self) -> String {
        match (self.learning.lesson.voice, &self.learning.author) {
            (Voice::User, Some(author)) => format!("yours, from {author}"),
            (Voice::User, None) => "yours".into(),
            (Voice::Said, _) => "you said it".into(),
            (Voice::Observed, _) => "observed".into(),
            (Voice::Agent, _) if self.learning.lesson.proposed => "proposed by a model".into(),
            (Voice::Agent, _) => "stored by an agent".into(),
            (Voice::Colleague, author) => format!("from {}", author.as_deref().unwrap_or("a colleague")),
        }
    }

    fn latest_block(&self) -> Option<Id> {
        let in_sessions = self.learning.sources.iter().filter(|source| source.session.is_some());
        in_sessions.filter_map(|source| Some((source.time, source.block?))).max().map(|(_, block)| block)
    }

    fn is_retirement(&self) -> bool {
        self.learning.lesson.kind == LearningKind::Retirement
    }

    fn is_current(&self) -> bool {
        matches!(self.learning.standing, Standing::Active | Standing::Suggested)
    }

    /// The changes that apply now and need no form.
    fn buttons(&self) -> Vec<Button> {
        let (lesson, is_active) = (&self.learning.lesson, self.learning.standing == Standing::Active);
        let is_spent = self.is_retirement() && self.learning.standing == Standing::Superseded;
        let all = [
            (self.is_current() && lesson.voice != Voice::User, "approve", "Approve", "a"),
            (!self.is_current() && !is_spent, "approve", "Restore", "a"),
            (is_active && !lesson.golden, "pin", "Pin", "p"),
            (is_active && lesson.golden, "unpin", "Unpin", "p"),
            (is_active && lesson.guard, "unguard", "Stop guarding", "g"),
            (self.is_current(), "reject", "Reject", "r"),
        ];
        all.into_iter().filter(|button| button.0).map(|(_, change, label, key)| Button { change, label, key }).collect()
    }

    fn can_become_guard(&self) -> bool {
        self.is_current() && !self.learning.lesson.guard && !self.is_retirement()
    }

    /// An error's line is cut down before it is matched, so that field is offered only where there is one to correct.
    fn trigger_fields(&self) -> impl Iterator<Item = &TriggerField> {
        let is_offered =
            |field: &&TriggerField| field.name != "errors" || !field.value(&self.learning.lesson.triggers).is_empty();
        TRIGGER_FIELDS.iter().filter(is_offered)
    }
}

pub fn learning(app: &App, learning: &Learning) -> Html {
    learning_with(app, learning, Extras::default())
}

pub fn learning_with(app: &App, learning: &Learning, extras: Extras) -> Html {
    Html::of(LearningCard { app, learning, extras })
}

#[derive(Clone, Copy, PartialEq)]
pub enum ToolStanding {
    Registered,
    Proposed,
    Rejected,
}

#[derive(Template)]
#[template(path = "tool.html")]
struct ToolCard<'a> {
    app: &'a App,
    report: &'a ToolReport,
    standing: ToolStanding,
    done: Option<&'a str>,
}

pub fn tool(app: &App, report: &ToolReport) -> Html {
    let standing = if report.proposed_by.is_some() { ToolStanding::Proposed } else { ToolStanding::Registered };
    tool_with(app, report, standing, None)
}

/// `done` is what the user has just done to it.
pub fn tool_with(app: &App, report: &ToolReport, standing: ToolStanding, done: Option<&str>) -> Html {
    Html::of(ToolCard { app, report, standing, done })
}

#[derive(Template)]
#[template(path = "removed_tool.html")]
struct RemovedTool<'a> {
    key: &'a str,
}

/// What stands in the place of a tool that the user has just removed.
pub fn removed_tool(key: &str) -> Html {
    Html::of(RemovedTool { key })
}
