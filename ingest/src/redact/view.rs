//! Text as it reads without colour codes or one layer of escapes, with the way back to where each part stood.

use std::ops::Range;

use lazy_regex::{Regex, regex, regex_is_match};

pub struct View {
    pub text: String,
    /// For each replacement, where it ends in the view and in the source.
    ends: Vec<(usize, usize)>,
    /// Whether the replacements are empty.
    drops: bool,
}

pub fn has_colours(text: &str) -> bool {
    memchr::memchr(0x1b, text.as_bytes()).is_some()
}

pub fn has_escapes(text: &str) -> bool {
    memchr::memchr2(b'\\', b'&', text.as_bytes()).is_some()
        && regex_is_match!(r#"\\(?:["'nt]|u00|x1b|033|e\[)|&(?:quot|lt|gt|#3[49]|#x27);"#, text)
}

impl View {
    pub fn without_colours(source: &str) -> Self {
        Self { drops: true, ..Self::replacing(source, regex!(r"\x1b(?:\[[0-9;?]*[A-Za-z]|\(B)?"), |_| None) }
    }

    /// The quotes around escaped text become line ends, so that no value runs on beyond its string.
    pub fn unescaped(source: &str) -> Self {
        let escapes = regex!(r#"\\(?:["'\\/nrt]|u[0-9a-fA-F]{4}|x1[bB]|033)|"|&(?:quot|amp|lt|gt|#3[49]|#x27);"#);
        Self::replacing(source, escapes, |escape| match escape {
            "\"" | "\\n" => Some('\n'),
            "\\r" => Some('\r'),
            "\\t" => Some('\t'),
            "\\x1b" | "\\x1B" | "\\033" => Some('\x1b'),
            "&quot;" | "&#34;" => Some('"'),
            "&#39;" | "&#x27;" => Some('\''),
            "&amp;" => Some('&'),
            "&lt;" => Some('<'),
            "&gt;" => Some('>'),
            _ => match escape.strip_prefix("\\u") {
                Some(code) => u32::from_str_radix(code, 16).ok().and_then(char::from_u32).or(Some('\u{fffd}')),
                None => escape.chars().next_back(),
            },
        })
    }

    fn replacing(source: &str, pattern: &Regex, replacement: impl Fn(&str) -> Option<char>) -> Self {
        let (mut text, mut ends, mut done) = (String::with_capacity(source.len()), Vec::new(), 0);
        for found in pattern.find_iter(source) {
            text.push_str(&source[done..found.start()]);
            text.extend(replacement(found.as_str()));
            done = found.end();
            ends.push((text.len(), done));
        }
        text.push_str(&source[done..]);
        Self { text, ends, drops: false }
    }

    /// Where a stretch of the view stands in the source. Colour codes around it are left out.
    pub fn source_of(&self, range: Range<usize>) -> Range<usize> {
        let after = |replacements: usize, at: usize| match replacements.checked_sub(1) {
            Some(last) => self.ends[last].1 + at - self.ends[last].0,
            None => at,
        };
        let start = after(self.ends.partition_point(|end| end.0 <= range.start), range.start);
        let earlier = self.ends.partition_point(|end| end.0 < range.end);
        // The stretch may end with an escape, whose source is longer than it is, or before a colour code.
        let plain_end = after(earlier, range.end);
        let is_escape = |end: &&(usize, usize)| end.0 == range.end && !self.drops;
        start..self.ends.get(earlier).filter(is_escape).map_or(plain_end, |end| end.1)
    }
}
