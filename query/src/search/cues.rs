//! English words that hint at what a question asks for, and at what a passage gives. Each is only a feature of the
//! ranking, so other languages lose a little and are never shut out.

use std::sync::LazyLock;

use backstory_projector::words::{self, Term};
use lazy_regex::regex_is_match;
use rustc_hash::FxHashMap;

/// What a question asks for. It can be several, or none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Asks {
    pub reason: bool,
    pub command: bool,
    pub name: bool,
    pub state: bool,
}

impl Asks {
    pub fn of(query: &str) -> Self {
        // A keyword need not wait for the patterns to be compiled.
        if !query.contains(' ') {
            return Self::default();
        }
        let query = &query.trim().to_lowercase();
        Self {
            reason: regex_is_match!(r"(?-u:\b)(why|reason|caused?|causing|wrong|bug)(?-u:\b)", query),
            command: regex_is_match!(
                r"^how (do|did|can|to|should) |(?-u:\b)command(?-u:\b)|(?-u:\b)(i|we) run ",
                query
            ),
            name: regex_is_match!(r"^(where|which)(?-u:\b)", query),
            state: regex_is_match!(
                r"(?-u:\b)(now|still|end(ed)? up|the end|final(ly)?|settled?|current(ly)?)(?-u:\b)",
                query
            ),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Cue {
    Reason,
    Change,
    /// It announces a step, and has no result yet.
    Intent,
    Runner,
}

const WORDS: [(Cue, &str); 4] = [
    (Cue::Reason, "because cause since reason issue problem bug fix why"),
    (Cue::Change, "now instead removed replaced changed reverted renamed"),
    (Cue::Intent, "let ll"),
    (Cue::Runner, "run npm npx bun pnpm yarn cargo make uv docker"),
];

/// Some cues, as a bit for each.
#[derive(Clone, Copy, Default)]
pub struct Cues(u8);

impl Cues {
    pub fn note(&mut self, term: Term) {
        static CUES: LazyLock<FxHashMap<Term, Cue>> = LazyLock::new(|| {
            let rows = WORDS.iter().flat_map(|(cue, list)| list.split(' ').map(|word| (word, *cue)));
            rows.map(|(word, cue)| (words::term(&words::forms(word)[0]), cue)).collect()
        });
        self.0 |= CUES.get(&term).map_or(0, |cue| 1 << *cue as u8);
    }

    pub fn has(self, cue: Cue) -> bool {
        self.0 & 1 << cue as u8 != 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_says_what_it_asks_for() {
        let nothing = Asks::default();
        for (query, asks) in [
            ("Why did we drop the cache?", Asks { reason: true, ..nothing }),
            ("how do I run the e2e tests", Asks { command: true, ..nothing }),
            ("which flag did we end up with", Asks { name: true, state: true, ..nothing }),
            ("how many retries are there", nothing),
            ("debug the known send failure", nothing),
        ] {
            assert_eq!(Asks::of(query), asks, "{query}");
        }
    }
}
