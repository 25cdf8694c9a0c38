//! Events that the log holds twice, because their agent wrote a transcript again in other JSON.
//!
//! Such a transcript keeps its name and its times. So a frame that begins earlier than what has been read of its
//! transcript comes from a second reading, and those of its old events that say nothing new are repeats.

use anyhow::Result;
use backstory_ingest::sources;
use backstory_schemas::event::{Body, Mark, NoteKind};
use backstory_schemas::text::file_name;
use backstory_schemas::{Id, hash};
use rusqlite::OptionalExtension;

use crate::frame::ReadFrame;
use crate::table::Writer;

/// What an event says, whichever session holds it: a fork repeats its original's events.
fn content(body: &Body) -> Option<u64> {
    Some(match body {
        Body::Note { kind: NoteKind::Title, .. } | Body::Withdrawn { .. } | Body::Action(_) => return None,
        Body::Mark { mark: Mark::Programmatic } => return None,
        Body::Usage { tokens, .. } => hash([tokens.prompt(), tokens.cache_read, tokens.output].map(u64::to_le_bytes)),
        Body::ToolCall(call) => hash(["call", &call.id, &call.name]),
        Body::ToolResult { call, .. } => hash(["result", call]),
        Body::Mark { mark } => hash(["mark", mark.as_str()]),
        other => other.block().map_or(0, |(kind, text)| hash([kind.as_str(), text])),
    })
}

/// Notes what `frame` says, and records and returns its repeats.
pub(super) fn find(frame: &ReadFrame, table: &Writer) -> Result<Vec<Id>> {
    if !sources::named(&frame.origin.agent).is_some_and(|source| source.respells_rows()) {
        return Ok(Vec::new());
    }
    let events = Vec::from_iter(frame.events.iter().filter_map(|(_, event)| Some((event, content(&event.body)?))));
    let (Some((first, _)), Some((last, _))) = (events.first(), events.last()) else { return Ok(Vec::new()) };
    let stem = file_name(&frame.origin.transcript).split('.').next().unwrap_or_default();
    let transcript = hash([&frame.origin.session, stem]) as i64;
    let mut progress = table.prepare("SELECT time FROM read_until WHERE transcript = ?")?;
    let read_until: i64 = progress.query_row([transcript], |row| row.get(0)).optional()?.unwrap_or(i64::MIN);
    table.run("REPLACE INTO read_until VALUES (?, ?)", [transcript, read_until.max(last.time.0)])?;

    let (mut note, mut repeats) = (table.prepare("INSERT OR IGNORE INTO contents VALUES (?)")?, Vec::new());
    for (event, content) in &events {
        let is_known = note.execute([*content as i64])? == 0;
        if is_known && first.time.0 < read_until && event.time.0 <= read_until {
            table.run("INSERT OR IGNORE INTO repeats VALUES (?)", [event.id.bits() as i64])?;
            repeats.push(event.id);
        }
    }
    Ok(repeats)
}
