//! The working tree and the log, as the policy sees them for a live session.

use std::path::Path;
use std::sync::Arc;

use backstory_projector::sessions::Project;
use backstory_projector::tasks::StoredTask;
use backstory_schemas::event::Body;
use backstory_schemas::moment::Moment;
use backstory_schemas::task::{Held, Stale};
use backstory_schemas::text::head;
use backstory_schemas::tool::Tool;

use super::policy::World;
use crate::{Memory, tools};

pub struct Tree<'a> {
    pub memory: &'a Memory,
    pub moment: &'a Moment,
    pub project: Arc<Project>,
    pub path: String,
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

    fn held(&self, task: &StoredTask) -> Option<Held> {
        self.memory.held(task).unwrap_or_default()
    }

    fn instructions(&self) -> String {
        let files = self.memory.instructions(&self.moment.agent, &self.project, &self.path, &self.moment.cwd);
        files.into_iter().map(|file| file.text + "\n").collect()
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
