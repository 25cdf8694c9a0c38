//! One question to an OpenAI-compatible server. Such servers differ in what they accept and in what they add.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use async_openai::config::OpenAIConfig;
use async_openai::error::OpenAIError;
use async_openai::middleware::ReqwestService;
use async_openai::middleware::retry::OpenAIRetryLayer;
use backstory_schemas::config::Llm;
use backstory_schemas::text;
use serde_json::{Value, json};
use tower::{Layer, ServiceExt};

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

/// Marks an error after which the answer may have been paid for all the same.
#[derive(Debug)]
pub struct TimedOut;

impl std::fmt::Display for TimedOut {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("the LLM did not answer within llm.timeout_seconds")
    }
}

pub struct Answer {
    pub text: String,
    /// Of the question and the answer together.
    pub tokens: u64,
    /// Whether it reached `llm.answer_tokens`.
    pub was_cut_off: bool,
}

fn key(settings: &Llm, user_home: &Path) -> Result<String> {
    match (settings.api_key_file.as_str(), settings.api_key_env.as_str()) {
        ("", "") => Ok(String::new()),
        ("", name) => std::env::var(name).ok().with_context(|| {
            format!(
                "llm.api_key_env names {name}, which the service lacks, as it does when the system or an agent has \
                 started it. Put the key in a file, and name that in llm.api_key_file"
            )
        }),
        (file, _) => {
            let file = user_home.join(file.trim_start_matches("~/"));
            let key = std::fs::read_to_string(&file);
            let key = key.with_context(|| format!("cannot read llm.api_key_file, {}", file.display()))?;
            Ok(key.trim_start_matches('\u{feff}').trim().into())
        }
    }
}

pub fn ask(settings: &Llm, user_home: &Path, instructions: &str, question: &str, schema: Value) -> Result<Answer> {
    // Every field is set, because the library would fill any other from the environment.
    let config = OpenAIConfig::new()
        .with_api_base(settings.url.trim_end_matches('/'))
        .with_api_key(key(settings, user_home)?)
        .with_org_id("")
        .with_project_id("");
    // Ollama, among others, obeys only the older name of the limit.
    let mut request = json!({
        "model": settings.model,
        "messages": [{"role": "system", "content": instructions}, {"role": "user", "content": question}],
        "max_tokens": settings.answer_tokens,
        "response_format": {"type": "json_schema", "json_schema": {"name": "notes", "strict": true, "schema": schema}},
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    // The library's error has the status only if the body is in OpenAI's own shape.
    let status = Arc::new(AtomicU16::new(0));
    let noted = status.clone();
    let http = ReqwestService::default().and_then(move |response: reqwest::Response| {
        noted.store(response.status().as_u16(), Ordering::Relaxed);
        standardize(response)
    });
    let client = async_openai::Client::with_config(config).with_http_service(OpenAIRetryLayer::default().layer(http));
    let response = loop {
        let (typed, limit) = (serde_json::from_value(request.clone())?, Duration::from_secs(settings.timeout_seconds));
        let response = runtime.block_on(async { tokio::time::timeout(limit, client.chat().create(typed)).await });
        let complaint = match response.ok().context(TimedOut)? {
            Ok(response) => break response,
            Err(error) => error.to_string(),
        };
        let error = anyhow!("the LLM failed: {}", text::line(&complaint, 200));
        match status.load(Ordering::Relaxed) {
            400 | 422 if adapt(&mut request, &complaint) => {}
            status @ 400..500 if !ABOUT_THE_SERVER.contains(&status) => return Err(error.context(Refused)),
            _ => return Err(error),
        }
    };
    let choice = response.choices.into_iter().next();
    let was_cut_off = choice.as_ref().is_some_and(|choice| json!(choice.finish_reason) == "length");
    let said = choice.and_then(|choice| choice.message.content).unwrap_or_default();
    let estimated = text::tokens(instructions.len() + question.len() + said.len()) as u64;
    let counted = response.usage.map(|usage| u64::from(usage.total_tokens)).filter(|tokens| *tokens > 0);
    // Some servers leave a model's reasoning before its answer.
    let text = said.rsplit_once("</think>").map_or(said.as_str(), |(_, answer)| answer).trim().into();
    Ok(Answer { text, tokens: counted.unwrap_or(estimated), was_cut_off })
}

/// Replaces the part of `request` that a server has complained of. Returns whether there was one to replace.
fn adapt(request: &mut Value, complaint: &str) -> bool {
    let names = |words: &[&str]| words.iter().any(|word| complaint.contains(word));
    if names(&["max_completion_tokens"]) && request["max_tokens"].is_number() {
        request["max_completion_tokens"] = request["max_tokens"].take();
        return true;
    }
    if names(&["response_format", "schema"]) && request["response_format"]["type"] == "json_schema" {
        let format = std::mem::replace(&mut request["response_format"], json!({"type": "json_object"}));
        let instructions = &mut request["messages"][0]["content"];
        let (told, schema) = (instructions.as_str().unwrap_or_default(), &format["json_schema"]["schema"]);
        *instructions = format!("{told}\nAnswer with JSON of this schema: {schema}").into();
        return true;
    }
    false
}

/// Leaves of a completion only what is read. The library refuses an answer, which has been paid for, over any other
/// field that is not as OpenAI has it.
async fn standardize(response: reqwest::Response) -> Result<reqwest::Response, OpenAIError> {
    if !response.status().is_success() {
        return Ok(response);
    }
    let body: Value =
        serde_json::from_slice(&response.bytes().await.map_err(OpenAIError::Reqwest)?).unwrap_or_default();
    let (choice, usage) = (&body["choices"][0], &body["usage"]);
    if !choice.is_object() && !usage.is_object() {
        let what = body["error"]["message"].as_str().unwrap_or("what it sent is no chat completion: check llm.url");
        return Err(OpenAIError::InvalidArgument(what.into()));
    }
    let content = &choice["message"]["content"];
    let blocks = content.as_array().into_iter().flatten().filter_map(|block| block["text"].as_str());
    let text: String = content.as_str().into_iter().chain(blocks).collect();
    let count = |of: &str| usage[of].as_f64().unwrap_or_default() as u32;
    let total = count("total_tokens").max(count("prompt_tokens").saturating_add(count("completion_tokens")));
    let ending = if choice["finish_reason"] == "length" { "length" } else { "stop" };
    let standard = json!({
        "id": "", "object": "chat.completion", "created": 0, "model": "",
        "choices": [{"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": ending}],
        "usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": total},
    });
    Ok(axum::http::Response::new(standard.to_string()).into())
}
