//! A secret that its context gave away once, wherever else it stands.

use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::MASK;

/// What `encodeURIComponent` and its kin encode.
const IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Finds some secrets in rows of JSON.
pub struct Repeats(AhoCorasick);

fn escaped(text: &str) -> String {
    let quoted = json_escape_simd::escape(text);
    quoted[1..quoted.len() - 1].to_owned()
}

impl Repeats {
    pub fn of<'a>(secrets: impl IntoIterator<Item = &'a String>) -> Self {
        let mut spellings = Vec::new();
        for secret in secrets {
            let decoded = percent_decode_str(secret).decode_utf8().unwrap_or(secret.into());
            let encoded = utf8_percent_encode(secret, IN_URL).to_string();
            spellings.extend([escaped(secret), escaped(&escaped(secret)), escaped(&decoded), encoded]);
        }
        spellings.sort();
        spellings.dedup();
        let automaton = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(spellings);
        Self(automaton.expect("a session's secrets are few and short"))
    }

    /// Where they stand within the row's strings.
    pub fn find(&self, json: &str) -> Vec<Range<usize>> {
        let can_go = |range: &Range<usize>| {
            let (before, after) = (&json.as_bytes()[..range.start], &json.as_bytes()[range.end..]);
            let backslashes = |bytes: &[u8]| bytes.iter().rev().take_while(|&&byte| byte == b'\\').count();
            let in_escape = backslashes(before) % 2 == 1
                || (1..=4).any(|back| before.len() > back && before[..before.len() + 1 - back].ends_with(b"\\u"));
            // An id ties rows together, even if it has also served as a token.
            let is_id =
                after.starts_with(b"\"") && [b"id\":\"", b"Id\":\""].iter().any(|field| before.ends_with(*field));
            !in_escape && !is_id && json[range.clone()].parse::<f64>().is_err()
        };
        self.0.find_iter(json).map(|found| found.range()).filter(can_go).collect()
    }
}

/// `json` with masks in place of `ranges`, which are in order.
pub fn mask_ranges(json: &str, ranges: &[Range<usize>]) -> String {
    let (mut masked, mut done) = (String::with_capacity(json.len()), 0);
    for range in ranges {
        if let Some(kept) = json.get(done..range.start) {
            masked.extend([kept, MASK, "secret]"]);
        }
        done = done.max(range.end);
    }
    masked + &json[done..]
}
