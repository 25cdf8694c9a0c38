//! Running the service and looking after the archive.

use std::collections::BTreeMap;

use crate::event::Body;
use crate::{Time, data};

data! {
    pub struct GetStatus;

    #[derive(Default)]
    pub struct Status {
        pub pid: u32,
        pub version: String,
        pub home: String,
        pub sessions: usize,
        pub projects: usize,
        pub tasks: usize,
        pub tools: usize,
        pub log_bytes: u64,
        /// The time of the newest row.
        pub last_captured: Option<Time>,
        pub capture: Capture,
        pub projections: Vec<ProjectionStatus>,
        pub vectors: VectorStatus,
        /// Of the thinking blocks in the newest sessions, the share that has text.
        pub thinking_with_text: Option<f64>,
        /// Row types that this release does not read, with counts. They are stored all the same.
        pub unknown_rows: BTreeMap<String, u64>,
        /// The names of the variables for proxies and downloads that the service has.
        #[serde(default)]
        pub network_variables: Vec<String>,
        pub problems: Vec<Problem>,
    }

    #[derive(Default)]
    pub struct Capture {
        pub roots: Vec<Root>,
        pub files: usize,
        pub bytes_read: u64,
        pub bytes_waiting: u64,
        pub skipped_lines: u64,
        /// Some of the skipped lines, each with its place and cause.
        pub skipped: Vec<String>,
    }

    /// A folder in which an agent keeps its transcripts.
    #[derive(Eq, PartialOrd, Ord)]
    pub struct Root {
        pub agent: String,
        pub path: String,
    }

    pub struct ProjectionStatus {
        pub name: String,
        /// Bytes of the log that it has yet to read.
        pub lag: u64,
    }

    #[derive(Default)]
    pub struct VectorStatus {
        /// Whether the model is ready, and if not, why.
        pub model: String,
        pub usable: bool,
        pub windows: usize,
        pub embedded: usize,
        /// How many vectors the HNSW graph holds. Without one they are scanned exactly.
        pub in_graph: usize,
    }

    #[derive(Eq)]
    pub struct Problem {
        pub what: String,
        /// The next step.
        pub mend: String,
        /// Whether new history is being missed.
        pub stops_capture: bool,
        /// Whether `doctor` fails on it even if capture goes on.
        #[serde(default)]
        pub is_fault: bool,
    }

    /// Returns once all that is on disk now is in every projection.
    #[derive(Default)]
    pub struct Index {
        pub vectors: bool,
        /// Folders to capture from now on, besides those known.
        pub roots: Vec<Root>,
    }

    pub struct Rebuild {
        /// All of them if absent.
        pub projection: Option<String>,
    }

    /// Returns the service's process id.
    pub struct Ping;

    pub struct Stop;

    #[serde(rename_all = "snake_case")]
    pub enum Selection {
        Session(String),
        Project(String),
        Before(Time),
        Matching(String),
    }

    pub struct Forget {
        pub selection: Selection,
        /// If false, only tell what would go.
        pub erase: bool,
    }

    #[derive(Default)]
    pub struct Forgotten {
        pub rows: usize,
        /// The root of the project that was selected.
        pub project: Option<String>,
        /// The sessions that lose rows, newest first.
        pub sessions: Vec<ForgottenSession>,
        /// Some of the places that hold the text to match.
        pub excerpts: Vec<String>,
        /// The roots of the projects whose path holds that text. A path is no content, so it takes no row.
        pub projects_named: Vec<String>,
        pub erased: bool,
    }

    pub struct ForgottenSession {
        pub session: String,
        pub project: String,
        pub ended: Option<Time>,
        pub title: String,
        pub rows: usize,
    }

    /// Returns the next lines of the export, from a position that the last page gave.
    pub struct Export {
        pub from: Option<(String, u64)>,
    }

    pub struct ExportPage {
        pub lines: String,
        pub next: Option<(String, u64)>,
    }

    pub struct Import {
        /// An absolute path.
        pub file: String,
        #[serde(default)]
        pub tombstones: Tombstones,
    }

    /// What to do if rows that are here were erased where the file was exported.
    #[derive(Copy, Default)]
    #[serde(rename_all = "snake_case")]
    pub enum Tombstones {
        /// Change nothing, and tell what would go.
        #[default]
        Ask,
        Apply,
        Ignore,
    }

    #[derive(Default)]
    pub struct Imported {
        pub added: usize,
        /// Rows that were here already, had been forgotten, or belong to an excluded project.
        pub left_out: usize,
        /// Lines that could not be read, each with its number and cause.
        pub bad_lines: Vec<String>,
        /// Rows here that the file's tombstones erased.
        pub erased: usize,
        /// Acts of curation in an export of format 1 whose learning was not found.
        pub not_upgraded: Vec<String>,
        /// Set if nothing was imported, because the user must first agree to lose this.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub would_erase: Option<Forgotten>,
        /// Whether some of that may only have expired there, which an export of format 1 does not tell.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub may_be_expiry: bool,
    }

    /// A piece of conversation from an agent whose transcripts backstory does not read itself.
    pub struct Send {
        pub agent: String,
        pub session: String,
        /// The session's working directory, absolute.
        pub cwd: String,
        #[serde(default)]
        pub branch: String,
        #[serde(default)]
        pub subagent: Option<String>,
        pub events: Vec<Sent>,
    }

    pub struct Sent {
        /// Unique within the session. An event that is sent again is stored once.
        pub key: String,
        pub time: Time,
        #[serde(flatten)]
        pub body: Body,
    }

    /// Has the configured LLM write up past tasks.
    pub struct Summarize {
        pub project: Option<String>,
        pub since: Option<Time>,
        /// If false, only estimate.
        pub run: bool,
        /// Include the tasks for which an earlier answer was unusable.
        pub retry: bool,
    }

    #[derive(Default)]
    pub struct Summarized {
        pub tasks: usize,
        pub estimated_tokens: u64,
        pub budget_left: u64,
        pub done: usize,
        pub failed: usize,
        /// Why it stopped early, or why the last failure happened.
        pub note: Option<String>,
    }
}

impl Problem {
    pub fn new(what: impl Into<String>, mend: impl Into<String>) -> Self {
        Self { what: what.into(), mend: mend.into(), stops_capture: false, is_fault: false }
    }

    pub fn faulty(self) -> Self {
        Self { is_fault: true, ..self }
    }

    pub fn stopping_capture(self) -> Self {
        Self { stops_capture: true, ..self }
    }
}
