//! The steps of one session, kept in order as its rows arrive.

use std::sync::Arc;

use backstory_schemas::event::{Body, Event, Mark, NoteKind};
use backstory_schemas::record::{Action, Origin, SELF};
use backstory_schemas::task::Summary;
use backstory_schemas::{Id, Time, hash};

use super::step::{CallResult, Step, StepKind, output_ends};
use super::turn::{self, Turn};

/// How many results are kept for calls that have not arrived.
const MAX_EARLY_RESULTS: usize = 64;

#[derive(Clone)]
pub struct Story {
    pub session: String,
    pub agent: String,
    pub steps: Vec<Step>,
    /// What an LLM wrote of its tasks, oldest first.
    pub summaries: Vec<Summarized>,
    /// Nothing before this time has changed since the story was last handed out.
    pub changed_from: Time,
    /// The spans of time whose turns the user took back.
    withdrawn: Vec<(Time, Time)>,
    early_results: Vec<EarlyResult>,
}

#[derive(Clone)]
pub struct Summarized {
    pub task: Id,
    /// When the task ended, as the LLM saw it.
    pub through: Time,
    pub summary: Summary,
}

/// A result whose call is not among the steps so far.
#[derive(Clone)]
struct EarlyResult {
    call: u64,
    result: CallResult,
    output: Box<str>,
}

impl Story {
    pub(super) fn new(session: &str) -> Self {
        Self {
            session: session.into(),
            agent: String::new(),
            steps: Vec::new(),
            summaries: Vec::new(),
            changed_from: Time(i64::MAX),
            withdrawn: Vec::new(),
            early_results: Vec::new(),
        }
    }

    /// A whole story at once, from the events of its rows in the order of the log.
    pub fn of_rows(session: &str, rows: &[(Origin, Vec<Event>)]) -> Self {
        let mut story = Self::new(session);
        rows.iter().for_each(|(origin, events)| story.add(Self::part(origin, events)));
        story.put_in_order();
        story
    }

    /// The part of a story that some events of one origin tell.
    pub(super) fn part<'a>(origin: &Origin, events: impl IntoIterator<Item = &'a Event>) -> Self {
        let mut part = Self::new(&origin.session);
        part.agent.extend((origin.agent != SELF).then_some(origin.agent.as_str()));
        // Clients write this outside git, and when no branch is checked out.
        let branch: Arc<str> = if origin.branch == "HEAD" { "" } else { &origin.branch }.into();
        for event in events {
            match &event.body {
                Body::ToolResult { call, text, outcome } => {
                    let (call, result) = (hash([call]), CallResult { time: event.time, outcome: *outcome });
                    match part.call(call) {
                        Some(step) => step.answer(result, text),
                        None => part.early_results.push(EarlyResult { call, result, output: output_ends(text) }),
                    }
                }
                Body::Withdrawn { since } => part.withdrawn.push((*since, event.time)),
                Body::Action(action) => {
                    if let Action::Summarized { task, through, summary: Some(summary), .. } = &**action {
                        part.summaries.push(Summarized { task: *task, through: *through, summary: summary.clone() });
                    }
                }
                _ => part.steps.extend(Step::of(origin, &branch, event)),
            }
        }
        part
    }

    pub(super) fn is_empty(&self) -> bool {
        self.steps.is_empty() && self.summaries.is_empty() && self.withdrawn.is_empty() && self.early_results.is_empty()
    }

    /// The call that a result with this id answers. Some relays give every call the same id: of calls that were made
    /// together, the first that still waits is then taken.
    fn call(&mut self, id: u64) -> Option<&mut Step> {
        let has_id = |step: &Step| matches!(step.kind, StepKind::Call { call, .. } if call == id);
        let latest = self.steps.iter().rposition(has_id)?;
        let waits = |step: &&Step| has_id(step) && step.result().is_none();
        let waiting = self.steps[..latest].iter().rev().take_while(waits).count();
        self.steps.get_mut(latest - waiting)
    }

    /// Adds a part that the log holds after all that was added before. [`Self::put_in_order`] must follow.
    pub(super) fn add(&mut self, mut part: Self) {
        if self.agent.is_empty() {
            self.agent = std::mem::take(&mut part.agent);
        }
        let mut for_earlier_calls = std::mem::take(&mut part.early_results);
        for_earlier_calls.retain(|early| match self.call(early.call) {
            Some(step) => {
                step.answer(early.result, &early.output);
                let time = step.time;
                self.changed_from = self.changed_from.min(time);
                false
            }
            None => true,
        });
        self.early_results.extend(for_earlier_calls);
        self.early_results
            .retain(|early| part.call(early.call).map(|step| step.answer(early.result, &early.output)).is_none());
        self.early_results.drain(..self.early_results.len().saturating_sub(MAX_EARLY_RESULTS));

        let times = part.steps.iter().map(|step| step.time);
        let times = times.chain(part.summaries.iter().map(|summarized| summarized.through));
        self.changed_from =
            times.chain(part.withdrawn.iter().map(|(since, _)| *since)).fold(self.changed_from, Time::min);
        let first_unchecked = if part.withdrawn.is_empty() { self.steps.len() } else { 0 };
        self.steps.append(&mut part.steps);
        self.summaries.append(&mut part.summaries);
        self.withdrawn.append(&mut part.withdrawn);
        // A session's title belongs to no turn.
        let is_withdrawn = |step: &mut Step| {
            !matches!(step.kind, StepKind::Note { kind: NoteKind::Title, .. })
                && self.withdrawn.iter().any(|(first, last)| (*first..=*last).contains(&step.time))
        };
        self.steps.extract_if(first_unchecked.., is_withdrawn).for_each(drop);
    }

    pub(super) fn put_in_order(&mut self) {
        let settled = self.steps.partition_point(|step| step.time < self.changed_from);
        self.steps[settled..].sort_by_key(|step| (step.time, step.delegated));
    }

    /// The turns that start at the step `first` or later.
    pub fn turns_from(&self, first: usize) -> Vec<Turn<'_>> {
        turn::split(&self.steps, first)
    }

    /// The indexes of the steps that open turns before the step `end`, latest first.
    pub fn turn_starts_before(&self, end: usize) -> impl Iterator<Item = usize> {
        (0..end).rev().filter(|&index| turn::opens(&self.steps[index]))
    }

    /// The starts of the turns that are at least `reach` turns before any change, latest first.
    pub fn starts_before_change(&self, reach: usize) -> impl Iterator<Item = usize> {
        let changed = self.steps.partition_point(|step| step.time < self.changed_from);
        // A start is known by its time in the tables, so it must not share that with the step before it.
        let is_distinct = |&start: &usize| start > 0 && self.steps[start - 1].time < self.steps[start].time;
        self.turn_starts_before(changed).skip(reach).filter(is_distinct)
    }

    /// Whether a program sent its only prompt.
    pub fn is_unattended(&self) -> bool {
        let after_prompt = self.steps.iter().skip_while(|step| !turn::opens(step)).nth(1);
        after_prompt.is_some_and(|step| matches!(step.kind, StepKind::Mark(Mark::Programmatic))) && self.has_one_turn()
    }

    pub fn has_one_turn(&self) -> bool {
        self.steps.iter().filter(|step| turn::opens(step)).take(2).count() == 1
    }
}
