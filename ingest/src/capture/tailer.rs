//! Which transcripts have something new, and in which order they are read.

use std::collections::{BTreeMap, VecDeque};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use backstory_schemas::record::Origin;
use backstory_schemas::status::{Capture, Problem, Root};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::intake::{Intake, Position, Stamp, TURN_BYTES, Turn};
use super::positions::{FileKey, Positions, advance, file_key};
use super::silence::{self, Strays};
use crate::log::{Captured, Erasure, Log, Revealed, Run};
use crate::redact::Redactor;
use crate::sources::{self, Source};
use crate::{Policy, repository};

/// How much is read, from all files together, between two commits.
const BATCH_BYTES: u64 = 12 << 20;
/// What opening a file and storing its position count for in a batch.
const FILE_OVERHEAD_BYTES: u64 = 2 << 10;

struct Waiting {
    path: PathBuf,
    key: FileKey,
    source: &'static dyn Source,
    stamp: Stamp,
    /// The file that this one is a fork of. Rows belong to the session that stores them first, so that one goes first.
    after: Option<FileKey>,
}

pub struct Tailer {
    /// The generation of the log that the positions belong to.
    generation: String,
    positions: Positions,
    queue: VecDeque<Waiting>,
    /// The files in the queue, and in the batch that is being read.
    queued: FxHashSet<FileKey>,
    /// Files that are gone, whose positions the next commit drops.
    gone: Vec<FileKey>,
    unreadable: BTreeMap<PathBuf, String>,
    /// What the last scan passed over, until all that it found has been read.
    strays: Option<Strays>,
    /// The agents from which that scan took nothing.
    silences: Vec<Problem>,
}

impl Tailer {
    pub fn new(log: &Log) -> Result<Self> {
        Ok(Self {
            generation: log.reader().generation().into(),
            positions: Positions::load(log)?,
            queue: VecDeque::new(),
            queued: FxHashSet::default(),
            gone: Vec::new(),
            unreadable: BTreeMap::new(),
            strays: None,
            silences: Vec::new(),
        })
    }

    /// Starts from the log's own positions if a backup has taken its place. Returns whether one has: a scan is then due.
    pub fn follow_replacement(&mut self, log: &Log) -> Result<bool> {
        log.follow_replacement()?;
        let is_replaced = log.reader().generation() != self.generation;
        if is_replaced {
            *self = Self::new(log)?;
        }
        Ok(is_replaced)
    }

    /// Queues every transcript under `roots` that has changed.
    pub fn scan(&mut self, roots: &[Root]) {
        self.unreadable.clear();
        self.strays = Some(Strays::new());
        let found: Vec<Waiting> = roots.iter().flat_map(|root| self.list(root, Path::new(&root.path))).collect();
        let present: FxHashSet<FileKey> = found.iter().map(|file| file.key).collect();
        let gone: Vec<FileKey> =
            self.positions.iter().map(|(file, _)| file).filter(|file| !present.contains(file)).collect();
        gone.iter().for_each(|&file| self.positions.remove(file));
        self.gone.extend(gone);
        self.enqueue(found);
        self.conclude_scan();
    }

    fn conclude_scan(&mut self) {
        if let Some(strays) = self.strays.take_if(|_| self.queue.is_empty()) {
            self.silences = silence::problems(self.positions.iter().map(|(_, position)| position), &strays);
        }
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
        self.positions = Positions::default();
    }

    fn list(&mut self, root: &Root, start: &Path) -> Vec<Waiting> {
        let Some(source) = sources::named(&root.agent) else { return Vec::new() };
        let above = start.strip_prefix(&root.path).map_or(0, |below| below.components().count());
        let mut found = Vec::new();
        for entry in walkdir::WalkDir::new(start).follow_links(true).max_depth(source.depth().saturating_sub(above)) {
            match entry {
                Ok(entry) if entry.file_type().is_file() && source.is_transcript(entry.path()) => {
                    let (stamp, path) = (source.stamp(entry.path()), entry.into_path());
                    found.extend(stamp.ok().map(|stamp| Waiting {
                        key: file_key(&path),
                        path,
                        source,
                        stamp,
                        after: None,
                    }));
                }
                Ok(entry) if entry.file_type().is_file() && source.resembles_transcript(entry.path()) => {
                    if let (Some(strays), Ok(stamp)) = (&mut self.strays, source.stamp(entry.path())) {
                        let latest = strays.entry(source.agent()).or_default();
                        *latest = std::mem::take(latest).max((stamp.modified, entry.into_path()));
                    }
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
        let is_read = |file: &Waiting| {
            let position = self.positions.get(file.key);
            position.is_some_and(|at| at.finished && at.stamp == file.stamp && at.revision == file.source.revision())
        };
        files.retain(|file| !is_read(file) && self.queued.insert(file.key));
        order_forks(&mut files, &self.positions);
        files.sort_by(|a, b| (a.stamp.modified, &a.path).cmp(&(b.stamp.modified, &b.path)));
        files.into_iter().for_each(|file| self.queue.push_front(file));
    }

    fn unread(&self, file: &Waiting) -> u64 {
        file.stamp.size.saturating_sub(self.positions.get(file.key).map_or(0, |position| position.offset))
    }

    fn next_batch(&mut self) -> Vec<Waiting> {
        let (mut batch, mut held_back, mut bytes) = (Vec::new(), Vec::new(), 0);
        while let Some(file) = self.queue.pop_front_if(|_| bytes < BATCH_BYTES) {
            if file.after.is_some_and(|elder| self.queued.contains(&elder)) {
                held_back.push(file);
            } else {
                bytes += self.unread(&file).min(TURN_BYTES) + FILE_OVERHEAD_BYTES;
                batch.push(file);
            }
        }
        held_back.into_iter().rev().for_each(|file| self.queue.push_front(file));
        batch
    }

    pub fn has_work(&self) -> bool {
        !self.queue.is_empty() || !self.gone.is_empty()
    }

    /// Reads some megabytes of what is queued and commits them. After an error they are still queued.
    pub fn step(&mut self, log: &Log, policy: &Policy) -> Result<()> {
        let batch = self.next_batch();
        let take_turn = |file: &Waiting| read(file.source, &file.path, self.positions.get(file.key), &policy.redactor);
        let turns: Vec<_> = batch.par_iter().with_max_len(1).map(take_turn).collect();
        let (mut captured, mut moved, mut unfinished) = (Captured::default(), Vec::new(), FxHashSet::default());
        for (file, turn) in batch.iter().zip(turns) {
            self.unreadable.remove(&file.path);
            match turn {
                // Until a file names its directory, there is no telling whether its project is excluded.
                Ok(turn) if policy.has_exclusions() && turn.runs.iter().any(|run| run.origin.cwd.is_empty()) => {}
                Ok(Turn { mut position, runs, aliases }) => {
                    if log.is_erased(&position.origin.session) {
                        position.forget_places();
                    } else if policy.excludes(&position.origin.cwd) {
                        position.origin.branch.clear();
                    }
                    let secrets = self.positions.recall_secrets(&position.origin.session, &policy.redactor);
                    captured.revealed.extend((!secrets.is_empty()).then(|| (position.origin.session.clone(), secrets)));
                    captured.runs.extend(runs);
                    captured.aliases.extend(aliases);
                    unfinished.extend((!position.finished).then_some(file.key));
                    moved.push((file.key, position));
                }
                Err(_) if !file.path.exists() => {}
                Err(error) => drop(self.unreadable.insert(file.path.clone(), format!("{error:#}"))),
            }
        }
        let gone = self.gone.iter().map(|&file| advance(file, None));
        captured.advances = gone.chain(moved.iter().map(|(file, position)| advance(*file, Some(position)))).collect();
        let appended = checkouts(&captured.runs, log, policy).and_then(|located| {
            captured.runs.splice(..0, located);
            log.append_captured(policy, Some(&self.generation), captured)
        });
        for file in batch.into_iter().rev() {
            if appended.is_err() || unfinished.contains(&file.key) {
                self.queue.push_front(file);
            } else {
                self.queued.remove(&file.key);
            }
        }
        appended?;
        self.gone.clear();
        moved.into_iter().for_each(|(file, position)| self.positions.insert(file, position));
        self.conclude_scan();
        Ok(())
    }

    /// Rewrites the log as [`Log::erase`] does, and forgets where the erased rows were written.
    pub fn erase(&mut self, log: &Log, erasure: Erasure) -> Result<usize> {
        ensure!(!self.follow_replacement(log)?, "the log has just been replaced: run the command again");
        let positions = self.positions.after(&log.reader(), &erasure, |session| log.is_erased(session));
        let removed = log.erase(erasure, &positions);
        self.generation = log.reader().generation().into();
        removed
    }

    /// Rewrites the log as [`Log::mask_again`] does. The transcripts that are still there are read for the secrets that
    /// the log has masked in one place, and may hold in another.
    pub fn mask_again(&mut self, log: &Log) -> Result<usize> {
        let known: Vec<(FileKey, &Position)> = self.positions.iter().collect();
        let found: Vec<_> = known.into_par_iter().filter_map(|(file, at)| Some((file, read_secrets(at)?))).collect();
        let mut revealed = Revealed::default();
        for (file, (secret_lines, secrets)) in found {
            secrets.into_iter().for_each(|(session, secrets)| revealed.entry(session).or_default().extend(secrets));
            let mut position = self.positions.get(file).cloned().unwrap_or_default();
            position.secret_lines = secret_lines;
            self.positions.insert(file, position);
        }
        let positions = self.positions.after(&log.reader(), &Erasure::default(), |session| log.is_erased(session));
        let changed = log.mask_again(revealed, &positions);
        self.generation = log.reader().generation().into();
        changed
    }

    pub fn report(&self) -> (Capture, Vec<Problem>) {
        let capture = Capture {
            roots: Vec::new(),
            files: self.positions.iter().len(),
            bytes_read: self.positions.bytes_read,
            bytes_waiting: self.queue.iter().map(|file| self.unread(file)).sum(),
            skipped_lines: self.positions.skipped_lines,
            skipped: self.positions.examples().take(10).collect(),
        };
        let problems = self.unreadable.iter().take(10).map(|(path, cause)| {
            let what = format!("cannot read {}: {cause}", path.display());
            Problem::new(what, "make it readable; it is tried again by itself").stopping_capture()
        });
        (capture, problems.chain(self.silences.iter().cloned()).collect())
    }
}

/// One turn at the transcript `path`, from `position` on.
fn read(source: &dyn Source, path: &Path, position: Option<&Position>, redactor: &Redactor) -> Result<Turn> {
    let mut position = position.filter(|at| at.revision == source.revision()).cloned().unwrap_or_default();
    let (agent, transcript) = (source.agent().into(), path.to_string_lossy().into());
    position.origin = Origin { agent, transcript, ..position.origin };
    let mut intake = Intake::new(redactor, position, source.stamp(path)?);
    let finished = source.read(path, &mut intake)?;
    intake.position.revision = source.revision();
    Ok(intake.finish(finished))
}

/// Reads all of the transcript at `known` and keeps no row. Returns the lines that show distinctive secrets, and those.
fn read_secrets(known: &Position) -> Option<(Vec<u64>, Revealed)> {
    let (source, path) = (sources::named(&known.origin.agent)?, Path::new(&known.origin.transcript));
    let (mut position, mut revealed) = (Position::default(), Revealed::default());
    while !position.finished {
        let turn = read(source, path, Some(&position), &Redactor::default()).ok()?;
        for run in &turn.runs {
            for secret in run.rows.iter().flat_map(|row| row.json.distinctive_secrets()) {
                revealed.entry(run.origin.session.clone()).or_default().push(secret.clone());
            }
        }
        position = turn.position;
    }
    (!revealed.is_empty()).then_some((position.secret_lines, revealed))
}

/// Records which repositories the rows' directories belong to, while those are still there to ask.
fn checkouts(runs: &[Run], log: &Log, policy: &Policy) -> Result<Vec<Run>> {
    let mut seen = FxHashSet::default();
    let origins = runs.iter().map(|run| &run.origin).filter(|origin| !log.is_erased(&origin.session));
    let found = origins.filter(|origin| seen.insert(&origin.cwd)).flat_map(|origin| {
        let around = policy.checkout(&origin.cwd);
        around.map_or_else(|| repository::below(origin.cwd.as_ref(), policy.home()), |checkout| vec![checkout])
    });
    let with_worktrees = found.flat_map(|checkout| repository::worktrees(&checkout).into_iter().chain([checkout]));
    with_worktrees.map(|checkout| Run::located(policy, checkout)).collect()
}

/// Among new files that open with the same row, has each wait for the one that was created before it.
fn order_forks(files: &mut [Waiting], known: &Positions) {
    if files.len() < 2 {
        return;
    }
    let lineage = |(index, file): (usize, &Waiting)| {
        let first_row = file.source.first_row(&file.path)?;
        let created = file.path.metadata().and_then(|file| file.created()).ok();
        Some((first_row, known.get(file.key).is_none(), created, file.stamp.size, index))
    };
    let mut families: Vec<_> = files.par_iter().enumerate().filter_map(lineage).collect();
    families.sort();
    for pair in families.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
        files[pair[1].4].after = Some(files[pair[0].4].key);
    }
}
