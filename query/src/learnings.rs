//! Learnings, project by project.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use backstory_projector::learnings::{Home, Statement, Statements, merge};
use backstory_projector::sessions::Project;
use backstory_schemas::learning::{Learning, LearningFilter, Standing, Trigger, Voice};
use backstory_schemas::{Id, Time};
use globset::{GlobBuilder, GlobMatcher};
use rustc_hash::FxHashMap;

use crate::Memory;

/// A command glob's `*` matches anything; a path glob's stays within a folder.
pub(crate) fn compile(trigger: &Trigger) -> Result<Option<GlobMatcher>> {
    let (Trigger::Command(glob) | Trigger::Path(glob)) = trigger else { return Ok(None) };
    let built = GlobBuilder::new(glob.trim()).literal_separator(matches!(trigger, Trigger::Path(_))).build();
    Ok(Some(
        built
            .with_context(|| format!("{glob:?} is not a valid glob: put \\ before a literal [ or {{"))?
            .compile_matcher(),
    ))
}

pub fn check_triggers(triggers: &[Trigger]) -> Result<()> {
    triggers.iter().try_for_each(|trigger| compile(trigger).map(drop))
}

type Scope = Option<Arc<Project>>;

impl Memory {
    /// Merges the statements of each scope that `wanted` takes: a project, or none for what is global.
    fn merged(&self, all: &Statements, wanted: impl Fn(&Scope) -> bool) -> Vec<Learning> {
        let (projects, mut of_directory) = (self.projections.sessions.projects(), FxHashMap::default());
        let mut scopes = BTreeMap::<Option<String>, (Scope, Vec<&Statement>)>::new();
        for statement in all.by_id.values() {
            let scope = match &statement.home {
                _ if statement.lesson.global => None,
                Home::Directory(directory) => Some(
                    of_directory.entry(directory).or_insert_with(|| projects.of_directory(directory, None).0).clone(),
                ),
                Home::Owner(owner) => match projects.of_owner(owner) {
                    None => continue,
                    project => project.cloned(),
                },
            };
            if wanted(&scope) {
                let key = scope.as_ref().map(|project| project.root.clone());
                scopes.entry(key).or_insert((scope, Vec::new())).1.push(statement);
            }
        }
        let mut learnings = Vec::new();
        for (root, (project, statements)) in scopes {
            for mut learning in merge(statements, &all.curations) {
                learning.lesson.triggers.retain_mut(|trigger| match (trigger, &project) {
                    (Trigger::Path(path), Some(project)) if path.starts_with('/') => {
                        let relative = project.relative(path).map(str::to_owned);
                        relative.map(|relative| *path = relative).is_some() || learning.lesson.voice != Voice::Observed
                    }
                    _ => true,
                });
                learnings.push(Learning { project: root.clone(), ..learning });
            }
        }
        learnings
    }

    /// A project's learnings and the global ones, whatever their standing.
    pub(crate) fn learnings_of(&self, all: &Statements, project: &Project) -> Vec<Learning> {
        self.merged(all, |scope| scope.as_ref().is_none_or(|scope| scope.root == project.root))
    }

    /// The same, as they stood before `time`: a later repeat would bring its own words and triggers.
    pub(crate) fn learnings_before(&self, project: &Project, time: Time) -> Vec<Learning> {
        let mut all = Statements::clone(&self.projections.learnings.statements());
        all.by_id.retain(|_, statement| statement.source.time < time);
        self.learnings_of(&all, project)
    }

    /// Pinned ones first, then the latest.
    pub fn learnings(&self, filter: &LearningFilter) -> Result<Vec<Learning>> {
        let all = self.projections.learnings.statements();
        let mut learnings = match &filter.project {
            Some(name) => self.learnings_of(&all, &*self.project_named(name)?),
            None => self.merged(&all, |_| true),
        };
        learnings.retain(|learning| {
            let current = matches!(learning.standing, Standing::Active | Standing::Suggested);
            (filter.all || current) && filter.kind.is_none_or(|kind| kind == learning.lesson.kind)
        });
        learnings.sort_by_key(|learning| std::cmp::Reverse((learning.lesson.golden, learning.time, learning.id)));
        learnings.truncate(filter.limit.unwrap_or(usize::MAX));
        Ok(learnings)
    }

    /// The learning that has the statement `id` among its sources.
    pub fn learning(&self, id: Id) -> Option<Learning> {
        let all = self.projections.learnings.statements();
        let (statement, projects) = (all.by_id.get(&id)?, self.projections.sessions.projects());
        let project = match &statement.home {
            Home::Directory(directory) => projects.of_directory(directory, None).0,
            Home::Owner(owner) => projects.of_owner(owner)?.clone(),
        };
        self.learnings_of(&all, &project)
            .into_iter()
            .find(|learning| learning.sources.iter().any(|source| source.id == id))
    }
}
