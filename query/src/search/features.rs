//! The evidence that a passage answers a query, and the one scorer that weighs it.
//!
//! The weights are in `weights.tsv`, which `tests/bench/fit_search.py` writes.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use backstory_schemas::words;

words! {
    /// Each is from 0 to about 1.
    pub enum Feature {
        /// The passage's own BM25.
        Words = "words",
        /// The share of the query that it has.
        Coverage = "coverage",
        /// The same for a query of keywords, all of which a hit is expected to have.
        Keywords = "keywords",
        /// The same, together with its heading and the passage before it.
        CoverageAround = "coverage_around",
        CoverageBefore = "coverage_before",
        CoverageAfter = "coverage_after",
        CoverageOfHeading = "coverage_of_heading",
        /// Words that stand side by side as they do in the query.
        Pairs = "pairs",
        /// It shares further words with the other good passages, as statements of one answer do.
        Agreement = "agreement",

        BlockWords = "block_words",
        PromptWords = "prompt_words",
        TurnWords = "turn_words",
        TurnCoverage = "turn_coverage",
        SessionWords = "session_words",
        /// The same in a session without tool calls, which has no conclusions to tell from attempts.
        TalkWords = "talk_words",
        BlockMeaning = "block_meaning",
        TurnMeaning = "turn_meaning",
        SessionMeaning = "session_meaning",
        /// It lies in the block's window that is nearest to the query.
        InWindow = "in_window",

        /// How far into its block it is, and how long that is.
        Depth = "depth",
        BlockLength = "block_length",
        Short = "short",
        Asks = "asks",
        Announces = "announces",
        /// It has identifiers, paths or options.
        Names = "names",
        /// One of them is made of words of the query.
        NameMatches = "name_matches",
        /// The question asks for a name, a reason, a command or a state, and the passage seems to give one.
        GivesName = "gives_name",
        GivesMatchingName = "gives_matching_name",
        GivesReason = "gives_reason",
        GivesCommand = "gives_command",
        GivesChange = "gives_change",

        /// How many of the best blocks are no later than it.
        Late = "late",
        LateForState = "late_for_state",
        Period = "period",
        /// What its task changed was undone, replaced or reverted.
        Reversed = "reversed",
        ProgramRun = "program_run",
        Delegated = "delegated",

        Prompt = "prompt",
        ClosingReply = "closing_reply",
        Thinking = "thinking",
        Plan = "plan",
        Summary = "summary",
        Commit = "commit",
        Command = "command",
        Edit = "edit",
        Output = "output",
    }
}

const COUNT: usize = Feature::ALL.len();

#[derive(Clone)]
pub struct Features([f32; COUNT]);

impl Default for Features {
    fn default() -> Self {
        Self([0.0; COUNT])
    }
}

/// A column of `weights.tsv`.
#[derive(Clone, Copy)]
pub enum Weighing {
    Words,
    WithMeaning,
    /// No session in question has a tool call. The user's words are then statements rather than requests, and nothing
    /// is an attempt or a conclusion.
    Talk,
}

static WEIGHTS: LazyLock<[Features; 3]> = LazyLock::new(|| {
    let mut weights = <[Features; 3]>::default();
    for line in include_str!("weights.tsv").lines().skip(1) {
        let mut cells = line.split('\t');
        let feature = cells.next().and_then(|name| name.parse().ok()).expect("weights.tsv names features");
        for (column, cell) in weights.iter_mut().zip(cells) {
            column.set(feature, cell.parse::<f32>().expect("weights.tsv holds numbers"));
        }
    }
    weights
});

impl Features {
    pub fn set(&mut self, feature: Feature, value: impl Into<f32>) {
        self.0[feature as usize] = value.into();
    }

    pub fn get(&self, feature: Feature) -> f32 {
        self.0[feature as usize]
    }

    /// The logarithm of the odds that this passage is the answer, but for a constant.
    pub fn score(&self, weighing: Weighing) -> f32 {
        self.0.iter().zip(&WEIGHTS[weighing as usize].0).map(|(value, weight)| value * weight).sum()
    }

    /// Those that are not 0.
    pub fn named(&self) -> BTreeMap<String, f32> {
        let all = Feature::ALL.iter().zip(self.0).filter(|(_, value)| *value != 0.0);
        all.map(|(feature, value)| (feature.to_string(), value)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_feature_has_its_weights() {
        let names = include_str!("weights.tsv").lines().skip(1).map(|line| line.split('\t').next().unwrap());
        assert_eq!(Vec::from_iter(names), Vec::from_iter(Feature::ALL.iter().map(|feature| feature.as_str())));
        assert!(WEIGHTS.iter().all(|column| column.get(Feature::Words) > 0.0));
    }
}
