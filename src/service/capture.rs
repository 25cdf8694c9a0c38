//! Keeping the log up with the transcripts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use backstory_hooks::Home;
use backstory_ingest::capture::{Tailer, Watcher};
use backstory_ingest::log::Log;
use backstory_ingest::{files, sources};
use backstory_schemas::Time;
use backstory_schemas::status::{self, Index, Problem, Root};
use parking_lot::Mutex;

use super::bell::Bell;
use super::{Service, platform};

/// How often a root that cannot be watched, or does not exist yet, is looked at.
const POLL: Duration = Duration::from_secs(1);
/// A writer's burst of lines is read as one.
const GATHER: Duration = Duration::from_millis(4);
const MAX_HINTS: usize = 1024;

/// Where each agent keeps its transcripts, going by this process's environment.
pub fn roots_here(home: &Home) -> Vec<Root> {
    let variable = |name: &str| {
        std::env::var_os(name).filter(|value| !value.is_empty()).and_then(|path| std::path::absolute(path).ok())
    };
    let of_source = |source: &&dyn sources::Source| {
        let agent = source.agent();
        source
            .roots(&home.user, &variable)
            .into_iter()
            .map(move |path| Root { agent: agent.into(), path: path.to_string_lossy().into() })
    };
    sources::SOURCES.iter().flat_map(of_source).collect()
}

#[derive(Default)]
struct Hints {
    paths: BTreeSet<PathBuf>,
    everything: bool,
}

pub struct Capture {
    pub tailer: Mutex<Tailer>,
    /// Whether the tailer has more to read, so that projections need not yet be flushed.
    pub more_coming: AtomicBool,
    /// From a hint until its rows are in the log.
    reading: AtomicBool,
    /// The end of the last rows that came from a transcript.
    head: AtomicU64,
    /// Each with whether it has ever existed.
    roots: Mutex<BTreeMap<Root, bool>>,
    hints: Mutex<Hints>,
    report: Mutex<status::Capture>,
    bell: Bell,
}

fn roots_file(home: &Home) -> PathBuf {
    home.state.join("roots.json")
}

impl Capture {
    pub fn new(home: &Home, log: &Log) -> Result<Self> {
        let recorded: Vec<(Root, bool)> = std::fs::read(roots_file(home))
            .ok()
            .and_then(|json| serde_json::from_slice(&json).ok())
            .unwrap_or_default();
        let roots = roots_here(home).into_iter().map(|root| (root, false)).chain(recorded).collect::<BTreeMap<_, _>>();
        let hints = Hints { everything: true, ..Hints::default() };
        Ok(Self {
            tailer: Tailer::new(log)?.into(),
            more_coming: true.into(),
            reading: true.into(),
            head: 0.into(),
            roots: roots.into(),
            hints: hints.into(),
            report: Mutex::default(),
            bell: Bell::default(),
        })
    }

    pub fn rescan(&self) {
        self.hint(None);
    }

    fn hint(&self, path: Option<PathBuf>) {
        let mut hints = self.hints.lock();
        match path.filter(|_| hints.paths.len() < MAX_HINTS) {
            Some(path) => drop(hints.paths.insert(path)),
            None => hints.everything = true,
        }
        self.reading.store(true, Ordering::Release);
        self.bell.ring();
    }

    pub fn report(&self) -> status::Capture {
        self.report.lock().clone()
    }
}

impl Service {
    /// Captures `roots` from now on, whoever starts the service.
    pub(super) fn add_roots(&self, roots: impl IntoIterator<Item = Root>) {
        let mut known = self.capture.roots.lock();
        let before = known.len();
        roots.into_iter().for_each(|root| _ = known.entry(root).or_default());
        if known.len() > before {
            self.save_roots(&known);
            drop(known);
            self.capture.rescan();
        }
    }

    fn save_roots(&self, roots: &BTreeMap<Root, bool>) {
        let json = serde_json::to_vec_pretty(&Vec::from_iter(roots)).unwrap_or_default();
        if let Err(error) = files::write_atomically(&roots_file(&self.home), &json) {
            tracing::warn!("cannot record the transcript folders: {error}");
        }
    }

    /// The roots that exist now, of the agents that are on. Each is named once, by its real path.
    fn present_roots(&self) -> Vec<Root> {
        let (settings, mut known) = (self.memory.settings(), self.capture.roots.lock());
        let (mut present, mut missing, mut changed) = (BTreeSet::new(), Vec::new(), false);
        for (root, has_existed) in known.iter_mut().filter(|(root, _)| settings.config.is_enabled(&root.agent)) {
            let path = Path::new(&root.path);
            if let Ok(real) = path.canonicalize() {
                changed |= !std::mem::replace(has_existed, true);
                present.insert(Root { agent: root.agent.clone(), path: real.to_string_lossy().into() });
            } else if *has_existed && path.parent().is_some_and(Path::exists) {
                missing.push(Problem::new(
                    format!("the folder {} is gone", root.path),
                    "capture resumes by itself when the agent next writes there",
                ));
            }
        }
        if present.is_empty() && missing.is_empty() {
            let places: Vec<&str> = known.keys().map(|root| root.path.as_str()).collect();
            let what = format!("no folder of transcripts exists yet; looked for {}", places.join(", "));
            missing.push(Problem::new(
                what,
                "start an agent, or run `backstory init` with its CLAUDE_CONFIG_DIR or CODEX_HOME set",
            ));
        }
        self.health.report("roots", missing);
        if changed {
            self.save_roots(&known);
            drop(known);
            self.capture.rescan();
        }
        present.into_iter().collect()
    }

    /// Reads all that the hints point to. The tailer is let go between steps, so a new line waits for one step only.
    fn read_hinted(&self) -> Result<()> {
        loop {
            let mut tailer = self.capture.tailer.lock();
            self.reload_settings();
            let hints = std::mem::take(&mut *self.capture.hints.lock());
            let roots = self.present_roots();
            if hints.everything {
                tailer.scan(&roots);
            }
            tailer.look_at(&roots, &Vec::from_iter(hints.paths));
            let head = self.memory.log.snapshot().head;
            let stepped =
                if tailer.has_work() { tailer.step(&self.memory.log, &self.memory.settings().policy) } else { Ok(()) };
            let more = stepped.is_ok() && tailer.has_work();
            let was_coming = self.capture.more_coming.swap(more, Ordering::AcqRel);
            if self.memory.log.snapshot().head != head {
                self.capture.head.store(self.memory.log.snapshot().head, Ordering::Release);
                self.health.note_activity();
                self.moments.bell.ring();
                self.projecting.bell.ring();
            } else if was_coming {
                self.projecting.bell.ring();
            }
            let hints = self.capture.hints.lock();
            self.capture.reading.store(hints.everything || !hints.paths.is_empty(), Ordering::Release);
            drop(hints);
            let (report, unreadable) = tailer.report();
            *self.capture.report.lock() = status::Capture { roots, ..report };
            self.health.report(
                "capture",
                unreadable
                    .into_iter()
                    .chain(stepped.as_ref().err().map(|error| self.write_problem(error).stopping_capture())),
            );
            parking_lot::MutexGuard::unlock_fair(tailer);
            if !more {
                return stepped;
            }
        }
    }

    /// Waits, until `limit` at most, for lines that were written a moment ago. After `/clear`, those are the very
    /// ones that the new session should hear of. Long work is not waited for.
    pub(super) fn wait_for_latest_lines(&self, limit: Time) {
        // The session before may have been the first to write its folder, which nothing watches yet.
        self.present_roots();
        let Capture { reading, head, more_coming, .. } = &self.capture;
        let lag = || head.load(Ordering::Acquire).saturating_sub(self.projecting.visible.load(Ordering::Acquire));
        let is_brief = || !more_coming.load(Ordering::Acquire) && lag() < 1 << 20;
        while (reading.load(Ordering::Acquire) || lag() > 0) && is_brief() && Time::now() < limit {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// After an erasure, offsets begin anew.
    pub(super) fn forget_capture_head(&self) {
        self.capture.head.store(0, Ordering::Release);
    }

    pub(super) fn write_problem(&self, error: &anyhow::Error) -> Problem {
        let state = self.home.state.display();
        match platform::is_disk_full(&self.home.state) {
            true => {
                Problem::new(format!("the disk that holds {state} is full"), "free some space; work resumes by itself")
            }
            false => {
                Problem::new(format!("{error:#}"), format!("check that {state} can be written; work resumes by itself"))
            }
        }
    }

    /// Returns once all that is on disk now is in the log and in every projection but the vectors.
    pub(super) fn capture_now(&self) -> Result<()> {
        self.capture.hints.lock().everything = true;
        self.read_hinted().and_then(|()| self.catch_up()).map_err(|error| {
            let Problem { what, mend, .. } = self.write_problem(&error);
            anyhow::anyhow!("{what}: {mend}")
        })
    }

    pub(super) fn index(&self, index: &Index) -> Result<()> {
        self.add_roots(index.roots.iter().cloned());
        self.capture_now()?;
        self.apply_retention()?;
        if index.vectors {
            self.embed_now();
        }
        Ok(())
    }
}

pub fn follow(service: &Arc<Service>) {
    let hinted = service.clone();
    let mut watcher = Watcher::new(move |path| hinted.capture.hint(path));
    let (mut scanned, mut failed) = (Instant::now(), false);
    loop {
        service.reload_settings();
        let roots = service.present_roots();
        // A root is read once more when its watch begins, for what was written before that.
        let (unwatched, problems) = watcher.watch(&roots);
        service.health.report("watch", problems);
        let is_due = scanned.elapsed().as_secs() >= service.memory.settings().config.capture.rescan_seconds.max(1);
        let mut hints = service.capture.hints.lock();
        hints.everything |= is_due;
        hints.paths.extend(unwatched);
        let has_work = failed || hints.everything || !hints.paths.is_empty();
        drop(hints);
        if has_work {
            failed = service.read_hinted().inspect_err(|error| tracing::warn!("{error:#}")).is_err();
        }
        if is_due {
            scanned = Instant::now();
            service
                .health
                .report("retention", service.apply_retention().err().map(|error| service.write_problem(&error)));
        }
        service.rest_if_idle();
        super::maps::tend(service);
        if service.capture.bell.wait(POLL) {
            std::thread::sleep(if failed { POLL } else { GATHER });
        }
    }
}
