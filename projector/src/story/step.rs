//! One event, cut down. A tool's result is part of its call.

use std::sync::Arc;

use backstory_ingest::shell::{self, Command, Verdict};
use backstory_schemas::event::{Body, Effect, Event, Mark, NoteKind, Outcome, ToolCall, Via};
use backstory_schemas::record::Origin;
use backstory_schemas::text::{head, tail};
use backstory_schemas::{Id, Time, hash};
use lazy_regex::regex;

use super::change::Change;
use super::errors::{self, ErrorLine};
use super::red_tests;
use super::tree::{self, TreeAct};

const PROMPT_BYTES: usize = 12_000;
const REPLY_BYTES: usize = 3000;
const REPLY_END_BYTES: usize = 1000;
const COMMAND_BYTES: usize = 500;
/// Of a tool's output, this much of each end is read.
const OUTPUT_BYTES: usize = 4000;

#[derive(Clone)]
pub struct Step {
    /// Of the event's block.
    pub id: Id,
    pub time: Time,
    pub delegated: bool,
    /// Empty if none was checked out.
    pub branch: Arc<str>,
    pub kind: StepKind,
}

#[derive(Clone)]
pub enum StepKind {
    Prompt {
        text: Box<str>,
        via: Via,
    },
    /// Of a long reply, `text` is the start and the end.
    Reply {
        text: Box<str>,
    },
    Call {
        call: u64,
        acts: Box<[Act]>,
        result: Option<CallResult>,
    },
    Note {
        kind: NoteKind,
        text: Box<str>,
    },
    Mark(Mark),
}

#[derive(Clone, Copy)]
pub struct CallResult {
    pub time: Time,
    pub outcome: Outcome,
}

#[derive(Clone)]
pub enum Act {
    Read(Box<str>),
    Edit(Change),
    Run(Box<Run>),
    Search(Box<str>),
    /// The questions and their options, a line each.
    Ask(Box<str>),
    Plan(Box<str>),
}

/// A call of the shell. All but `line`, `parsed` and `tree_acts` is filled in by its result.
#[derive(Clone)]
pub struct Run {
    /// The start of the command line.
    pub line: Box<str>,
    parsed: shell::Line,
    /// Each with the index of its command.
    tree_acts: Vec<(usize, TreeAct)>,
    pub outcome: Option<Outcome>,
    verdicts: Vec<Verdict>,
    pub errors: Box<[ErrorLine]>,
    /// The tests that a check among its commands reports as failed.
    pub red_tests: Vec<Box<str>>,
    /// The commits that its output announces.
    pub commits: Vec<Announced>,
    /// The address of the pull request that it opened.
    pub pull_request: Option<String>,
}

#[derive(Clone)]
pub struct Announced {
    pub hash: String,
    pub subject: String,
}

/// The start and the end of a text that is longer than both together.
fn ends(text: &str, start: usize, end: usize) -> Box<str> {
    let text = text.trim();
    if text.len() <= start + end {
        text.into()
    } else {
        format!("{}\n\n…{}", head(text, start), tail(text, end)).into()
    }
}

/// What [`Step::answer`] reads of a tool's output.
pub(super) fn output_ends(output: &str) -> Box<str> {
    ends(output, OUTPUT_BYTES, OUTPUT_BYTES)
}

impl Step {
    pub(super) fn of(origin: &Origin, branch: &Arc<str>, event: &Event) -> Option<Self> {
        let kind = match &event.body {
            Body::Prompt { text, via } if !event.delegated => {
                StepKind::Prompt { text: ends(text, PROMPT_BYTES, 1000), via: *via }
            }
            Body::Reply { text } if !event.delegated && !text.trim().is_empty() => {
                StepKind::Reply { text: ends(text, REPLY_BYTES, REPLY_END_BYTES) }
            }
            Body::ToolCall(call) => StepKind::Call { call: hash([&call.id]), acts: acts(call, origin), result: None },
            Body::Note { kind: kind @ (NoteKind::Title | NoteKind::Recap | NoteKind::PullRequest), text } => {
                StepKind::Note { kind: *kind, text: head(text, REPLY_BYTES).into() }
            }
            Body::Mark { mark } if !event.delegated => StepKind::Mark(*mark),
            _ => return None,
        };
        Some(Self { id: event.id, time: event.time, delegated: event.delegated, branch: branch.clone(), kind })
    }

    /// Gives a call its result.
    pub(super) fn answer(&mut self, answer: CallResult, output: &str) {
        let StepKind::Call { acts, result, .. } = &mut self.kind else { return };
        *result = Some(answer);
        for act in acts {
            if let Act::Run(run) = act {
                run.finish(answer.outcome, &output_ends(output));
            }
        }
    }

    pub fn result(&self) -> Option<CallResult> {
        if let StepKind::Call { result, .. } = self.kind { result } else { None }
    }

    /// For a call, when its result came.
    pub fn ended(&self) -> Time {
        self.result().map_or(self.time, |result| result.time.max(self.time))
    }

    /// False for a call that is known to have failed, or not to have been let run.
    pub fn took_effect(&self) -> bool {
        self.result().is_none_or(|result| result.outcome == Outcome::Ok)
    }

    pub fn acts(&self) -> &[Act] {
        if let StepKind::Call { acts, .. } = &self.kind { acts } else { &[] }
    }

    pub fn run(&self) -> Option<&Run> {
        self.acts().iter().find_map(|act| if let Act::Run(run) = act { Some(&**run) } else { None })
    }

    pub fn command(&self) -> Option<&str> {
        self.run().map(|run| &*run.line)
    }

    /// The edits that took effect.
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        let acts = if self.took_effect() { self.acts() } else { &[] };
        acts.iter().filter_map(|act| if let Act::Edit(change) = act { Some(change) } else { None })
    }

    /// The paths of [`Self::changes`].
    pub fn edited(&self) -> impl Iterator<Item = &str> {
        self.changes().map(|change| &*change.path)
    }

    pub fn prompt(&self) -> Option<&str> {
        if let StepKind::Prompt { text, .. } = &self.kind { Some(text) } else { None }
    }

    pub fn reply(&self) -> Option<&str> {
        if let StepKind::Reply { text } = &self.kind { Some(text) } else { None }
    }

    pub fn note(&self, wanted: NoteKind) -> Option<&str> {
        match &self.kind {
            StepKind::Note { kind, text } if *kind == wanted => Some(text),
            _ => None,
        }
    }
}

fn acts(call: &ToolCall, origin: &Origin) -> Box<[Act]> {
    let act = |effect: &Effect| match effect {
        Effect::Read { path } => Act::Read(path.as_str().into()),
        Effect::Edit { path, old, new } => Act::Edit(Change::new(path, old, new)),
        Effect::Run { command } => Act::Run(Run::new(command.trim(), &origin.cwd).into()),
        Effect::Search { pattern } => Act::Search(head(pattern, 80).into()),
        Effect::Ask => Act::Ask(head(&call.text, REPLY_BYTES).into()),
        Effect::Plan { text } => Act::Plan(head(text.trim(), PROMPT_BYTES).into()),
    };
    call.effects.iter().map(act).collect()
}

impl Run {
    fn new(line: &str, cwd: &str) -> Self {
        let mut parsed = shell::Line::parse(line);
        let tree_acts = tree::acts(&parsed.commands, cwd);
        // Scripts and messages are the bulk of a line, and nothing reads them again.
        for command in &mut parsed.commands {
            command.document = String::new();
            for word in command.words.iter_mut().chain(&mut command.typed).filter(|word| word.len() > COMMAND_BYTES) {
                *word = format!("{}…", head(word, COMMAND_BYTES));
            }
        }
        Self {
            line: head(line, COMMAND_BYTES).into(),
            verdicts: vec![Verdict::Unknown; parsed.commands.len()],
            parsed,
            tree_acts,
            outcome: None,
            errors: Box::default(),
            red_tests: Vec::new(),
            commits: Vec::new(),
            pull_request: None,
        }
    }

    fn finish(&mut self, outcome: Outcome, output: &str) {
        self.outcome = Some(outcome);
        self.verdicts = self.parsed.verdicts(outcome, output);
        if !matches!(outcome, Outcome::Ok | Outcome::Failed) {
            return;
        }
        self.errors = errors::of_run(output, outcome == Outcome::Failed, &self.verdicts).into();
        if self.commands().any(|(command, verdict)| command.is_check() && verdict != Verdict::Passed) {
            self.red_tests = red_tests::find(output);
        }
        if self.tries_to_commit() {
            let announcement =
                regex!(r"(?m)^\[(?:detached HEAD|[[:graph:]]+)(?: \([a-z-]+\))? ([0-9a-f]{7,40})\] (.*)$");
            let announced =
                |found: regex::Captures| Announced { hash: found[1].into(), subject: found[2].trim().into() };
            self.commits = announcement.captures_iter(output).map(announced).collect();
        }
        // A push prints such an address too, of a page that would open one.
        if self.commands().any(|(command, _)| command.words.get(2).is_some_and(|word| word == "create")) {
            let address = regex!(r"(?m)^https://[[:graph:]]+/(?:pull|merge_requests)/[0-9]+$");
            self.pull_request = address.find(output).map(|found| found.as_str().into());
        }
    }

    /// Each simple command, with what is proven of it.
    pub fn commands(&self) -> impl Iterator<Item = (&Command, Verdict)> {
        self.parsed.commands.iter().zip(self.verdicts.iter().copied())
    }

    /// Each with the verdict of its command.
    pub fn tree_acts(&self) -> impl Iterator<Item = (&TreeAct, Verdict)> {
        self.tree_acts.iter().map(|(command, act)| (act, self.verdicts[*command]))
    }

    fn tries_to_commit(&self) -> bool {
        self.tree_acts().any(|(act, _)| matches!(act, TreeAct::Commit { .. } | TreeAct::Revert(_)))
    }

    /// Whether it commits, pushes or opens a pull request, and is not known to have failed at that.
    pub fn delivers(&self) -> bool {
        self.tree_acts().any(|(act, verdict)| {
            matches!(act, TreeAct::Commit { .. } | TreeAct::Publish)
                && !matches!(verdict, Verdict::Failed | Verdict::Skipped)
        })
    }
}
