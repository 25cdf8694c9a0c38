//! Editing JSON as text, so that every byte that is not ours stays, and removing what was added restores the file.
//!
//! The editor in `jsonc-parser` cannot promise that: it lays out anew an object on one line, and trims blank lines.
//!
//! A path is a list of keys, in which a number stands for an item of a list.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use backstory_schemas::text::mend_surrogates;
use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::Token;
use jsonc_parser::{CollectOptions, CommentCollectionStrategy, ParseOptions, ParseResult, ast};
use serde::Serialize;
use serde_json::{Value, json};

/// What the agent itself accepts. A file that it would ignore is not one to register hooks in.
#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Plain,
    Comments,
    CommentsAndTrailingCommas,
}

pub struct Document {
    text: String,
    syntax: Syntax,
    value: Value,
}

/// Where an object or a list stands in the text.
struct Container {
    range: Range<usize>,
    is_object: bool,
    members: Vec<Member>,
    commas: Vec<usize>,
}

struct Member {
    name: String,
    range: Range<usize>,
    value_start: usize,
}

impl Document {
    pub fn parse(text: &str, syntax: Syntax) -> Result<Self> {
        let value: Value = parse(&mend_surrogates(text), syntax)?.value.map(Into::into).unwrap_or_default();
        ensure!(value.is_object(), "it is not a JSON object");
        Ok(Self { text: text.into(), syntax, value })
    }

    pub fn into_text(self) -> String {
        self.text
    }

    /// Null if there is nothing at `path`.
    pub fn get(&self, path: &[&str]) -> &Value {
        path.iter().fold(&self.value, |value, step| match step.parse::<usize>() {
            Ok(index) if value.is_array() => &value[index],
            _ => &value[step],
        })
    }

    pub fn is_empty(&self, path: &[&str]) -> bool {
        [json!({}), json!([])].contains(self.get(path))
    }

    /// Makes the objects above `path` that are missing.
    pub fn set(&mut self, path: &[&str], value: &Value) -> Result<()> {
        let (name, above) = path.split_last().context("the path is empty")?;
        if self.get(above).is_null() {
            return self.set(above, &json!({*name: value}));
        }
        let container = self.container(above)?;
        match container.members.iter().rfind(|member| member.name == *name) {
            Some(member) => self.splice([(member.value_start..member.range.end, value.to_string())]),
            None if container.is_object => self.append(&container, Some(name), value),
            None => bail!("`{}` is a list, and must be an object", above.join(".")),
        }
    }

    pub fn push(&mut self, path: &[&str], value: &Value) -> Result<()> {
        if self.get(path).is_null() {
            return self.set(path, &json!([value]));
        }
        ensure!(self.get(path).is_array(), "`{}` must be a list", path.join("."));
        self.append(&self.container(path)?, None, value)
    }

    pub fn remove(&mut self, path: &[&str]) -> Result<()> {
        let (name, above) = path.split_last().context("the path is empty")?;
        let Container { range, members, commas, .. } = self.container(above)?;
        let Some(index) = members.iter().rposition(|member| member.name == *name) else { return Ok(()) };
        let (member, inside) = (&members[index].range, range.start + 1..range.end - 1);
        if self.text[inside.clone()].trim().trim_end_matches(',').len() == member.len() {
            return self.splice([(inside, String::new())]);
        }
        // The line break before it goes too, unless that would join what follows to a comment.
        let rest_of_line = self.text[member.end..].lines().next().unwrap_or_default();
        let start = self.text[..member.start].trim_end().len();
        let gap = &self.text[start..member.start];
        let start =
            if gap.contains('\n') && !rest_of_line.trim_matches([',', ' ']).is_empty() { member.start } else { start };
        let comma = commas.get(index).or(commas.last()).map(|&at| at..at + 1);
        self.splice(std::iter::once(start..member.end).chain(comma).map(|range| (range, String::new())))
    }

    fn append(&mut self, container: &Container, name: Option<&str>, value: &Value) -> Result<()> {
        let closer = container.range.end - 1;
        let end = self.text[..closer].trim_end().len();
        let newline = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        let indents = self.text.lines().filter(|line| line.trim_start().starts_with('"')).map(indentation);
        let unit = indents.into_iter().find(|indent| !indent.is_empty()).unwrap_or("  ");
        let indent_at = |at: usize| indentation(&self.text[self.text[..at].rfind('\n').map_or(0, |end| end + 1)..]);
        let (outer, last) = (indent_at(container.range.start), container.members.last());
        let closes_on_own_line = self.text[end..closer].contains('\n');
        let spread = closes_on_own_line || (last.is_none() && (self.text.trim().contains('\n') || self.is_empty(&[])));

        let mut member = name.map(|name| format!("{}: ", json!(name))).unwrap_or_default();
        if spread {
            let own = last.map(|last| indent_at(last.range.start)).filter(|own| *own != outer);
            let line_start = format!("{newline}{}", own.map_or_else(|| format!("{outer}{unit}"), Into::into));
            member = format!("\n{member}{}", pretty(value, unit)?).replace('\n', &line_start);
        } else {
            member += &value.to_string();
        }
        let has_trailing_comma = last.is_some() && container.commas.len() == container.members.len();
        member.extend(has_trailing_comma.then_some(','));
        member.extend((spread && !closes_on_own_line).then(|| format!("{newline}{outer}")));
        let comma = last.filter(|_| !has_trailing_comma).map(|last| (last.range.end..last.range.end, ",".to_owned()));
        self.splice(comma.into_iter().chain([(end..end, member)]))
    }

    fn splice(&mut self, edits: impl IntoIterator<Item = (Range<usize>, String)>) -> Result<()> {
        let mut edits = Vec::from_iter(edits);
        edits.sort_by_key(|(range, _)| range.start);
        edits.into_iter().rev().for_each(|(range, text)| self.text.replace_range(range, &text));
        *self = Self::parse(&self.text, self.syntax)?;
        Ok(())
    }

    fn container(&self, path: &[&str]) -> Result<Container> {
        // Mending keeps every offset.
        let text = mend_surrogates(&self.text);
        let parsed = parse(&text, self.syntax)?;
        let node = path.iter().fold(parsed.value.as_ref(), |node, step| {
            members(node?).into_iter().rfind(|(member, _)| member.name == *step).map(|(_, value)| value)
        });
        let node = node.filter(|node| node.as_object().is_some() || node.as_array().is_some());
        let node = node.with_context(|| format!("`{}` must be an object", path.join(".")))?;
        let (range, members) =
            (node.start()..node.end(), Vec::from_iter(members(node).into_iter().map(|(member, _)| member)));
        let commas =
            parsed.tokens.iter().flatten().filter(|token| token.token == Token::Comma).map(|token| token.range.start);
        let commas =
            commas.filter(|at| range.contains(at) && !members.iter().any(|member| member.range.contains(at))).collect();
        Ok(Container { range, is_object: node.as_object().is_some(), members, commas })
    }
}

fn members<'a, 't>(node: &'a ast::Value<'t>) -> Vec<(Member, &'a ast::Value<'t>)> {
    let member = |name: String, start: usize, value: &'a ast::Value<'t>| {
        (Member { name, range: start..value.end(), value_start: value.start() }, value)
    };
    match node {
        ast::Value::Object(object) => object
            .properties
            .iter()
            .map(|field| member(field.name.as_str().into(), field.start(), &field.value))
            .collect(),
        ast::Value::Array(list) => list
            .elements
            .iter()
            .enumerate()
            .map(|(index, item)| member(index.to_string(), item.start(), item))
            .collect(),
        _ => Vec::new(),
    }
}

fn parse(text: &str, syntax: Syntax) -> Result<ParseResult<'_>> {
    let options = ParseOptions {
        allow_comments: syntax != Syntax::Plain,
        allow_trailing_commas: syntax == Syntax::CommentsAndTrailingCommas,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    let collect = CollectOptions { comments: CommentCollectionStrategy::Off, tokens: true };
    jsonc_parser::parse_to_ast(text, &collect, &options).context("it is not valid JSON")
}

fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

fn pretty(value: &Value, unit: &str) -> Result<String> {
    let mut text = Vec::new();
    let formatter = serde_json::ser::PrettyFormatter::with_indent(unit.as_bytes());
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut text, formatter))?;
    Ok(String::from_utf8(text)?)
}
