//! The data that `project` is bound to. A record is a small handle whose fields are worked out when they are asked
//! for, so a changed map costs no copy into the interpreter.

use std::sync::Arc;

use crate::map::sexp::Datum;
use crate::map::{ClassId, Function, Graph, HolderId, Module, Relation, Snapshot};
use backstory_schemas::Time;
use backstory_schemas::codemap::MapStatus;
use backstory_schemas::text::file_name;
use serde::Serialize;

use super::history::History;

pub struct World {
    pub root: String,
    pub map: Arc<Snapshot>,
    pub status: MapStatus,
    pub history: History,
    pub now: Time,
}

/// Something in the code that has a name and a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Module(usize),
    Class(ClassId),
    Function(usize, usize),
    Method(HolderId, usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Record {
    Project,
    Relationships,
    Status,
    Node(Node),
    /// One node contains or imports the other.
    Edge(Node, Node),
    /// A class, and the place of one of its bases.
    Base(ClassId, usize),
    Change(usize),
    Pattern(usize),
    Learning(usize),
}

pub enum Value {
    Atom(Datum),
    List(Vec<Value>),
    Record(Record),
}

/// A record's fields: those shown where it is one of many, those added where it stands alone, and the others.
pub type Fields = [&'static [&'static str]; 3];

impl Record {
    pub fn fields(self) -> Fields {
        match self {
            Self::Project => [
                &["name", "root", "purpose"],
                &["modules", "classes", "functions", "relationships", "history", "patterns", "learnings"],
                &[],
            ],
            Self::Relationships => [&[], &["imports", "extends", "implements", "contains"], &[]],
            Self::Status => {
                [&["state", "generated", "age-seconds", "watching", "files", "parsed", "truncated"], &["problems"], &[]]
            }
            Self::Node(Node::Module(_)) => [
                &["path", "purpose", "problem"],
                &["language", "lines", "classes", "functions", "imports", "external-imports"],
                &["name", "kind", "dependents", "dependencies", "history"],
            ],
            Self::Node(Node::Class(_)) => [
                &["name", "kind", "path", "line", "extends", "implements"],
                &["end-line", "purpose", "methods"],
                &["module", "subclasses", "dependents", "dependencies"],
            ],
            Self::Node(_) => [&["name", "class", "path", "line"], &["end-line"], &["kind", "module"]],
            Self::Edge(..) => [&["from", "to"], &[], &["path"]],
            Self::Base(..) => [&["from", "to", "path"], &[], &[]],
            Self::Change(_) => [&["task", "time", "title", "status", "files"], &[], &[]],
            Self::Pattern(_) | Self::Learning(_) => [&["id", "time", "kind", "by", "text"], &[], &[]],
        }
    }
}

impl Node {
    pub fn module(self) -> usize {
        match self {
            Self::Module(module) | Self::Class((module, _)) | Self::Function(module, _) => module,
            Self::Method((module, _), _) => module,
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Atom(Datum::Text(text.into()))
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Atom(Datum::Bool(value))
    }
}

impl From<Record> for Value {
    fn from(record: Record) -> Self {
        Self::Record(record)
    }
}

impl From<Node> for Value {
    fn from(node: Node) -> Self {
        Self::Record(Record::Node(node))
    }
}

pub fn list<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Value {
    Value::List(items.into_iter().map(Into::into).collect())
}

fn number(number: impl Into<serde_json::Number>) -> Value {
    Value::Atom(Datum::Number(number.into()))
}

fn field_of(entry: &impl Serialize, key: &str) -> Option<Value> {
    Some(match Datum::from(serde_json::to_value(entry).ok()?.get_mut(key)?.take()) {
        Datum::List(items) => list(items.into_iter().map(Value::Atom)),
        atom => Value::Atom(atom),
    })
}

impl World {
    pub fn graph(&self) -> &Graph {
        self.map.graph()
    }

    pub fn module(&self, id: usize) -> &Module {
        &self.graph().modules()[id]
    }

    pub fn modules(&self) -> std::ops::Range<usize> {
        0..self.graph().modules().len()
    }

    pub fn name(&self, node: Node) -> &str {
        match node {
            Node::Module(id) => &self.module(id).path,
            Node::Class(id) => &self.graph().class(id).name,
            _ => self.function(node).map_or("", |function| &function.name),
        }
    }

    fn function(&self, node: Node) -> Option<&Function> {
        match node {
            Node::Function(module, place) => self.module(module).functions.get(place),
            Node::Method(holder, place) => self.graph().class(holder).methods.get(place),
            _ => None,
        }
    }

    fn classes_in(&self, module: usize) -> impl Iterator<Item = Node> + use<> {
        (0..self.module(module).classes.len()).map(move |place| Node::Class((module, place)))
    }

    pub fn functions_in(&self, module: usize) -> impl Iterator<Item = Node> + use<> {
        (0..self.module(module).functions.len()).map(move |place| Node::Function(module, place))
    }

    pub fn methods_in(&self, holder: HolderId) -> impl Iterator<Item = Node> + use<> {
        (0..self.graph().class(holder).methods.len()).map(move |place| Node::Method(holder, place))
    }

    fn methods_of(&self, class: ClassId) -> impl Iterator<Item = Node> + '_ {
        self.graph().holders(class).flat_map(|holder| self.methods_in(holder))
    }

    /// `None` if such a record has no such field.
    pub fn get(&self, record: Record, key: &str) -> Option<Value> {
        let graph = self.graph();
        match (record, key) {
            (Record::Project, _) => self.of_project(key),
            (Record::Relationships, _) => self.relationship(key),
            (Record::Status, _) => self.of_status(key),
            (Record::Node(node), _) => self.of_node(node, key),
            (Record::Edge(from, _), "from") => Some(self.name(from).into()),
            (Record::Edge(_, to), "to") => Some(self.name(to).into()),
            (Record::Edge(from, _), "path") => self.of_node(from, key),
            (Record::Base(class, _), "from") => Some(self.name(Node::Class(class)).into()),
            (Record::Base(class, place), "to") => Some(graph.bases(class)[place].name.as_str().into()),
            (Record::Base(class, _), "path") => self.of_node(Node::Class(class), key),
            (Record::Edge(..) | Record::Base(..), _) => None,
            (Record::Change(place), _) => field_of(&self.history.changes[place], key),
            (Record::Pattern(place), _) => field_of(&self.history.patterns[place], key),
            (Record::Learning(place), _) => field_of(&self.history.learnings[place], key),
        }
    }

    fn of_project(&self, key: &str) -> Option<Value> {
        Some(match key {
            "name" => file_name(&self.root).into(),
            "root" => self.root.as_str().into(),
            "purpose" => self.graph().description().unwrap_or_default().into(),
            "modules" => list(self.modules().map(Node::Module)),
            "classes" => list(self.graph().classes().map(Node::Class)),
            "functions" => list(self.modules().flat_map(|module| self.functions_in(module))),
            "relationships" => Record::Relationships.into(),
            "history" => list((0..self.history.changes.len()).map(Record::Change)),
            "patterns" => list((0..self.history.patterns.len()).map(Record::Pattern)),
            "learnings" => list((0..self.history.learnings.len()).map(Record::Learning)),
            _ => return None,
        })
    }

    fn relationship(&self, key: &str) -> Option<Value> {
        let graph = self.graph();
        let bases = |relation| {
            list(graph.classes().flat_map(|class| {
                let places = graph.bases(class).iter().enumerate().filter(move |(_, base)| base.relation == relation);
                places.map(move |(place, _)| Record::Base(class, place))
            }))
        };
        let imports =
            |from| graph.imports(from).iter().map(move |&to| Record::Edge(Node::Module(from), Node::Module(to)));
        let members = |module| {
            let members = self.classes_in(module).chain(self.functions_in(module));
            members.map(move |member| Record::Edge(Node::Module(module), member))
        };
        let methods = |class| self.methods_of(class).map(move |method| Record::Edge(Node::Class(class), method));
        Some(match key {
            "imports" => list(self.modules().flat_map(imports)),
            "extends" => bases(Relation::Extends),
            "implements" => bases(Relation::Implements),
            "contains" => list(self.modules().flat_map(members).chain(graph.classes().flat_map(methods))),
            _ => return None,
        })
    }

    fn of_status(&self, key: &str) -> Option<Value> {
        Some(match key {
            "age-seconds" => number(self.now.since(self.status.generated).max(0) / 1000),
            "files" => number(self.modules().len()),
            "problems" => list(self.modules().filter(|&id| !self.module(id).problem.is_empty()).map(Node::Module)),
            _ => field_of(&self.status, key)?,
        })
    }

    fn of_node(&self, node: Node, key: &str) -> Option<Value> {
        let (graph, module) = (self.graph(), self.module(node.module()));
        let bases = |class, relation| {
            list(graph.bases(class).iter().filter(|base| base.relation == relation).map(|base| base.name.as_str()))
        };
        Some(match (node, key) {
            (_, "name") => self.name(node).into(),
            (_, "path" | "file") => module.path.as_str().into(),
            (_, "module") => Node::Module(node.module()).into(),
            (Node::Module(_) | Node::Class(_), "dependents") => list(self.dependents(node)),
            (Node::Module(_) | Node::Class(_), "dependencies") => list(self.dependencies(node)),

            (Node::Module(_), "kind") => "module".into(),
            (Node::Module(_), "purpose") => module.purpose.as_str().into(),
            (Node::Module(_), "problem") => module.problem.as_str().into(),
            (Node::Module(_), "language") => module.language()?.name().into(),
            (Node::Module(_), "lines") => number(module.lines),
            (Node::Module(id), "classes") => list(self.classes_in(id)),
            (Node::Module(id), "functions") => list(self.functions_in(id)),
            (Node::Module(id), "imports") => list(graph.imports(id).iter().map(|&to| self.module(to).path.as_str())),
            (Node::Module(id), "external-imports") => {
                list(graph.externals(id).collect::<std::collections::BTreeSet<_>>())
            }
            (Node::Module(_), "history") => {
                let changes = self.history.changes.iter().enumerate();
                list(
                    changes.filter(|(_, change)| change.files.contains(&module.path)).map(|(at, _)| Record::Change(at)),
                )
            }

            (Node::Class(id), "kind") => graph.class(id).kind.as_str().into(),
            (Node::Class(id), "purpose") => graph.class(id).purpose.as_str().into(),
            (Node::Class(id), "line") => number(graph.class(id).line),
            (Node::Class(id), "end-line") => number(graph.class(id).end),
            (Node::Class(id), "extends") => bases(id, Relation::Extends),
            (Node::Class(id), "implements") => bases(id, Relation::Implements),
            (Node::Class(id), "methods") => list(self.methods_of(id)),
            (Node::Class(id), "subclasses") => list(graph.subclasses(id).iter().copied().map(Node::Class)),

            (Node::Function(..), "kind") => "function".into(),
            (Node::Function(..), "class") => "".into(),
            (Node::Method(..), "kind") => "method".into(),
            (Node::Method(holder, _), "class") => graph.class(holder).name.as_str().into(),
            (_, "line") => number(self.function(node)?.line),
            (_, "end-line") => number(self.function(node)?.end),
            _ => return None,
        })
    }
}
