//! What a call did to each file, line by line.

use std::time::Duration;

use backstory_schemas::event::{Applied, Effect, ToolCall};
use backstory_schemas::text::{head, inert};
use similar::{ChangeTag, TextDiff};

use super::highlight;
use super::html::Html;

const CONTEXT_LINES: usize = 3;
const MAX_LINES: usize = 200;
const MAX_LINE_BYTES: usize = 400;
/// A line that is cut keeps this much before the place where it changes.
const LEAD_BYTES: usize = 120;
/// After this the diff is coarser, but still right.
const PATIENCE: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// Long diffs and long lines are cut.
    Brief,
    Whole,
}

/// What is known of how the lines came to be in the file.
#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Edited,
    Created,
    /// What they replaced, if anything, was not recorded.
    Written,
    /// The replacement was made an unknown number of times.
    EveryOccurrence,
    Deleted,
    Moved,
    Emptied,
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Same,
    Added,
    Removed,
    Gap,
}

struct Line {
    mark: Mark,
    text: String,
}

pub struct Diff {
    pub path: String,
    pub change: Change,
    pub added: usize,
    pub removed: usize,
    /// Each with its class.
    pub lines: Vec<(&'static str, Html)>,
    pub is_cut: bool,
}

impl Diff {
    /// One for each file that the call edits. `relative` shortens a path.
    pub fn of_call(
        call: &ToolCall,
        applied: Option<&Applied>,
        extent: Extent,
        relative: impl Fn(&str) -> String,
    ) -> Vec<Self> {
        let mut files = Vec::<(&String, Vec<(&str, &str)>)>::new();
        for effect in &call.effects {
            let Effect::Edit { path, old, new } = effect else { continue };
            match files.iter_mut().find(|(known, _)| *known == path) {
                Some((_, hunks)) => hunks.push((old, new)),
                None => files.push((path, vec![(old, new)])),
            }
        }
        let diff = |(path, hunks): (&String, Vec<(&str, &str)>)| {
            let lines = match applied {
                Some(Applied::Patch(patch)) => read_patch(patch),
                _ => hunks.iter().flat_map(|(old, new)| compare(old, new, extent)).collect(),
            };
            Self::new(relative(path), change(path, &hunks, applied), &lines, extent)
        };
        files.into_iter().map(diff).collect()
    }

    /// Each hunk of `lines` opens with a gap.
    fn new(path: String, change: Change, lines: &[Line], extent: Extent) -> Self {
        let lines = lines.get(1..).unwrap_or_default();
        let count = |mark| lines.iter().filter(|line| line.mark == mark).count();
        let shown = if extent == Extent::Whole { lines } else { &lines[..lines.len().min(MAX_LINES)] };
        let (mut rendered, mut is_cut) = (Vec::new(), shown.len() < lines.len());
        for (at, line) in shown.iter().enumerate() {
            let is_long = extent == Extent::Brief && line.text.len() > MAX_LINE_BYTES;
            let text = if is_long { around_change(&line.text, counterpart(lines, at)) } else { line.text.clone() };
            is_cut |= is_long;
            let class = match line.mark {
                Mark::Same => "same",
                Mark::Added => "added",
                Mark::Removed => "removed",
                Mark::Gap => "gap",
            };
            rendered.push((class, highlight::code(&text, path.rsplit('.').next().unwrap_or_default())));
        }
        Self { path, change, added: count(Mark::Added), removed: count(Mark::Removed), lines: rendered, is_cut }
    }
}

fn change(path: &str, hunks: &[(&str, &str)], applied: Option<&Applied>) -> Change {
    let is_blank = hunks.iter().all(|(old, new)| old.is_empty() && new.is_empty());
    match applied {
        Some(Applied::Patch(_)) => Change::Edited,
        Some(Applied::Created) => Change::Created,
        Some(Applied::EveryOccurrence) => Change::EveryOccurrence,
        Some(Applied::Deleted(paths)) if is_blank => {
            let is_deleted = paths.iter().any(|deleted| {
                std::path::Path::new(path).ends_with(deleted.trim_start_matches("../").trim_start_matches("./"))
            });
            if is_deleted { Change::Deleted } else { Change::Moved }
        }
        _ if is_blank => Change::Emptied,
        _ if hunks.iter().all(|(old, _)| old.is_empty()) => Change::Written,
        _ => Change::Edited,
    }
}

fn gap() -> Line {
    Line { mark: Mark::Gap, text: "⋯".into() }
}

fn compare(old: &str, new: &str, extent: Extent) -> Vec<Line> {
    // An edit is a fragment, so a missing last newline is no change.
    let whole = |text: &str| inert(text).lines().flat_map(|line| [line, "\n"]).collect::<String>();
    let (old, new, mut lines) = (whole(old), whole(new), Vec::new());
    let compared = TextDiff::configure().timeout(PATIENCE).diff_lines(old.as_str(), new.as_str());
    for hunk in compared.grouped_ops(if extent == Extent::Whole { old.len() } else { CONTEXT_LINES }) {
        lines.push(gap());
        for change in hunk.iter().flat_map(|operation| compared.iter_changes(operation)) {
            let mark = match change.tag() {
                ChangeTag::Insert => Mark::Added,
                ChangeTag::Delete => Mark::Removed,
                ChangeTag::Equal => Mark::Same,
            };
            lines.push(Line { mark, text: change.value().trim_end_matches('\n').into() });
        }
    }
    lines
}

fn read_patch(patch: &str) -> Vec<Line> {
    let line = |line: &str| {
        let mark = match line.as_bytes().first() {
            Some(b'@') => return Some(gap()),
            Some(b'\\') => return None,
            Some(b'+') => Mark::Added,
            Some(b'-') => Mark::Removed,
            _ => Mark::Same,
        };
        Some(Line { mark, text: line.strip_prefix(['+', '-', ' ']).unwrap_or(line).into() })
    };
    inert(patch).lines().filter_map(line).collect()
}

/// The line that the one at `at` replaces or is replaced by: the one in the same place on the other side of its change.
fn counterpart(lines: &[Line], at: usize) -> Option<&str> {
    let is_changed = |line: &&Line| matches!(line.mark, Mark::Added | Mark::Removed);
    let start = at - lines[..at].iter().rev().take_while(is_changed).count();
    let place = lines[start..at].iter().filter(|line| line.mark == lines[at].mark).count();
    let mut others = lines[start..].iter().take_while(is_changed).filter(|line| line.mark != lines[at].mark);
    others.nth(place).filter(|_| is_changed(&&lines[at])).map(|line| line.text.as_str())
}

/// The part of a long line in which it first differs from `other`.
fn around_change(line: &str, other: Option<&str>) -> String {
    let shared = line.bytes().zip(other.unwrap_or_default().bytes()).take_while(|(a, b)| a == b).count();
    let start = line.floor_char_boundary(shared.saturating_sub(LEAD_BYTES));
    let kept = head(&line[start..], MAX_LINE_BYTES);
    let ellipsis = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{kept}{}", ellipsis(start > 0), ellipsis(start + kept.len() < line.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn diffs(edits: &[(&str, &str, &str)], applied: Option<&Applied>) -> Vec<Diff> {
        let effect = |&(path, old, new): &(&str, &str, &str)| Effect::Edit {
            path: path.into(),
            old: old.into(),
            new: new.into(),
        };
        let call = ToolCall { effects: edits.iter().map(effect).collect(), ..ToolCall::default() };
        Diff::of_call(&call, applied, Extent::Brief, str::to_owned)
    }

    #[test]
    fn only_changed_lines_count() {
        let diff = &diffs(&[("notes", "a\r\nb", "a\nb\nc")], None)[0];
        let lines: Vec<String> = diff.lines.iter().map(|(class, line)| format!("{class} {line}")).collect();
        assert_eq!(lines, ["same a", "same b", "added c"]);
    }

    #[test]
    fn a_long_diff_is_cut_and_counted_in_full() {
        let diff = &diffs(&[("notes", "", &"line\n".repeat(1000))], None)[0];
        assert_eq!((diff.added, diff.removed, diff.lines.len(), diff.is_cut), (1000, 0, MAX_LINES, true));
    }

    #[test]
    fn long_lines_are_cut_around_their_difference() {
        let [old, new] = ["before", "after"].map(|word| format!("{0} {word} {0}", "é".repeat(900)));
        let diff = &diffs(&[("notes", &old, &new)], None)[0];
        assert!(diff.is_cut && diff.lines[0].1.0.contains("before") && diff.lines[1].1.0.contains("after"));
    }

    #[test]
    fn a_patch_has_one_diff_for_each_file() {
        let edits = [("/p/a", "1", "2"), ("/p/a", "3", "4"), ("/p/.b", "", ""), ("/p/c", "", ""), ("/p/d", "", "new")];
        let changes: Vec<_> =
            diffs(&edits, Some(&Applied::Deleted(vec![".b".into()]))).iter().map(|it| (it.change, it.added)).collect();
        assert!(changes == [(Change::Edited, 2), (Change::Deleted, 0), (Change::Moved, 0), (Change::Written, 1)]);
    }
}
