//! The unit of memory: one job, from its request to how it ended.

use crate::usage::Tokens;
use crate::{Id, Time, data, words};

words! {
    #[derive(Default)]
    pub enum TaskStatus {
        Complete = "complete",
        /// The agent needs an answer before it can go on.
        Question = "question",
        #[default]
        Partial = "partial",
        Abandoned = "abandoned",
    }
}

data! {
    #[derive(Default)]
    #[serde(default)]
    pub struct Task {
        pub id: Id,
        pub session: String,
        pub project: String,
        pub agent: String,
        pub author: String,
        /// Whether a colleague shared it; its conversation is then not on this machine.
        pub shared: bool,
        pub branch: String,
        pub started: Time,
        pub ended: Time,
        /// The task that this one carries on, such as the one that wrote its plan.
        pub parent: Option<Id>,
        pub status: TaskStatus,
        pub title: String,
        /// The request, in the user's words.
        pub prompt: String,
        /// What the user asked for later in the same task.
        pub follow_ups: Vec<String>,
        pub intent: Intent,
        pub trace: Vec<Finding>,
        pub decisions: Vec<Decision>,
        pub patterns: Vec<Pattern>,
        /// Constraints that the work came upon.
        pub constraints: Vec<String>,
        /// How it ended, from the closing reply.
        pub outcome: String,
        /// Files changed, most edited first, relative to the project.
        pub files: Vec<String>,
        pub files_read: Vec<String>,
        /// Of `files`, those that are gone or have changed since.
        pub stale: Vec<Stale>,
        pub checks: Vec<Check>,
        pub tags: Vec<String>,
        pub tickets: Vec<String>,
        pub pull_requests: Vec<String>,
        pub commits: Vec<String>,
        pub tokens: Tokens,
        /// US dollars; null if a model's price is unknown.
        pub cost: Option<f64>,
        /// Whether an LLM wrote the intent, trace, decisions and status.
        pub summarized: bool,
    }

    #[derive(Default)]
    #[serde(default)]
    pub struct Intent {
        pub goal: String,
        pub success_criteria: Vec<String>,
        pub constraints: Vec<String>,
    }

    pub struct Finding {
        pub kind: FindingKind,
        pub text: String,
    }

    pub struct Decision {
        pub choice: String,
        pub reason: Option<String>,
    }

    /// Existing code that the work took as its model.
    pub struct Pattern {
        pub text: String,
        pub file: Option<String>,
        pub line: Option<u32>,
    }

    /// A command that checked the work, and how its last run went.
    pub struct Check {
        pub command: String,
        pub passed: bool,
    }

    pub struct Stale {
        pub file: String,
        pub gone: bool,
    }

    /// What an LLM may rewrite in a task.
    pub struct Summary {
        pub intent: Intent,
        pub trace: Vec<Finding>,
        pub decisions: Vec<Decision>,
        pub status: TaskStatus,
    }

    #[derive(Default)]
    #[serde(default)]
    pub struct TaskFilter {
        /// Any directory of the project.
        pub project: Option<String>,
        pub session: Option<String>,
        /// A path relative to the project, the end of one, or a folder.
        pub file: Option<String>,
        pub tag: Option<String>,
        pub status: Option<TaskStatus>,
        pub branch: Option<String>,
        pub author: Option<String>,
        pub agent: Option<String>,
        pub since: Option<Time>,
        pub until: Option<Time>,
        pub limit: Option<usize>,
    }

    /// Asks which task wrote a file, a line or a commit.
    pub struct Why {
        pub cwd: String,
        /// `FILE`, `FILE:LINE` or a commit.
        pub target: String,
    }

    /// A task behind some code.
    pub struct Provenance {
        pub session: String,
        pub task: Id,
        pub certainty: Certainty,
        /// What the link rests on.
        pub evidence: String,
        /// The edit, for `show`.
        pub edit: Option<Id>,
        pub time: Time,
        /// What the user last said before the edit.
        pub request: String,
        /// What the agent thought or said just before it.
        pub reasoning: Option<String>,
        pub commit: Option<String>,
        pub details: Task,
    }
}

words! {
    pub enum FindingKind {
        Investigated = "investigated",
        Found = "found",
        Rejected = "rejected",
    }
}

words! {
    pub enum Certainty {
        Certain = "certain",
        Likely = "likely",
        Possible = "possible",
    }
}

impl Decision {
    pub fn sentence(&self) -> String {
        match &self.reason {
            Some(reason) => format!("{}, because {reason}", self.choice),
            None => self.choice.clone(),
        }
    }
}

impl Task {
    /// `file`, with a word on what has become of it.
    pub fn file_label(&self, file: &str) -> String {
        match self.stale.iter().find(|stale| stale.file == file) {
            Some(Stale { gone: true, .. }) => format!("{file} (gone)"),
            Some(_) => format!("{file} (changed since)"),
            None => file.to_owned(),
        }
    }
}
