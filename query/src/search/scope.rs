//! Which blocks a search may return.

use anyhow::Result;
use backstory_schemas::Time;
use backstory_schemas::search::{Kind, Search};

use crate::Memory;
use crate::projects::Owners;

pub struct Scope<'a> {
    pub search: &'a Search,
    pub owners: Owners,
}

impl<'a> Scope<'a> {
    pub fn of(memory: &Memory, search: &'a Search) -> Result<Self> {
        let Search { project, session, agent, since, until, .. } = search;
        memory.check_filters(agent.as_deref(), *since, *until)?;
        Ok(Self { search, owners: memory.owners(project.as_deref(), session.as_deref(), agent.as_deref())? })
    }

    pub fn has_owner(&self, owner: u64) -> bool {
        self.owners.has(owner)
    }

    /// Whether it leaves out some blocks of its owners.
    pub fn is_narrowed(&self) -> bool {
        !self.search.kinds.is_empty() || self.search.since.or(self.search.until).is_some() || self.owners.is_partial()
    }

    pub fn has(&self, owner: u64, kind: Kind, time: impl Fn() -> Time) -> bool {
        let Search { kinds, since, until, .. } = self.search;
        (kinds.is_empty() || kinds.contains(&kind))
            && since.is_none_or(|since| time() >= since)
            && until.is_none_or(|until| time() < until)
            && self.owners.has_turn(owner, time)
    }
}
