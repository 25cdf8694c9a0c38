//! An edit, line by line.

use std::time::Duration;

use backstory_schemas::text::{clip, inert};
use similar::{ChangeTag, TextDiff};

use super::highlight;
use super::html::Html;

const CONTEXT_LINES: usize = 3;
const MAX_LINES: usize = 200;
const MAX_LINE_CHARACTERS: usize = 400;
/// After this the diff is coarser, but still right.
const PATIENCE: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Diff {
    pub path: String,
    pub added: usize,
    pub removed: usize,
    /// Each with its class.
    pub lines: Vec<(&'static str, Html)>,
    pub is_cut: bool,
}

impl Diff {
    pub fn new(path: &str, old: &str, new: &str) -> Self {
        // An edit is a fragment, so a missing last newline is no change.
        let whole = |text: &str| inert(text).lines().flat_map(|line| [line, "\n"]).collect::<String>();
        let (old, new, language) = (whole(old), whole(new), path.rsplit('.').next().unwrap_or_default());
        let compared = TextDiff::configure().timeout(PATIENCE).diff_lines(old.as_str(), new.as_str());
        let mut diff = Self { path: path.into(), ..Self::default() };
        for (index, hunk) in compared.grouped_ops(CONTEXT_LINES).iter().enumerate() {
            diff.lines.extend((index > 0 && !diff.is_cut).then(|| ("gap", Html("⋯".into()))));
            for change in hunk.iter().flat_map(|operation| compared.iter_changes(operation)) {
                let class = match change.tag() {
                    ChangeTag::Insert => "added",
                    ChangeTag::Delete => "removed",
                    ChangeTag::Equal => "same",
                };
                diff.added += usize::from(change.tag() == ChangeTag::Insert);
                diff.removed += usize::from(change.tag() == ChangeTag::Delete);
                diff.is_cut = diff.lines.len() >= MAX_LINES;
                if !diff.is_cut {
                    let line = clip(change.value().trim_end(), MAX_LINE_CHARACTERS);
                    diff.lines.push((class, highlight::code(&line, language)));
                }
            }
        }
        diff
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_changed_lines_count() {
        let diff = Diff::new("notes", "a\r\nb", "a\nb\nc");
        let lines: Vec<String> = diff.lines.iter().map(|(class, line)| format!("{class} {line}")).collect();
        assert_eq!(lines, ["same a", "same b", "added c"]);
    }

    #[test]
    fn a_long_diff_is_cut_and_counted_in_full() {
        let diff = Diff::new("notes", "", &"line\n".repeat(1000));
        assert_eq!((diff.added, diff.removed, diff.lines.len(), diff.is_cut), (1000, 0, MAX_LINES, true));
    }
}
