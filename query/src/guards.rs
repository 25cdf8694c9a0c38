//! Guards: the user's rules that deny a call. They are also kept in a small file, by which a hook has a call checked
//! whatever state the service is in.

use std::path::Path;

use backstory_ingest::repository;
use backstory_projector::sessions::Project;
use backstory_schemas::event::ToolCall;
use backstory_schemas::guard::{GuardedProject, Guards};
use backstory_schemas::learning::{Learning, Standing, Trigger};
use backstory_schemas::moment::{Answer, Ground, Moment};
use backstory_schemas::text::within;
use backstory_schemas::{MARKER, MARKER_END};
use rustc_hash::FxHashMap;

use crate::Memory;
use crate::learnings::{Scope, Scopes};
use crate::recall::hint::{Hint, Reason};
use crate::triggers::{Triggers, call_of, fixed_parts};

/// The denial of a call that a guard among `learnings` matches. No setting or budget applies to it.
pub(crate) fn denial<'a>(
    learnings: &[Learning],
    triggers: &Triggers,
    call: &'a ToolCall,
    relative: impl Fn(&'a str) -> Option<&'a str>,
) -> Option<Answer> {
    let (at, trigger) = triggers.of_call(call, relative).into_iter().find(|(at, _)| learnings[*at].lesson.guard)?;
    let hint =
        Hint::learning(&learnings[at], 1.0, Reason::new(Ground::Guard, format!("the call matches its {trigger}")));
    let deny = format!("{MARKER} Not run, because of a guard that the user set. {}\n{MARKER_END}", hint.text);
    Some(Answer { deny: Some(deny), items: vec![hint.item], ..Answer::default() })
}

/// The denial of a moment's call by the guards' file alone. `home` is the user's home folder.
pub fn check(guards: Guards, moment: &Moment, home: &Path) -> Option<Answer> {
    let checkout = repository::locate(moment.cwd.as_ref(), home);
    let is_here = |guarded: &&GuardedProject| match &checkout {
        Some(checkout) => {
            let mut names = [&checkout.identity].into_iter().chain(&checkout.resolved);
            names.any(|name| repository::canonical(name) == repository::canonical(&guarded.identity))
                || guarded.trees.iter().any(|tree| [&checkout.path, &checkout.root].contains(&tree))
        }
        // The home folder is not the project of everything below it.
        None => guarded
            .trees
            .iter()
            .any(|tree| within(&moment.cwd, tree).is_some_and(|below| below.is_empty() || !home.starts_with(tree))),
    };
    let (mut learnings, mut project) = (guards.global, Project::default());
    for guarded in guards.projects.iter().filter(is_here) {
        learnings.extend(guarded.guards.iter().cloned());
        project.trees.extend(guarded.trees.iter().cloned());
    }
    project.trees.extend(checkout.map(|checkout| checkout.path));
    project.trees.sort_by_key(|tree| std::cmp::Reverse(tree.len()));
    project.trees.push(moment.cwd.clone());
    denial(&learnings, &Triggers::new(&learnings), &call_of(moment), |path| project.relative(path))
}

/// The words that a call must hold for the trigger to match it, if the trigger is one that can.
fn needed_words(trigger: &Trigger) -> Option<Vec<String>> {
    let (Trigger::Command(glob) | Trigger::Path(glob)) = trigger else { return None };
    let words = fixed_parts(glob).flat_map(|part| part.split(|c: char| !c.is_alphanumeric()));
    Some(words.filter(|word| !word.is_empty()).map(Into::into).collect())
}

impl Memory {
    /// What the guards' file must hold.
    pub fn guards(&self) -> Guards {
        let all = self.projections.learnings.statements();
        let mut scopes = Scopes::new(self, &all);
        // Merging every project would take longer than the rest of an update, and few have guards.
        let mut guarded = FxHashMap::<Option<String>, Scope>::default();
        let mut add = |scope: Scope| drop(guarded.insert(scope.root().cloned(), scope));
        let stored = all.by_id.values().filter(|statement| statement.lesson.guard);
        stored.filter_map(|statement| scopes.of_statement(statement)).for_each(&mut add);
        for (_, verdict) in all.verdicts.current() {
            if verdict.lesson().is_some_and(|lesson| lesson.guard) {
                add(scopes.of_verdict(verdict));
            }
        }
        let mut guards = Guards::default();
        if guarded.is_empty() {
            return guards;
        }
        let mut learnings = self.merged(&all, |scope| guarded.contains_key(&scope.root().cloned()), |_| true);
        learnings.retain(|learning| learning.lesson.guard && learning.standing == Standing::Active);
        learnings.iter_mut().for_each(|learning| learning.sources.clear());
        let triggers = learnings.iter().flat_map(|learning| &learning.lesson.triggers);
        guards.needed_words = triggers.filter_map(needed_words).collect();
        let config = &self.settings().config;
        guards.off_for = config.agents.keys().filter(|agent| !config.is_enabled(agent)).cloned().collect();
        for of_scope in learnings.chunk_by(|a, b| a.project == b.project) {
            match &guarded[&of_scope[0].project] {
                Scope::Everywhere => guards.global = of_scope.to_vec(),
                Scope::Project(project) => guards.projects.push(GuardedProject {
                    identity: project.identity.clone().unwrap_or_else(|| project.root.clone()),
                    trees: project.trees.clone(),
                    guards: of_scope.to_vec(),
                }),
            }
        }
        guards
    }
}
