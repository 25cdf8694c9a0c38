//! Cutting a block into passages, and tidying one for a reader.

use std::ops::Range;

use backstory_projector::text::{Role, line_number};
use backstory_schemas::text::inert;
use lazy_regex::{regex, regex_is_match};

/// The usual length of a passage: two sentences, or a short list. A screen holds eight with their headings.
pub const PASSAGE_BYTES: usize = 260;
const LONGEST: usize = PASSAGE_BYTES * 5 / 4;
/// From this length on, the end of a paragraph ends a passage.
const ENOUGH: usize = PASSAGE_BYTES * 7 / 10;
/// A shorter start, such as a heading, stays with what follows it.
const SHORTEST: usize = PASSAGE_BYTES * 7 / 20;
/// A sentence is split only if it is longer than this.
const LONGEST_SENTENCE: usize = PASSAGE_BYTES * 3 / 2;
/// The lengths at which people and programs wrap text.
const WRAPPED_LINE: Range<usize> = 55..101;

/// A stretch of a block that starts and ends with a sentence or a line.
pub struct Cut {
    pub span: Range<usize>,
    /// The length of its text without indentation, rules and line numbers.
    pub bytes: usize,
    /// The heading that it stands under.
    pub heading: Range<usize>,
}

fn is_heading(line: &str) -> bool {
    let is_bold =
        line.starts_with("**") && line.trim_end_matches(':').ends_with("**") && line.matches("**").count() == 2;
    is_bold || (line.starts_with('#') && line.trim_start_matches('#').starts_with(' '))
}

/// Rules, fences and lone brackets have nothing to read.
fn is_blank(line: &str) -> bool {
    (line.starts_with("```") && !line.contains(' ')) || !line.contains(char::is_alphanumeric)
}

/// The length of the first sentence of `line`, or of its first part if it is too long.
fn first_sentence(line: &str) -> usize {
    let within = &line[..line.floor_char_boundary(LONGEST_SENTENCE)];
    let mut ends = within.match_indices(['.', '!', '?', '。', '！', '？']).map(|(at, stop)| (at, at + stop.len()));
    let end = ends.find(|&(stop, end)| {
        let goes_on = line[end..].strip_prefix([' ', '\n']).is_none_or(|next| next.starts_with(char::is_lowercase));
        // "1." opens an item of a list, and "e.g." ends nothing.
        let is_short_form = stop < 4 || line[..stop].ends_with(".g") || line[..stop].ends_with(".e");
        end - stop > 1 || !(goes_on || is_short_form)
    });
    end.map(|(_, end)| end).unwrap_or_else(|| {
        if within.len() == line.len() {
            return line.len();
        }
        let limit = line.floor_char_boundary(PASSAGE_BYTES);
        let is_gap = |c: char| !c.is_alphanumeric() && c != '_';
        let gaps = [line[..limit].rfind(' '), line[..limit].rfind(is_gap)];
        gaps.into_iter().flatten().find(|gap| *gap > SHORTEST).unwrap_or(limit)
    })
}

/// Whether `next` carries on a sentence that was wrapped at the end of `line`, as in a commit's message.
fn is_wrapped(line: &str, next: &str) -> bool {
    let next = next.trim_start();
    let opens_item = next.starts_with(['#', '|', '>']) || regex_is_match!(r"^([-*+]|[0-9]+[.)]) |^```", next);
    WRAPPED_LINE.contains(&line.len())
        && !line.ends_with([':', '|', '*'])
        && !line.starts_with('#')
        && !next.is_empty()
        && !opens_item
}

/// The lines of `text`. In prose, those of one wrapped paragraph count as one.
fn lines(text: &str, is_prose: bool) -> impl Iterator<Item = &str> {
    let (mut physical, mut start) = (text.split('\n').peekable(), 0);
    std::iter::from_fn(move || {
        let mut last = physical.next()?;
        let mut end = start + last.len();
        while let Some(next) = physical.next_if(|next| is_prose && is_wrapped(last.trim_end(), next)) {
            (last, end) = (next, end + 1 + next.len());
        }
        Some(&text[std::mem::replace(&mut start, end + 1)..end])
    })
}

/// The passages of `text[within]`, in order. There is always one.
pub fn cut(text: &str, within: Range<usize>, role: Role) -> Vec<Cut> {
    let is_prose = role.is_prose() || role == Role::Document;
    let (mut cuts, mut heading, mut line_start, mut after_gap) = (Vec::<Cut>::new(), 0..0, within.start, false);
    for whole in lines(&text[within.clone()], is_prose) {
        let indented = &whole[if role == Role::Listing { line_number(whole) } else { 0 }..];
        let (mut rest, line_end) = (indented.trim(), line_start + whole.trim_end().len());
        line_start += whole.len() + 1;
        if is_blank(rest) {
            after_gap |= rest.is_empty();
            continue;
        }
        let mut opens_section = is_prose && is_heading(rest);
        if opens_section {
            heading = line_end - rest.len()..line_end;
        }
        while !rest.is_empty() {
            let (start, bytes) = (line_end - rest.len(), first_sentence(rest));
            let takes = |cut: &&mut Cut| {
                cut.bytes <= SHORTEST
                    || !(opens_section || cut.bytes + bytes > LONGEST || (after_gap && cut.bytes > ENOUGH))
            };
            match cuts.last_mut().filter(takes) {
                Some(cut) => (cut.span.end, cut.bytes) = (start + bytes, cut.bytes + 1 + bytes),
                None => cuts.push(Cut { span: start..start + bytes, bytes, heading: heading.clone() }),
            }
            (rest, after_gap, opens_section) = (rest[bytes..].trim_start(), false, false);
        }
    }
    if cuts.is_empty() {
        cuts.push(Cut {
            span: within.start..text.floor_char_boundary(within.start + PASSAGE_BYTES),
            bytes: 0,
            heading,
        });
    }
    cuts
}

/// A passage without what only takes room: indentation, line numbers, rules, fences and Markdown's emphasis.
pub fn tidy(passage: &str, role: Role) -> String {
    let is_markdown = role.is_prose() || role == Role::Document;
    let passage = inert(passage);
    let lines = passage.lines().map(|line| line[if role == Role::Listing { line_number(line) } else { 0 }..].trim());
    let is_rule = |line: &str| is_blank(line) && (line.len() >= 3 && is_markdown && !line.contains(['}', ')', ']']));
    let lines = lines.filter(|line| !line.is_empty() && !is_rule(line));
    let plain = |line: &str| match line {
        _ if !is_markdown => line.into(),
        _ if line.starts_with("##") && is_heading(line) => {
            format!("{}:", line.trim_start_matches(['#', ' ']).trim_end_matches(':'))
        }
        _ => line.to_owned(),
    };
    let text = lines.map(plain).collect::<Vec<_>>().join("\n");
    if is_markdown && text.contains("**") {
        return regex!(r"\*\*([^*\s/](?:[^*\n]*[^*\s/])?)\*\*").replace_all(&text, "$1").into();
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::gist::message_of;

    #[test]
    fn passages_start_at_sentences_and_headings() {
        let sentence = |word: &str| format!("{word} {}e.g. This, in v1.2 of app.ts. ", "and so on, ".repeat(14));
        let text = format!("{}{}\n\n## Cause\n\n1. {}", sentence("First"), sentence("Second"), sentence("Third"));
        let starts: Vec<&str> =
            cut(&text, 0..text.len(), Role::Reply).iter().map(|cut| &text[cut.span.start..][..8]).collect();
        assert_eq!(starts, ["First an", "Second a", "## Cause"]);
    }

    #[test]
    fn a_commit_gives_its_message_by_sentences() {
        let wrapped = |word: &str| format!("{word} {}end.\n", format!("{}\n", ["wrapped text"; 5].join(" ")).repeat(3));
        let message = format!("{}{}", wrapped("First"), wrapped("Second"));
        let command =
            format!("git commit -m \"$(cat <<'EOF'\n{message}\nCo-authored-by: A <a@b.c>\nEOF\n)\" && git push");
        let cuts = cut(&command, message_of(&command).unwrap(), Role::Commit);
        let passages = cuts.iter().map(|cut| format!("{}\n", &command[cut.span.clone()]));
        assert_eq!(Vec::from_iter(passages), [wrapped("First"), wrapped("Second")]);
    }

    #[test]
    fn passages_are_short_and_leave_out_no_word() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = ["語", "Word", "x", " ", ". ", "。", "\n", "\r\n", "\n\n", "## ", "**", "| --- |", "\u{a0}", "→"];
        for _ in 0..500 {
            let pieces = &pieces[..random.usize(1..=pieces.len())];
            let text: String = (0..random.usize(..600)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let cuts = cut(&text, 0..text.len(), random.choice([Role::Reply, Role::Listing]).unwrap());
            assert!(cuts.iter().all(|cut| cut.bytes <= SHORTEST + 1 + LONGEST_SENTENCE), "{text:?}");
            let letters = |text: &str| text.chars().filter(|c| c.is_alphabetic()).count();
            assert_eq!(cuts.iter().map(|cut| letters(&text[cut.span.clone()])).sum::<usize>(), letters(&text));
        }
    }

    #[test]
    fn only_markup_is_tidied_away() {
        for (role, passage, expected) in [
            (
                Role::Reply,
                "## Cause\n\nThe **pool** leaks:\n```sh\n  ls **/*.rs a/**\n```",
                "Cause:\nThe pool leaks:\nls **/*.rs a/**",
            ),
            (Role::Reply, "| a | b |\n|---|---|\n| f(**x, **y) |", "| a | b |\n| f(**x, **y) |"),
            (Role::Listing, "fn a() {\n    12→    b(**c**)\n    13→}", "fn a() {\nb(**c**)\n}"),
        ] {
            assert_eq!(tidy(passage, role), expected);
        }
    }
}
