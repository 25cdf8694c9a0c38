//! The edits in a patch of `apply_patch`, a tool that OpenCode has too.

use backstory_schemas::event::{Applied, Body, Effect};
use serde_json::Value;

use crate::sources::string;

pub const OPENING: &str = "*** Begin Patch";

/// One edit for each hunk. A file that is deleted or moved away has one with no text.
pub fn edits(patch: &str) -> Vec<Effect> {
    let section = |section: &str| {
        let (heading, lines) = section.split_once('\n').unwrap_or((section, ""));
        match heading.split_once(": ") {
            Some(("Add File" | "Update File" | "Delete File" | "Move to", path)) => hunks(path, lines),
            _ => Vec::new(),
        }
    };
    patch.replace("\r\n", "\n").replace("\n*** End of File", "").split("\n*** ").flat_map(section).collect()
}

/// The edits in Codex's report of a patch that it applied: a change for each path.
pub fn applied(changes: &Value) -> Vec<Effect> {
    let mut edits = Vec::new();
    for (path, change) in changes.as_object().into_iter().flatten() {
        if change["type"] == "add" {
            edits.push(Effect::Edit { path: path.clone(), old: String::new(), new: string(&change["content"]).into() });
            continue;
        }
        let moved_to = change["move_path"].as_str();
        edits.extend(moved_to.into_iter().flat_map(|_| hunks(path, "")));
        edits.extend(hunks(moved_to.unwrap_or(path), string(&change["unified_diff"])));
    }
    edits
}

/// The files that a call's patch deletes, if it is a call that leaves some file without text.
pub fn deletions(row: &Value, body: &Body) -> Option<Applied> {
    let Body::ToolCall(call) = body else { return None };
    call.effects.iter().find(|it| matches!(it, Effect::Edit { old, new, .. } if old.is_empty() && new.is_empty()))?;
    let asked = call.text.lines().filter_map(|line| line.strip_prefix("*** Delete File: ")).map(str::trim);
    let mut paths: Vec<String> = asked.map(Into::into).collect();
    add_reported_deletions(row, &mut paths);
    Some(Applied::Deleted(paths))
}

/// Releases differ in how deep a row holds the changes that [`applied`] reads.
fn add_reported_deletions(value: &Value, paths: &mut Vec<String>) {
    for (name, field) in value.as_object().into_iter().flatten() {
        if field["type"] == "delete" { paths.push(name.clone()) } else { add_reported_deletions(field, paths) }
    }
}

fn hunks(path: &str, diff: &str) -> Vec<Effect> {
    let side = |hunk: &[&str], sign: char| {
        let lines = hunk.iter().filter_map(|line| line.strip_prefix([sign, ' ']).or(line.is_empty().then_some("")));
        lines.collect::<Vec<_>>().join("\n")
    };
    let edit = |hunk: &[&str]| Effect::Edit { path: path.trim().into(), old: side(hunk, '-'), new: side(hunk, '+') };
    let lines: Vec<&str> = diff.lines().collect();
    let edits: Vec<Effect> =
        lines.split(|line| line.starts_with("@@")).filter(|hunk| !hunk.is_empty()).map(edit).collect();
    if edits.is_empty() { vec![edit(&[])] } else { edits }
}
