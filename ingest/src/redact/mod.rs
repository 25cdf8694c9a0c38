//! Masking secrets. The log accepts only [`Masked`] rows, and only this crate can make one.
//!
//! [`scan`] finds the anchors of the [`rules`] in one pass. Some secrets have a form of their own. The others are
//! known by a telling [`name`] and the [`value`] that the surrounding syntax gives it ([`named`]), and are then masked
//! wherever their session [`repeats`] them.

mod command;
mod json;
mod kubernetes;
mod login;
mod name;
mod named;
mod pem;
mod repeats;
mod rules;
mod scan;
mod seen;
mod syntax;
mod table;
mod tags;
#[cfg(test)]
mod tests;
mod value;
mod view;

use std::borrow::Cow;

use anyhow::{Context, Result};
use regex::Regex;

pub use self::json::{Field, Fields, Masked, Trim};
pub(crate) use self::repeats::{Repeats, mask_ranges};
use self::scan::Find;

/// Raise it when masking finds more than it did. Every log is then masked again, once, and that cannot be undone.
pub const MASKING_VERSION: u32 = 2;

/// Opens every mask, so that masking twice changes nothing.
pub const MASK: &str = "[masked:";

/// The default masks the built-in kinds of secret.
#[derive(Default)]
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

    /// For text that is shown or sent, and may be the user's: a `<private>` that nothing closes hides the rest.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        replace(text, self.find(text).into_iter().chain(unclosed_private(text)).collect())
    }

    fn find(&self, text: &str) -> Vec<Find> {
        let mut finds = scan::find(text);
        for found in self.patterns.iter().flat_map(|pattern| pattern.captures_iter(text)) {
            let secret = found.get(1).or(found.get(0)).filter(|secret| !secret.is_empty());
            finds.extend(secret.map(|secret| Find::by_context(text, secret.range(), "pattern")));
        }
        finds
    }
}

fn unclosed_private(text: &str) -> Option<Find> {
    let start = tags::private(text).1?;
    Some(Find { range: start..text.len(), kind: rules::PRIVATE, distinctive: None })
}

fn replace(text: &str, mut finds: Vec<Find>) -> Cow<'_, str> {
    if finds.is_empty() {
        return text.into();
    }
    finds.sort_by_key(|find| find.range.start);
    let (mut masked, mut done) = (String::with_capacity(text.len()), 0);
    for Find { range, kind, .. } in finds {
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
