//! The lines of a tool's output that say what went wrong, and what makes two of them the same error.

use backstory_ingest::shell::Verdict;
use backstory_schemas::text::{clip, head, inert, tail};
use lazy_regex::regex;

const SCANNED_BYTES: usize = 2500;
const MAX_LINES: usize = 3;

/// What zsh says of a glob. Which glob it was makes no difference.
pub const NO_MATCHES: &str = "no matches found";

#[derive(Clone, Debug, PartialEq)]
pub struct ErrorLine {
    pub text: Box<str>,
    /// The line without folders, numbers and letter case, which differ from one run to the next.
    pub signature: Box<str>,
}

impl ErrorLine {
    /// Whether it says which test failed, rather than why.
    pub fn only_names_a_test(&self) -> bool {
        regex!(r"(?-u)--- FAIL: |^FAILED [[:graph:]]+$|^test [[:graph:]]+ \.\.\. FAILED").is_match(&self.text)
    }
}

/// The errors of a command line, whose commands got `verdicts`. One can have failed though a pipe hid its status.
pub fn of_run(output: &str, failed: bool, verdicts: &[Verdict]) -> Vec<ErrorLine> {
    find(output, failed || verdicts.contains(&Verdict::Failed))
}

/// `flagged` says that the tool reported a failure. Without that, only unmistakable lines count: a pipe hides the
/// exit status, but a listing of source code also says "error".
pub fn find(output: &str, flagged: bool) -> Vec<ErrorLine> {
    let unmistakable = regex!(
        r"(?-u)^(?:fatal: |panic: |error(?:\[\w+\])?: |Error: |[A-Z]\w+Error: |npm (?:ERR!|error) |--- FAIL: |FAILED |\(eval\):|unknown (?:flag|command))|: command not found|: no matches found: "
    );
    let telling = regex!(
        r"(?i-u)\b(?:error|fatal|panic|exception|cannot|can't|could not|couldn't|unable to|undefined|unknown|unrecognized|not found|no such|denied|refused|invalid|failed|missing|not permitted|not supported|requires|excludes?)\b|^[\w./-]+\.\w+:\d+(?::\d+)?: "
    );
    let empty = regex!(
        r"(?i-u)^(?:[$>#] |[0-9]+ \||exit (?:code|status)|error: exit|FAIL\b|make[ -~]*: \*\*\*|usage:)|task failed|build failed|test failed, to rerun|exited with code|ELIFECYCLE|could not compile|command failed|^[ -/:-@]*error[ -/:-@]*$"
    );
    let is_listing = !flagged && output.trim_ascii_start().starts_with(|c: char| c.is_ascii_digit());
    let scanned = if flagged { SCANNED_BYTES } else { SCANNED_BYTES / 4 };
    let start = head(output, if is_listing { 0 } else { scanned });
    let end = tail(&output[start.len()..], if is_listing { 0 } else { scanned });
    // zsh goes on to the next command of a line, so its complaint can stand anywhere in an output that ends well.
    let from_zsh = output.match_indices("(eval):").filter(|(at, _)| *at == 0 || output.as_bytes()[at - 1] == b'\n');
    let from_zsh = from_zsh.filter_map(|(at, _)| output[at..].lines().next());
    let mut found: Vec<ErrorLine> = Vec::new();
    for line in from_zsh.chain(start.lines()).chain(end.lines().skip(1)).filter(|line| (12..400).contains(&line.len()))
    {
        let line = if flagged { inert(line.trim()) } else { line.into() };
        if (unmistakable.is_match(&line) || (flagged && telling.is_match(&line))) && !empty.is_match(&line) {
            let error = ErrorLine { text: clip(&line, 200).into(), signature: signature(&line).into() };
            if found.len() < MAX_LINES && found.iter().all(|known| known.signature != error.signature) {
                found.push(error);
            }
        }
    }
    found
}

/// See [`ErrorLine::signature`].
pub fn signature(line: &str) -> String {
    if line.contains(NO_MATCHES) {
        return NO_MATCHES.into();
    }
    let varying =
        regex!(r"(?-u)[\w~.@-]*/(?:[\w.@-]+/)*|\b[0-9a-f]{7,}\b|\b[0-9]+(?:\.[0-9]+)?m?s\b|:[0-9]+|\b[0-9]{4,}\b");
    backstory_schemas::text::line(&varying.replace_all(line, "").to_lowercase(), 160)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_error_has_the_same_signature_anywhere() {
        let signatures =
            |output: &str, flagged| find(output, flagged).into_iter().map(|error| error.signature).collect::<Vec<_>>();
        let here = signatures("Exit code 1\n/home/a/shop/db.go:41:7: undefined: Pool\nFAIL shop 0.2s", true);
        assert_eq!(here, signatures("./db.go:9:2: undefined: Pool", true));
        assert_eq!(here, ["db.go: undefined: pool".into()]);
        let in_the_middle = format!("{0}(eval):1: no matches found: *.kt\n{0}", "12: a line of a listing\n".repeat(99));
        assert_eq!(signatures(&in_the_middle, false), [NO_MATCHES.into()]);
        assert_eq!(signatures("fatal: not a git repository", false).len(), 1);
        assert_eq!(signatures("return fmt.Errorf(\"cannot open: %w\", err)", false), []);
    }
}
