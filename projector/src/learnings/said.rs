//! Rules and facts in the user's own words. A one-off instruction is not a rule, and pasted text is not their words.

use backstory_ingest::speaker::own_lines;
use backstory_schemas::learning::{LearningKind, Lesson, Voice};
use backstory_schemas::text::clip;

use super::stock;
use crate::story::prose::{pattern, plain, sentences};
use crate::words::is_stop_word;

/// A longer prompt is a specification or a paste: its "always" and "never" are about that one job.
const MAX_PROMPT_BYTES: usize = 1200;
const MAX_SENTENCE_BYTES: usize = 280;

/// `refused` is the command that the user turned down with these words.
pub fn lessons(prompt: &str, refused: Option<&str>) -> Vec<Lesson> {
    let mut lessons = Vec::new();
    for line in own_lines(prompt).into_iter().map(plain).filter(|_| prompt.len() <= MAX_PROMPT_BYTES) {
        let parts: Vec<&str> = sentences(&line).collect();
        let mut index = 0;
        while let Some(sentence) = parts.get(index) {
            index += 1;
            if sentence.len() > MAX_SENTENCE_BYTES || sentence.ends_with(':') {
                continue;
            } else if let Some(fact) = stock::lesson(sentence, Voice::Said) {
                lessons.push(fact);
            } else if let Some(confidence) = rule_confidence(sentence, refused.is_some()) {
                // "Never use npm. Use pnpm." is one rule.
                let completes = pattern!(
                    r"(?i-u)^(?:instead|(?:always |we |just )?(?:use|run) |it (?:breaks|will|would|is|causes))"
                );
                let rest = parts.get(index).filter(|next| completes.is_match(next) && !next.ends_with('?'));
                index += usize::from(rest.is_some());
                let opening = pattern!(
                    r"(?i-u)^(?:(?:to be clear|no|nope|ok|okay|also|and|but|hey|stop|wait|again|btw)[,.!:; -]+)+"
                );
                let text = [Some(&*opening.replace(sentence, "")), rest.copied()]
                    .into_iter()
                    .flatten()
                    .collect::<Vec<_>>()
                    .join(" ");
                let rule = Lesson::new(LearningKind::Rule, Voice::Said, confidence, clip(&text, MAX_SENTENCE_BYTES));
                lessons.push(rule);
            }
        }
    }
    lessons
}

fn rule_confidence(sentence: &str, in_refusal: bool) -> Option<f32> {
    // An order starts a clause; "it never fires" and "so we always get the latest" describe.
    const CLAUSE: &str = r"(?i-u)(?:^|[,;:!] *| - )(?:(?:no|and|but|also|so|please|pls|just|(?:you|we) (?:should|must)|we|make sure (?:you|to)|remember to)[, ]+)*";
    const PRACTICE: &str = "use|run|commit|push|add|put|write|edit|touch|modify|create|delete|remove|amend|rebase|merge|force|squash|skip|mock|call|import|install|include|mention|ask|check|keep|prefer|log|print|hardcode|disable|change|make|update|format|test|deploy|start|open|sign|name|wrap|return|do|leave|store|pass|read";
    let standing =
        pattern!(&format!(r"{CLAUSE}(?:never(?: ever)?|always|don'?t ever|do not ever) (?:[a-z]+-)?(?:{PRACTICE})\b"));
    // At the very start any verb will do, unless its form shows that the subject was left out.
    let opens_with_order =
        pattern!(r"(?i-u)^(?:please )?(?:always|never) ([a-z]+) ").captures(sentence).is_some_and(|found| {
            let tells = pattern!(
                r"(?i-u)(?:ed|ing|[a-rt-z]s|ly)$|^(?:mind|got|saw|seen|ran|knew|thought|heard|made|said|good|true|false)$"
            );
            !tells.is_match(&found[1]) && !is_stop_word(&found[1])
        });
    let convention = pattern!(
        r"(?i-u)^(?:the |our |all )?(?:commit|pr|branch)(?: (?:and|or) \w+)? (?:messages|titles|names|descriptions) (?:should|must)\b"
    );
    let forbids = pattern!(&format!(
        r"{CLAUSE}(?:(?:don'?t|do not) (?:use|run|commit|push|amend|rebase|force|squash|skip|mock|install|hardcode|edit|add)|stop (?:using|running|adding|committing|pushing))\b"
    ));
    let replaces =
        pattern!(&format!(r"{CLAUSE}(?:use|run) [ -~]{{2,40}}(?:,? not|,? never|instead of|rather than| instead\b)"));
    let customary = pattern!(r"(?i-u)(?:^|[,;:] *)we (?:use|don't use|do not use|only use) [[:graph:]]");
    let from_now_on = pattern!(
        r"(?i-u)\b(?:from now on|going forward|in (?:the )?future,|as a rule|every time you|whenever you|i (?:already )?told you)\b|^remember(?: that| to| also|:|,)|\b(?:use|using|prefer|avoid) [ -~]+ whe[rn]ever (?:we can|you can|possible)"
    );
    let wishes = pattern!(r"(?i-u)^(?:i want to|i'd like to|let's) (?:add|build|create|set up)\b");
    let by_design = pattern!(
        r"(?i-u)^(?:no, )?we (?:(?:deliberately|intentionally) [a-z]+ |[ -~]{8,80} (?:on purpose|by design)\b)|\b(?:our|the) (?:convention|policy|rule) (?:here )?is\b"
    );
    let general = pattern!(
        r"(?i-u)\b(?:(?:in|for|on) (?:this|our) (?:repo|repository|project|codebase|team)|here|ever|anywhere|everywhere|by hand|directly|unless|without asking)\b"
    );
    let corrects = pattern!(r"(?i-u)^(?:no|nope|stop|wrong|again)\b");
    let passing = pattern!(
        r"(?i-u)\b(?:for now|yet|this time|right now|today|for the moment|anything|exactly|any tools?|(?:this|that) (?:one|file|test|function|pr|change|commit|task|case|step|branch))\b"
    );
    let points = pattern!(
        r"(?i-u)\b(?:use|run|commit|push|add|edit|do|amend|skip|keep|leave) (?:it|that|this|them|those|these)\b"
    );
    if sentence.ends_with('?')
        || passing.is_match(sentence)
        || (sentence.contains(" until ") && !opens_with_order)
        || points.is_match(sentence)
        || sentence.split(' ').filter(|word| !word.eq_ignore_ascii_case("no,")).count() < 3
        || sentence.starts_with('[')
        || pattern!(r"(?i-u)^(?:run|use) (?:is|was|has)\b").is_match(sentence)
    {
        return None;
    }
    let emphatic = in_refusal || general.is_match(sentence) || corrects.is_match(sentence);
    let confidence = match () {
        () if standing.is_match(sentence) || opens_with_order => 0.9,
        () if (from_now_on.is_match(sentence) && !wishes.is_match(sentence)) || convention.is_match(sentence) => 0.85,
        () if by_design.is_match(sentence) => 0.75,
        () if customary.is_match(sentence) && (emphatic || sentence.contains(" not ")) => 0.8,
        () if (forbids.is_match(sentence) || replaces.is_match(sentence)) && emphatic => 0.75,
        () if forbids.is_match(sentence) && pattern!(r"(?i-u)use [ -~]+[,;.] *use ").is_match(sentence) => 0.75,
        () if replaces.is_match(sentence) && sentence.len() < 40 && !sentence.contains('`') => 0.7,
        () => return None,
    };
    Some(confidence)
}
