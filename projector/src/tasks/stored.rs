//! What is derived of a task.

use backstory_schemas::task::Task;
use backstory_schemas::{Id, Time};
use serde::{Deserialize, Serialize};

use crate::words::Term;

/// A task as it is derived: its paths are as the session wrote them, it has no project, author or cost yet, and
/// `task.held` holds only what the task itself shows.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredTask {
    pub task: Task,
    /// A session, or a [`crate::sessions::shared_owner`].
    #[serde(skip)]
    pub owner: String,
    /// The block of its first prompt.
    pub opening: Id,
    /// For each of `task.files`, when it was last edited.
    pub edited_at: Vec<Time>,
    /// Those of `task.files` whose edits it did not commit.
    pub uncommitted: Vec<String>,
    /// A hash of the plan that it put before the user.
    pub wrote_plan: Option<u64>,
    /// A hash of the plan that it was handed.
    pub follows_plan: Option<u64>,
    /// The session that its plan names.
    pub follows_session: Option<String>,
    /// Set if it may be a program's run, which it is once other sessions have the same.
    pub template: Option<Template>,
    /// What it is about: sorted terms, each with a weight.
    #[serde(skip)]
    pub terms: Vec<(Term, u8)>,
    /// Only while it is being stored: [`super::Tasks::changes_named`] reads them back.
    #[serde(skip)]
    pub changes: Vec<FileChange>,
}

impl StoredTask {
    /// The moment that decides its project, in a session that worked in several.
    pub fn time_of_work(&self) -> Time {
        self.edited_at.iter().min().copied().unwrap_or(self.task.started)
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Template {
    /// A hash of the prompt's opening words.
    pub opening: u32,
    /// How many sessions must have it.
    pub sessions_needed: u32,
}

/// What a task did to one file in the end. Lines are the sorted hashes of telling lines.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileChange {
    pub task: Id,
    pub path: String,
    pub time: Time,
    pub kind: ChangeKind,
    pub added: Vec<u32>,
    /// Those of `added` that may be only a part of one of the file's lines.
    pub partial: Vec<u32>,
    /// Without those that the task moved to another file.
    pub removed: Vec<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum ChangeKind {
    #[default]
    Edited,
    /// It was written whole or deleted: `added` is all that it holds.
    Rewritten,
    /// Whatever was not committed was thrown away.
    Restored,
}

/// The id of the task that the prompt `opening` starts.
pub(super) fn task_id(opening: Id) -> Id {
    opening.derive("task")
}
