//! Which past task is worth an interruption: one with a note on the very lines that are being changed, or on the very
//! thing that is being thought through.

use backstory_projector::lines::line_hash;
use backstory_projector::story::prose::{pattern, sentences};
use backstory_projector::story::quotes;
use backstory_projector::words::{self, Term};
use backstory_schemas::text::line;
use rustc_hash::FxHashSet;

use crate::recall::item::{Item, quote};
use crate::recall::past::{Bearing, Card, Past};
use crate::recall::policy::Policy;
use crate::recall::state::State;

/// What a note gains by coming from the task that wrote the lines at hand.
const SAME_LINES: f32 = 0.15;
/// Thinking goes over much that it never acts on.
const MERE_THOUGHT: f32 = 0.9;
/// Among this few tasks, one that changed the same file or is on the same subject is likely to matter, note or no note.
const SHORT_HISTORY: usize = 8;
/// A task with at most this many terms is about one thing.
const SMALL_TASK: usize = 100;
/// The score of a task that is likely to matter.
const LIKELY: f32 = 0.66;
/// The notes of this many of the closest tasks are compared with the thinking.
const COMPARED: usize = 12;
/// A note must be matched within this many neighbouring sentences of thinking.
const PASSAGE: usize = 4;
/// The agent already has a note if the request holds this share of its words.
const TOLD: f32 = 0.7;

/// Whether a note gives a cause or a reason that was settled, rather than a step on the way or an entry in a list.
fn is_settled(note: &str) -> bool {
    let unsettled = pattern!(
        r"(?ix-u)\b(?:issue|problem|bug)(?:\ is\b|:)|_test\b|^`[[:graph:]]+`\ (?:-|(?u:—))|^the\ (?:function|code|change)\b
          |\b(?:we|tests?|lines?\ [0-9]+|needs?\ to|should|looking|already|still|missing|would|could|i\ can't|fails|failing|i\ see|current|cleanest|simplest|simple\ fix)\b
          |^(?:before|after|updated?|fix(?:ed)?|add(?:ed)?|uses?|change|i'll|now|actually|similarly|root\ cause\ fix)\b"
    );
    let reasons = pattern!(
        r"(?i-u)\b(?:because|since|so|to (?:avoid|prevent|keep)|otherwise|which|cause[ds]?|must|requires|(?:bug|problem|issue) was|doesn't|don't|won't|can't)\b"
    );
    !unsettled.is_match(note) && reasons.is_match(note) && quotes::stands_alone(note)
}

/// The identifiers of several parts in `text`, each as a whole.
fn identifiers(text: &str) -> Vec<Term> {
    let mut found = Vec::new();
    words::each_word_with_terms(text, |_, terms| found.extend(terms.first().filter(|_| terms.len() > 1)));
    found.sort_unstable();
    found.dedup();
    found
}

/// The lines that an edit takes out or alters, each with its hash. A brace or an `else` could be anybody's.
pub(super) fn displaced<'a>(old: &'a str, new: &str) -> Vec<(u32, &'a str)> {
    let kept: FxHashSet<u32> = new.lines().filter_map(line_hash).collect();
    let lines = old.lines().filter(|line| line.trim().len() >= 16).filter_map(|line| Some((line_hash(line)?, line)));
    lines.filter(|(hash, _)| !kept.contains(hash)).collect()
}

impl Policy<'_> {
    /// From 0 to 1, how surely a note with the sorted `terms` is about a text with the sorted terms `at_hand`. They must
    /// share much of the note, and more of it if they share no rare identifier, or the request is about something else.
    pub(super) fn closeness(&self, state: &State, note: &str, terms: &[Term], at_hand: &[Term]) -> f32 {
        let shared = self.past.overlap(terms, at_hand);
        if shared < 1.0 || words::coverage(terms, &state.request) >= TOLD {
            return 0.0;
        }
        let share = shared / self.past.overlap(terms, terms);
        let named = self.past.overlap(&identifiers(note), at_hand);
        let asked = self.past.overlap(terms, &state.request);
        (0.46 * share + 0.06 * shared.min(5.0) + 0.15 * named.min(1.5) + 0.06 * asked.min(2.0)).min(0.87)
    }

    /// The task's closest settled note, with its score, if that reaches the threshold.
    fn noted(&self, card: &Card, score: impl Fn(&str, &[Term]) -> f32) -> Option<(f32, Option<String>)> {
        let scored = card.notes.iter().map(|(note, terms)| (score(note, terms), note));
        let close = scored.filter(|(score, note)| *score >= self.settings.threshold && is_settled(note));
        let (score, note) = close.max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some((score, Some(format!("Noted: {}", quote(note, 340)))))
    }

    /// In a short history, the gist of a task that `is_likely` to matter.
    fn likely(&self, card: &Card, at_hand: &[Term], is_likely: bool) -> Option<(f32, Option<String>)> {
        let counts = is_likely && self.past.cards.len() <= SHORT_HISTORY && LIKELY >= self.settings.threshold;
        counts.then(|| (LIKELY, self.gist(card, at_hand)))
    }

    /// The task's note on those of the `displaced` lines that it wrote. While they stand, so does their reason.
    fn on_its_lines(
        &self,
        state: &State,
        card: &Card,
        file: &str,
        displaced: &[(u32, &str)],
    ) -> Option<(f32, Option<String>)> {
        let note_on = |lines: &mut dyn Iterator<Item = &(u32, &str)>| {
            let at_hand = words::term_set(&lines.map(|(_, line)| *line).collect::<Vec<_>>().join("\n"));
            self.noted(card, |note, terms| (self.closeness(state, note, terms, &at_hand) + SAME_LINES).min(0.9))
        };
        // No part is closer than the whole, which spares most tasks the look at their edits.
        note_on(&mut displaced.iter())?;
        let written = self.world.lines_written(&card.stored, file);
        note_on(&mut displaced.iter().filter(|(hash, _)| written.contains(hash)))
    }

    /// Of the tasks that changed `file`, the one that bears most on an edit with the terms `edit`.
    pub(super) fn task_for_file(
        &self,
        state: &State,
        file: &str,
        edit: &[Term],
        displaced: &[(u32, &str)],
    ) -> Option<Item> {
        let place = |card: &Card| card.stored.task.files.iter().position(|changed| changed == file);
        let known = self.past.cards.iter().filter(|card| self.is_news(state, card));
        let cards: Vec<(&Card, usize)> = known.filter_map(|card| Some((&**card, place(card)?))).collect();
        let finished = cards.iter().rev().filter(|(card, _)| self.is_knowledge(state, card));
        let told = finished.filter_map(|&(card, at)| {
            let is_its_own = cards.len() == 1 && at < 3 && card.stored.task.files.len() <= 6;
            let noted = self
                .on_its_lines(state, card, file, displaced)
                .map(|noted| (noted, "wrote the lines being changed in"));
            Some((noted.or_else(|| Some((self.likely(card, edit, is_its_own)?, "changed")))?, card, at))
        });
        let (((score, note), did), card, at) = told.max_by(|a, b| a.0.0.0.total_cmp(&b.0.0.0))?;
        let is_stale = self.world.stale(&card.stored, at + 1).iter().any(|stale| stale.file == file);
        let since = if is_stale { ", which has changed since" } else { "" };
        let details: Vec<String> = [format!("It {did} {}{since}.", line(file, 200))].into_iter().chain(note).collect();
        Some(Item::task(&card.stored.task, &details, score, format!("it {did} {file}")))
    }

    /// The tasks that thought through what `thinking` does.
    pub(super) fn tasks_for_thinking(&self, state: &State, thinking: &str) -> Vec<Item> {
        let terms = Past::terms(thinking);
        let parts: Vec<&str> = thinking.lines().flat_map(sentences).collect();
        let passages: Vec<Vec<Term>> =
            parts.windows(parts.len().clamp(1, PASSAGE)).map(|passage| words::term_set(&passage.join(" "))).collect();
        let in_a_passage = |note: &str, noted: &[Term]| {
            // No passage is closer than the whole, which rules out most notes at little cost.
            let whole = self.closeness(state, note, noted, &terms);
            let compared = passages.iter().filter(|_| whole >= self.settings.threshold);
            compared.map(|passage| self.closeness(state, note, noted, passage)).fold(0.0, f32::max) * MERE_THOUGHT
        };
        let item = |Bearing { card, shared, share, .. }| {
            // A big task shares some words with any thought, and its gist is likely to be of something else.
            let title = words::term_set(&card.stored.task.title);
            let of_title = self.past.overlap(&title, &terms);
            let is_close = (shared >= 3.0 && share >= 0.45 && of_title > 0.0)
                || (of_title >= 1.5 && of_title >= 0.6 * self.past.overlap(&title, &title));
            let has_gist = !card.notes.is_empty() || !card.stored.task.files.is_empty();
            let same_subject = is_close && has_gist && card.stored.terms.len() <= SMALL_TASK;
            let (score, note) = self.noted(card, in_a_passage).or_else(|| self.likely(card, &terms, same_subject))?;
            let details: Vec<String> = note.into_iter().chain(self.files_sentence(card, 2)).collect();
            Some(Item::task(&card.stored.task, &details, score, "it bears on the latest thinking".into()))
        };
        // What this session did before a compaction is in its summary.
        let is_usable = |card: &Card| self.is_knowledge(state, card) && card.stored.task.session != self.session;
        let bearings = self.past.bearing_on(&terms, is_usable);
        bearings.into_iter().take(COMPARED).filter_map(item).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_settled_reason_is_worth_an_interruption() {
        for (note, expected) in [
            ("`Ledger::post` takes the tenant as an argument, because jobs have no request to read it from.", true),
            ("The bug was that `expiresAt` was compared in local time, so tokens died early.", true),
            ("`Ledger::post` now takes the tenant instead of reading it from the request.", false),
            ("The issue is that `expiresAt` is empty by the time that it is read.", false),
            ("Now update `ledger.rs` to call `post_all`, so that the rows are written together.", false),
        ] {
            assert_eq!(is_settled(note), expected, "{note}");
        }
    }
}
