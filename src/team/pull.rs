//! Reading colleagues' changes into the log, and erasing what they withdrew.
//!
//! A cursor is saved only after the rows that it has passed are in the log, and with the erasures that they ask for.

use std::collections::HashSet;

use anyhow::Result;
use backstory_schemas::Id;
use backstory_schemas::text::line;
use rayon::prelude::*;

use super::database::{Change, Database, Origin, Survey};
use super::host::Host;
use super::received;
use super::state::{Cursor, State};

/// Returns how many rows were added to the log.
pub fn pull(host: &dyn Host, database: &Database, survey: &Survey, state: &mut State) -> Result<usize> {
    let (own, mut added, mut forgotten) = (state.own_origin(), 0, None);
    // An origin is on record before any of its rows is, so that its rows are erased if it goes.
    survey.origins.iter().for_each(|(origin, _)| _ = state.cursors.entry(origin.name()).or_default());
    state.save(host.home())?;
    for (origin, latest) in &survey.origins {
        let cursor = state.cursors.entry(origin.name()).or_default();
        if cursor.revision >= *latest {
            continue;
        }
        cursor.contributions = database.contributions(origin)?;
        while cursor.revision < *latest && own.as_ref() != Some(origin) {
            let changes = database.changes(origin, cursor.revision)?;
            let Some(last) = changes.last() else { break };
            let forgotten = forgotten.get_or_insert_with(|| received::forgotten(&host.memory()));
            added += take(host, origin, origin.member == state.member, &changes, forgotten, cursor)?;
            cursor.revision = last.revision;
        }
        cursor.revision = cursor.revision.max(*latest);
    }
    Ok(added)
}

fn take(
    host: &dyn Host,
    origin: &Origin,
    is_users: bool,
    changes: &[Change],
    forgotten: &HashSet<Id>,
    cursor: &mut Cursor,
) -> Result<usize> {
    let (memory, mut rows) = (&host.memory(), Vec::new());
    let read = |change: &Change| {
        let id = received::local_id(&origin.member, &change.id)?;
        let is_unwanted = forgotten.contains(&id) || (is_users && received::is_also_here(memory, &change.id));
        (change.size.is_some() && !is_unwanted).then(|| received::row(memory, origin, id, change)).transpose()
    };
    // Checking and masking rows is most of the work of a first sync.
    for (change, row) in changes.iter().zip(changes.par_iter().map(read).collect::<Vec<_>>()) {
        let name = line(&change.id, 20);
        cursor.skipped.remove(&name);
        if change.first_kept > 1
            && let Ok(id) = received::local_id(&origin.member, &change.id)
        {
            cursor.retracted.insert(id, change.first_kept as u16);
        }
        match row {
            Ok(row) => rows.extend(row),
            Err(reason) => cursor.skip(name, reason.to_string()),
        }
    }
    host.append(vec![received::run(origin, rows)])
}

/// Erases, all at once, what has been withdrawn and the rows of origins that are gone. Returns whether any was here.
pub fn erase_withdrawn(host: &dyn Host, survey: &Survey, state: &mut State) -> Result<bool> {
    let present: HashSet<String> = survey.origins.iter().map(|(origin, _)| origin.name()).collect();
    if state.cursors.iter().all(|(name, cursor)| present.contains(name) && cursor.retracted.is_empty()) {
        return Ok(false);
    }
    let erasure = received::erasure(&host.memory(), |origin, id, edition| {
        let first_kept = state.cursors.get(origin).and_then(|cursor| cursor.retracted.get(&id));
        !present.contains(origin) || first_kept.is_some_and(|first_kept| edition < *first_kept)
    });
    let any = !erasure.is_empty();
    if any {
        host.erase(erasure)?;
    }
    state.cursors.retain(|name, _| present.contains(name));
    state.cursors.values_mut().for_each(|cursor| cursor.retracted.clear());
    Ok(any)
}
