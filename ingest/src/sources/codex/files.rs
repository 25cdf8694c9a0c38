//! A thread's rollout files, plain or packed. Reverting a thread continues it in a new file, `<name>_<file's id>`.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use backstory_schemas::Time;
use serde_json::Value;

use crate::capture::lines::{Line, Lines};
use crate::sources::{count, string};

/// The length of a UUID.
const ID_LENGTH: usize = 36;

pub fn is_packed(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "zst")
}

/// The name without its endings, if it is a rollout's.
pub fn stem(path: &Path) -> Option<&str> {
    path.file_name()?.to_str()?.trim_end_matches(".zst").strip_suffix(".jsonl")
}

/// The rows of a rollout, as far as they can be read.
pub fn rows(path: &Path) -> impl Iterator<Item = Value> + use<> {
    let open = |file: File| -> Option<Box<dyn Read>> {
        Some(if is_packed(path) { Box::new(zstd::Decoder::new(file).ok()?) } else { Box::new(file) })
    };
    let mut lines = File::open(path).ok().and_then(open).map(|file| Lines::new(BufReader::new(file)));
    std::iter::from_fn(move || match lines.as_mut()?.next_line().ok()?? {
        Line::Whole(line) | Line::Unfinished(line) => Some(serde_json::from_slice(line).unwrap_or_default()),
        Line::TooLong { .. } => Some(Value::Null),
    })
}

/// Every rollout in Codex's folder, with the id that its name ends with.
pub fn all(home: &Path) -> impl Iterator<Item = (String, PathBuf)> {
    let folders = ["sessions", "archived_sessions"].map(|folder| walkdir::WalkDir::new(home.join(folder)));
    folders.into_iter().flatten().flatten().filter_map(|file| {
        Some((backstory_schemas::text::tail(stem(file.path())?, ID_LENGTH).to_owned(), file.into_path()))
    })
}

/// If the rollout continues a thread that was reverted: when the part that was taken back began.
pub fn reverted_since(path: &Path, header: &Value) -> Option<Time> {
    stem(path).filter(|stem| stem.contains(&format!("{}_", string(&header["id"]))))?;
    let base = &header["history_base"];
    let Some(base_id) = base["thread_id"].as_str() else { return Some(Time(0)) };
    let home = path.ancestors().find(|folder| folder.ends_with("sessions") || folder.ends_with("archived_sessions"));
    let (_, base_file) = all(home?.parent()?).find(|(id, _)| id == base_id)?;
    let standing = rows(&base_file).take_while(|row| count(&row["ordinal"]) < count(&base["end_ordinal_exclusive"]));
    Some(standing.filter_map(|row| string(&row["timestamp"]).parse::<Time>().ok()).last()?.plus(1))
}
