//! Copies a JSON row in one pass: strings are decoded and masked, and bulk is skipped without being decoded.

use std::borrow::Cow;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};

use super::scan::{self, Find};
use super::value::{self, Form};
use super::{Redactor, replace, unclosed_private};

/// No name of a setting is longer.
const MAX_LABEL_BYTES: usize = 100;

/// JSON on one line, in which every string has been through the [`Redactor`].
#[derive(Clone)]
pub struct Masked {
    json: String,
    /// None if nothing was masked. It is never stored.
    removed: Option<Box<Removed>>,
}

#[derive(Clone)]
struct Removed {
    /// The secrets that are to be masked elsewhere in the session too.
    distinctive: Vec<String>,
    /// The row, trimmed but not masked.
    original: String,
}

impl fmt::Debug for Masked {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.json)
    }
}

impl Masked {
    pub fn as_str(&self) -> &str {
        &self.json
    }

    /// For rows that come out of the log, or that hold hashes only.
    pub(crate) fn already(json: String) -> Self {
        Self { json, removed: None }
    }

    pub(crate) fn distinctive_secrets(&self) -> &[String] {
        self.removed.as_ref().map_or(&[], |removed| &removed.distinctive)
    }

    /// The row as a release that missed its secrets stored it, if it has any.
    pub(crate) fn original(&self) -> Option<&str> {
        Some(&self.removed.as_ref()?.original)
    }

    /// The row without what follows a `<private>` that nothing closes, if it has such a tag.
    pub(crate) fn without_unclosed_private(&self) -> Option<Self> {
        lazy_regex::regex_is_match!("(?i-u)<private>", &self.json).then_some(())?;
        let mut copy = Copy::of(&self.json, &Trim::Keep, Masking::UnclosedPrivate).ok()?;
        Some(Self { json: copy.json().ok()?, removed: self.removed.clone() })
    }
}

/// What to keep of a JSON value. An array's rule applies to each of its items.
pub enum Trim {
    Keep,
    Drop,
    /// Keep, and report the string.
    Note(Field),
    /// Report the string instead of keeping it.
    Take(Field),
    /// An object: the named fields by their own rules, and the others kept.
    Except(&'static [(&'static str, Trim)]),
    /// An object: the named fields by their own rules, and nothing else. Any other value is emptied.
    Only(&'static [(&'static str, Trim)]),
}

/// What a source needs to know of a row before it is stored.
#[derive(Clone, Copy)]
pub enum Field {
    Type,
    Id,
    InnerId,
    Time,
    Session,
    Thread,
    Cwd,
    Branch,
}

#[derive(Default)]
pub struct Fields([Option<String>; 8]);

impl Fields {
    pub fn get(&self, field: Field) -> Option<&str> {
        self.0[field as usize].as_deref()
    }
}

impl Redactor {
    pub fn json(&self, json: &str, trim: &Trim) -> serde_json::Result<(Masked, Fields)> {
        let mut copy = Copy::of(json, trim, Masking::Secrets(self))?;
        let mut masked = copy.json()?;
        if copy.has_label {
            masked = copy.mask_labelled(masked);
        }
        let original = copy.has_masks.then(|| Copy::of(json, trim, Masking::Nothing)?.json()).transpose()?;
        let removed = original.map(|original| Removed { distinctive: copy.distinctive, original }.into());
        Ok((Masked { json: masked, removed }, copy.fields))
    }

    pub fn value(&self, value: &impl Serialize) -> serde_json::Result<Masked> {
        Ok(self.json(&serde_json::to_string(value)?, &Trim::Keep)?.0)
    }
}

#[derive(Clone, Copy)]
enum Masking<'a> {
    Secrets(&'a Redactor),
    UnclosedPrivate,
    Nothing,
}

struct Copy<'a> {
    masking: Masking<'a>,
    out: Vec<u8>,
    fields: Fields,
    has_masks: bool,
    distinctive: Vec<String>,
    /// Whether one string names a secret that another may hold, as in `{"name": "DB_PASSWORD", "value": "…"}`.
    has_label: bool,
}

impl<'a> Copy<'a> {
    fn of(json: &str, trim: &Trim, masking: Masking<'a>) -> serde_json::Result<Self> {
        // Escaping a string first makes room for six times its length.
        let out = Vec::with_capacity(json.len().min(8 << 10) * 6);
        let mut copy = Self {
            masking,
            out,
            fields: Fields::default(),
            has_masks: false,
            distinctive: Vec::new(),
            has_label: false,
        };
        let mut input = serde_json::Deserializer::from_str(json);
        Node { copy: &mut copy, trim, name: "" }.deserialize(&mut input)?;
        input.end().map(|()| copy)
    }

    fn json(&mut self) -> serde_json::Result<String> {
        let mut out = std::mem::take(&mut self.out);
        out.shrink_to_fit();
        String::from_utf8(out).map_err(serde::de::Error::custom)
    }

    /// `text` is the string in the field `name`, or a field's name if that is empty.
    fn masked<'t>(&mut self, name: &str, text: &'t str) -> Cow<'t, str> {
        let finds = match self.masking {
            Masking::Nothing => Vec::new(),
            Masking::UnclosedPrivate => Vec::from_iter(unclosed_private(text)),
            Masking::Secrets(_) if !name.is_empty() && is_secret_field(name, text) => {
                vec![Find::by_context(text, 0..text.len(), "secret")]
            }
            Masking::Secrets(redactor) => {
                self.has_label |= is_label(name, text);
                redactor.find(text)
            }
        };
        if finds.is_empty() { text.into() } else { self.replace(text, finds) }
    }

    /// Whether the field `name` is surely no secret itself, as nearly all are: a token is longer, or has a digit.
    fn is_plain_name(&self, name: &str) -> bool {
        let has_patterns = matches!(self.masking, Masking::Secrets(redactor) if !redactor.patterns.is_empty());
        !has_patterns && name.len() <= 32 && name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
    }

    /// Writes a string that needs no escapes.
    fn write_plain(&mut self, text: &str) {
        self.out.reserve(text.len() + 2);
        self.out.push(b'"');
        self.out.extend_from_slice(text.as_bytes());
        self.out.push(b'"');
    }

    fn replace<'t>(&mut self, text: &'t str, mut finds: Vec<Find>) -> Cow<'t, str> {
        self.has_masks |= !finds.is_empty();
        self.distinctive.extend(finds.iter_mut().filter_map(|find| find.distinctive.take()));
        replace(text, finds)
    }

    /// Reads the row as text, in which names stand beside their values, and masks the strings that are secrets.
    fn mask_labelled(&mut self, json: String) -> String {
        let mut finds = scan::find(&json);
        finds.retain_mut(|find| {
            let (before, after) = (&json[..find.range.start], &json[find.range.end..]);
            let is_whole = (before.ends_with(":\"") || before.ends_with(",\"")) && after.starts_with('"');
            let string =
                is_whole.then(|| serde_json::from_str(&json[before.len() - 1..=find.range.end]).ok()).flatten();
            find.distinctive = string.clone().filter(|string: &String| value::is_distinctive(string));
            string.is_some()
        });
        let masked = self.replace(&json, finds).into_owned();
        if serde_json::from_str::<IgnoredAny>(&masked).is_ok() { masked } else { json }
    }

    fn write<E: serde::de::Error>(&mut self, value: impl Serialize) -> Result<(), E> {
        serde_json::to_writer(&mut self.out, &value).map_err(E::custom)
    }

    /// Items are each followed by a comma, and the last of those gives way to the bracket.
    fn close(&mut self, bracket: u8) {
        self.out.pop_if(|last| *last == b',');
        self.out.push(bracket);
    }
}

fn is_secret_field(name: &str, text: &str) -> bool {
    // The commonest fields are not worth scanning.
    if matches!(name, "type" | "text" | "content" | "id" | "role" | "model" | "version" | "name") {
        return false;
    } else if name.eq_ignore_ascii_case("authorization") {
        return text.len() >= 16 && !value::is_placeholder(text);
    }
    let form = |is_upper| if is_upper { Form::Setting } else { Form::Quoted };
    scan::as_name(name).is_some_and(|name| value::is_secret(&name, text, form(name.is_upper)))
}

fn is_label(name: &str, text: &str) -> bool {
    let names = matches!(name, "name" | "Name" | "key" | "Key" | "ParameterKey") || text.starts_with("--");
    (name == "kind" && text == "Secret") || (names && text.len() <= MAX_LABEL_BYTES && scan::as_name(text).is_some())
}

struct Node<'c, 'a> {
    copy: &'c mut Copy<'a>,
    trim: &'c Trim,
    /// The field that holds this value.
    name: &'c str,
}

impl Node<'_, '_> {
    fn string(self, text: &str, needs_escapes: bool) {
        let text = match self.trim {
            Trim::Only(_) => "".into(),
            // A user's pattern must not merge rows or sessions by masking what tells them apart.
            Trim::Note(Field::Id | Field::InnerId | Field::Time) | Trim::Take(Field::Session) => text.into(),
            Trim::Note(_) | Trim::Take(_) => self.copy.masked("", text),
            _ => self.copy.masked(self.name, text),
        };
        if let Trim::Note(field) | Trim::Take(field) = self.trim {
            self.copy.fields.0[*field as usize] = Some(text.to_string());
        }
        if needs_escapes {
            json_escape_simd::escape_into(&text, &mut self.copy.out)
        } else {
            self.copy.write_plain(&text)
        }
    }
}

#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> DeserializeSeed<'de> for Node<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_any(self)
    }
}

macro_rules! copy_scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E: serde::de::Error>(self, value: $type) -> Result<(), E> {
            self.copy.write(value)
        }
    )*};
}

impl<'de> Visitor<'de> for Node<'_, '_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    copy_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64);

    fn visit_unit<E: serde::de::Error>(self) -> Result<(), E> {
        self.copy.write(())
    }

    /// serde lends a string only if it has no escapes.
    fn visit_borrowed_str<E: serde::de::Error>(self, text: &'de str) -> Result<(), E> {
        self.string(text, false);
        Ok(())
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<(), E> {
        self.string(text, true);
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.copy.out.push(b'[');
        while items.next_element_seed(Node { copy: self.copy, trim: self.trim, name: self.name })?.is_some() {
            self.copy.out.push(b',');
        }
        self.copy.close(b']');
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let (rules, otherwise) = match self.trim {
            Trim::Except(rules) => (*rules, &Trim::Keep),
            Trim::Only(rules) => (*rules, &Trim::Drop),
            _ => (&[][..], &Trim::Keep),
        };
        self.copy.out.push(b'{');
        while let Some(Name(name)) = fields.next_key()? {
            let rule = rules.iter().find(|(known, _)| *known == name);
            let trim = rule.map_or(otherwise, |(_, trim)| trim);
            if let Trim::Drop = trim {
                fields.next_value::<IgnoredAny>()?;
                continue;
            }
            let start = self.copy.out.len();
            if rule.is_some() || self.copy.is_plain_name(&name) {
                self.copy.write_plain(&name);
            } else {
                json_escape_simd::escape_into(self.copy.masked("", &name), &mut self.copy.out);
            }
            self.copy.out.push(b':');
            // In `{"password": {"value": "…"}}`, the outer name tells.
            let holder = if matches!(&*name, "value" | "default") && !self.name.is_empty() { self.name } else { &name };
            fields.next_value_seed(Node { copy: self.copy, trim, name: holder })?;
            self.copy.out.push(b',');
            if let Trim::Take(_) = trim {
                self.copy.out.truncate(start);
            }
        }
        self.copy.close(b'}');
        Ok(())
    }
}
