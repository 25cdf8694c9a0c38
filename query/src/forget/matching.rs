//! Whether a row says a text: in its content, however that is escaped, and not in its times, ids and other machinery.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use backstory_ingest::redact::MASK;
use backstory_schemas::{Time, text};
use lazy_regex::regex_is_match;
use regex::{Regex, RegexBuilder};
use serde_json::Value;

/// Shorter text stands in nearly every row.
const MIN_CHARACTERS: usize = 3;
/// How much of the text must stand beside a mask for the rest to be taken as masked.
const MIN_BYTES_BESIDE_MASK: usize = 4;
const EXCERPT_MARGIN_BYTES: usize = 36;

/// The fields in which agents keep what a tool was given or returned. There, keys and numbers are content too.
const PAYLOADS: &[&str] =
    &["action", "args", "arguments", "changes", "input", "output", "response", "result", "toolUseResult"];
/// The keys of the blocks that payloads are wrapped in.
const STRUCTURE: &[&str] = &["content", "text", "type"];

pub struct Needle {
    /// The text in any letter case, with each symbol as it is or as JSON, a URL or HTML spells it.
    spelled: Regex,
    /// The text as [`comparable`] gives it.
    plain: Vec<u8>,
}

fn spellings(character: char) -> String {
    if character.is_ascii_alphanumeric() {
        return character.into();
    }
    let units: String = character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\\+u{unit:04x}")).collect();
    let bytes: String = character.to_string().bytes().map(|byte| format!("%{byte:02x}")).collect();
    let named = match character {
        '\n' => r"|\\+n",
        '\r' => r"|\\+r",
        '\t' => r"|\\+t",
        '&' => "|&amp;",
        '<' => "|&lt;",
        '>' => "|&gt;",
        '"' => "|&quot;",
        '\'' => "|&#39;|&#x27;",
        _ => "",
    };
    format!(r"(?:\\*{}|{units}|{bytes}{named})", regex::escape(&character.to_string()))
}

/// Without letter case and backslashes, which escaping adds.
fn comparable(text: &str) -> Vec<u8> {
    text.bytes().filter(|&byte| byte != b'\\').map(|byte| byte.to_ascii_lowercase()).collect()
}

/// Whether `value`, in the field `key` outside any payload, is the row's own machinery.
fn is_machinery(key: &str, value: &str) -> bool {
    let is_named_so = || {
        regex_is_match!(
            r"(?x-u) (?:^|_)(?:id|ids|uuid)$ | (?:Id|ID|Ids|IDs|Uuid|UUID)$ | ^(?:name|call|response|via|outcome)$
            | (?i:time|timestamp|type|kind|role|model|version|slug|mode|reason|tier|level|status|action|operation)$
            | (?i:entrypoint|geo|speed|provider|agent|sessions?|source|voice|moment|phase|effort)$",
            key
        )
    };
    regex_is_match!("(?i-u)(?:branch|cwd)$", key)
        || (!value.contains(char::is_whitespace) && (is_named_so() || is_stamp(key, value)))
}

fn is_stamp(key: &str, value: &str) -> bool {
    !STRUCTURE.contains(&key) && value.len() >= 20 && value.parse::<Time>().is_ok()
}

impl Needle {
    pub fn new(text: &str) -> Result<Self> {
        ensure!(
            text.trim().chars().count() >= MIN_CHARACTERS || !text.is_ascii(),
            "give at least {MIN_CHARACTERS} characters to match"
        );
        let pattern: String = text.chars().map(spellings).collect();
        let spelled = RegexBuilder::new(&pattern).case_insensitive(true).build();
        Ok(Self {
            spelled: spelled.ok().context("the text is too long to match: give a part of it")?,
            plain: comparable(text),
        })
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.spelled.is_match(text)
    }

    /// The first place in the row `json` that says the text, with what surrounds it.
    pub fn excerpt(&self, json: &str) -> Option<String> {
        let row = (self.is_in(json) || json.contains(MASK)).then(|| serde_json::from_str(json).ok())??;
        self.excerpt_of(&row, "", false)
    }

    fn excerpt_of(&self, value: &Value, key: &str, in_payload: bool) -> Option<String> {
        match value {
            Value::String(string) if in_payload || !is_machinery(key, string) => self.excerpt_in(string),
            Value::Number(number) if in_payload => self.excerpt_in(&number.to_string()),
            Value::Array(items) => items.iter().find_map(|item| self.excerpt_of(item, key, in_payload)),
            Value::Object(fields) => fields.iter().find_map(|(key, field)| {
                // Token counts are called `input` and `output` too, and the kind of an action `action`.
                let is_word =
                    field.is_number() || (field.is_string() && ["action", "response"].contains(&key.as_str()));
                let in_key = (in_payload && !STRUCTURE.contains(&key.as_str())).then(|| self.excerpt_in(key)).flatten();
                in_key.or_else(|| {
                    self.excerpt_of(field, key, in_payload || (PAYLOADS.contains(&key.as_str()) && !is_word))
                })
            }),
            _ => None,
        }
    }

    fn excerpt_in(&self, string: &str) -> Option<String> {
        let place = self.spelled.find(string).map(|found| found.range()).or_else(|| self.partly_masked(string))?;
        let before = text::tail(&string[..place.start], EXCERPT_MARGIN_BYTES);
        let after = text::head(&string[place.end..], EXCERPT_MARGIN_BYTES);
        let words = [before, &string[place], after].concat().split_whitespace().collect::<Vec<_>>().join(" ");
        Some(text::line(&words, 4 * EXCERPT_MARGIN_BYTES))
    }

    /// A mask that has the text's beginning before it, or its end after it.
    fn partly_masked(&self, string: &str) -> Option<Range<usize>> {
        let (plain, reach) = (&self.plain, 4 * self.plain.len());
        let mut masks = string.match_indices(MASK).filter_map(|(at, _)| Some(at..at + string[at..].find(']')? + 1));
        masks.find(|mask| {
            let before = comparable(text::tail(&string[..mask.start], reach));
            let after = comparable(text::head(&string[mask.end..], reach));
            let beginning = (1..plain.len()).rfind(|&length| before.ends_with(&plain[..length]));
            let end = (1..plain.len()).rfind(|&length| after.starts_with(&plain[plain.len() - length..]));
            beginning.unwrap_or(0) + end.unwrap_or(0) >= MIN_BYTES_BESIDE_MASK
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn content_matches_however_it_is_spelled_and_machinery_does_not() {
        let password = r#"x9"K&é\p/2zQ"#;
        let result = |text: &str| json!({"message": {"content": [{"type": "tool_result", "content": text}]}});
        for (needle, row, expected) in [
            ("2026", json!({"timestamp": "2026-01-01T00:00:00Z", "uuid": "2026", "parentUuid": "a2026"}), None),
            ("2026", json!({"message": {"model": "m-20260101", "id": "msg_2026"}, "gitBranch": "2026"}), None),
            ("2026", json!({"message": {"content": "2026"}}), Some("2026")),
            ("2026", json!({"input": {"order_id": 2026}}), Some("2026")),
            ("okapi", result("the\n  Okapi is down"), Some("the Okapi is down")),
            (password, result(&json!({"pw": password}).to_string()), Some(r#"{"pw":"x9\"K&é\\p/2zQ"}"#)),
            (password, result(r#"x9\"K\u0026\u00e9\\p\/2zQ"#), Some(r#"x9\"K\u0026\u00e9\\p\/2zQ"#)),
            (password, result("x9%22K%26%C3%A9%5Cp%2F2zQ"), Some("x9%22K%26%C3%A9%5Cp%2F2zQ")),
            (password, result(r#"A=[masked:secret]"K&é\p/2zQ"#), Some(r#"A=[masked:secret]"K&é\p/2zQ"#)),
            (password, result("A=[masked:secret] B=2zQ"), None),
        ] {
            assert_eq!(Needle::new(needle).unwrap().excerpt(&row.to_string()).as_deref(), expected, "{row}");
        }
    }
}
