//! The log as JSON Lines of [`backstory_schemas::record::Record`].

use std::fs::File;
use std::io::{BufReader, Seek};

use anyhow::{Context, Result, ensure};
use backstory_schemas::Time;
use backstory_schemas::record::{Action, Cause, LOG_FORMAT, Origin, SELF, Tombstone, key_text, parse_key};
use backstory_schemas::status::Imported;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::catalog::TOMBSTONES;
use super::{Erasure, Log, Row, Run, Snapshot, StoredRow};
use crate::Policy;
use crate::capture::lines::{Line, Lines};
use crate::redact::Trim;

const BATCH_BYTES: usize = 4 << 20;
const MAX_REPORTED_LINES: usize = 20;

/// A record whose row stays as text. The origin is read and written beside it.
#[derive(Serialize, Deserialize)]
struct Wire<'a> {
    format: u32,
    key: String,
    time: Time,
    #[serde(borrow)]
    row: &'a RawValue,
    #[serde(flatten)]
    origin: Origin,
}

impl Snapshot {
    /// Some megabytes of lines from `offset` on, and the offset of the rest. How long this machine keeps its history
    /// is no reason for another to erase any, so the tombstones of expiry are left out.
    pub fn export(&self, offset: u64) -> Result<(String, Option<u64>)> {
        let mut lines = String::new();
        for packed in self.scan(offset) {
            if lines.len() >= BATCH_BYTES {
                return Ok((lines, Some(packed.offset)));
            }
            let frame = packed.unpack()?;
            let is_expiry = |row: &StoredRow| {
                frame.origin.session == TOMBSTONES && tombstone(row.json).is_some_and(|it| it.cause == Cause::Expired)
            };
            for stored in frame.rows().filter(|row| !is_expiry(row)) {
                let (key, row, origin) =
                    (key_text(stored.key), serde_json::from_str(stored.json)?, frame.origin.clone());
                lines += &serde_json::to_string(&Wire { format: LOG_FORMAT, key, time: stored.time, row, origin })?;
                lines.push('\n');
            }
        }
        Ok((lines, None))
    }
}

fn tombstone(row: &str) -> Option<Tombstone> {
    if let Ok(Action::Erased(tombstone)) = serde_json::from_str(row) { Some(tombstone) } else { None }
}

/// Shows each record of `format` in an export to `visit`, as it is.
pub fn read_export(mut file: &File, format: u32, mut visit: impl FnMut(&Origin, StoredRow)) -> Result<()> {
    file.rewind()?;
    let mut lines = Lines::new(BufReader::new(file));
    while let Some(line) = lines.next_line()? {
        if let Line::Whole(text) | Line::Unfinished(text) = line
            && let Ok(wire) = serde_json::from_slice::<Wire>(text)
            && let Some(key) = parse_key(&wire.key).filter(|_| wire.format == format)
        {
            visit(&wire.origin, StoredRow { key, time: wire.time, json: wire.row.get() });
        }
    }
    Ok(())
}

impl Log {
    /// The first step of an import. Returns what the file's tombstones erase, and refuses a file that is not an export
    /// or is a newer release's.
    pub fn read_tombstones(file: &mut File) -> Result<Erasure> {
        #[derive(Deserialize)]
        struct Head {
            format: u32,
            session: String,
        }
        let (mut erasure, mut records, mut others) = (Erasure::default(), 0, None);
        let mut lines = Lines::new(BufReader::new(&mut *file));
        while let Some(line) = lines.next_line()? {
            let (Line::Whole(text) | Line::Unfinished(text)) = line else { continue };
            let head = match serde_json::from_slice::<Head>(text) {
                Ok(head) => head,
                Err(error) => {
                    others = others.or((!text.is_empty()).then(|| without_line(&error)));
                    continue;
                }
            };
            ensure!(head.format <= LOG_FORMAT, "the file has format {}: upgrade backstory to import it", head.format);
            records += 1;
            if head.session == TOMBSTONES
                && let Ok(wire) = serde_json::from_slice::<Wire>(text)
                && let Some(tombstone) = tombstone(wire.row.get()).filter(|it| it.cause != Cause::Expired)
            {
                erasure.add(&tombstone);
            }
        }
        if let Some(cause) = others.filter(|_| records == 0) {
            anyhow::bail!(
                "the file is not the output of `backstory export`, which has one record on each line: {cause}"
            );
        }
        file.rewind()?;
        Ok(erasure)
    }

    /// Stores tombstones that erase nothing here, so that they bind what comes later.
    pub fn add_tombstones(&self, policy: &Policy, erasure: &Erasure) -> Result<()> {
        let runs = erasure.tombstones()?.into_iter().map(|(origin, row)| Run { origin, rows: vec![row] });
        self.append(policy, runs.collect(), &[])?;
        self.forget_catalog();
        Ok(())
    }

    /// Appends the file's rows, but for its tombstones.
    pub fn import(&self, policy: &Policy, file: &File) -> Result<Imported> {
        let (mut report, mut runs) = (Imported::default(), Vec::<Run>::new());
        let (mut number, mut read, mut waiting_bytes, mut bad) = (0, 0, 0, 0);
        let mut lines = Lines::new(BufReader::new(file));
        while let Some(line) = lines.next_line()? {
            number += 1;
            match read_record(policy, &line) {
                Ok(None) => {}
                Ok(Some((origin, row))) => {
                    (read, waiting_bytes) = (read + 1, waiting_bytes + row.json.as_str().len());
                    match runs.last_mut().filter(|run| run.origin == origin) {
                        Some(run) => run.rows.push(row),
                        None => runs.push(Run { origin, rows: vec![row] }),
                    }
                }
                Err(error) => {
                    bad += 1;
                    report.bad_lines.extend((bad <= MAX_REPORTED_LINES).then(|| format!("line {number}: {error:#}")));
                }
            }
            if waiting_bytes >= BATCH_BYTES {
                report.added += self.append(policy, std::mem::take(&mut runs), &[])?;
                waiting_bytes = 0;
            }
        }
        report.added += self.append(policy, runs, &[])?;
        report.left_out = read - report.added;
        report.bad_lines.extend((bad > MAX_REPORTED_LINES).then(|| format!("and {} more", bad - MAX_REPORTED_LINES)));
        Ok(report)
    }
}

/// Each line is parsed by itself, so serde's own line number is always 1.
fn without_line(error: &serde_json::Error) -> String {
    error.to_string().replace("at line 1 column", "at column")
}

fn read_record(policy: &Policy, line: &Line) -> Result<Option<(Origin, Row)>> {
    let text = match line {
        Line::Whole([]) | Line::Unfinished([]) => return Ok(None),
        Line::Whole(text) | Line::Unfinished(text) => text,
        Line::TooLong { .. } => anyhow::bail!("{}", Line::TOO_LONG),
    };
    let wire: Wire = serde_json::from_slice(text).map_err(|error| anyhow::anyhow!(without_line(&error)))?;
    let key = parse_key(&wire.key).context("its key is not hexadecimal")?;
    if wire.origin.session == TOMBSTONES {
        return Ok(None);
    }
    let located = (wire.origin.agent == SELF).then(|| serde_json::from_str(wire.row.get()).ok()).flatten();
    if matches!(located, Some(Action::Located(checkout)) if policy.excludes(&checkout.root)) {
        return Ok(None);
    }
    let (json, _) = policy.redactor.json(wire.row.get(), &Trim::Keep)?;
    Ok(Some((wire.origin, Row { key, time: wire.time, json })))
}
