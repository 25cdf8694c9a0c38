use std::collections::BTreeSet;

use backstory_schemas::text::{head, line};
use unicode_width::UnicodeWidthStr;

use super::{DIM, paint};

/// Aligned columns. A heading that starts with `>` aligns its column to the right.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let titles = headings.iter().map(|heading| heading.trim_start_matches('>').to_owned()).collect();
    let rows: Vec<Vec<String>> =
        [titles].into_iter().chain(rows).map(|row| row.iter().map(|cell| line(cell, 200)).collect()).collect();
    let widths: Vec<usize> =
        (0..headings.len()).map(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0)).collect();
    let cell = |(column, text): (usize, &String)| {
        let padding = " ".repeat(widths[column] - text.width());
        if headings[column].starts_with('>') { padding + text } else { format!("{text}{padding}") }
    };
    let lines =
        rows.iter().map(|row| row.iter().enumerate().map(cell).collect::<Vec<_>>().join("  ").trim_end().to_owned());
    lines.enumerate().map(|(number, text)| if number == 0 { paint(DIM, text) } else { text } + "\n").collect()
}

/// The starts of sessions' ids, long enough to tell them apart.
pub fn short_ids<'a>(ids: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    const SHORTEST: usize = 8;
    let ids: Vec<&str> = ids.collect();
    let shorten = |id: &&'a str| {
        // Some clients start an id with the time, so that only a UUID of version 4 is random from its start.
        let is_random = id.parse::<uuid::Uuid>().is_ok_and(|id| id.get_version_num() == 4);
        head(id, if is_random { SHORTEST } else { usize::MAX })
    };
    let short: Vec<&str> = ids.iter().map(shorten).collect();
    if BTreeSet::from_iter(&short).len() == ids.len() { short } else { ids }
}
