//! What became of a task's changes. The lines that it left are looked for in the working tree, and those that are
//! missing are looked for among the lines that later tasks took out. No wording is read.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use backstory_projector::lines::line_hashes;
use backstory_projector::sessions::Project;
use backstory_projector::tasks::{ChangeKind, FileChange, StoredTask};
use backstory_schemas::Id;
use backstory_schemas::task::{Fate, Held};
use backstory_schemas::text::file_name;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::{Memory, git};

/// Of a task's files, this many of the most edited are followed.
const MAX_FILES: usize = 16;
/// Larger files are not read.
const MAX_FILE_BYTES: u64 = 2 << 20;
const CACHED_FILES: usize = 256;
/// This share of a task's lines counts as all of them, and what is left of it as none: formatters rewrap some lines,
/// and others stand in the file by chance.
const NEARLY_ALL: f32 = 0.85;

/// The lines of the files that were looked at last.
#[derive(Default)]
pub(crate) struct TreeLines(Mutex<FxHashMap<PathBuf, FileLines>>);

struct FileLines {
    /// When it was last written, and its length.
    stamp: (SystemTime, u64),
    sorted: Arc<[u32]>,
}

impl TreeLines {
    /// Sorted hashes, and none for a file that is gone. None if the file cannot be read.
    fn of(&self, path: &Path) -> Option<Arc<[u32]>> {
        let metadata = match path.metadata() {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Some(Arc::default()),
            found => found.ok().filter(|metadata| metadata.is_file() && metadata.len() <= MAX_FILE_BYTES)?,
        };
        let stamp = (metadata.modified().ok()?, metadata.len());
        if let Some(known) = self.0.lock().get(path).filter(|known| known.stamp == stamp) {
            return Some(known.sorted.clone());
        }
        let mut lines = line_hashes(String::from_utf8_lossy(&std::fs::read(path).ok()?).trim_start_matches('\u{feff}'));
        lines.sort_unstable();
        let (sorted, mut cache) = (Arc::<[u32]>::from(lines), self.0.lock());
        if cache.len() == CACHED_FILES {
            cache.clear();
        }
        cache.insert(path.into(), FileLines { stamp, sorted: sorted.clone() });
        Some(sorted)
    }
}

/// Where a task's lines are now.
#[derive(Default)]
struct Tally {
    in_tree: usize,
    /// Not in the tree, and not taken out by a recorded task.
    missing: usize,
    /// There is no file to look at, and no recorded task took them out.
    unseen: usize,
    /// Not found, but they may be only parts of lines.
    doubtful: usize,
    /// Some file's change stands, or cannot be followed, however few its lines: not all is gone then.
    has_remainder: bool,
    taken: BTreeMap<Id, Taken>,
}

#[derive(Default)]
struct Taken {
    lines: Vec<u32>,
    /// How many of them there are in whose place it put back what was there before.
    reverted: usize,
}

/// A path of which a part was masked, here or before the transcript was published, names no one file.
pub(crate) fn is_masked(path: &str) -> bool {
    path.contains(backstory_ingest::redact::MASK) || path.contains("REDACTED")
}

fn has(sorted: &[u32], line: &u32) -> bool {
    sorted.binary_search(line).is_ok()
}

fn takes_out(later: &FileChange, line: &u32, was_committed: bool) -> bool {
    match later.kind {
        ChangeKind::Edited => has(&later.removed, line),
        ChangeKind::Rewritten => !has(&later.added, line),
        ChangeKind::Restored => !was_committed,
    }
}

fn reverts(later: &FileChange, own: &FileChange) -> bool {
    let put_back = own.removed.iter().filter(|line| has(&later.added, line)).count();
    let is_only_that = put_back as f32 >= NEARLY_ALL * own.removed.len().max(later.added.len()) as f32;
    later.kind == ChangeKind::Restored || (later.kind == ChangeKind::Edited && is_only_that)
}

impl Tally {
    /// `later` are other tasks' changes of the same file, oldest first, and `now` is what the file holds.
    fn add(&mut self, own: &FileChange, later: &[&FileChange], now: Option<&[u32]>, was_committed: bool) {
        let kept = own.added.iter().filter(|line| now.is_some_and(|now| has(now, line))).count();
        // What a task took out is not followed.
        self.has_remainder |=
            own.added.is_empty() || own.removed.len() > 2 * own.added.len() || kept * 2 > own.added.len();
        for line in &own.added {
            if now.is_some_and(|now| has(now, line)) {
                self.in_tree += 1;
                continue;
            }
            let is_partial = has(&own.partial, line);
            // Lines that were written again afterwards have some other reason to be missing.
            let since = later.iter().rposition(|change| has(&change.added, line)).map_or(0, |at| at + 1);
            let mut takers = later[since..].iter().filter(|change| change.kind == ChangeKind::Edited || !is_partial);
            // A checkout is known to have thrown away only what came directly before it.
            match takers
                .find(|change| takes_out(change, line, was_committed || now.is_none() || change.task != later[0].task))
            {
                Some(taker) => {
                    let taken = self.taken.entry(taker.task).or_default();
                    taken.lines.push(*line);
                    taken.reverted += usize::from(reverts(taker, own));
                }
                None if is_partial => self.doubtful += 1,
                None if now.is_some() => self.missing += 1,
                None => self.unseen += 1,
            }
        }
    }

    /// Lines that `taker` has `written` again in another file were moved, not replaced.
    fn discount_moved(&mut self, taker: Id, written: &[u32]) {
        if let Some(taken) = self.taken.get_mut(&taker) {
            self.missing += taken.lines.extract_if(.., |line| has(written, line)).count();
        }
    }

    /// With the later task that took out most.
    fn fate(&self) -> (Fate, Option<Id>) {
        let taken: usize = self.taken.values().map(|taken| taken.lines.len()).sum();
        let total = (self.in_tree + self.missing + self.unseen + taken) as f32;
        let is_all = |lines: usize| lines as f32 >= NEARLY_ALL * total;
        let is_some = |lines: usize| lines as f32 > (1.0 - NEARLY_ALL) * total;
        let main = self.taken.iter().min_by_key(|(_, taken)| Reverse(taken.lines.len()));
        let by = main.map(|(task, _)| *task);
        match main.map(|(_, taken)| taken) {
            _ if total == 0.0 => (Fate::Unknown, None),
            _ if is_all(self.in_tree) && self.doubtful * 2 <= self.in_tree => (Fate::InTree, None),
            _ if is_all(self.in_tree) => (Fate::Unknown, None),
            Some(main) if is_all(main.reverted) && !self.has_remainder => (Fate::Reverted, by),
            Some(main) if is_all(taken) && main.lines.len() * 2 > taken && !self.has_remainder => (Fate::Replaced, by),
            // A stock line may have been taken out of another place in the file.
            Some(main) if main.lines.len() >= 2 && main.lines.len() as f32 >= total / 4.0 => (Fate::Partly, by),
            _ if is_some(self.in_tree) || (self.has_remainder && self.in_tree > 0) => (Fate::Partly, None),
            _ if is_all(self.missing + taken) && !self.has_remainder => (Fate::Gone, None),
            _ => (Fate::Unknown, None),
        }
    }
}

/// One of a task's files, as it was followed.
struct Followed<'a> {
    file: &'a str,
    /// The working tree that was looked at.
    tree: Option<String>,
    lines_in_tree: usize,
}

impl Memory {
    /// What became of the changes of a task that has been put in its project. It runs no git, and reads a file only if
    /// that has changed since it was last asked about.
    pub fn held(&self, stored: &StoredTask) -> Result<Option<Held>> {
        self.held_asking(stored, None)
    }

    /// With `git`, it also knows of commits and reverts that were made by hand.
    pub(crate) fn held_asking(&self, stored: &StoredTask, git: Option<&mut git::Trees>) -> Result<Option<Held>> {
        let projects = self.projections.sessions.projects();
        let (task, project) = (&stored.task, projects.of_directory(&stored.task.project, None).0);
        let Some(own) = task.held.as_ref().filter(|held| held.fate == Fate::Unknown && !task.shared) else {
            return Ok(task.held.clone());
        };
        let (mut tally, mut followed) =
            (Tally { has_remainder: task.files.len() > MAX_FILES, ..Tally::default() }, Vec::new());
        for file in task.files.iter().filter(|file| !is_masked(file)).take(MAX_FILES) {
            followed.extend(self.follow(stored, file, &project, &mut tally)?);
        }
        if let (Fate::Replaced | Fate::Partly, Some(taker)) = tally.fate() {
            tally.discount_moved(taker, &self.projections.tasks.lines_written(taker)?);
        }
        let (fate, by) = tally.fate();
        let by_title = by.map(|task| self.projections.tasks.title(task)).transpose()?.flatten().unwrap_or_default();
        let mut held = Held { fate, by, by_title, committed: own.committed };
        let Some(git) = git else { return Ok(Some(held)) };
        if !held.committed && matches!(fate, Fate::InTree | Fate::Partly) {
            let mut left = followed.iter().filter(|followed| followed.lines_in_tree > 0).peekable();
            held.committed = left.peek().is_some()
                && left
                    .all(|Followed { file, tree, .. }| tree.as_ref().is_some_and(|tree| git.is_committed(tree, file)));
        }
        if fate == Fate::Gone
            && !task.commits.is_empty()
            && task.commits.iter().all(|commit| git.is_reverted(&project.root, commit))
        {
            held.fate = Fate::Reverted;
        }
        Ok(Some(held))
    }

    fn follow<'a>(
        &self,
        stored: &StoredTask,
        file: &'a str,
        project: &Project,
        tally: &mut Tally,
    ) -> Result<Option<Followed<'a>>> {
        let changes = self.projections.tasks.changes_named(file_name(file))?;
        let is_of_file =
            |change: &&FileChange| change.path.ends_with(file) && project.relative(&change.path) == Some(file);
        let Some(own) = changes.iter().filter(|change| change.task == stored.task.id).rfind(is_of_file) else {
            return Ok(None);
        };
        let later: Vec<&FileChange> = changes
            .iter()
            .filter(|change| change.time > own.time && change.task != own.task)
            .filter(is_of_file)
            .collect();
        // The worktree that it worked in, or else the project's own.
        let trees = [own.path[..own.path.len() - file.len()].trim_end_matches('/'), &project.root];
        let tree = trees.into_iter().find(|tree| tree.starts_with('/') && Path::new(tree).is_dir());
        let now = tree.and_then(|tree| self.tree_lines.of(&Path::new(tree).join(file)));
        let before = tally.in_tree;
        tally.add(own, &later, now.as_deref(), !stored.uncommitted.iter().any(|path| path == file));
        Ok(Some(Followed { file, tree: tree.map(Into::into), lines_in_tree: tally.in_tree - before }))
    }
}
