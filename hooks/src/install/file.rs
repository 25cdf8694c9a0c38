//! Replacing a file of the user's.

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

const MAX_BYTES: u64 = 256 << 20;

/// None if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>> {
    let file = match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        other => other?,
    };
    ensure!(file.is_file() && file.len() <= MAX_BYTES, "it is not a file of at most 256 MB");
    Ok(Some(String::from_utf8(fs::read(path)?).context("it is not UTF-8 text")?))
}

pub fn is_blank(text: &str) -> bool {
    text.trim_start_matches('\u{feff}').trim().is_empty()
}

/// Where links lead, whether or not anything is there yet.
fn destination(path: &Path) -> PathBuf {
    let next = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), next).take(40).last().unwrap_or_default()
}

/// Renaming would get around a file's own protection, so that is honoured here.
pub fn ensure_writable(path: &Path) -> Result<()> {
    let path = destination(path);
    ensure!(!path.metadata().is_ok_and(|file| file.permissions().readonly()), "{} is read-only", path.display());
    let folder = path.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(&path);
    rustix::fs::access(folder, rustix::fs::Access::WRITE_OK)
        .with_context(|| format!("{} is not writable", folder.display()))
}

/// Writes in one step, through any link, and keeps the mode and the owner. No text deletes the file.
pub fn replace(path: &Path, text: Option<&str>) -> Result<()> {
    let path = destination(path);
    let Some(text) = text else { return Ok(fs::remove_file(path)?) };
    let folder = path.parent().context("it has no folder")?;
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    if let Ok(old) = path.metadata() {
        draft.as_file().set_permissions(old.permissions())?;
        // Only root may give a file away, and only root needs to.
        drop(std::os::unix::fs::fchown(draft.as_file(), Some(old.uid()), Some(old.gid())));
    }
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    Ok(())
}
