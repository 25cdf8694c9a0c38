//! Passwords that stand beside a host: in a URL, and in a line of `.pgpass`.

use std::ops::Range;

use lazy_regex::{regex_captures, regex_find, regex_is_match};

use super::syntax::{self, ahead, bare_word};
use super::value::{is_noisy, is_placeholder, is_random, is_wordy};

const MAX_LOGIN_BYTES: usize = 700;

/// `anchor` is the `://`. People put passwords there without encoding them, so one may hold `/` and `@`.
pub fn in_url(text: &str, anchor: Range<usize>) -> Option<Range<usize>> {
    let rest = ahead(text, anchor.end, MAX_LOGIN_BYTES);
    // Most URLs have a path before any sign of a login.
    let first = rest.bytes().position(|byte| matches!(byte, b':' | b'@' | b'/' | b'"' | b'\'') || byte <= b' ')?;
    if !rest[first..].starts_with([':', '@']) {
        return None;
    }
    let url = bare_word(rest, syntax::line_before(text, anchor.start));
    let url = regex_find!(r"^.+?[,;|(][a-z]+://", url).unwrap_or(url);
    if let Some((_, token)) = regex_captures!(r"(?-u)^(\w{32,200})@\w", url) {
        return Some(syntax::span(text, token));
    }
    let (_, _user, login) = regex_captures!(r#"^([^/:"'`]{0,200}):(.+)"#, url)?;
    let is_host =
        |&at: &usize| regex_is_match!(r"(?-u)^@[\w\[$<{%]", &login[at..]) && !login[at..].starts_with("@sha256:");
    let mut signs = login.match_indices('@').map(|(at, _)| at).filter(is_host);
    let mut end = signs.next()?;
    for next in signs {
        // An address in the path or the query.
        let between = &login[end..next];
        if regex_is_match!(r"(?-u)^@[a-z0-9.-]{2,}(?::[0-9]+)?(?:/|\?\w+=)[\w/?&=.%+-]*$", between) && is_wordy(between)
        {
            break;
        }
        end = next;
    }
    let password = &login[..end];
    let is_port = regex_is_match!(
        r#"(?-u)^(?:[0-9]{1,5}|port|PORT|%[ds]|\$?\{[\w.]*\}|\$[A-Za-z_]+|<\w+>)[/?#"',\\\])]"#,
        password
    ) && !is_noisy(password)
        && (!is_random(password) || regex_is_match!(r"^(?:[0-9]{4,5}/|[0-9]+/[a-z]+/|[^0-9])", password));
    (!is_port && !is_placeholder(password)).then(|| syntax::span(text, password))
}

/// `anchor` is the port in `host:5432:database:user:password`.
pub fn in_pgpass(text: &str, anchor: Range<usize>) -> Option<Range<usize>> {
    let rest = &text[anchor.end..];
    let fields = regex_find!(r"(?-u)^[A-Za-z*][\w-]*:[A-Za-z*][\w.@-]*:", rest)?;
    let password = bare_word(&rest[fields.len()..], syntax::line_before(text, anchor.start));
    (password.len() >= 4 && !is_placeholder(password)).then(|| syntax::span(text, password))
}
