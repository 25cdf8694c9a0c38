//! Where lines, strings and bare words begin and end, in text of no known language.

use std::ops::Range;

use lazy_regex::{regex, regex_captures, regex_find, regex_is_match};

use super::value::{is_noisy, is_wordy};

pub const QUOTES: [char; 3] = ['"', '\'', '`'];

/// No secret that a name announces is longer.
const MAX_VALUE_BYTES: usize = 8 << 10;
const MAX_LOOKBEHIND_BYTES: usize = 200;

/// Where `part`, a slice of `text`, stands in it.
pub fn span(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr() as usize - text.as_ptr() as usize;
    start..start + part.len()
}

/// Up to `length` bytes from `at` on.
pub fn ahead(text: &str, at: usize, length: usize) -> &str {
    &text[at..text.floor_char_boundary(at + length)]
}

/// Up to `length` bytes before `at`.
pub fn behind(text: &str, at: usize, length: usize) -> &str {
    &text[text.ceil_char_boundary(at.saturating_sub(length))..at]
}

/// What precedes `at` on its line.
pub fn line_before(text: &str, at: usize) -> &str {
    let before = behind(text, at, MAX_LOOKBEHIND_BYTES);
    memchr::memrchr(b'\n', before.as_bytes()).map_or(before, |end| &before[end + 1..])
}

/// What is left of the first line of `text`.
pub fn first_line(text: &str) -> &str {
    let text = ahead(text, 0, MAX_VALUE_BYTES);
    &text[..memchr::memchr2(b'\n', b'\r', text.as_bytes()).unwrap_or(text.len())]
}

/// A line without the number that `cat -n`, `grep -n` or an agent's reader put before it.
pub fn without_number(line: &str) -> &str {
    &line[regex_find!(r"^(?:[^ \t]*?[./][^ \t]*?[:-][0-9]+[:-]| *[0-9]+(?:→|[\t:|-]))", line).map_or(0, str::len)..]
}

/// A line without its number, diff mark, bullet and indentation.
pub fn content(line: &str) -> &str {
    without_number(line).trim_start_matches(['+', '-', '>', ' ', '\t'])
}

/// Whether a name that follows `before` on its line is the first thing there.
pub fn opens_line(before: &str) -> bool {
    regex_is_match!(
        r#"^(?:[^ \t"']+:)?[#*/ \t]*(?:export |ENV |ARG |set )?["'`*]*(?:[A-Za-z0-9_-]+\.)*$"#,
        content(before)
    )
}

/// The contents of the string that `text` opens with. A quote that runs on into more text does not close it.
pub fn string(text: &str) -> Option<&str> {
    let line = first_line(text);
    let mark = ["\"\"\"", "**`", "\"", "'", "`", "**", "“", "‘"].into_iter().find(|mark| line.starts_with(mark))?;
    let closing = match mark {
        "“" => "”",
        "‘" => "’",
        "**`" => "`**",
        same => same,
    };
    let body = &line[mark.len()..];
    let closes = |&end: &usize| {
        let rest = &body[end + closing.len()..];
        let tail = rest.split([' ', '\t']).next().unwrap_or_default();
        let is_apart = !tail.starts_with(|c: char| c.is_ascii_alphanumeric()) && !tail.starts_with(closing);
        // Only a string in a language with escapes is sure to hold no bare quote.
        is_apart && (mark == "\"" || resumes(tail))
    };
    let is_escaped = |end: usize| body[..end].bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1;
    let ends = || body.match_indices(closing).map(|(end, _)| end).take(16);
    let end = ends().filter(|&end| !is_escaped(end)).find(closes).or_else(|| ends().find(closes));
    end.or_else(|| ends().next()).map(|end| &body[..end])
}

/// Whether ordinary text goes on here, rather than the rest of a generated password.
fn resumes(tail: &str) -> bool {
    let next = regex_captures!(r#"^(?:\\[nrt]|[^A-Za-z0-9])*([^=:"'\\]*)"#, ahead(tail, 0, 32));
    next.is_none_or(|(read, next)| is_wordy(next) && (read.len() > next.len() + 4 || !is_noisy(read)))
}

/// The unquoted word that `text` opens with. A password may hold any symbol, so a symbol ends it only where `before`,
/// the earlier part of the line, gives reason to expect that, and ordinary text follows.
pub fn bare_word<'a>(text: &'a str, before: &str) -> &'a str {
    let text = ahead(text, 0, MAX_VALUE_BYTES);
    let word = text.split(|c: char| c.is_whitespace() || "，。；、）".contains(c)).next().unwrap_or_default();
    let in_string = before.contains(QUOTES) || before.contains("\\n");
    let is_escaped = || {
        let near = [before, first_line(ahead(text, 0, MAX_LOOKBEHIND_BYTES))];
        near.iter().map(|text| regex!(r#"\\(?:n|"|u00)"#).find_iter(text).count()).sum::<usize>() >= 3
    };
    let mut symbols = word.match_indices(['"', '\'', '`', '\\', '&', ';', ',', '<']);
    while let Some((at, symbol)) = symbols.next() {
        let tail = &word[at + 1..];
        let ends = match symbol {
            "\\" if tail.starts_with(['\\', '"']) && in_string => {
                symbols.next();
                false
            }
            "\\" => {
                tail.starts_with("u001b[")
                    || (tail.starts_with(['n', 'r', 't']) && (is_escaped() || (in_string && resumes(&tail[1..]))))
            }
            "&" if before.ends_with('=') && regex_is_match!(r"(?-u)[?&][\w.-]+=$", before) => true,
            // The next field of an object that is written without spaces.
            "," if before.contains('{') && regex_is_match!(r#"(?-u)^[\w.!-]*,\\?"?\w+\\?"?:"#, word) => true,
            "&" | ";" | "," => {
                let is_field = regex_is_match!(r"^&?(?:[a-z_]{3,}|[A-Z_]{3,}|(?:[A-Z][a-z]+)+)=[^\^*(#@!$]*$", tail);
                is_field
                    && (in_string
                        || before.contains(symbol)
                        || regex_is_match!(r"(?-u)^[\w%.+/-]+(?:&\w{4,}=[\w%.+-]*)+$", word))
                    && resumes(tail)
            }
            "<" => regex_is_match!(r"^(?:/[A-Za-z]+|br ?/?)>", tail),
            quote => before.contains(quote) && !tail.starts_with(|c: char| c.is_ascii_alphanumeric()) && resumes(tail),
        };
        if ends {
            return &word[..at];
        }
    }
    word
}

/// A word without the punctuation of the sentence or the code around it.
pub fn unpunctuated(word: &str) -> &str {
    if word.ends_with("...") {
        return word;
    }
    word.trim_end_matches([',', ';', '.', ':', ')', '}', '"', '\'', '`', '\\']).trim_end_matches("**")
}
