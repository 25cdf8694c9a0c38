//! Brings a log that an earlier release wrote up to date, before anything reads it.

use std::path::PathBuf;

use anyhow::{Context, Result};
use backstory_hooks::Home;
use backstory_ingest::capture::Tailer;
use backstory_ingest::log::Log;
use backstory_ingest::{Policy, files};

/// This file exists while the vector cache may still hold vectors of text that a rewrite has erased or masked, so that
/// a crash cannot leave them.
pub fn erasure_marker(home: &Home) -> PathBuf {
    home.state.join("erasure-unfinished")
}

/// Only the last step marks the log as up to date, so after a crash all of them run again.
pub fn upgrade(home: &Home, log: &Log, policy: &Policy) -> Result<()> {
    if log.format() == 1 {
        crate::format1::migrate_log(log, policy, &home.state)?;
    }
    if log.is_outdated() {
        files::write_atomically(&erasure_marker(home), b"")?;
        let masked = Tailer::new(log)?.mask_again(log).context("cannot upgrade the log; it is as it was")?;
        tracing::info!("the log is upgraded, and secrets were masked in {masked} rows");
    }
    Ok(())
}
