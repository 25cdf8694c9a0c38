//! A project's active learnings, indexed by what brings them to mind.

use std::sync::OnceLock;

use backstory_projector::story::prose::{pattern, sentences};
use backstory_projector::words::{self, Term};
use backstory_schemas::learning::{Learning, LearningKind, Standing, Trigger, Voice};
use rustc_hash::FxHashMap;

use super::past::Past;
use crate::triggers::Triggers;

/// Some of a learning's terms, which together are enough to bring it to mind.
struct Cue {
    learning: usize,
    terms: Vec<Term>,
}

#[derive(Default)]
pub struct Lore {
    pub learnings: Vec<Learning>,
    /// The terms of each learning, without the words that only make it an order.
    pub terms: Vec<Vec<Term>>,
    /// The rules and preferences, strongest first.
    pub rules: Vec<usize>,
    /// Of the statements and of the project.
    pub revisions: (u64, u64),
    pub triggers: Triggers,
    errors: FxHashMap<String, Vec<usize>>,
    cues: Vec<Cue>,
    cues_with_term: FxHashMap<Term, Vec<u32>>,
}

fn content_terms(text: &str) -> Vec<Term> {
    static ORDERING: OnceLock<Vec<Term>> = OnceLock::new();
    let ordering = ORDERING.get_or_init(|| {
        words::term_set("always never ever must use make sure remember prefer instead rather first every whenever issue problem root cause bug fixed repo project")
    });
    words::term_set(text).into_iter().filter(|term| ordering.binary_search(term).is_err()).collect()
}

/// The parts of a rule that say when it applies: its condition, or what it forbids.
fn occasions(text: &str) -> impl Iterator<Item = &str> {
    let clause = pattern!(
        r"(?i)(?-u:\b)(?:before|after|when|whenever|if|never|don'?t|do not|must not|avoid) ([^,;:.(]+?)(?: (?:without|unless|because|in this|here)(?-u:\b)|[,;:(]|\.(?: |$)|$)"
    );
    clause.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()))
}

impl Lore {
    pub fn new(mut learnings: Vec<Learning>) -> Self {
        learnings.retain(|learning| learning.standing == Standing::Active);
        let mut lore = Self::default();
        for (at, Learning { lesson, .. }) in learnings.iter().enumerate() {
            lore.terms.push(content_terms(&lesson.text));
            let mut cues = vec![lore.terms[at].clone()];
            if matches!(lesson.kind, LearningKind::Rule | LearningKind::Preference | LearningKind::Constraint)
                || lesson.golden
            {
                cues.extend(occasions(&lesson.text).map(content_terms));
                lore.rules.push(at);
            } else if let Some(opening) =
                sentences(&lesson.text).next().filter(|opening| (80..lesson.text.len()).contains(&opening.len()))
            {
                // What follows a cause is its effect and its fix, which whoever meets it again does not know yet.
                cues.push(content_terms(opening));
            }
            for trigger in &lesson.triggers {
                match trigger {
                    Trigger::Command(_) | Trigger::Path(_) => {}
                    Trigger::Error(signature) => lore.errors.entry(signature.clone()).or_default().push(at),
                    Trigger::Phrase(phrase) => cues.push(words::term_set(phrase)),
                }
            }
            // A workaround's words are those of the command that failed, which is no sign that it will again.
            for terms in
                cues.into_iter().filter(|_| lesson.subject.is_none() || lesson.kind != LearningKind::Workaround)
            {
                terms
                    .iter()
                    .for_each(|term| lore.cues_with_term.entry(*term).or_default().push(lore.cues.len() as u32));
                lore.cues.push(Cue { learning: at, terms });
            }
        }
        let strength = |at: &usize| {
            (learnings[*at].lesson.golden, (learnings[*at].lesson.confidence * 100.0) as u32, learnings[*at].time)
        };
        lore.rules.sort_by_key(|at| std::cmp::Reverse(strength(at)));
        Self { triggers: Triggers::new(&learnings), learnings, ..lore }
    }

    /// The learnings that are also matched by meaning: those that somebody stated, rather than the evidence showed.
    pub fn by_meaning(&self) -> impl Iterator<Item = (usize, &str)> {
        let stated = self.learnings.iter().enumerate().filter(|(_, learning)| learning.lesson.voice != Voice::Observed);
        stated.map(|(at, learning)| (at, learning.lesson.text.as_str()))
    }

    pub fn for_error(&self, signature: &str) -> &[usize] {
        self.errors.get(signature).map_or(&[], Vec::as_slice)
    }

    /// For each learning that shares words with `text`, from 0 to 1, how fully one of its cues stands within two
    /// neighbouring sentences. Rare words count for more, and a single word is seldom enough.
    pub fn for_words(&self, text: &str, past: &Past) -> FxHashMap<usize, f32> {
        /// A term in more cues than this finds none of them by itself.
        const MAX_CUES: usize = 400;
        let sentences: Vec<Vec<Term>> =
            text.lines().flat_map(sentences).map(words::term_set).filter(|terms| !terms.is_empty()).collect();
        let (mut best, mut tried) = (FxHashMap::<usize, f32>::default(), rustc_hash::FxHashSet::default());
        for (index, sentence) in sentences.iter().enumerate() {
            let beside =
                |other: Option<usize>| other.and_then(|other| sentences.get(other)).map_or(&[][..], Vec::as_slice);
            let cues = sentence
                .iter()
                .filter_map(|term| self.cues_with_term.get(term))
                .filter(|cues| cues.len() <= MAX_CUES)
                .flatten();
            tried.clear();
            for cue in cues.filter(|cue| tried.insert(**cue)).map(|cue| &self.cues[*cue as usize]) {
                let weight = |term: &Term| 0.25 + 0.75 * past.rarity(*term);
                let found = |neighbour: &[Term]| {
                    cue.terms
                        .iter()
                        .filter(|term| sentence.binary_search(term).or(neighbour.binary_search(term)).is_ok())
                        .map(weight)
                        .sum::<f32>()
                };
                let found = found(beside(index.checked_sub(1))).max(found(beside(Some(index + 1))));
                let share = found / cue.terms.iter().map(weight).sum::<f32>();
                let score = (0.25 + 0.75 * share) * (0.4 + 0.35 * found).min(1.0);
                best.entry(cue.learning).and_modify(|known| *known = known.max(score)).or_insert(score);
            }
        }
        best
    }
}
