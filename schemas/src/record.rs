//! What the log stores. This is the data promise: a change here needs a new log format and a migration.

use serde_json::Value;

use crate::learning::{Curation, Lesson, Verdict};
use crate::moment::InjectionRecord;
use crate::review::Quote;
use crate::task::{Summary, Task};
use crate::tool::{Tool, ToolChange};
use crate::{Id, Time, data};

/// The version of the log's files and of `export`.
pub const LOG_FORMAT: u32 = 2;

/// The [`Origin::agent`] of rows that hold an [`Action`].
pub const SELF: &str = "backstory";

data! {
    /// Where rows were written. A transcript states these once or now and then; the log keeps them with every row.
    #[derive(Default)]
    #[serde(default)]
    pub struct Origin {
        /// The agent whose row this is, or `backstory`.
        pub agent: String,
        /// The agent's own id of the session; the parent's for a subagent.
        pub session: String,
        /// Names the subagent, if the rows are one's.
        #[serde(skip_serializing_if = "String::is_empty")]
        pub thread: String,
        #[serde(skip_serializing_if = "String::is_empty")]
        pub cwd: String,
        #[serde(skip_serializing_if = "String::is_empty")]
        pub branch: String,
        /// Set for agents that do not name the model in each response.
        #[serde(skip_serializing_if = "String::is_empty")]
        pub model: String,
        /// The file that the rows were read from.
        #[serde(skip_serializing_if = "String::is_empty")]
        pub transcript: String,
    }

    /// One line of `export`.
    pub struct Record {
        pub format: u32,
        /// Sixteen hexadecimal digits. Rows with equal keys are the same row.
        pub key: String,
        pub time: Time,
        #[serde(flatten)]
        pub origin: Origin,
        /// The agent's row, masked and trimmed; for the agent `backstory`, an action.
        pub row: Value,
    }

    /// What the user did, or a fact from outside that projections need.
    #[serde(tag = "action", rename_all = "snake_case")]
    pub enum Action {
        /// A directory was found to belong to a repository.
        Located(Checkout),
        /// The user said that one project is part of another.
        Merged { from: String, into: String },
        /// Something to remember. The row's `cwd` gives its project.
        Learned(Lesson),
        /// Format 1's curation, which names only a hash of the words. The upgrade adds a verdict for it.
        Curated { id: Id, change: Curation },
        Decided(Box<Verdict>),
        #[serde(rename = "offered")]
        Injected(InjectionRecord),
        /// An LLM was asked about a task as it stood at `through`. No summary means that its answer was unusable.
        Summarized { task: Id, through: Time, summary: Option<Summary>, tokens: u64 },
        /// A model has read these prompts for a review, or they were replies that have been acted on.
        Reviewed { prompts: Vec<Id> },
        /// Words of the user's, in the row's session, that a proposed statement rests on.
        Quoted { statement: Id, quote: Quote },
        Tool(ToolChange),
        /// A colleague shared this. It replaces whatever they shared earlier under the same id.
        Shared(Shared),
        Erased(Tombstone),
    }

    pub struct Shared {
        pub id: Id,
        pub author: String,
        /// The [`Checkout::identity`] of its project.
        pub repository: String,
        pub item: SharedItem,
    }

    /// Paths in it are relative to the repository.
    #[serde(tag = "type", rename_all = "snake_case")]
    pub enum SharedItem {
        Task { task: Box<Task>, edits: Vec<EditPrint> },
        Learning { lesson: Lesson },
        Tool { tool: Box<Tool> },
    }

    /// What an edit wrote, as hashes of its lines.
    #[derive(Default)]
    pub struct EditPrint {
        pub path: String,
        pub time: Time,
        /// Every line that it put down, in order, blank ones aside.
        pub lines: Vec<u32>,
        /// Those of them that were not there before.
        pub added: Vec<u32>,
        /// Whether it wrote the whole file.
        pub whole: bool,
    }

    /// A working tree of a git repository.
    #[derive(Default)]
    pub struct Checkout {
        pub path: String,
        /// The main working tree. It differs from `path` for a linked worktree.
        pub root: String,
        /// The same for all clones: the remote without its scheme and login, or the path of the first clone.
        pub identity: String,
        /// The identity after git's `insteadOf` and the user's SSH aliases, if they change it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub resolved: Option<String>,
        /// For a repository without a remote: what tells its folder again after a rename.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub birthmark: Option<String>,
        /// Git's `user.name` there.
        pub author: Option<String>,
    }

    /// What must never be stored again. It holds hashes only.
    #[derive(Default)]
    pub struct Tombstone {
        pub rows: Vec<String>,
        pub sessions: Vec<String>,
        #[serde(default = "Cause::unknown", skip_serializing_if = "Cause::is_unknown")]
        pub cause: Cause,
    }
}

crate::words! {
    /// Why rows were erased.
    #[derive(Default)]
    pub enum Cause {
        #[default]
        Forgotten = "forgotten",
        /// They were past `capture.retention_days`. That binds only the machine that has the setting.
        Expired = "expired",
        /// Either of those: format 1 did not say.
        Unknown = "unknown",
    }
}

impl Cause {
    fn unknown() -> Self {
        Self::Unknown
    }

    fn is_unknown(&self) -> bool {
        *self == Self::Unknown
    }
}

pub fn key_text(key: u64) -> String {
    format!("{key:016x}")
}

pub fn parse_key(text: &str) -> Option<u64> {
    u64::from_str_radix(text, 16).ok()
}
