//! What the log adds to a map. It is gathered for each question and never saved, so `forget` leaves none behind.

use anyhow::Result;
use backstory_schemas::learning::{Learning, LearningFilter, LearningKind, Standing, Voice};
use backstory_schemas::task::{Task, TaskFilter, TaskStatus};
use backstory_schemas::text::line;
use backstory_schemas::{Id, Time};
use serde::{Deserialize, Serialize};

use crate::Memory;

const MAX_TASKS: usize = 200;
const MAX_LEARNINGS: usize = 500;
const MAX_FILES: usize = 50;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lore {
    /// Newest first.
    pub history: Vec<Change>,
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

impl Lore {
    /// Of the project that `directory` is in.
    pub fn of(memory: &Memory, directory: &str) -> Result<Self> {
        // Not `Memory::tasks`, which also reads each task's files and prices its tokens.
        let owners: Vec<String> = memory.project_at(directory).0.owners().collect();
        let latest = memory.projections.tasks.list(Some(&owners), &TaskFilter::default(), MAX_TASKS)?;
        let mut tasks = Vec::new();
        for (id, _) in latest {
            tasks.extend(memory.local_task(id)?.map(|stored| stored.task));
        }
        let filter = LearningFilter { project: Some(directory.into()), ..LearningFilter::default() };
        Ok(Self::new(&tasks, &memory.learnings(&filter)?))
    }

    /// Takes the project's tasks and learnings, in any order.
    pub(super) fn new(tasks: &[Task], learnings: &[Learning]) -> Self {
        let change = |task: &Task| Change {
            task: task.id,
            time: task.ended,
            title: line(if task.title.is_empty() { &task.prompt } else { &task.title }, 120),
            status: task.status,
            files: task.files.iter().take(MAX_FILES).cloned().collect(),
        };
        let mut history: Vec<Change> = tasks.iter().filter(|task| !task.files.is_empty()).map(change).collect();
        history.sort_by_key(|change| std::cmp::Reverse(change.time));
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
        Self { history, patterns: notes(true), learnings: notes(false) }
    }
}
