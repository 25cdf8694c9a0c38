//! `config.toml`, with overrides from the environment.

use std::collections::BTreeMap;

use toml::{Table, Value};

use crate::data;
use crate::learning::Extraction;
use crate::usage::Price;

/// Declares a section together with its defaults.
macro_rules! section {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $field:ident: $type:ty = $default:expr),* $(,)? }) => {
        data! {
            $(#[$meta])*
            #[serde(default, deny_unknown_fields)]
            pub struct $name { $($(#[$doc])* pub $field: $type,)* }
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }
    };
}

data! {
    #[derive(Default)]
    #[serde(default, deny_unknown_fields)]
    pub struct Config {
        pub service: Service,
        pub capture: Capture,
        pub privacy: Privacy,
        pub vectors: Vectors,
        pub recall: Recall,
        pub learnings: Learnings,
        pub review: Review,
        pub tools: Tools,
        pub llm: Llm,
        pub map: Map,
        pub team: Team,
        /// By model name. These override and add to the built-in prices.
        pub prices: BTreeMap<String, Price>,
        /// By agent name.
        pub agents: BTreeMap<String, Agent>,
    }
}

section!(Service {
    /// After this long without a request or a new row, the model and the caches are let go.
    idle_seconds: u64 = 300,
});

section!(Capture {
    /// How often all transcripts are checked for changes that the watcher missed.
    rescan_seconds: u64 = 30,
    /// Erase what is older than this. 0 keeps everything.
    retention_days: u32 = 0,
});

section!(Privacy {
    /// Directories, or globs of them, whose sessions are never stored.
    exclude: Vec<String> = Vec::new(),
    /// Regular expressions to mask: the first group if there is one, else the whole match.
    patterns: Vec<String> = Vec::new(),
});

section!(Vectors {
    enabled: bool = true,
    /// A folder with `tokenizer.json` and the ONNX model. If empty, the model comes from the Hugging Face hub.
    model: String = String::new(),
    /// The folder for computed vectors. If empty, they are kept with the rest of the state.
    cache: String = String::new(),
    /// From this many vectors, a search across projects uses an HNSW graph rather than an exact scan.
    graph_from: usize = 1_000_000,
});

section!(Recall {
    session_start: bool = true,
    prompt: bool = true,
    before_tool: bool = true,
    after_tool: bool = true,
    /// Favour rules about planning while the agent plans, and review its plans against the rules.
    planning: bool = true,
    /// The score, from 0 to 1, that a match needs in order to be said.
    threshold: f32 = 0.65,
    /// How many characters of the latest thinking are matched.
    window: usize = 1500,
    /// The most items in one answer after session start.
    max_items: usize = 3,
    /// Tool calls after which an item may be said again: 3 or more, or 0 for not until compaction.
    repeat_distance: usize = 0,
    /// The most tokens that memory adds to a session between compactions.
    session_budget: usize = 2500,
});

section!(Learnings {
    mode: Extraction = Extraction::Heuristic,
    /// Nothing is learned from a message of fewer characters.
    min_length: usize = 10,
    /// Regular expressions. Nothing is learned from a message that matches one.
    skip: Vec<String> = Vec::new(),
});

section!(Review {
    /// Tell the user, at most once a week, when there is enough that is new for a review.
    remind: bool = true,
    /// Let a configured LLM review new prompts unasked.
    by_llm: bool = true,
});

section!(Tools {
    at_start: bool = true,
    at_prompt: bool = true,
    /// At most one tool is suggested in this many prompts.
    every_prompts: usize = 5,
});

section!(Llm {
    /// An OpenAI-compatible address, such as `http://localhost:8080/v1`. If empty, no LLM is ever called.
    url: String = String::new(),
    model: String = String::new(),
    /// The name of the environment variable that holds the key. No other is read.
    api_key_env: String = String::new(),
    /// A file that holds the key, for a service that does not start from your shell. It goes before `api_key_env`.
    api_key_file: String = String::new(),
    daily_tokens: u64 = 200_000,
    /// The most that one answer may take, with the model's reasoning.
    answer_tokens: u32 = 4000,
    timeout_seconds: u64 = 180,
    /// A task is settled once it has been left alone this long.
    settle_seconds: u64 = 900,
});

section!(Map {
    /// Describe the project in the description of the MCP tool `discover`.
    describe: bool = true,
});

section!(Team {
    sync_seconds: u64 = 30,
    /// How long the database may take over one statement.
    timeout_seconds: u64 = 60,
});

section!(Agent {
    /// If false, this agent is neither captured nor answered.
    enabled: bool = true,
    /// The tools whose calls trigger recall; all if empty. Guards apply to every tool.
    tools: Vec<String> = Vec::new(),
    /// Prompts of fewer characters get no recall and teach nothing.
    min_length: usize = 0,
    /// Regular expressions. Prompts that match one get no recall and teach nothing.
    skip: Vec<String> = Vec::new(),
    /// Settings of `[recall]` that differ for this agent.
    recall: Option<Recall> = None,
});

impl Config {
    /// Reads the text of `config.toml`, then applies each `BACKSTORY_<SECTION>_<KEY>` among `variables`.
    pub fn parse(text: &str, variables: impl IntoIterator<Item = (String, String)>) -> Result<Self, String> {
        // Going through `Self` first gives errors their line numbers.
        toml::from_str::<Self>(text).map_err(|error| error.to_string())?;
        let mut table: Table = toml::from_str(text).map_err(|error| error.to_string())?;
        let defaults = Table::try_from(Self::default()).map_err(|error| error.to_string())?;
        for (name, value) in variables {
            if let Some(setting) = name.strip_prefix("BACKSTORY_") {
                override_setting(&mut table, &defaults, &setting.to_ascii_lowercase(), &value);
                table.clone().try_into::<Self>().map_err(|error| format!("{name}={value}: {}", error.message()))?;
            }
        }
        inherit_recall(&mut table);
        let config: Self = table.try_into().map_err(|error| error.to_string())?;
        config.check()?;
        Ok(config)
    }

    fn check(&self) -> Result<(), String> {
        for recall in self.agents.values().filter_map(|agent| agent.recall.as_ref()).chain([&self.recall]) {
            if !(0.0..=1.0).contains(&recall.threshold) {
                return Err(format!("recall.threshold is {}, and must be from 0 to 1", recall.threshold));
            }
        }
        if let Some((model, _)) = self.prices.iter().find(|(_, price)| !price.is_plausible()) {
            return Err(format!("the prices of {model} must be dollars per million tokens, from 0 up"));
        }
        match (self.llm.url.is_empty(), self.llm.model.is_empty(), self.learnings.mode) {
            (false, true, _) => Err("llm.url is set, so llm.model must name a model".into()),
            (true, _, Extraction::Llm) => Err("learnings.mode is \"llm\", so llm.url and llm.model must be set".into()),
            _ => Ok(()),
        }
    }

    pub fn recall_for(&self, agent: &str) -> &Recall {
        self.agents.get(agent).and_then(|agent| agent.recall.as_ref()).unwrap_or(&self.recall)
    }

    pub fn is_enabled(&self, agent: &str) -> bool {
        self.agents.get(agent).is_none_or(|agent| agent.enabled)
    }
}

fn subtable<'a>(table: &'a mut Table, name: &str) -> Option<&'a mut Table> {
    table.entry(name).or_insert_with(|| Table::new().into()).as_table_mut()
}

/// Variables that name no section, such as `BACKSTORY_HOME`, are not settings.
fn override_setting(table: &mut Table, defaults: &Table, setting: &str, text: &str) -> Option<()> {
    let (section, key) = setting.split_once('_')?;
    let default = defaults.get(section)?.get(key);
    let value = match (default, text.parse::<Value>()) {
        (Some(Value::Boolean(_)), _) if ["0", "1"].contains(&text) => (text == "1").into(),
        (Some(Value::Array(_)), Err(_)) => vec![text].into(),
        (Some(Value::String(_)), _) | (_, Err(_)) => text.into(),
        (_, Ok(value)) => value,
    };
    let (target, key) = match (section, key.split_once('_')) {
        ("agents", Some((agent, key))) => (subtable(subtable(table, section)?, agent)?, key),
        _ => (subtable(table, section)?, key),
    };
    target.insert(key.to_owned(), value);
    Some(())
}

fn inherit_recall(table: &mut Table) -> Option<()> {
    let shared = table.get("recall")?.as_table()?.clone();
    for (_, agent) in table.get_mut("agents")?.as_table_mut()? {
        if let Some(Value::Table(own)) = agent.get_mut("recall") {
            *own = shared.clone().into_iter().chain(std::mem::take(own)).collect();
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str, variables: &[(&str, &str)]) -> Result<Config, String> {
        Config::parse(text, variables.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())))
    }

    #[test]
    fn the_environment_overrides_the_file_and_agents_inherit_both() {
        let text = "\u{feff}[recall]\r\nwindow = 900\r\n[agents.codex.recall]\r\nprompt = false\r\n";
        let variables = [
            ("BACKSTORY_RECALL_MAX_ITEMS", "1"),
            ("BACKSTORY_VECTORS_ENABLED", "0"),
            ("BACKSTORY_VECTORS_CACHE", "2026"),
            ("BACKSTORY_PRIVACY_EXCLUDE", "/work/secret"),
            ("BACKSTORY_AGENTS_GEMINI_ENABLED", "false"),
            ("BACKSTORY_HOME", "/state"),
        ];
        let config = parse(text, &variables).unwrap();
        let codex = config.recall_for("codex");
        assert_eq!((codex.window, codex.max_items, codex.prompt), (900, 1, false));
        assert!(config.recall_for("claude").prompt && !config.vectors.enabled && !config.is_enabled("gemini"));
        assert_eq!(
            (config.vectors.cache.as_str(), &config.privacy.exclude[..]),
            ("2026", &["/work/secret".into()][..])
        );
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, variables, expected) in [
            ("[privacy]\nexlude = []", &[][..], "unknown field `exlude`"),
            ("[recall]\nthreshold = 65", &[], "from 0 to 1"),
            ("", &[("BACKSTORY_RECALL_WINDOW", "wide")], "BACKSTORY_RECALL_WINDOW=wide"),
            ("[llm]\nurl = 'http://localhost:1'", &[], "llm.model"),
        ] {
            let error = parse(text, variables).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}
