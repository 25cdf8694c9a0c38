//! The sentences of an agent's prose that carry cause, choice and outcome.

use std::sync::LazyLock;

use backstory_ingest::phrases::Phrases;
use backstory_schemas::text::clip;

use super::prose::{pattern, plain, prose_lines, sentences};

const MAX_NOTES: usize = 6;
const MAX_CHARACTERS: usize = 340;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cue {
    Cause,
    Choice,
    Rejected,
    Pattern,
    Constraint,
    /// One of the stock phrases that announce a learning.
    Stock,
}

/// How a sentence says what a library or a tool will not do, or insists on.
#[rustfmt::skip]
const LIMITS: &[&str] = &[
    "n't support", "not support", "n't respect", "not respect", "n't honor", "not honor", "n't honour", "not honour",
    "n't accept", "not accept", "n't allow", "not allow", "n't expose", "not expose", "n't follow", "not follow",
    "n't preserve", "not preserve", "n't recognize", "not recognize", "n't recognise", "not recognise",
    "n't understand", "not understand", "n't expand", "not expand", "n't provide", "not provide", "n't propagate",
    "not propagate", "n't inherit", "not inherit", "n't read", "not read", "n't persist", "not persist", "n't work with",
    "not work with", "n't work in", "not work in", "n't work on", "not work on", "only allows", "only fires", "only reads",
    "silently ignores", "silently truncates", "silently drops",  "has no built-in",
    "must be nested", "must be called", "must be set", "must be placed", "must be passed", "must come",
];

/// Each phrase, with how surely it marks its kind of sentence.
const PHRASES: &[(Cue, f32, &[&str])] = &[
    (Cue::Cause, 1.0, &["root cause", "the cause is", "the cause was", "is caused by", "was caused by", "the culprit"]),
    (
        Cue::Cause,
        0.9,
        &[
            "the issue was",
            "the problem was",
            "the bug was",
            "the bug is",
            "the bug:",
            "the real issue",
            "the real problem",
        ],
    ),
    (Cue::Cause, 0.8, &["the issue is", "the problem is", "the problem:", "the issue:", "turns out", "turned out"]),
    (Cue::Cause, 0.8, &["fails because", "failed because", "failing because", "happens because", "happened because"]),
    (
        Cue::Cause,
        0.6,
        &[
            "this is because",
            "that's because",
            "the reason is",
            "found the issue",
            "found the bug",
            "found the problem",
        ],
    ),
    (
        Cue::Choice,
        1.0,
        &["decided to", "decided on", "i chose", "we chose", "went with", "opted for", "opted to", "settled on"],
    ),
    (
        Cue::Choice,
        0.8,
        &["the fix is", "the fix was", "the fix:", "the solution is", "going with", "i'll go with", "deliberately"],
    ),
    (
        Cue::Choice,
        0.7,
        &[
            "better approach is",
            "cleaner approach is",
            "best approach is",
            "simplest fix is",
            "cleanest",
            "i kept",
            "i left",
        ],
    ),
    (Cue::Choice, 0.6, &["instead of", "rather than", "i'll use", "we'll use", "switched to", "on purpose"]),
    (Cue::Rejected, 0.9, &["ruled out", "backed out", "i reverted", "red herring", "dead end", "abandoned the"]),
    (
        Cue::Rejected,
        0.7,
        &["won't work", "wouldn't work", "didn't work", "doesn't work because", "didn't help", "not worth"],
    ),
    (
        Cue::Pattern,
        0.8,
        &[
            "same pattern",
            "the pattern from",
            "the pattern in",
            "the pattern used",
            "existing pattern",
            "same approach as",
        ],
    ),
    (
        Cue::Pattern,
        0.6,
        &["mirrors the", "mirroring", "similar to how", "consistent with how", "modeled on", "modelled on"],
    ),
    (
        Cue::Constraint,
        0.8,
        &["doesn't support", "does not support", "only supports", "only works", "import cycle", "not supported"],
    ),
    (
        Cue::Constraint,
        0.6,
        &["must be", "must not", "can't use", "cannot use", "cannot be", "only accepts", "is required"],
    ),
    (Cue::Constraint, 0.7, LIMITS),
    (Cue::Constraint, 0.4, &["by default"]),
    (
        Cue::Stock,
        0.8,
        &["workaround", "lesson is", "lesson learned", "my mistake", "the mistake was", "i recommend", "endpoint is"],
    ),
    (Cue::Stock, 0.8, &["version is", "what worked", "worked well"]),
];

#[derive(Clone, Debug)]
pub struct Note {
    pub cue: Cue,
    /// How surely its phrase marks that kind of sentence, up to 1.
    pub weight: f32,
    /// How well it would read by itself, weeks later. Around 1 is good.
    pub score: f32,
    pub text: Box<str>,
}

static FINDER: LazyLock<(Phrases, Vec<(Cue, f32)>)> = LazyLock::new(|| {
    let each =
        PHRASES.iter().flat_map(|(cue, weight, phrases)| phrases.iter().map(move |phrase| (*phrase, (*cue, *weight))));
    let (phrases, cues): (Vec<&str>, _) = each.unzip();
    (Phrases::new(&phrases), cues)
});

/// The best few, in the order in which they stand.
pub fn find(text: &str) -> Vec<Note> {
    let (finder, cues) = &*FINDER;
    if !finder.is_match(text) {
        return Vec::new();
    }
    let lines: Vec<&str> = prose_lines(text).collect();
    let mut notes = Vec::new();
    for (index, line) in lines.iter().enumerate().filter(|(_, line)| finder.is_match(line)) {
        let (heading, line) = (line.starts_with('#'), plain(line));
        let parts: Vec<&str> = sentences(&line).collect();
        for (position, sentence) in parts.iter().enumerate() {
            let found = finder.find_iter(sentence).map(|found| (cues[found.pattern()], found.end()));
            // "The issue isn't…" and "the issue was introduced…" state no cause.
            let goes_astray = pattern!(
                r"(?i-u)^(?:(?: is)?n't|'s|,|(?: is)? (?:not|about|gone|fixed|resolved|introduced|analysis|and)\b)"
            );
            let found = found.filter(|((cue, _), end)| *cue != Cue::Cause || !goes_astray.is_match(&sentence[*end..]));
            let Some(((cue, weight), end)) = found.max_by(|a, b| a.0.1.total_cmp(&b.0.1)) else { continue };
            // "Found the issue." and "Root cause:" only announce what the next sentence says.
            let announces = cue != Cue::Pattern && sentence.len() - end < 12 && (heading || sentence.len() < 45);
            let next =
                || parts.get(position + 1).map(|next| (*next).to_owned()).or_else(|| all_first(lines.get(index + 1)?));
            let Some(text) = (if announces { next() } else { Some((*sentence).to_owned()) }) else { continue };
            let mut text = without_preamble(&text);
            // A cause is often set up in one sentence, and shown to do harm in the next.
            let is_bare = cue == Cue::Cause
                && weight >= 0.9
                && !pattern!(r"(?i-u)\b(?:because|so|but|which|causing)\b").is_match(&text);
            let sequel = parts
                .get(position + 1 + usize::from(announces))
                .filter(|next| is_bare && text.len() + next.len() < MAX_CHARACTERS);
            if let Some(sequel) = sequel.filter(|next| {
                next.ends_with('.')
                    && !pattern!(r"(?i-u)\b(?:current|should|i|we)\b").is_match(next)
                    && standalone(&format!("{text} {next}")) >= standalone(&text)
            }) {
                text = format!("{text} {sequel}");
            }
            let score = weight * standalone(&text);
            notes.extend((score > 0.25).then(|| Note { cue, weight, score, text: clip(&text, MAX_CHARACTERS).into() }));
        }
    }
    let mut scores: Vec<f32> = notes.iter().map(|note| note.score).collect();
    scores.sort_by(|a, b| b.total_cmp(a));
    notes.retain(|note| scores.get(MAX_NOTES).is_none_or(|cutoff| note.score > *cutoff) || note.score == scores[0]);
    notes.dedup_by(|a, b| a.text == b.text);
    notes.truncate(MAX_NOTES);
    notes
}

fn all_first(line: &str) -> Option<String> {
    sentences(&plain(line)).next().filter(|_| !line.starts_with('#')).map(str::to_owned)
}

/// Drops "Ah, I see -" and the like.
pub fn without_preamble(sentence: &str) -> String {
    let preamble = pattern!(
        r"(?i)^(?:(?:ah|oh|ok|okay|so|now|but|and|also|well|right|yes|good|great|perfect|excellent|done|fixed|actually|wait|hmm|interesting|confirmed|unfortunately|however|that said|i see|looking at [^,]{1,40}|got it|found it|good (?:catch|point|call|question)|you're (?:absolutely )?right|(?:now )?i (?:can )?(?:see|understand)(?: now| it| the (?:issue|problem))?|(?:i )?found the (?:issue|problem|bug))(?:[,.!:]+| [-—–]+|—) *|(?:so|but|and) )+"
    );
    let rest = preamble.replace(sentence, "");
    let mut characters = rest.chars();
    let plain_word =
        rest.split(' ').next().is_some_and(|word| word.chars().all(|c| c.is_ascii_lowercase() || c == '\''));
    match characters.next() {
        Some(first) if plain_word && rest.len() < sentence.len() => first.to_uppercase().chain(characters).collect(),
        _ => rest.into_owned(),
    }
}

/// Whether a sentence is about the moment's work, such as a failing test or a slip, and will not be true tomorrow.
pub fn is_fleeting(sentence: &str) -> bool {
    pattern!(
        r"(?ix-u)\b(?:my|i'm|i\ was|(?:i'll|i\ will)\ (?:investigate|look|check|skip|start|find)|needs?\ to\ check|for\ now
          |(?:this|these|that|those|the\ (?:first|second|other))\ (?:tests?|files?|functions?|lines?|errors?|cases?|commits?|changes?|ones?|branch|pr)
          |tests?(?:\ cases?)?(?:\ `[\w.:]+`|\ for\ `[\w.:]+`)?\ (?:(?:is|are|was|were|still|now)\ )*(?:fail\w*|pass\w*|expect\w*)|test\ (?:failure|output|setup)
          |(?-i:Test[A-Z]\w+)|typo|unused|undefined\ `|missing\ (?:`\w+`\ )?import|(?:n't|not)\ formatted|merge\ conflicts?|complaining|already\ (?:fixed|addressed|passes)
          |(?:session|step|option|commit|checkpoint|comment|issue|point|phase)\ \#?(?:[0-9]|(?-i:[A-D]))|(?-i:[0-9][0-9a-f]{3,}[a-f][0-9a-f]{2,})|must\ be\ (?:from|\w+ing)
          |next\ steps?)\b"
    )
    .is_match(sentence)
}

/// How well a sentence stands without its conversation: 0 if it cannot, more if it names things and gives a reason.
pub fn standalone(sentence: &str) -> f32 {
    let unsure = pattern!(
        r"(?i-u)\b(?:might|maybe|perhaps|probably|likely|possibly|seems?|could be|not sure|i think|i suspect|i wonder|let me|let's|i need to|i should|the user|whether|want me to|would you|should i)\b"
    );
    let dangling = pattern!(
        r"(?i-u)^(?:it|its|it's|this (?:is|was|way|means|should|will)|that|that's|these|those|they|both|here|if|option|or)\b"
    );
    let names = pattern!(r"(?-u)`|[a-z][A-Z]|\w_\w|\w\.[a-z]{1,4}\b|\w/\w|--\w");
    let reason =
        pattern!(r"(?i-u)\b(?:because|since|so that|to avoid|otherwise|which (?:means|causes|caused))\b|, so ");
    let words = sentence.split(' ').count();
    if words < 6 || sentence.ends_with('?') || sentence.matches('`').count() % 2 == 1 {
        return 0.0;
    }
    let factors = [
        (unsure.is_match(sentence), 0.3),
        (is_fleeting(sentence), 0.4),
        (dangling.is_match(sentence), 0.55),
        (sentence.ends_with(':'), 0.6),
        (words < 9 || sentence.len() > MAX_CHARACTERS, 0.75),
        (names.is_match(sentence), 1.2),
        (reason.is_match(sentence), 1.25),
    ];
    factors.iter().filter(|(applies, _)| *applies).map(|(_, factor)| factor).product()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_sentences_that_say_something_are_noted() {
        for (text, expected) in [
            ("Done. Here's what was added:\n- a thing", None),
            ("Maybe the issue is that the cache is stale somewhere in there.", None),
            ("The issue isn't the value of the `timeout` setting at all.", None),
            ("With my change the two calls now run in turn instead of together.", None),
            (
                "Found the issue! The `retry` loop never resets its timer.",
                Some((Cue::Cause, "The `retry` loop never resets its timer.")),
            ),
            (
                "## Root cause\n\nThe lock is taken twice on the same thread.",
                Some((Cue::Cause, "The lock is taken twice on the same thread.")),
            ),
            (
                "Ah, I see - the issue is that DNS is cached for an hour.",
                Some((Cue::Cause, "The issue is that DNS is cached for an hour.")),
            ),
            (
                "I went with a queue because writes must stay ordered.",
                Some((Cue::Choice, "I went with a queue because writes must stay ordered.")),
            ),
        ] {
            assert_eq!(find(text).first().map(|note| (note.cue, &*note.text)), expected, "{text}");
        }
    }
}
