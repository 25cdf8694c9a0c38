//! From a stored row to events. The format drifts, so every field is optional, and rare ones are read as any JSON.

use std::fmt;

use backstory_schemas::event::{Body, Mark, NoteKind, Outcome, Via};
use backstory_schemas::usage::{Billing, Tokens};
use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, SeqAccess, Visitor};
use serde_json::Value;

use super::{Claude, user_text};
use crate::sources::{Parsed, Source};

/// Row types that this release knows, whether or not they hold anything to read.
const KNOWN: &[&str] = &[
    "agent-color",
    "agent-name",
    "agent-setting",
    "ai-title",
    "assistant",
    "atis-latch",
    "attachment",
    "bridge-session",
    "call-started",
    "cost-state",
    "custom-title",
    "file-history-snapshot",
    "mode",
    "permission-mode",
    "pr-link",
    "progress",
    "queue-operation",
    "summary",
    "system",
    "tag",
    "tools-used",
    "user",
    "worktree-state",
];

pub fn is_known(kind: &str) -> bool {
    KNOWN.contains(&kind)
}

#[derive(Deserialize)]
pub struct Identity {
    pub uuid: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Row {
    r#type: String,
    uuid: Value,
    request_id: Value,
    subtype: Value,
    message: Option<Message>,
    is_sidechain: Option<bool>,
    is_meta: Option<bool>,
    is_compact_summary: Option<bool>,
    is_api_error_message: Option<bool>,
    origin: Value,
    entrypoint: Value,
    tool_use_result: Value,
    data: Option<Progress>,
    attachment: Value,
    operation: Value,
    content: Value,
    ai_title: Value,
    custom_title: Value,
    summary: Value,
    pr_url: Value,
}

#[derive(Deserialize)]
struct Progress {
    message: Option<Box<Row>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    id: Option<String>,
    model: Option<String>,
    content: Content,
    usage: Option<Usage>,
    /// Null while the response is still streaming.
    #[serde(deserialize_with = "is_null", rename = "stop_reason")]
    is_partial: bool,
}

fn is_null<'de, D: Deserializer<'de>>(input: D) -> Result<bool, D::Error> {
    Ok(Option::<IgnoredAny>::deserialize(input)?.is_none())
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Usage {
    r#type: Option<String>,
    model: Option<String>,
    speed: Value,
    input_tokens: Count,
    output_tokens: Count,
    cache_creation_input_tokens: Count,
    cache_read_input_tokens: Count,
    cache_creation: Option<CacheCreation>,
    iterations: Option<Vec<Usage>>,
}

/// A count that is missing or oddly written must not cost the row its text.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(from = "Value")]
struct Count(u64);

impl From<Value> for Count {
    fn from(value: Value) -> Self {
        Self(crate::sources::count(&value))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CacheCreation {
    ephemeral_1h_input_tokens: Count,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block {
    r#type: String,
    text: Option<String>,
    thinking: Option<String>,
    id: Option<String>,
    name: Option<String>,
    input: Value,
    tool_use_id: Option<String>,
    content: Content,
    is_error: Option<bool>,
}

/// A string, one block, or a list of them.
#[derive(Default)]
struct Content(Vec<Block>);

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Content {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("text or a list of blocks")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_str<E>(self, text: &str) -> Result<Self, E> {
        Ok(Self(vec![Block { r#type: "text".into(), text: Some(text.into()), ..Block::default() }]))
    }

    fn visit_map<A: serde::de::MapAccess<'de>>(self, block: A) -> Result<Self, A::Error> {
        Ok(Self(vec![Block::deserialize(serde::de::value::MapAccessDeserializer::new(block))?]))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Self(blocks)) = items.next_element()? {
            self.0.extend(blocks);
        }
        Ok(self)
    }
}

impl Content {
    fn text(self) -> String {
        self.0.into_iter().filter_map(|block| block.text).reduce(|all, next| all + "\n" + &next).unwrap_or_default()
    }
}

fn note(kind: NoteKind, text: &Value) -> Vec<Body> {
    text.as_str().map(|text| Body::Note { kind, text: text.into() }).into_iter().collect()
}

impl Row {
    pub fn parse(mut self) -> Parsed {
        let delegated = self.is_sidechain == Some(true);
        let message = self.message.take().unwrap_or_default();
        let queued = |prompt: Value| {
            user_text::read(&Content::deserialize(prompt).map(Content::text).unwrap_or_default(), Via::Queued)
        };
        let bodies = match self.r#type.as_str() {
            "user" => self.user(message.content, delegated),
            "assistant" => self.assistant(message),
            "progress" => match self.data.and_then(|progress| progress.message) {
                Some(nested) => return Self { is_sidechain: Some(true), ..*nested }.parse(),
                None => Vec::new(),
            },
            "attachment" if self.attachment["type"] == "queued_command" && !delegated => {
                let typed = self.attachment["commandMode"].as_str().is_none_or(|mode| mode == "prompt");
                if typed && is_human(&self.attachment["origin"]) {
                    queued(self.attachment["prompt"].take())
                } else {
                    vec![]
                }
            }
            "queue-operation" if self.operation == "enqueue" => queued(self.content),
            "system" if self.subtype == "away_summary" => {
                let recap = self.content.as_str().map(|recap| recap.trim_end_matches("(disable recaps in /config)"));
                note(NoteKind::Recap, &recap.map(str::trim_end).into())
            }
            "ai-title" => note(NoteKind::Title, &self.ai_title),
            "custom-title" => note(NoteKind::Title, &self.custom_title),
            // It may describe another session: older clients put the summaries of a whole folder in one file.
            "summary" => note(NoteKind::Compaction, &self.summary),
            "pr-link" => note(NoteKind::PullRequest, &self.pr_url),
            known if is_known(known) => Vec::new(),
            _ => return Parsed { unknown: Some(self.r#type), ..Parsed::default() },
        };
        Parsed { bodies, delegated, unknown: None }
    }

    fn user(&self, content: Content, delegated: bool) -> Vec<Body> {
        let (results, others): (Vec<_>, Vec<_>) =
            content.0.into_iter().partition(|block| block.r#type == "tool_result");
        let (mut bodies, beside_results) = (Vec::new(), !results.is_empty());
        for result in results {
            let text = user_text::without_reminders(result.content.text());
            let outcome = user_text::outcome(&text, result.is_error == Some(true));
            let refused = outcome == Outcome::Refused;
            let said =
                if refused { user_text::refusal(&text) } else { user_text::answers(&self.tool_use_result, &text) };
            // The refusal's own wording is the client's, and would only repeat the user's words.
            let text = if refused { String::new() } else { text };
            bodies.push(Body::ToolResult { call: result.tool_use_id.unwrap_or_default(), text, outcome });
            bodies.extend(said);
        }
        let text = Content(others).text();
        match () {
            () if text.is_empty() || self.is_meta == Some(true) => {}
            () if self.is_compact_summary == Some(true) => bodies.push(Body::Note { kind: NoteKind::Compaction, text }),
            () if delegated => bodies.push(Body::Note { kind: NoteKind::Briefing, text }),
            () if !is_human(&self.origin) => {}
            () => bodies.extend(user_text::read(&text, if beside_results { Via::Queued } else { Via::Typed })),
        }
        let through_sdk = self.entrypoint.as_str().is_some_and(|entrypoint| entrypoint.starts_with("sdk"));
        if through_sdk && !beside_results && matches!(bodies.last(), Some(Body::Prompt { .. })) {
            bodies.push(Body::Mark { mark: Mark::Programmatic });
        }
        bodies
    }

    fn assistant(&self, message: Message) -> Vec<Body> {
        let model = message.model.unwrap_or_default();
        if model == "<synthetic>" || self.is_api_error_message == Some(true) {
            return self
                .is_api_error_message
                .filter(|&error| error)
                .map(|_| Body::Mark { mark: Mark::ApiError })
                .into_iter()
                .collect();
        }
        let body = |block: Block| match block.r#type.as_str() {
            "text" => Some(Body::Reply { text: block.text? }),
            "thinking" => Some(Body::Thinking { text: block.thinking.unwrap_or_default() }),
            "tool_use" | "server_tool_use" => Some(Body::ToolCall(Claude.call(block.id?, block.name?, &block.input))),
            _ => None,
        };
        let mut bodies: Vec<Body> = message.content.0.into_iter().filter_map(body).collect();
        if let Some(usage) = message.usage {
            let response = message.id.unwrap_or_else(|| self.uuid.to_string());
            // Anthropic's own API names each request. Some relays give every response the same id.
            let shared_id = !self.request_id.is_string();
            let plain = Billing { shared_id, ..Billing::default() };
            // An advisor's tokens stand only among the iterations; the others are already in the total.
            for (index, step) in usage.iterations.iter().flatten().enumerate() {
                if step.r#type.as_deref().is_some_and(|kind| kind.starts_with("advisor")) {
                    let model = step.model.as_ref().unwrap_or(&model).clone();
                    let response = format!("{response}/{index}");
                    bodies.push(Body::Usage { response, model, tokens: step.tokens(), billing: plain });
                }
            }
            let billing = Billing { fast: usage.speed == "fast", partial: message.is_partial, ..plain };
            bodies.push(Body::Usage { response, model, tokens: usage.tokens(), billing });
        }
        bodies
    }
}

/// Newer clients say who a message is from.
fn is_human(origin: &Value) -> bool {
    origin["kind"].as_str().is_none_or(|kind| kind == "human")
}

impl Usage {
    fn tokens(&self) -> Tokens {
        Tokens {
            input: self.input_tokens.0,
            output: self.output_tokens.0,
            cache_write: self.cache_creation_input_tokens.0,
            cache_write_1h: self
                .cache_creation
                .as_ref()
                .map(|cache| cache.ephemeral_1h_input_tokens)
                .unwrap_or_default()
                .0,
            cache_read: self.cache_read_input_tokens.0,
        }
    }
}
