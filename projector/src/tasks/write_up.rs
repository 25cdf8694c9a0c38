//! Cuts a story into tasks, and puts each together.

use backstory_schemas::event::Via;
use backstory_schemas::task::{Finding, FindingKind, Task};
use backstory_schemas::text::{clip, head};

use super::boundaries::{self, LOOK_BACK};
use super::plan::Plan;
use super::stored::{StoredTask, task_id};
use super::work::{self, distinct};
use super::{notes, outcome, request, status, title, topics};
use crate::story::ledger::Commit;
use crate::story::standing::{REACH, Standing};
use crate::story::{Step, StepKind, Story, Turn};

/// The tasks of a story, in order.
pub fn derive(story: &Story) -> Vec<StoredTask> {
    derive_from(story, 0)
}

/// The tasks from the step `first` on, which is 0 or the prompt that opens one of them.
pub fn derive_from(story: &Story, first: usize) -> Vec<StoredTask> {
    let context: Vec<usize> = story.turn_starts_before(first).take(LOOK_BACK).collect();
    let turns = story.turns_from(context.last().copied().unwrap_or(first));
    let write = |span: std::ops::Range<usize>| {
        let with_sequel = &turns[span.start..turns.len().min(span.end + REACH)];
        write(story, &turns[span.clone()], &Standing::new(story, with_sequel), span.start == 0)
    };
    boundaries::group(&turns, context.len()).into_iter().map(write).collect()
}

/// `standing` starts with the task's `turns`, and goes on into those that follow.
fn write(story: &Story, turns: &[Turn], standing: &Standing, opens_session: bool) -> StoredTask {
    let (first, last) = (&turns[0], &turns[turns.len() - 1]);
    let end = last.start + last.steps.len();
    let steps = &story.steps[first.start..end];
    let handed = Plan::of(&steps[0]);
    let mut stored = StoredTask {
        owner: story.session.clone(),
        opening: steps[0].id,
        wrote_plan: steps
            .iter()
            .filter(|step| step.prompt().is_none())
            .filter_map(Plan::of)
            .next_back()
            .map(Plan::hash),
        follows_plan: handed.map(Plan::hash),
        follows_session: handed.and_then(Plan::session),
        template: if opens_session { request::template(story, first) } else { None },
        task: Task {
            id: task_id(steps[0].id),
            session: story.session.clone(),
            agent: story.agent.clone(),
            branch: branch(steps).into(),
            started: first.started(),
            ended: last.ended(),
            prompt: clip(first.prompt, 2000),
            follow_ups: follow_ups(&steps[1..], standing.turns),
            intent: request::intent(turns),
            pull_requests: work::pull_requests(steps),
            ..Task::default()
        },
        ..StoredTask::default()
    };
    work::record_files(&mut stored, steps);
    let (task, checks) = (&mut stored.task, work::checks(steps));
    let has_changes = !task.files.is_empty();
    let all_undone = !has_changes && !task.undone.is_empty();
    task.status = status::of(turns, status::Facts { has_changes, all_undone, check_fails: checks.last_fails });
    task.checks = checks.known;
    task.outcome = outcome::of(turns, standing, opens_session);

    let commits: Vec<&Commit> =
        standing.ledger.commits.iter().filter(|commit| commit.stands && commit.step < steps.len()).collect();
    task.commits = commits.iter().filter_map(|commit| commit.hash.clone()).collect();
    let steps_with_opening = if opens_session { &story.steps[..end] } else { steps };
    task.title = title::of(&title::Sources {
        turns,
        standing,
        steps: steps_with_opening,
        opens_session,
        commits: &commits,
        task,
    });
    let searches = work::searches(steps);
    if !searches.is_empty() {
        task.trace
            .push(Finding { kind: FindingKind::Investigated, text: format!("Searched for {}", searches.join(", ")) });
    }
    notes::record(task, turns, standing, &commits);
    let mentions = turns.iter().flat_map(|turn| request::tickets(head(turn.prompt, 600)));
    task.tickets = distinct(mentions.chain(request::tickets(&task.branch.to_uppercase()).into_iter().take(1)), 6);
    task.tags = topics::tags(task);
    apply_summaries(task, story, turns);

    let said = steps.iter().filter_map(|step| match &step.kind {
        StepKind::Reply { text } | StepKind::Prompt { text, via: Via::Plan } => Some(head(text, 2000)),
        _ => None,
    });
    stored.terms = topics::terms(&stored.task, said);
    stored
}

/// Where it last edited or committed: the agent may make a branch after the request, and leave it after the work.
fn branch(steps: &[Step]) -> &str {
    let own = || steps.iter().rev().filter(|step| !step.delegated && !step.branch.is_empty());
    let works = |step: &&Step| step.changes().next().is_some() || step.run().is_some_and(|run| run.delivers());
    own().find(works).or_else(|| own().next()).map_or("", |step| &step.branch)
}

fn follow_ups(steps: &[Step], turns: &[Turn]) -> Vec<String> {
    let said = steps.iter().filter_map(|step| match &step.kind {
        // What was typed while the agent worked may come again to open a turn, perhaps of the next task.
        StepKind::Prompt { text, via: Via::Queued } if turns.iter().any(|turn| turn.prompt == &**text) => None,
        StepKind::Prompt { text, via } if *via != Via::Plan => Some(request::as_line(text, 200)),
        _ => None,
    });
    let mut said =
        distinct(said.filter(|text| text.len() >= 20 && *text != request::as_line(turns[0].prompt, 200)), usize::MAX);
    // Of many, the first tell what was wanted and the last how it ended.
    if said.len() > 12 {
        said.drain(6..said.len() - 6);
    }
    said
}

/// An LLM's write-up is kept when a boundary moves: it goes to whichever task now holds the prompt that opened its own,
/// as long as it saw that task's end.
fn apply_summaries(task: &mut Task, story: &Story, turns: &[Turn]) {
    if story.summaries.is_empty() {
        return;
    }
    let latest = |turn: &Turn| story.summaries.iter().rfind(|summarized| summarized.task == task_id(turn.steps[0].id));
    let found: Vec<_> = turns.iter().filter_map(latest).collect();
    let Some(last) = found.last().filter(|last| last.through >= task.ended) else { return };
    task.intent = found[0].summary.intent.clone();
    task.trace = found.iter().flat_map(|summarized| summarized.summary.trace.clone()).collect();
    task.decisions = found.iter().flat_map(|summarized| summarized.summary.decisions.clone()).collect();
    (task.status, task.summarized) = (last.summary.status, true);
}
