//! What the log adds to the code map.

use anyhow::Result;
use backstory_codemap::scheme::History;
use backstory_schemas::learning::LearningFilter;
use backstory_schemas::task::TaskFilter;

use crate::Memory;

const MAX_TASKS: usize = 200;

impl Memory {
    /// The latest tasks and the learnings of the project that `directory` is in.
    pub fn history_for_map(&self, directory: &str) -> Result<History> {
        // Not `Memory::tasks`, which also reads each task's files and prices its tokens.
        let owners: Vec<String> = self.project_at(directory).0.owners().collect();
        let mut tasks = Vec::new();
        for (id, _) in self.projections.tasks.list(Some(&owners), &TaskFilter::default(), MAX_TASKS)? {
            tasks.extend(self.local_task(id)?.map(|stored| stored.task));
        }
        let filter = LearningFilter { project: Some(directory.into()), ..LearningFilter::default() };
        Ok(History::new(&tasks, &self.learnings(&filter)?))
    }
}
