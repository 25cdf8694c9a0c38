//! The values of a Kubernetes Secret, whatever their names, in YAML or JSON.

use std::ops::Range;

use lazy_regex::{regex, regex_captures, regex_is_match};

use super::syntax::{self, content, string};
use super::value::is_placeholder;

/// How far from its `kind` a Secret's data is looked for.
const REACH_BYTES: usize = 32 << 10;

pub const ANCHORS: &[&str] =
    &["kind: Secret", "kind: \"Secret\"", "\"kind\": \"Secret\"", "\"kind\":\"Secret\"", "\\\"kind\\\":\\\"Secret"];

pub fn values(text: &str, anchor: Range<usize>) -> Vec<Range<usize>> {
    if text[anchor.end..].starts_with(char::is_alphanumeric) {
        return Vec::new();
    }
    // The data can stand before the kind or after it, but not beyond the marks of another object.
    let bounds = regex!(r#"(?m)---\r?$|apiVersion|\bkind"?: ?"?(?:ConfigMap|Secret)"#);
    let (earlier, later) =
        (syntax::behind(text, anchor.start, REACH_BYTES), syntax::ahead(text, anchor.end, REACH_BYTES));
    let start = anchor.start - earlier.len() + last_bound(earlier);
    // `kubectl` repeats the object, with its own `apiVersion`, in an annotation.
    let is_own = |bound: &regex::Match| bound.as_str() == "apiVersion" && later[..bound.start()].lines().count() <= 2;
    let end =
        anchor.end + bounds.find_iter(later).find(|bound| !is_own(bound)).map_or(later.len(), |bound| bound.start());
    let object = &text[start..end];
    let values = if text[anchor].starts_with("kind") { in_yaml(object) } else { in_json(object) };
    values.into_iter().filter(|value| !is_placeholder(value)).map(|value| syntax::span(text, value)).collect()
}

fn last_bound(earlier: &str) -> usize {
    ["apiVersion", "---\n", "kind:", "\"kind\""].iter().filter_map(|bound| earlier.rfind(bound)).max().unwrap_or(0)
}

fn in_json(object: &str) -> Vec<&str> {
    let maps = regex!(r#""(?:data|stringData)": ?\{(?:"(?:[^"\\]|\\.)*"|[^"}])*"#).find_iter(object);
    let entries = maps.flat_map(|map| regex!(r#""[^"]*": ?"((?:[^"\\]|\\.)*)""#).captures_iter(map.as_str()));
    entries.filter_map(|entry| Some(entry.get(1)?.as_str())).collect()
}

fn in_yaml(object: &str) -> Vec<&str> {
    let (mut values, mut data_indent, mut entry_indent) = (Vec::new(), None, usize::MAX);
    for line in object.lines().map(syntax::without_number).filter(|line| !content(line).is_empty()) {
        let (entry, indent) = (content(line).trim_end(), line.len() - content(line).len());
        if data_indent.is_none_or(|data| indent <= data) {
            data_indent = matches!(entry, "data:" | "stringData:").then_some(indent);
            entry_indent = usize::MAX;
        } else if indent > entry_indent {
            // A file within the Secret keeps its text, for the other rules to look at. Folded base64 does not.
            values.extend(regex_is_match!("^[A-Za-z0-9+/=]{8,}$", entry).then_some(entry));
        } else if let Some((_, value)) = regex_captures!(r"^[A-Za-z0-9_.-]+: *(.*)", entry) {
            entry_indent = indent;
            values.push(string(value).unwrap_or_else(|| value.split(" #").next().unwrap_or(value).trim_end()));
        }
    }
    values
}
