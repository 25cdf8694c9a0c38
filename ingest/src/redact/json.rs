//! Copies a JSON row in one pass: strings are decoded and masked, and bulk is skipped without being decoded.

use std::borrow::Cow;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};

use super::{MASK, Redactor, assignment};

/// JSON on one line, in which every string has been through the [`Redactor`].
#[derive(Clone, Debug)]
pub struct Masked(String);

impl Masked {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// For rows that come out of the log, or that hold hashes only.
    pub(crate) fn already(json: String) -> Self {
        Self(json)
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
        let mut copy =
            Copy { redactor: self, out: Vec::with_capacity(json.len().min(8 << 10) * 6), fields: Fields::default() };
        let mut input = serde_json::Deserializer::from_str(json);
        Node { copy: &mut copy, trim, name: "" }.deserialize(&mut input)?;
        input.end()?;
        Ok((Masked(simdutf8::basic::from_utf8(&copy.out).map_err(serde::de::Error::custom)?.into()), copy.fields))
    }

    pub fn value(&self, value: &impl Serialize) -> serde_json::Result<Masked> {
        Ok(self.json(&serde_json::to_string(value)?, &Trim::Keep)?.0)
    }
}

struct Copy<'a> {
    redactor: &'a Redactor,
    out: Vec<u8>,
    fields: Fields,
}

impl Copy<'_> {
    fn write<E: serde::de::Error>(&mut self, value: impl Serialize) -> Result<(), E> {
        serde_json::to_writer(&mut self.out, &value).map_err(E::custom)
    }

    /// Items are each followed by a comma, and the last of those gives way to the bracket.
    fn close(&mut self, bracket: u8) {
        self.out.pop_if(|last| *last == b',');
        self.out.push(bracket);
    }
}

struct Node<'c, 'a> {
    copy: &'c mut Copy<'a>,
    trim: &'c Trim,
    /// The field that holds this value.
    name: &'c str,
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

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<(), E> {
        let text = match self.trim {
            Trim::Only(_) => "".into(),
            // A user's pattern must not merge rows or sessions by masking what tells them apart.
            Trim::Note(Field::Id | Field::InnerId | Field::Time) | Trim::Take(Field::Session) => text.into(),
            Trim::Keep if assignment::is_secret_field(self.name, text) => format!("{MASK}secret]").into(),
            _ => self.copy.redactor.text(text),
        };
        if let Trim::Note(field) | Trim::Take(field) = self.trim {
            self.copy.fields.0[*field as usize] = Some(text.to_string());
        }
        json_escape_simd::escape_into(&text, &mut self.copy.out);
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
            let masked = if rule.is_some() { name.as_ref().into() } else { self.copy.redactor.text(&name) };
            json_escape_simd::escape_into(&masked, &mut self.copy.out);
            self.copy.out.push(b':');
            fields.next_value_seed(Node { copy: self.copy, trim, name: &name })?;
            self.copy.out.push(b',');
            if let Trim::Take(_) = trim {
                self.copy.out.truncate(start);
            }
        }
        self.copy.close(b'}');
        Ok(())
    }
}
