//! The directory of a chat. Cursor names its folder after it, with a dash for all that is no letter or digit.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

/// Cursor's folder for the project that a transcript is of.
pub fn project_folder(transcript: &Path) -> Option<&Path> {
    transcript.ancestors().find(|folder| folder.ends_with(super::TRANSCRIPTS))?.parent()
}

/// By the mark that the user trusts it, else by the folders that exist, else by the files that the chat names.
pub fn of(transcript: &Path) -> Option<String> {
    let folder = project_folder(transcript)?;
    let name = dashed(folder.file_name()?.to_str()?);
    let trusted = || {
        let mark: Value = serde_json::from_slice(&fs::read(folder.join(".workspace-trusted")).ok()?).ok()?;
        mark["workspacePath"].as_str().map(PathBuf::from)
    };
    let found = trusted().or_else(|| on_disk(Path::new("/"), &name)).or_else(|| named_in(transcript, &name));
    Some(found?.to_string_lossy().into())
}

fn dashed(path: &str) -> String {
    let words = path.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-")
}

/// The folder below `above` whose path from there gives `name`. None if several do.
fn on_disk(above: &Path, name: &str) -> Option<PathBuf> {
    let mut found = fs::read_dir(above).ok()?.flatten().filter_map(|entry| {
        let own = Some(dashed(entry.file_name().to_str()?)).filter(|own| !own.is_empty())?;
        match name.strip_prefix(&own)? {
            "" => Some(entry.path()).filter(|path| path.is_dir()),
            rest => on_disk(&entry.path(), rest.strip_prefix('-')?),
        }
    });
    found.next().filter(|_| found.next().is_none())
}

/// The folder that gives `name`, among those above the paths that stand in the chat.
fn named_in(transcript: &Path, name: &str) -> Option<PathBuf> {
    let file = std::io::Read::take(fs::File::open(transcript).ok()?, 4 << 20);
    let text = std::io::read_to_string(file).ok()?;
    let paths = text.split('"').filter(|text| text.starts_with('/') && text.len() < 4096);
    paths
        .flat_map(|path| Path::new(path).ancestors())
        .find(|folder| dashed(&folder.to_string_lossy()) == name)
        .map(Into::into)
}
