//! What memory said to an agent, and why.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::Result;
use askama::Template;
use backstory_schemas::Id;
use backstory_schemas::moment::{Injection, Occasion};
use backstory_schemas::search::{Show, Shown};

use super::App;
use super::format::{Number, Text, When};
use super::html::Html;

#[derive(Template)]
#[template(path = "injection.html")]
struct InjectionCard<'a> {
    injection: &'a Injection,
    texts: &'a HashMap<Id, Option<String>>,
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

    fn text(&self, id: &Id) -> Option<&str> {
        self.texts.get(id)?.as_deref()
    }
}

/// One card for each injection. The log holds only ids, so the texts are today's.
pub fn cards(app: &App, injections: &[Injection]) -> Result<Vec<Html>> {
    let mut texts = HashMap::new();
    for item in injections.iter().flat_map(|injection| &injection.record.items) {
        if let Entry::Vacant(entry) = texts.entry(item.id) {
            entry.insert(match app.client.call(Show { id: item.id.to_string(), ..Show::default() })? {
                Some(Shown::Task { task, .. }) => Some(task.title),
                Some(Shown::Learning { learning }) => Some(learning.lesson.text),
                Some(Shown::Tool { tool }) => Some(format!("`{}`: {}", tool.tool.command, tool.tool.description)),
                _ => None,
            });
        }
    }
    Ok(injections.iter().map(|injection| Html::of(InjectionCard { injection, texts: &texts })).collect())
}
