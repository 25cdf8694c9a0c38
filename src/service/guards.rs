//! Keeping the guards' file, which hooks read, in line with memory.

use std::fs;

use anyhow::Result;
use backstory_hooks::Home;
use backstory_ingest::files;
use backstory_query::Memory;

/// `memory` must have applied the whole log, or a guard would be missing from the file meanwhile.
pub fn write(home: &Home, memory: &Memory) -> Result<()> {
    let (path, guards) = (home.guards_file(), memory.guards());
    let wanted = (!guards.needed_words.is_empty()).then(|| serde_json::to_vec(&guards)).transpose()?;
    match wanted {
        _ if wanted == fs::read(&path).ok() => {}
        Some(json) => files::write_atomically(&path, &json)?,
        None => fs::remove_file(path)?,
    }
    Ok(())
}
