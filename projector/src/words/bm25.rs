//! The two factors of BM25. A text's score is the sum, over the words of a query, of [`rarity`] times [`saturate`].

/// BM25's `k1`: how soon further repeats of a word stop counting.
const SATURATION: f32 = 1.2;

/// How much it tells that a text has a word which `holders` of `all` texts have.
pub fn rarity(holders: usize, all: usize) -> f32 {
    (1.0 + (all.saturating_sub(holders) as f32 + 0.5) / (holders as f32 + 0.5)).ln()
}

/// What `count` occurrences are worth: 1 for one in a text of the usual length, and never more than 2.2.
///
/// `relative_length` is the text's length over the usual one. `length_effect` is BM25's `b`, from 0 to 1.
pub fn saturate(count: f32, relative_length: f32, length_effect: f32) -> f32 {
    count * (SATURATION + 1.0) / (count + SATURATION * (1.0 - length_effect + length_effect * relative_length))
}
