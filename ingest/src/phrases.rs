//! Finding any of a list of short phrases in a long text, in any letter case.

use aho_corasick::{AhoCorasick, AhoCorasickKind, Anchored, Input, Match, MatchKind, StartKind};

const SIEVE_BITS: u32 = 12;

/// The library has no vector search that ignores case, and its automaton must finish each byte before the next. So a
/// sieve, whose lookups do not wait for each other, picks the few places that the automaton looks at.
pub struct Phrases {
    automaton: AhoCorasick,
    /// By the hash of a phrase's first three bytes, a bit for each byte that may follow.
    sieve: Box<[u32; 1 << SIEVE_BITS]>,
}

/// The slot and the bit for four bytes. Neither depends on letter case.
fn place(bytes: [u8; 4]) -> (usize, u32) {
    let opening = u32::from_le_bytes(bytes) & 0x00df_dfdf;
    ((opening.wrapping_mul(0x9e37_79b1) >> (32 - SIEVE_BITS)) as usize, 1 << (bytes[3] % 32))
}

impl Phrases {
    /// Each has three bytes or more.
    pub fn new(phrases: &[&str]) -> Self {
        let mut sieve = Box::new([0; 1 << SIEVE_BITS]);
        for phrase in phrases.iter().map(|phrase| phrase.as_bytes()) {
            let (slot, bit) = place([phrase[0], phrase[1], phrase[2], phrase.get(3).copied().unwrap_or(0)]);
            sieve[slot] |= if phrase.len() > 3 { bit } else { u32::MAX };
        }
        let mut builder = AhoCorasick::builder();
        builder.ascii_case_insensitive(true).match_kind(MatchKind::LeftmostLongest);
        builder.kind(Some(AhoCorasickKind::DFA)).start_kind(StartKind::Anchored).prefilter(false);
        Self { automaton: builder.build(phrases).expect("the phrases are few and short"), sieve }
    }

    /// From the left, the longest at each place, and none that overlap.
    pub fn find_iter(&self, text: &str) -> impl Iterator<Item = Match> {
        let mut from = 0;
        std::iter::from_fn(move || self.find(text.as_bytes(), from).inspect(|found| from = found.end()))
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.find(text.as_bytes(), 0).is_some()
    }

    fn passes(&self, bytes: [u8; 4]) -> bool {
        let (slot, bit) = place(bytes);
        self.sieve[slot] & bit != 0
    }

    /// The first place at which a phrase may start.
    fn candidate(&self, text: &[u8]) -> Option<usize> {
        let last = || text.last_chunk().filter(|&&[a, b, c]| self.passes([a, b, c, 0])).map(|_| text.len() - 3);
        text.array_windows().position(|bytes| self.passes(*bytes)).or_else(last)
    }

    #[inline]
    fn find(&self, text: &[u8], mut from: usize) -> Option<Match> {
        loop {
            let at = from + self.candidate(&text[from..])?;
            if let found @ Some(_) = self.automaton.find(Input::new(text).range(at..).anchored(Anchored::Yes)) {
                return found;
            }
            from = at + 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_the_automaton_alone_would() {
        let (phrases, mut random) = (["key", "keyed", "://", "_auth", "n't do"], fastrand::Rng::with_seed(1));
        let pieces = ["k", "KE", "y", "Key", "ed", ":", "//", "_", "AUTH", "n'T", " do", "é", " "];
        let mut builder = AhoCorasick::builder();
        let plain = builder.ascii_case_insensitive(true).match_kind(MatchKind::LeftmostLongest).build(phrases).unwrap();
        let sieved = Phrases::new(&phrases);
        for _ in 0..5000 {
            let text: String = (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert!(sieved.find_iter(&text).eq(plain.find_iter(&text)), "{text}");
        }
    }
}
