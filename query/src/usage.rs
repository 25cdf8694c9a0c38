//! Usage reports.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use backstory_ingest::log::session_hash;
use backstory_projector::usage::{Prices, Spent};
use backstory_schemas::usage::{Grouping, UsageQuery, UsageReport, UsageRow};
use jiff::tz::TimeZone;
use rustc_hash::FxHashMap;

use crate::Memory;

/// The zone that a value of `TZ` names.
fn zone(name: Option<&str>) -> TimeZone {
    let named = name.map(|name| name.trim_start_matches(':'));
    named.and_then(|name| TimeZone::get(name).or_else(|_| TimeZone::posix(name)).ok()).unwrap_or_else(TimeZone::system)
}

fn add(row: &mut UsageRow, part: &UsageRow) {
    row.tokens += part.tokens;
    row.cost = row.cost.zip(part.cost).map(|(sum, cost)| sum + cost);
    row.lower_bound |= part.lower_bound;
    row.known_cost += part.cost.unwrap_or(0.0);
    (row.calls, row.failures) = (row.calls + part.calls, row.failures + part.failures);
}

impl Memory {
    /// None if the model has no price in the mode that it ran in.
    pub(crate) fn cost_of(&self, spent: &Spent) -> Result<Option<f64>> {
        let price = self.settings().prices.of(&spent.model, spent.fast);
        let cost = price.map(|price| self.projections.usage.cost(spent, price)).transpose()?;
        Ok(cost.or((spent.tokens.total() == 0).then_some(0.0)))
    }

    pub fn usage(&self, query: &UsageQuery) -> Result<UsageReport> {
        self.check_filters(query.agent.as_deref(), query.since, query.until)?;
        let owners = self.owner_hashes(query.project.as_deref(), query.session.as_deref(), query.agent.as_deref())?;
        let in_scope = |session: u64| owners.as_ref().is_none_or(|owners| owners.contains(&session));
        self.settings().prices.notice_refresh();
        let (zone, projects) = (zone(query.zone.as_deref()), self.projections.sessions.projects());
        let sessions: FxHashMap<u64, _> =
            self.projections.sessions.all().into_iter().map(|session| (session_hash(&session.id), session)).collect();
        let empty = |key: &str| UsageRow { key: key.into(), cost: Some(0.0), ..UsageRow::default() };
        let (mut rows, mut totals, mut unpriced) =
            (BTreeMap::<String, UsageRow>::new(), empty("total"), BTreeSet::new());
        for spent in
            self.projections.usage.spent(query.since, query.until)?.into_iter().filter(|spent| in_scope(spent.session))
        {
            let cost = self.cost_of(&spent)?;
            unpriced.extend(cost.is_none().then(|| Prices::name(&spent.model, spent.fast)));
            let (tokens, lower_bound) = (spent.tokens, spent.partial);
            let part = UsageRow { tokens, cost, lower_bound, calls: spent.responses, ..UsageRow::default() };
            add(&mut totals, &part);
            let session = sessions.get(&spent.session);
            let key = match query.by {
                Grouping::Daily => Some(spent.time.civil(&zone).date().to_string()),
                Grouping::Monthly => Some(spent.time.civil(&zone).strftime("%Y-%m").to_string()),
                Grouping::Project => projects.owner_with_hash(spent.session).map(|(_, project)| project.root.clone()),
                Grouping::Session => session.map(|session| session.id.clone()),
                Grouping::Agent => session.map(|session| session.agent.clone()),
                Grouping::Model => Some(spent.model),
                Grouping::Tool => continue,
            };
            add(rows.entry(key.unwrap_or_else(|| "unknown".into())).or_insert_with_key(|key| empty(key)), &part);
        }
        if query.by == Grouping::Tool {
            totals.calls = 0;
            for used in self
                .projections
                .usage
                .tool_calls(query.since, query.until)?
                .into_iter()
                .filter(|used| in_scope(used.session))
            {
                let part = UsageRow { calls: used.calls, failures: used.failures, ..empty("") };
                add(&mut totals, &part);
                add(rows.entry(used.tool).or_insert_with_key(|key| empty(key)), &part);
            }
        }
        let mut rows: Vec<UsageRow> = rows.into_values().collect();
        if !matches!(query.by, Grouping::Daily | Grouping::Monthly) {
            rows.sort_by(|a, b| b.known_cost.total_cmp(&a.known_cost).then(b.calls.cmp(&a.calls)));
        }
        Ok(UsageReport { rows, totals, unpriced: unpriced.into_iter().collect() })
    }
}
