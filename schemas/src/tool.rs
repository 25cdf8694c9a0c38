//! The registry of scripts and helpers that the user has built.

use crate::{Id, Time, data};

data! {
    #[derive(Default)]
    #[serde(default)]
    pub struct Tool {
        pub key: String,
        pub name: String,
        /// The file that holds it: absolute, or relative to its project.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub location: Option<String>,
        pub command: String,
        pub description: String,
        pub keywords: Vec<String>,
        /// A scan chose the keywords, so a prompt must be more plainly about them.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        pub keywords_guessed: bool,
        /// Regular expressions over a prompt.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub patterns: Vec<String>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub examples: Vec<String>,
        /// What a run takes in time and money.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub cost: Option<String>,
        /// Host names; all machines if empty.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub machines: Vec<String>,
        /// A directory of its project; global if absent.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub project: Option<String>,
    }

    #[serde(tag = "change", rename_all = "snake_case")]
    pub enum ToolChange {
        /// Adds a tool, or replaces the one with its key.
        Put { tool: Tool },
        /// Offers a tool for the user's approval.
        Propose { tool: Tool, by: String },
        Remove { key: String },
        /// Turns a proposal down for good.
        Reject { tool: Tool },
        /// Puts a tool back as it was before a change: in the registry, or as a proposal.
        Restore { tool: Tool, proposed_by: Option<String> },
    }

    pub struct ToolReport {
        pub id: Id,
        #[serde(skip_serializing_if = "Option::is_none", default)]
        pub proposed_by: Option<String>,
        #[serde(flatten)]
        pub tool: Tool,
        pub use_count: usize,
        pub last_used: Option<Time>,
        pub failures: usize,
        /// The median, in milliseconds.
        pub typical_duration: Option<i64>,
        /// The tool that most often runs next.
        pub followed_by: Option<String>,
        pub suggested: usize,
        /// How many of the suggestions were followed by a run in the same session.
        pub suggestions_used: usize,
        /// Not run for 90 days.
        pub unused: bool,
        /// Its file is gone.
        pub missing: bool,
    }

    /// Lists the registry, or the proposals that wait for the user.
    #[derive(Default)]
    #[serde(default)]
    pub struct ListTools {
        pub project: Option<String>,
        pub proposals: bool,
        /// List instead the proposals that the user turned down.
        pub rejected: bool,
    }

    /// Changes the registry, all or nothing, and returns the tools concerned.
    pub struct ChangeTools {
        pub change: ToolRequest,
        /// Names the agent that asks. It can only propose.
        pub agent: Option<String>,
    }

    #[serde(rename_all = "snake_case")]
    pub enum ToolRequest {
        Add(Vec<Tool>),
        /// Adds, or replaces by key.
        Put(Vec<Tool>),
        /// Like `Put`, but replaces only a tool of the same project.
        Import(Vec<Tool>),
        Remove(Vec<String>),
        /// Each is a key, or a [`Tool::sealed_key`]. A proposal that was rejected can still be approved.
        Approve(Vec<String>),
        Reject(Vec<String>),
        /// Takes back the last change to each of these keys.
        Undo(Vec<String>),
        /// Proposes what is found in these directories and in the log.
        Scan(Vec<String>),
    }
}

impl Tool {
    pub fn id(&self) -> Id {
        Id::of(["tool", &self.key])
    }

    /// Names the tool only for as long as what an agent is told of it stays the same.
    pub fn sealed_key(&self) -> String {
        format!("{}@{}", self.key, Id::of([&self.command, &self.description]))
    }
}

impl ToolChange {
    pub fn key(&self) -> &str {
        match self {
            Self::Put { tool } | Self::Propose { tool, .. } | Self::Reject { tool } | Self::Restore { tool, .. } => {
                &tool.key
            }
            Self::Remove { key } => key,
        }
    }
}
