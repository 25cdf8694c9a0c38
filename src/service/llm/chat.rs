//! One question to an OpenAI-compatible server.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use async_openai::config::OpenAIConfig;
use async_openai::middleware::ReqwestService;
use async_openai::middleware::retry::OpenAIRetryLayer;
use backstory_schemas::config::Llm;
use backstory_schemas::text;
use serde_json::{Value, json};
use tower::{Layer, ServiceExt};

pub const MAX_ANSWER_TOKENS: u32 = 900;

/// Client errors that concern the key, the address or the moment, and so would meet any other question too.
const ABOUT_THE_SERVER: [u16; 5] = [401, 403, 404, 408, 429];

/// Marks an error that this question would always get.
#[derive(Debug)]
pub struct Refused;

impl std::fmt::Display for Refused {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a request was refused")
    }
}

pub struct Answer {
    pub text: String,
    /// Of the question and the answer together.
    pub tokens: u64,
}

pub fn ask(settings: &Llm, instructions: &str, question: &str, schema: Value) -> Result<Answer> {
    let key = match settings.api_key_env.as_str() {
        "" => String::new(),
        name => std::env::var(name)
            .with_context(|| format!("llm.api_key_env names {name}, which the service's environment lacks"))?,
    };
    // Every field is set, because the library would fill any other from the environment.
    let config = OpenAIConfig::new()
        .with_api_base(settings.url.trim_end_matches('/'))
        .with_api_key(key)
        .with_org_id("")
        .with_project_id("");
    let request = serde_json::from_value(json!({
        "model": settings.model,
        "messages": [{"role": "system", "content": instructions}, {"role": "user", "content": question}],
        "max_completion_tokens": MAX_ANSWER_TOKENS,
        "response_format": {"type": "json_schema", "json_schema": {"name": "notes", "strict": true, "schema": schema}},
    }))?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    // The library's error has the status only if the body is in OpenAI's own shape.
    let status = Arc::new(AtomicU16::new(0));
    let noted = status.clone();
    let http = ReqwestService::default().map_response(move |response| {
        noted.store(response.status().as_u16(), Ordering::Relaxed);
        response
    });
    let client = async_openai::Client::with_config(config).with_http_service(OpenAIRetryLayer::default().layer(http));
    let response = runtime.block_on(async {
        tokio::time::timeout(Duration::from_secs(settings.timeout_seconds), client.chat().create(request)).await
    });
    let response = response.map_err(|_| anyhow!("the LLM did not answer within {} s", settings.timeout_seconds))?;
    let response = response.map_err(|error| {
        let error = anyhow!("the LLM failed: {}", text::line(&error.to_string(), 200));
        match status.load(Ordering::Relaxed) {
            status @ 400..500 if !ABOUT_THE_SERVER.contains(&status) => error.context(Refused),
            _ => error,
        }
    })?;
    let text = response.choices.into_iter().next().and_then(|choice| choice.message.content).unwrap_or_default();
    let estimated = text::tokens(instructions.len() + question.len() + text.len()) as u64;
    Ok(Answer {
        tokens: response
            .usage
            .map(|usage| u64::from(usage.total_tokens))
            .filter(|tokens| *tokens > 0)
            .unwrap_or(estimated),
        text,
    })
}
