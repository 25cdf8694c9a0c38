//! The worker that keeps the log up with the transcripts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use backstory_ingest::capture::{Tailer, Watcher};
use backstory_ingest::log::Erasure;
use backstory_ingest::sources;
use backstory_query::Settings;
use backstory_schemas::status::{self, Problem, Root};

use super::roots::Roots;
use super::shared::Shared;
use super::upgrade::upgrade;
use super::worker::{Turn, Work, Worker};

/// How often a root that cannot be watched, or does not exist yet, is looked at.
const POLL: Duration = Duration::from_secs(1);
/// A writer's burst of lines is read as one.
const GATHER: Duration = Duration::from_millis(4);
/// How long after a hook its transcript is polled. An agent writes a turn's end well after the turn's last hook.
const FOLLOWED_FOR: Duration = Duration::from_secs(600);
const MAX_HINTS: usize = 1024;

#[derive(Clone, Default, PartialEq)]
pub struct Captured {
    /// The end of the log after the last rows that came from a transcript.
    pub head: u64,
    /// Whether the tailer has more to read, so that projections need not yet be flushed.
    pub more_coming: bool,
    pub report: Arc<status::Capture>,
}

pub struct Capture {
    shared: Arc<Shared>,
    tailer: Tailer,
    watcher: Watcher,
    roots: Roots,
    /// Paths that may have changed.
    hints: BTreeSet<PathBuf>,
    /// The transcripts of sessions whose hooks have called, and when they last did.
    followed: BTreeMap<PathBuf, Instant>,
    /// When all roots were last scanned, and under which settings. None if a scan is wanted.
    scanned: Option<(Instant, Arc<Settings>)>,
    /// Hints wait until then, unless someone waits for them.
    held_until: Option<Instant>,
    is_awaited: bool,
    has_failed: bool,
    captured: Captured,
}

impl Capture {
    pub fn new(shared: &Arc<Shared>, itself: Worker<Self>) -> Result<Self> {
        Ok(Self {
            shared: shared.clone(),
            tailer: Tailer::new(&shared.log)?,
            watcher: Watcher::new(move |path| itself.send(|capture| capture.hint(path))),
            roots: Roots::load(&shared.home),
            hints: BTreeSet::new(),
            followed: BTreeMap::new(),
            scanned: None,
            held_until: None,
            is_awaited: false,
            has_failed: false,
            captured: Captured { more_coming: true, ..Captured::default() },
        })
    }

    /// `path` may have changed; with none, anything may have.
    pub fn hint(&mut self, path: Option<PathBuf>) {
        match path.filter(|_| self.hints.len() < MAX_HINTS) {
            Some(path) => drop(self.hints.insert(path)),
            None => self.scanned = None,
        }
        if !self.captured.more_coming {
            self.held_until.get_or_insert_with(|| Instant::now() + GATHER);
        }
    }

    /// Polls a live session's transcript. On macOS no change is reported while the agent keeps the file open.
    pub fn follow(&mut self, agent: &str, session: &str, transcript: Option<String>) {
        let Some(source) = sources::named(agent).filter(|_| self.followed.len() < MAX_HINTS) else { return };
        let roots = self.captured.report.roots.iter().filter(|root| root.agent == agent);
        let unnamed = roots.filter_map(|root| source.place_of(root.path.as_ref(), session));
        self.followed
            .extend(transcript.map(PathBuf::from).into_iter().chain(unnamed).map(|path| (path, Instant::now())));
    }

    pub fn add_roots(&mut self, roots: impl IntoIterator<Item = Root>) {
        self.roots.add(roots);
    }

    /// Has every transcript read again from its start, for rows that a damaged log has lost.
    pub fn start_over(&mut self) {
        self.shared.log.forget_catalog();
        self.tailer.start_over();
    }

    /// The tailer does it, since its read positions must move to the log's new generation.
    pub fn erase(&mut self, erasure: Erasure) -> Result<usize> {
        self.tailer.erase(&self.shared.log, erasure)
    }

    /// Takes up a backup that has been put in the log's place.
    fn follow_log(&mut self, settings: &Settings) -> Result<()> {
        let Shared { home, log, health, .. } = &*self.shared;
        let followed = self.tailer.follow_replacement(log).and_then(|is_replaced| {
            if is_replaced {
                self.scanned = None;
                upgrade(home, log, &settings.policy)?;
                self.tailer = Tailer::new(log)?;
                self.captured.head = log.snapshot().head;
            }
            Ok(())
        });
        let trouble = followed.as_ref().err().map(|error| {
            (self.has_failed, self.captured.more_coming) = (true, false);
            Problem::new(format!("{error:#}"), "capture resumes by itself").stopping_capture()
        });
        health.report("log", log.problems().into_iter().chain(trouble));
        followed
    }

    /// Shows the tailer what may have changed. Returns the roots, and whether anything may have.
    fn look(&mut self, settings: &Arc<Settings>) -> (Vec<Root>, bool) {
        let (roots, missing) = self.roots.present(&settings.config);
        self.shared.health.report("roots", missing);
        // A root is read once more when its watch begins, for what was written before that.
        let (unwatched, problems) = self.watcher.watch(&roots);
        self.shared.health.report("watch", problems);
        let rescan_every = Duration::from_secs(settings.config.capture.rescan_seconds.max(1));
        let is_fresh =
            |(at, under): &(Instant, Arc<Settings>)| at.elapsed() < rescan_every && Arc::ptr_eq(under, settings);
        let must_scan = !self.scanned.as_ref().is_some_and(is_fresh) || roots != self.captured.report.roots;
        let hinted: Vec<PathBuf> = std::mem::take(&mut self.hints).into_iter().chain(unwatched).collect();
        if must_scan {
            self.tailer.scan(&roots);
            self.scanned = Some((Instant::now(), settings.clone()));
        } else {
            self.tailer.look_at(&roots, &hinted);
        }
        self.followed.retain(|_, called| called.elapsed() < FOLLOWED_FOR);
        // Roots go by their real paths.
        self.tailer.look_at(&roots, &Vec::from_iter(self.followed.keys().filter_map(|path| path.canonicalize().ok())));
        (roots, must_scan || !hinted.is_empty() || self.tailer.has_work())
    }

    /// One step only, so that a new line never waits for a whole history.
    fn read(&mut self, settings: &Settings, roots: Vec<Root>) -> Result<()> {
        let Shared { log, health, .. } = &*self.shared;
        let before = log.snapshot().head;
        let stepped = if self.tailer.has_work() { self.tailer.step(log, &settings.policy) } else { Ok(()) };
        if log.snapshot().head != before {
            self.captured.head = log.snapshot().head;
            health.note_activity();
        }
        let (report, unreadable) = self.tailer.report();
        health.report("transcripts", unreadable);
        self.captured.report = status::Capture { roots, ..report }.into();
        self.captured.more_coming = stepped.is_ok() && self.tailer.has_work();
        self.has_failed = stepped.is_err();
        self.shared.report_writing("capture", stepped, Problem::stopping_capture)
    }
}

impl Work for Capture {
    type State = Captured;

    fn turn(&mut self) -> Turn {
        let held_for = self.held_until.and_then(|until| until.checked_duration_since(Instant::now()));
        if let Some(pause) = held_for.filter(|_| !self.is_awaited) {
            return Turn::Continue { pause };
        }
        self.shared.reload_settings();
        let settings = self.shared.settings();
        let result = self.follow_log(&settings).and_then(|()| {
            let (roots, may_have_changed) = self.look(&settings);
            let has_work = may_have_changed || self.captured.more_coming || self.has_failed;
            if has_work { self.read(&settings, roots) } else { Ok(()) }
        });
        self.held_until = self.has_failed.then(|| Instant::now() + POLL);
        if self.captured.more_coming {
            return Turn::AT_ONCE;
        }
        self.is_awaited = false;
        Turn::Finished { result, pause: POLL }
    }

    fn state(&self) -> Captured {
        self.captured.clone()
    }
}

impl Worker<Capture> {
    /// Returns once all that is on disk now is in the log.
    pub fn read_everything(&self) -> Result<()> {
        self.round(|capture| {
            (capture.scanned, capture.is_awaited) = (None, true);
            Ok(())
        })
    }

    /// Waits, until `deadline` at most, for lines that were written a moment ago. Long work is not waited for.
    pub fn read_latest(&self, deadline: Instant) {
        self.brief_round(deadline, |captured| captured.more_coming, |capture| capture.is_awaited = true);
    }
}
