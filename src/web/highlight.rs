//! Colour for code: comments, strings, numbers and the keywords that common languages share.

use super::html::Html;

const KEYWORDS: &[&str] = &[
    "as",
    "async",
    "await",
    "break",
    "case",
    "catch",
    "class",
    "const",
    "continue",
    "def",
    "defer",
    "do",
    "done",
    "elif",
    "else",
    "enum",
    "except",
    "export",
    "false",
    "fi",
    "fn",
    "for",
    "from",
    "func",
    "function",
    "if",
    "impl",
    "import",
    "in",
    "interface",
    "let",
    "match",
    "mut",
    "new",
    "nil",
    "null",
    "package",
    "private",
    "pub",
    "public",
    "raise",
    "range",
    "return",
    "static",
    "struct",
    "switch",
    "then",
    "throw",
    "trait",
    "true",
    "try",
    "type",
    "use",
    "var",
    "while",
    "with",
    "yield",
];

/// What starts a comment, by a language's name or file extension. Other languages stay plain.
const COMMENTS: &[(&str, &str)] = &[
    ("//", "c cpp cs go h java javascript js json jsonc jsx kotlin kt mjs php rs rust swift ts tsx typescript"),
    ("#", "bash py python rb ruby sh shell toml yaml yml zsh"),
    ("--", "lua sql"),
];

/// The class and the length of the token at the start of `line`, which is not empty.
fn token(line: &str, comment: &str, quotes: &[char]) -> (Option<&'static str>, usize) {
    if line.starts_with(comment) {
        return (Some("comment"), line.len());
    }
    let mut characters = line.char_indices();
    let first = characters.next().map_or(' ', |(_, first)| first);
    if quotes.contains(&first) {
        while let Some((at, character)) = characters.next() {
            if character == first {
                return (Some("string"), at + 1);
            }
            if character == '\\' {
                characters.next();
            }
        }
        return (None, line.len());
    }
    match line.find(|character: char| !character.is_alphanumeric() && character != '_').unwrap_or(line.len()) {
        0 => (None, first.len_utf8()),
        end if first.is_ascii_digit() => (Some("number"), end),
        end => (KEYWORDS.contains(&&line[..end]).then_some("keyword"), end),
    }
}

pub fn code(code: &str, language: &str) -> Html {
    let mut html = Html::default();
    let Some((comment, _)) = COMMENTS.iter().find(|(_, names)| names.split(' ').any(|name| name == language)) else {
        html.text(code);
        return html;
    };
    // In Rust a single quote more often starts a lifetime.
    let quotes: &[char] = if matches!(language, "rs" | "rust") { &['"'] } else { &['"', '\'', '`'] };
    for line in code.split_inclusive('\n') {
        let (mut written, mut at) = (0, 0);
        while at < line.len() {
            let (class, length) = token(&line[at..], comment, quotes);
            if let Some(class) = class {
                html.text(&line[written..at]);
                html.element("span", class, &line[at..at + length]);
                written = at + length;
            }
            at += length;
        }
        html.text(&line[written..]);
    }
    html
}

#[cfg(test)]
mod tests {
    #[test]
    fn tokens_are_marked_and_the_rest_is_kept() {
        let marked = super::code("let é = f(\"a//b\", 12); // why", "rust").0.replace("span class=", "");
        assert_eq!(
            marked,
            "<\"keyword\">let</span> é = f(<\"string\">&#34;a//b&#34;</span>, <\"number\">12</span>); \
             <\"comment\">// why</span>"
        );
        assert_eq!(super::code("let it be", "text").0, "let it be");
    }
}
