//! The fields of an address or a form. All of a view's state is in them, so every view can be linked to.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use anyhow::{Result, anyhow};
use backstory_schemas::Time;

#[derive(Clone, Default, serde::Deserialize)]
#[serde(transparent)]
pub struct Params(BTreeMap<String, String>);

pub fn encode(value: impl Display) -> String {
    let Ok(encoded) = askama::filters::urlencode_strict(value);
    encoded.to_string()
}

impl Params {
    /// Empty if absent.
    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", |value| value.trim())
    }

    pub fn given(&self, name: &str) -> Option<String> {
        Some(self.get(name)).filter(|value| !value.is_empty()).map(Into::into)
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let parse = |value: String| value.parse().map_err(|error| anyhow!("`{name}` cannot be {value:?}: {error}"));
        self.given(name).map(parse).transpose()
    }

    /// A text area's value. Browsers send its line ends as CRLF.
    pub fn text(&self, name: &str) -> String {
        self.get(name).replace("\r\n", "\n")
    }

    /// A field's value, if the form has that field and it no longer says `was`.
    pub fn edited(&self, name: &str, was: &str) -> Option<String> {
        Some(self.text(name)).filter(|text| self.0.contains_key(name) && *text != was.trim().replace("\r\n", "\n"))
    }

    /// `period` is a day, a month or an age. `since` and `until` each overrule their end of it.
    pub fn since(&self) -> Result<Option<Time>> {
        let since = self.given("since").or_else(|| self.given("period"));
        since.as_deref().map(Time::start_of).transpose().map_err(anyhow::Error::msg)
    }

    pub fn until(&self) -> Result<Option<Time>> {
        let period = self.given("period").filter(|period| period.parse::<jiff::Span>().is_err());
        self.given("until").or(period).as_deref().map(Time::end_of).transpose().map_err(anyhow::Error::msg)
    }

    pub fn offset(&self) -> Result<usize> {
        Ok(self.parsed::<u32>("offset")?.unwrap_or(0) as usize)
    }

    pub fn is_empty(&self) -> bool {
        self.0.values().all(String::is_empty)
    }

    /// A link to the same view with one field changed. An empty value removes the field.
    pub fn with(&self, name: &str, value: impl Display) -> String {
        self.with_all(&[(name, &value.to_string())])
    }

    pub fn with_all(&self, changes: &[(&str, &str)]) -> String {
        let mut fields = self.0.clone();
        fields.extend(changes.iter().map(|&(name, value)| (name.into(), value.into())));
        let given = fields.iter().filter(|(_, value)| !value.is_empty());
        let pairs: Vec<String> = given.map(|(name, value)| format!("{}={}", encode(name), encode(value))).collect();
        format!("?{}", pairs.join("&"))
    }
}
