//! What one edit did to the lines of a file.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::lines::{fnv, is_telling, line_hash};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Line {
    pub hash: u32,
    pub is_telling: bool,
    /// An edit can begin and end in the middle of a line, so its first and last may be only parts of the file's.
    pub may_be_partial: bool,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub path: Box<str>,
    pub added: Box<[Line]>,
    pub removed: Box<[Line]>,
    /// It wrote the whole file, and what that held before is not known.
    pub is_whole: bool,
    /// The [`code_words`] of the removed lines that no added line has.
    pub dropped_words: Box<[u32]>,
}

/// The hashes of the names and numbers in a piece of code.
pub fn code_words(code: &str) -> impl Iterator<Item = u32> {
    let words = code.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty()).map(|word| fnv(word.bytes()))
}

impl Change {
    pub fn new(path: &str, old: &str, new: &str) -> Self {
        let is_whole = old.is_empty();
        let (before, after) = (lines(old, false), lines(new, is_whole));
        let (added, mut removed) = (difference(&after, &before), difference(&before, &after));
        // Settling a merge conflict takes out one of two equal lines, which says nothing of whoever wrote it.
        let left: FxHashSet<u32> = after.iter().map(|(line, _)| line.hash).collect();
        removed.iter_mut().for_each(|(line, _)| line.is_telling &= !left.contains(&line.hash));
        let mut dropped: FxHashSet<u32> = removed.iter().flat_map(|(_, text)| code_words(text)).collect();
        if !dropped.is_empty() {
            for word in added.iter().flat_map(|(_, text)| code_words(text)) {
                dropped.remove(&word);
            }
        }
        let hashed = |lines: Vec<(Line, &str)>| lines.into_iter().map(|(line, _)| line).collect();
        Self {
            path: path.into(),
            added: hashed(added),
            removed: hashed(removed),
            is_whole,
            dropped_words: dropped.into_iter().collect(),
        }
    }
}

fn lines(text: &str, is_whole: bool) -> Vec<(Line, &str)> {
    let last = text.bytes().filter(|byte| *byte == b'\n').count();
    let line = |(number, text)| {
        let may_be_partial = !is_whole && (number == 0 || number == last);
        Some((Line { hash: line_hash(text)?, is_telling: is_telling(text), may_be_partial }, text))
    };
    text.lines().enumerate().filter_map(line).collect()
}

/// Those of `lines` that `others` has fewer of.
fn difference<'a>(lines: &[(Line, &'a str)], others: &[(Line, &str)]) -> Vec<(Line, &'a str)> {
    let mut counts = FxHashMap::<u32, usize>::default();
    others.iter().for_each(|(line, _)| *counts.entry(line.hash).or_default() += 1);
    let mut is_matched = |hash| counts.get_mut(&hash).filter(|left| **left > 0).map(|left| *left -= 1).is_some();
    lines.iter().copied().filter(|(line, _)| !is_matched(line.hash)).collect()
}
