//! One event, cut down.

use backstory_ingest::shell;
use backstory_schemas::event::{Body, Effect, Event, Mark, NoteKind, Outcome, ToolCall, Via};
use backstory_schemas::record::{Action, Origin};
use backstory_schemas::task::Summary;
use backstory_schemas::text::{head, tail};
use backstory_schemas::{Id, Time, hash};

use super::errors::{self, ErrorLine};
use super::notes::{self, Note};
use super::prose::pattern;

const PROMPT_BYTES: usize = 12_000;
const REPLY_BYTES: usize = 1600;
const REPLY_END_BYTES: usize = 500;
const COMMAND_BYTES: usize = 500;

#[derive(Clone)]
pub struct Step {
    /// Of the event's block.
    pub id: Id,
    pub time: Time,
    pub delegated: bool,
    pub kind: StepKind,
}

#[derive(Clone)]
pub enum StepKind {
    Prompt {
        text: Box<str>,
        via: Via,
        branch: Box<str>,
    },
    Thought {
        notes: Box<[Note]>,
    },
    /// Of a long reply, `text` is the start and the end.
    Reply {
        text: Box<str>,
        notes: Box<[Note]>,
    },
    Call {
        call: u64,
        acts: Box<[Act]>,
    },
    /// `made` holds the commit hashes and pull request addresses that the output announces.
    Result {
        call: u64,
        outcome: Outcome,
        errors: Box<[ErrorLine]>,
        made: Box<[String]>,
    },
    Note {
        kind: NoteKind,
        text: Box<str>,
    },
    Mark(Mark),
    Summary {
        task: Id,
        through: Time,
        summary: Box<Summary>,
    },
}

#[derive(Clone)]
pub enum Act {
    Read(Box<str>),
    Edit(Box<str>),
    Run(Box<str>),
    Search(Box<str>),
    Ask,
    Plan(Box<str>),
}

fn ends(text: &str, start: usize, end: usize) -> Box<str> {
    let text = text.trim();
    if text.len() <= start + end {
        text.into()
    } else {
        format!("{}\n\n…{}", head(text, start), tail(text, end)).into()
    }
}

impl Step {
    pub(super) fn of(origin: &Origin, event: &Event) -> Option<Self> {
        let kind = match &event.body {
            Body::Prompt { text, via } if !event.delegated => {
                // Clients write this outside git, and when no branch is checked out.
                let branch = if origin.branch == "HEAD" { "" } else { &origin.branch };
                StepKind::Prompt { text: ends(text, PROMPT_BYTES, 1000), via: *via, branch: branch.into() }
            }
            Body::Thinking { text } if !event.delegated => {
                StepKind::Thought { notes: Some(notes::find(text)).filter(|notes| !notes.is_empty())?.into() }
            }
            Body::Reply { text } if !event.delegated && !text.trim().is_empty() => {
                StepKind::Reply { text: ends(text, REPLY_BYTES, REPLY_END_BYTES), notes: notes::find(text).into() }
            }
            Body::ToolCall(call) => StepKind::Call { call: hash([&call.id]), acts: acts(call) },
            Body::ToolResult { call, text, outcome } => {
                let ran = *outcome != Outcome::Invalid;
                let errors = errors::find(if ran { text } else { "" }, *outcome == Outcome::Failed).into();
                StepKind::Result { call: hash([call]), outcome: *outcome, errors, made: made(text) }
            }
            Body::Note { kind: kind @ (NoteKind::Title | NoteKind::Recap | NoteKind::PullRequest), text } => {
                StepKind::Note { kind: *kind, text: head(text, REPLY_BYTES).into() }
            }
            Body::Mark { mark } if !event.delegated && *mark != Mark::Programmatic => StepKind::Mark(*mark),
            Body::Action(action) => match &**action {
                Action::Summarized { task, through, summary: Some(summary), .. } => {
                    StepKind::Summary { task: *task, through: *through, summary: summary.clone().into() }
                }
                _ => return None,
            },
            _ => return None,
        };
        Some(Self { id: event.id, time: event.time, delegated: event.delegated, kind })
    }

    pub fn acts(&self) -> &[Act] {
        if let StepKind::Call { acts, .. } = &self.kind { acts } else { &[] }
    }

    pub fn command(&self) -> Option<&str> {
        self.acts().iter().find_map(|act| if let Act::Run(command) = act { Some(&**command) } else { None })
    }

    pub fn edited(&self) -> impl Iterator<Item = &str> {
        self.acts().iter().filter_map(|act| if let Act::Edit(path) = act { Some(&**path) } else { None })
    }

    pub fn notes(&self) -> &[Note] {
        if let StepKind::Thought { notes } | StepKind::Reply { notes, .. } = &self.kind { notes } else { &[] }
    }
}

fn acts(call: &ToolCall) -> Box<[Act]> {
    let act = |effect: &Effect| match effect {
        Effect::Read { path } => Act::Read(path.as_str().into()),
        Effect::Edit { path, .. } => Act::Edit(path.as_str().into()),
        Effect::Run { command } => Act::Run(head(command.trim(), COMMAND_BYTES).into()),
        Effect::Search { pattern } => Act::Search(head(pattern, 80).into()),
        Effect::Ask => Act::Ask,
        Effect::Plan { text } => Act::Plan(head(text.trim(), PROMPT_BYTES).into()),
    };
    call.effects.iter().map(act).collect()
}

fn made(output: &str) -> Box<[String]> {
    let announcement = pattern!(
        r"(?m-u)^\[[[:graph:]]+ (?:\([a-z-]+\) )?([0-9a-f]{7,40})\] |^(https://[[:graph:]]+/(?:pull|merge_requests)/\d+)$"
    );
    // Commits and pull requests are announced in a few lines, unlike listings that only mention them.
    let found = (output.len() < 4000 && output.contains(['[', '/'])).then(|| announcement.captures_iter(output));
    found
        .into_iter()
        .flatten()
        .filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str().to_owned()))
        .take(4)
        .collect()
}

fn runs_git(command: &str, verb: &str) -> bool {
    let is_it = |words: &Vec<String>| words[0] == "git" && words.iter().take(5).any(|word| word == verb);
    command.contains(verb) && shell::commands(command).iter().any(is_it)
}

pub fn is_commit(command: &str) -> bool {
    runs_git(command, "commit")
}

pub fn is_push(command: &str) -> bool {
    runs_git(command, "push") || command.contains("gh pr create")
}
