//! The edits in a patch of `apply_patch`, a tool that OpenCode has too.

use backstory_schemas::event::Effect;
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
