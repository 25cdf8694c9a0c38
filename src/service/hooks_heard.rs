//! When each agent's hooks last called, so that hooks which are registered but never run do not go unnoticed.

use std::collections::BTreeMap;
use std::path::PathBuf;

use backstory_hooks::{Home, install};
use backstory_ingest::files;
use backstory_query::Memory;
use backstory_schemas::Time;
use backstory_schemas::status::Problem;
use backstory_schemas::text::count;
use serde::{Deserialize, Serialize};

/// The record is written at most this often, so it can be this much behind.
const PRECISION: i64 = Time::MINUTE;
/// Hooks that have called before may be missing from a session or two, such as one that a script ran without them.
const SESSIONS_WITHOUT_HOOKS: usize = 3;

#[derive(Serialize, Deserialize)]
pub struct HooksHeard {
    /// Calls before this went unnoted.
    since: Time,
    by_agent: BTreeMap<String, Time>,
}

fn file(home: &Home) -> PathBuf {
    home.state.join("hooks-heard.json")
}

impl HooksHeard {
    fn read(home: &Home) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(file(home)).ok()?).ok()
    }

    pub fn open(home: &Home) -> Self {
        Self::read(home).unwrap_or_else(|| {
            let begun = Self { since: Time::now(), by_agent: BTreeMap::new() };
            begun.save(home);
            begun
        })
    }

    pub fn note(&mut self, home: &Home, agent: &str, time: Time) {
        if self.by_agent.get(agent).is_none_or(|heard| time.since(*heard).abs() >= PRECISION) {
            self.by_agent.insert(agent.into(), time);
            self.save(home);
        }
    }

    fn save(&self, home: &Home) {
        if let Err(error) = files::write_atomically(&file(home), &serde_json::to_vec(self).unwrap_or_default()) {
            tracing::warn!("cannot record that hooks have called: {error}");
        }
    }
}

/// The agents that have had sessions since they were set up, or since their hooks last called, without a call.
pub fn silent_hooks(home: &Home, memory: &Memory) -> Vec<Problem> {
    let Some(((agents, registered), record)) = install::registered(home).zip(HooksHeard::read(home)) else {
        return Vec::new();
    };
    let (watched_since, sessions) = (registered.max(record.since), memory.projections.sessions.all());
    let problem = |agent: install::Agent| {
        let heard = record.by_agent.get(agent.name()).map(|heard| heard.plus(PRECISION));
        let since = heard.map_or(watched_since, |heard| heard.max(watched_since));
        let missed = sessions.iter().filter(|session| session.agent == agent.name() && session.started > since).count();
        let enough = if heard.is_some_and(|heard| heard > watched_since) { SESSIONS_WITHOUT_HOOKS } else { 1 };
        (missed >= enough && memory.settings().config.is_enabled(agent.name())).then(|| {
            Problem::new(
                format!("{} has had {} since {}, and its hooks have not called", agent.title(), count(missed, "session"), since.minute()),
                format!(
                    "run `backstory doctor --agent {}`, and check that the agent allows hooks and that BACKSTORY_DISABLE is unset",
                    agent.name()
                ),
            )
        })
    };
    agents.into_iter().filter_map(problem).collect()
}
