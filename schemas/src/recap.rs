//! What was done in a period, and what it left open.

use crate::task::Task;
use crate::{Id, Time, data, words};

data! {
    #[derive(Default)]
    #[serde(default)]
    pub struct RecapQuery {
        /// Any directory of the project.
        pub project: Option<String>,
        pub branch: Option<String>,
        pub session: Option<String>,
        pub agent: Option<String>,
        /// Without it: all of a branch or session, or else the week that ends with the latest task.
        pub since: Option<Time>,
        pub until: Option<Time>,
        /// Only this many of the latest tasks.
        pub limit: Option<usize>,
    }

    #[derive(Default)]
    pub struct Recap {
        /// Latest first.
        pub work: Vec<Work>,
        /// Latest first.
        pub open: Vec<OpenItem>,
    }

    /// The tasks of one branch, or of one pull request if the branch had several.
    pub struct Work {
        pub project: String,
        /// Empty outside git, and where no branch was checked out.
        pub branch: String,
        pub pull_requests: Vec<String>,
        pub started: Time,
        pub ended: Time,
        /// Oldest first.
        pub tasks: Vec<Task>,
        pub commits: Vec<String>,
        /// US dollars; null if a model's price is unknown.
        pub cost: Option<f64>,
    }

    /// Something that a task left, and that no later task took up.
    pub struct OpenItem {
        pub kind: OpenKind,
        /// How the task ended, its question, the command that fails, or the files.
        pub text: String,
        pub task: Id,
        pub title: String,
        pub project: String,
        pub branch: String,
        pub time: Time,
        pub resume: Option<String>,
    }
}

words! {
    pub enum OpenKind {
        Unfinished = "unfinished",
        Question = "question",
        FailingCheck = "failing_check",
        Uncommitted = "uncommitted",
    }
}
