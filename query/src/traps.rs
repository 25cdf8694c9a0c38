//! A project's traps over time: how often each recurs, what it has cost, and whether it has lapsed.

use std::cmp::Reverse;
use std::sync::Arc;

use anyhow::Result;
use backstory_ingest::shell;
use backstory_ingest::sources::habits::Instructions;
use backstory_projector::sessions::Project;
use backstory_projector::story::errors;
use backstory_projector::traps::{Ending, Fix, ShellUse, Stumble, TestFailure, forms};
use backstory_schemas::learning::{Learning, LearningFilter, LearningKind, Standing, Trigger};
use backstory_schemas::moment::Ground;
use backstory_schemas::trap::{ListTraps, Trap};
use backstory_schemas::{Id, Time};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Memory;

/// A trap is judged by this many of the latest sessions that used the shell. Looking further back makes warnings worse.
pub const RECENT_SESSIONS: usize = 10;
/// A session that was warned and then kept clear of a trap says little about whether the trap is still there, so this
/// many of them count as one.
const WARNED_PER_SESSION: usize = 3;
/// A test's last failure counts for this many sessions, unless one of them saw it pass.
const RED_FOR_SESSIONS: usize = 30;

/// How the shell commands of a project's sessions went.
#[derive(Clone, Default)]
pub struct TrapHistory {
    /// Oldest first.
    sessions: Vec<Arc<ShellUse>>,
    /// The traps that each of the latest sessions was told at its start.
    warned: FxHashMap<String, Vec<Id>>,
}

/// What the history shows of one trap.
pub struct TrapRecord<'a> {
    /// The latest failure that a session got past, and how.
    pub example: &'a Stumble,
    pub fix: &'a Fix,
    /// Oldest first, each with its session's place in the history.
    stumbles: Vec<(usize, &'a Stumble)>,
    pub sessions: usize,
    pub recent_sessions: usize,
    pub recurring: bool,
    pub lapsed: bool,
}

impl TrapHistory {
    pub fn of(sessions: Vec<Arc<ShellUse>>) -> Self {
        Self { sessions, warned: FxHashMap::default() }
    }

    /// None if nothing has changed.
    pub fn refreshed(&self, memory: &Memory, project: &Project) -> Result<Option<Self>> {
        let sessions = memory.projections.traps.of_sessions(&project.sessions)?;
        if sessions.iter().map(Arc::as_ptr).eq(self.sessions.iter().map(Arc::as_ptr)) {
            return Ok(None);
        }
        let mut next = Self::of(sessions);
        for used in next.sessions.iter().rev().take(RECENT_SESSIONS * WARNED_PER_SESSION) {
            let told = match self.warned.get(&used.session) {
                Some(known) => known.clone(),
                None => {
                    let items = memory
                        .projections
                        .injections
                        .of_session(&used.session)?
                        .into_iter()
                        .flat_map(|said| said.record.items);
                    items.filter(|item| item.ground == Ground::RecurringTrap).map(|item| item.id).collect()
                }
            };
            next.warned.insert(used.session.clone(), told);
        }
        Ok(Some(next))
    }

    /// The history without the sessions that `is_known` turns down.
    pub fn only(&self, is_known: impl Fn(&ShellUse) -> bool) -> Self {
        Self::of(self.sessions.iter().filter(|used| is_known(used)).cloned().collect())
    }

    /// The keys of the failures that could be recurring traps.
    pub fn recent_keys(&self) -> FxHashSet<&str> {
        let recent = self.sessions.iter().rev().take(RECENT_SESSIONS * WARNED_PER_SESSION);
        recent.flat_map(|used| &used.stumbles).map(|stumble| stumble.key.as_str()).collect()
    }

    /// None for a learning that no session of this project found by itself.
    pub fn record(&self, learning: &Learning) -> Option<TrapRecord<'_>> {
        let key = learning.lesson.subject.as_deref().filter(|_| learning.lesson.kind == LearningKind::Workaround)?;
        let all = self
            .sessions
            .iter()
            .enumerate()
            .flat_map(|(at, used)| used.stumbles.iter().map(move |stumble| (at, stumble)));
        let mut stumbles: Vec<(usize, &Stumble)> = all.filter(|(_, stumble)| stumble.key == key).collect();
        let fixed = stumbles.iter().filter_map(|(_, stumble)| Some((*stumble, stumble.fix.as_ref()?)));
        let (example, fix) = fixed.max_by_key(|(stumble, _)| stumble.time)?;
        stumbles.retain(|(_, stumble)| stumble.block == example.block || fix.suits(&stumble.shapes));
        let met: FxHashSet<usize> = stumbles.iter().map(|(at, _)| *at).collect();

        let (mut recent_sessions, mut looked_back) = (0, 0);
        for (at, used) in self.sessions.iter().enumerate().rev() {
            if looked_back >= RECENT_SESSIONS * WARNED_PER_SESSION {
                break;
            }
            let was_warned = self.warned.get(&used.session).is_some_and(|told| told.contains(&learning.id));
            recent_sessions += usize::from(met.contains(&at));
            looked_back += if was_warned && !met.contains(&at) { 1 } else { WARNED_PER_SESSION };
        }
        let (_, last) = stumbles.iter().max_by_key(|(_, stumble)| stumble.time)?;
        let passed_since = |used: &Arc<ShellUse>| used.started > last.time && used.has_passed(last.form);
        let lapsed = recent_sessions == 0 || (fix.change.is_of_form() && self.sessions.iter().any(passed_since));
        // One recent failure is enough for a trap that the whole history meets as often.
        let is_habitual = met.len() >= 3 && met.len() * RECENT_SESSIONS >= self.sessions.len();
        let recurring = !lapsed && fix.change.is_foreseeable() && (recent_sessions >= 2 || is_habitual);
        Some(TrapRecord { example, fix, stumbles, sessions: met.len(), recent_sessions, recurring, lapsed })
    }

    pub fn tests_of(&self, session: &str) -> &[TestFailure] {
        self.sessions.iter().rfind(|used| used.session == session).map_or(&[], |used| &used.tests)
    }

    /// The failure of `test` in another recent session that left it red or saw it pass unchanged, with that session.
    pub fn red_test(&self, test: &str, session: &str) -> Option<(&str, &TestFailure)> {
        let others = || self.sessions.iter().rev().filter(|used| used.session != session).take(RED_FOR_SESSIONS);
        let failures = others()
            .filter_map(|used| Some((used.session.as_str(), used.tests.iter().find(|failure| failure.test == test)?)));
        let (other, failure) = failures.max_by_key(|(_, failure)| failure.time)?;
        let passed_since = |used: &Arc<ShellUse>| used.started > failure.time && used.has_passed(failure.command);
        let stands = match failure.ending {
            Ending::Flaky => true,
            Ending::StillRed => !self.sessions.iter().any(passed_since),
            Ending::Mended => false,
        };
        stands.then_some((other, failure))
    }
}

impl TrapRecord<'_> {
    /// The file and the number of the line that asks for the failing form, and not for the working one.
    fn cause_in<'a>(&self, files: &'a [Instructions]) -> Option<(&'a Instructions, usize)> {
        let asks_for_it = |line: &str| {
            let code: Vec<&str> =
                if line.contains('`') { line.split('`').skip(1).step_by(2).collect() } else { vec![line] };
            let commands = code.iter().flat_map(|code| shell::parse(code.trim_start_matches(['$', ' '])));
            let (failing, others): (Vec<_>, Vec<_>) =
                commands.partition(|command| forms(command).any(|form| form == self.example.form));
            failing.iter().any(|command| command.typed.len() > 1)
                && !others.iter().flat_map(forms).any(|form| self.fix.forms.contains(&form))
        };
        let mut files = files.iter().filter(|_| self.fix.change.is_of_form());
        files.find_map(|file| Some((file, file.text.lines().position(asks_for_it)? + 1)))
    }

    fn report(&self, learning: Learning, project: &Project, files: &[Instructions]) -> Trap {
        let stumbles = || self.stumbles.iter().map(|(_, stumble)| stumble);
        let place = |(file, line): (&Instructions, usize)| {
            let path = file.path.to_string_lossy();
            format!("{}:{line}", project.relative(&path).unwrap_or(&path))
        };
        Trap {
            error: self.example.error.clone(),
            sessions: self.sessions,
            recent_sessions: self.recent_sessions,
            failures: self.stumbles.len(),
            wasted_calls: stumbles().map(|stumble| stumble.wasted_calls).sum(),
            wasted_ms: stumbles().map(|stumble| stumble.wasted_millis).sum(),
            last_met: stumbles().map(|stumble| stumble.time).max().unwrap_or(Time::default()),
            recurring: self.recurring && learning.standing == Standing::Active,
            lapsed: self.lapsed,
            instruction_file: self.cause_in(files).map(place),
            learning,
        }
    }
}

impl Memory {
    pub fn traps(&self, list: &ListTraps) -> Result<Vec<Trap>> {
        let filter = LearningFilter {
            project: list.project.clone(),
            kind: Some(LearningKind::Workaround),
            all: list.all,
            ..LearningFilter::default()
        };
        let mut by_project = std::collections::BTreeMap::<String, Vec<Learning>>::new();
        for learning in self.learnings(&filter)? {
            learning
                .project
                .clone()
                .into_iter()
                .for_each(|root| by_project.entry(root).or_default().push(learning.clone()));
        }
        let mut traps = Vec::new();
        for (root, learnings) in by_project {
            let (project, _) = self.project_at(&root);
            let history = TrapHistory::default().refreshed(self, &project)?.unwrap_or_default();
            let files = self.all_instructions(&project);
            let report = |learning: Learning| Some(history.record(&learning)?.report(learning, &project, &files));
            traps.extend(learnings.into_iter().filter_map(report).filter(|trap| list.all || !trap.lapsed));
        }
        traps.sort_by_key(|trap| Reverse((trap.recurring, trap.wasted_calls, trap.last_met)));
        Ok(traps)
    }

    /// What is known to mend the errors in a text, such as one that was pasted into a search.
    pub fn fixes_for(&self, project: Option<&Project>, text: &str) -> Result<Vec<Learning>> {
        /// A shorter part of an error could be a part of many.
        const TELLING_BYTES: usize = 20;
        const MAX_LINES: usize = 40;
        // People paste a line with or without what the shell put before it, so it need not look like an error.
        let may_be_error = |line: &&str| line.contains(": ") || !errors::find(line, true).is_empty();
        let met: Vec<String> = text.lines().take(MAX_LINES).filter(may_be_error).map(errors::signature).collect();
        let is_met = |trigger: &Trigger| {
            let Trigger::Error(known) = trigger else { return false };
            let is_part = |part: &String, whole: &str| part.len() >= TELLING_BYTES && whole.contains(part);
            met.iter().any(|pasted| pasted == known || is_part(pasted, known) || is_part(known, pasted))
        };
        if met.is_empty() {
            return Ok(Vec::new());
        }
        let filter =
            LearningFilter { project: project.map(|project| project.root.clone()), ..LearningFilter::default() };
        let mut learnings = self.learnings(&filter)?;
        learnings
            .retain(|learning| learning.standing == Standing::Active && learning.lesson.triggers.iter().any(is_met));
        Ok(learnings)
    }
}
