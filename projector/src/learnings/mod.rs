//! Learnings. What is stored is each statement, from a story or from an action, and each verdict of the user's. They are
//! merged into learnings when read, one project at a time, so the order in which sessions arrive does not matter.

mod from_story;
mod merge;
mod observed;
mod said;
mod statement;
mod stock;
mod supersede;
#[cfg(test)]
mod tests;
pub mod triggers;
mod verdicts;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use backstory_schemas::config::Config;
use backstory_schemas::learning::{Extraction, Lesson, Source, Voice};
use backstory_schemas::record::{Action, SharedItem};
use backstory_schemas::{Id, Time, hash};
use parking_lot::RwLock;
use regex::RegexSet;
use rustc_hash::FxHashMap;

pub use self::merge::{is_same_wording, merge};
pub use self::statement::{Home, Statement};
pub use self::verdicts::Verdicts;
use crate::batch::Batch;
use crate::projection::{Projection, Store};
use crate::sessions::shared_owner;
use crate::story::{Step, Story};
use crate::table::{self, Table};

const SCHEMA: &str = "
    CREATE TABLE statements(id INTEGER PRIMARY KEY, story TEXT, json TEXT);
    CREATE INDEX statements_of_story ON statements(story);
    CREATE TABLE verdicts(time INTEGER, json TEXT)";

/// Which messages are learned from, and answered.
pub struct Rules {
    heuristic: bool,
    /// The least length and the patterns to skip: for each agent that has its own, and under "" for learning.
    filters: FxHashMap<String, (usize, RegexSet)>,
    pub(crate) fingerprint: u64,
}

impl Rules {
    pub fn new(config: &Config) -> Result<Self> {
        let of_agents = config.agents.iter().map(|(name, agent)| (name.as_str(), agent.min_length, &agent.skip));
        let settings: Vec<_> = of_agents.chain([("", config.learnings.min_length, &config.learnings.skip)]).collect();
        let compile = |&(name, length, skip): &(&str, usize, &Vec<String>)| {
            Ok((name.to_owned(), (length, RegexSet::new(skip).context("a `skip` setting has a bad pattern")?)))
        };
        let heuristic = config.learnings.mode != Extraction::Llm;
        let fingerprint = hash([format!("{heuristic} {settings:?}")]);
        Ok(Self { heuristic, filters: settings.iter().map(compile).collect::<Result<_>>()?, fingerprint })
    }

    /// Whether `agent`'s own settings let this message count.
    pub fn heeds(&self, agent: &str, message: &str) -> bool {
        self.filters.get(agent).is_none_or(|(length, skip)| {
            message.trim().chars().take(*length).count() == *length && !skip.is_match(message)
        })
    }

    fn learns_from(&self, agent: &str, message: &str) -> bool {
        self.heeds("", message) && self.heeds(agent, message)
    }

    /// What one exchange teaches, outside any session.
    pub fn analyze(&self, user: &str, agent: &str) -> Vec<Lesson> {
        let said = if self.heeds("", user) { said::lessons(user, None) } else { Vec::new() };
        let said = said.into_iter().map(|lesson| Lesson { triggers: triggers::of(&lesson.text, None, &[]), ..lesson });
        let observed = if self.heeds("", agent) { observed::of_reply(agent) } else { Vec::new() };
        let mut lessons: Vec<Lesson> = said.chain(observed).collect();
        lessons.retain(|lesson| lesson.confidence >= lesson.kind.floor());
        lessons
    }
}

/// The statements of a story. Those of its `known` ones that no change can reach are kept as they are.
fn derive<'a>(story: &Story, rules: &Rules, known: impl Iterator<Item = &'a Statement>) -> Vec<Statement> {
    let first = from_story::unsettled_from(story);
    let settled = known.filter(|known| first > 0 && known.source.time < story.steps[first].time);
    let mut found = from_story::said(story, first, |text| rules.learns_from(&story.agent, text));
    found.extend(
        from_story::observed(story, first).into_iter().filter(|(_, lesson)| rules.learns_from("", &lesson.text)),
    );
    found.retain(|(_, lesson)| lesson.confidence >= lesson.kind.floor());
    let statement = |(step, lesson): (&Step, Lesson)| {
        let source = Source {
            id: step.id.derive(&lesson.text),
            time: step.time,
            session: Some(story.session.clone()),
            block: Some(step.id),
        };
        Statement::new(source, Home::Owner(story.session.clone()), None, lesson)
    };
    settled.cloned().chain(found.into_iter().map(statement)).collect()
}

/// Everything that learnings are merged from.
#[derive(Clone, Default)]
pub struct Statements {
    /// Changes whenever the rest does.
    pub revision: u64,
    /// By [`Statement::key`].
    pub by_id: FxHashMap<Id, Arc<Statement>>,
    pub verdicts: Verdicts,
    of_story: FxHashMap<String, Vec<Id>>,
}

pub struct Learnings {
    table: Table,
    rules: Arc<Rules>,
    statements: RwLock<Arc<Statements>>,
}

impl Learnings {
    pub(crate) fn new(folder: &Path, rules: Arc<Rules>) -> Self {
        Self { table: Table::new(folder, SCHEMA), rules, statements: RwLock::default() }
    }

    pub fn statements(&self) -> Arc<Statements> {
        self.statements.read().clone()
    }
}

impl Projection for Learnings {
    fn store(&self) -> &dyn Store {
        &self.table
    }

    fn version(&self) -> u32 {
        2
    }

    fn hiding(&self) -> &'static str {
        "DELETE FROM statements WHERE story IN (SELECT id FROM erased_sessions) OR id IN (SELECT id FROM erased_actions);
         DELETE FROM verdicts WHERE time IN (SELECT time FROM erased_actions)"
    }

    fn settings(&self) -> u64 {
        self.rules.fingerprint
    }

    fn load(&self) -> Result<()> {
        let mut all = Statements { revision: self.statements().revision + 1, ..Statements::default() };
        self.table.rows("SELECT story, json FROM statements", [], |row| {
            let statement: Statement = table::json(row, 1)?;
            if let Some(story) = row.get(0)? {
                all.of_story.entry(story).or_default().push(statement.source.id);
            }
            all.by_id.insert(statement.key(), statement.into());
            Ok(())
        })?;
        self.table.rows("SELECT time, json FROM verdicts ORDER BY rowid", [], |row| {
            all.verdicts.add(Time(row.get(0)?), table::json(row, 1)?);
            Ok(())
        })?;
        *self.statements.write() = all.into();
        Ok(())
    }

    fn apply(&self, batch: Batch) -> Result<()> {
        let known = self.statements();
        let mut derived = batch.derived(|story| {
            let of_story = known.of_story.get(&story.session).into_iter().flatten();
            let of_story = of_story.filter_map(|id| known.by_id.get(id)).map(Arc::as_ref);
            if self.rules.heuristic { derive(story, &self.rules, of_story) } else { Vec::new() }
        });
        derived.retain(|(session, statements)| {
            let is_known = |statement: &Statement| {
                known.by_id.get(&statement.source.id).is_some_and(|known| **known == *statement)
            };
            known.of_story.get(*session).map_or(0, Vec::len) != statements.len() || !statements.iter().all(is_known)
        });
        drop(known);
        let (mut stated, mut verdicts) = (Vec::new(), Vec::new());
        for (origin, event, action) in batch.actions() {
            let session = Some(origin.session.clone()).filter(|session| !session.is_empty());
            match action {
                Action::Learned(lesson) => {
                    let home = session.clone().map_or_else(|| Home::Directory(origin.cwd.clone()), Home::Owner);
                    let source = Source { id: event.id, time: event.time, session, block: None };
                    stated.push(Statement::new(source, home, None, lesson.clone()));
                }
                Action::Shared(shared) => {
                    let SharedItem::Learning { lesson } = &shared.item else { continue };
                    let lesson = Lesson { voice: Voice::Colleague, global: false, ..lesson.clone() };
                    let source = Source::shared(shared.id, event.time, &lesson);
                    let home = Home::Owner(shared_owner(&shared.repository));
                    stated.push(Statement::new(source, home, Some(shared.author.clone()), lesson));
                }
                Action::Decided(verdict) => verdicts.push((event.time, verdict.as_ref().clone())),
                _ => {}
            }
        }
        self.table.write(batch.end, |table| {
            let put = |story: Option<&String>, statement: &Statement| {
                let row = (statement.key().bits() as i64, story, serde_json::to_string(statement)?);
                table.run("REPLACE INTO statements VALUES (?, ?, ?)", row).map(drop)
            };
            for (session, statements) in &derived {
                table.run("DELETE FROM statements WHERE story = ?", [session])?;
                statements.iter().try_for_each(|statement| put(Some(session), statement))?;
            }
            stated.iter().try_for_each(|statement| put(None, statement))?;
            verdicts.iter().try_for_each(|(time, verdict)| {
                table.run("INSERT INTO verdicts VALUES (?, ?)", (time.0, serde_json::to_string(verdict)?)).map(drop)
            })
        })?;
        if derived.len() + stated.len() + verdicts.len() > 0 {
            let mut current = self.statements.write();
            let all = Arc::make_mut(&mut current);
            for (session, statements) in derived {
                let ids = statements.iter().map(|statement| statement.source.id).collect();
                all.of_story
                    .insert(session.clone(), ids)
                    .into_iter()
                    .flatten()
                    .for_each(|old| drop(all.by_id.remove(&old)));
                stated.extend(statements);
            }
            all.by_id.extend(stated.into_iter().map(|statement| (statement.key(), statement.into())));
            verdicts.into_iter().for_each(|(time, verdict)| all.verdicts.add(time, verdict));
            all.revision += 1;
        }
        Ok(())
    }
}
