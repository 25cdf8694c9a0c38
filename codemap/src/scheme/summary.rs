//! An overview of a project: what `map` prints, and what the description of `discover` is made from.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use crate::map::sexp::Datum;
use crate::map::{MAX_FILES, Relation};
use backstory_schemas::Time;
use backstory_schemas::codemap::MapStatus;
use backstory_schemas::text::{count, file_name, inert};
use serde::Serialize;

use super::history::{Change, Note};
use super::world::World;

const TOP: usize = 5;

#[derive(Serialize)]
pub struct Summary {
    pub name: String,
    pub root: String,
    pub purpose: String,
    pub modules: usize,
    pub classes: usize,
    pub functions: usize,
    /// Counted in modules.
    pub languages: Vec<Ranked>,
    pub imports: usize,
    pub extends: usize,
    pub implements: usize,
    /// Counted in importers.
    pub most_depended_on: Vec<Ranked>,
    /// Counted in recent tasks.
    pub most_worked_on: Vec<Ranked>,
    /// Counted in the classes that extend or implement each.
    pub main_bases: Vec<Ranked>,
    pub patterns: Vec<Note>,
    pub last_day: Vec<Change>,
    /// How many files were read in part or not at all.
    pub problems: usize,
    pub status: MapStatus,
    /// Expressions that use the project's own names.
    pub examples: [String; 2],
}

#[derive(Serialize)]
pub struct Ranked {
    pub name: String,
    pub count: usize,
    pub purpose: String,
}

/// The highest counts above zero. Ties keep their order.
fn top<T>(counted: impl IntoIterator<Item = (T, usize)>) -> impl Iterator<Item = (T, usize)> {
    let mut counted: Vec<_> = counted.into_iter().filter(|(_, count)| *count > 0).collect();
    counted.sort_by_key(|(_, count)| Reverse(*count));
    counted.into_iter()
}

fn tally<T: Ord>(items: impl Iterator<Item = T>) -> BTreeMap<T, usize> {
    items.fold(BTreeMap::new(), |mut counts, item| {
        *counts.entry(item).or_default() += 1;
        counts
    })
}

fn ranked(name: &str, count: usize, purpose: &str) -> Ranked {
    Ranked { name: name.into(), count, purpose: purpose.into() }
}

impl Summary {
    pub fn new(world: &World) -> Self {
        let (graph, history) = (world.graph(), &world.history.changes);
        let modules = graph.modules();
        let module = |(id, count): (usize, usize)| ranked(&modules[id].path, count, &modules[id].purpose);
        let class = |(id, count)| ranked(&graph.class(id).name, count, &graph.class(id).purpose);
        let bases = |relation| {
            graph.classes().flat_map(|class| graph.bases(class)).filter(|base| base.relation == relation).count()
        };
        let languages = tally(modules.iter().filter_map(|module| Some(module.language()?.name())));
        let worked_on = tally(history.iter().flat_map(|change| &change.files).filter_map(|path| graph.module_at(path)));
        let depended_on: Vec<_> = top(world.modules().map(|id| (id, graph.importers(id).len()))).take(TOP).collect();
        let main_bases: Vec<_> = top(graph.classes().map(|id| (id, graph.subclasses(id).len()))).take(TOP).collect();

        let quoted = |name: &str| Datum::Text(name.into());
        let main_module = depended_on.first().map(|(id, _)| *id).or(world.modules().next());
        let main_class = main_bases.first().map(|(id, _)| *id).or(graph.classes().next());
        let examples = [
            main_module
                .map_or("(@ project :modules)".into(), |id| format!("(dependents-of {})", quoted(&modules[id].path))),
            match (main_class, modules.iter().find_map(|module| module.functions.first())) {
                (Some(id), _) if main_bases.is_empty() => {
                    format!("(@ (find-class {}) :methods)", quoted(&graph.class(id).name))
                }
                (Some(id), _) => format!("(@ (find-class {}) :subclasses)", quoted(&graph.class(id).name)),
                (None, Some(function)) => format!("(graph-search {} 'function)", quoted(&function.name)),
                (None, None) => "(graph-search \"config\" 'class)".into(),
            },
        ];
        Self {
            name: file_name(&world.root).into(),
            root: world.root.clone(),
            purpose: graph.description().unwrap_or_default().into(),
            modules: modules.len(),
            classes: graph.classes().count(),
            functions: modules.iter().map(|module| module.functions.len()).sum(),
            languages: top(languages).map(|(name, count)| ranked(name, count, "")).collect(),
            imports: world.modules().map(|id| graph.imports(id).len()).sum(),
            extends: bases(Relation::Extends),
            implements: bases(Relation::Implements),
            most_depended_on: depended_on.into_iter().map(module).collect(),
            most_worked_on: top(worked_on).take(TOP).map(module).collect(),
            main_bases: main_bases.into_iter().map(class).collect(),
            patterns: world.history.patterns.clone(),
            last_day: history.iter().filter(|change| world.now.since(change.time) <= Time::DAY).cloned().collect(),
            problems: modules.iter().filter(|module| !module.problem.is_empty()).count(),
            status: world.status.clone(),
            examples,
        }
    }

    /// `3 modules (rust 2, go 1), 4 types, 5 functions; 2 imports, …`
    pub(super) fn counts(&self) -> String {
        let languages: Vec<_> = self.languages.iter().map(|each| format!("{} {}", each.name, each.count)).collect();
        let [modules, types, functions, imports] =
            [(self.modules, "module"), (self.classes, "type"), (self.functions, "function"), (self.imports, "import")]
                .map(|(number, noun)| count(number, noun));
        let (languages, Self { extends, implements, .. }) = (languages.join(", "), self);
        format!("{modules} ({languages}), {types}, {functions}; {imports}, {extends} extends, {implements} implements")
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut lines = vec![self.root.clone()];
        lines.extend((!self.purpose.is_empty()).then(|| self.purpose.clone()));
        lines.push(match self.modules {
            0 => "No Rust, TypeScript, JavaScript, Python, Go or Java files were found outside ignored paths.".into(),
            _ => self.counts(),
        });
        if self.problems > 0 {
            let files = count(self.problems, "file");
            lines.push(format!("{files} could not be read in full: (@ (awareness-status) :problems) lists them."));
        }
        if self.status.truncated {
            lines.push(format!("Only part of the tree is mapped, {MAX_FILES} files at most: add to an .ignore file."));
        }
        let rows = |ranked: &[Ranked]| {
            ranked.iter().map(|row| format!("{:>4}  {}  {}", row.count, row.name, row.purpose)).collect::<Vec<_>>()
        };
        let changes = self.last_day.iter().take(TOP).map(|change| format!("{}  {}", change.task, change.title));
        for (heading, rows) in [
            ("Most depended on, by importers", rows(&self.most_depended_on)),
            ("Most worked on, by recent tasks", rows(&self.most_worked_on)),
            ("Main bases, by types that extend or implement them", rows(&self.main_bases)),
            ("Patterns", self.patterns.iter().map(|note| format!("{}  {}", note.id, note.text)).collect()),
            ("Changed in the last day", changes.collect()),
            ("Try", self.examples.iter().map(|query| format!("backstory map {}", quote(query))).collect()),
        ] {
            lines.extend((!rows.is_empty()).then(|| format!("\n{heading}")));
            lines.extend(rows.iter().map(|row| format!("  {}", row.trim_end())));
        }
        out.write_str(&inert(&lines.join("\n")))
    }
}

fn quote(expression: &str) -> String {
    format!("'{}'", expression.replace('\'', r"'\''"))
}
