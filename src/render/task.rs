use backstory_ingest::speaker;
use backstory_schemas::task::{Decision, DecisionSource, Provenance, Task, TaskStatus};
use backstory_schemas::text::{count, file_name, line};

use super::{BAD, BOLD, DIM, GOOD, ID, dollars, number, paint};

fn status(task: &Task) -> String {
    paint(if task.status == TaskStatus::Complete { GOOD } else { BAD }, task.status)
}

fn files(task: &Task, most: usize) -> String {
    let labels: Vec<String> = task.files.iter().take(most).map(|file| task.file_label(file)).collect();
    let more = if task.files.len() > most { format!(" and {} more", task.files.len() - most) } else { String::new() };
    line(&(labels.join(", ") + &more), usize::MAX)
}

/// What became of its changes, if anything is known.
fn held(task: &Task) -> Option<String> {
    task.held.as_ref().map(|held| line(&held.to_string(), usize::MAX)).filter(|phrase| !phrase.is_empty())
}

/// A task in a list.
pub fn task_lines(task: &Task) -> String {
    let by = if task.shared { format!("by {}", task.author) } else { String::new() };
    let about = line(&format!("{} {} {} {by}", task.ended.minute(), file_name(&task.project), task.branch), 120);
    let mut text =
        format!("{}  {}  {}\n  {}\n", paint(ID, task.id), status(task), paint(DIM, about), paint(BOLD, &task.title));
    if !task.outcome.is_empty() {
        text += &format!("  \"{}\"\n", line(&task.outcome, 160));
    }
    let style = if task.held.as_ref().is_some_and(|held| held.is_reversed()) { BAD } else { DIM };
    let outside =
        (!task.outside.is_empty()).then(|| format!("{} outside the project", count(task.outside.len(), "file")));
    let changed = [(!task.files.is_empty()).then(|| files(task, 3)), outside].into_iter().flatten();
    let parts: Vec<String> =
        changed.map(|part| paint(DIM, part)).chain(held(task).map(|held| paint(style, held))).collect();
    if !parts.is_empty() {
        text += &format!("  {}\n", parts.join(" · "));
    }
    text
}

/// With what it is quoted from.
fn decision(decision: &Decision) -> String {
    let source = match decision.source {
        None => return decision.sentence(),
        Some(DecisionSource::User) => "the user chose",
        Some(DecisionSource::Plan) => "approved plan",
        Some(DecisionSource::Commit) => "commit",
        Some(DecisionSource::Reply) => "the agent said",
    };
    format!("{source}: \"{}\"", decision.sentence())
}

/// The headings of a task's notes, each with its items.
fn sections(task: &Task) -> Vec<(&'static str, Vec<String>)> {
    let one = |text: String| Vec::from_iter((!text.is_empty()).then_some(text));
    // Unless a plan or an LLM gave it, the goal is the request's own opening.
    let is_repeat = !task.summarized && !task.prompt.contains("\n#");
    let place = |pattern: &backstory_schemas::task::Pattern| match (&pattern.file, pattern.line) {
        (Some(file), Some(line)) => format!("{} ({file}:{line})", pattern.text),
        (Some(file), None) => format!("{} ({file})", pattern.text),
        _ => pattern.text.clone(),
    };
    let (request, mut criteria) = (line(&speaker::readable(&task.prompt), 500), task.intent.success_criteria.clone());
    criteria.retain(|criterion| !request.contains(criterion.trim_end_matches('.')));
    let mut sections = vec![
        ("Request", one(request)),
        ("Goal", one(if is_repeat { String::new() } else { task.intent.goal.clone() })),
        ("Done when", criteria),
        ("Asked to keep to", task.intent.constraints.clone()),
        ("Then asked", task.follow_ups.clone()),
        ("Trace", task.trace.iter().map(|finding| format!("{}: {}", finding.kind, finding.text)).collect()),
        ("Decisions", task.decisions.iter().map(decision).collect()),
        ("Patterns followed", task.patterns.iter().map(place).collect()),
        ("Constraints found", task.constraints.clone()),
        ("Outcome", one(if task.outcome.is_empty() { String::new() } else { format!("\"{}\"", task.outcome) })),
        ("Changed", one(files(task, 30))),
        ("Changed outside the project", one(line(&task.outside.join(", "), 400))),
        ("Changed and put back", one(line(&task.undone.join(", "), 400))),
        ("Its changes", held(task).into_iter().collect()),
        ("Read", one(line(&task.files_read.join(", "), 400))),
        (
            "Checked",
            task.checks
                .iter()
                .map(|check| format!("{} ({})", check.command, if check.passed { "passed" } else { "failed" }))
                .collect(),
        ),
        ("Links", one([&task.tickets[..], &task.pull_requests, &task.commits].concat().join(", "))),
    ];
    sections.retain(|(_, items)| !items.is_empty());
    sections
}

pub fn task(task: &Task) -> String {
    let place = format!("{} {} {} {}", task.project, task.branch, task.agent, task.author);
    let spent = format!("{} tokens, cost {}", number(task.tokens.total()), dollars(task.cost));
    let about = format!(
        "{}\n{} to {}, {spent}\nsession {}",
        line(&place, 300),
        task.started.minute(),
        task.ended.minute(),
        task.session
    );
    let mut text = format!(
        "{}\n{}  {}  {}\n{}\n",
        paint(BOLD, &task.title),
        paint(ID, task.id),
        status(task),
        paint(DIM, task.tags.join(" ")),
        paint(DIM, about)
    );
    text.extend(task.parent.map(|parent| format!("{} {}\n", paint(DIM, "carries on"), paint(ID, parent))));
    for (heading, items) in sections(task) {
        text += &match &items[..] {
            [item] => format!("\n{} {}", paint(BOLD, format!("{heading}:")), line(item, usize::MAX)),
            _ => items.iter().fold(format!("\n{}", paint(BOLD, format!("{heading}:"))), |list, item| {
                format!("{list}\n  - {}", line(item, usize::MAX))
            }),
        };
    }
    text + "\n\n"
}

/// Markdown to paste into a new session. The last task is the one to carry on.
pub fn handoff(tasks: &[Task]) -> String {
    let Some((last, earlier)) = tasks.split_last() else { return "This session has no task to hand over.".into() };
    let mut text = format!("# Handoff: {}\n\n", line(&last.title, 200));
    text += &line(
        &format!(
            "This work in {} on branch {:?} was {} on {}.",
            last.project,
            last.branch,
            last.status,
            last.ended.day()
        ),
        600,
    );
    text += &format!(" `backstory show {} --conversation` has all of it.\n", last.id);
    for (heading, items) in sections(last) {
        text += &items
            .iter()
            .fold(format!("\n## {heading}\n"), |list, item| format!("{list}- {}\n", line(item, usize::MAX)));
    }
    if !earlier.is_empty() {
        text += &format!("\n## Before that: {}\n", count(earlier.len(), "task"));
        text.extend(earlier.iter().map(|task| {
            let held = held(task).map(|held| format!("; {held}")).unwrap_or_default();
            format!("- {} ({}, {}{held})\n", line(&task.title, 200), task.status, task.id)
        }));
    }
    text
}

pub fn provenance(found: &[Provenance]) -> String {
    let mut text = String::new();
    for (rank, link) in found.iter().enumerate() {
        let commit = link.commit.iter().map(|hash| format!(" (commit {hash:.10})")).collect::<String>();
        text += &format!(
            "{}  {} {}{commit}\n",
            task_lines(&link.details),
            paint(BOLD, format!("{}:", link.certainty)),
            line(&link.evidence, 400)
        );
        if rank == 0 {
            text += &format!("  {} {}\n", paint(DIM, "Asked:"), line(&link.request, 700));
            text.extend(
                link.reasoning.iter().map(|said| format!("  {} \"{}\"\n", paint(DIM, "Said of it:"), line(said, 700))),
            );
            text.extend(link.edit.map(|edit| format!("  {} backstory show {edit}\n", paint(DIM, "The edit:"))));
        }
        text.push('\n');
    }
    text
}
