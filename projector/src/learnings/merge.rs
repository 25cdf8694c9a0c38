//! From statements to learnings: repeats merge, newer facts supersede older ones, and the user has the last word.

use backstory_schemas::learning::{Curation, Learning, LearningKind, Lesson, Standing, Voice};
use backstory_schemas::{Id, Time, hash};
use rustc_hash::FxHashMap;

use super::Statement;
use crate::story::prose::pattern;
use crate::words::{self, Term};

/// Within this time a repeat, even in other words, adds to confidence.
const REPEAT_WINDOW: i64 = 7 * Time::DAY;
const REPEAT_GAIN: f32 = 0.05;
/// The share of words that two wordings must have in common, if one only adds to the other.
const SIMILAR: f32 = 0.75;
/// If each has a word of its own, that word may be the whole point.
const NEARLY_EQUAL: f32 = 0.9;
/// How many of the latest learnings that share a term are compared with a new statement.
const COMPARED: usize = 16;

/// `statements` are those of one project, or the global ones. The learnings are oldest first.
pub fn merge(mut statements: Vec<&Statement>, curations: &[(Time, Id, Curation)]) -> Vec<Learning> {
    statements.sort_by_key(|statement| (statement.source.time, statement.source.id));
    let mut learnings: Vec<(Learning, &Statement)> = Vec::new();
    let (mut by_wording, mut by_term) = (FxHashMap::<u64, usize>::default(), FxHashMap::<Term, Vec<usize>>::default());
    for statement in statements {
        // Two similar sets very likely share one of their two smallest hashes.
        let samples = statement.terms.iter().take(2);
        let near = samples
            .clone()
            .filter_map(|term| by_term.get(term))
            .flat_map(|sharing| sharing.iter().rev().take(COMPARED));
        let recent = |&at: &usize| statement.source.time.since(learnings[at].0.time) <= REPEAT_WINDOW;
        let similar = || near.copied().filter(recent).find(|&at| says_the_same(learnings[at].1, statement));
        let at = by_wording.get(&wording(&statement.lesson)).copied().or_else(similar).unwrap_or(learnings.len());
        by_wording.insert(wording(&statement.lesson), at);
        if let Some((learning, _)) = learnings.get_mut(at) {
            repeat(learning, statement);
        } else {
            samples.for_each(|term| by_term.entry(*term).or_default().push(at));
            learnings.push((first(statement), statement));
        }
    }
    let mut learnings: Vec<Learning> = learnings.into_iter().map(|(learning, _)| learning).collect();
    let sources = learnings
        .iter()
        .enumerate()
        .flat_map(|(at, learning)| learning.sources.iter().map(move |source| (source.id, at)));
    let by_source: FxHashMap<Id, usize> = sources.filter(|_| !curations.is_empty()).collect();
    for (time, id, change) in curations {
        by_source.get(id).into_iter().for_each(|&at| curate(&mut learnings[at], *time, change));
    }
    supersede(&mut learnings);
    learnings
}

fn wording(lesson: &Lesson) -> u64 {
    // However it was worded, a workaround is for its error.
    let subject = lesson.subject.as_ref().filter(|_| lesson.kind == LearningKind::Workaround);
    let text = subject.unwrap_or(&lesson.text).to_lowercase();
    hash(text.split(|c: char| !c.is_alphanumeric() && !"+#-".contains(c)).filter(|word| !word.is_empty()))
}

fn says_the_same(a: &Statement, b: &Statement) -> bool {
    let particulars = |text: &str| {
        let telling = pattern!(r"(?i-u)\b(?:never|not|don'?t|no)\b|[0-9]+|https?://[[:graph:]]+").find_iter(text);
        (telling.map(|found| found.as_str().to_lowercase()).collect::<Vec<_>>(), choice(text))
    };
    let shares = [words::coverage(&a.terms, &b.terms), words::coverage(&b.terms, &a.terms)];
    // What the user took the trouble to store is never folded into something merely like it.
    b.lesson.voice != Voice::User
        && a.lesson.kind == b.lesson.kind
        && (shares[0].min(shares[1]) >= if shares.contains(&1.0) { SIMILAR } else { NEARLY_EQUAL })
        && particulars(&a.lesson.text) == particulars(&b.lesson.text)
}

fn is_users(voice: Voice) -> bool {
    matches!(voice, Voice::User | Voice::Said)
}

fn first(statement: &Statement) -> Learning {
    let mut lesson = statement.lesson.clone();
    let by_user = lesson.voice == Voice::User;
    (lesson.golden, lesson.guard) = (lesson.golden && by_user, lesson.guard && by_user);
    let standing = if lesson.kind == LearningKind::Rule && !is_users(lesson.voice) {
        Standing::Suggested
    } else {
        Standing::Active
    };
    let (source, author) = (statement.source.clone(), statement.author.clone());
    Learning {
        id: source.id,
        lesson,
        standing,
        project: None,
        author,
        time: source.time,
        sources: vec![source],
        superseded_by: None,
    }
}

fn repeat(learning: &mut Learning, statement: &Statement) {
    let (again, time) = (first(statement), statement.source.time);
    learning.sources.push(statement.source.clone());
    let (known, new) = (&mut learning.lesson, again.lesson);
    // An agent may only be repeating what memory told it. A command that failed again is evidence.
    if !is_users(new.voice) && (new.voice, new.kind) != (Voice::Observed, LearningKind::Workaround) {
        return;
    }
    if time.0 / Time::DAY != learning.time.0 / Time::DAY && time.since(learning.time) <= REPEAT_WINDOW {
        known.confidence = (known.confidence + REPEAT_GAIN).min(1.0);
    }
    known.confidence = known.confidence.max(new.confidence);
    if new.voice <= known.voice {
        (known.voice, known.kind, known.text) = (new.voice, new.kind, new.text);
        (learning.standing, learning.author) = (again.standing, None);
    }
    if new.guard && !known.guard {
        known.triggers.clear();
    }
    if new.voice == Voice::User || !known.guard {
        let added: Vec<_> = new.triggers.into_iter().filter(|trigger| !known.triggers.contains(trigger)).collect();
        known.triggers.extend(added);
    }
    (known.golden, known.guard) = (known.golden || new.golden, known.guard || new.guard);
    learning.time = time;
}

fn curate(learning: &mut Learning, time: Time, change: &Curation) {
    // Storing it again by hand overrules an earlier rejection; saying it again in passing does not.
    let overruled = learning.lesson.voice == Voice::User
        && learning
            .sources
            .last()
            .is_some_and(|last| last.block.is_none() && last.time > time && last.time == learning.time);
    let lesson = &mut learning.lesson;
    match change {
        Curation::Reject | Curation::Unpin | Curation::Unguard if overruled => return,
        Curation::Reject => return learning.standing = Standing::Rejected,
        Curation::Unpin => return lesson.golden = false,
        Curation::Unguard => return lesson.guard = false,
        Curation::Edit(text) => lesson.text.clone_from(text),
        Curation::Pin => lesson.golden = true,
        Curation::Guard(triggers) if triggers.is_empty() => lesson.guard = true,
        Curation::Guard(triggers) => (lesson.guard, lesson.triggers) = (true, triggers.clone()),
        Curation::Approve => {}
    }
    (lesson.voice, lesson.confidence, learning.standing) = (Voice::User, 1.0, Standing::Active);
    learning.time = learning.time.max(time);
}

/// The thing that a sentence chooses, and the thing that it rules out.
fn choice(text: &str) -> (Option<String>, Option<String>) {
    let ruled_out = pattern!(
        r"(?i-u)\b(?:(?:never|don'?t|not|stop) (?:use|using)|instead of|rather than|over|, not) +`?([\w+#-]+)"
    );
    let chosen = pattern!(r"(?i-u)\b(never |don'?t |not )?(?:use|prefer|switch to|go with) +`?([\w+#-]+)");
    let word = |found: regex::Match| Some(found.as_str().to_lowercase()).filter(|word| !words::is_stop_word(word));
    let chosen = chosen.captures_iter(text).find(|found| found.get(1).is_none()).and_then(|found| word(found.get(2)?));
    (chosen, ruled_out.captures(text).and_then(|found| word(found.get(1)?)))
}

fn supersede(learnings: &mut [Learning]) {
    let can_contradict =
        |at: &usize| learnings[*at].standing == Standing::Active && !learnings[*at].lesson.kind.is_episode();
    let mut order: Vec<usize> = (0..learnings.len()).filter(can_contradict).collect();
    order.sort_by_key(|&at| (learnings[at].time, at));
    let mut by_subject = FxHashMap::<(LearningKind, String), usize>::default();
    let (mut choosing, mut ruling_out) = (FxHashMap::<String, usize>::default(), FxHashMap::<String, usize>::default());
    for at in order {
        let lesson = &learnings[at].lesson;
        let (chosen, ruled_out) = choice(&lesson.text);
        // Two sentences about one tool contradict each other only if they are not about different uses of it.
        let same_matter = |old: &usize| {
            let qualified = pattern!(r"(?i-u)\b(?:for|in|when|on) (?:the |our )?([a-z]+)");
            let scope = |text: &str| {
                qualified.captures(text).map(|found| found[1].to_lowercase()).filter(|word| !words::is_stop_word(word))
            };
            scope(&learnings[*old].lesson.text).zip(scope(&lesson.text)).is_none_or(|(old, new)| old == new)
        };
        let reversed = [
            ruled_out.as_ref().and_then(|thing| choosing.get(thing)),
            chosen.as_ref().and_then(|thing| ruling_out.get(thing)),
        ];
        let mut older: Vec<usize> = reversed.into_iter().flatten().copied().filter(same_matter).collect();
        older.extend(lesson.subject.clone().and_then(|subject| by_subject.insert((lesson.kind, subject), at)));
        choosing.extend(chosen.map(|thing| (thing, at)));
        ruling_out.extend(ruled_out.map(|thing| (thing, at)));
        let (id, voice) = (learnings[at].id, lesson.voice);
        for old in older {
            let old = &mut learnings[old];
            // Nobody but the user overrules the user, and what they pinned they must unpin.
            if (is_users(voice) || !is_users(old.lesson.voice)) && !old.lesson.golden && !old.lesson.guard {
                (old.standing, old.superseded_by) = (Standing::Superseded, Some(id));
            }
        }
    }
}
