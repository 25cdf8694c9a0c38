//! How format 1 cut text, and what it made of a sentence. Its ids depend on this, so none of it may change.

use backstory_ingest::shell;
use backstory_projector::words::is_stop_word;
use backstory_schemas::learning::{LearningKind, Lesson, Trigger, Voice};
use backstory_schemas::text::{head, inert, line, tail};
use lazy_regex::regex;

pub const NO_MATCHES: &str = "no matches found";
pub const OLD_FORCE_PUSH: &str = "git push* -*f*";

/// The sentences of a line of Markdown, without its bullet, heading marks and emphasis.
pub fn sentences(line: &str) -> Vec<String> {
    let marks = regex!(r"^(?:#+ +|[-*•+] +|[0-9]{1,2}[.)] +|\[[ x]\] +|\*\*[0-9]{1,2}\. +|[✅✓✔❌⚠🔴🟡🟢\u{fe0f}] *)+");
    let line = marks.replace(line.trim(), "").replace("**", "");
    let (line, mut start, mut in_code) = (line.trim(), 0, false);
    let ends = line.bytes().enumerate().filter(|&(at, byte)| {
        in_code ^= byte == b'`';
        let abbreviation = || ["e.g", "i.e", "vs", "etc", ".."].iter().any(|short| line[..at].ends_with(short));
        !in_code && matches!(byte, b'.' | b'!' | b'?') && line[at + 1..].starts_with(' ') && !abbreviation()
    });
    let ends = ends.map(|(at, _)| at + 1).chain([line.len()]);
    let pieces = ends.map(|end| line[std::mem::replace(&mut start, end)..end].trim());
    pieces.filter(|sentence| !sentence.is_empty()).map(Into::into).collect()
}

pub fn without_preamble(sentence: &str) -> String {
    let preamble = regex!(
        r"(?i)^(?:(?:ah|oh|ok|okay|so|now|but|and|also|well|right|yes|good|great|perfect|excellent|done|fixed|actually|wait|hmm|interesting|confirmed|unfortunately|however|that said|i see|looking at [^,]{1,40}|got it|found it|good (?:catch|point|call|question)|you're (?:absolutely )?right|(?:now )?i (?:can )?(?:see|understand)(?: now| it| the (?:issue|problem))?|(?:i )?found the (?:issue|problem|bug))(?:[,.!:]+| [-—–]+|—) *|(?:so|but|and) )+"
    );
    let mut rest = preamble.replace(sentence, "").into_owned();
    let first_word = rest.split(' ').next().unwrap_or_default();
    if rest.len() < sentence.len() && first_word.chars().all(|c| c.is_ascii_lowercase() || c == '\'') {
        rest.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    }
    rest
}

/// The fact or episode that a stock phrase made of a sentence which is known to have been a learning.
pub fn stock(sentence: &str, voice: Voice) -> Option<Lesson> {
    const VAGUE: &[&str] = &["a", "and", "current", "fyi", "latest", "my", "new", "note", "now", "our", "that", "the"];
    let phrases = [
        (
            LearningKind::Endpoint,
            regex!(r"(?i)(?<subject>(?:[a-z0-9-]+ ){0,2})(?:endpoint|base url) is [^/.]{0,30}(?:[/.]\S|localhost)"),
        ),
        (LearningKind::Version, regex!(r"(?i)(?<subject>(?:[a-z0-9.+-]+ ){0,2})version is (?:now )?`?v?[0-9]")),
        (
            LearningKind::Preference,
            regex!(r"(?i)(?:^|\b(?:i|we) (?:\w+ly |always )?)prefer .{1,60} (?:over|to|rather than|instead of) "),
        ),
        (
            LearningKind::Decision,
            regex!(
                r"(?i)\bdecided to (?:use|go with|switch to|adopt|keep|standardi[sz]e on) \S+(?:.{0,30}? (?:for|as) (?<subject>(?:the |our )?[a-z-]+))?"
            ),
        ),
        (
            LearningKind::Constraint,
            regex!(
                r"(?i)\b(?:must not|mustn't|must never|are not allowed to) (?:use|call|import|depend|log|store|commit|run|edit|change|modify)\b"
            ),
        ),
        (
            LearningKind::Workaround,
            regex!(r"(?i)(?:found|used|there's|there is) a workaround|workaround(?: is| was|:) "),
        ),
        (LearningKind::Lesson, regex!(r"(?i)\blesson(?: here| learned)?(?: is| was|:)|\b(?:i|we) learned that ")),
        (LearningKind::Mistake, regex!(r"(?i)\bmistake was |\bmade (?:a|the) mistake")),
        (LearningKind::Recommendation, regex!(r"(?i)\b(?:i|we) (?:strongly )?recommend ")),
        (LearningKind::Success, regex!(r"(?i)\bwhat worked| worked well ")),
    ];
    let (kind, found) = phrases.iter().find_map(|(kind, phrase)| Some((*kind, phrase.captures(sentence)?)))?;
    let subject = found.name("subject").map(|subject| {
        let words = subject.as_str().split_whitespace().map(str::to_lowercase);
        words.filter(|word| !VAGUE.contains(&word.as_str())).collect::<Vec<_>>().join(" ")
    });
    Some(Lesson { subject, ..Lesson::new(kind, voice, 0.8, sentence) })
}

/// `refused` is the command line that the user turned down with these words.
pub fn triggers(sentence: &str, refused: Option<&str>) -> Vec<Trigger> {
    let ruled_out = regex!(
        r"(?i-u)\b(?:(?:never(?: ever)?|don'?t(?: ever)?|not(?: ever)?|stop) (?:use|using|run|running|call)|instead of|rather than|not|over) +(?:`([ -_a-~]+)`|([a-z][\w.-]*(?: -{1,2}[a-z-]+| (?:add|install|push|commit|reset|stash|rebase|test)\b)*))"
    );
    let git_verb =
        regex!(r"(?i-u)\b(?:never(?: ever)?|don'?t(?: ever)?|not) (force[ -]push|push|commit|amend|rebase|stash)\b");
    let path = regex!(
        r"(?i-u)\b(?:edit|touch|modify|change|delete) (?:the |any |files? |in |under )*`?([\w.*-]*[/.][\w./*-]*[\w/*])"
    );
    let before_verb = regex!(r"(?i-u)\b(?:should|must|do|does|will|is|are) not +$");
    let named = ruled_out.captures_iter(sentence).filter_map(|found| found.get(1).or(found.get(2)));
    let named = named.filter(|name| !before_verb.is_match(&sentence[..name.start()]));
    let named = named.map(|name| name.as_str().trim_end_matches('.').to_owned());
    let mut commands: Vec<String> =
        named.filter(|name| !is_stop_word(name) && name != "use" && name != "run").collect();
    commands.extend(git_verb.captures(sentence).map(|found| match found[1].to_lowercase().as_str() {
        "amend" => "git commit*--amend*".into(),
        force if force.starts_with("force") => OLD_FORCE_PUSH.into(),
        verb => format!("git {verb}"),
    }));
    if commands.is_empty() {
        let turned_down = refused.map(shell::commands).unwrap_or_default().into_iter().find(|words| words[0] != "cd");
        commands.extend(turned_down.map(|words| words[..words.len().min(2)].join(" ")));
    }
    let paths = path.captures_iter(sentence).map(|found| Trigger::Path(found[1].to_owned()));
    commands.into_iter().map(Trigger::Command).chain(paths).collect()
}

/// The lines of a tool's output among which format 1 chose its errors.
pub fn error_lines(output: &str, failed: bool) -> Vec<String> {
    let unmistakable = regex!(
        r"(?-u)^(?:fatal: |panic: |error(?:\[\w+\])?: |Error: |[A-Z]\w+Error: |npm (?:ERR!|error) |--- FAIL: |FAILED )|: command not found|: no matches found: "
    );
    let telling = regex!(
        r"(?i-u)\b(?:error|fatal|panic|exception|cannot|can't|could not|couldn't|unable to|undefined|unknown|unrecognized|not found|no such|denied|refused|invalid|failed|missing|not permitted|not supported|requires)\b|^[\w./-]+\.\w+:\d+(?::\d+)?: "
    );
    let says_nothing = regex!(
        r"(?i-u)^(?:[$>] |exit (?:code|status)|error: exit|FAIL\b|make[ -~]*: \*\*\*|usage:)|task failed|build failed|test failed, to rerun|exited with code|ELIFECYCLE|could not compile|command failed"
    );
    let scanned = if failed { 2500 } else { 625 };
    let start = head(output, scanned);
    let lines = start.lines().chain(tail(&output[start.len()..], scanned).lines().skip(1));
    let lines = lines.filter(|line| (12..400).contains(&line.len()));
    let lines = lines.map(|line| if failed { inert(line.trim()) } else { line.into() });
    let errors = lines.filter(|line| unmistakable.is_match(line) || (failed && telling.is_match(line)));
    errors.filter(|line| !says_nothing.is_match(line)).take(12).map(Into::into).collect()
}

pub fn signature(error: &str) -> String {
    let varying =
        regex!(r"(?-u)[\w~.@-]*/(?:[\w.@-]+/)*|\b[0-9a-f]{7,}\b|\b[0-9]+(?:\.[0-9]+)?m?s\b|:[0-9]+|\b[0-9]{4,}\b");
    if error.contains(NO_MATCHES) {
        NO_MATCHES.into()
    } else {
        line(&varying.replace_all(error, "").to_lowercase(), 160)
    }
}
