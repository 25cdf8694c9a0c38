//! Getting sentences out of Markdown.

use lazy_regex::regex;

/// The lines outside code fences, trimmed, without tables and rules.
pub fn prose_lines(text: &str) -> impl Iterator<Item = &str> {
    let mut fenced = false;
    text.lines().filter(move |line| {
        let fences = if line.contains('`') { line.matches("```").count() } else { 0 };
        let was_fenced = fenced;
        fenced ^= fences % 2 == 1;
        let start = line.trim_start();
        !was_fenced && fences == 0 && !start.is_empty() && !start.starts_with(['|', '…']) && !start.starts_with("---")
    })
}

/// A line without its bullet, number, heading marks and emphasis.
pub fn plain(line: &str) -> String {
    let marks = regex!(r"^(?:#+ +|[-*•+] +|[0-9]{1,2}[.)] +|\[[ x]\] +|\*\*[0-9]{1,2}\. +|[✅✓✔❌⚠🔴🟡🟢\u{fe0f}] *)+");
    // In code and in a glob, two stars are no emphasis.
    let emphasis = regex!(r"(?<kept>`[^`]*`|\*\*/|/\*\*(?:/|$|\s))|\*\*");
    emphasis.replace_all(&marks.replace(line.trim(), ""), "$kept").trim().to_owned()
}

/// A full stop inside backticks, a name or an abbreviation does not end a sentence.
pub fn sentences(line: &str) -> impl Iterator<Item = &str> {
    let (bytes, mut start, mut in_code) = (line.as_bytes(), 0, false);
    let ends = (0..bytes.len()).filter(move |&at| {
        in_code ^= bytes[at] == b'`';
        let abbreviation = || ["e.g", "i.e", "vs", "etc", ".."].iter().any(|short| line[..at].ends_with(short));
        !in_code && matches!(bytes[at], b'.' | b'!' | b'?') && bytes.get(at + 1) == Some(&b' ') && !abbreviation()
    });
    let pieces = ends
        .map(|end| end + 1)
        .chain([line.len()])
        .map(move |end| line[std::mem::replace(&mut start, end)..end].trim());
    pieces.filter(|sentence| !sentence.is_empty())
}

/// The plain sentences of Markdown, headings aside.
pub fn all_sentences(text: &str) -> impl Iterator<Item = String> {
    let lines = prose_lines(text).filter(|line| !line.starts_with('#'));
    lines.flat_map(|line| sentences(&plain(line)).map(str::to_owned).collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quotation_keeps_its_stars_where_they_are_no_emphasis() {
        assert_eq!(plain("- **Globs:** `a ** b`, **/*.ts and src/**/x"), "Globs: `a ** b`, **/*.ts and src/**/x");
    }

    #[test]
    fn sentences_end_where_a_reader_would_end_them() {
        let text = "## Plan\n- **Use** `a. b` (e.g. in main.rs). Why? Speed.\n```\ncode. More\n```\n| a | b |";
        assert_eq!(all_sentences(text).collect::<Vec<_>>(), ["Use `a. b` (e.g. in main.rs).", "Why?", "Speed."]);
    }
}
