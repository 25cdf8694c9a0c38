//! The description of the MCP tool `discover`, which tells an agent the terrain before it asks anything.

use backstory_schemas::MARKER;
use backstory_schemas::codemap::Freshness;
use backstory_schemas::text::{file_name, line};

use super::summary::{Ranked, Summary};

/// Within 500 tokens even at three bytes a token, which paths and code come close to.
pub(super) const MAX_BYTES: usize = 1500;

/// What is said when the project is not described.
pub const PLAIN_DESCRIPTION: &str = "Query a live map of this project's code in Scheme, instead of grepping. \
    (@ project :modules|:classes|:functions|:relationships|:history|:patterns|:learnings), (@ x :key), (keys x), \
    find-class, find-module, graph-search, dependents-of, dependencies-of, extends?, imports?, lambda, filter, map.";

const MAX_EXAMPLE_BYTES: usize = 160;
const MAX_NAME: usize = 48;

/// The end of a long path, which `find-module` takes as well.
fn last_parts(path: &str) -> &str {
    let mut tails = std::iter::successors(Some(path), |path| Some(path.split_once('/')?.1));
    tails.find(|tail| tail.len() <= MAX_NAME).unwrap_or(file_name(path))
}

pub fn describe(summary: &Summary) -> String {
    let names = |ranked: &[Ranked]| {
        ranked.iter().map(|row| format!("{} ({})", line(last_parts(&row.name), MAX_NAME), row.count)).collect()
    };
    let quoted = |text: &str, limit| format!("\"{}\"", line(text, limit).replace('"', "'"));
    let patterns = summary.patterns.iter().map(|note| quoted(&note.text, 90));
    let changes = summary.last_day.iter().map(|change| format!("{} {}", quoted(&change.title, 60), change.task));
    let sections: [(&str, Vec<String>); 6] = [
        ("Purpose", Vec::from_iter((!summary.purpose.is_empty()).then(|| quoted(&summary.purpose, 140)))),
        ("Most imported", names(&summary.most_depended_on)),
        ("Most worked on", names(&summary.most_worked_on)),
        ("Pinned patterns", patterns.take(5).collect()),
        ("Last day's changes", changes.take(5).collect()),
        ("Most extended or implemented", names(&summary.main_bases)),
    ];
    let opening = format!("{PLAIN_DESCRIPTION}\n{MARKER} {}", line(&summary.name, 40));
    let opening = match (summary.status.state, summary.modules) {
        (Freshness::Building, _) => format!("{opening}: the first map is being made, and a query waits for it."),
        (_, 0) => format!("{opening}: no source files as of {}.", summary.status.generated.minute()),
        _ => format!("{opening}, generated {}: {}.", summary.status.generated.minute(), summary.counts()),
    };
    let examples = summary.examples.iter().filter(|example| example.len() <= MAX_EXAMPLE_BYTES);
    let closing: String = examples.map(|example| format!("\nExample: {example}")).collect();

    // Each section gets an item in turn, so that none crowds out the others.
    let mut room = MAX_BYTES.saturating_sub(opening.len() + closing.len());
    let mut lines: [String; 6] = Default::default();
    for turn in 0..5 {
        for ((heading, items), line) in sections.iter().zip(&mut lines) {
            let lead = if line.is_empty() { format!("\n{heading}: ") } else { ", ".into() };
            if let Some(item) = items.get(turn).filter(|item| lead.len() + item.len() <= room) {
                room -= lead.len() + item.len();
                line.extend([&lead, item].map(String::as_str));
            }
        }
    }
    opening + &lines.concat() + &closing
}
