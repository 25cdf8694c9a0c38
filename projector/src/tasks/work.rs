//! What a task did, from its tool calls alone: files, checks, commits and pull requests.

use std::cmp::Reverse;

use backstory_ingest::shell::Verdict;
use backstory_schemas::event::NoteKind;
use backstory_schemas::task::{Check, Fate, Held};
use backstory_schemas::text::{file_name, line};
use rustc_hash::FxHashSet;

use super::stored::{ChangeKind, FileChange, StoredTask};
use crate::story::change::Line;
use crate::story::ledger::{Ending, Ledger, Net};
use crate::story::{Act, Step};

const MAX_FILES: usize = 200;
const MAX_FILES_READ: usize = 40;
const MAX_CHECKS: usize = 4;

/// The first `limit` that differ.
pub fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>, limit: usize) -> Vec<T> {
    items.into_iter().fold(Vec::new(), |mut kept, item| {
        if kept.len() < limit && !kept.contains(&item) {
            kept.push(item);
        }
        kept
    })
}

pub fn record_files(stored: &mut StoredTask, steps: &[Step]) {
    let ledger = Ledger::of(steps);
    let mut nets = ledger.nets();
    nets.sort_by_key(|net| (Reverse(net.edits), net.last_edit));
    let read = steps.iter().filter(|step| step.took_effect()).flat_map(Step::acts);
    let read = read.filter_map(|act| if let Act::Read(path) = act { Some(&**path) } else { None });
    let task = &mut stored.task;
    task.files_read = distinct(read.filter(|path| nets.iter().all(|net| net.path != *path)), MAX_FILES_READ)
        .into_iter()
        .map(Into::into)
        .collect();

    let paths = |ending| nets.iter().filter(move |net| net.ending == ending).take(MAX_FILES);
    task.undone = paths(Ending::Undone).map(|net| net.path.into()).collect();
    let changed: Vec<&Net> = paths(Ending::Changed).collect();
    (task.files, stored.edited_at) = changed.iter().map(|net| (net.path.to_owned(), net.last_edit)).unzip();
    stored.uncommitted = changed.iter().filter(|net| !net.committed).map(|net| net.path.into()).collect();
    stored.changes = file_changes(stored, &changed, &ledger);
    stored.sum_up_files();
}

impl StoredTask {
    /// Sets `task.held` from the lists of files, which change when the task is put in its project.
    pub fn sum_up_files(&mut self) {
        self.task.held = match (self.task.files.is_empty(), self.task.undone.is_empty()) {
            (true, true) => None,
            (true, false) => Some(Held { fate: Fate::Undone, ..Held::default() }),
            (false, _) => Some(Held { committed: self.uncommitted.is_empty(), ..Held::default() }),
        };
    }
}

fn sorted_hashes<'a>(lines: impl Iterator<Item = &'a Line>) -> Vec<u32> {
    let mut hashes: Vec<u32> = lines.filter(|line| line.is_telling).map(|line| line.hash).collect();
    hashes.sort_unstable();
    hashes.dedup();
    hashes
}

fn file_changes(stored: &StoredTask, changed: &[&Net], ledger: &Ledger) -> Vec<FileChange> {
    let task = stored.task.id;
    let written: FxHashSet<u32> = changed.iter().flat_map(|net| &net.added).map(|(line, _)| line.hash).collect();
    let edited = changed.iter().map(|net| {
        let added = || net.added.iter().map(|(line, _)| line);
        FileChange {
            task,
            path: net.path.into(),
            time: net.last_edit,
            kind: if net.is_whole { ChangeKind::Rewritten } else { ChangeKind::Edited },
            added: sorted_hashes(added()),
            partial: sorted_hashes(added().filter(|line| line.may_be_partial)),
            removed: sorted_hashes(net.removed.iter().filter(|line| !written.contains(&line.hash))),
        }
    });
    let mut seen: FxHashSet<&str> = changed.iter().map(|net| net.path).collect();
    // A name without an extension is more often a folder or a branch.
    let cleared =
        ledger.cleared.iter().filter(|cleared| file_name(cleared.path).contains('.') && seen.insert(cleared.path));
    let cleared = cleared.take(MAX_FILES).map(|cleared| FileChange {
        task,
        path: cleared.path.into(),
        time: cleared.time,
        kind: if cleared.deleted { ChangeKind::Rewritten } else { ChangeKind::Restored },
        ..FileChange::default()
    });
    edited.chain(cleared).collect()
}

pub struct Checks {
    pub known: Vec<Check>,
    /// The last check failed, and no file was edited after it.
    pub last_fails: bool,
}

/// Each check with the result of its last run. A failure is left out once the work has moved past it: it was followed by
/// an edit, or by a check that passed, and nothing shows whether it would still fail.
pub fn checks(steps: &[Step]) -> Checks {
    let mut known = Vec::<Check>::new();
    for step in steps {
        if step.changes().next().is_some() {
            known.retain(|check| check.passed);
        }
        let commands = step.run().into_iter().flat_map(|run| run.commands());
        let ran: Vec<_> =
            commands.filter(|(command, verdict)| command.is_check() && *verdict != Verdict::Skipped).collect();
        if !ran.is_empty() {
            known.retain(|check| check.passed);
        }
        for (command, verdict) in ran {
            let command = line(&command.text(), 140);
            known.retain(|earlier| earlier.command != command);
            if matches!(verdict, Verdict::Passed | Verdict::Failed) {
                known.push(Check { command, passed: verdict == Verdict::Passed });
            }
        }
    }
    known.drain(..known.len().saturating_sub(MAX_CHECKS));
    Checks { last_fails: known.iter().any(|check| !check.passed), known }
}

pub fn pull_requests(steps: &[Step]) -> Vec<String> {
    let addresses = steps
        .iter()
        .filter_map(|step| step.note(NoteKind::PullRequest).or_else(|| step.run()?.pull_request.as_deref()));
    distinct(addresses.map(String::from), 6)
}

pub fn searches(steps: &[Step]) -> Vec<String> {
    let acts = steps.iter().filter(|step| !step.delegated).flat_map(Step::acts);
    let patterns = acts.filter_map(|act| if let Act::Search(pattern) = act { Some(pattern) } else { None });
    let plain = patterns.filter(|pattern| pattern.len() <= 48 && !pattern.contains(['*', '\\']));
    distinct(plain.map(|pattern| format!("`{pattern}`")), 3)
}
