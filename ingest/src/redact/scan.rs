//! Finding the secrets in a text. One pass finds the anchors of all rules, and each rule looks only where its anchor is.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use regex::bytes::{Regex, RegexBuilder};

use super::name::Name;
use super::rules::{How, RULES, Rule};
use super::view::{self, View};
use super::{MASK, named, seen, syntax, value};
use crate::phrases::Phrases;

/// No rule finds anything in a shorter text.
const MIN_TEXT_BYTES: usize = 9;
/// How many layers of escapes are looked through.
const MAX_LAYERS: usize = 3;
/// An escape this close after an anchor may hide its value.
const ESCAPE_REACH_BYTES: usize = 120;
/// How much is unescaped at once before and after an anchor.
const UNESCAPED_BEFORE_BYTES: usize = 1 << 10;
const UNESCAPED_AFTER_BYTES: usize = 4 << 10;

/// A stretch of text to replace.
pub struct Find {
    pub range: Range<usize>,
    pub kind: &'static str,
    /// The secret without escapes, if it is distinctive and only its context gave it away.
    pub distinctive: Option<String>,
}

impl Find {
    pub fn by_context(text: &str, range: Range<usize>, kind: &'static str) -> Self {
        let secret = &text[range.clone()];
        Self { range, kind, distinctive: value::is_distinctive(secret).then(|| secret.to_owned()) }
    }
}

struct Scanner {
    anchors: Phrases,
    rule_of_anchor: Vec<usize>,
    /// Compiled when an anchor first occurs, since most never do.
    patterns: Vec<OnceLock<Regex>>,
}

static SCANNER: LazyLock<Scanner> = LazyLock::new(|| {
    let numbered = RULES.iter().enumerate().flat_map(|(index, rule)| rule.anchors.iter().map(move |a| (index, *a)));
    let (rule_of_anchor, anchors): (Vec<usize>, Vec<&str>) = numbered.unzip();
    Scanner {
        anchors: Phrases::new(&anchors),
        rule_of_anchor,
        patterns: RULES.iter().map(|_| OnceLock::new()).collect(),
    }
});

pub fn find(text: &str) -> Vec<Find> {
    if text.len() < MIN_TEXT_BYTES { Vec::new() } else { seen::unless_clean(text, || find_through(text, MAX_LAYERS)) }
}

/// The telling name that `text` is, if it is one.
pub fn as_name(text: &str) -> Option<Name> {
    let anchors = SCANNER.anchors.find_iter(text);
    let anchors = anchors.filter(|anchor| matches!(RULES[SCANNER.rule_of_anchor[anchor.pattern()]].how, How::Name));
    anchors.filter_map(|anchor| Name::around(text, anchor.range())).find(|name| name.span.end == text.len())
}

fn find_through(text: &str, layers: usize) -> Vec<Find> {
    if view::has_colours(text) {
        return find_in_view(&View::without_colours(text), 0, layers);
    }
    let (mut finds, scanner) = (Vec::<Find>::new(), &*SCANNER);
    let (mut unescaped_until, mut done_whole) = (0, Vec::new());
    for anchor in scanner.anchors.find_iter(text) {
        let (index, at) = (scanner.rule_of_anchor[anchor.pattern()], anchor.range());
        let rule = &RULES[index];
        let is_within_last = finds.last().is_some_and(|find| find.range.contains(&at.start));
        let secrets = match rule.how {
            How::Whole(_) if done_whole.contains(&index) => continue,
            How::Whole(find) => {
                done_whole.push(index);
                find(text)
            }
            _ if is_within_last => continue,
            How::Name => {
                let Some(name) = Name::around(text, at.clone()) else { continue };
                // The masks themselves name secrets.
                if text[..name.span.start].ends_with(MASK) {
                    continue;
                }
                named::find(text, &name)
            }
            _ if text.as_bytes()[at.start].is_ascii_alphabetic() && !starts_word(&text.as_bytes()[..at.start]) => {
                continue;
            }
            How::One(find) => Vec::from_iter(find(text, at.clone())),
            How::Many(find) => find(text, at.clone()),
            How::Pattern(pattern) => Vec::from_iter(scanner.match_at(index, pattern, text, at.start)),
        };
        let is_hidden = || view::has_escapes(syntax::ahead(text, at.start, ESCAPE_REACH_BYTES));
        let is_link = &text[at.clone()] == "://";
        if rule.by_context && !is_link && layers > 0 && at.end + UNESCAPED_BEFORE_BYTES > unescaped_until && is_hidden()
        {
            let start = at.start - syntax::behind(text, at.start, UNESCAPED_BEFORE_BYTES).len();
            let end = text.floor_char_boundary(at.end + UNESCAPED_AFTER_BYTES);
            finds.extend(find_in_view(&View::unescaped(&text[start..end]), start, layers - 1));
            unescaped_until = if end == text.len() { usize::MAX } else { end };
        }
        finds.extend(secrets.into_iter().filter_map(|range| found(text, range, rule)));
    }
    finds
}

fn found(text: &str, range: Range<usize>, rule: &Rule) -> Option<Find> {
    let secret = text.get(range.clone())?;
    let is_mask = secret.starts_with(MASK) && secret.find(']').is_none_or(|end| end + 1 == secret.len());
    match rule.by_context {
        _ if is_mask || secret.is_empty() => None,
        true if matches!(rule.how, How::Pattern(_)) && value::is_placeholder(secret) => None,
        true => Some(Find::by_context(text, range, rule.kind)),
        false => Some(Find { range, kind: rule.kind, distinctive: None }),
    }
}

/// `view` is of the text from `offset` on.
fn find_in_view(view: &View, offset: usize, layers: usize) -> Vec<Find> {
    let mut finds = find_through(&view.text, layers);
    for find in &mut finds {
        let source = view.source_of(find.range.clone());
        find.range = offset + source.start..offset + source.end;
    }
    finds
}

impl Scanner {
    fn match_at(&self, rule: usize, pattern: &str, text: &str, at: usize) -> Option<Range<usize>> {
        // Unicode classes would make the patterns a hundred times slower to compile.
        let compile = || RegexBuilder::new(&format!("^(?:{pattern})")).unicode(false).build();
        let pattern = self.patterns[rule].get_or_init(|| compile().expect("a built-in pattern is valid"));
        let rest = &text.as_bytes()[at..];
        let secret = pattern.is_match(rest).then(|| pattern.captures(rest))??.iter().flatten().last()?;
        Some(at + secret.start()..at + secret.end())
    }
}

/// Output is often itself escaped, so `\n`, `%20` and the end of an escaped colour code are gaps too.
fn starts_word(before: &[u8]) -> bool {
    match before {
        [.., b'\\', b'n' | b't' | b'r'] | [.., b'%', _, _] | [.., b'0'..=b'9' | b'[', b'm'] | [] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}
