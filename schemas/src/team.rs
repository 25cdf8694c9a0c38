//! Team memory. What colleagues shared is asked for like the user's own: `Task::shared` and `Learning::author` mark it.

use crate::{Id, Time, data, words};

words! {
    pub enum ItemKind {
        Task = "task",
        Learning = "learning",
        Tool = "tool",
    }
}

/// Text that no log or message may show.
#[derive(Clone, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct Secret(pub String);

impl std::fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("(secret)")
    }
}

data! {
    /// A `project` is any directory of it, or its name.
    #[serde(rename_all = "snake_case")]
    pub enum TeamRequest {
        /// Never waits for the network.
        Status,
        /// Sets up or migrates the schema, and joins.
        Create(Login),
        Join(Login),
        /// With `full`, reads everything again.
        Sync { full: bool },
        /// Lists what is shared of a project, or would be. Never waits for the network.
        Preview { project: String },
        Share { project: String },
        Unshare { project: String },
        Leave(Withdraw),
    }

    /// What leaving takes out of the database.
    #[derive(Copy)]
    #[serde(rename_all = "snake_case")]
    pub enum Withdraw {
        Nothing,
        ThisMachine,
        AllMachines,
    }

    pub struct Login {
        /// Without its TLS parameters.
        pub url: Secret,
        /// For a URL that has none.
        pub password: Option<Secret>,
        /// TLS is always verified: against `ca_file`, or else the system's authorities.
        pub tls: bool,
        pub ca_file: Option<String>,
    }

    pub struct TeamReply {
        /// After the request. Null if no team is joined.
        pub team: Option<TeamStatus>,
        /// Set for [`TeamRequest::Preview`].
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub preview: Option<Preview>,
    }

    pub struct TeamStatus {
        /// `host:port/database`.
        pub database: String,
        pub tls: bool,
        /// The user's login, which colleagues see as the author.
        pub member: String,
        /// The repositories that this machine shares.
        pub shared: Vec<String>,
        /// The last sync that succeeded since the service started.
        pub last_sync: Option<Time>,
        /// Why the last sync failed.
        pub error: Option<String>,
        /// Who has shared what, the user included, as of the last sync. Most recently active first.
        pub contributions: Vec<Contribution>,
        /// How many of colleagues' rows were malformed or oversized.
        pub skipped: u64,
        /// The latest of those, each with its reason.
        pub skipped_rows: Vec<String>,
    }

    /// What one member has shared of one repository.
    pub struct Contribution {
        pub member: String,
        pub repository: String,
        pub tasks: usize,
        pub learnings: usize,
        pub tools: usize,
        pub last_active: Time,
    }

    pub struct Preview {
        pub project: String,
        pub repository: String,
        /// Latest first.
        pub items: Vec<PreviewItem>,
    }

    pub struct PreviewItem {
        /// Its id on this machine, for `show`.
        pub id: Id,
        pub kind: ItemKind,
        pub time: Time,
        pub title: String,
        /// Exactly what the database gets.
        pub body: serde_json::Value,
    }
}
