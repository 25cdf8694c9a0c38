//! Ways of calling something that fail in a project, and what they have cost.

use crate::learning::Learning;
use crate::{Time, data};

data! {
    /// Lists traps, those that are told at the start first, then the costliest.
    #[derive(Default)]
    #[serde(default)]
    pub struct ListTraps {
        /// Any directory of the project. All projects, if absent.
        pub project: Option<String>,
        /// Include those that have lapsed or were rejected.
        pub all: bool,
    }

    pub struct Trap {
        /// What failed and what worked instead: a learning of the kind `workaround`.
        pub learning: Learning,
        /// The line of the error, as last seen.
        pub error: String,
        /// How many sessions ran into it, and how many of the latest ten that used the shell.
        pub sessions: usize,
        pub recent_sessions: usize,
        pub failures: usize,
        /// The failed calls, and those that it then took to get past them.
        pub wasted_calls: usize,
        pub wasted_ms: i64,
        pub last_met: Time,
        /// It keeps recurring, so new sessions are told of it.
        pub recurring: bool,
        /// The failing form has passed since, or no recent session has met it. It is told only if its error comes back.
        pub lapsed: bool,
        /// The file and line of the user's own instructions that ask for the failing form.
        pub instruction_file: Option<String>,
    }
}
