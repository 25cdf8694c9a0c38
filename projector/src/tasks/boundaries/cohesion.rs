//! How far the turns on either side of a prompt share words, files and tickets.

use backstory_schemas::text::{file_name, head};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::story::{Act, StepKind};
use crate::tasks::request::tickets;
use crate::tasks::turns::Turn;
use crate::words::{self, Term};

/// The turns compared on each side. Nothing later counts, so a boundary stays put as its session grows.
const WINDOW: usize = 3;

/// What one turn is about.
struct Subject<'a> {
    asked: Vec<Term>,
    /// Of the prompt, the replies and the names of the edited files.
    terms: FxHashSet<Term>,
    files: FxHashSet<&'a str>,
    edited: FxHashSet<&'a str>,
    tickets: Vec<String>,
}

impl<'a> Subject<'a> {
    fn of(turn: &Turn<'a>) -> Self {
        let (mut terms, mut files, mut edited) = (FxHashSet::default(), FxHashSet::default(), FxHashSet::default());
        for step in turn.steps {
            if let StepKind::Prompt { text, .. } | StepKind::Reply { text, .. } = &step.kind {
                terms.extend(words::topical_terms(head(text, 2500)));
            }
            for act in step.acts() {
                if let Act::Read(path) | Act::Edit(path) = act {
                    files.insert(&**path);
                }
            }
            edited.extend(step.edited());
        }
        terms.extend(edited.iter().flat_map(|path| words::topical_terms(file_name(path))));
        let (asked, tickets) = (words::term_set(head(turn.prompt, 500)), tickets(head(turn.prompt, 600)));
        Self { asked, terms, files, edited, tickets }
    }
}

pub struct Cohesion {
    /// How many terms the prompt has.
    pub asked: usize,
    /// Those of them that the turns just before did not use.
    pub new: usize,
    /// Those of the new ones that the turns just after go on using.
    pub taken_up: usize,
    /// The share of the turn's terms that any earlier turn used.
    pub familiarity: f32,
    /// The cosine of the terms before and after, weighted by their rarity in the session.
    pub similarity: f32,
    /// The share of the turn's files that the turns just before did not touch.
    pub fresh_files: f32,
    /// There were edits just before, and the turn edits only files that were not touched then.
    pub edits_elsewhere: bool,
    pub names_new_ticket: bool,
    /// The turns just before are all that there were, so what is new to them is new to the session.
    pub sees_whole_past: bool,
}

/// Where and how often a term has been used so far.
struct Usage {
    first_turn: usize,
    turns: u32,
}

/// The cohesion at each turn but the first.
pub fn measure(turns: &[Turn]) -> Vec<Cohesion> {
    let subjects: Vec<Subject> = turns.iter().map(Subject::of).collect();
    let (mut usage, mut counted) = (FxHashMap::<Term, Usage>::default(), 0);
    let mut known_tickets = FxHashSet::<&String>::default();
    let at = |index: usize| {
        let end = subjects.len().min(index + WINDOW);
        for (first_turn, subject) in (counted..).zip(&subjects[counted..end]) {
            for &term in &subject.terms {
                usage.entry(term).or_insert(Usage { first_turn, turns: 0 }).turns += 1;
            }
        }
        counted = end;
        known_tickets.extend(&subjects[index - 1].tickets);

        let (before, turn) = (&subjects[index.saturating_sub(WINDOW)..index], &subjects[index]);
        let (terms_before, terms_after) = (all_terms(before), all_terms(&subjects[index..end]));
        let new = turn.asked.iter().filter(|term| !terms_before.contains(term));
        let is_taken_up = |term: &&Term| subjects[index + 1..end].iter().any(|later| later.terms.contains(term));
        let familiar = turn.terms.iter().filter(|term| usage[term].first_turn < index).count();
        let rarity = |term: &Term| ((end + 1) as f32 / usage[term].turns as f32).ln();
        let is_fresh = |path: &&str| !before.iter().any(|earlier| earlier.files.contains(path));
        Cohesion {
            asked: turn.asked.len(),
            new: new.clone().count(),
            taken_up: new.filter(is_taken_up).count(),
            // Drawn towards a half, because a few words prove little.
            familiarity: (familiar + 2) as f32 / (turn.terms.len() + 4) as f32,
            similarity: cosine(&terms_before, &terms_after, rarity),
            fresh_files: turn.files.iter().copied().filter(is_fresh).count() as f32 / turn.files.len().max(1) as f32,
            edits_elsewhere: before.iter().any(|earlier| !earlier.edited.is_empty())
                && !turn.edited.is_empty()
                && turn.edited.iter().all(is_fresh),
            names_new_ticket: !turn.tickets.is_empty()
                && !turn.tickets.iter().any(|ticket| known_tickets.contains(ticket)),
            sees_whole_past: index <= WINDOW,
        }
    };
    (1..subjects.len()).map(at).collect()
}

fn all_terms(subjects: &[Subject]) -> FxHashSet<Term> {
    subjects.iter().flat_map(|subject| &subject.terms).copied().collect()
}

fn cosine(one: &FxHashSet<Term>, other: &FxHashSet<Term>, weight: impl Fn(&Term) -> f32) -> f32 {
    let square = |term: &Term| weight(term).powi(2);
    let length = |terms: &FxHashSet<Term>| terms.iter().map(square).sum::<f32>().sqrt();
    one.intersection(other).map(square).sum::<f32>() / (length(one) * length(other)).max(f32::EPSILON)
}
