//! The upgrade of format 1's curation. There an act named its learning by a hash of words that were extracted again at
//! every rebuild. Here each learning that was curated gets a verdict, which holds the words. The old rows stay.
//!
//! It must read rows as format 1 stored them, so it runs before they are masked again.

mod history;
mod passages;
mod replay;
mod wording;

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use backstory_ingest::log::{Log, Run, StoredRow, read_export, session_hash};
use backstory_ingest::{Policy, files};
use backstory_schemas::hash;
use backstory_schemas::record::{Action, Origin};
use backstory_schemas::status::Problem;

use self::history::History;
use self::replay::Actions;

type Visit<'a> = &'a mut dyn FnMut(&Origin, StoredRow);

#[derive(Default)]
pub struct Upgrade {
    /// Their keys derive from the old acts, so appending them twice adds nothing.
    pub verdicts: Vec<Run>,
    /// A line on each act whose learning was not found.
    pub unresolved: Vec<String>,
}

/// `read` visits the rows of a store or an export, in order. It is called again if an act is about words in a session.
/// `log` is where the verdicts will go.
fn resolve(log: &Log, policy: &Policy, mut read: impl FnMut(Visit) -> Result<()>) -> Result<Upgrade> {
    let mut actions = Actions::default();
    read(&mut |origin, row| actions.add(origin, row))?;
    let wanted = actions.unknown_ids();
    if !wanted.is_empty() {
        let mut history = History::default();
        read(&mut |origin, row| history.add(origin, row))?;
        actions.add_statements(history.find(&wanted));
    }
    let (learnings, unresolved) = actions.replay();
    let mut verdicts = Vec::new();
    for curated in learnings {
        let is_forgotten = |session: &Option<String>| session.as_ref().is_some_and(|session| log.is_erased(session));
        if !curated.verdict.sources.iter().all(|source| is_forgotten(&source.session)) {
            let mut run = Run::verdict(policy, curated.last_act.time, curated.verdict)?;
            let key = hash([&curated.last_act.key.to_le_bytes()[..], b"verdict"]);
            run.rows.iter_mut().for_each(|row| row.key = key);
            verdicts.push(run);
        }
    }
    Ok(Upgrade { verdicts, unresolved })
}

/// Upgrades the curation in a store's own log. `state` is the folder in which what is unresolved is reported.
pub fn migrate_log(log: &Log, policy: &Policy, state: &Path) -> Result<()> {
    let snapshot = log.snapshot();
    let own_frames = snapshot.scan(0).filter(|packed| packed.session_hash() == session_hash(""));
    if !own_frames.filter_map(|packed| packed.unpack().ok()).any(|frame| frame.rows().any(|row| is_act(row.json))) {
        return Ok(());
    }
    let upgrade = resolve(log, policy, |visit| {
        for frame in snapshot.scan(0).filter_map(|packed| packed.unpack().ok()) {
            frame.rows().for_each(|row| visit(&frame.origin, row));
        }
        Ok(())
    })?;
    if !upgrade.unresolved.is_empty() {
        files::write_atomically(&report_file(state), (upgrade.unresolved.join("\n") + "\n").as_bytes())?;
    }
    log.append(policy, upgrade.verdicts, &[]).map(drop)
}

/// The upgrade of the curation in an export, if that is of format 1.
pub fn resolve_export(log: &Log, policy: &Policy, file: &File) -> Result<Upgrade> {
    resolve(log, policy, |visit| read_export(file, 1, visit))
}

fn is_act(row: &str) -> bool {
    matches!(serde_json::from_str(row), Ok(Action::Curated { .. }))
}

fn report_file(state: &Path) -> PathBuf {
    state.join("not-upgraded.txt")
}

/// What `status` says for as long as the user keeps the report.
pub fn problem(state: &Path) -> Option<Problem> {
    let path = report_file(state);
    let report = std::fs::read_to_string(&path).ok()?;
    let what = format!(
        "the upgrade could not carry over {} to learnings, first {}",
        backstory_schemas::text::count(report.lines().count(), "change"),
        report.lines().next()?
    );
    Some(Problem::new(what, format!("`backstory remember` what you still want, and delete {}", path.display())))
}
