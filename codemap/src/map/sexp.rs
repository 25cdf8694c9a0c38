//! S-expressions, in which the map is saved, exported and shown. A record is a list of `:key value` pairs.

use std::borrow::Cow;
use std::fmt::{self, Display, Write};

use serde::{Serialize, Serializer};
use serde_json::{Map, Number, Value};

/// Lines are broken to stay about this short.
const WIDTH: usize = 120;
const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    Bool(bool),
    Number(Number),
    Text(String),
    Symbol(String),
    List(Vec<Datum>),
    Record(Vec<(Cow<'static, str>, Datum)>),
}

impl Datum {
    /// Indented, with a line for each item of a list that does not fit on one.
    pub fn pretty(&self) -> String {
        let mut text = String::new();
        self.write_pretty(&mut text, 0);
        text
    }

    pub fn write_pretty(&self, out: &mut String, indent: usize) {
        let new_line = |out: &mut String, indent| {
            out.push('\n');
            out.extend(std::iter::repeat_n(' ', indent));
        };
        let is_long = || indent + self.size() > WIDTH;
        match self {
            Self::List(items) if is_long() => {
                out.push('(');
                for (place, item) in items.iter().enumerate() {
                    if place > 0 {
                        new_line(out, indent + 1);
                    }
                    item.write_pretty(out, indent + 1);
                }
                out.push(')');
            }
            Self::Record(fields) if fields.iter().any(|(_, value)| value.holds_record()) && is_long() => {
                out.push('(');
                for (place, (key, value)) in fields.iter().enumerate() {
                    if place > 0 {
                        new_line(out, indent + 1);
                    }
                    out.extend([":", key]);
                    if value.holds_record() {
                        new_line(out, indent + 2);
                        value.write_pretty(out, indent + 2);
                    } else {
                        let _ = write!(out, " {value}");
                    }
                }
                out.push(')');
            }
            _ => drop(write!(out, "{self}")),
        }
    }

    fn holds_record(&self) -> bool {
        matches!(self, Self::Record(_)) || matches!(self, Self::List(items) if items.iter().any(Self::holds_record))
    }

    /// About how many bytes it takes on one line.
    pub fn size(&self) -> usize {
        match self {
            Self::Bool(_) | Self::Number(_) => 4,
            Self::Text(text) | Self::Symbol(text) => text.len() + 2,
            Self::List(items) => 2 + items.iter().map(|item| item.size() + 1).sum::<usize>(),
            Self::Record(fields) => 2 + fields.iter().map(|(key, value)| key.len() + 3 + value.size()).sum::<usize>(),
        }
    }
}

impl Display for Datum {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let gap = |place| if place == 0 { "" } else { " " };
        match self {
            Self::Bool(value) => out.write_str(if *value { "#t" } else { "#f" }),
            Self::Number(number) => number.fmt(out),
            Self::Symbol(name) => out.write_str(&backstory_schemas::text::inert(name)),
            Self::Text(text) if !text.contains(|c: char| c.is_control() || c == '"' || c == '\\') => {
                write!(out, "\"{text}\"")
            }
            Self::Text(text) => {
                out.write_char('"')?;
                text.chars().try_for_each(|c| match c {
                    '"' | '\\' => write!(out, "\\{c}"),
                    '\n' => out.write_str("\\n"),
                    c if c.is_control() => write!(out, "\\x{:x};", c as u32),
                    c => out.write_char(c),
                })?;
                out.write_char('"')
            }
            Self::List(items) => {
                out.write_char('(')?;
                items.iter().enumerate().try_for_each(|(place, item)| write!(out, "{}{item}", gap(place)))?;
                out.write_char(')')
            }
            Self::Record(fields) => {
                out.write_char('(')?;
                let mut fields = fields.iter().enumerate();
                fields.try_for_each(|(place, (key, value))| write!(out, "{}:{key} {value}", gap(place)))?;
                out.write_char(')')
            }
        }
    }
}

impl From<Value> for Datum {
    fn from(value: Value) -> Self {
        match value {
            Value::Null => Self::Bool(false),
            Value::Bool(value) => Self::Bool(value),
            Value::Number(number) => Self::Number(number),
            Value::String(text) => Self::Text(text),
            Value::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            Value::Object(fields) => {
                Self::Record(fields.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
            }
        }
    }
}

impl Serialize for Datum {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Bool(value) => value.serialize(serializer),
            Self::Number(number) => number.serialize(serializer),
            Self::Text(text) | Self::Symbol(text) => text.serialize(serializer),
            Self::List(items) => items.serialize(serializer),
            Self::Record(fields) => serializer.collect_map(fields.iter().map(|(key, value)| (key, value))),
        }
    }
}

/// Reads back, one after another, the values that [`Datum`] wrote.
pub struct Reader<'a>(pub &'a str);

impl Reader<'_> {
    /// `None` if the text is damaged or at its end.
    pub fn read(&mut self) -> Option<Value> {
        self.value(0)
    }

    fn skip_space(&mut self) {
        self.0 = self.0.trim_ascii_start();
        while self.0.starts_with(';') {
            self.0 = self.0.split_once('\n').map_or("", |(_, rest)| rest).trim_ascii_start();
        }
    }

    fn eat(&mut self, expected: char) -> bool {
        self.skip_space();
        self.0.strip_prefix(expected).map(|rest| self.0 = rest).is_some()
    }

    fn word(&mut self) -> &str {
        let end = self.0.find(|c: char| c.is_ascii_whitespace() || c == ')').unwrap_or(self.0.len());
        let (word, rest) = self.0.split_at(end);
        self.0 = rest;
        word
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        if self.eat('"') {
            return self.text().map(Value::String);
        }
        if !self.eat('(') {
            return match self.word() {
                "#t" => Some(true.into()),
                "#f" => Some(false.into()),
                number => number.parse().ok().map(Value::Number),
            };
        }
        let (mut items, mut fields) = (Vec::new(), Map::new());
        while !self.eat(')') {
            let key = self.eat(':').then(|| self.word().to_owned());
            let value = (depth < MAX_DEPTH).then(|| self.value(depth + 1))??;
            match key {
                Some(key) => drop(fields.insert(key, value)),
                None => items.push(value),
            }
        }
        Some(if fields.is_empty() { items.into() } else { fields.into() })
    }

    fn text(&mut self) -> Option<String> {
        let mut text = String::new();
        loop {
            let (plain, rest) = self.0.split_at(self.0.find(['"', '\\'])?);
            text.push_str(plain);
            if let Some(rest) = rest.strip_prefix('"') {
                self.0 = rest;
                return Some(text);
            }
            let (escaped, rest) = match rest[1..].split_at_checked(1)? {
                ("n", rest) => ('\n', rest),
                ("x", rest) => {
                    let (digits, rest) = rest.split_once(';')?;
                    (char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, rest)
                }
                (itself, rest) => (itself.chars().next()?, rest),
            };
            text.push(escaped);
            self.0 = rest;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random(rng: &mut fastrand::Rng, depth: usize) -> Value {
        match rng.usize(..if depth < 4 { 5 } else { 3 }) {
            0 => rng.bool().into(),
            1 => rng.i64(..).into(),
            2 => (0..rng.usize(..40))
                .filter_map(|_| rng.choice("a \"\\\n\t\x1b;:()é語x".chars().collect::<Vec<_>>()))
                .collect::<String>()
                .into(),
            3 => (0..rng.usize(..5)).map(|_| random(rng, depth + 1)).collect(),
            _ => (0..rng.usize(1..5)).map(|key| (format!("key-{key}"), random(rng, depth + 1))).collect(),
        }
    }

    #[test]
    fn what_is_written_reads_back_and_a_cut_list_does_not() {
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..300 {
            let value = Value::Array(vec![random(&mut rng, 0)]);
            let text = Datum::from(value.clone()).pretty();
            assert_eq!(Reader(&text).read(), Some(value), "{text}");
            assert_eq!(Reader(&text[..text.floor_char_boundary(rng.usize(..text.len()))]).read(), None, "{text}");
        }
    }
}
