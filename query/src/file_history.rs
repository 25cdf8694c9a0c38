//! The tasks that changed a file, or the files in a folder.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::Result;
use backstory_ingest::log::session_hash;
use backstory_projector::tasks::StoredTask;
use backstory_schemas::history::{FileHistory, FileHistoryQuery, ProjectFile, Revision};
use backstory_schemas::task::TaskFilter;
use backstory_schemas::text::within;
use backstory_schemas::{Id, Time};

use crate::Memory;

/// How a path in a project answers to what the user typed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// It is that file, or lies in that folder.
    Exact,
    /// Only its last parts are, as when a name is given without its folder.
    Ending,
}

/// A task's last edit of one file.
struct Change {
    fit: Fit,
    time: Time,
    task: Id,
    file: ProjectFile,
}

fn distinct_files(changes: &[Change]) -> Vec<ProjectFile> {
    Vec::from_iter(changes.iter().map(|change| change.file.clone()).collect::<BTreeSet<_>>())
}

fn fit(path: &str, wanted: &str) -> Option<Fit> {
    let mut endings = path.match_indices('/').map(|(slash, _)| &path[slash + 1..]);
    let by_ending = || endings.any(|ending| within(ending, wanted).is_some()).then_some(Fit::Ending);
    within(path, wanted).map(|_| Fit::Exact).or_else(by_ending)
}

impl Memory {
    pub fn file_history(&self, query: &FileHistoryQuery) -> Result<FileHistory> {
        let owners = self.owners(query.project.as_deref(), None, None)?;
        let (mut changes, projects) = (Vec::new(), self.projections.sessions.projects());
        for (id, _) in self.projections.tasks.list(owners.names.as_deref(), &TaskFilter::default(), usize::MAX)? {
            let is_here = |stored: &StoredTask| owners.has_turn(session_hash(&stored.owner), || stored.time_of_work());
            let Some(stored) = self.local_task(id)?.filter(is_here) else { continue };
            let (project, StoredTask { task, edited_at, .. }) =
                (projects.of_work(&stored.owner, stored.time_of_work()), stored);
            let relative = project.and_then(|project| project.relative(&query.path));
            let wanted = relative.unwrap_or(&query.path).trim_start_matches("./");
            for (at, path) in task.files.into_iter().enumerate() {
                if let Some(fit) = fit(&path, wanted) {
                    let time = edited_at.get(at).copied().unwrap_or(task.ended);
                    changes.push(Change {
                        fit,
                        time,
                        task: id,
                        file: ProjectFile { project: task.project.clone(), path },
                    });
                }
            }
        }
        let best = changes.iter().map(|change| change.fit).min();
        let (mut changes, others): (Vec<_>, Vec<_>) = changes.into_iter().partition(|change| Some(change.fit) == best);
        let (files, namesakes) = (distinct_files(&changes), distinct_files(&others));
        changes.sort_by_key(|change| (change.task, Reverse(change.time)));
        let mut by_task: Vec<&[Change]> = changes.chunk_by(|a, b| a.task == b.task).collect();
        by_task.sort_by_key(|of_task| of_task[0].time);
        let mut revisions = Vec::new();
        for of_task in by_task.iter().skip(query.offset).take(query.limit) {
            let files = of_task.iter().map(|change| change.file.path.clone()).collect();
            revisions.extend(self.task(of_task[0].task)?.map(|task| Revision { time: of_task[0].time, files, task }));
        }
        Ok(FileHistory { files, namesakes, total: by_task.len(), revisions })
    }
}
