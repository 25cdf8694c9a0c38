//! Which rows a `forget` takes.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use backstory_ingest::log::{Erasure, Frame, StoredRow, TOMBSTONES, session_hash};
use backstory_ingest::sources;
use backstory_projector::sessions::Projects;
use backstory_schemas::learning::Source;
use backstory_schemas::record::{Action, Origin, SELF};
use backstory_schemas::status::{Forgotten, ForgottenSession, Selection};
use backstory_schemas::{Id, Time};
use rayon::prelude::*;
use regex::{Regex, RegexBuilder};
use rustc_hash::FxHashSet;
use serde_json::Value;

use crate::Memory;

/// Shorter text stands in nearly every row.
const MIN_TEXT: usize = 3;
/// The fields in which agents keep what a tool was given or returned. There, keys and numbers are content too.
const PAYLOADS: &[&str] =
    &["action", "args", "arguments", "changes", "input", "output", "response", "result", "toolUseResult"];
/// The keys of the blocks that payloads are wrapped in.
const STRUCTURE: &[&str] = &["content", "text", "type"];

enum Test {
    /// Only the sessions that are erased whole.
    Nothing,
    /// The project with this root.
    Within(String),
    Before(Time),
    /// The text as it is, and as JSON spells it.
    Holds(Regex, Regex),
}

impl Test {
    fn takes_all(&self, origin: &Origin, projects: &Projects) -> bool {
        match self {
            Self::Nothing | Self::Before(_) => false,
            // Other projects can lie beneath its folder.
            Self::Within(root) => !origin.cwd.is_empty() && projects.of_directory(&origin.cwd, None).0.root == *root,
            Self::Holds(text, _) => text.is_match(&origin.cwd) || text.is_match(&origin.branch),
        }
    }

    fn takes(&self, origin: &Origin, row: StoredRow) -> bool {
        match self {
            Self::Nothing | Self::Within(_) => false,
            // Rules and tools that the user stored have no age.
            Self::Before(time) => row.time < *time && !origin.session.is_empty(),
            Self::Holds(text, spelled) => {
                spelled.is_match(row.json) && serde_json::from_str(row.json).is_ok_and(|row| holds(&row, text, false))
            }
        }
    }
}

fn holds(value: &Value, text: &Regex, in_payload: bool) -> bool {
    match value {
        Value::String(string) => text.is_match(string),
        Value::Number(number) => in_payload && text.is_match(&number.to_string()),
        Value::Array(items) => items.iter().any(|item| holds(item, text, in_payload)),
        Value::Object(fields) => fields.iter().any(|(key, field)| {
            // Token counts are called `input` and `output` too.
            let is_payload = PAYLOADS.contains(&key.as_str()) && !field.is_number();
            (in_payload && !STRUCTURE.contains(&key.as_str()) && text.is_match(key))
                || holds(field, text, in_payload || is_payload)
        }),
        _ => false,
    }
}

/// A row that is taken, or an action that may have been derived from one.
struct Seen {
    key: u64,
    session: String,
    taken: bool,
    events: Vec<Id>,
    action: Option<Action>,
}

impl Memory {
    pub fn plan_forgetting(&self, selection: &Selection) -> Result<(Erasure, Forgotten)> {
        let (test, whole) = match selection {
            Selection::Session(id) => {
                let named = self.session_named(id)?.map(|session| session.id.clone());
                (Test::Nothing, vec![named.unwrap_or_else(|| id.clone())])
            }
            Selection::Project(name) => self
                .project_named(name)
                .map(|project| (Test::Within(project.root.clone()), project.sessions.clone()))?,
            Selection::Before(time) => (Test::Before(*time), Vec::new()),
            Selection::Matching(text) => {
                ensure!(
                    text.trim().chars().count() >= MIN_TEXT || !text.is_ascii(),
                    "give at least {MIN_TEXT} characters to match"
                );
                let any_case = |text: &str| RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build();
                let spelled = serde_json::to_string(text)?;
                (Test::Holds(any_case(text)?, any_case(&spelled[1..spelled.len() - 1])?), Vec::new())
            }
        };
        let whole: FxHashSet<String> = whole
            .into_iter()
            .filter(|id| !["", TOMBSTONES].contains(&id.as_str()) && !self.log.frames_of(id).is_empty())
            .collect();
        let projects = self.projections.sessions.projects();
        let look = |frame: Frame| -> Vec<Seen> {
            let Frame { origin, .. } = &frame;
            let takes_all = whole.contains(&origin.session) || test.takes_all(origin, &projects);
            let seen = frame.rows().filter(|_| origin.session != TOMBSTONES).filter_map(|row| {
                let taken = takes_all || test.takes(origin, row);
                let action = (origin.agent == SELF).then(|| serde_json::from_str(row.json).ok()).flatten();
                let events = || {
                    sources::events(origin, row)
                        .into_iter()
                        .flat_map(|(events, _)| events)
                        .map(|event| event.id)
                        .collect()
                };
                (taken || action.is_some()).then(|| Seen {
                    key: row.key,
                    session: origin.session.clone(),
                    taken,
                    events: events(),
                    action,
                })
            });
            seen.collect()
        };
        let snapshot = self.log.snapshot();
        let mut seen: Vec<Seen> =
            snapshot.scan(0).par_bridge().filter_map(|packed| packed.unpack().ok()).flat_map_iter(look).collect();
        self.take_derived(&mut seen);
        if matches!(selection, Selection::Session(_) | Selection::Project(_)) {
            self.take_verdicts(&mut seen);
        }
        seen.retain(|row| row.taken);

        let mut erasure = Erasure { sessions: whole.iter().map(|id| session_hash(id)).collect(), ..Erasure::default() };
        let mut by_session = BTreeMap::<&str, usize>::new();
        for row in &seen {
            erasure.rows.insert(row.key);
            erasure.repeatable.extend(matches!(row.action, Some(Action::Located(_))).then_some(row.key));
            *by_session.entry(&row.session).or_default() += 1;
        }
        let describe = |(session, rows): (&str, usize)| {
            let title =
                self.projections.tasks.at(session, Time::default())?.map(|(_, title)| title).unwrap_or_default();
            let project = projects.of_owner(session).map(|project| project.root.clone()).unwrap_or_default();
            let ended = self.projections.sessions.get(session).map(|session| session.ended);
            Ok(ForgottenSession { session: session.into(), project, ended, title, rows })
        };
        let mut sessions: Vec<ForgottenSession> =
            by_session.into_iter().filter(|(session, _)| !session.is_empty()).map(describe).collect::<Result<_>>()?;
        sessions.sort_by_key(|session| Reverse(session.ended));
        let project = if let Test::Within(root) = test { Some(root) } else { None };
        Ok((erasure, Forgotten { rows: seen.len(), project, sessions, erased: false }))
    }

    /// A verdict repeats the words of its sources, so it goes with the last of them. It has no age, and text is matched in
    /// the verdict itself.
    fn take_verdicts(&self, seen: &mut [Seen]) {
        let taken = seen.iter().filter(|row| row.taken);
        let events: FxHashSet<Id> = taken.flat_map(|row| row.events.iter().copied()).collect();
        let is_taken = |source: &Source| events.contains(&source.block.unwrap_or(source.id));
        let mut gone = FxHashSet::default();
        for (_, verdict) in self.projections.learnings.statements().verdicts.current() {
            let is_restated = || self.learning(verdict.id).is_some_and(|now| !now.sources.iter().all(is_taken));
            if verdict.sources.iter().all(is_taken) && !is_restated() {
                gone.extend(verdict.sources.iter().map(|source| source.id).chain([verdict.id]));
            }
        }
        for row in seen {
            row.taken |= match &row.action {
                Some(Action::Decided(verdict)) => gone.contains(&verdict.id),
                Some(Action::Curated { id, .. }) => gone.contains(id),
                _ => false,
            };
        }
    }

    /// What an LLM wrote about a session, and what memory said in it or of it, can repeat it.
    fn take_derived(&self, seen: &mut [Seen]) {
        let taken = || seen.iter().filter(|row| row.taken);
        let events: FxHashSet<Id> = taken().flat_map(|row| row.events.iter().copied()).collect();
        let sessions: FxHashSet<String> =
            taken().filter(|row| row.action.is_none()).map(|row| row.session.clone()).collect();
        for row in seen {
            row.taken |= match &row.action {
                Some(Action::Injected(said)) => {
                    let mut quoted = said.items.iter().flat_map(|item| &item.sessions).chain([&row.session]);
                    quoted.any(|session| sessions.contains(session))
                        || said.items.iter().any(|item| events.contains(&item.id))
                }
                Some(_) => sessions.contains(&row.session),
                None => false,
            };
        }
    }
}
