//! What is wrong, what the service has been doing, and `status`.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use anyhow::Result;
use backstory_hooks::Home;
use backstory_schemas::status::{Problem, Status, VectorStatus};
use backstory_schemas::text::line;
use backstory_schemas::{Id, Time};
use parking_lot::Mutex;

use super::Service;

/// The share of thinking that has text is taken over this many of the latest sessions that think.
const RECENT_SESSIONS: usize = 10;

#[derive(Default)]
pub struct Health {
    /// By the part of the service that found them.
    problems: Mutex<BTreeMap<&'static str, Vec<Problem>>>,
    last_active: AtomicI64,
    resting: AtomicBool,
    been_active: AtomicBool,
    last_action: AtomicI64,
}

impl Health {
    /// Replaces the problems that `part` reported before.
    pub fn report(&self, part: &'static str, problems: impl IntoIterator<Item = Problem>) {
        let problems: Vec<Problem> = problems.into_iter().collect();
        let before = self.problems.lock().insert(part, problems.clone()).unwrap_or_default();
        problems
            .iter()
            .filter(|problem| !before.contains(problem))
            .for_each(|problem| tracing::warn!("{}", line(&problem.what, 300)));
    }

    pub fn note_crash(&self, thread: &'static str, home: &Home) {
        let mend = format!(
            "run `backstory service stop`; if it happens again, report the end of {}",
            home.log_file().display()
        );
        self.report(
            "crash",
            [Problem {
                stops_capture: thread == "capture",
                ..Problem::new(format!("the service's {thread} thread crashed"), mend)
            }],
        );
    }

    pub fn note_activity(&self) {
        self.last_active.store(Time::now().0, Ordering::Relaxed);
        self.resting.store(false, Ordering::Relaxed);
        self.been_active.store(true, Ordering::Relaxed);
    }

    pub fn has_been_active(&self) -> bool {
        self.been_active.load(Ordering::Relaxed)
    }

    pub fn is_resting(&self) -> bool {
        self.resting.load(Ordering::Relaxed)
    }

    /// True once for each time that nothing has happened for `milliseconds`.
    pub fn falls_idle(&self, now: Time, milliseconds: i64) -> bool {
        let last = self
            .last_active
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |last| (last == 0).then_some(now.0))
            .map_or_else(|last| last, |_| now.0);
        now.since(Time(last)) >= milliseconds && !self.resting.swap(true, Ordering::Relaxed)
    }

    /// The time, but later than any that it gave before: the user's actions are put in order by it.
    pub fn unique_now(&self) -> Time {
        let now = Time::now().0;
        let before =
            self.last_action.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |last| Some(now.max(last + 1)));
        Time(now.max(before.unwrap_or(0) + 1))
    }
}

/// What to tell the user if capture has stopped and they have not been told yet.
pub fn tell_once(home: &Home, problems: &[Problem]) -> Option<String> {
    static TOLD: Mutex<Option<Id>> = Mutex::new(None);
    let (file, mut told) = (home.state.join("told"), TOLD.lock());
    let Some(problem) = problems.iter().find(|problem| problem.stops_capture) else {
        *told = None;
        drop(std::fs::remove_file(file));
        return None;
    };
    // The file outlasts a restart, and the memory does for a disk that is full.
    let id = Id::of([&problem.what]);
    let is_news = told.replace(id) != Some(id) && std::fs::read_to_string(&file).ok() != Some(id.to_string());
    is_news.then(|| {
        drop(std::fs::write(&file, id.to_string()));
        format!("backstory is missing new history: {}. To mend it: {}.", line(&problem.what, 400), problem.mend)
    })
}

impl Service {
    pub(super) fn problems(&self) -> Vec<Problem> {
        let damaged = self.memory.log.snapshot().damaged_bytes();
        let damage = (damaged > 0).then(|| {
            let what = format!(
                "{damaged} bytes of the log in {} are damaged; they are skipped and left as they are",
                self.home.state.join("log").display()
            );
            Problem::new(
                what,
                "restore it from a backup, or run `backstory rebuild` to read again the transcripts that remain",
            )
        });
        self.health.problems.lock().values().flatten().cloned().chain(damage).collect()
    }

    pub(super) fn status(&self) -> Result<Status> {
        let (projections, log) = (&self.memory.projections, self.memory.log.snapshot());
        let (sessions, (unreadable, unknown_rows)) = (projections.sessions.all(), projections.sessions.odd_rows()?);
        let thinking = sessions.iter().filter(|session| session.thinking_blocks > 0).take(RECENT_SESSIONS);
        let (with_text, blocks) = thinking
            .fold((0, 0), |sums, session| (sums.0 + session.thinking_with_text, sums.1 + session.thinking_blocks));
        let (mut capture, (usable, model)) = (self.capture.report(), self.model_state());
        capture.skipped_lines += unreadable;
        capture.skipped.extend(
            (unreadable > 0)
                .then(|| format!("stored rows with a shape or an agent that this release cannot read: {unreadable}")),
        );
        Ok(Status {
            pid: std::process::id(),
            version: env!("CARGO_PKG_VERSION").into(),
            home: self.home.state.to_string_lossy().into(),
            sessions: sessions.len(),
            projects: projections.sessions.projects().all().filter(|project| !project.sessions.is_empty()).count(),
            tasks: projections.tasks.count()?,
            tools: self.memory.tool_count()?,
            log_bytes: log.head,
            last_captured: sessions.first().map(|session| session.ended),
            capture,
            projections: projections.status(&log),
            vectors: VectorStatus { usable, model, ..projections.vectors.status()? },
            thinking_with_text: (blocks > 0).then(|| f64::from(with_text) / f64::from(blocks)),
            unknown_rows,
            problems: [self.problems(), self.unknown_agents()].concat(),
        })
    }
}
