//! Text between marks: what the user set in `<private>`, and what backstory itself said.

use std::ops::Range;

use backstory_schemas::{MARKER, MARKER_END};
use lazy_regex::regex;

pub const PRIVATE: &str = "<private>";

/// The stretches between `<private>` and `</private>`, and where the first tag that nothing closes stands.
pub fn private(text: &str) -> (Vec<Range<usize>>, Option<usize>) {
    let (mut closed, mut open) = (Vec::new(), Vec::new());
    for tag in regex!("(?i-u)</?private>").find_iter(text) {
        if tag.len() == PRIVATE.len() {
            open.push(tag.start());
        } else {
            closed.extend(open.pop().map(|start| start..tag.end()));
        }
    }
    (closed, open.first().copied())
}

/// What backstory said. It is not stored again: that copy would outlive `forget`.
pub fn own_output(text: &str) -> Vec<Range<usize>> {
    let (mut said, mut from) = (Vec::new(), 0);
    for (end, _) in text.match_indices(MARKER_END) {
        if let Some(start) = text[from..end].find(MARKER).filter(|_| text[..end].ends_with('\n')) {
            said.push(from + start..end + MARKER_END.len());
        }
        from = end;
    }
    said
}
