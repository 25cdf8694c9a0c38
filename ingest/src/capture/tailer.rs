//! Which transcripts have something new, and in which order they are read.

use std::collections::{BTreeMap, VecDeque};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;
use backstory_schemas::record::Origin;
use backstory_schemas::status::{Capture, Problem, Root};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::intake::{Intake, Position, Stamp, TURN_BYTES};
use crate::log::{Advance, Erasure, Log, Run, session_hash};
use crate::sources::{self, Source};
use crate::{Policy, repository};

/// How much is read, from all files together, between two commits.
const BATCH_BYTES: u64 = 12 << 20;

struct Waiting {
    path: PathBuf,
    source: &'static dyn Source,
    stamp: Stamp,
    /// The file that this one is a fork of. Rows belong to the session that stores them first, so that one goes first.
    after: Option<PathBuf>,
}

pub struct Tailer {
    positions: FxHashMap<PathBuf, Position>,
    queue: VecDeque<Waiting>,
    /// Files that are gone, whose positions the next commit drops.
    gone: Vec<PathBuf>,
    unreadable: BTreeMap<PathBuf, String>,
}

impl Tailer {
    pub fn new(log: &Log) -> Result<Self> {
        let stored = log.positions()?.into_iter();
        let positions = stored.filter_map(|(path, bytes)| Some((path.into(), serde_json::from_slice(&bytes).ok()?)));
        Ok(Self {
            positions: positions.collect(),
            queue: VecDeque::new(),
            gone: Vec::new(),
            unreadable: BTreeMap::new(),
        })
    }

    /// Queues every transcript under `roots` that has changed.
    pub fn scan(&mut self, roots: &[Root]) {
        self.unreadable.clear();
        let found: Vec<Waiting> = roots.iter().flat_map(|root| self.list(root, Path::new(&root.path))).collect();
        let present: FxHashSet<&Path> = found.iter().map(|file| file.path.as_path()).collect();
        self.gone.extend(self.positions.extract_if(|path, _| !present.contains(path.as_path())).map(|(path, _)| path));
        self.enqueue(found);
    }

    /// Queues the transcripts at or below `paths` that have changed, ahead of the others.
    pub fn look_at(&mut self, roots: &[Root], paths: &[PathBuf]) {
        let mut found = Vec::new();
        for path in paths {
            for root in roots.iter().filter(|root| path.starts_with(&root.path)) {
                let source = sources::named(&root.agent);
                found.extend(self.list(root, &source.map_or_else(|| path.clone(), |source| source.owner_of(path))));
            }
        }
        self.enqueue(found);
    }

    /// Has the next scan read everything again.
    pub fn start_over(&mut self) {
        self.positions.clear();
    }

    fn list(&mut self, root: &Root, start: &Path) -> Vec<Waiting> {
        let Some(source) = sources::named(&root.agent) else { return Vec::new() };
        let above = start.strip_prefix(&root.path).map_or(0, |below| below.components().count());
        let mut found = Vec::new();
        for entry in walkdir::WalkDir::new(start).follow_links(true).max_depth(source.depth().saturating_sub(above)) {
            match entry {
                Ok(entry) if entry.file_type().is_file() && source.is_transcript(entry.path()) => {
                    let (stamp, path) = (source.stamp(entry.path()), entry.into_path());
                    found.extend(stamp.ok().map(|stamp| Waiting { path, source, stamp, after: None }));
                }
                Err(error) if error.io_error().is_some_and(|cause| cause.kind() != ErrorKind::NotFound) => {
                    let cause = error.io_error().map(ToString::to_string).unwrap_or_default();
                    self.unreadable.insert(error.path().unwrap_or(start).to_owned(), cause);
                }
                _ => {}
            }
        }
        found
    }

    fn enqueue(&mut self, mut files: Vec<Waiting>) {
        let mut queued: FxHashSet<PathBuf> = self.queue.iter().map(|file| file.path.clone()).collect();
        let is_read =
            |file: &Waiting| self.positions.get(&file.path).is_some_and(|at| at.finished && at.stamp == file.stamp);
        files.retain(|file| !is_read(file) && queued.insert(file.path.clone()));
        order_forks(&mut files, &self.positions);
        files.sort_by(|a, b| (a.stamp.modified, &a.path).cmp(&(b.stamp.modified, &b.path)));
        files.into_iter().for_each(|file| self.queue.push_front(file));
    }

    fn unread(&self, file: &Waiting) -> u64 {
        file.stamp.size.saturating_sub(self.positions.get(&file.path).map_or(0, |position| position.offset))
    }

    fn next_batch(&mut self) -> Vec<Waiting> {
        let queued: FxHashSet<PathBuf> = self.queue.iter().map(|file| file.path.clone()).collect();
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for file in std::mem::take(&mut self.queue) {
            if bytes >= BATCH_BYTES || file.after.as_ref().is_some_and(|elder| queued.contains(elder)) {
                self.queue.push_back(file);
            } else {
                bytes += self.unread(&file).min(TURN_BYTES);
                batch.push(file);
            }
        }
        batch
    }

    pub fn has_work(&self) -> bool {
        !self.queue.is_empty() || !self.gone.is_empty()
    }

    /// Reads some megabytes of what is queued and commits them. After an error they are still queued.
    pub fn step(&mut self, log: &Log, policy: &Policy) -> Result<()> {
        let batch = self.next_batch();
        let turns: Vec<_> = batch.par_iter().with_max_len(1).map(|file| self.take_turn(file, policy)).collect();
        let (mut runs, mut moved) = (Vec::new(), Vec::new());
        for (file, turn) in batch.iter().zip(turns) {
            self.unreadable.remove(&file.path);
            match turn {
                // Until a file names its directory, there is no telling whether its project is excluded.
                Ok((_, read)) if policy.has_exclusions() && read.iter().any(|run| run.origin.cwd.is_empty()) => {}
                Ok((mut position, read)) => {
                    if policy.excludes(&position.origin.cwd) || log.is_erased(&position.origin.session) {
                        position.origin.branch.clear();
                    }
                    runs.extend(read);
                    moved.push((file.path.clone(), position));
                }
                Err(_) if !file.path.exists() => {}
                Err(error) => drop(self.unreadable.insert(file.path.clone(), format!("{error:#}"))),
            }
        }
        let gone = self.gone.iter().map(|path| (path.to_string_lossy().into_owned(), None));
        let advances: Vec<Advance> = gone.chain(moved.iter().map(|(path, position)| advance(path, position))).collect();
        let mut all = checkouts(&runs, log, policy)?;
        all.extend(runs);
        let appended = log.append(policy, all, &advances);
        let unfinished = |file: &Waiting| moved.iter().any(|(path, at)| *path == file.path && !at.finished);
        for file in batch.into_iter().rev().filter(|file| appended.is_err() || unfinished(file)) {
            self.queue.push_front(file);
        }
        appended?;
        self.gone.clear();
        self.positions.extend(moved);
        Ok(())
    }

    fn take_turn(&self, file: &Waiting, policy: &Policy) -> Result<(Position, Vec<Run>)> {
        let mut position = self.positions.get(&file.path).cloned().unwrap_or_default();
        let (agent, transcript) = (file.source.agent().into(), file.path.to_string_lossy().into());
        position.origin = Origin { agent, transcript, ..position.origin };
        let mut intake = Intake::new(&policy.redactor, position, file.source.stamp(&file.path)?);
        let finished = file.source.read(&file.path, &mut intake)?;
        Ok(intake.finish(finished))
    }

    /// Erases from the log, and forgets what it knew of the erased sessions' files.
    pub fn erase(&mut self, log: &Log, erasure: Erasure) -> Result<usize> {
        self.positions.retain(|_, position| !erasure.sessions.contains(&session_hash(&position.origin.session)));
        let positions: Vec<Advance> = self.positions.iter().map(|(path, position)| advance(path, position)).collect();
        log.erase(erasure, &positions)
    }

    pub fn report(&self) -> (Capture, Vec<Problem>) {
        let examples = self.positions.iter().flat_map(|(path, position)| {
            position.examples.iter().map(move |example| format!("{}, {example}", path.display()))
        });
        let capture = Capture {
            roots: Vec::new(),
            files: self.positions.len(),
            bytes_read: self.positions.values().map(|position| position.offset).sum(),
            bytes_waiting: self.queue.iter().map(|file| self.unread(file)).sum(),
            skipped_lines: self.positions.values().map(|position| position.skipped).sum(),
            skipped: examples.take(10).collect(),
        };
        let problems = self.unreadable.iter().take(10).map(|(path, cause)| {
            let what = format!("cannot read {}: {cause}", path.display());
            Problem::new(what, "make it readable; it is tried again by itself").stopping_capture()
        });
        (capture, problems.collect())
    }
}

fn advance(path: &Path, position: &Position) -> Advance {
    (path.to_string_lossy().into_owned(), serde_json::to_vec(position).ok())
}

/// Records which repositories the rows' directories belong to, while those are still there to ask.
fn checkouts(runs: &[Run], log: &Log, policy: &Policy) -> Result<Vec<Run>> {
    let mut seen = FxHashSet::default();
    let origins = runs.iter().map(|run| &run.origin).filter(|origin| !log.is_erased(&origin.session));
    let found = origins.filter(|origin| seen.insert(&origin.cwd)).filter_map(|origin| policy.checkout(&origin.cwd));
    let with_worktrees = found.flat_map(|checkout| repository::worktrees(&checkout).into_iter().chain([checkout]));
    with_worktrees.map(|checkout| Run::located(policy, checkout)).collect()
}

/// Among new files that open with the same row, has each wait for the one that was created before it.
fn order_forks(files: &mut [Waiting], known: &FxHashMap<PathBuf, Position>) {
    if files.len() < 2 {
        return;
    }
    let lineage = |(index, file): (usize, &Waiting)| {
        let first_row = file.source.first_row(&file.path)?;
        let created = file.path.metadata().and_then(|file| file.created()).ok();
        Some((first_row, !known.contains_key(&file.path), created, file.stamp.size, index))
    };
    let mut families: Vec<_> = files.par_iter().enumerate().filter_map(lineage).collect();
    families.sort();
    for pair in families.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
        files[pair[1].4].after = Some(files[pair[0].4].path.clone());
    }
}
