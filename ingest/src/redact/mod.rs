//! Masking secrets. The log accepts only [`Masked`] rows, and only this module can make one.

mod assignment;
mod json;
mod rules;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Context, Result};
use backstory_schemas::{MARKER, MARKER_END};
use regex::Regex;

pub use json::{Field, Fields, Masked, Trim};

/// Opens every mask, so that masking twice changes nothing.
pub const MASK: &str = "[masked:";

/// A stretch of text to replace, and what kind of thing it was.
type Find = (Range<usize>, &'static str);

pub struct Redactor {
    patterns: Vec<Regex>,
}

impl Redactor {
    /// Masks the built-in kinds of secret, and the user's `patterns`.
    pub fn new(patterns: &[String]) -> Result<Self> {
        let compile = |pattern: &String| {
            Regex::new(pattern).with_context(|| format!("privacy.patterns has a bad pattern, {pattern:?}"))
        };
        Ok(Self { patterns: patterns.iter().map(compile).collect::<Result<_>>()? })
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut finds = rules::find(text);
        for found in self.patterns.iter().flat_map(|pattern| pattern.captures_iter(text)) {
            let secret = found.get(1).or(found.get(0)).filter(|secret| !secret.is_empty());
            finds.extend(secret.map(|secret| (secret.range(), "pattern")));
        }
        if finds.is_empty() {
            return text.into();
        }
        finds.sort_by_key(|(range, _)| range.start);
        let (mut masked, mut done) = (String::with_capacity(text.len()), 0);
        for (range, kind) in finds {
            if range.start >= done {
                masked.push_str(&text[done..range.start]);
                if kind != rules::OWN_OUTPUT {
                    masked.extend([MASK, kind, "]"]);
                }
            }
            done = done.max(range.end);
        }
        (masked + &text[done..]).into()
    }
}

/// What backstory said, from its marker at `start`. It is not stored again: that copy would outlive `forget`.
fn own_output(text: &str, start: usize) -> Option<Range<usize>> {
    let rest = text[start..].strip_prefix(MARKER)?;
    let length = rest.find(MARKER_END).filter(|&length| rest[..length].ends_with('\n'))?;
    Some(start..start + MARKER.len() + length + MARKER_END.len())
}

/// From the `<private>` at `start` to its closing tag. An unclosed tag hides the rest.
fn private(text: &str, start: usize) -> Range<usize> {
    let mut depth = 0;
    for (at, _) in text[start..].match_indices('<') {
        let opens = |tag: &str| text[start + at..].get(..tag.len()).is_some_and(|head| head.eq_ignore_ascii_case(tag));
        depth += i32::from(opens("<private>")) - i32::from(opens("</private>"));
        if depth == 0 {
            return start..start + at + "</private>".len();
        }
    }
    start..text.len()
}
