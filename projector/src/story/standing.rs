//! Whether what was said of a turn's work still holds a few turns later.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::change::code_words;
use super::ledger::{Ending, Ledger};
use super::session::Story;
use super::step::Step;
use super::turn::Turn;
use crate::cues::Cue;

/// How many turns after a task's last can still change what is said of it.
pub const REACH: usize = 3;
/// A turn's work stood if this share of the lines that it wrote is left.
const STOOD: f32 = 0.85;

/// Some turns, with what their edits came to.
pub struct Standing<'t, 'a> {
    pub turns: &'t [Turn<'a>],
    pub ledger: Ledger<'a>,
    /// By step, how many of the lines that it wrote are left.
    lines_left: Vec<usize>,
    /// The files that end changed.
    changed: FxHashSet<&'a str>,
    steps: &'a [Step],
}

impl<'t, 'a> Standing<'t, 'a> {
    /// `turns` follow one another in `story`, and there is at least one.
    pub fn new(story: &'a Story, turns: &'t [Turn<'a>]) -> Self {
        let last = &turns[turns.len() - 1];
        let steps = &story.steps[turns[0].start..last.start + last.steps.len()];
        let ledger = Ledger::of(steps);
        let (mut lines_left, mut changed) = (vec![0; steps.len()], FxHashSet::default());
        for net in ledger.nets() {
            net.added.iter().for_each(|(_, step)| lines_left[*step] += 1);
            changed.extend((net.ending == Ending::Changed).then_some(net.path));
        }
        Self { turns, ledger, lines_left, changed, steps }
    }

    /// The steps of the turn with this index, as [`Self::ledger`] counts them.
    pub fn span(&self, turn: usize) -> Range<usize> {
        let start = self.turns[turn].start - self.turns[0].start;
        start..start + self.turns[turn].steps.len()
    }

    /// Whether a turn changed files, most of what it left was still there at the end, and nobody said that it was wrong.
    pub fn stood(&self, turn: usize) -> bool {
        let mut edited = self.turns[turn].steps.iter().flat_map(Step::edited);
        edited.any(|path| self.changed.contains(path))
            && self.is_mostly_left(self.span(turn))
            && !self.is_disputed(turn)
    }

    /// Whether later edits wrote over any of the lines that a turn left.
    pub fn was_reworked(&self, turn: usize) -> bool {
        self.lines_left(self.span(turn)) < lines_written(self.turns[turn].steps)
    }

    /// The steps between the commit before and the one made at `step`.
    fn leading_to_commit(&self, step: usize) -> Range<usize> {
        let earlier = self.ledger.commits.iter().filter(|commit| commit.stands && commit.step < step);
        earlier.map(|commit| commit.step + 1).max().unwrap_or(0)..step
    }

    /// Whether most of what was written for the commit made at `step` is left.
    pub fn commit_stood(&self, step: usize) -> bool {
        self.is_mostly_left(self.leading_to_commit(step))
    }

    /// How many of the lines that were written for the commit made at `step` are left.
    pub fn lines_committed(&self, step: usize) -> usize {
        self.lines_left(self.leading_to_commit(step))
    }

    /// How many of the lines that these steps wrote are left.
    pub fn lines_left(&self, steps: Range<usize>) -> usize {
        self.lines_left[steps].iter().sum()
    }

    fn is_mostly_left(&self, span: Range<usize>) -> bool {
        self.lines_left(span.clone()) as f32 >= STOOD * lines_written(&self.steps[span]) as f32
    }

    /// Whether the user's next words say that a turn did not help, or the agent soon took back what it had said.
    pub fn is_disputed(&self, turn: usize) -> bool {
        let later = self.turns[turn + 1..].iter().take(REACH);
        later.clone().take(2).any(Turn::complains)
            || later.flat_map(|turn| turn.steps).filter_map(Step::reply).any(|reply| Cue::Retraction.matches(reply))
    }

    /// Whether an edit after the step `said_at` took out a name or a value that `text` quotes as code.
    pub fn outdates(&self, text: &str, said_at: usize) -> bool {
        let quoted: FxHashSet<u32> = text.split('`').skip(1).step_by(2).flat_map(code_words).collect();
        let mut later = self.steps[said_at..].iter().flat_map(Step::changes);
        !quoted.is_empty() && later.any(|change| change.dropped_words.iter().any(|word| quoted.contains(word)))
    }
}

/// How many new lines some steps left, as it was when they ended.
fn lines_written(steps: &[Step]) -> usize {
    Ledger::of(steps).nets().iter().map(|net| net.added.len()).sum()
}
