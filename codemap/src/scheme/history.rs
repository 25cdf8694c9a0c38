//! What the log adds to a map. It is gathered for each question and never saved, so `forget` leaves none behind.

use backstory_schemas::learning::{Learning, LearningKind, Standing, Voice};
use backstory_schemas::task::{Task, TaskStatus};
use backstory_schemas::text::line;
use backstory_schemas::{Id, Time};
use serde::{Deserialize, Serialize};

const MAX_LEARNINGS: usize = 500;
const MAX_FILES: usize = 50;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    /// Newest first.
    pub changes: Vec<Change>,
    pub patterns: Vec<Note>,
    pub learnings: Vec<Note>,
}

/// A task that changed files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub task: Id,
    pub time: Time,
    pub title: String,
    pub status: TaskStatus,
    pub files: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Note {
    pub id: Id,
    pub time: Time,
    pub kind: LearningKind,
    /// Whose word it is.
    pub by: Voice,
    pub text: String,
}

impl History {
    /// Takes the project's tasks and learnings, in any order.
    pub fn new(tasks: &[Task], learnings: &[Learning]) -> Self {
        let change = |task: &Task| Change {
            task: task.id,
            time: task.ended,
            title: line(if task.title.is_empty() { &task.prompt } else { &task.title }, 120),
            status: task.status,
            files: task.files.iter().take(MAX_FILES).cloned().collect(),
        };
        let mut changes: Vec<Change> = tasks.iter().filter(|task| !task.files.is_empty()).map(change).collect();
        changes.sort_by_key(|change| std::cmp::Reverse(change.time));
        let notes = |pinned: bool| {
            let active = learnings.iter().filter(|learning| learning.standing == Standing::Active);
            let note = |Learning { id, time, lesson, .. }: &Learning| Note {
                id: *id,
                time: *time,
                kind: lesson.kind,
                by: lesson.voice,
                text: line(&lesson.text, 400),
            };
            active.filter(|learning| learning.lesson.golden == pinned).take(MAX_LEARNINGS).map(note).collect()
        };
        Self { changes, patterns: notes(true), learnings: notes(false) }
    }
}
