//! Shortening and cleaning text for people and agents to read.

use std::borrow::Cow;

/// The first `bytes` of `text`, at most.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// The last `bytes` of `text`, at most.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// At most `limit` characters, cut after a word where there is one, with an ellipsis if anything is left out.
pub fn clip(text: &str, limit: usize) -> String {
    if text.chars().nth(limit).is_none() {
        return text.to_owned();
    }
    let end = text.char_indices().nth(limit.saturating_sub(1)).map_or(0, |(at, _)| at);
    let end = text[..end].rfind(' ').filter(|space| space * 4 > end * 3).unwrap_or(end);
    // A cut inside `code` would leave its backtick open.
    let open = text[..end].rfind('`').filter(|tick| text[..end].matches('`').count() % 2 == 1 && tick * 2 > end);
    format!("{}…", text[..open.unwrap_or(end)].trim_end())
}

/// `text` on one line of at most `limit` characters.
pub fn line(text: &str, limit: usize) -> String {
    let words: Vec<&str> = text.split_whitespace().take(limit.saturating_add(1)).collect();
    clip(&inert(&words.join(" ")), limit)
}

/// Removes whatever a terminal would act on rather than print: escape sequences, controls and direction overrides.
pub fn inert(text: &str) -> Cow<'_, str> {
    let acts = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t')) || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(acts) {
        return text.into();
    }
    let mut kept = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        if c == '\x1b' && chars.next_if_eq(&'[').is_some() {
            // Colours are common in tool output, and their parameters would read as noise.
            while chars.next_if(|c| matches!(c, ' '..='?')).is_some() {}
            chars.next_if(|c| matches!(c, '@'..='~'));
        } else if !acts(c) {
            kept.push(c);
        }
    }
    kept.into()
}

/// Replaces escaped lone surrogates in JSON. JavaScript writes them when it cuts a string, and they are not Unicode.
pub fn mend_surrogates(json: &str) -> Cow<'_, str> {
    let unit = |at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let (mut mended, mut next) = (Cow::from(json), 0);
    for (at, _) in json.match_indices('\\') {
        next = match (unit(at), unit(at + 6)) {
            _ if at < next => next,
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => at + 12,
            (Some(0xd800..=0xdfff), _) => {
                mended.to_mut().replace_range(at..at + 6, "\\ufffd");
                at + 6
            }
            _ => at + 2,
        };
    }
    mended
}

/// The usual estimate for English and code.
pub fn tokens(text_bytes: usize) -> usize {
    text_bytes.div_ceil(4)
}

/// `1 task`, `2 tasks`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The last part of a path.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// What follows `folder` in `path`, if `path` is that folder or lies in it.
pub fn within<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/'))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_a_terminal_acts_on_survives() {
        for (stored, shown) in [
            ("\x1b[1;31mFAIL\x1b[0m\tx\r\n", "FAIL\tx\n"),
            ("\x1b]52;c;aGk=\x07", "]52;c;aGk="),
            ("a\u{9b}2Jb\u{202e}c", "a2Jbc"),
        ] {
            assert_eq!(inert(stored), shown);
        }
    }

    #[test]
    fn only_lone_surrogates_are_replaced() {
        assert_eq!(mend_surrogates(r"\ud83d\ude00 \ud83d \\ud83d \uDE00"), r"\ud83d\ude00 \ufffd \\ud83d \ufffd");
    }

    #[test]
    fn lines_are_cut_between_words_and_characters() {
        assert_eq!(line("one\n  two three four", 16), "one two three…");
        assert_eq!(line("日本語のテキスト", 4), "日本語…");
        assert_eq!(line("short", 5), "short");
    }
}
