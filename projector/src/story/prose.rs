//! Getting sentences out of Markdown, and a person's own words out of what they pasted.

/// A regular expression that is compiled when first used.
#[macro_export]
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("a built-in pattern is valid"));
        &*PATTERN
    }};
}
pub use pattern;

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
    let marks =
        pattern!(r"^(?:#+ +|[-*•+] +|[0-9]{1,2}[.)] +|\[[ x]\] +|\*\*[0-9]{1,2}\. +|[✅✓✔❌⚠🔴🟡🟢\u{fe0f}] *)+");
    marks.replace(line.trim(), "").replace("**", "").trim().to_owned()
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

/// Whether a line looks like terminal output, code, or a quotation.
fn is_pasted(line: &str) -> bool {
    let output = pattern!(
        r"(?x)^(?:\ {2,}[^-*0-9\ ]|\t|[>$\#+@{}\[<]|//|/\*|at\ |[0-9]{4}[-/][0-9][0-9][-/][0-9][0-9]|[0-9][0-9]:[0-9][0-9]|time=|\s*[0-9]+\s*[|:]
          |(?i:error|warning|warn|fatal|panic|note|help|hint|info|debug|traceback|npm\ (?:err|warn))[\[:!]|(?:FAIL|PASS|ERROR|WARN|INFO|DEBUG)
          |[[:word:]./-]+\.[[:word:]]+:[0-9]+)|[;{}]$"
    );
    let letters = line.chars().filter(|c| c.is_alphabetic() || c.is_whitespace()).count();
    line.starts_with(['❯', '⎿', '│', '➜', '●', '⏺']) || output.is_match(line) || letters * 10 < line.chars().count() * 6
}

/// The lines of a prompt that its author typed. A line that ends in a colon and announces a paste ends them, until
/// the closing question.
pub fn own_lines(prompt: &str) -> Vec<&str> {
    let announces = pattern!(
        r"(?i)(?-u:\b)(this|these|following|error|errors|output|log|logs|says|said|got|getting|see|shows|comment|feedback|review|readme|file|docs?|fails|failed|wrote)(?-u:\b)[^.:]{0,30}:(\s|$)"
    );
    let lines: Vec<&str> = prose_lines(prompt).collect();
    let mut own = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        if let Some(announcement) = announces.find(line).filter(|_| !is_pasted(line)) {
            own.push(line[..announcement.end()].trim());
            own.extend(lines[index + 1..].last().filter(|last| last.ends_with('?') && !is_pasted(last)));
            break;
        }
        own.extend((!is_pasted(line)).then(|| line.trim()));
    }
    own
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sentences_end_where_a_reader_would_end_them() {
        let text = "## Plan\n- **Use** `a. b` (e.g. in main.rs). Why? Speed.\n```\ncode. More\n```\n| a | b |";
        assert_eq!(all_sentences(text).collect::<Vec<_>>(), ["Use `a. b` (e.g. in main.rs).", "Why?", "Speed."]);
    }

    #[test]
    fn what_was_pasted_is_not_the_users() {
        for (prompt, own) in [
            ("it broke\nerror: you must not use sudo\n> always retry\n```\nnever do this\n```", &["it broke"][..]),
            (
                "I get this warning:\nYou should never run it as root.\nis that bad?",
                &["I get this warning:", "is that bad?"],
            ),
            ("src/a.rs:3: always initialise\nplease fix", &["please fix"]),
        ] {
            assert_eq!(own_lines(prompt), own);
        }
    }
}
