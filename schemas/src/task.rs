//! The unit of memory: one job, from its request to how it ended.

use std::fmt;

use crate::text::line;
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
        /// Files that it changed and then put back. They are not among `files`.
        pub undone: Vec<String>,
        /// Files that it changed outside its project.
        pub outside: Vec<String>,
        /// What became of its changes; null if it made none.
        pub held: Option<Held>,
        /// The checks whose result is known.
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
        /// Whether a program ran it from a template. Such runs are found by search and `why`, and are not listed.
        pub automated: bool,
    }

    #[derive(Default)]
    #[serde(default)]
    pub struct Held {
        pub fate: Fate,
        /// Whether the changes are known to have been committed.
        pub committed: bool,
        /// The later task that replaced or reverted them, in whole or in part.
        pub by: Option<Id>,
        pub by_title: String,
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
        /// What it is quoted from; absent if an LLM wrote it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub source: Option<DecisionSource>,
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
        /// A pull request's number or address: the tasks that opened or named it, and those on its branch.
        pub pull_request: Option<String>,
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
        /// Say nothing of another project than that of `cwd`, even if the path leads into one.
        #[serde(default)]
        pub confined: bool,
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
        /// What the agent thought or said about this code, if it did.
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

words! {
    /// What became of the lines that a task wrote.
    #[derive(Default)]
    pub enum Fate {
        /// There is no working tree to look at, or too little was written to recognize.
        #[default]
        Unknown = "unknown",
        InTree = "in_tree",
        /// Some are in the working tree, and some are not.
        Partly = "partly",
        /// They are not in its files, and no one task took them out. They may have moved, or be on another branch.
        Gone = "gone",
        /// The task itself took them back.
        Undone = "undone",
        /// A later task wrote something else in their place.
        Replaced = "replaced",
        /// A later task, or a revert commit, put back what was there before.
        Reverted = "reverted",
    }
}

words! {
    pub enum DecisionSource {
        /// The user's answer to the agent's question.
        User = "user",
        /// A plan that the user approved.
        Plan = "plan",
        Commit = "commit",
        /// The reply that closed the work.
        Reply = "reply",
    }
}

impl Held {
    /// Whether the changes were taken back or written over, so that the task no longer describes the code.
    pub fn is_reversed(&self) -> bool {
        matches!(self.fate, Fate::Undone | Fate::Replaced | Fate::Reverted)
    }
}

/// A phrase to print beside a task's title. It is empty if nothing is known.
impl fmt::Display for Held {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let by = self.by.map(|task| format!(" by task {task} \"{}\"", line(&self.by_title, 50)));
        let fate = match (self.fate, by) {
            (Fate::Unknown, _) => String::new(),
            (Fate::InTree, _) => "still in the tree".into(),
            (Fate::Partly, None) => "partly still in the tree".into(),
            (Fate::Partly, Some(by)) => format!("partly replaced{by}"),
            (Fate::Gone, _) => "not found in its files now".into(),
            (Fate::Undone, _) => "undone in the same task".into(),
            (fate @ (Fate::Replaced | Fate::Reverted), by) => format!("{fate}{}", by.unwrap_or_default()),
        };
        let parts = [if self.committed { "committed" } else { "" }, &fate];
        formatter.write_str(&parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", "))
    }
}

impl Decision {
    pub fn sentence(&self) -> String {
        match (&self.reason, self.source) {
            (Some(reason), None) => format!("{}, because {reason}", self.choice),
            (Some(reason), Some(_)) => format!("{}: {reason}", self.choice),
            (None, _) => self.choice.clone(),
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
