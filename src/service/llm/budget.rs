//! Whether an LLM may be asked, and what asking costs.

use anyhow::{Result, ensure};
use backstory_schemas::record::Action;
use backstory_schemas::{Id, Time, text};

use super::chat;
use crate::service::writer::Writer;

pub const USED_UP: &str = "today's llm.daily_tokens is used up: run this again tomorrow, or raise it";

pub fn ensure_configured(writer: &Writer) -> Result<()> {
    let file = writer.home.config_file.display();
    ensure!(!writer.settings().config.llm.url.is_empty(), "no LLM is configured: set llm.url and llm.model in {file}");
    Ok(())
}

/// How many of today's tokens are left.
pub fn left(writer: &Writer) -> Result<u64> {
    let midnight = Time::start_of("today").map_err(anyhow::Error::msg)?;
    let spent = writer.memory().projections.injections.llm_tokens_since(midnight)?;
    Ok(writer.settings().config.llm.daily_tokens.saturating_sub(spent))
}

/// The most that a question can cost.
pub fn estimate(writer: &Writer, instructions: &str, question: &str) -> u64 {
    text::tokens(instructions.len() + question.len()) as u64 + u64::from(writer.settings().config.llm.answer_tokens)
}

/// The caller records what an answer cost. One that comes too late may be paid for all the same, and counts in full.
pub fn ask(writer: &Writer, instructions: &str, question: &str, schema: serde_json::Value) -> Result<chat::Answer> {
    let answer = chat::ask(&writer.settings().config.llm, &writer.home.user, instructions, question, schema);
    if answer.as_ref().is_err_and(|error| error.is::<chat::TimedOut>()) {
        record(writer, Id::default(), Time::now(), estimate(writer, instructions, question))?;
    }
    answer
}

/// Records a question that was about no task. `subject` and `through` say what it was about instead.
pub fn record(writer: &Writer, subject: Id, through: Time, tokens: u64) -> Result<()> {
    let spent = Action::Summarized { task: subject, through, summary: None, tokens };
    writer.append(vec![writer.action("", "", &spent)?]).map(drop)
}
