//! Replies as text for people, and for agents through MCP. Stored text gets here only through [`line`], [`inert`] or
//! [`paint`], which keep it from sending escape sequences.

mod conversation;
mod hits;
mod learning;
mod recap;
pub mod review;
mod table;
mod task;

use anstyle::{AnsiColor, Style};
use backstory_schemas::search::Shown;
use backstory_schemas::text::inert;
use backstory_schemas::{MARKER, MARKER_END};

pub use self::conversation::conversation;
pub use self::hits::{Reader, absent, found};
pub use self::learning::{learning, learning_line, tool};
pub use self::recap::{Extent, recap};
pub use self::table::{short_ids, table};
pub use self::task::{handoff, provenance, task, task_lines};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const ID: Style = AnsiColor::Cyan.on_default();
pub const MATCH: Style = AnsiColor::Yellow.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

pub fn paint(style: Style, text: impl std::fmt::Display) -> String {
    format!("{style}{}{style:#}", inert(&text.to_string()))
}

/// For an agent. The markers keep `text` from being indexed when it comes back in the transcript, so nothing in it may
/// close them early.
pub fn marked(text: &str) -> String {
    format!("{MARKER}\n{}\n{MARKER_END}", inert(text).replace(MARKER_END, "[end]").trim_end())
}

/// `1234567` as `1,234,567`.
pub fn number(value: u64) -> String {
    indicatif::HumanCount(value).to_string()
}

pub fn dollars(cost: Option<f64>) -> String {
    cost.map_or_else(|| "unknown".into(), |cost| format!("${cost:.2}"))
}

pub fn indent(text: &str) -> String {
    text.lines().map(|line| format!("  {line}\n")).collect()
}

/// Whatever `show` found. Of each block of a conversation, `detail` characters are shown, and more of the block
/// that was asked for. `option` is what the reader calls the offset.
pub fn shown(shown: &Shown, detail: usize, option: &str) -> String {
    let resume = |command: &Option<String>| {
        command.iter().map(|command| format!("{} {}\n", paint(DIM, "Resume:"), inert(command))).collect::<String>()
    };
    match shown {
        Shown::Block { id, session, task, conversation: events, focus } => {
            let task = task.iter().map(task_lines).collect::<String>();
            format!(
                "{task}{} {}\n\n{}\n{}",
                paint(DIM, "Session:"),
                paint(ID, &session.id),
                conversation::block(events, *id, focus, detail),
                resume(&session.resume)
            )
        }
        Shown::Task { task: found, session, conversation: events } => {
            let resume = session.iter().map(|session| resume(&session.resume)).collect::<String>();
            format!("{}{resume}\n{}", task(found), conversation(events, detail, option))
        }
        Shown::Session { session, tasks, conversation: events } => {
            let about = format!(
                "{}  {}  {}  {} to {}",
                session.agent,
                session.project,
                session.branch,
                session.started.minute(),
                session.ended.minute()
            );
            let tasks: String = tasks.iter().map(task_lines).collect();
            format!(
                "{}\n{}\n{}\n{tasks}\n{}",
                paint(BOLD, &session.id),
                paint(DIM, about),
                resume(&session.resume),
                conversation(events, detail, option)
            )
        }
        Shown::Learning { learning: found } => learning(found),
        Shown::Tool { tool: found } => tool(found),
    }
}
