//! The answer to `status`.

use anyhow::Result;
use backstory_query::Memory;
use backstory_schemas::status::{Problem, Status, VectorStatus};

use super::capture::Captured;
use super::embedding::{self, Embedded};
use super::hooks_heard::silent_hooks;
use super::shared::Shared;

/// The share of thinking that has text is taken over this many of the latest sessions that think.
const RECENT_SESSIONS: usize = 10;

pub fn problems(shared: &Shared) -> Vec<Problem> {
    let damaged = shared.log.snapshot().damaged_bytes();
    let damage = (damaged > 0).then(|| {
        let what = format!(
            "{damaged} bytes of the log in {} are damaged; they are skipped and left as they are",
            shared.home.state.join("log").display()
        );
        Problem::new(
            what,
            "restore it from a backup, or run `backstory rebuild` to read again the transcripts that remain",
        )
    });
    shared.health.problems().into_iter().chain(damage).chain(crate::format1::problem(&shared.home.state)).collect()
}

/// An agent's settings under a name that no agent has are most likely mistyped.
fn unknown_agents(memory: &Memory) -> Vec<Problem> {
    let problem = |agent: &String| {
        let what = format!("[agents.{agent}] applies to nothing: {}", memory.check_agent(agent).err()?);
        Some(Problem::new(what, "correct the name in config.toml, unless that agent has yet to send a session"))
    };
    memory.settings().config.agents.keys().filter_map(problem).collect()
}

pub fn status(shared: &Shared, memory: &Memory, captured: &Captured, embedded: &Embedded) -> Result<Status> {
    let (projections, log) = (&memory.projections, memory.log.snapshot());
    let (sessions, (unreadable, unknown_rows)) = (projections.sessions.all(), projections.sessions.odd_rows()?);
    let thinking = sessions.iter().filter(|session| session.thinking_blocks > 0).take(RECENT_SESSIONS);
    let with_text: u32 = thinking.clone().map(|session| session.thinking_with_text).sum();
    let blocks: u32 = thinking.map(|session| session.thinking_blocks).sum();
    let mut capture = (*captured.report).clone();
    capture.skipped_lines += unreadable;
    capture.skipped.extend(
        (unreadable > 0)
            .then(|| format!("stored rows with a shape or an agent that this release cannot read: {unreadable}")),
    );
    let model = embedding::model_state(&memory.settings(), embedded);
    Ok(Status {
        pid: std::process::id(),
        version: env!("CARGO_PKG_VERSION").into(),
        home: shared.home.state.to_string_lossy().into(),
        sessions: sessions.len(),
        projects: projections.sessions.projects().all().filter(|project| project.has_history()).count(),
        tasks: projections.tasks.count()?,
        tools: memory.tool_count()?,
        log_bytes: log.head,
        last_captured: sessions.first().map(|session| session.ended),
        capture,
        projections: projections.status(&log),
        vectors: VectorStatus {
            usable: model.is_ok(),
            model: model
                .map_or_else(|why| format!("{why}; search and recall work on words alone"), |()| "ready".into()),
            ..projections.vectors.status()?
        },
        thinking_with_text: (blocks > 0).then(|| f64::from(with_text) / f64::from(blocks)),
        unknown_rows,
        network_variables: backstory_hooks::install::network_variables().into_keys().map(Into::into).collect(),
        problems: [problems(shared), unknown_agents(memory), silent_hooks(&shared.home, memory)].concat(),
    })
}
