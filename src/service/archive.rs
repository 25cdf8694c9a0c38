//! Requests that concern the whole log: indexing, rebuilding, erasing, exporting, importing and expiring.

use std::fs::File;

use anyhow::{Context, Result, ensure};
use backstory_ingest::files;
use backstory_ingest::log::{Erasure, Log};
use backstory_schemas::Time;
use backstory_schemas::record::Cause;
use backstory_schemas::status::{
    self, Export, ExportPage, Forget, Forgotten, Import, Imported, Index, Selection, Tombstones,
};
use parking_lot::Mutex;

use super::Service;
use super::embedding::Embedding;
use super::upgrade::erasure_marker;

#[derive(Default)]
pub struct Archive {
    /// Held from the planning of an erasure to its end. The team's lock, if both are held, is taken first.
    erasing: Mutex<()>,
    /// The limit of retention and the oldest session's start when retention was last applied.
    expired: Mutex<Option<(Time, Time)>>,
}

pub fn index(service: &Service, Index { vectors, roots }: Index) -> Result<()> {
    service.capture.send(|capture| capture.add_roots(roots));
    service.capture.read_everything()?;
    mask_repeats(service)?;
    service.projecting.catch_up_checked()?;
    service.approving.round(|_| Ok(()))?;
    apply_retention(service)?;
    if vectors { service.embedding.embed_everything() } else { Ok(()) }
}

pub fn rebuild(service: &Service, projection: Option<String>) -> Result<()> {
    // Compacting rebuilds every projection, so this is when it costs nothing.
    if projection.is_some() || !compact(service)? {
        service.projecting.rebuild(projection)?;
    }
    // What a damaged log has lost may still be in the transcripts.
    if service.writer.log.snapshot().damaged_bytes() > 0 {
        service.capture.send(|capture| capture.start_over());
        service.capture.read_everything()?;
        service.projecting.catch_up()?;
    }
    Ok(())
}

/// Events that an agent without transcripts sends.
pub fn send(service: &Service, send: status::Send) -> Result<usize> {
    let settings = service.writer.settings();
    ensure!(settings.config.is_enabled(&send.agent), "the agent {} is turned off in config.toml", send.agent);
    let mut runs = backstory_ingest::sources::sent::runs(&settings.policy, send)?;
    let events = runs.split_off(runs.len() - 1);
    service.writer.append_without_waiting(runs)?;
    service.writer.append(events).inspect(|_| service.listening.wake())
}

pub fn forget(service: &Service, forget: &Forget) -> Result<Forgotten> {
    forget_because(service, forget, Cause::Forgotten)
}

/// Before an erasure is planned, since what is still on its way into the log must go too.
fn take_in_everything(service: &Service) -> Result<()> {
    service.recording.flush();
    service.capture.read_everything()?;
    service.projecting.catch_up()
}

fn forget_because(service: &Service, forget: &Forget, cause: Cause) -> Result<Forgotten> {
    let erasing = service.archive.erasing.lock();
    take_in_everything(service)?;
    let (erasure, mut report) = service.memory().plan_forgetting(&forget.selection)?;
    if forget.erase && !erasure.is_empty() {
        rewrite(service, Erasure { cause, ..erasure })?;
        drop(erasing);
        service.team.after_forgetting(service);
        report.erased = true;
    }
    Ok(report)
}

/// Returns how many rows went.
pub fn erase(service: &Service, erasure: Erasure) -> Result<usize> {
    let _erasing = service.archive.erasing.lock();
    rewrite(service, erasure)
}

/// Masks the secrets that stored rows turned out to repeat, here and in what was shared with a team.
pub fn mask_repeats(service: &Service) -> Result<()> {
    if service.writer.log.holds_repeats() {
        erase(service, Erasure::default())?;
        service.team.after_forgetting(service);
    }
    Ok(())
}

/// Joins the small frames of lines that were captured one by one, if they are many. Returns whether they were.
pub fn compact(service: &Service) -> Result<bool> {
    let is_loose = service.writer.log.is_loose();
    if is_loose {
        service.writer.health.note_activity();
        erase(service, Erasure::default())?;
    }
    Ok(is_loose)
}

/// Copies the log without the rows. The projecting worker notices the new generation, and replaces every projection.
fn rewrite(service: &Service, erasure: Erasure) -> Result<usize> {
    files::write_atomically(&erasure_marker(&service.writer.home), b"")?;
    let removed = service.capture.run(|capture| capture.erase(erasure))?;
    service.maps.discard();
    purge_vectors(service)?;
    Ok(removed)
}

fn purge_vectors(service: &Service) -> Result<()> {
    service.projecting.catch_up()?;
    service.embedding.run(Embedding::purge)?;
    Ok(std::fs::remove_file(erasure_marker(&service.writer.home))?)
}

/// Completes an erasure that a crash or a full disk interrupted.
pub fn finish_erasure(service: &Service) -> Result<()> {
    match service.archive.erasing.try_lock() {
        Some(_erasing) if erasure_marker(&service.writer.home).exists() => purge_vectors(service),
        _ => Ok(()),
    }
}

pub fn export(service: &Service, export: Export) -> Result<ExportPage> {
    if export.from.is_none() {
        service.recording.flush();
        mask_repeats(service)?;
    }
    let snapshot = service.writer.log.snapshot();
    let (generation, offset) = export.from.unwrap_or_else(|| (snapshot.generation().into(), 0));
    ensure!(generation == snapshot.generation(), "the log was rewritten during the export: run it again");
    let (lines, next) = snapshot.export(offset)?;
    Ok(ExportPage { lines, next: next.map(|next| (generation, next)) })
}

pub fn import(service: &Service, Import { file: path, tombstones }: &Import) -> Result<Imported> {
    let mut file = File::open(path).with_context(|| format!("cannot open {path}"))?;
    let (log, policy) = (&service.writer.log, &service.writer.settings().policy);
    let buried = Log::read_tombstones(&mut file).with_context(|| format!("cannot import {path}"))?;
    let mut erased = 0;
    if !buried.is_empty() && *tombstones != Tombstones::Ignore {
        let _erasing = service.archive.erasing.lock();
        take_in_everything(service)?;
        let (erasure, found) = service.memory().plan_burying(buried)?;
        if found.rows == 0 {
            log.add_tombstones(policy, &erasure)?;
        } else if *tombstones == Tombstones::Ask {
            let may_be_expiry = erasure.cause == Cause::Unknown;
            return Ok(Imported { would_erase: Some(found), may_be_expiry, ..Imported::default() });
        } else {
            erased = rewrite(service, erasure)?;
        }
    }
    let imported = log.import(policy, &file)?;
    let upgrade = crate::format1::resolve_export(log, policy, &file)?;
    service.writer.append(upgrade.verdicts)?;
    mask_repeats(service)?;
    if erased > 0 {
        service.team.after_forgetting(service);
    }
    Ok(Imported { erased, not_upgraded: upgrade.unresolved, ..imported })
}

/// Erases what is past the retention period. That rewrites the log, so the limit moves only once a day.
pub fn apply_retention(service: &Service) -> Result<()> {
    let memory = service.memory();
    let days = i64::from(memory.settings().config.capture.retention_days);
    if days == 0 {
        return Ok(());
    }
    let limit = Time((Time::now().0 / Time::DAY - days) * Time::DAY);
    let oldest = memory.projections.sessions.all().iter().map(|session| session.started).min();
    let is_due = |oldest: &Time| *oldest < limit && *service.archive.expired.lock() != Some((limit, *oldest));
    if let Some(oldest) = oldest.filter(is_due) {
        forget_because(service, &Forget { selection: Selection::Before(limit), erase: true }, Cause::Expired)?;
        *service.archive.expired.lock() = Some((limit, oldest));
    }
    Ok(())
}
