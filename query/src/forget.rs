//! Which rows a `forget` takes.

mod matching;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use backstory_ingest::log::{Erasure, Frame, StoredRow, TOMBSTONES, session_hash};
use backstory_ingest::sources;
use backstory_projector::sessions::Projects;
use backstory_schemas::learning::Source;
use backstory_schemas::record::{Action, Origin, SELF};
use backstory_schemas::status::{Forgotten, ForgottenSession, Selection};
use backstory_schemas::{Id, Time};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use self::matching::Needle;
use crate::Memory;

const MAX_EXCERPTS: usize = 10;

/// Which rows go, besides the sessions that go whole.
enum Test {
    Nothing,
    /// Those of the project with this root.
    Within(String),
    Before(Time),
    Holds(Needle),
    /// Those that another machine has erased.
    Buried(FxHashSet<u64>),
}

impl Test {
    fn takes_all(&self, origin: &Origin, projects: &Projects) -> bool {
        // Other projects can lie beneath its folder.
        matches!(self, Self::Within(root) if !origin.cwd.is_empty() && projects.of_directory(&origin.cwd, None).0.root == *root)
    }

    fn takes(&self, origin: &Origin, row: StoredRow) -> bool {
        match self {
            // Rules and tools that the user stored have no age.
            Self::Before(time) => row.time < *time && !origin.session.is_empty(),
            Self::Buried(keys) => keys.contains(&row.key),
            _ => false,
        }
    }

    fn excerpt(&self, row: StoredRow, action: Option<&Action>) -> Option<String> {
        match self {
            Self::Holds(needle) if !matches!(action, Some(Action::Located(_))) => needle.excerpt(row.json),
            _ => None,
        }
    }
}

/// A row that is taken, or an action that may have been derived from one.
struct Seen {
    key: u64,
    session: String,
    taken: bool,
    excerpt: Option<String>,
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
            Selection::Matching(text) => (Test::Holds(Needle::new(text)?), Vec::new()),
        };
        let is_stored = |id: &&String| !["", TOMBSTONES].contains(&id.as_str()) && !self.log.frames_of(id).is_empty();
        let sessions = whole.iter().filter(is_stored).map(|id| session_hash(id)).collect();
        self.plan(test, Erasure { sessions, ..Erasure::default() })
    }

    /// What goes from here if the tombstones of an export are applied.
    pub fn plan_burying(&self, tombstones: Erasure) -> Result<(Erasure, Forgotten)> {
        self.plan(Test::Buried(tombstones.rows.clone()), tombstones)
    }

    /// Adds to `erasure` the rows of its sessions, those that `test` takes, and what was derived from either.
    fn plan(&self, test: Test, mut erasure: Erasure) -> Result<(Erasure, Forgotten)> {
        let projects = self.projections.sessions.projects();
        let look = |frame: Frame| -> Vec<Seen> {
            let Frame { origin, .. } = &frame;
            let takes_all =
                erasure.sessions.contains(&session_hash(&origin.session)) || test.takes_all(origin, &projects);
            let seen = frame.rows().filter(|_| origin.session != TOMBSTONES).filter_map(|row| {
                let action = (origin.agent == SELF).then(|| serde_json::from_str(row.json).ok()).flatten();
                let excerpt = test.excerpt(row, action.as_ref());
                let is_turn_there = |root: &String| {
                    projects.has_moved(session_hash(&origin.session))
                        && projects.of_work(&origin.session, row.time).is_some_and(|project| project.root == *root)
                };
                let is_visit = matches!(&test, Test::Within(root) if is_turn_there(root));
                let taken = takes_all || is_visit || excerpt.is_some() || test.takes(origin, row);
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
                    excerpt,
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
        if matches!(test, Test::Nothing | Test::Within(_)) {
            self.take_verdicts(&mut seen);
        }
        seen.retain(|row| row.taken);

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
        let mut forgotten = Forgotten { rows: seen.len(), sessions, excerpts: excerpts(&seen), ..Forgotten::default() };
        match test {
            Test::Within(root) => forgotten.project = Some(root),
            Test::Holds(needle) => {
                let roots = projects.all().map(|project| &project.root);
                forgotten.projects_named = roots.filter(|root| needle.is_in(root)).cloned().collect();
            }
            _ => {}
        }
        Ok((erasure, forgotten))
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

/// Different ones, from as many sessions as can be.
fn excerpts(seen: &[Seen]) -> Vec<String> {
    let mut by_session = BTreeMap::<&str, BTreeSet<&str>>::new();
    for row in seen {
        by_session.entry(&row.session).or_default().extend(row.excerpt.as_deref());
    }
    let in_turns = (0..MAX_EXCERPTS).flat_map(|turn| by_session.values().filter_map(move |all| all.iter().nth(turn)));
    let mut shown = BTreeSet::new();
    in_turns.filter(|excerpt| shown.insert(**excerpt)).take(MAX_EXCERPTS).map(ToString::to_string).collect()
}
