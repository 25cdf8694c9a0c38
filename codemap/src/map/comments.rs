//! The purpose of a file or a class: the first sentence of its doc comment.

use std::sync::LazyLock;

use backstory_schemas::text::line;
use regex::Regex;
use tree_sitter::Node;

use super::Mask;
use super::extract::text;
use super::language::Language;

const MAX_CHARACTERS: usize = 160;

/// Comments with one of these near their start are legal notices.
const NOTICES: &[&str] = &["copyright", "spdx-", "licensed ", "@license", "(c) ", "all rights reserved", "mit license"];

/// Lines that start so speak to a tool.
const DIRECTIVES: &[&str] = &[
    "@",
    "go:",
    "+build",
    "eslint",
    "prettier-",
    "biome-",
    "tslint:",
    "jshint",
    "global ",
    "<reference",
    "-*-",
    "coding",
    "type:",
    "noqa",
    "pylint:",
    "ruff:",
    "flake8:",
    "mypy:",
    "pyright:",
    "fmt:",
    "nolint",
    "/usr/",
    "/bin/",
    "![",
    "[![",
    "TODO",
    "FIXME",
];

/// Javadoc's and JSDoc's inline tags, of which the text is kept.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\{@[a-z]+ +([^}]*)\}|</?(?:a|b|code|em|i|p|tt)(?: [^>]*)?>").expect("a valid pattern")
});

pub fn of_file(language: Language, root: Node, source: &str, mask: &Mask) -> Option<String> {
    let mut cursor = root.walk();
    let opens = |node: &Node| {
        is_comment(*node)
            || matches!(node.kind(), "hash_bang_line" | "inner_attribute_item")
            || text(*node, source).get(1..).is_some_and(|rest| rest.starts_with("use "))
    };
    let mut paragraphs: Vec<(usize, String)> = Vec::new();
    for node in root.named_children(&mut cursor).take_while(opens).filter(|node| is_comment(*node)) {
        let comment = text(node, source).trim_end();
        if language == Language::Rust && comment.get(2..3) != Some("!") {
            continue;
        }
        let next_row = node.start_position().row + comment.lines().count();
        match paragraphs.last_mut() {
            Some((row, joined)) if *row == node.start_position().row && !comment.starts_with("/*") => {
                *row = next_row;
                joined.extend(["\n", comment]);
            }
            _ => paragraphs.push((next_row, comment.to_owned())),
        }
    }
    docstring(language, root, source)
        .into_iter()
        .chain(paragraphs.iter().map(|(_, comment)| comment.as_str()))
        .find_map(|comment| sentence(comment, mask))
}

pub fn of_class(language: Language, class: Node, source: &str, mask: &Mask) -> Option<String> {
    if language == Language::Python {
        return sentence(docstring(language, class.child_by_field_name("body")?, source)?, mask);
    }
    let wraps = |node: &Node| {
        matches!(node.kind(), "export_statement" | "lexical_declaration" | "ambient_declaration")
            || (node.kind() == "type_declaration" && node.start_position().row == class.start_position().row)
    };
    let mut node = std::iter::successors(Some(class), |node| node.parent().filter(wraps)).last()?;
    let mut comments = Vec::new();
    while let Some(before) = node.prev_named_sibling() {
        let written = text(before, source).trim_end();
        let adjoins = before.start_position().row + written.lines().count() >= node.start_position().row;
        if !adjoins || written.starts_with("//!") || !(is_comment(before) || before.kind() == "attribute_item") {
            break;
        }
        comments.extend(is_comment(before).then_some(written));
        node = before;
    }
    comments.reverse();
    sentence(&comments.join("\n"), mask)
}

fn is_comment(node: Node) -> bool {
    node.kind().ends_with("comment")
}

fn docstring<'a>(language: Language, body: Node, source: &'a str) -> Option<&'a str> {
    let first = body.named_children(&mut body.walk()).find(|node| !is_comment(*node))?;
    let string = first.named_child(0).filter(|node| language == Language::Python && node.kind() == "string")?;
    string.named_child(1).filter(|node| node.kind() == "string_content").map(|content| text(content, source))
}

fn sentence(comment: &str, mask: &Mask) -> Option<String> {
    let opening = backstory_schemas::text::head(comment, 200).to_lowercase();
    if comment.is_empty() || NOTICES.iter().any(|notice| opening.contains(notice)) {
        return None;
    }
    // Masked before it is cut, because part of a secret may no longer look like one.
    let masked = mask(comment);
    let lines = masked.lines().map(|line| {
        let bare = line.trim().trim_end_matches("*/").trim_start_matches(['/', '*', '!', '#']).trim();
        ["@fileoverview ", "@file ", "@description "].iter().find_map(|tag| bare.strip_prefix(tag)).unwrap_or(bare)
    });
    let is_prose =
        |line: &&str| line.contains(char::is_alphabetic) && !DIRECTIVES.iter().any(|start| line.starts_with(start));
    let paragraph = lines.skip_while(|line| !is_prose(line)).take_while(is_prose).collect::<Vec<_>>().join(" ");
    let paragraph = MARKUP.replace_all(&paragraph, "$1");
    let mut ends = paragraph.match_indices(". ").map(|(at, _)| at + 1);
    let end = ends.find(|&end| paragraph[end + 1..].trim_start().starts_with(|c: char| !c.is_lowercase()));
    Some(line(&paragraph[..end.unwrap_or(paragraph.len())], MAX_CHARACTERS)).filter(|sentence| !sentence.is_empty())
}
