//! Search by a regular expression: every different line that matches, at the last time that it stood anywhere.

use std::collections::hash_map::Entry;

use anyhow::{Context, Result};
use backstory_ingest::log::Snapshot;
use backstory_projector::text::{Doc, Role, View, indexed, line_number};
use backstory_schemas::event::{Body, Effect, Event};
use backstory_schemas::search::{Found, Hit};
use backstory_schemas::text::{file_name, inert};
use backstory_schemas::{Id, Time, hash};
use rayon::prelude::*;
use regex::{Regex, RegexBuilder};
use regex_syntax::hir::literal::Extractor;
use rustc_hash::{FxHashMap, FxHashSet};

use super::scope::Scope;
use crate::Memory;
use crate::texts::events_of;

const LINES_ON_SCREEN: usize = 25;
/// How much of a line is shown, and how much of that comes before the match.
const LINE_BYTES: usize = 170;
const LEAD_BYTES: usize = 60;

struct Pattern {
    regex: Regex,
    /// What a row's JSON must match if its text does. Most rows then need not be parsed.
    sieve: Option<Regex>,
}

impl Pattern {
    /// Letter case counts only if the pattern has a capital, as with ripgrep's `--smart-case`.
    fn new(source: &str) -> Result<Self> {
        let is_capital = |(at, c): (usize, char)| c.is_uppercase() && !source[..at].ends_with('\\');
        let regex = RegexBuilder::new(source)
            .case_insensitive(!source.char_indices().any(is_capital))
            .multi_line(true)
            .crlf(true)
            .build()
            .context("the query is not a regular expression: put \\ before a literal ( [ { + * ? or |")?;
        Ok(Self { regex, sieve: Self::sieve(source) })
    }

    /// Every match starts with one of some literals. Of each, the longest stretch that JSON never escapes is looked for.
    fn sieve(source: &str) -> Option<Regex> {
        let starts = Extractor::new().extract(&regex_syntax::parse(source).ok()?);
        let longest_plain = |literal: &[u8]| {
            let stretches = literal.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
            String::from_utf8(stretches.max_by_key(|stretch| stretch.len())?.into()).ok().filter(|it| !it.is_empty())
        };
        let plain: Vec<String> =
            starts.literals()?.iter().map(|it| longest_plain(it.as_bytes())).collect::<Option<_>>()?;
        Regex::new(&format!("(?i-u){}", plain.join("|"))).ok()
    }

    /// Each matching line of `text` with where it starts, cut down to the part around its first match.
    fn lines<'a>(&'a self, text: &'a str, role: Role) -> impl Iterator<Item = (usize, &'a str, String)> {
        let mut start = 0;
        text.split_inclusive('\n').filter_map(move |whole| {
            let at = start;
            start += whole.len();
            let line =
                whole[if role == Role::Listing { line_number(whole) } else { 0 }..].trim_end_matches(['\n', '\r']);
            let found = self.regex.find(line).filter(|_| !line.trim().is_empty())?;
            let lead = LEAD_BYTES.max(LINE_BYTES.saturating_sub(line.len() - found.start()));
            let from = line.ceil_char_boundary(found.start().saturating_sub(lead));
            let to = line.floor_char_boundary((from + LINE_BYTES).max(found.end().min(from + 2 * LINE_BYTES)));
            let ellipsis = |left_out: &str| if left_out.trim().is_empty() { "" } else { "…" };
            let shown = format!("{}{}{}", ellipsis(&line[..from]), inert(line[from..to].trim()), ellipsis(&line[to..]));
            Some((at + from, line.trim(), shown))
        })
    }
}

struct Line {
    doc: Doc,
    /// Its place among all lines: the block's time and id, and where it starts in the block.
    place: (Time, Id, usize),
    text: String,
    /// What an edit did with it, and to which file.
    change: Option<String>,
    repeats: usize,
}

/// The lines of one block. Those of an edit say whether they came or went.
fn lines_of(view: &View, doc: Doc, event: &Event, text: &str, pattern: &Pattern) -> Vec<Line> {
    let effects = if let Body::ToolCall(call) = &event.body { &call.effects[..] } else { &[] };
    let mut changes = FxHashMap::<&str, (char, &str)>::default();
    for effect in effects {
        let Effect::Edit { path, old, new } = effect else { continue };
        let before: FxHashSet<&str> = old.lines().map(str::trim).collect();
        changes.extend(before.iter().map(|line| (*line, ('-', file_name(path)))));
        let after = new.lines().map(str::trim);
        changes.extend(after.map(|line| (line, (if before.contains(line) { '=' } else { '+' }, file_name(path)))));
    }
    let line = |(at, whole, text): (usize, &str, String)| {
        let change = changes.get(whole).filter(|(sign, _)| *sign != '=').map(|(sign, file)| format!("{sign} {file}"));
        Line { doc, place: (view.time(doc), view.id(doc), at), text, change, repeats: 1 }
    };
    pattern.lines(text, view.block(doc).role).map(line).collect()
}

/// `docs` are all in one frame.
fn lines_in_frame(view: &View, log: &Snapshot, docs: &[Doc], pattern: &Pattern) -> Vec<Line> {
    let Some(frame) = log.frame(view.address(docs[0]).frame()) else { return Vec::new() };
    let mut lines = Vec::new();
    for of_row in docs.chunk_by(|a, b| view.address(*a) == view.address(*b)) {
        let number = view.address(of_row[0]).row();
        if frame.row(number).is_none_or(|row| pattern.sieve.as_ref().is_some_and(|sieve| !sieve.is_match(row.json))) {
            continue;
        }
        for event in events_of(&frame, number) {
            let Some(block) = indexed(&frame.origin, &event) else { continue };
            if let Some(&doc) = of_row.iter().find(|doc| view.id(**doc) == block.id) {
                lines.extend(lines_of(view, doc, &event, &block.text, pattern));
            }
        }
    }
    lines
}

/// The different lines so far. Only the latest `most` are kept whole, since a pattern may match every line there is.
struct Latest {
    most: usize,
    lines: FxHashMap<u64, Line>,
    /// How often each line has been met.
    repeats: FxHashMap<u64, usize>,
}

impl Latest {
    fn add(&mut self, line: Line) {
        let key = hash([&line.text, line.change.as_deref().unwrap_or_default()]);
        *self.repeats.entry(key).or_default() += 1;
        match self.lines.entry(key) {
            Entry::Occupied(known) if known.get().place > line.place => {}
            entry => drop(entry.insert_entry(line)),
        }
        if self.lines.len() > self.most.saturating_mul(2).saturating_add(1000) {
            let mut places: Vec<_> = self.lines.values().map(|line| line.place).collect();
            let earliest = *places.select_nth_unstable_by(self.most, |a, b| b.cmp(a)).1;
            self.lines.retain(|_, line| line.place >= earliest);
        }
    }

    /// Latest first.
    fn into_lines(self) -> Vec<Line> {
        let counted = self.lines.into_iter().map(|(key, line)| Line { repeats: self.repeats[&key], ..line });
        let mut lines: Vec<Line> = counted.collect();
        lines.sort_unstable_by_key(|line| std::cmp::Reverse(line.place));
        lines
    }
}

pub fn search(memory: &Memory, view: &View, scope: &Scope) -> Result<Found> {
    let (search, log) = (scope.search, memory.log.snapshot());
    let pattern = Pattern::new(&search.query)?;
    let mut owners = FxHashSet::default();
    view.each_total(|owner| scope.has_owner(owner), |owner, _| _ = owners.insert(owner));
    let blocks = owners.into_iter().flat_map(|owner| view.blocks_of(owner));
    let mut docs: Vec<Doc> =
        blocks.filter(|(doc, block)| scope.has(block.owner, block.kind, || view.time(*doc))).map(|it| it.0).collect();
    docs.sort_by_cached_key(|doc| view.address(*doc).0);

    let limit = if search.limit == 0 { LINES_ON_SCREEN } else { search.limit };
    let most = search.offset.saturating_add(limit);
    let latest = parking_lot::Mutex::new(Latest { most, lines: FxHashMap::default(), repeats: FxHashMap::default() });
    docs.par_chunk_by(|a, b| view.address(*a).frame() == view.address(*b).frame()).for_each(|docs| {
        let lines = lines_in_frame(view, &log, docs, &pattern);
        let mut latest = latest.lock();
        lines.into_iter().for_each(|line| latest.add(line));
    });
    let latest = latest.into_inner();
    let total = latest.repeats.len();

    let hit = |line: Line| {
        let (time, id, at) = line.place;
        let hit = memory.hit_on(id, time, view.block(line.doc))?;
        let matched = pattern.regex.find_iter(&line.text).filter(|found| !found.is_empty());
        Ok(Hit {
            highlights: matched.map(|found| (found.start(), found.end())).collect(),
            text: line.text,
            at,
            score: 1.0,
            label: line.change.unwrap_or_else(|| hit.label.clone()),
            repeats: Some(line.repeats),
            ..hit
        })
    };
    let hits = latest.into_lines().into_iter().skip(search.offset).take(limit).rev().map(hit).collect::<Result<_>>()?;
    Ok(Found { hits, more: total > most, total: Some(total), ..Found::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sieve_passes_every_row_whose_text_matches() {
        for (source, text) in [
            (r#"say "hi"\s+twice"#, "SAY \"hi\" twice"),
            (r"max_?retries|backoff\(", "Backoff(3)"),
            (r"(a|\d+)\tb", "12\tb"),
            (r"C:\\Users", r"C:\Users"),
            (r"ข้อมูล|x?", "ข้อมูล"),
            (r"^\w+ = 5", "limit = 5"),
        ] {
            let (pattern, row) = (Pattern::new(source).unwrap(), serde_json::to_string(text).unwrap());
            assert_eq!(pattern.lines(text, Role::Reply).count(), 1, "{source}");
            assert!(pattern.sieve.is_none_or(|sieve| sieve.is_match(&row)), "{source}");
        }
        assert!(!Pattern::new("retries|backoff").unwrap().sieve.unwrap().is_match("other"));
    }
}
