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
pub fn estimate(instructions: &str, question: &str) -> u64 {
    (text::tokens(instructions.len() + question.len()) + chat::MAX_ANSWER_TOKENS as usize) as u64
}

/// Records a question that was about no task. `subject` and `through` say what it was about instead.
pub fn record(writer: &Writer, subject: Id, through: Time, tokens: u64) -> Result<()> {
    let spent = Action::Summarized { task: subject, through, summary: None, tokens };
    writer.append(vec![writer.action("", "", &spent)?]).map(drop)
}
