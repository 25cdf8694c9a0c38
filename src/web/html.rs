//! Markup.

use std::fmt;

use askama::Template;

/// Markup in which all stored text is already escaped. Templates escape every other type.
#[derive(Clone, Default)]
pub struct Html(pub String);

impl Html {
    pub fn of(template: impl Template) -> Self {
        Self(template.to_string())
    }

    /// Adds `text`, escaped.
    pub fn text(&mut self, text: &str) {
        let Ok(escaped) = askama::filters::escape(text, askama::filters::Html);
        self.0 += &escaped.to_string();
    }

    pub fn element(&mut self, tag: &'static str, class: &'static str, text: &str) {
        self.0 += &format!("<{tag} class=\"{class}\">");
        self.text(text);
        self.0 += &format!("</{tag}>");
    }
}

impl fmt::Display for Html {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl askama::filters::HtmlSafe for Html {}
