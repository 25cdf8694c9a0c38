//! A project's active learnings, indexed by what brings them to mind.

use std::cmp::Reverse;
use std::sync::LazyLock;

use backstory_projector::story::prose::sentences;
use backstory_projector::words::{self, Term};
use backstory_schemas::learning::{Learning, LearningKind, Standing, Trigger, Voice};
use lazy_regex::regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::task_index::TaskIndex;
use crate::triggers::Triggers;

/// A term in more sets of keywords than this finds none of them by itself.
const MAX_SETS_OF_TERM: usize = 400;

/// Some of a learning's terms, which together are enough to bring it to mind.
struct Keywords {
    learning: usize,
    terms: Vec<Term>,
}

/// Learnings are named by their place in `learnings`.
#[derive(Default)]
pub struct LearningIndex {
    pub learnings: Vec<Learning>,
    /// The terms of each learning, without the words that only make it an order.
    pub terms: Vec<Vec<Term>>,
    /// The rules and standing facts: golden ones first, then the approved, each with the most repeated first.
    pub rules: Vec<usize>,
    pub triggers: Triggers,
    /// How many proposals wait for the user.
    pub waiting: usize,
    /// Of the statements and of the project.
    pub revisions: (u64, u64),
    by_error: FxHashMap<String, Vec<usize>>,
    keywords: Vec<Keywords>,
    keywords_with_term: FxHashMap<Term, Vec<u32>>,
}

fn content_terms(text: &str) -> Vec<Term> {
    static ORDERING: LazyLock<Vec<Term>> = LazyLock::new(|| {
        words::term_set(
            "always never ever must use make sure remember prefer instead rather first every whenever repo project",
        )
    });
    words::term_set(text).into_iter().filter(|term| ORDERING.binary_search(term).is_err()).collect()
}

/// The parts of a rule that say when it applies: its condition, or what it forbids.
fn conditions(text: &str) -> impl Iterator<Item = &str> {
    let clause = regex!(
        r"(?i)(?-u:\b)(?:before|after|when|whenever|if|never|don'?t|do not|must not|avoid) ([^,;:.(]+?)(?: (?:without|unless|because|in this|here)(?-u:\b)|[,;:(]|\.(?: |$)|$)"
    );
    clause.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()))
}

/// Whether it holds from session to session, rather than tells of one.
fn is_rule(learning: &Learning) -> bool {
    let lesson = &learning.lesson;
    matches!(lesson.kind, LearningKind::Rule | LearningKind::Preference | LearningKind::Constraint)
        || lesson.golden
        || lesson.proposed
}

/// Whether somebody stated it. What the evidence showed is about one bug or one command, and its words coming up again
/// are no sign that the bug will.
fn is_stated(learning: &Learning) -> bool {
    let is_trap = learning.lesson.kind == LearningKind::Workaround && learning.lesson.subject.is_some();
    learning.lesson.voice != Voice::Observed && !is_trap
}

/// In how many sessions it was said.
pub fn repeats(learning: &Learning) -> usize {
    learning.sources.iter().map(|source| &source.session).collect::<FxHashSet<_>>().len()
}

impl LearningIndex {
    pub fn new(mut learnings: Vec<Learning>) -> Self {
        let waiting = learnings
            .iter()
            .filter(|learning| learning.standing == Standing::Suggested && learning.lesson.proposed)
            .count();
        learnings.retain(|learning| learning.standing == Standing::Active);
        let mut index = Self { triggers: Triggers::new(&learnings), waiting, ..Self::default() };
        for (at, learning) in learnings.iter().enumerate() {
            let lesson = &learning.lesson;
            index.terms.push(content_terms(&lesson.text));
            let mut sets = Vec::from_iter(is_stated(learning).then(|| index.terms[at].clone()));
            if is_rule(learning) {
                sets.extend(conditions(&lesson.text).map(content_terms));
                index.rules.push(at);
            }
            for trigger in &lesson.triggers {
                match trigger {
                    Trigger::Error(signature) => index.by_error.entry(signature.clone()).or_default().push(at),
                    Trigger::Phrase(phrase) => sets.push(words::term_set(phrase)),
                    Trigger::Command(_) | Trigger::Path(_) => {}
                }
            }
            for terms in sets {
                let number = index.keywords.len() as u32;
                terms.iter().for_each(|term| index.keywords_with_term.entry(*term).or_default().push(number));
                index.keywords.push(Keywords { learning: at, terms });
            }
        }
        index.rules.sort_by_cached_key(|at| {
            let Learning { lesson, time, .. } = &learnings[*at];
            let confidence = (lesson.confidence * 100.0) as u32;
            Reverse((lesson.golden, lesson.voice == Voice::User, repeats(&learnings[*at]), confidence, *time))
        });
        Self { learnings, ..index }
    }

    /// The learnings that are also matched by meaning.
    pub fn by_meaning(&self) -> impl Iterator<Item = (usize, &str)> {
        let stated = self.learnings.iter().enumerate().filter(|(_, learning)| is_stated(learning));
        stated.map(|(at, learning)| (at, learning.lesson.text.as_str()))
    }

    pub fn knows_errors(&self) -> bool {
        !self.by_error.is_empty()
    }

    pub fn for_error(&self, signature: &str) -> &[usize] {
        self.by_error.get(signature).map_or(&[], Vec::as_slice)
    }

    /// For each learning that shares words with `text`, from 0 to 1, how fully one of its sets of keywords stands within
    /// two neighbouring sentences. Rare words count for more, and a single word is seldom enough.
    pub fn for_words(&self, text: &str, tasks: &TaskIndex) -> FxHashMap<usize, f32> {
        let mut best = FxHashMap::<usize, f32>::default();
        if self.keywords.is_empty() {
            return best;
        }
        let sentences: Vec<Vec<Term>> =
            text.lines().flat_map(sentences).map(words::term_set).filter(|terms| !terms.is_empty()).collect();
        let weight = |term: &Term| 0.25 + 0.75 * tasks.rarity(*term);
        for (position, sentence) in sentences.iter().enumerate() {
            let lists = sentence.iter().filter_map(|term| self.keywords_with_term.get(term));
            let sets: FxHashSet<&u32> = lists.filter(|sets| sets.len() <= MAX_SETS_OF_TERM).flatten().collect();
            for Keywords { learning, terms } in sets.into_iter().map(|number| &self.keywords[*number as usize]) {
                let found_with = |neighbour: Option<usize>| {
                    let neighbour = neighbour.and_then(|at| sentences.get(at)).map_or(&[][..], Vec::as_slice);
                    let is_there =
                        |term: &&Term| sentence.binary_search(term).or(neighbour.binary_search(term)).is_ok();
                    terms.iter().filter(is_there).map(weight).sum::<f32>()
                };
                let found = found_with(position.checked_sub(1)).max(found_with(Some(position + 1)));
                let share = found / terms.iter().map(weight).sum::<f32>();
                let score = (0.25 + 0.75 * share) * (0.4 + 0.35 * found).min(1.0);
                best.entry(*learning).and_modify(|known| *known = known.max(score)).or_insert(score);
            }
        }
        best
    }
}
