//! How far the turns on either side of a prompt share words, files and tickets.

use backstory_schemas::text::{file_name, head};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::story::standing::REACH;
use crate::story::{Act, Turn};
use crate::tasks::request::tickets;
use crate::words::{self, Term};

/// The turns compared on each side. Nothing later counts, so a boundary stays put as its session grows.
const WINDOW: usize = REACH;
/// The turns before a prompt that tell whether its words are familiar. Nothing earlier counts, so a boundary late in a
/// long session costs no more than an early one.
pub const LOOK_BACK: usize = 16;

/// What one turn is about.
struct Subject<'a> {
    asked: Vec<Term>,
    /// Of the prompt, the replies and the names of the edited files.
    terms: FxHashSet<Term>,
    files: FxHashSet<&'a str>,
    edited: FxHashSet<&'a str>,
    tickets: Vec<String>,
    delivers: bool,
}

impl<'a> Subject<'a> {
    fn of(turn: &Turn<'a>) -> Self {
        let (mut terms, mut files, mut edited) = (FxHashSet::default(), FxHashSet::default(), FxHashSet::default());
        for step in turn.steps {
            if let Some(text) = step.prompt().or(step.reply()) {
                terms.extend(words::topical_terms(head(text, 2500)));
            }
            for act in step.acts() {
                if let Act::Read(path) = act {
                    files.insert(&**path);
                }
            }
            edited.extend(step.edited());
        }
        files.extend(&edited);
        terms.extend(edited.iter().flat_map(|path| words::topical_terms(file_name(path))));
        let (asked, tickets) = (words::term_set(head(turn.prompt, 500)), tickets(head(turn.prompt, 600)));
        Self { asked, terms, files, edited, tickets, delivers: turn.runs().any(|run| run.delivers()) }
    }
}

pub struct Cohesion {
    /// How many terms the prompt has.
    pub asked: usize,
    /// Those of them that the turns just before did not use.
    pub new: usize,
    /// Those of the new ones that the turns just after go on using.
    pub taken_up: usize,
    /// The share of the turn's terms that one of the [`LOOK_BACK`] turns before it used.
    pub familiarity: f32,
    /// The cosine of the terms before and after, weighted by their rarity among those turns.
    pub similarity: f32,
    /// The share of the turn's files that the turns just before did not touch.
    pub fresh_files: f32,
    /// There were edits just before, and the turn edits only files that were not touched then.
    pub edits_elsewhere: bool,
    pub names_new_ticket: bool,
    /// The share of the files that the turns from here on edit which the turns looked back on edited too.
    pub same_edits: f32,
    /// The turns from here on edit a file that none of those edited.
    pub edits_new_file: bool,
    /// Edits before it were not committed or pushed yet.
    pub work_is_open: bool,
    /// The share of the prompt's terms that none of the turns looked back on used.
    pub unheard: f32,
}

/// The cohesion at each turn from the one with the index `first` on, which is not 0.
pub fn measure(turns: &[Turn], first: usize) -> Vec<Cohesion> {
    let subjects: Vec<Subject> = turns.iter().map(Subject::of).collect();
    // In how many of the turns looked back on each term stands.
    let mut past = FxHashMap::<Term, u32>::default();
    for term in
        subjects.iter().take(first - 1).skip((first - 1).saturating_sub(LOOK_BACK)).flat_map(|subject| &subject.terms)
    {
        *past.entry(*term).or_default() += 1;
    }
    let at = |index: usize| {
        subjects[index - 1].terms.iter().for_each(|term| *past.entry(*term).or_default() += 1);
        if let Some(leaving) = index.checked_sub(LOOK_BACK + 1) {
            subjects[leaving].terms.iter().for_each(|term| *past.entry(*term).or_default() -= 1);
        }
        let turns_with = |term: &Term| past.get(term).copied().unwrap_or(0);
        let (earlier, after) =
            (&subjects[index.saturating_sub(LOOK_BACK)..index], &subjects[index..subjects.len().min(index + WINDOW)]);
        let (before, turn) = (&earlier[earlier.len().saturating_sub(WINDOW)..], &after[0]);
        let (terms_before, terms_after) = (all_terms(before), all_terms(after));
        let new = turn.asked.iter().filter(|term| !terms_before.contains(term));
        let is_taken_up = |term: &&Term| after[1..].iter().any(|later| later.terms.contains(term));
        let familiar = turn.terms.iter().filter(|term| turns_with(term) > 0).count();
        let rarity = |term: &Term| {
            let holders = turns_with(term) as usize + after.iter().filter(|later| later.terms.contains(term)).count();
            ((earlier.len() + after.len() + 1) as f32 / holders as f32).ln()
        };
        let is_fresh = |path: &&str| !before.iter().any(|earlier| earlier.files.contains(path));
        let edited_next: FxHashSet<&str> = after.iter().take(2).flat_map(|later| &later.edited).copied().collect();
        let edited_again =
            edited_next.iter().filter(|path| earlier.iter().any(|subject| subject.edited.contains(*path))).count();
        let latest_work = earlier.iter().rfind(|subject| subject.delivers || !subject.edited.is_empty());
        Cohesion {
            same_edits: edited_again as f32 / edited_next.len().max(1) as f32,
            edits_new_file: edited_again < edited_next.len(),
            work_is_open: latest_work.is_some_and(|subject| !subject.delivers),
            unheard: turn.asked.iter().filter(|term| turns_with(term) == 0).count() as f32
                / (turn.asked.len() + 2) as f32,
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
                && !turn.tickets.iter().any(|ticket| earlier.iter().any(|subject| subject.tickets.contains(ticket))),
        }
    };
    (first..subjects.len()).map(at).collect()
}

fn all_terms(subjects: &[Subject]) -> FxHashSet<Term> {
    subjects.iter().flat_map(|subject| &subject.terms).copied().collect()
}

fn cosine(one: &FxHashSet<Term>, other: &FxHashSet<Term>, weight: impl Fn(&Term) -> f32) -> f32 {
    let square = |term: &Term| weight(term).powi(2);
    let length = |terms: &FxHashSet<Term>| terms.iter().map(square).sum::<f32>().sqrt();
    one.intersection(other).map(square).sum::<f32>() / (length(one) * length(other)).max(f32::EPSILON)
}
