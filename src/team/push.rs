//! Making this machine's origin hold exactly what travels. The database's digests say what it holds, so a push that is
//! interrupted or repeated needs no record of its own.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, bail};
use backstory_ingest::log::TOMBSTONES;
use backstory_projector::sessions::Project;
use backstory_schemas::{Id, hash};

use super::database::{Database, Origin, Survey};
use super::host::Host;
use super::item::Item;
use super::outgoing::{Outgoing, adopted_tools};
use super::state::State;

const ITEMS_PER_STATEMENT: usize = 100;

/// Changes whenever what travels may have.
#[derive(Clone, PartialEq)]
struct Stamp {
    /// Of the tasks, the learnings and the tools.
    revisions: (i64, u64, u64),
    /// Of the shared projects' sessions.
    sessions: u64,
    /// Of what shapes every item: the projections' edition, the settings, and the shared projects' places.
    basis: u64,
}

/// What the last whole push found, so that the next looks only at what has changed.
#[derive(Default)]
pub struct Pushed {
    stamp: Option<Stamp>,
    /// For each task, the revision at which it was looked at.
    tasks: HashMap<Id, i64>,
}

fn shared_projects(host: &dyn Host, state: &State) -> Vec<Arc<Project>> {
    let (projects, settings) = (host.memory().projections.sessions.projects(), host.memory().settings());
    let is_shared = |project: &&Arc<Project>| {
        !project.spellings.is_disjoint(&state.shared) && !settings.policy.excludes(&project.root)
    };
    projects.all().filter(is_shared).cloned().collect()
}

fn stamp(host: &dyn Host, state: &State) -> Stamp {
    let (memory, projects) = (&host.memory(), shared_projects(host, state));
    // Revisions begin anew in a projection that has been replaced.
    let settings = [memory.projections.edition().to_string(), format!("{:?}", memory.settings().config.privacy)];
    let places = projects.iter().flat_map(|project| project.trees.iter().chain(&project.identity));
    let projections = &memory.projections;
    Stamp {
        revisions: (
            projections.tasks.revision(),
            projections.learnings.statements().revision,
            projections.tools.revision(),
        ),
        sessions: hash(projects.iter().map(|project| project.fingerprint().to_le_bytes())),
        basis: hash(settings.iter().chain(places).chain(&state.shared).chain(&state.origin)),
    }
}

/// Changes whenever something that has travelled may since have been forgotten or masked.
fn privacy(host: &dyn Host) -> u64 {
    let memory = host.memory();
    let rewrites = format!("{} {}", memory.log.frames_of(TOMBSTONES).len(), memory.log.remaskings());
    hash(memory.settings().config.privacy.patterns.iter().chain([&rewrites]))
}

/// Returns whether it changed the database.
pub fn push(
    host: &dyn Host,
    database: &Database,
    survey: &Survey,
    state: &mut State,
    pushed: &mut Pushed,
) -> Result<bool> {
    let mut changed = settle_origin(host, database, survey, state)?;
    if pushed.stamp == Some(stamp(host, state)) {
        return Ok(changed);
    }
    // During an erasure, projections hide items that must not be withdrawn. So what is missing counts only if they
    // were whole and stood still while they were read. Looking again is quick.
    for _ in 0..5 {
        host.catch_up()?;
        let memory = host.memory();
        let (before, privacy) = (stamp(host, state), privacy(host));
        state.adopted_tools.extend(adopted_tools(&host.memory())?);
        let mut missing = Vec::new();
        if let Some(origin) = state.own_origin() {
            let retract = privacy != state.privacy;
            let known = std::mem::take(pushed);
            let is_valid = !retract && known.stamp.is_some_and(|known| known.basis == before.basis);
            let known = if is_valid { known.tasks } else { HashMap::new() };
            let stale = database.digests(&origin)?;
            let mut sender = Sender { database, origin, retract, stale, waiting: Vec::new(), sent: 0 };
            pushed.tasks = sender.send_all(host, state, &known)?;
            (changed, missing) = (changed || sender.sent > 0, sender.stale.into_keys().collect());
        }
        let stood_still =
            stamp(host, state) == before && host.is_current(&memory) && Arc::ptr_eq(&memory, &host.memory());
        if stood_still || missing.is_empty() {
            if let Some(origin) = state.own_origin() {
                missing.chunks(ITEMS_PER_STATEMENT).try_for_each(|ids| database.withdraw(&origin, ids))?;
            }
            (pushed.stamp, state.privacy) = (Some(before), privacy);
            return Ok(changed || !missing.is_empty());
        }
        pushed.stamp = Some(Stamp { sessions: 0, ..before });
    }
    bail!("memory kept changing, so withdrawals wait for the next sync")
}

/// Gives this machine an origin once it shares something. One that the database has lost, or has restored from a
/// backup, is replaced: colleagues' cursors may be past its revisions. Returns whether it changed the database.
fn settle_origin(host: &dyn Host, database: &Database, survey: &Survey, state: &mut State) -> Result<bool> {
    let mut changed = false;
    if let Some(own) = state.own_origin() {
        let reached = state.cursors.get(&own.name()).map_or(0, |cursor| cursor.revision);
        if survey.origins.iter().any(|(origin, revision)| *origin == own && *revision >= reached) {
            return Ok(false);
        }
        database.remove_origin(&own)?;
        state.cursors.remove(&own.name());
        (state.origin, changed) = (None, true);
    }
    if !state.shared.is_empty() {
        let origin = Origin { member: state.member.clone(), id: uuid::Uuid::new_v4().to_string() };
        // Saved first, so that a crash leaves no origin that no machine knows as its own.
        (state.origin, changed) = (Some(origin.id.clone()), true);
        state.save(host.home())?;
        database.add_origin(&origin)?;
    }
    Ok(changed)
}

struct Sender<'a> {
    database: &'a Database,
    origin: Origin,
    /// Whether what has changed may have held something that the user has since forgotten or masked.
    retract: bool,
    /// The digests of what the database holds and has not been found to travel still.
    stale: HashMap<Id, i64>,
    waiting: Vec<Item>,
    sent: usize,
}

impl Sender<'_> {
    /// Tasks whose revision is `known` are as the database has them. Returns the revisions of all.
    fn send_all(&mut self, host: &dyn Host, state: &State, known: &HashMap<Id, i64>) -> Result<HashMap<Id, i64>> {
        let (memory, mut seen) = (host.memory(), HashMap::new());
        for project in shared_projects(host, state) {
            let outgoing = Outgoing::new(&memory, &project, &state.shared);
            for (id, revision) in outgoing.listing()? {
                seen.insert(id, revision);
                if known.get(&id) == Some(&revision) {
                    self.stale.remove(&id);
                } else if let Some(item) = outgoing.task(id)? {
                    self.offer(item)?;
                } else if !self.retract {
                    // A task that was taken up again stays as it was shared until it is complete once more.
                    self.stale.remove(&id);
                }
            }
            let learnings_and_tools = outgoing.learnings()?.into_iter().chain(outgoing.tools(&state.adopted_tools)?);
            for item in learnings_and_tools {
                self.offer(item)?;
            }
        }
        self.flush()?;
        Ok(seen)
    }

    fn offer(&mut self, item: Item) -> Result<()> {
        if self.stale.remove(&item.id) != Some(item.digest()) {
            self.waiting.push(item);
        }
        if self.waiting.len() < ITEMS_PER_STATEMENT { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> Result<()> {
        if !self.waiting.is_empty() {
            self.database.put(&self.origin, &self.waiting, self.retract)?;
            self.sent += std::mem::take(&mut self.waiting).len();
        }
        Ok(())
    }
}
