//! Colleagues' items as rows of the log.
//!
//! A row's key is its item's id followed by 16 bits for the origin and the edition. So reading a change twice adds
//! nothing, and a key alone tells which item a row or a tombstone belongs to.

use std::collections::HashSet;

use anyhow::{Context, Error, Result, anyhow, ensure};
use backstory_ingest::log::{Erasure, Row, Run, TOMBSTONES, session_hash};
use backstory_query::Memory;
use backstory_schemas::learning::{Source, Verdict};
use backstory_schemas::record::{self, Action, SELF, Shared, SharedItem, parse_key};
use backstory_schemas::text::line;
use backstory_schemas::{Id, hash};

use super::database::{Change, Origin};
use super::item::{self, MAX_BODY_BYTES};

/// Followed by an origin's name, it stands where a row's transcript would.
const SOURCE: &str = "team:";

/// The id here of a member's item. It is no id of the user's own, or of another member's.
pub fn local_id(member: &str, theirs: &str) -> Result<Id> {
    let theirs: Id = theirs.parse().map_err(|_| anyhow!("its id is not valid"))?;
    Ok(theirs.derive(&format!("shared by {member}")))
}

/// Two machines of a member can hold the same item, and each withdraws only its own rows.
fn salt(origin: &str) -> u16 {
    hash([origin]) as u16
}

fn key(origin: &str, id: Id, edition: u16) -> u64 {
    id.bits() << 16 | u64::from(edition.wrapping_add(salt(origin)))
}

fn item_of(key: u64) -> Id {
    Id::from_bits(key >> 16)
}

pub fn run(origin: &Origin, rows: Vec<Row>) -> Run {
    let transcript = format!("{SOURCE}{}", origin.name());
    Run { origin: record::Origin { agent: SELF.into(), transcript, ..record::Origin::default() }, rows }
}

/// The row for a change that is not a withdrawal, or why there can be none.
pub fn row(memory: &Memory, origin: &Origin, id: Id, change: &Change) -> Result<Row> {
    let body = change.body.as_deref().with_context(|| format!("it is larger than {MAX_BODY_BYTES} bytes"))?;
    let repository = change.repository.clone().filter(|repository| item::is_remote(repository));
    let (repository, time) = (repository.context("its repository is not a remote")?, change.time.unwrap_or_default());
    item::check_time(time)?;
    // The parser's message could quote the row.
    let mut item = item::narrow(serde_json::from_str(body).ok().context("it is not a task, a learning or a tool")?);
    item::check(&mut item)?;
    let author = line(&origin.member, 100);
    ensure!(is_free(memory, id, &author)?, "its id is taken by another's item");
    let json = memory.settings().policy.redactor.value(&Action::Shared(Shared { id, author, repository, item }));
    Ok(Row { key: key(&origin.name(), id, change.edition as u16), time, json: json.map_err(Error::new)? })
}

/// Ids are short, so a match is unlikely by chance but could be contrived.
fn is_free(memory: &Memory, id: Id, author: &str) -> Result<bool> {
    let (task, statements) = (memory.projections.tasks.get(id)?, memory.projections.learnings.statements());
    Ok(task.is_none_or(|stored| stored.task.shared && stored.task.author == author)
        && statements.by_id.get(&id).is_none_or(|statement| statement.author.as_deref() == Some(author)))
}

/// Whether an item from another of the user's machines was made from history that this machine has too.
pub fn is_also_here(memory: &Memory, theirs: &str) -> bool {
    theirs.parse().is_ok_and(|id| {
        memory.projections.learnings.statements().by_id.contains_key(&id)
            || memory.projections.tasks.get(id).is_ok_and(|task| task.is_some())
    })
}

/// The items of which the user has forgotten an edition, among the beginnings of other forgotten rows' keys.
pub fn forgotten(memory: &Memory) -> HashSet<Id> {
    let (log, mut items) = (memory.log.snapshot(), HashSet::new());
    for frame in memory.log.frames_of(TOMBSTONES).into_iter().filter_map(|offset| log.frame(offset)) {
        for row in frame.rows() {
            if let Ok(Action::Erased(tombstone)) = serde_json::from_str(row.json) {
                items.extend(tombstone.rows.iter().filter_map(|key| parse_key(key)).map(item_of));
            }
        }
    }
    items
}

/// The rows that `goes` takes, given the origin's name, the item and the edition, and the verdicts that only repeat their
/// words. They leave no tombstone, so they can be shared again.
pub fn erasure(memory: &Memory, goes: impl Fn(&str, Id, u16) -> bool) -> Erasure {
    let (log, mut erasure) = (memory.log.snapshot(), Erasure::default());
    let (mut kept_editions, mut verdicts) = (HashSet::new(), Vec::new());
    let frames = log.scan(0).filter(|packed| packed.session_hash() == session_hash(""));
    for frame in frames.filter_map(|packed| packed.unpack().ok()) {
        let origin = frame.origin.transcript.strip_prefix(SOURCE);
        for row in frame.rows() {
            if origin.is_some_and(|origin| goes(origin, item_of(row.key), (row.key as u16).wrapping_sub(salt(origin))))
            {
                erasure.rows.insert(row.key);
                continue;
            }
            match serde_json::from_str(row.json) {
                Ok(Action::Shared(Shared { id, item: SharedItem::Learning { lesson }, .. })) => {
                    kept_editions.insert(Source::shared(id, row.time, &lesson).id);
                }
                Ok(Action::Decided(verdict)) => verdicts.push((row.key, verdict)),
                _ => {}
            }
        }
    }
    let all = memory.projections.learnings.statements();
    let is_withdrawn = |source: &Source| source.shared_item().is_some() && !kept_editions.contains(&source.id);
    for (key, verdict) in verdicts {
        let is_own = all.verdicts.history(verdict.id).last().is_some_and(|(_, latest)| is_made_own(latest));
        if verdict.lesson().is_some() && verdict.sources.iter().all(is_withdrawn) && !is_own {
            erasure.rows.insert(key);
        }
    }
    erasure.repeatable.clone_from(&erasure.rows);
    erasure
}

/// Whether the user has pinned, guarded or rewritten a colleague's learning, which then outlives its withdrawal.
fn is_made_own(verdict: &Verdict) -> bool {
    verdict.lesson().is_some_and(|lesson| {
        let is_as_shared = |source: &Source| {
            source.shared_item().is_some_and(|item| Source::shared(item, source.time, lesson) == *source)
        };
        lesson.golden || lesson.guard || !verdict.sources.iter().any(is_as_shared)
    })
}
