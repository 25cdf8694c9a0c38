//! Where one task ends and the next begins. No single sign decides, but for the user saying so.

use backstory_schemas::Time;
use backstory_schemas::event::{Mark, Via};
use backstory_schemas::text::{file_name, head};
use rustc_hash::FxHashSet;

use super::request::tickets;
use super::turns::Turn;
use crate::story::prose::pattern;
use crate::story::{Act, StepKind, is_commit, is_push};
use crate::words::{self, Term};

/// The evidence that a new task needs.
const ENOUGH: f32 = 2.0;

/// What the task so far has been about.
#[derive(Default)]
struct Subject<'a> {
    terms: FxHashSet<Term>,
    /// Of the last turn alone, which is what a follow-up refers to.
    latest_terms: FxHashSet<Term>,
    files: FxHashSet<&'a str>,
    edited: FxHashSet<&'a str>,
    tickets: Vec<String>,
}

impl<'a> Subject<'a> {
    fn add(&mut self, turn: &Turn<'a>) {
        self.latest_terms.clear();
        for step in turn.steps {
            if let StepKind::Prompt { text, .. } | StepKind::Reply { text, .. } = &step.kind {
                self.latest_terms.extend(words::topical_terms(head(text, 2500)));
            }
            self.edited.extend(step.edited());
            self.latest_terms.extend(step.edited().flat_map(|path| words::topical_terms(file_name(path))));
        }
        self.terms.extend(&self.latest_terms);
        self.files.extend(files(turn));
        self.tickets.extend(tickets(head(turn.prompt, 600)));
    }
}

fn files<'a>(turn: &Turn<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
    let acts = turn.steps.iter().flat_map(|step| step.acts());
    acts.filter_map(|act| if let Act::Read(path) | Act::Edit(path) = act { Some(&**path) } else { None })
}

pub fn group<'t, 'a>(turns: &'t [Turn<'a>]) -> Vec<&'t [Turn<'a>]> {
    let (mut tasks, mut start, mut subject) = (Vec::new(), 0, Subject::default());
    for (index, pair) in turns.windows(2).enumerate() {
        subject.add(&pair[0]);
        if evidence(&subject, &pair[0], &pair[1]) >= ENOUGH {
            tasks.push(&turns[start..=index]);
            (start, subject) = (index + 1, Subject::default());
        }
    }
    tasks.extend(Some(&turns[start..]).filter(|last| !last.is_empty()));
    tasks
}

fn share<T>(items: impl Iterator<Item = T>, is_known: impl Fn(&T) -> bool) -> Option<f32> {
    let (known, all) = items.fold((0.0, 0.0), |(known, all), item| (known + f32::from(is_known(&item)), all + 1.0));
    (all > 0.0).then(|| known / all)
}

fn evidence(subject: &Subject, previous: &Turn, turn: &Turn) -> f32 {
    let declares = pattern!(
        r"(?i-u)\b(?:new|next|another|different|separate|second) (?:task|topic|job|ticket|feature)\b|\bunrelated[:,]|\bswitching (?:topics?|gears)\b"
    );
    let hints = pattern!(
        r"(?i-u)\b(?:(?:next|another|one more|new|different|separate|other) (?:thing|one|issue|change|bug|problem|up)|next[:,]|moving on|something else|while we're (?:here|at it)|separately)|\bq:|\bone more:"
    );
    let agrees = pattern!(
        r"(?i-u)^[ \n]*(?:y|yes|yeah|yep|yup|sure|no|nope|nah|go ahead|go on|do it|do that|continue|proceed|keep going|sounds good|lgtm|agreed|both|option|[0-9a-d][.)]?$)\b"
    );
    let follows = pattern!(
        r"(?i-u)^[ \n]*(?:(?:ok|okay|so|hm+|ah|oh|uh)[,. ]+)*(?:and|but|or|why|wait|sorry|actually|still|it|it's|that|that's|what about|how about|then|maybe|i mean|i meant)\b"
    );
    let wraps_up =
        pattern!(r"(?i-u)\b(?:commit|commits|push|open a (?:draft )?pr|pr description|amend|squash|lint|ci)\b");
    let refers = pattern!(
        r"(?i-u)\b(?:it|that|those|these|them|again|instead|too|as well|also|still|you (?:just|did|added|suggested|said))\b"
    );

    let opening = head(turn.prompt, 200);
    if previous.steps.iter().any(|step| matches!(step.kind, StepKind::Mark(Mark::Cleared)))
        || declares.is_match(head(opening, 80))
    {
        return ENOUGH;
    }
    let terms = words::term_set(head(turn.prompt, 500));
    let planned_here = turn.via == Via::Plan
        && previous.steps.iter().flat_map(|step| step.acts()).any(|act| matches!(act, Act::Plan(_)));
    let is_brief = terms.len() < 3 && turn.via != Via::Command && !turn.prompt.contains("://");
    if planned_here || is_brief || (agrees.is_match(opening) && !hints.is_match(opening)) {
        return 0.0;
    }
    let short = turn.prompt.len() < 160;
    let pause = turn.started().since(previous.ended());
    let named = tickets(head(turn.prompt, 600));
    let novelty = 1.0 - share(terms.iter(), |term| subject.terms.contains(term)).unwrap_or(1.0);
    let echo = share(terms.iter(), |term| subject.latest_terms.contains(term)).unwrap_or(1.0);
    let edits = turn.steps.iter().flat_map(|step| step.edited());
    let same_edits = share(edits, |path| subject.edited.contains(path)).filter(|_| !subject.edited.is_empty());
    let same_files = share(files(turn), |path| subject.files.contains(path)).filter(|_| !subject.files.is_empty());
    let was_cut_short = previous.work().next_back().is_none_or(|step| !matches!(step.kind, StepKind::Reply { .. }));
    let made_branch =
        previous.commands().any(|command| command.contains("checkout -b") || command.contains("switch -c"));
    let signs = [
        (hints.is_match(head(opening, 100)), 1.75),
        (turn.via == Via::Command || turn.via == Via::Plan, 1.0),
        (
            !named.is_empty() && !named.iter().any(|ticket| subject.tickets.contains(ticket)),
            if subject.tickets.is_empty() { 0.5 } else { 1.5 },
        ),
        (turn.branch != previous.branch && !previous.branch.is_empty() && !made_branch, 1.0),
        (previous.commands().any(|command| is_commit(command) || is_push(command)), 0.5),
        (pause >= 3 * Time::MINUTE, 0.25),
        (pause >= 10 * Time::MINUTE, 0.5),
        (novelty >= 0.5, 0.75),
        (novelty >= 0.75, 0.5),
        (echo >= 0.6, -0.75),
        (same_edits == Some(0.0), 0.75),
        (same_edits.is_some_and(|same| same >= 0.5), -0.25),
        (same_files.is_some_and(|same| same <= 0.25), 0.5),
        (follows.is_match(opening), -1.0),
        (short && wraps_up.is_match(opening), -1.5),
        (short && refers.is_match(opening), -0.5),
        (was_cut_short && pause < 10 * Time::MINUTE, -0.75),
        (previous.last_reply().is_some_and(|reply| reply.ends_with('?')), -0.25),
    ];
    signs.iter().filter(|(seen, _)| *seen).map(|(_, weight)| weight).sum()
}
