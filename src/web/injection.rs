//! What memory said to an agent, and why.

use askama::Template;
use backstory_schemas::moment::{Injection, Occasion};
use backstory_schemas::{MARKER, MARKER_END};

use super::format::{Number, Text, When};
use super::html::Html;

#[derive(Template)]
#[template(path = "injection.html")]
struct InjectionCard<'a> {
    injection: &'a Injection,
}

impl InjectionCard<'_> {
    fn heading(&self) -> &'static str {
        match self.injection.record.occasion {
            _ if self.injection.record.denied => "A guard denied a tool call",
            Occasion::SessionStart => "Injected at the start of the session",
            Occasion::Prompt => "Injected with the prompt",
            Occasion::BeforeTool => "Injected before a tool call",
            Occasion::AfterTool => "Injected after a tool call",
            Occasion::SessionEnd => "Injected at the end of the session",
        }
    }

    /// All that was said, without the marks around it.
    fn text(&self) -> &str {
        self.injection.record.text.trim().trim_start_matches(MARKER).trim_end_matches(MARKER_END).trim()
    }
}

/// Names its card on a page.
pub fn anchor(injection: &Injection) -> String {
    format!("injection-{}", injection.time.0)
}

pub fn card(injection: &Injection) -> Html {
    Html::of(InjectionCard { injection })
}
