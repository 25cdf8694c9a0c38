//! The working tree and the log, as the policy sees them for a live session.

use std::path::Path;
use std::sync::Arc;

use backstory_projector::sessions::Project;
use backstory_projector::tasks::StoredTask;
use backstory_schemas::event::Body;
use backstory_schemas::moment::Moment;
use backstory_schemas::task::Stale;
use backstory_schemas::text::head;
use backstory_schemas::tool::Tool;

use super::policy::World;
use crate::{Memory, tools};

const INSTRUCTION_FILES: &[&str] = &["CLAUDE.md", "AGENTS.md", "CLAUDE.local.md", ".claude/CLAUDE.md"];
const MAX_INSTRUCTION_BYTES: u64 = 256 << 10;

pub struct Tree<'a> {
    pub memory: &'a Memory,
    pub moment: &'a Moment,
    pub project: Arc<Project>,
    pub path: String,
}

impl Memory {
    pub(super) fn lines_written(&self, project: &Project, task: &StoredTask, file: &str) -> Vec<u32> {
        let edits = self.projections.edits.between(task.task.started, task.task.ended).unwrap_or_default().into_iter();
        let own = edits.filter(|edit| {
            edit.owner == task.owner && project.relative(&edit.print.path).unwrap_or(&edit.print.path) == file
        });
        own.flat_map(|edit| edit.print.added).collect()
    }
}

impl World for Tree<'_> {
    fn relative<'a>(&self, path: &'a str) -> Option<&'a str> {
        self.project.relative(path)
    }

    fn exists(&self, file: &str) -> bool {
        Path::new(&self.path).join(file).exists()
    }

    fn stale(&self, task: &StoredTask, count: usize) -> Vec<Stale> {
        self.memory.stale(task, &self.path, count).unwrap_or_default()
    }

    fn lines_written(&self, task: &StoredTask, file: &str) -> Vec<u32> {
        self.memory.lines_written(&self.project, task, file)
    }

    fn instructions(&self) -> String {
        let in_tree = Path::new(&self.moment.cwd).ancestors().take_while(|folder| folder.starts_with(&self.path));
        let files = in_tree.flat_map(|folder| INSTRUCTION_FILES.iter().map(|name| folder.join(name)));
        let readable = files
            .filter(|file| file.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_INSTRUCTION_BYTES));
        readable
            .filter_map(|file| std::fs::read(file).ok())
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned() + "\n")
            .collect()
    }

    fn messages(&self) -> Vec<String> {
        let events =
            self.memory.look_back(&self.moment.session, Some(""), u64::MAX, 40).filter(|event| !event.delegated);
        let said = events.filter_map(|event| match event.body {
            Body::Prompt { text, .. } | Body::Reply { text } => Some(head(&text, 4000).to_lowercase()),
            _ => None,
        });
        said.take(10).collect()
    }

    fn is_missing(&self, tool: &Tool) -> bool {
        tools::is_missing(tool, tool.project.as_ref().map(|_| self.path.as_str()), self.memory.settings().policy.home())
    }
}
