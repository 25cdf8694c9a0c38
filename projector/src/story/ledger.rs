//! Follows the edits of some steps through later edits, commits, checkouts and reverts, to what is left of them.

use std::collections::BTreeMap;

use backstory_ingest::shell::Verdict;
use backstory_schemas::Time;
use backstory_schemas::text::within;
use rustc_hash::{FxHashMap, FxHashSet};

use super::change::{Change, Line};
use super::step::{Act, Run, Step};
use super::tree::{TreeAct, commits_back};

#[derive(Clone, Copy, PartialEq)]
enum State {
    Written,
    Staged,
    /// In the commit with this index.
    Committed(usize),
    /// Thrown away by a checkout, a reset or a revert.
    Discarded,
}

struct Entry<'a> {
    /// The index of its step.
    step: usize,
    time: Time,
    change: &'a Change,
    state: State,
}

#[derive(Default)]
struct File<'a> {
    entries: Vec<Entry<'a>>,
    /// It was read or edited before it was written whole, so it is not new.
    existed: bool,
    deleted: bool,
}

pub struct Commit {
    /// The index of the step that made it.
    pub step: usize,
    /// None if git did not print it, or a rebase has changed it since.
    pub hash: Option<String>,
    pub message: String,
    /// False once it is amended, reverted or taken off the branch.
    pub stands: bool,
}

#[derive(Default)]
pub struct Ledger<'a> {
    files: BTreeMap<&'a str, File<'a>>,
    pub commits: Vec<Commit>,
    /// What was thrown away or deleted without having been edited in these steps. It may be an earlier task's work.
    pub cleared: Vec<Cleared<'a>>,
}

pub struct Cleared<'a> {
    pub path: &'a str,
    pub time: Time,
    pub deleted: bool,
}

/// What is left of all the edits of one file.
pub struct Net<'a> {
    pub path: &'a str,
    pub edits: usize,
    pub last_edit: Time,
    /// Each with the index of the step that wrote it.
    pub added: Vec<(Line, usize)>,
    pub removed: Vec<Line>,
    /// `added` is all that the file holds.
    pub is_whole: bool,
    pub ending: Ending,
    pub committed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Changed,
    /// It is as it was before.
    Undone,
    /// It was made and deleted again.
    Scratch,
}

impl<'a> Ledger<'a> {
    pub fn of(steps: &'a [Step]) -> Self {
        let (mut ledger, mut read) = (Self::default(), FxHashSet::<&str>::default());
        for (index, step) in steps.iter().enumerate() {
            for act in step.acts() {
                match act {
                    Act::Read(path) if step.took_effect() => drop(read.insert(path)),
                    Act::Edit(change) if step.took_effect() => {
                        let existed = !change.is_whole || read.contains(&*change.path);
                        let file = ledger.files.entry(&change.path).or_insert(File { existed, ..File::default() });
                        file.entries.push(Entry { step: index, time: step.time, change, state: State::Written });
                        file.deleted = false;
                    }
                    Act::Run(run) => ledger.run(index, step.time, run),
                    _ => {}
                }
            }
        }
        ledger
    }

    fn run(&mut self, step: usize, time: Time, run: &'a Run) {
        let mut announced = run.commits.iter();
        let has_commit = !run.commits.is_empty();
        for (act, verdict) in run.tree_acts() {
            // Unless a command says that it failed, one that ran has done what these do. A commit needs proof.
            let done = matches!(verdict, Verdict::Passed | Verdict::Masked);
            match act {
                TreeAct::Stage(paths) if done || has_commit => {
                    self.entries_in(paths)
                        .filter(|entry| entry.state == State::Written)
                        .for_each(|entry| entry.state = State::Staged);
                }
                TreeAct::Commit { message, amends } => {
                    let announced = announced.next();
                    if announced.is_some() || verdict == Verdict::Passed {
                        let subject = announced.map_or("", |announced| &announced.subject);
                        // The line may hold a variable in place of the message, or no message at all.
                        let is_literal = !message.is_empty() && !message.starts_with('$');
                        let hash = announced.map(|announced| announced.hash.clone());
                        self.commit(step, hash, if is_literal { message } else { subject }, *amends);
                    }
                }
                TreeAct::Discard { paths, with_staged } if done => {
                    self.clear(paths, time, false);
                    self.discard(paths, *with_staged);
                }
                TreeAct::Uncommit { count } if done => self.uncommit(*count),
                TreeAct::Rebase if verdict != Verdict::Skipped => {
                    self.commits.iter_mut().for_each(|commit| commit.hash = None)
                }
                TreeAct::Revert(revisions) => {
                    let announced = announced.next();
                    if announced.is_some() || verdict == Verdict::Passed {
                        revisions.iter().for_each(|revision| self.revert(revision));
                    }
                    self.commits.extend(announced.map(|announced| Commit {
                        step,
                        hash: Some(announced.hash.clone()),
                        message: announced.subject.clone(),
                        stands: true,
                    }));
                }
                TreeAct::Delete(paths) if done => {
                    self.clear(paths, time, true);
                    self.files_in(paths).for_each(|file| file.deleted = true);
                }
                TreeAct::Overwrite(paths) if verdict != Verdict::Skipped => self.doubt(paths),
                _ => {}
            }
        }
    }

    fn files_in(&mut self, paths: &[String]) -> impl Iterator<Item = &mut File<'a>> {
        let is_named = move |file: &str| paths.iter().any(|path| within(file, path).is_some());
        self.files.iter_mut().filter(move |(path, _)| is_named(path)).map(|(_, file)| file)
    }

    fn entries_in(&mut self, paths: &[String]) -> impl Iterator<Item = &mut Entry<'a>> {
        self.files_in(paths).flat_map(|file| &mut file.entries)
    }

    fn move_entries(&mut self, from: State, to: State) {
        let entries = self.files.values_mut().flat_map(|file| &mut file.entries);
        entries.filter(|entry| entry.state == from).for_each(|entry| entry.state = to);
    }

    fn clear(&mut self, paths: &'a [String], time: Time, deleted: bool) {
        let others = paths.iter().filter(|path| !self.files.contains_key(path.as_str()));
        self.cleared.extend(others.map(|path| Cleared { path, time, deleted }));
    }

    fn commit(&mut self, step: usize, hash: Option<String>, message: &str, amends: bool) {
        let (new, mut message) = (State::Committed(self.commits.len()), message.to_owned());
        if let Some(amended) = self.commits.iter().rposition(|commit| commit.stands).filter(|_| amends) {
            self.commits[amended].stands = false;
            self.move_entries(State::Committed(amended), new);
            if self.commits[amended].message.starts_with(&message) && !message.contains('\n') {
                message.clone_from(&self.commits[amended].message);
            }
        }
        self.move_entries(State::Staged, new);
        self.commits.push(Commit { step, hash, message, stands: true });
    }

    fn discard(&mut self, paths: &[String], with_staged: bool) {
        for file in self.files_in(paths) {
            // git leaves alone a file that it does not know.
            if file.existed || file.entries.iter().any(|entry| entry.state != State::Written) {
                let goes =
                    |entry: &&mut Entry| entry.state == State::Written || (with_staged && entry.state == State::Staged);
                file.entries.iter_mut().filter(goes).for_each(|entry| entry.state = State::Discarded);
                file.deleted = false;
            }
        }
    }

    fn uncommit(&mut self, count: Option<usize>) {
        let Some(count) = count else {
            // Any of them may be gone, and their edits may be in a squash of them, or on a branch that was pushed.
            return self.commits.iter_mut().for_each(|commit| commit.stands = false);
        };
        for _ in 0..count.min(self.commits.len()) {
            let Some(latest) = self.commits.iter().rposition(|commit| commit.stands) else { break };
            self.commits[latest].stands = false;
            self.move_entries(State::Committed(latest), State::Staged);
        }
    }

    fn revert(&mut self, revision: &str) {
        let mut standing = self.commits.iter().enumerate().rev().filter(|(_, commit)| commit.stands);
        let is_named = |hash: &String| hash.starts_with(revision) || revision.starts_with(hash);
        let found = match commits_back(revision) {
            Some(count) => standing.nth(count),
            None => standing.find(|(_, commit)| commit.hash.as_ref().is_some_and(is_named)),
        };
        if let Some((index, _)) = found {
            self.commits[index].stands = false;
            self.move_entries(State::Committed(index), State::Discarded);
        }
    }

    /// What was thrown away may have been put back, so it no longer counts as undone.
    fn doubt(&mut self, paths: &[String]) {
        let anywhere = ["/".to_owned()];
        for file in self.files_in(if paths.is_empty() { &anywhere } else { paths }) {
            let discarded = file.entries.iter_mut().filter(|entry| entry.state == State::Discarded);
            discarded.for_each(|entry| entry.state = State::Written);
            file.deleted &= paths.is_empty();
        }
    }

    /// One for each file that was edited, by path.
    pub fn nets(&self) -> Vec<Net<'a>> {
        self.files.iter().map(|(path, file)| file.net(path)).collect()
    }
}

impl File<'_> {
    fn net<'a>(&self, path: &'a str) -> Net<'a> {
        let kept = || self.entries.iter().filter(|entry| entry.state != State::Discarded);
        let mut added = FxHashMap::<u32, Vec<(Line, usize)>>::default();
        let mut removed = FxHashMap::<u32, Vec<Line>>::default();
        let mut is_whole = false;
        for Entry { step, change, .. } in kept() {
            let mut rewritten = if change.is_whole { std::mem::take(&mut added) } else { FxHashMap::default() };
            if change.is_whole {
                (is_whole, removed) = (true, FxHashMap::default());
            }
            for line in &change.removed {
                if added.get_mut(&line.hash).and_then(Vec::pop).is_none() {
                    removed.entry(line.hash).or_default().push(*line);
                }
            }
            for line in &change.added {
                if removed.get_mut(&line.hash).and_then(Vec::pop).is_none() {
                    let earlier = rewritten.get_mut(&line.hash).and_then(Vec::pop);
                    added.entry(line.hash).or_default().push(earlier.unwrap_or((*line, *step)));
                }
            }
        }
        let added: Vec<_> = added.into_values().flatten().filter(|_| !self.deleted).collect();
        let removed: Vec<_> = removed.into_values().flatten().collect();
        // An edit that only moves lines or changes their spacing leaves no trace here, and may well stand.
        let all_seen = kept().all(|entry| !entry.change.added.is_empty() || !entry.change.removed.is_empty());
        let ending = match (self.deleted, self.existed) {
            (true, false) => Ending::Scratch,
            (false, _) if added.is_empty() && removed.is_empty() && !is_whole && all_seen => Ending::Undone,
            _ => Ending::Changed,
        };
        Net {
            path,
            edits: self.entries.len(),
            last_edit: kept().next_back().or(self.entries.last()).map_or(Time(0), |entry| entry.time),
            added,
            removed,
            is_whole: is_whole || self.deleted,
            ending,
            committed: ending == Ending::Changed && kept().all(|entry| matches!(entry.state, State::Committed(_))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::story::script::story;

    const EDIT: &str = "edit /p/a.rs slash: true => slash: false";

    #[test]
    fn an_edit_is_followed_to_its_end() {
        for (later, expected) in [
            ("", "Changed"),
            ("edit /p/a.rs slash: false => slash: true", "Undone"),
            ("edit /p/a.rs slash: false => slash: auto", "Changed"),
            ("run git checkout -- a.rs", "Undone"),
            ("run cd src && git restore ../a.rs", "Undone"),
            ("run git checkout main", "Changed"),
            ("run git restore --staged a.rs", "Changed"),
            ("fail git checkout a.rs => error: pathspec", "Changed"),
            ("run git add a.rs && git checkout a.rs", "Changed"),
            ("run git checkout a.rs; cargo test; cp /tmp/saved a.rs", "Changed"),
            ("run cd /tmp/trial && git reset --hard", "Changed"),
            ("run git reset --hard", "Undone"),
            ("run git commit -qam x", "Changed, committed"),
            ("run git add b.rs && git commit -m x", "Changed"),
            ("run git add . && git commit -m x | tail => hook failed", "Changed"),
            ("run git commit -am x\nrun git checkout a.rs", "Changed, committed"),
            ("run git commit -am x\nrun git reset --soft HEAD~1", "Changed"),
            ("run git commit -am x\nrun git reset --hard HEAD^", "Undone"),
            ("run git commit -am x => [main 1a2b3c4] x\nrun git revert --no-edit 1a2b3c4", "Undone"),
        ] {
            let story = story(&format!("user go\n{EDIT}\n{later}"));
            let net = Ledger::of(&story.steps).nets().remove(0);
            assert_eq!(
                format!("{:?}{}", net.ending, if net.committed { ", committed" } else { "" }),
                expected,
                "{later}"
            );
        }
    }

    #[test]
    fn only_a_new_file_that_is_deleted_was_scratch() {
        for (before, expected) in [("", Ending::Scratch), ("read /p/t.rs", Ending::Changed)] {
            let story = story(&format!("user go\n{before}\nwrite /p/t.rs probe()\nrun rm t.rs"));
            assert_eq!(Ledger::of(&story.steps).nets()[0].ending, expected);
        }
    }
}
