//! Listing sessions.

use anyhow::Result;
use backstory_ingest::log::session_hash;
use backstory_schemas::Time;
use backstory_schemas::search::{ListSessions, SessionSummary};
use backstory_schemas::usage::{Grouping, UsageQuery, UsageRow};
use rustc_hash::FxHashMap;

use crate::Memory;

impl Memory {
    /// The sessions that were active within the filter's times, latest first. Each has its whole cost.
    pub fn sessions(&self, filter: &ListSessions) -> Result<Vec<SessionSummary>> {
        let ListSessions { project, session, agent, branch, since, until, limit } = filter.clone();
        self.check_filters(agent.as_deref(), since, until)?;
        let owners = self.owners(project.as_deref(), session.as_deref(), agent.as_deref())?;
        let usage =
            self.usage(&UsageQuery { by: Grouping::Session, project, session, agent, ..UsageQuery::default() })?;
        let spent: FxHashMap<&str, &UsageRow> = usage.rows.iter().map(|row| (row.key.as_str(), row)).collect();
        let mut listed = Vec::new();
        for session in self.projections.sessions.all() {
            let is_wanted = owners.has(session_hash(&session.id))
                && since.is_none_or(|since| session.ended >= since)
                && until.is_none_or(|until| session.started < until);
            if !is_wanted || limit == Some(listed.len()) {
                continue;
            }
            let tasks = self.projections.tasks.of_session(&session.id)?;
            let mut branches = tasks.iter().map(|stored| &stored.task.branch).chain([&session.branch]);
            if branch.as_ref().is_none_or(|wanted| branches.any(|branch| branch.eq_ignore_ascii_case(wanted))) {
                let row = spent.get(session.id.as_str());
                listed.push(SessionSummary {
                    session: self.describe_session(&session),
                    title: self.session_title(&session.id)?,
                    tasks: tasks.len(),
                    tokens: row.map(|row| row.tokens).unwrap_or_default(),
                    cost: row.map_or(Some(0.0), |row| row.cost),
                });
            }
        }
        Ok(listed)
    }

    /// A session goes by the title of its first task.
    pub(crate) fn session_title(&self, session: &str) -> Result<Option<String>> {
        Ok(self.projections.tasks.at(session, Time::default())?.map(|(_, title)| title))
    }
}
