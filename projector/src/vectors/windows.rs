//! Cutting a block into the windows that are embedded.

use std::ops::Range;

use backstory_schemas::search::Kind;

const WINDOW_BYTES: usize = 1500;
/// So that a thought that straddles a cut is whole in one window.
const OVERLAP_BYTES: usize = 150;
/// "yes" and "Done." mean nothing by themselves.
const MIN_BYTES: usize = 12;
/// What follows in a longer prompt is pasted, and is better found by its words.
const MAX_PROMPT_WINDOWS: usize = 8;

pub fn of(kind: Kind, text: &str) -> Vec<Range<usize>> {
    let most = match kind {
        Kind::Thinking | Kind::Reply => usize::MAX,
        Kind::Prompt => MAX_PROMPT_WINDOWS,
        _ => 0,
    };
    let (mut windows, mut start) = (Vec::new(), 0);
    while windows.len() < most && text.len() >= MIN_BYTES {
        if text.len() - start <= WINDOW_BYTES + OVERLAP_BYTES {
            windows.push(start..text.len());
            break;
        }
        let (earliest, latest) =
            (text.ceil_char_boundary(start + WINDOW_BYTES * 2 / 3), text.floor_char_boundary(start + WINDOW_BYTES));
        let gap = ["\n\n", "\n", ". ", " "].iter().find_map(|gap| Some(text[earliest..latest].rfind(gap)? + gap.len()));
        let end = gap.map_or(latest, |gap| earliest + gap);
        windows.push(start..end);
        let back = text.ceil_char_boundary(end - OVERLAP_BYTES);
        start = text[back..end].find(['\n', ' ']).map_or(back, |gap| back + gap + 1);
    }
    windows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_cover_all_thinking() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let pieces = &["語", "word", " ", ". ", "\n"][..random.usize(1..=5)];
            let text: String = (0..random.usize(12..4000)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let mut covered = 0;
            for window in of(Kind::Thinking, &text) {
                assert!(window.start <= covered && text[window.clone()].len() <= WINDOW_BYTES + OVERLAP_BYTES);
                covered = window.end;
            }
            assert_eq!(covered, text.len());
        }
    }
}
