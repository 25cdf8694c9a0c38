//! Reads one file's definitions with its language's query.
//!
//! | Capture | Marks |
//! |---|---|
//! | `@class.KIND`, `@function` | a definition, with its `@name` |
//! | `@impl` | a block that adds to the type `@name` |
//! | `@receiver` | the type that a `@function` outside any block is a method of |
//! | `@extends`, `@implements` | a base of the class or block around it |
//! | `@local` | a stretch whose definitions are left out, as those within a function are |
//! | `@import`, `@package`, `@value` | the fields of [`Module`] of those names |

use std::cmp::Reverse;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use tree_sitter::{Node, ParseOptions, ParseState, Parser, QueryCursor, StreamingIterator, Tree};

use super::language::Grammar;
use super::model::{Class, Function, Module};
use super::{Mask, comments, imports, mentions};

const PARSE_TIME: Duration = Duration::from_secs(5);

/// Definitions and imports deeper in the syntax tree are left out, which bounds the time that a query takes.
const MAX_DEPTH: u32 = 40;

struct Found<'tree> {
    role: &'static str,
    pattern: usize,
    node: Node<'tree>,
    name: Option<Node<'tree>>,
    receiver: Option<Node<'tree>>,
}

#[derive(Clone, Copy)]
enum Scope {
    Class(usize),
    Impl(usize),
    Local,
}

/// Never fails: what cannot be read is named in `problem`, and the rest is kept.
pub fn extract(module: &mut Module, grammar: &'static Grammar, source: &str, mask: &Mask) {
    module.lines = source.lines().count() as u32;
    let Some(tree) = parse(grammar, source) else {
        module.problem = format!("not parsed within {} s", PARSE_TIME.as_secs());
        return;
    };
    if tree.root_node().has_error() {
        module.problem = "syntax that could not be read".into();
    }
    let mut reader = Reader { module, grammar, source, mask, scopes: Vec::new() };
    for found in matches(grammar, tree.root_node(), source) {
        reader.add(&found);
    }
    module.purpose = comments::of_file(grammar.language, tree.root_node(), source, mask)
        .or_else(|| Some(module.classes.iter().find(|class| is_namesake(module, class))?.purpose.clone()))
        .unwrap_or_default();
    module.mentions = mentions::find(module, grammar.language, source);
}

fn is_namesake(module: &Module, class: &Class) -> bool {
    let file = backstory_schemas::text::file_name(&module.path);
    file.split('.').next().is_some_and(|stem| stem.replace(['_', '-'], "").eq_ignore_ascii_case(&class.name))
}

fn parse(grammar: &Grammar, source: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&grammar.syntax()).ok()?;
    let deadline = Instant::now() + PARSE_TIME;
    let mut in_time =
        |_: &ParseState| if Instant::now() < deadline { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    let options = ParseOptions::new().progress_callback(&mut in_time);
    parser.parse_with_options(&mut |at, _| source.as_bytes().get(at..).unwrap_or_default(), None, Some(options))
}

/// In the order of the source, with what encloses before what is enclosed.
fn matches<'tree>(grammar: &'static Grammar, root: Node<'tree>, source: &str) -> Vec<Found<'tree>> {
    let query = grammar.query();
    let mut cursor = QueryCursor::new();
    cursor.set_max_start_depth(Some(MAX_DEPTH));
    let mut matches = cursor.matches(query, root, source.as_bytes());
    let mut all = Vec::new();
    while let Some(matched) = matches.next() {
        let mut found = Found { role: "", pattern: matched.pattern_index, node: root, name: None, receiver: None };
        for capture in matched.captures() {
            match query.capture_names()[capture.index as usize] {
                "name" => found.name = Some(capture.node),
                "receiver" => found.receiver = Some(capture.node),
                role if !role.starts_with('_') => (found.role, found.node) = (role, capture.node),
                _ => {}
            }
        }
        all.push(found);
    }
    all.sort_by_key(|found| (found.node.start_byte(), Reverse(found.node.end_byte()), found.pattern));
    all.dedup_by_key(|found| found.node.id());
    all
}

struct Reader<'a> {
    module: &'a mut Module,
    grammar: &'static Grammar,
    source: &'a str,
    mask: &'a Mask,
    /// The definitions around the current position, each with the byte at which it ends.
    scopes: Vec<(usize, Scope)>,
}

impl Reader<'_> {
    fn add(&mut self, found: &Found) {
        while self.scopes.pop_if(|(end, _)| *end <= found.node.start_byte()).is_some() {}
        let around = self.scopes.last().map(|&(_, scope)| scope);
        let written = text(found.node, self.source);
        match (found.role, around) {
            ("import", _) => imports::read(self.grammar.language, found.node, self.source, &mut self.module.imports),
            (_, Some(Scope::Local)) => {}
            ("package", _) => self.module.package = written.to_owned(),
            ("value", _) if written.starts_with(char::is_uppercase) => self.module.values.push(written.to_owned()),
            ("extends" | "implements", _) => {
                if let Some(class) = self.holder(around) {
                    let bases = if found.role == "extends" { &mut class.extends } else { &mut class.implements };
                    bases.extend(type_name(written));
                }
            }
            ("value", _) => {}
            _ => {
                let scope = self.define(found, around).unwrap_or(Scope::Local);
                self.scopes.push((found.node.end_byte(), scope));
            }
        }
    }

    /// Returns the scope that the definition opens, if what it holds is mapped too.
    fn define(&mut self, found: &Found, around: Option<Scope>) -> Option<Scope> {
        let name = text(found.name?, self.source);
        // The name's line, since annotations may come first.
        let (line, end) = (found.name?.start_position().row as u32 + 1, found.node.end_position().row as u32 + 1);
        let block = |name| Class { name, kind: "impl".into(), line, end, ..Class::default() };
        match (found.role.strip_prefix("class."), around) {
            // A type within a Rust `impl` is an associated type, and no definition of its own.
            (Some(_), Some(Scope::Impl(_))) => None,
            (Some(kind), _) => {
                let purpose = comments::of_class(self.grammar.language, found.node, self.source, self.mask);
                let purpose = purpose.unwrap_or_default();
                self.module.classes.push(Class { kind: kind.into(), purpose, ..block(name.into()) });
                Some(Scope::Class(self.module.classes.len() - 1))
            }
            _ if found.role == "impl" => {
                let name = type_name(name).unwrap_or_else(|| backstory_schemas::text::line(name, 60));
                self.module.impls.push(block(name));
                Some(Scope::Impl(self.module.impls.len() - 1))
            }
            _ => {
                let receiver = found.receiver.and_then(|receiver| type_name(text(receiver, self.source)));
                let holder = receiver.map(|name| {
                    let impls = &mut self.module.impls;
                    Scope::Impl(impls.iter().position(|known| known.name == name).unwrap_or_else(|| {
                        impls.push(block(name));
                        impls.len() - 1
                    }))
                });
                let function = Function { name: name.into(), line, end };
                match self.holder(holder.or(around)) {
                    Some(class) => class.methods.push(function),
                    None => self.module.functions.push(function),
                }
                None
            }
        }
    }

    fn holder(&mut self, scope: Option<Scope>) -> Option<&mut Class> {
        match scope? {
            Scope::Class(index) => self.module.classes.get_mut(index),
            Scope::Impl(index) => self.module.impls.get_mut(index),
            Scope::Local => None,
        }
    }
}

pub fn text<'a>(node: Node, source: &'a str) -> &'a str {
    source.get(node.byte_range()).unwrap_or_default()
}

/// `a.B` for `&'x mut a::B<C>`: the name without pointers and arguments, and with dots in every language.
fn type_name(written: &str) -> Option<String> {
    let bare = written.split(['<', '[', '(']).next()?.split_whitespace().last()?.trim_start_matches(['&', '*']);
    let is_name = bare.chars().all(|c| c.is_alphanumeric() || "_$.:".contains(c));
    (is_name && !bare.is_empty()).then(|| bare.trim_start_matches(':').replace("::", "."))
}
