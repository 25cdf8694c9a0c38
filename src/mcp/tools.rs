//! The tools that are offered, their schemas, and the error for arguments that do not fit one.

use anyhow::{Result, anyhow};
use backstory_schemas::text::line;
use rmcp::model::{JsonObject, MetaObject, Tool, ToolAnnotations};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use super::Project;
use super::calls::{AddEpisode, AddFact, Analyze, Arguments, Discover, Recap, Search, Show, Why};
use super::review::{Review, ReviewPropose};

pub struct Entry {
    name: &'static str,
    description: &'static str,
    writes: bool,
    /// Arguments that are right, for the error that wrong ones get.
    example: &'static str,
    schema: fn() -> JsonObject,
    run: fn(&Entry, &Project, JsonObject) -> Result<String>,
}

const DISCOVER: &str = "discover";

static TOOLS: [Entry; 10] = [
    Entry::new::<Search>(
        "search",
        "Ask this project's past agent sessions a question, or paste an error. Gives the passages that answer it.",
        r#"{"query": "retry on timeout"}"#,
    ),
    Entry::new::<Show>(
        "show",
        "Expand an id from backstory: a hit in its context, a task, a session or a learning.",
        r#"{"id": "3f2a9c01b7de"}"#,
    ),
    Entry::new::<Recap>(
        "recap",
        "Tell what was done in this project lately or on a branch, and what is still open.",
        r#"{"since": "3d"}"#,
    ),
    Entry::new::<Why>(
        "why",
        "Find the past task, request and reasoning behind a file, a line or a commit.",
        r#"{"target": "src/app.ts:42"}"#,
    ),
    Entry::new::<AddFact>(
        "add_fact",
        "Remember a lasting fact about this project for later sessions. It is marked as an agent's.",
        r#"{"text": "The API listens on port 8080", "kind": "endpoint"}"#,
    )
    .writing(),
    Entry::new::<AddEpisode>(
        "add_episode",
        "Remember what happened and what it taught, for later sessions. It is marked as an agent's.",
        r#"{"text": "The build ran out of memory; -j2 fixed it", "kind": "workaround"}"#,
    )
    .writing(),
    Entry::new::<Analyze>(
        "analyze_conversation",
        "Extract facts and episodes from one exchange, and store them as an agent's.",
        r#"{"user_message": "We use PostgreSQL 16", "return_only": true}"#,
    )
    .writing(),
    Entry::new::<Review>(
        "review",
        "Read a page of the user's unreviewed prompts, to find their standing rules. Only when they ask for a review.",
        "{}",
    ),
    Entry::new::<ReviewPropose>(
        "review_propose",
        "Propose standing rules, each with the user's exact words, for them to approve by typing its code. Also for a \
         lasting preference that they have just stated.",
        r#"{"proposals": [{"text": "Use pnpm, not npm", "quotes": [{"text": "we only use pnpm"}]}]}"#,
    )
    .writing(),
    Entry::new::<Discover>(DISCOVER, "", r#"{"expression": "(@ project :modules)"}"#),
];

pub fn list(discover_description: &str) -> Vec<Tool> {
    let tool = |entry: &Entry| {
        let hints = ToolAnnotations::new().read_only(!entry.writes).destructive(false).open_world(false);
        let tool = |description: &str| Tool::new(entry.name, description.to_owned(), (entry.schema)()).annotate(hints);
        if entry.name != DISCOVER {
            return tool(entry.description);
        }
        // Without this, Claude Code shows the model only the tool's name.
        let always_load = JsonObject::from_iter([("anthropic/alwaysLoad".into(), true.into())]);
        tool(discover_description).with_meta(MetaObject(always_load))
    };
    TOOLS.iter().map(tool).collect()
}

pub fn named(name: &str) -> Result<&'static Entry, String> {
    TOOLS.iter().find(|tool| tool.name == name).ok_or_else(|| {
        format!("there is no tool {:?}, only: {}", line(name, 60), TOOLS.each_ref().map(|tool| tool.name).join(", "))
    })
}

impl Entry {
    const fn new<A: Arguments>(name: &'static str, description: &'static str, example: &'static str) -> Self {
        Self { name, description, writes: false, example, schema: schema::<A>, run: Self::parse_and_run::<A> }
    }

    const fn writing(self) -> Self {
        Self { writes: true, ..self }
    }

    pub fn call(&self, project: &Project, arguments: JsonObject) -> Result<String> {
        (self.run)(self, project, arguments)
    }

    fn parse_and_run<A: Arguments>(&self, project: &Project, mut arguments: JsonObject) -> Result<String> {
        // Some models send null for what they leave out.
        arguments.retain(|_, value| !value.is_null());
        let parsed = A::deserialize(&arguments).map_err(|error| {
            let schema = schema::<A>();
            let fields = schema["properties"].as_object().into_iter().flatten().map(|(name, field)| {
                let is_required =
                    schema.get("required").and_then(Value::as_array).is_some_and(|names| names.contains(&json!(name)));
                let kind = field["type"].as_str().unwrap_or("string");
                format!("{name} ({kind}{})", if is_required { ", required" } else { "" })
            });
            let (cause, fields) = (line(&error.to_string(), 300), fields.collect::<Vec<_>>().join(", "));
            anyhow!("{cause}. {} takes {fields}, as in {}", self.name, self.example)
        });
        parsed?.run(project)
    }
}

/// The plain kind of schema that every model's API takes: no references, no nulls and no alternatives.
fn schema<A: JsonSchema>() -> JsonObject {
    let simplify = |schema: &mut Schema| {
        if let Some(Value::Array(alternatives)) = schema.remove("anyOf").or_else(|| schema.remove("oneOf")) {
            let words = alternatives
                .iter()
                .flat_map(|one| one["enum"].as_array().cloned().unwrap_or(vec![one["const"].clone()]));
            schema.insert("enum".into(), words.collect());
            schema.insert("type".into(), "string".into());
        }
        for key in ["type", "enum"] {
            if let Some(Value::Array(values)) = schema.get_mut(key) {
                values.retain(|value| !value.is_null() && value != "null");
            }
        }
        if let Some(only) = schema.get("type").and_then(|types| types.get(0)).cloned() {
            schema.insert("type".into(), only);
        }
        for key in ["title", "format"] {
            schema.remove(key);
        }
    };
    let settings = SchemaSettings::default().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<A>();
    innermost_first(&mut schema, &simplify);
    std::mem::take(schema.ensure_object())
}

fn innermost_first(schema: &mut Schema, change: &impl Fn(&mut Schema)) {
    schemars::transform::transform_subschemas(&mut |inner: &mut Schema| innermost_first(inner, change), schema);
    change(schema);
}
