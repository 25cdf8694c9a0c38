//! What the user is told: the team's status, its problems, and what sharing would send.

use std::collections::BTreeMap;

use anyhow::Result;
use backstory_projector::sessions::Project;
use backstory_query::Memory;
use backstory_schemas::Time;
use backstory_schemas::record::SharedItem;
use backstory_schemas::status::Problem;
use backstory_schemas::team::{Contribution, Preview, PreviewItem, TeamStatus};
use backstory_schemas::text::{count, line};

use super::item::Item;
use super::login;
use super::outgoing::{Outgoing, adopted_tools};
use super::state::State;

/// How syncs have gone since the service started.
#[derive(Clone, Default)]
pub struct Record {
    pub last_sync: Option<Time>,
    pub error: Option<String>,
}

pub fn status(state: &State, record: Record) -> Result<TeamStatus> {
    let mut sums = BTreeMap::<(&str, &str), Contribution>::new();
    for part in state.cursors.values().flat_map(|cursor| &cursor.contributions) {
        let add = |sum: &mut Contribution| {
            (sum.tasks, sum.learnings) = (sum.tasks + part.tasks, sum.learnings + part.learnings);
            (sum.tools, sum.last_active) = (sum.tools + part.tools, sum.last_active.max(part.last_active));
        };
        sums.entry((&part.member, &part.repository)).and_modify(add).or_insert_with(|| part.clone());
    }
    let mut contributions: Vec<Contribution> = sums.into_values().collect();
    contributions.sort_by_key(|contribution| std::cmp::Reverse(contribution.last_active));
    let mut skipped_rows = Vec::new();
    for (origin, cursor) in &state.cursors {
        let member = line(origin.rsplit_once('/').unwrap_or_default().0, 100);
        skipped_rows.extend(cursor.skipped.iter().map(|(id, reason)| format!("{id} of {member}: {reason}")));
    }
    Ok(TeamStatus {
        database: login::address(&state.login)?,
        tls: state.login.tls,
        member: state.member.clone(),
        shared: state.shared.iter().cloned().collect(),
        last_sync: record.last_sync,
        error: record.error,
        contributions,
        skipped: skipped_rows.len() as u64 + state.cursors.values().map(|cursor| cursor.more_skipped).sum::<u64>(),
        skipped_rows,
    })
}

pub fn problems(status: &TeamStatus) -> impl Iterator<Item = Problem> {
    let failure = status.error.as_ref().map(|error| {
        Problem::new(format!("team sync fails: {error}"), "it is retried by itself; `backstory team sync` tries now")
    });
    let skipped = (status.skipped > 0).then(|| {
        let what = format!("team sync skipped {} of colleagues", count(status.skipped as usize, "bad row"));
        Problem::new(what, "`backstory team status` names them; `backstory team sync --full` reads them again")
    });
    failure.into_iter().chain(skipped)
}

pub fn preview(memory: &Memory, state: &State, project: &Project) -> Result<Preview> {
    let outgoing = Outgoing::new(memory, project, &project.spellings);
    let mut items = outgoing.learnings()?;
    items.extend(outgoing.tools(&(&state.adopted_tools | &adopted_tools(memory)?))?);
    for (id, _) in outgoing.listing()? {
        items.extend(outgoing.task(id)?);
    }
    items.sort_by_key(|item| (std::cmp::Reverse(item.time), item.id));
    let describe = |Item { id, kind, time, body, .. }| {
        let title = match serde_json::from_str(&body)? {
            SharedItem::Task { task, .. } => task.title,
            SharedItem::Learning { lesson } => lesson.text,
            SharedItem::Tool { tool } => format!("{}: {}", tool.key, tool.command),
        };
        Ok(PreviewItem { id, kind, time, title, body: serde_json::from_str(&body)? })
    };
    Ok(Preview {
        project: project.root.clone(),
        repository: project.identity.clone().unwrap_or_default(),
        items: items.into_iter().map(describe).collect::<Result<_>>()?,
    })
}
