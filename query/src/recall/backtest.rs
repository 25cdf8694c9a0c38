//! Replays the log through the policy, each moment knowing only what came before it. It matches on words alone, and
//! takes every file to exist.

use std::sync::Arc;

use anyhow::Result;
use backstory_projector::sessions::{Project, SessionInfo};
use backstory_projector::story::errors;
use backstory_projector::traps::ShellUse;
use backstory_schemas::event::{Body, Event, NoteKind, Outcome, ToolCall, Via};
use backstory_schemas::learning::Trigger;
use backstory_schemas::moment::{Answer, Backtest, BacktestReport, Ground, Occasion, Replayed};
use backstory_schemas::text::{self, file_name, line};
use backstory_schemas::{Id, Time};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::cache::ProjectCache;
use super::learning_index::LearningIndex;
use super::policy::{Policy, Situation, World};
use super::state::State;
use super::task_index::{IndexedTask, TaskIndex};
use crate::Memory;

/// A compaction's summary is longer than the line that only announces one.
const MIN_SUMMARY_BYTES: usize = 500;
/// Of an opening's files, this many are scored.
const FILES_SCORED: usize = 5;
/// Each project is asked this many of the requests of the others.
const FOREIGN_PROMPTS: usize = 50;

struct Recorded<'a>(&'a Project);

impl World for Recorded<'_> {
    fn relative<'a>(&self, path: &'a str) -> Option<&'a str> {
        self.0.relative(path)
    }
}

/// One session's replay.
struct Replay<'a> {
    policy: Policy<'a>,
    state: State,
    report: &'a mut BacktestReport,
    keep_answers: bool,
    /// What the user last asked, and what they asked first.
    request: String,
    first_request: Option<&'a str>,
    /// What was said at the first prompt, and then at the start.
    opening: String,
    /// The traps that the start named.
    warned: FxHashSet<Id>,
    /// The calls at which an error was answered.
    answered_calls: FxHashSet<Id>,
}

impl<'a> Replay<'a> {
    fn ask(&mut self, time: Time, occasion: Occasion, situation: Situation, shown: impl FnOnce() -> String) -> Answer {
        (self.policy.now, self.policy.horizon) = (time, time);
        let answer = self.policy.answer(&mut self.state, situation);
        self.report.tokens += answer.context.as_ref().map_or(0, |context| text::tokens(context.len()));
        if self.keep_answers && !answer.items.is_empty() {
            let (session, request) = (self.policy.session.into(), self.request.clone());
            self.report.said.push(Replayed { session, time, occasion, request, cue: shown(), answer: answer.clone() });
        }
        answer
    }

    fn start(&mut self, time: Time) -> Answer {
        self.ask(time, Occasion::SessionStart, Situation::Start { resumed: false }, String::new)
    }

    fn prompt(&mut self, time: Time, text: &'a str) {
        self.request = line(text, 300);
        let situation = Situation::Prompt { text, heeded: true, cosines: Vec::new() };
        let answer = self.ask(time, Occasion::Prompt, situation, || line(text, 700));
        self.report.prompts.count(answer.context.is_some());
        if self.first_request.is_none() {
            self.first_request = Some(text);
            self.opening.insert_str(0, &answer.context.unwrap_or_default());
        }
    }

    /// `errors_met` holds the errors of earlier sessions, and gains this one's.
    fn run(&mut self, started: Time, events: &'a [Event], errors_met: &mut FxHashSet<Box<str>>) {
        let (mut calls, mut own_errors) = (FxHashMap::<&str, (Id, &ToolCall)>::default(), FxHashSet::default());
        let (mut unheard, mut thinking): (Option<&str>, _) = (None, "");
        let start = self.start(started);
        self.report.starts.count(start.context.is_some());
        self.warned =
            start.items.iter().filter(|item| item.ground == Ground::RecurringTrap).map(|item| item.id).collect();
        self.opening = start.context.unwrap_or_default();
        for Event { id, time, body, .. } in events {
            match body {
                Body::Note { kind: NoteKind::Compaction, text } if text.len() > MIN_SUMMARY_BYTES => {
                    drop(self.start(*time))
                }
                Body::Prompt { text, via: Via::Typed | Via::Command | Via::Plan } => {
                    unheard = None;
                    self.prompt(*time, text);
                }
                Body::Thinking { text } if !text.is_empty() => unheard = Some(text),
                Body::Reply { text } => unheard = unheard.or(Some(text)),
                Body::ToolCall(call) => {
                    calls.insert(&call.id, (*id, call));
                    let shown = || format!("{} {}", call.name, line(&call.text, 700));
                    let answer = self.ask(*time, Occasion::BeforeTool, Situation::Before { call, heeded: true }, shown);
                    self.report.tool_steps.count(!answer.items.is_empty());
                }
                Body::ToolResult { call, text: output, outcome } => {
                    let Some(&(call_id, call)) = calls.get(call.as_str()) else { continue };
                    if let Some(text) = unheard.take() {
                        self.policy.hear(&mut self.state, text, &Vec::new());
                        thinking = text;
                    }
                    let failed = *outcome == Outcome::Failed;
                    let shown = || {
                        let (thought, asked) = (line(text::tail(thinking, 500), 500), line(&call.text, 300));
                        format!("thinking: {thought} | call: {asked} | result: {}", line(text::tail(output, 600), 600))
                    };
                    let situation = Situation::After { call, heeded: true, output, failed };
                    let answer = self.ask(*time, Occasion::AfterTool, situation, shown);
                    self.report.tool_steps.hits += usize::from(!answer.items.is_empty());
                    let has = |ground| answer.items.iter().any(|item| item.ground == ground);
                    self.report.red_tests += usize::from(has(Ground::RedTest));
                    self.answered_calls.extend(has(Ground::Error).then_some(call_id));
                    let error = call.command().and_then(|_| errors::find(output, failed).into_iter().next());
                    if let Some(error) = error.filter(|error| own_errors.insert(error.signature.clone())) {
                        let tally = match errors_met.contains(&error.signature) {
                            true => &mut self.report.errors_back,
                            false => &mut self.report.new_errors,
                        };
                        tally.count(has(Ground::Error) || has(Ground::RedTest));
                    }
                }
                _ => {}
            }
        }
        errors_met.extend(own_errors);
    }

    /// Counts the known traps that the session ran into, and the warnings that it got.
    fn score_traps(&mut self, used: Option<&ShellUse>) {
        let stumbles = used.map_or(&[][..], |used| &used.stumbles);
        let is_trap = |triggers: &[Trigger]| triggers.iter().any(|trigger| matches!(trigger, Trigger::Error(_)));
        for learning in self.policy.learnings.learnings.iter().filter(|learning| is_trap(&learning.lesson.triggers)) {
            let mut met =
                stumbles.iter().filter(|stumble| learning.lesson.subject.as_ref() == Some(&stumble.key)).peekable();
            let was_warned = self.warned.contains(&learning.id);
            if was_warned {
                self.report.warnings_met.count(met.peek().is_some());
            }
            if met.peek().is_some() {
                self.report.traps_warned.count(was_warned);
                self.report.traps_answered.count(met.any(|stumble| self.answered_calls.contains(&stumble.block)));
            }
        }
    }

    /// Counts whether the first files that the opening named were then edited, beyond those that the request named.
    fn score_files(&mut self, events: &[Event]) {
        let request = self.first_request.unwrap_or_default();
        let earlier = self.policy.tasks.tasks.iter().filter(|task| task.stored.task.session != self.policy.session);
        let known = earlier.flat_map(|task| &task.stored.task.files).filter(|file| !request.contains(file_name(file)));
        let known: FxHashSet<&str> = known.map(String::as_str).collect();
        let calls =
            events.iter().filter_map(|event| if let Body::ToolCall(call) = &event.body { Some(call) } else { None });
        let edited = calls.flat_map(ToolCall::edited).filter_map(|path| self.policy.world.relative(path));
        let wanted: FxHashSet<&str> = edited.filter(|file| known.contains(file)).collect();
        if wanted.is_empty() {
            return;
        }
        let mut seen = FxHashSet::default();
        let named = self.opening.split([' ', '\n']).map(|word| word.trim_end_matches([',', '.', ';']));
        let first = named.filter(|word| known.contains(word) && seen.insert(*word)).take(FILES_SCORED);
        let hits = first.filter(|file| wanted.contains(file)).count();
        self.report.files_named.count(hits > 0);
        self.report.files_found.hits += hits;
        self.report.files_found.of += wanted.len().min(FILES_SCORED);
    }
}

impl Memory {
    pub fn backtest(&self, backtest: &Backtest) -> Result<BacktestReport> {
        let projects = match &backtest.project {
            Some(name) => vec![self.project_named(name)?],
            None => self.projections.sessions.projects().all().cloned().collect(),
        };
        let mut report = BacktestReport::default();
        for project in projects {
            self.replay_project(&project, backtest.transcript, &mut report)?;
        }
        report.said.sort_by_key(|said| said.time);
        Ok(report)
    }

    fn replay_project(&self, project: &Project, keep_answers: bool, report: &mut BacktestReport) -> Result<()> {
        let (settings, cache, mut errors_met) = (self.settings(), ProjectCache::default(), FxHashSet::default());
        let (tasks, traps) = (cache.tasks.get(self, project)?, cache.traps.get(self, project)?);
        let (toolbox, learnings) = (cache.toolbox.get(self, project)?.unused(), cache.learnings.get(self, project)?);
        let today = Policy {
            settings: &settings.config.recall,
            tool_settings: &settings.config.tools,
            tasks: &tasks,
            learnings: &learnings,
            traps: &traps,
            toolbox: &toolbox,
            world: &Recorded(project),
            session: "",
            is_subagent: false,
            runs_cli: true,
            branch: "",
            planning: false,
            now: Time::now(),
            horizon: Time(i64::MAX),
        };
        report.tasks += tasks.tasks.iter().filter(|task| !task.stored.task.shared).count();
        for session in project.sessions.iter().filter_map(|id| self.projections.sessions.get(id)) {
            let earlier: Vec<Arc<IndexedTask>> =
                tasks.tasks.iter().filter(|task| task.stored.task.ended < session.ended).cloned().collect();
            let first_task = tasks.tasks.iter().rfind(|task| task.stored.task.session == session.id);
            let had_ended = |used: &ShellUse| {
                self.projections.sessions.get(&used.session).is_some_and(|other| other.ended < session.started)
            };
            let policy = Policy {
                settings: settings.config.recall_for(&session.agent),
                tasks: &TaskIndex::of(earlier),
                learnings: &LearningIndex::new(self.learnings_before(project, session.started)),
                traps: &traps.only(had_ended),
                session: &session.id,
                branch: first_task.map_or(&session.branch, |task| &task.stored.task.branch),
                ..today
            };
            let events = self.main_thread(&session);
            let mut replay = Replay {
                policy,
                state: State::default(),
                report,
                keep_answers,
                request: String::new(),
                first_request: None,
                opening: String::new(),
                warned: FxHashSet::default(),
                answered_calls: FxHashSet::default(),
            };
            replay.run(session.started, &events, &mut errors_met);
            replay.score_traps(
                self.projections.traps.of_sessions(std::slice::from_ref(&session.id))?.first().map(|used| &**used),
            );
            replay.score_files(&events);
            report.sessions += 1;
        }
        for text in self.foreign_prompts(project)?.iter().filter(|_| !tasks.tasks.is_empty()) {
            let mut state = State { started: true, ..State::default() };
            let answer = today.answer(&mut state, Situation::Prompt { text, heeded: true, cosines: Vec::new() });
            report.foreign_prompts.count(answer.context.is_some());
        }
        Ok(())
    }

    /// The latest requests of the other projects, on which this one should have nothing to say.
    fn foreign_prompts(&self, project: &Project) -> Result<Vec<String>> {
        let projects = self.projections.sessions.projects();
        let others: Vec<String> = projects
            .all()
            .filter(|other| other.root != project.root)
            .flat_map(|other| other.sessions.clone())
            .collect();
        let mut prompts = Vec::new();
        for (id, _) in self.projections.tasks.list(Some(&others), &Default::default(), FOREIGN_PROMPTS)? {
            prompts.extend(self.projections.tasks.get(id)?.map(|stored| stored.task.prompt));
        }
        Ok(prompts)
    }

    /// A session's events in time order, with long results cut to what a hook would pass on.
    fn main_thread(&self, session: &SessionInfo) -> Vec<Event> {
        let snapshot = self.log.snapshot();
        let shorten = |(_, mut event): (_, Event)| {
            if let Body::ToolResult { text: output, .. } = &mut event.body
                && output.len() > 8000
            {
                *output = format!("{}\n{}", text::head(output, 4000), text::tail(output, 4000));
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
