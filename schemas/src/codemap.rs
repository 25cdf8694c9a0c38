//! The map of a working tree.

use crate::{Time, data, words};

words! {
    #[derive(Default)]
    pub enum Freshness {
        /// The first map is being made, so there is nothing to show yet.
        #[default]
        Building = "building",
        /// Files may have changed that the map does not show yet.
        Stale = "stale",
        Fresh = "fresh",
    }
}

data! {
    pub struct MapQuery {
        /// Any directory of the working tree.
        pub cwd: String,
        pub ask: MapAsk,
    }

    #[serde(rename_all = "snake_case")]
    pub enum MapAsk {
        /// An overview.
        Summary { json: bool },
        /// The description of the MCP tool `discover`. It never waits for parsing.
        Description,
        /// The whole map with what the log adds to it, as Scheme.
        Export,
        Evaluate(Evaluation),
    }

    pub struct Evaluation {
        pub expression: String,
        /// Answer in JSON rather than in Scheme.
        pub json: bool,
        /// About how long the answer may be. In text a longer list is cut; anything else longer is an error.
        pub max_bytes: usize,
    }

    #[derive(Default)]
    pub struct MapAnswer {
        /// JSON too comes as text, so that a long answer is not parsed at each step on its way.
        pub text: String,
        /// What was left out of the answer, and how to get it.
        pub cut: Option<String>,
        /// Null if no map was consulted.
        pub status: Option<MapStatus>,
    }

    #[derive(Default)]
    pub struct MapStatus {
        pub state: Freshness,
        /// When the map last agreed with the files.
        pub generated: Time,
        /// How many files were parsed since the map was opened. The others came from `awareness.scm`.
        pub parsed: usize,
        /// If false, the system refused a watcher, and the files are checked at each query instead.
        pub watching: bool,
        /// Whether the tree holds more files than are mapped.
        pub truncated: bool,
    }
}
