//! Replays the log through the policy, each moment knowing only what came before it. It matches on words alone, and
//! takes every file to exist.

use std::sync::Arc;

use anyhow::Result;
use backstory_projector::sessions::{Project, SessionInfo};
use backstory_projector::story::errors;
use backstory_projector::tasks::StoredTask;
use backstory_schemas::event::{Body, Event, NoteKind, Outcome, ToolCall, Via};
use backstory_schemas::moment::{Answer, Backtest, BacktestReport, Occasion, Replayed};
use backstory_schemas::text::{self, line};
use backstory_schemas::{Time, hash};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::lore::Lore;
use super::past::Past;
use super::policy::{Cue, Policy, World};
use super::ready::Ready;
use super::state::State;
use crate::Memory;

struct Recorded<'a> {
    memory: &'a Memory,
    project: &'a Project,
}

impl World for Recorded<'_> {
    fn relative<'a>(&self, path: &'a str) -> Option<&'a str> {
        self.project.relative(path)
    }

    fn lines_written(&self, task: &StoredTask, file: &str) -> Vec<u32> {
        self.memory.lines_written(self.project, task, file)
    }
}

/// One session's replay.
struct Replay<'a> {
    policy: Policy<'a>,
    state: State,
    report: &'a mut BacktestReport,
    keep_answers: bool,
    request: String,
}

impl Replay<'_> {
    fn ask(&mut self, time: Time, occasion: Occasion, cue: Cue, shown: impl FnOnce() -> String) -> Answer {
        (self.policy.now, self.policy.horizon) = (time, time);
        let answer = self.policy.answer(&mut self.state, cue);
        self.report.tokens += answer.context.as_ref().map_or(0, |context| text::tokens(context.len()));
        if self.keep_answers && !answer.items.is_empty() {
            let (session, request) = (self.policy.session.into(), self.request.clone());
            self.report.said.push(Replayed { session, time, occasion, request, cue: shown(), answer: answer.clone() });
        }
        answer
    }

    /// `errors_met` holds the errors of earlier sessions, and gains this one's.
    fn run(&mut self, started: Time, events: &[Event], errors_met: &mut FxHashSet<u64>) {
        let (mut calls, mut own_errors, mut thinking) =
            (FxHashMap::<&str, &ToolCall>::default(), FxHashSet::default(), "");
        let (mut naming_files, mut edited) = (Vec::new(), Vec::new());
        let mut unheard: Option<&str> = None;
        let opening = self.ask(started, Occasion::SessionStart, Cue::Start { resumed: false }, String::new);
        self.report.starts.count(opening.context.is_some());
        naming_files.extend(opening.context.map(|context| (started, context)));
        for Event { time, body, .. } in events {
            match body {
                Body::Note { kind: NoteKind::Compaction, text } if text.len() > 500 => {
                    drop(self.ask(*time, Occasion::SessionStart, Cue::Start { resumed: false }, String::new));
                }
                Body::Prompt { text, via: Via::Typed | Via::Command | Via::Plan } => {
                    (self.request, unheard) = (line(text, 300), None);
                    let answer = self.ask(
                        *time,
                        Occasion::Prompt,
                        Cue::Prompt { text, heeded: true, cosines: Vec::new() },
                        || line(text, 500),
                    );
                    self.report.prompts.count(answer.context.is_some());

                    naming_files.extend(answer.context.map(|context| (*time, context)));
                }
                Body::Thinking { text } if !text.is_empty() => unheard = Some(text),
                Body::Reply { text } => unheard = unheard.or(Some(text)),
                Body::ToolCall(call) => {
                    calls.insert(&call.id, call);
                    edited.extend(
                        call.edited().filter_map(|path| self.policy.world.relative(path)).map(|file| (*time, file)),
                    );
                    let shown = || format!("{} {}", call.name, line(&call.text, 700));
                    let answer = self.ask(*time, Occasion::BeforeTool, Cue::Before { call, heeded: true }, shown);
                    self.report.tool_steps.count(!answer.items.is_empty());
                }
                Body::ToolResult { call, text: output, outcome } => {
                    let Some(call) = calls.get(call.as_str()) else { continue };
                    if let Some(text) = unheard.take() {
                        self.policy.hear(&mut self.state, text, &Vec::new());
                        thinking = text;
                    }
                    let failed = *outcome == Outcome::Failed;
                    let shown = || {
                        format!(
                            "thinking: {} | result: {}",
                            line(text::tail(thinking, 700), 700),
                            line(output, if failed { 400 } else { 60 })
                        )
                    };
                    let answer =
                        self.ask(*time, Occasion::AfterTool, Cue::After { call, heeded: true, output, failed }, shown);
                    self.report.tool_steps.hits += usize::from(!answer.items.is_empty());
                    let error = call
                        .command()
                        .and_then(|_| errors::find(output, failed).into_iter().next())
                        .map(|error| hash([&*error.signature]));
                    if error.is_some_and(|error| own_errors.insert(error) && errors_met.contains(&error)) {
                        self.report
                            .errors_back
                            .count(answer.items.iter().any(|item| item.reason.starts_with("the error")));
                    }
                }
                _ => {}
            }
        }
        errors_met.extend(own_errors);
        for (time, context) in
            naming_files.iter().filter(|(_, context)| context.contains("Files: ") && !edited.is_empty())
        {
            self.report.files_named.count(edited.iter().any(|(edit, file)| edit >= time && context.contains(file)));
        }
    }
}

impl Memory {
    pub fn backtest(&self, backtest: &Backtest) -> Result<BacktestReport> {
        let projects = match &backtest.project {
            Some(name) => vec![self.project_named(name)?],
            None => self.projections.sessions.projects().all().cloned().collect(),
        };
        let (settings, mut report) = (self.settings(), BacktestReport::default());
        for project in projects {
            let ready = Ready::default();
            let (all, toolbox) = (ready.past(self, &project)?, ready.toolbox(self, &project)?.unused());
            let mut errors_met = FxHashSet::default();
            report.tasks += all.cards.iter().filter(|card| !card.stored.task.shared).count();
            for session in project.sessions.iter().filter_map(|id| self.projections.sessions.get(id)) {
                let earlier: Vec<Arc<_>> =
                    all.cards.iter().filter(|card| card.stored.task.ended < session.ended).cloned().collect();
                let first_task = all.cards.iter().rfind(|card| card.stored.task.session == session.id);
                let policy = Policy {
                    settings: settings.config.recall_for(&session.agent),
                    tool_settings: &settings.config.tools,
                    past: &Past::of(earlier),
                    lore: &Lore::new(self.learnings_before(&project, session.started)),
                    toolbox: &toolbox,
                    world: &Recorded { memory: self, project: &project },
                    session: &session.id,
                    is_subagent: false,
                    branch: first_task.map_or(&session.branch, |card| &card.stored.task.branch),
                    planning: false,
                    now: session.started,
                    horizon: session.started,
                };
                report.sessions += 1;
                let mut replay = Replay {
                    policy,
                    state: State::default(),
                    report: &mut report,
                    keep_answers: backtest.transcript,
                    request: String::new(),
                };
                replay.run(session.started, &self.main_thread(&session), &mut errors_met);
            }
        }
        report.said.sort_by_key(|said| said.time);
        Ok(report)
    }

    /// A session's events in time order, with long results cut to what a hook would pass on.
    fn main_thread(&self, session: &SessionInfo) -> Vec<Event> {
        let snapshot = self.log.snapshot();
        let shorten = |(_, mut event): (_, Event)| {
            if let Body::ToolResult { text: output, .. } = &mut event.body
                && output.len() > 6000
            {
                *output = format!("{}\n{}", text::head(output, 3000), text::tail(output, 3000));
            }
            (!event.delegated).then_some(event)
        };
        let frames = self.projections.frames_of(&self.log, &snapshot, &session.id, snapshot.head).flatten();
        let mut events: Vec<Event> =
            frames.flat_map_iter(|frame| frame.events.into_iter().filter_map(shorten)).collect();
        events.sort_by_key(|event| event.time);
        events
    }
}
