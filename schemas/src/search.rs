//! Searching, and looking at what was found.

use crate::event::Event;
use crate::learning::Learning;
use crate::moment::Injection;
use crate::task::Task;
use crate::tool::ToolReport;
use crate::{Id, Time, data, words};

words! {
    pub enum Kind {
        Prompt = "prompt",
        Thinking = "thinking",
        Reply = "reply",
        ToolInput = "tool_input",
        ToolResult = "tool_result",
        /// Titles, recaps, subagents' instructions and the user's own shell commands.
        Note = "note",
        /// A task or learning that a colleague shared.
        Shared = "shared",
    }
}

words! {
    #[derive(Default)]
    pub enum Mode {
        #[default]
        Hybrid = "hybrid",
        Text = "text",
        Semantic = "semantic",
    }
}

data! {
    #[derive(Default)]
    #[serde(default)]
    pub struct Search {
        pub query: String,
        pub mode: Mode,
        /// Any directory of the project.
        pub project: Option<String>,
        pub session: Option<String>,
        pub agent: Option<String>,
        /// All kinds if empty.
        pub kinds: Vec<Kind>,
        pub since: Option<Time>,
        pub until: Option<Time>,
        pub limit: usize,
    }

    pub struct Hit {
        pub id: Id,
        pub session: String,
        pub task: Option<Id>,
        /// The task's title.
        pub title: Option<String>,
        pub project: String,
        pub agent: String,
        /// The colleague who shared it.
        pub author: Option<String>,
        pub kind: Kind,
        pub time: Time,
        /// An excerpt that holds the match.
        pub text: String,
        /// The matches in `text`, as ranges of UTF-8 bytes.
        pub highlights: Vec<(usize, usize)>,
        pub score: f32,
        /// The command that resumes the session, while its transcript exists.
        pub resume: Option<String>,
    }

    /// Asks for whatever an id names: a block, a task, a session (or the start of its id), a learning or a tool.
    #[derive(Default)]
    #[serde(default)]
    pub struct Show {
        pub id: String,
        /// Show nothing from outside the project of this directory, but what is global.
        pub project: Option<String>,
        /// How many events of the conversation to return: around a block, or from `offset` in a task or session.
        pub events: usize,
        pub offset: usize,
    }

    #[serde(tag = "type", rename_all = "snake_case")]
    pub enum Shown {
        Block { id: Id, session: Session, task: Option<Task>, conversation: Conversation },
        Task { task: Task, session: Option<Session>, conversation: Conversation },
        Session { session: Session, tasks: Vec<Task>, conversation: Conversation },
        Learning { learning: Learning },
        Tool { tool: ToolReport },
    }

    /// A stretch of a session, in time order.
    #[derive(Default)]
    pub struct Conversation {
        pub events: Vec<Event>,
        /// The position of the first event among the `total` of the task or, for a block, of the session.
        pub offset: usize,
        pub total: usize,
        /// What memory said during this stretch.
        pub injections: Vec<Injection>,
    }

    pub struct Session {
        pub id: String,
        pub agent: String,
        pub project: String,
        pub cwd: String,
        pub branch: String,
        pub started: Time,
        pub ended: Time,
        pub resume: Option<String>,
    }

    pub struct ListProjects;

    pub struct Project {
        /// Its root.
        pub project: String,
        /// What its clones have in common, if it is a repository that was seen on disk.
        pub repository: Option<String>,
        /// Its worktrees and clones.
        pub checkouts: Vec<String>,
        pub sessions: usize,
        pub last_active: Time,
    }

    pub struct MergeProjects {
        pub from: String,
        pub into: String,
    }
}
