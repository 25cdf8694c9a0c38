//! Usage reports.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use backstory_ingest::log::session_hash;
use backstory_projector::sessions::SessionInfo;
use backstory_projector::usage::{Prices, Spent};
use backstory_schemas::Time;
use backstory_schemas::usage::{Grouping, UsageQuery, UsageReport, UsageRow};
use jiff::tz::TimeZone;
use rustc_hash::FxHashMap;

use crate::Memory;
use crate::projects::Owners;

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

/// What a row of a report is about. Branches of two projects can have one name.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Subject {
    key: String,
    project: Option<String>,
    title: Option<String>,
}

impl From<Option<String>> for Subject {
    fn from(key: Option<String>) -> Self {
        Self { key: key.unwrap_or_else(|| "unknown".into()), ..Self::default() }
    }
}

/// A report as it is being added up.
struct Tally<'a> {
    memory: &'a Memory,
    unpriced: BTreeSet<String>,
    rows: BTreeMap<Subject, UsageRow>,
    totals: UsageRow,
}

impl Tally<'_> {
    fn empty_row() -> UsageRow {
        UsageRow { cost: Some(0.0), ..UsageRow::default() }
    }

    fn add(&mut self, subject: Option<Subject>, part: &UsageRow) {
        add(&mut self.totals, part);
        if let Some(subject) = subject {
            add(self.rows.entry(subject).or_insert_with(Self::empty_row), part);
        }
    }

    fn add_spent(&mut self, subject: Option<Subject>, spent: &Spent) -> Result<()> {
        let cost = self.memory.cost_of(spent)?;
        self.unpriced.extend(cost.is_none().then(|| Prices::name(&spent.model, spent.fast)));
        let (tokens, lower_bound) = (spent.tokens, spent.partial);
        self.add(subject, &UsageRow { tokens, cost, lower_bound, calls: spent.responses, ..UsageRow::default() });
        Ok(())
    }

    fn report(self, by: Grouping) -> UsageReport {
        let named = |(Subject { key, project, title }, row)| UsageRow { key, project, title, ..row };
        let mut rows: Vec<UsageRow> = self.rows.into_iter().map(named).collect();
        if !matches!(by, Grouping::Daily | Grouping::Monthly) {
            rows.sort_by(|a, b| b.known_cost.total_cmp(&a.known_cost).then(b.calls.cmp(&a.calls)));
        }
        let totals = UsageRow { key: "total".into(), ..self.totals };
        UsageReport { rows, totals, unpriced: self.unpriced.into_iter().collect() }
    }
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
        let owners = self.owners(query.project.as_deref(), query.session.as_deref(), query.agent.as_deref())?;
        self.settings().prices.notice_refresh();
        let (zone, projects) = (zone(query.zone.as_deref()), self.projections.sessions.projects());
        let sessions: FxHashMap<u64, Arc<SessionInfo>> =
            self.projections.sessions.all().into_iter().map(|session| (session_hash(&session.id), session)).collect();
        let mut tally =
            Tally { memory: self, unpriced: BTreeSet::new(), rows: BTreeMap::new(), totals: Tally::empty_row() };
        let mut all_spent =
            self.projections.usage.spent(query.since, query.until, |session| projects.has_moved(session))?;
        all_spent.retain(|spent| owners.has_work(spent.session, spent.time));
        if matches!(query.by, Grouping::Task | Grouping::Branch) {
            let active: BTreeSet<u64> = all_spent.iter().map(|spent| spent.session).collect();
            for session in active.iter().filter_map(|session| sessions.get(session)) {
                self.tally_tasks(&mut tally, session, query, &owners)?;
            }
            return Ok(tally.report(query.by));
        }
        for spent in all_spent {
            let session = sessions.get(&spent.session);
            let project = || projects.of_work_by_hash(spent.session, spent.time).map(|project| project.root.clone());
            let subject = match query.by {
                Grouping::Daily => Some(Some(spent.time.civil(&zone).date().to_string()).into()),
                Grouping::Monthly => Some(Some(spent.time.civil(&zone).strftime("%Y-%m").to_string()).into()),
                Grouping::Project => Some(project().into()),
                Grouping::Session => {
                    let home = projects.owner_with_hash(spent.session).map(|(_, project)| project.root.clone());
                    Some(Subject { project: home, ..session.map(|session| session.id.clone()).into() })
                }
                Grouping::Agent => Some(session.map(|session| session.agent.clone()).into()),
                Grouping::Model => Some(Some(spent.model.clone()).into()),
                Grouping::Tool | Grouping::Task | Grouping::Branch => None,
            };
            tally.add_spent(subject, &spent)?;
        }
        if query.by == Grouping::Tool {
            tally.totals.calls = 0;
            let calls = self
                .projections
                .usage
                .tool_calls(query.since, query.until, |session, time| owners.has_work(session, time))?;
            for used in calls {
                let part = UsageRow { calls: used.calls, failures: used.failures, ..Tally::empty_row() };
                tally.add(Some(Some(used.tool).into()), &part);
            }
        }
        let mut report = tally.report(query.by);
        for row in report.rows.iter_mut().filter(|_| query.by == Grouping::Session) {
            row.title = self.session_title(&row.key)?;
        }
        Ok(report)
    }

    /// Charges each response of a session to the task that was under way, or to that task's branch.
    fn tally_tasks(&self, tally: &mut Tally, session: &SessionInfo, query: &UsageQuery, owners: &Owners) -> Result<()> {
        let projects = self.projections.sessions.projects();
        let tasks = self.projections.tasks.of_session(&session.id)?;
        let (first, last) =
            (query.since.unwrap_or(Time(i64::MIN)), query.until.map_or(Time(i64::MAX), |end| end.plus(-1)));
        let all_spent = self.projections.usage.spent_in_session(&session.id, first, last)?;
        for spent in all_spent.into_iter().filter(|spent| owners.has_work(spent.session, spent.time)) {
            let project = projects.of_work(&session.id, spent.time).map(|project| project.root.clone());
            let begun = tasks.partition_point(|stored| stored.task.started <= spent.time);
            let task = tasks[..begun].last().map(|stored| &stored.task);
            let (key, title) = match (query.by, task) {
                (Grouping::Task, Some(task)) => (task.id.to_string(), Some(task.title.clone())),
                (Grouping::Task, None) => ("no task".into(), None),
                _ => match task.map_or(&session.branch, |task| &task.branch).as_str() {
                    "" | "HEAD" => ("no branch".into(), None),
                    branch => (branch.into(), None),
                },
            };
            tally.add_spent(Some(Subject { key, title, project }), &spent)?;
        }
        Ok(())
    }
}
