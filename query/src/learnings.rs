//! Learnings, project by project.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use backstory_projector::learnings::{Home, Statement, Statements, merge};
use backstory_projector::sessions::{Project, Projects};
use backstory_projector::words;
use backstory_schemas::learning::{Learning, LearningFilter, Lesson, Source, Standing, Trigger, Verdict, Voice};
use backstory_schemas::{Id, Time};
use rustc_hash::FxHashMap;

use crate::Memory;

fn has_words(lesson: &Lesson, wanted: &str) -> bool {
    let text = lesson.triggers.iter().fold(lesson.text.clone(), |text, trigger| format!("{text}\n{trigger}"));
    let (terms, lower) = (words::term_set(&text), text.to_lowercase());
    let has =
        |word: &str| lower.contains(&word.to_lowercase()) || words::coverage(&words::term_set(word), &terms) == 1.0;
    wanted.split_whitespace().all(has)
}

/// Where a learning holds.
#[derive(Clone)]
pub(crate) enum Scope {
    Everywhere,
    Project(Arc<Project>),
}

impl Scope {
    pub fn root(&self) -> Option<&String> {
        if let Self::Project(project) = self { Some(&project.root) } else { None }
    }

    /// A repository in which no session has worked yet has its identity for a root.
    fn covers(&self, project: &Project) -> bool {
        self.root().is_none_or(|root| *root == project.root || Some(root) == project.identity.as_ref())
    }
}

/// Finds the scope of statements and verdicts.
pub(crate) struct Scopes<'a> {
    projects: Arc<Projects>,
    of_directory: FxHashMap<&'a str, Arc<Project>>,
    /// The root of the project in which the user ruled on what was stated in a block.
    ruled_in: FxHashMap<Id, &'a str>,
}

impl<'a> Scopes<'a> {
    pub fn new(memory: &Memory, all: &'a Statements) -> Self {
        let mut ruled_in = FxHashMap::default();
        for (_, verdict) in all.verdicts.current().filter(|(_, verdict)| verdict.ruling.is_some()) {
            let in_sessions = verdict.sources.iter().filter(|source| source.session.is_some());
            ruled_in.extend(in_sessions.filter_map(|source| source.block.zip(verdict.project.as_deref())));
        }
        Self { projects: memory.projections.sessions.projects(), of_directory: FxHashMap::default(), ruled_in }
    }

    fn of_directory(&mut self, directory: &'a str) -> Scope {
        let known = self.of_directory.entry(directory);
        Scope::Project(known.or_insert_with(|| self.projects.of_directory(directory, None).0).clone())
    }

    /// None while its session is not known yet. What the user has ruled on stays in the project that they saw it in.
    pub fn of_statement(&mut self, statement: &'a Statement) -> Option<Scope> {
        if let Some(&root) = statement.source.block.and_then(|block| self.ruled_in.get(&block)) {
            return Some(self.of_directory(root));
        }
        match &statement.home {
            _ if statement.lesson.global => Some(Scope::Everywhere),
            Home::Directory(directory) => Some(self.of_directory(directory)),
            Home::Owner(owner) => self.projects.of_work(owner, statement.source.time).cloned().map(Scope::Project),
        }
    }

    pub fn of_verdict(&mut self, verdict: &'a Verdict) -> Scope {
        verdict.project.as_ref().map_or(Scope::Everywhere, |root| self.of_directory(root))
    }
}

/// What the learnings of one scope are merged from.
struct Material<'a> {
    scope: Scope,
    statements: Vec<&'a Statement>,
    verdicts: Vec<&'a Verdict>,
}

impl Material<'_> {
    fn new(scope: Scope) -> Self {
        Self { scope, statements: Vec::new(), verdicts: Vec::new() }
    }

    fn merge(self) -> Vec<Learning> {
        let mut learnings = merge(self.statements, &self.verdicts);
        let Scope::Project(project) = self.scope else { return learnings };
        for learning in &mut learnings {
            learning.project = Some(project.root.clone());
            learning.lesson.triggers.retain_mut(|trigger| match trigger {
                Trigger::Path(path) if path.starts_with('/') => {
                    let relative = project.relative(path).map(str::to_owned);
                    relative.map(|relative| *path = relative).is_some() || learning.lesson.voice != Voice::Observed
                }
                _ => true,
            });
        }
        learnings
    }
}

impl Memory {
    /// The learnings of the scopes that are `wanted`, from the statements that `count`.
    pub(crate) fn merged(
        &self,
        all: &Statements,
        wanted: impl Fn(&Scope) -> bool,
        count: impl Fn(&Statement) -> bool,
    ) -> Vec<Learning> {
        let (mut scopes, mut by_root) = (Scopes::new(self, all), BTreeMap::<Option<String>, Material>::new());
        for statement in all.by_id.values().filter(|statement| count(statement)) {
            if let Some(scope) = scopes.of_statement(statement).filter(&wanted) {
                by_root.entry(scope.root().cloned()).or_insert(Material::new(scope)).statements.push(statement);
            }
        }
        for (_, verdict) in all.verdicts.current() {
            if let Some(scope) = Some(scopes.of_verdict(verdict)).filter(&wanted) {
                by_root.entry(scope.root().cloned()).or_insert(Material::new(scope)).verdicts.push(verdict);
            }
        }
        by_root.into_values().flat_map(Material::merge).collect()
    }

    /// A project's learnings and the global ones, whatever their standing.
    pub(crate) fn learnings_of(&self, all: &Statements, project: &Project) -> Vec<Learning> {
        self.merged(all, |scope| scope.covers(project), |_| true)
    }

    /// The same, as they stood before `time`: a later repeat would bring its own words and triggers.
    pub(crate) fn learnings_before(&self, project: &Project, time: Time) -> Vec<Learning> {
        let all = self.projections.learnings.statements();
        let mut learnings = self.merged(&all, |scope| scope.covers(project), |statement| statement.source.time < time);
        learnings.retain(|learning| learning.sources.iter().any(|source| source.time < time));
        learnings
    }

    /// A project's learnings that are in force and the user's own. What colleagues share has no part in them.
    pub fn own_learnings(&self, project: &Project) -> Vec<Learning> {
        let all = self.projections.learnings.statements();
        let mut learnings = self.merged(&all, |scope| scope.root() == Some(&project.root), |it| it.author.is_none());
        learnings.retain(|learning| learning.standing == Standing::Active && learning.author.is_none());
        learnings
    }

    /// Pinned ones first, then the latest.
    pub fn learnings(&self, filter: &LearningFilter) -> Result<Vec<Learning>> {
        let all = self.projections.learnings.statements();
        let mut learnings = match &filter.project {
            Some(name) => self.learnings_of(&all, &*self.project_named(name)?),
            None => self.merged(&all, |_| true, |_| true),
        };
        learnings.retain(|learning| {
            let current = matches!(learning.standing, Standing::Active | Standing::Suggested);
            (filter.all || current) && filter.kind.is_none_or(|kind| kind == learning.lesson.kind)
        });
        learnings.retain(|learning| filter.words.is_empty() || has_words(&learning.lesson, &filter.words));
        learnings.sort_by_key(|learning| std::cmp::Reverse((learning.lesson.golden, learning.time, learning.id)));
        learnings.truncate(filter.limit.unwrap_or(usize::MAX));
        Ok(learnings)
    }

    /// The learning that `id` names: by its own id, by one of its statements, or by a colleague's item.
    pub fn learning(&self, id: Id) -> Option<Learning> {
        let all = self.projections.learnings.statements();
        let mut scopes = Scopes::new(self, &all);
        let is_named = |sources: &[Source]| sources.iter().any(|source| source.id == id);
        let verdict = all.verdicts.current().find(|(_, verdict)| verdict.id == id || is_named(&verdict.sources));
        let statement = all.by_id.get(&id).or_else(|| all.by_id.values().find(|statement| statement.source.id == id));
        let scope = match verdict {
            Some((_, verdict)) => scopes.of_verdict(verdict),
            None => scopes.of_statement(statement?)?,
        };
        let mut learnings = self.merged(&all, |other| other.root() == scope.root(), |_| true);
        let source = statement.map_or(id, |statement| statement.source.id);
        let by_source = || learnings.iter().position(|learning| learning.sources.iter().any(|it| it.id == source));
        let at = learnings.iter().position(|learning| learning.id == id).or_else(by_source)?;
        Some(learnings.swap_remove(at))
    }
}
