//! A task's decisions and findings. Each is a quotation, and is kept only if the work that it speaks of stood.

use backstory_schemas::event::Via;
use backstory_schemas::task::{Decision, DecisionSource, Finding, FindingKind, Pattern, Task};
use backstory_schemas::text::{file_name, line};
use lazy_regex::{regex_captures, regex_is_match};

use super::plan::Plan;
use crate::cues::Cue;
use crate::story::ledger::Commit;
use crate::story::prose::all_sentences;
use crate::story::standing::Standing;
use crate::story::{Act, Step, StepKind, Turn, quotes};
use crate::words;

const MAX_DECISIONS: usize = 5;
const MAX_OF_A_KIND: usize = 2;
const MAX_CHARACTERS: usize = 300;

/// `standing` starts with the task's `turns`.
pub fn record(task: &mut Task, turns: &[Turn], standing: &Standing, commits: &[&Commit]) {
    let (mut decisions, mut causes, mut rejected, mut precedents, mut limits) =
        (vec![], vec![], vec![], vec![], vec![]);
    let last_edited = turns.iter().rposition(Turn::has_edits);
    for (index, turn) in turns.iter().enumerate() {
        let span = standing.span(index);
        let is_current = |text: &str, position: usize| !standing.outdates(text, span.start + position);
        let made = commits.iter().filter(|commit| span.contains(&commit.step));
        let made = made.filter(|commit| standing.commit_stood(commit.step) && !standing.is_disputed(index));
        let explained = made.filter_map(|commit| Some((explained(commit)?, commit.step - span.start)));
        decisions.extend(
            explained.filter(|(decision, at)| is_current(&decision.sentence(), *at)).map(|(decision, _)| decision),
        );
        if !turn.has_edits() || !standing.stood(index) {
            continue;
        }
        // The user may change course in any later words, so only what they settled last is taken as settled.
        let last_word = turn
            .steps
            .iter()
            .rposition(|step| matches!(step.kind, StepKind::Prompt { via: Via::Refusal | Via::Queued, .. }));
        for (position, step) in turn.steps.iter().enumerate().skip(last_word.unwrap_or(0)) {
            let planned = Plan::of(step).filter(|plan| plan.approved).map(planned).unwrap_or_default();
            let settled = planned.into_iter().chain(answered(step, &turn.steps[..position]));
            let reworked = last_edited > Some(index) && standing.was_reworked(index);
            decisions
                .extend(settled.filter(|decision| !reworked && is_current(&decision.sentence(), turn.steps.len())));
        }
        let Some(reply) = turn.closing_reply().and_then(Step::reply) else { continue };
        let quoted = |cue| quotes::with_cue(reply, cue).into_iter().filter(|text| is_current(text, turn.steps.len()));
        let decision = |choice| Decision { choice, reason: None, source: Some(DecisionSource::Reply) };
        // What was left alone is often what the next turn takes up.
        decisions.extend(quoted(Cue::Choice).filter(|_| last_edited == Some(index)).map(decision));
        causes.extend(quoted(Cue::Cause));
        rejected.extend(quoted(Cue::Rejection));
        precedents.extend(quoted(Cue::Precedent));
        limits.extend(quoted(Cue::Limit));
    }
    // An inquiry changes nothing, and what it found stands in its last reply.
    if last_edited.is_none()
        && !standing.is_disputed(turns.len() - 1)
        && let Some(reply) = turns[turns.len() - 1].closing_reply().and_then(Step::reply)
    {
        causes.extend(quotes::with_cue(reply, Cue::Cause));
    }
    task.decisions = latest(decisions, MAX_DECISIONS, Decision::sentence);
    let findings =
        |kind, texts| latest(texts, MAX_OF_A_KIND, String::clone).into_iter().map(move |text| Finding { kind, text });
    task.trace.extend(findings(FindingKind::Found, causes).chain(findings(FindingKind::Rejected, rejected)));
    task.constraints = latest(limits, MAX_OF_A_KIND, String::clone);
    let files = || task.files_read.iter().chain(&task.files);
    task.patterns =
        latest(precedents, MAX_OF_A_KIND, String::clone).into_iter().map(|text| followed(text, files())).collect();
}

/// The last `limit` items that do not say the same, in their order.
fn latest<T>(items: Vec<T>, limit: usize, text: impl Fn(&T) -> String) -> Vec<T> {
    let mut kept: Vec<(T, Vec<words::Term>)> = Vec::new();
    for item in items.into_iter().rev() {
        let terms = words::term_set(&text(&item));
        let repeats =
            |(_, other): &(T, Vec<_>)| words::coverage(&terms, other).max(words::coverage(other, &terms)) >= 0.6;
        if kept.len() < limit && !kept.iter().any(repeats) {
            kept.push((item, terms));
        }
    }
    kept.into_iter().rev().map(|(item, _)| item).collect()
}

/// A commit whose message goes on, in prose, to say why.
fn explained(commit: &Commit) -> Option<Decision> {
    let mut paragraphs = commit.message.split("\n\n");
    let (subject, body) = (paragraphs.next()?, paragraphs.next()?);
    let is_list_or_trailer = regex_is_match!(r"(?m)^\s*[-*] |\A[A-Z][A-Za-z]+(?:-[A-Za-z]+)+: |Generated with", body);
    let mut reason = String::new();
    for sentence in all_sentences(&line(body, usize::MAX)) {
        if !reason.is_empty() && reason.len() + sentence.len() > MAX_CHARACTERS {
            break;
        }
        reason.extend([&sentence, " "]);
    }
    (!is_list_or_trailer && reason.len() > 30).then(|| Decision {
        choice: line(subject, 100),
        reason: Some(line(&reason, MAX_CHARACTERS)),
        source: Some(DecisionSource::Commit),
    })
}

fn planned(plan: Plan) -> Vec<Decision> {
    let items = plan.section(Cue::DecisionsHeading).into_iter().filter(|item| quotes::stands_alone(item));
    let decision = |item: String| Decision {
        choice: line(&item, MAX_CHARACTERS),
        reason: None,
        source: Some(DecisionSource::Plan),
    };
    items.take(3).map(decision).collect()
}

/// The option that the user picked, after its question. Of several questions at once, nothing tells which an answer is to.
fn answered(step: &Step, before: &[Step]) -> Option<Decision> {
    let StepKind::Prompt { text: answer, via: Via::Answer } = &step.kind else { return None };
    let mut acts = before.iter().rev().flat_map(Step::acts);
    let asked = acts.find_map(|act| if let Act::Ask(asked) = act { Some(asked) } else { None })?;
    let mut questions = asked.lines().filter(|line| line.contains('?'));
    let question = questions.next().filter(|_| questions.next().is_none())?;
    let choice = format!("{} → {}", line(question, 200), line(answer, 100));
    // "Go on now" answers a question about the session, and settles nothing of the work.
    let is_particular = words::term_set(answer).iter().any(|term| !words::is_everyday(*term));
    (is_particular && asked.lines().any(|option| option == &**answer)).then_some(Decision {
        choice,
        reason: None,
        source: Some(DecisionSource::User),
    })
}

fn followed<'a>(text: String, mut files: impl Iterator<Item = &'a String>) -> Pattern {
    let file = files.find(|path| text.contains(file_name(path))).cloned();
    let number = regex_captures!(r"(?-u)\.\w+:([0-9]{1,6})", &text).and_then(|(_, number)| number.parse().ok());
    Pattern { line: number.filter(|_| file.is_some()), file, text }
}
