//! Values assigned to names such as `DB_PASSWORD`. Most such assignments in a transcript are ordinary code, so the
//! name and the value are judged together.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::rules::anchored;
use crate::phrases::Phrases;

pub const ANCHORS: &[&str] = &["secret", "token", "pass", "pwd", "key", "credential", "_auth", "auth\""];

const MAX_NAME: usize = 80;

/// After a telling word, these say that the value is about the secret and is not the secret.
const ABOUT: &[&str] = &[
    "budget", "count", "dir", "enabled", "endpoint", "env", "expiry", "field", "file", "header", "id", "length",
    "limit", "name", "path", "pattern", "prefix", "regex", "size", "ttl", "type", "uri", "url", "usage", "var",
];
const SECRET_KEYS: &[&str] =
    &["access", "account", "api", "auth", "client", "encryption", "license", "master", "private", "secret", "signing"];

#[derive(Clone, Copy, PartialEq)]
enum Name {
    /// People choose these, so they can look like anything.
    Password,
    Secret,
    /// Any other `*_KEY`: more often a map's key than a credential.
    Key,
}

/// The secret assigned to the name that has an anchor at `at`.
pub fn value(text: &str, at: usize) -> Option<Range<usize>> {
    static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
        let assigns = r#"(?:\\?["'])?\]?(?:: ?&?(?:str|[sS]tring))?[ \t]*(?::=|=>|[:=])[ \t]*"#;
        // As in `define('NAME', …)`, `<name>…</name>`, and a Kubernetes `name` with its `value` on the next line.
        let otherwise = r#"["'], ?|>|["']?\r?\n[ \t0-9]*(?:\xE2\x86\x92)?[ \t]*value: *| "#;
        let value = r#"\\?"([^"\n]{4,}?)\\?"|'([^'\n]{4,})'|([^\s"'`\\=:][^\s"'`\\]{3,})"#;
        anchored(&format!("({assigns}|{otherwise})(?:{value})"))
    });
    let bytes = text.as_bytes();
    let in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
    let end = at + bytes[at..].iter().take(MAX_NAME).take_while(in_name).count();
    let start = at - bytes[..at].iter().rev().take(MAX_NAME).take_while(in_name).count();
    let name = &text[start..end];
    let is_flag = name.starts_with("--");
    // Most anchors are in prose or in the middle of code.
    let in_prose = bytes.get(end) == Some(&b' ') && !is_flag && !could_be_value(&bytes[end + 1..]);
    if in_prose || !b" \t\r\n=:>\"'\\]".contains(bytes.get(end)?) {
        return None;
    }
    let kind = judge_name(name)?;
    let found = ASSIGNMENT.captures(&bytes[end..])?;
    let (operator, quoted) = (found.get(1)?.as_bytes(), found.get(4).is_none());
    let value = found.iter().flatten().last()?;
    let mut range = end + value.start()..end + value.end();
    if !quoted {
        let in_query = start > 0 && matches!(bytes[start - 1], b'?' | b'&' | b';');
        let ends = |c: char| (in_query && matches!(c, '&' | ';')) || (operator == b">" && c == '<');
        let value = text[range.clone()].split(ends).next()?;
        range.end = range.start + value.trim_end_matches([',', ';', ')', '}', '.']).len();
    }
    let (value, assigns) = (&text[range.clone()], operator.iter().any(|byte| b"=:".contains(byte)));
    let secret = match operator {
        b">" => text[range.end..].starts_with("</") && is_secret(kind, value, true, false),
        _ if is_flag || assigns => {
            is_secret(kind, value, quoted, is_upper(name) && (quoted || !operator.starts_with(b" ")))
        }
        // After a mere space or comma, only the value itself can tell.
        _ => looks_random(value) && is_secret(kind, value, quoted, false),
    };
    secret.then_some(range)
}

/// Whether what follows a space is an operator, a quotation, or a word that is not all lower-case letters.
fn could_be_value(rest: &[u8]) -> bool {
    let mut word = rest.trim_ascii_start().iter().take_while(|byte| !byte.is_ascii_whitespace()).take(MAX_NAME);
    word.any(|byte| !byte.is_ascii_lowercase() && !b".,".contains(byte))
}

/// Letters of both cases and digits, changing from one to another more often than in any name.
fn looks_random(value: &str) -> bool {
    let class = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let changes = value.as_bytes().windows(2).filter(|pair| class(pair[0]) != class(pair[1])).count();
    let has_all = [u8::is_ascii_digit, u8::is_ascii_uppercase, u8::is_ascii_lowercase]
        .iter()
        .all(|is| value.as_bytes().iter().any(is));
    value.len() >= 12 && has_all && changes * 5 >= value.len() * 2
}

/// Whether `value` is a secret, as the string in a JSON field called `name`.
pub fn is_secret_field(name: &str, value: &str) -> bool {
    if name.eq_ignore_ascii_case("authorization") {
        return value.len() >= 16 && !is_placeholder(value);
    }
    static NAMES: LazyLock<Phrases> = LazyLock::new(|| Phrases::new(ANCHORS));
    NAMES.is_match(name) && judge_name(name).is_some_and(|kind| is_secret(kind, value, true, is_upper(name)))
}

fn is_upper(name: &str) -> bool {
    !name.bytes().any(|byte| byte.is_ascii_lowercase())
}

fn judge_name(name: &str) -> Option<Name> {
    let mut spaced = String::with_capacity(name.len() + 4);
    for (previous, c) in " ".chars().chain(name.chars()).zip(name.chars()) {
        if c.is_ascii_uppercase() && previous.is_ascii_lowercase() {
            spaced.push('_');
        }
        spaced.push(c.to_ascii_lowercase());
    }
    let words: Vec<&str> = spaced.split(['_', '-']).filter(|word| !word.is_empty()).collect();
    let kind_at = |index: usize| match words[index].trim_end_matches(|c: char| c.is_ascii_digit()) {
        word if ["password", "passwd", "passphrase"].iter().any(|end| word.ends_with(end)) => Some(Name::Password),
        "pass" | "pwd" if index > 0 && is_upper(name) => Some(Name::Password),
        word if ["secret", "token", "apikey"].iter().any(|end| word.ends_with(end)) => Some(Name::Secret),
        "credential" | "credentials" | "auth" => Some(Name::Key),
        "key" if index > 0 && SECRET_KEYS.contains(&words[index - 1]) => Some(Name::Secret),
        "key" if index > 0 && is_upper(name) && words[index - 1] != "public" => Some(Name::Key),
        _ => None,
    };
    let (index, kind) = (0..words.len()).rev().find_map(|index| Some((index, kind_at(index)?)))?;
    let after = &words[index + 1..];
    let qualifies = is_upper(name) && !after.iter().any(|word| ABOUT.contains(word));
    (after.is_empty() || after == ["base"] || qualifies).then_some(kind)
}

/// `setting` says that it is written as an environment variable is, where a bare word is a value and not a variable.
fn is_secret(name: Name, value: &str, quoted: bool, setting: bool) -> bool {
    let digits = value.bytes().filter(u8::is_ascii_digit).count();
    let letters = value.bytes().any(|byte| byte.is_ascii_alphabetic());
    let dotted =
        value.contains('.') && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._!?".contains(&byte));
    let code =
        !quoted && (value.contains(['(', '[', '{', '<']) || (dotted && digits < 4) || value.starts_with(['&', '*']));
    let path = ["/", "./", "~/"].iter().any(|start| value.starts_with(start)) && digits < 4 || value.contains("://");
    let prose = value.contains(' ') && !(setting && name == Name::Password);
    let variable = value.contains('_') && value.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    if code || path || prose || variable || is_placeholder(value) {
        return false;
    }
    let unbroken = value.split(['-', '_', '.']).map(str::len).max().unwrap_or(0);
    match name {
        Name::Key => value.len() >= 16 && digits >= 2 && letters && unbroken >= 12,
        _ if setting => value.len() >= 6 || (name == Name::Password && value.len() >= 4),
        Name::Password => value.len() >= 6 && (quoted || digits > 0 || value.contains(['!', '@', '#', '%'])),
        Name::Secret => (value.len() >= 10 && digits >= 2 && letters) || (quoted && unbroken >= 20),
    }
}

/// What stands in for a secret in code and documentation.
pub fn is_placeholder(value: &str) -> bool {
    const WORDS: &[&str] =
        &["false", "none", "null", "pass", "password", "redacted", "required", "secret", "string", "token", "true"];
    let lower = value.to_ascii_lowercase();
    let variable = value.strip_prefix('$').is_some_and(|name| !name.starts_with(|c: char| c.is_ascii_digit()));
    variable
        || ["<", "{", "[", "your", "xxx", "***", "...", "%s", "%v", "#{"].iter().any(|start| lower.starts_with(start))
        || ["...", "xxxx", "_key", "_here"].iter().any(|end| lower.ends_with(end))
        || WORDS.contains(&lower.as_str())
}
