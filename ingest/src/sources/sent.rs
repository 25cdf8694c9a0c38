//! Conversations that an agent sends as events, rather than writing a transcript for backstory to read.

use anyhow::{Result, ensure};
use backstory_schemas::event::Body;
use backstory_schemas::hash;
use backstory_schemas::record::{Origin, SELF};
use backstory_schemas::status::Send;

use crate::Policy;
use crate::log::{Row, Run};

/// The rows for `send`, after the record of its directory's repository.
pub fn runs(policy: &Policy, send: Send) -> Result<Vec<Run>> {
    let Send { agent, session, cwd, branch, subagent, events } = send;
    ensure!(!agent.is_empty() && agent != SELF, "`agent` must name the agent that sends, and cannot be {SELF:?}");
    ensure!(!session.is_empty(), "`session` must hold the agent's id of the session");
    ensure!(cwd.starts_with('/'), "`cwd` must be an absolute path");
    let mut runs = Vec::from_iter(policy.checkout(&cwd).map(|checkout| Run::located(policy, checkout)).transpose()?);
    let rows = events.iter().map(|sent| {
        Ok(Row { key: hash([&agent, &session, &sent.key]), time: sent.time, json: policy.redactor.value(&sent.body)? })
    });
    let rows = rows.collect::<Result<_>>()?;
    let origin = Origin { agent, session, cwd, branch, thread: subagent.unwrap_or_default(), ..Origin::default() };
    runs.push(Run { origin, rows });
    Ok(runs)
}

pub(super) fn parse(row: &str) -> Result<Vec<Body>> {
    Ok(vec![serde_json::from_str(row)?])
}
