//! From statements to learnings: repeats merge, the user's verdicts take their place, and newer facts supersede older.

use backstory_schemas::learning::{Learning, LearningKind, Lesson, Ruling, Source, Standing, Verdict, Voice};
use backstory_schemas::{Id, Time, hash};
use lazy_regex::regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::statement::Statement;
use super::supersede::{Choice, is_users, supersede};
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

/// `statements` and `verdicts` are those of one project, or the global ones.
pub fn merge(mut statements: Vec<&Statement>, verdicts: &[&Verdict]) -> Vec<Learning> {
    statements.sort_by_key(|statement| (statement.source.time, statement.source.id));
    let decided = Decided::new(verdicts);
    let mut learnings = Vec::new();
    statements.retain(|statement| {
        let change = decided.change_by_colleague(statement);
        let is_unchanged = change.is_none();
        learnings.extend(change);
        is_unchanged
    });
    let mut covered = vec![Vec::new(); decided.all.len()];
    for repeats in group(statements) {
        let own: Vec<Option<usize>> = repeats.iter().map(|statement| decided.covering(statement)).collect();
        let Some(&shared) = own.iter().flatten().next() else {
            learnings.push(undecided(&repeats));
            continue;
        };
        repeats.into_iter().zip(own).for_each(|(statement, at)| covered[at.unwrap_or(shared)].push(statement));
    }
    let ruled = decided.all.iter().zip(&covered);
    learnings.extend(ruled.filter_map(|((verdict, ruling), statements)| as_ruled(verdict, ruling, statements)));
    let ruled_at: FxHashMap<Id, Time> =
        decided.all.iter().map(|(verdict, ruling)| (verdict.id, ruling.since)).collect();
    supersede(&mut learnings, |learning| ruled_at.get(&learning.id).map_or(learning.time, |at| learning.time.max(*at)));
    learnings
}

/// Puts each statement with its repeats, oldest first.
fn group(statements: Vec<&Statement>) -> Vec<Vec<&Statement>> {
    let mut groups: Vec<Vec<&Statement>> = Vec::new();
    let (mut by_wording, mut by_term) = (FxHashMap::<u64, usize>::default(), FxHashMap::<Term, Vec<usize>>::default());
    for statement in statements {
        // Two similar sets very likely share one of their two smallest hashes.
        let samples = statement.terms.iter().take(2);
        let near = samples
            .clone()
            .filter_map(|term| by_term.get(term))
            .flat_map(|sharing| sharing.iter().rev().take(COMPARED));
        let is_recent = |&at: &usize| {
            groups[at].last().is_some_and(|last| statement.source.time.since(last.source.time) <= REPEAT_WINDOW)
        };
        let similar = || near.copied().filter(is_recent).find(|&at| says_the_same(groups[at][0], statement));
        let wording = wording(&statement.lesson, &statement.lesson.text);
        let at = by_wording.get(&wording).copied().or_else(similar).unwrap_or(groups.len());
        by_wording.insert(wording, at);
        if let Some(repeats) = groups.get_mut(at) {
            repeats.push(statement);
        } else {
            samples.for_each(|term| by_term.entry(*term).or_default().push(at));
            groups.push(vec![statement]);
        }
    }
    groups
}

/// What makes `lesson`, worded as `text`, the same as another: its words without case and punctuation.
fn wording(lesson: &Lesson, text: &str) -> u64 {
    // However it was worded, a workaround is for its error.
    let subject = lesson.subject.as_deref().filter(|_| is_workaround(lesson));
    // A retirement may be worded just like the rule that it retires.
    let retired = lesson.replaces.filter(|_| lesson.proposed).map(|id| id.to_string()).unwrap_or_default();
    let text = format!("{} {retired}", subject.unwrap_or(text).to_lowercase());
    hash(text.split(|c: char| !c.is_alphanumeric() && !"+#-".contains(c)).filter(|word| !word.is_empty()))
}

fn is_workaround(lesson: &Lesson) -> bool {
    lesson.kind == LearningKind::Workaround
}

pub fn is_same_wording(a: &Lesson, b: &Lesson) -> bool {
    wording(a, &a.text) == wording(b, &b.text)
}

fn says_the_same(earlier: &Statement, later: &Statement) -> bool {
    let particulars = |text: &str| {
        let telling = regex!(r"(?i-u)\b(?:never|not|don'?t|no)\b|[0-9]+|https?://[[:graph:]]+").find_iter(text);
        (telling.map(|found| found.as_str().to_lowercase()).collect::<Vec<_>>(), Choice::of(text))
    };
    let shares = [words::coverage(&earlier.terms, &later.terms), words::coverage(&later.terms, &earlier.terms)];
    // What the user took the trouble to store, or is asked to approve, is never folded into something merely like it.
    later.lesson.voice != Voice::User
        && !later.lesson.proposed
        && !earlier.lesson.proposed
        && earlier.lesson.kind == later.lesson.kind
        && (shares[0].min(shares[1]) >= if shares.contains(&1.0) { SIMILAR } else { NEARLY_EQUAL })
        && particulars(&earlier.lesson.text) == particulars(&later.lesson.text)
}

/// The verdicts in force, indexed by the ways in which a statement can turn out to be theirs.
#[derive(Default)]
struct Decided<'a> {
    all: Vec<(&'a Verdict, &'a Ruling)>,
    by_source: FxHashMap<Id, usize>,
    by_wording: FxHashMap<u64, usize>,
    /// By the prompt, reply or colleague's item that a source came from.
    by_block: FxHashMap<Id, Vec<usize>>,
}

impl<'a> Decided<'a> {
    fn new(verdicts: &[&'a Verdict]) -> Self {
        let mut all: Vec<_> =
            verdicts.iter().filter_map(|verdict| Some((*verdict, verdict.ruling.as_ref()?))).collect();
        // Where two claim the same words, the one that is in force gets them, and else the later.
        all.sort_by_key(|(verdict, ruling)| (ruling.standing == Standing::Active, ruling.since, verdict.id));
        let mut decided = Self::default();
        for (at, (verdict, ruling)) in all.iter().enumerate() {
            for source in &verdict.sources {
                decided.by_source.insert(source.id, at);
                source.block.into_iter().for_each(|block| decided.by_block.entry(block).or_default().push(at));
            }
            if let Some(lesson) = &ruling.lesson {
                let texts = ruling.stated_as.iter().chain([&lesson.text]);
                decided.by_wording.extend(texts.map(|text| (wording(lesson, text), at)));
            }
        }
        Self { all, ..decided }
    }

    fn of_block(&self, statement: &Statement) -> impl DoubleEndedIterator<Item = usize> {
        statement.source.block.and_then(|block| self.by_block.get(&block)).into_iter().flatten().copied()
    }

    /// The verdict on this statement, on its words, or on the same passage as an earlier release had cut it.
    fn covering(&self, statement: &Statement) -> Option<usize> {
        let is_recut = |at: &usize| {
            let (_, ruling) = self.all[*at];
            // One failed call has one workaround, however a release words it.
            if is_workaround(&statement.lesson) {
                return ruling.lesson.as_ref().is_some_and(is_workaround);
            }
            let stated = ruling.stated_as.as_ref().or(ruling.lesson.as_ref().map(|lesson| &lesson.text));
            let terms = stated.map(|text| words::term_set(text)).unwrap_or_default();
            words::coverage(&terms, &statement.terms).max(words::coverage(&statement.terms, &terms)) >= SIMILAR
        };
        let by_wording = || self.by_wording.get(&wording(&statement.lesson, &statement.lesson.text));
        let exact = self.by_source.get(&statement.source.id).or_else(by_wording);
        exact.copied().or_else(|| self.of_block(statement).find(is_recut))
    }

    /// The suggestion that a colleague's item makes if they changed it after the user's verdict on it.
    fn change_by_colleague(&self, statement: &Statement) -> Option<Learning> {
        statement.source.shared_item().filter(|_| !self.by_source.contains_key(&statement.source.id))?;
        let (verdict, ruling) = self.all[self.of_block(statement).next_back()?];
        let is_as_ruled =
            |lesson: &Lesson| lesson.text == statement.lesson.text && lesson.triggers == statement.lesson.triggers;
        if ruling.lesson.as_ref().is_some_and(is_as_ruled) {
            return None;
        }
        let mut change = Learning { standing: Standing::Suggested, ..first(statement) };
        change.lesson.replaces = (ruling.standing == Standing::Active).then_some(verdict.id);
        Some(change)
    }
}

/// Statements add to the sources of what the user has ruled on, and to nothing else.
fn as_ruled(verdict: &Verdict, ruling: &Ruling, statements: &[&Statement]) -> Option<Learning> {
    let mut lesson = ruling.lesson.clone().or_else(|| Some(first(statements.first()?).lesson))?;
    // Its subject is the key by which today's release counts its failures.
    if let Some(statement) = statements.first().filter(|statement| is_workaround(&statement.lesson)) {
        lesson.subject.clone_from(&statement.lesson.subject);
    }
    // A passage that a later release cuts differently was still said only once.
    let occasion = |source: &Source| source.block.filter(|_| source.session.is_some()).unwrap_or(source.id);
    let mut occasions = FxHashSet::default();
    let all = verdict.sources.iter().chain(statements.iter().map(|statement| &statement.source));
    let mut sources: Vec<Source> = all.filter(|source| occasions.insert(occasion(source))).cloned().collect();
    sources.sort_by_key(|source| source.time);
    let restated = statements.iter().filter(|statement| is_evidence(&statement.lesson));
    let times = restated.map(|statement| &statement.source).chain(&verdict.sources).map(|source| source.time);
    Some(Learning {
        id: verdict.id,
        lesson,
        standing: ruling.standing,
        project: None,
        author: ruling.author.clone(),
        time: times.max().unwrap_or(ruling.since),
        sources,
        superseded_by: ruling.superseded_by,
    })
}

fn undecided(repeats: &[&Statement]) -> Learning {
    let mut learning = first(repeats[0]);
    repeats[1..].iter().for_each(|statement| repeat(&mut learning, statement));
    learning
}

fn first(statement: &Statement) -> Learning {
    let mut lesson = statement.lesson.clone();
    let by_user = lesson.voice == Voice::User;
    (lesson.golden, lesson.guard) = (lesson.golden && by_user, lesson.guard && by_user);
    let gives_orders = matches!(lesson.kind, LearningKind::Rule | LearningKind::Retirement);
    let waits = lesson.proposed || (gives_orders && !is_users(lesson.voice));
    let (source, author) = (statement.source.clone(), statement.author.clone());
    Learning {
        id: source.id,
        lesson,
        standing: if waits { Standing::Suggested } else { Standing::Active },
        project: None,
        author,
        time: source.time,
        sources: vec![source],
        superseded_by: None,
    }
}

/// An agent may only be repeating what memory told it. A command that failed again is evidence.
fn is_evidence(repeat: &Lesson) -> bool {
    is_users(repeat.voice) || (repeat.voice, repeat.kind) == (Voice::Observed, LearningKind::Workaround)
}

fn repeat(learning: &mut Learning, statement: &Statement) {
    let (again, time) = (first(statement), statement.source.time);
    learning.sources.push(statement.source.clone());
    let (known, new) = (&mut learning.lesson, again.lesson);
    if !is_evidence(&new) {
        return;
    }
    if time.0 / Time::DAY != learning.time.0 / Time::DAY && time.since(learning.time) <= REPEAT_WINDOW {
        known.confidence = (known.confidence + REPEAT_GAIN).min(1.0);
    }
    known.confidence = known.confidence.max(new.confidence);
    // Saying the words of a suggestion does not approve its triggers, and a guard denies only what it was given.
    if learning.standing == Standing::Suggested || (new.guard && !known.guard) {
        known.triggers.clear();
    }
    if new.voice == Voice::User || known.voice != Voice::User {
        let added: Vec<_> = new.triggers.into_iter().filter(|trigger| !known.triggers.contains(trigger)).collect();
        known.triggers.extend(added);
    }
    if new.voice <= known.voice {
        (known.voice, known.kind, known.text, known.proposed) = (new.voice, new.kind, new.text, new.proposed);
        (learning.standing, learning.author) = (again.standing, None);
    }
    (known.golden, known.guard) = (known.golden || new.golden, known.guard || new.guard);
    learning.time = time;
}
