//! The values under a telling heading: in Markdown, in CSV, in what a database prints, and in an `INSERT`.

use std::ops::Range;

use lazy_regex::{regex, regex_find, regex_is_match};

use super::name::{Kind, Name};
use super::syntax::{self, ahead, first_line, string};
use super::value::{Form, is_secret};

/// A cell without its padding, quotes and emphasis.
pub fn cell_value(cell: &str) -> &str {
    let cell = cell.trim();
    string(cell).filter(|inner| inner.len() + 6 >= cell.len()).unwrap_or(cell)
}

pub fn column(text: &str, name: &Name) -> Vec<Range<usize>> {
    let is_padding = |c: char| matches!(c, ' ' | '"' | '`' | '*');
    let before = syntax::line_before(text, name.span.start);
    let left = before.trim_end_matches(is_padding).chars().next_back();
    let right = ahead(text, name.span.end, 80).trim_start_matches(is_padding).chars().next();
    let after = first_line(&text[name.span.end..]);
    let values = match [left, right].into_iter().flatten().find(|c| matches!(c, '|' | '│' | ',' | '\t')) {
        _ if matches!(name.kind, Kind::Doubtful | Kind::Pass) => return Vec::new(),
        Some(separator) => {
            inserted(text, name, before).unwrap_or_else(|| cells_below(text, name, separator, before, after))
        }
        None => words_below(text, name, before, after),
    };
    values
        .into_iter()
        .filter(|value| is_secret(name, value, Form::Loose))
        .map(|value| syntax::span(text, value))
        .collect()
}

/// `before` and `after` are the rest of the heading's line.
fn cells_below<'a>(text: &'a str, name: &Name, separator: char, before: &str, after: &str) -> Vec<&'a str> {
    let is_code = regex_is_match!(r"[=(){};:]", syntax::content(before)) || regex_is_match!(r"[=();]|,$", after);
    if is_code {
        return Vec::new();
    }
    let index = syntax::without_number(before).matches(separator).count();
    let later = after.matches(separator).count();
    let heading = &text[name.span.clone()];
    let mut values = Vec::new();
    for line in text[name.span.end + after.len()..].split('\n').skip(1).map(syntax::without_number) {
        if !line.contains(char::is_alphanumeric) && line.contains(['-', '─', '=']) {
            continue;
        }
        let cells: Vec<&str> = line.split(separator).take(index + later + 16).collect();
        // A table that repeats its heading is read from there.
        if cells.len() <= index + later || cells.len() < 2 || line.contains(heading) {
            break;
        }
        // Separators beyond those of the heading are taken to be within the secret.
        let (first, last) = (cells[index], cells[cells.len() - 1 - later]);
        values.push(cell_value(&text[syntax::span(text, first).start..syntax::span(text, last).end]));
    }
    values
}

/// In columns that spaces align, the words that begin where the heading does.
fn words_below<'a>(text: &'a str, name: &Name, before: &str, after: &str) -> Vec<&'a str> {
    let is_heading = before.ends_with("  ")
        && regex_is_match!("^[A-Za-z][A-Za-z _-]*$", syntax::content(before))
        && regex_is_match!("^(?:  [A-Za-z _-]*)?$", after);
    if !is_heading {
        return Vec::new();
    }
    let (column, heading) = (syntax::without_number(before).len(), &text[name.span.clone()]);
    let lines = text[name.span.end + after.len()..].split('\n').skip(1).map(syntax::without_number);
    let cells = lines.map_while(|line| {
        line.split_at_checked(column).filter(|(left, _)| left.ends_with(' ') && !line.contains(heading))
    });
    cells.filter_map(|(_, rest)| rest.split([' ', '\r']).next()).collect()
}

/// In `INSERT INTO t (a, name) VALUES ('x', 'y')`, the strings that go into the name's column.
fn inserted<'a>(text: &'a str, name: &Name, before: &str) -> Option<Vec<&'a str>> {
    let index = before.rsplit_once('(')?.1.matches(',').count();
    let rest = ahead(text, name.span.end, 4 << 10);
    let head = regex_find!(r#"(?i-u)^[\w\s,"`]*\)\s*values\s*"#, rest)?;
    let (mut values, mut depth, mut position) = (Vec::new(), 0, 0);
    for token in regex!(r"'(?:[^']|'')*'|[(),;]").find_iter(&rest[head.len()..]).map(|token| token.as_str()) {
        match token {
            ";" => break,
            "(" => (depth, position) = (depth + 1, if depth == 0 { 0 } else { position }),
            ")" => depth -= 1,
            "," => position += usize::from(depth == 1),
            _ if position == index && depth > 0 => values.push(&token[1..token.len() - 1]),
            _ => {}
        }
    }
    Some(values)
}
