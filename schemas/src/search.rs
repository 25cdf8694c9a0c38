//! Searching, and looking at what was found.

use std::collections::BTreeMap;

use crate::event::{Detail, Event};
use crate::learning::Learning;
use crate::moment::Injection;
use crate::task::{Held, Task, TaskStatus};
use crate::tool::ToolReport;
use crate::usage::Tokens;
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
        /// The query is a regular expression, and each hit is a line that it matches.
        Regex = "regex",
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
        /// The most hits to return. With 0, as many as fill a screen.
        pub limit: usize,
        /// How many hits to skip. Their order does not depend on `limit` or `offset`.
        pub offset: usize,
        /// Return the features that each hit was ranked by.
        pub explain: bool,
    }

    #[derive(Default)]
    pub struct Found {
        /// Telling words of the query that stand nowhere in its scope.
        pub absent: Vec<AbsentWord>,
        /// What is known to fix the error that the query quotes.
        pub fixes: Vec<Learning>,
        /// For a question of how to run something.
        pub command: Option<PastCommand>,
        /// Best first. For a regular expression, the latest lines in time order.
        pub hits: Vec<Hit>,
        /// The hits by task, in the order of each task's best hit. Empty for a regular expression.
        pub groups: Vec<HitGroup>,
        /// Whether there are hits beyond these.
        pub more: bool,
        /// For a regular expression, how many different lines match.
        pub total: Option<usize>,
    }

    pub struct AbsentWord {
        pub word: String,
        /// A word of the history that differs from it by one slip of the hand.
        pub closest: Option<String>,
    }

    /// The latest of the fitting commands that did not fail.
    pub struct PastCommand {
        /// Its block, for `show`.
        pub id: Id,
        pub command: String,
        pub time: Time,
        /// False if a pipe or a later command hid its exit status.
        pub passed: bool,
    }

    /// The hits of one task, or those of a session that are outside any task.
    pub struct HitGroup {
        pub task: Option<Id>,
        pub title: Option<String>,
        pub session: String,
        pub project: String,
        /// Of its best hit.
        pub time: Time,
        pub status: Option<TaskStatus>,
        /// What became of the task's changes.
        pub held: Option<Held>,
        pub resume: Option<String>,
        /// Places in [`Found::hits`].
        pub hits: Vec<usize>,
    }

    pub struct Hit {
        /// Of the block.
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
        /// The block's best passages, with ` … ` where text between them is left out.
        pub text: String,
        /// Where the first of them starts in the block, in bytes. `show` takes it as `ID:AT`.
        pub at: usize,
        /// The matches in `text`, as ranges of UTF-8 bytes.
        pub highlights: Vec<(usize, usize)>,
        pub score: f32,
        /// The command that resumes the session, while its transcript exists.
        pub resume: Option<String>,
        /// What the block is, more exactly than `kind`: "user", "commit", or "+ app.ts" for what an edit wrote.
        pub label: String,
        /// For a regular expression, how often this line stands in the history. The hit is the latest.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub repeats: Option<usize>,
        /// With `explain`: each passage of the block that was ranked.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub passages: Vec<RankedPassage>,
    }

    pub struct RankedPassage {
        pub text: String,
        pub score: f32,
        pub features: BTreeMap<String, f32>,
    }

    /// Asks for whatever an id names: a block, a task, a session (or the start of its id), a learning or a tool.
    #[derive(Default)]
    #[serde(default)]
    pub struct Show {
        /// That of a block can be followed by `:` and a place in its text.
        pub id: String,
        /// Show nothing from outside the project of this directory, but what is global.
        pub project: Option<String>,
        /// How many events of the conversation to return: around a block, or from `offset` in a task or session.
        pub events: usize,
        pub offset: usize,
        /// Return instead the events of a session around this time: its last ones, if it ended before.
        pub around: Option<Time>,
    }

    #[serde(tag = "type", rename_all = "snake_case")]
    pub enum Shown {
        Block { id: Id, session: Session, task: Option<Task>, conversation: Conversation, focus: Box<Focus> },
        Task { task: Task, session: Option<Session>, conversation: Conversation },
        Session { session: Session, tasks: Vec<Task>, conversation: Conversation },
        Learning { learning: Learning },
        Tool { tool: ToolReport },
    }

    /// Where a block stands.
    #[derive(Default)]
    pub struct Focus {
        /// The place in its text that was asked for, in bytes.
        pub at: usize,
        /// The prompt that led to it, and the reply that closed its turn, unless the conversation has them.
        pub prompt: Option<Event>,
        pub closing_reply: Option<Event>,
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
        /// The results of these events' calls that come after the stretch.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub later_results: Vec<Event>,
        /// By the id of the event.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        pub details: BTreeMap<Id, Detail>,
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

    #[derive(Default)]
    #[serde(default)]
    pub struct ListSessions {
        /// Any directory of the project.
        pub project: Option<String>,
        pub session: Option<String>,
        pub agent: Option<String>,
        pub branch: Option<String>,
        pub since: Option<Time>,
        pub until: Option<Time>,
        pub limit: Option<usize>,
    }

    /// A session in a list.
    pub struct SessionSummary {
        #[serde(flatten)]
        pub session: Session,
        /// That of its first task.
        pub title: Option<String>,
        pub tasks: usize,
        pub tokens: Tokens,
        /// US dollars; null if a model's price is unknown.
        pub cost: Option<f64>,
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
