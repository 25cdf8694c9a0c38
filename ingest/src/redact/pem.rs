//! Private keys, whatever stands between their lines: numbers, file names, diff marks, quotes or escapes.

use std::ops::Range;

use lazy_regex::{regex, regex_find};

use super::syntax::{self, ahead, behind};
use super::value::is_wordy;

const MAX_KEY_BYTES: usize = 64 << 10;
/// Room for a path and a line number before each line.
const MAX_GAP_BYTES: usize = 300;
/// Headers and a blank line can precede the first line of material.
const MAX_HEADER_LINES: usize = 6;

/// The stretches of base64 in `text` that are no words or paths.
fn material(text: &str) -> impl Iterator<Item = Range<usize>> {
    let runs = regex!("[A-Za-z0-9+/=]{20,}").find_iter(text);
    runs.filter(|run| !is_wordy(run.as_str())).map(|run| run.range())
}

fn line_ends(gap: &str) -> usize {
    gap.matches('\n').count() + gap.matches("\\n").count()
}

/// From the first line at `anchor` to the last line, or to where the key is cut off.
pub fn from_beginning(text: &str, anchor: Range<usize>) -> Option<Range<usize>> {
    let header = regex_find!(r"^-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----", &text[anchor.start..])?;
    let start = anchor.start + header.len();
    let body = ahead(text, start, MAX_KEY_BYTES);
    let footer = regex!(r"-----(?:END [A-Z0-9 ]+-----|BEGIN )").find(body);
    let body = &body[..footer.map_or(body.len(), |footer| footer.start())];
    let mut end = 0;
    for run in material(body) {
        let lines = if end == 0 || footer.is_some() { MAX_HEADER_LINES } else { 2 };
        if run.start - end > MAX_GAP_BYTES * lines / 2 || line_ends(&body[end..run.start]) > lines {
            break;
        }
        end = run.end;
    }
    let footer = footer.filter(|footer| footer.as_str().ends_with('-') && footer.start() - end <= 2 * MAX_GAP_BYTES);
    (end > 0).then(|| anchor.start..start + footer.map_or(end, |footer| footer.end()))
}

/// The end of a key whose beginning is not shown, as in the output of `tail` or a diff's hunk.
pub fn before_end(text: &str, anchor: Range<usize>) -> Option<Range<usize>> {
    let footer = regex_find!(r"^-----END [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----", &text[anchor.start..])?;
    let body = behind(text, anchor.start, 8 << 10);
    let body = body.rsplit("-----").next()?;
    let mut start = body.len();
    for run in material(body).collect::<Vec<_>>().into_iter().rev() {
        if start - run.end > 2 * MAX_GAP_BYTES || line_ends(&body[run.end..start]) > 2 {
            break;
        }
        start = run.start;
    }
    (start < body.len()).then(|| syntax::span(text, body).start + start..anchor.start + footer.len())
}
