//! Where the words of a text begin and end.

use std::ops::Range;

use unicode_normalization::char::is_combining_mark;
use wide::u8x16;

const BLOCK: usize = u64::BITS as usize;

/// Whether `c` is a letter or mark of a script that puts no spaces between words. Korean has spaces, but joins
/// particles to its words, so it is read in the same way.
pub fn is_unspaced(c: char) -> bool {
    match c {
        '・' => false,
        // Kana, Bopomofo, Han, Yi and Hangul.
        '\u{3005}'..='\u{3007}' | '\u{3040}'..='\u{312f}' | '\u{3400}'..='\u{a48f}' | '\u{ac00}'..='\u{d7af}' => true,
        '\u{f900}'..='\u{faff}' | '\u{ff66}'..='\u{ff9f}' | '\u{20000}'..='\u{3ffff}' => true,
        // Thai, Lao, Tibetan, Myanmar, Khmer, the Tai scripts, Buginese, Balinese and Javanese.
        '\u{e00}'..='\u{109f}'
        | '\u{1780}'..='\u{17ff}'
        | '\u{1950}'..='\u{1aaf}'
        | '\u{1b00}'..='\u{1b7f}'
        | '\u{a980}'..='\u{a9ff}'
        | '\u{aa60}'..='\u{aadf}' => c.is_alphanumeric() || is_combining_mark(c),
        _ => false,
    }
}

/// Calls `visit` with the place of each word in `text`.
///
/// Guessing where each word ends, byte by byte, is what a processor is slowest at. So the ends are read off a mask.
pub fn each_word(text: &str, mut visit: impl FnMut(Range<usize>)) {
    let (blocks, rest) = text.as_bytes().as_chunks::<BLOCK>();
    // Its padding ends the last word.
    let mut last = [b' '; BLOCK];
    last[..rest.len()].copy_from_slice(rest);
    let (mut start, mut is_open, mut was_wide) = (0, false, false);
    for (base, block) in (0..).step_by(BLOCK).zip(blocks.iter().chain([&last])) {
        let (in_word, mut wide) = masks(block);
        let mut edges = in_word ^ (in_word << 1 | u64::from(is_open));
        while edges != 0 {
            let (at, before) = (base + edges.trailing_zeros() as usize, (edges - 1) & !edges);
            if !is_open {
                start = at;
            } else if was_wide || wide & before != 0 {
                each_word_beyond_ascii(text, start..at, &mut visit);
                (was_wide, wide) = (false, wide & !before);
            } else {
                visit(start..at);
            }
            (is_open, edges) = (!is_open, edges & (edges - 1));
        }
        was_wide |= wide != 0;
    }
}

/// A bit for each byte that may be in a word, and one for each that is not ASCII.
fn masks(block: &[u8; BLOCK]) -> (u64, u64) {
    let between =
        |bytes: u8x16, first: u8, last: u8| bytes.max(u8x16::splat(first)).min(u8x16::splat(last)).simd_eq(bytes);
    block.as_chunks().0.iter().rev().fold((0, 0), |(in_word, wide), bytes| {
        let bytes = u8x16::from_array(*bytes);
        let letters = between(bytes | u8x16::splat(0x20), b'a', b'z');
        let plain = letters | between(bytes, b'0', b'9') | bytes.simd_eq(u8x16::splat(b'_'));
        (in_word << 16 | u64::from((plain | bytes).to_bitmask()), wide << 16 | u64::from(bytes.to_bitmask()))
    })
}

/// All ASCII in `run` is part of a word.
fn each_word_beyond_ascii(text: &str, run: Range<usize>, visit: &mut impl FnMut(Range<usize>)) {
    // Arrows and box drawing fill tool output, and looking them up in the Unicode tables is slow.
    let is_symbol = |c: char| matches!(c, '\u{2000}'..='\u{206f}' | '\u{2190}'..='\u{2bff}');
    let is_letter = |c: char| !is_symbol(c) && !is_unspaced(c) && (c.is_alphanumeric() || is_combining_mark(c));
    let mut start = run.start;
    for (offset, c) in text[run.clone()].char_indices().filter(|(_, c)| !c.is_ascii() && !is_letter(*c)) {
        let at = run.start + offset;
        if at > start {
            visit(start..at);
        }
        start = at + c.len_utf8();
        if is_unspaced(c) {
            visit(at..start);
            if let Some(next) = text[start..].chars().next().filter(|&next| is_unspaced(next)) {
                visit(at..start + next.len_utf8());
            }
        }
    }
    if run.end > start {
        visit(start..run.end);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_found_wherever_the_blocks_cut_them() {
        let (mut random, long) = (fastrand::Rng::with_seed(1), "x".repeat(150));
        let pieces = ["a", "Z9", "_", "é", "word", &long, " ", "\n", "→", "[", "`", "{", "@", "/", ":", "😀"];
        for _ in 0..2000 {
            let text: String = (0..random.usize(..90)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let mut found = Vec::new();
            each_word(&text, |place| found.push(&text[place]));
            let expected = text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
            assert_eq!(found, expected.collect::<Vec<_>>());
        }
    }
}
