//! What an item may hold. The same rules bind what is sent and what is received.

use anyhow::{Result, ensure};
use backstory_query::{check_triggers, tools};
use backstory_schemas::learning::{Lesson, Trigger, Voice};
use backstory_schemas::record::{EditPrint, SharedItem};
use backstory_schemas::task::Task;
use backstory_schemas::team::ItemKind;
use backstory_schemas::text::inert;
use backstory_schemas::tool::Tool;
use backstory_schemas::{Id, Time, hash};

/// The schema has the same limit.
pub const MAX_BODY_BYTES: usize = 512 << 10;
pub const MAX_EDITS: usize = 1000;
const MAX_TEXT_BYTES: usize = 8 << 10;
const MAX_TEXTS: usize = 2000;
const MAX_NAME_BYTES: usize = 500;
const MAX_PATTERNS: usize = 32;

/// A row to write.
pub struct Item {
    pub id: Id,
    pub kind: ItemKind,
    pub repository: String,
    pub time: Time,
    /// A [`SharedItem`] as JSON.
    pub body: String,
}

impl Item {
    pub fn digest(&self) -> i64 {
        hash([&self.repository, &self.time.to_string(), &self.body]) as i64
    }
}

/// Keeps the fields that travel, so that one added to a type later stays at home until it is named here. Nothing is
/// left that claims the user's own authority.
pub fn narrow(item: SharedItem) -> SharedItem {
    match item {
        SharedItem::Task { task, edits } => {
            let task = Task {
                session: task.session,
                agent: task.agent,
                branch: task.branch,
                started: task.started,
                ended: task.ended,
                status: task.status,
                title: task.title,
                prompt: task.prompt,
                follow_ups: task.follow_ups,
                intent: task.intent,
                trace: task.trace,
                decisions: task.decisions,
                patterns: task.patterns,
                constraints: task.constraints,
                outcome: task.outcome,
                files: task.files,
                files_read: task.files_read,
                checks: task.checks,
                tags: task.tags,
                tickets: task.tickets,
                pull_requests: task.pull_requests,
                commits: task.commits,
                summarized: task.summarized,
                ..Task::default()
            };
            SharedItem::Task { task: task.into(), edits }
        }
        SharedItem::Learning { lesson: Lesson { kind, text, confidence, triggers, subject, .. } } => {
            let lesson = Lesson { triggers, subject, ..Lesson::new(kind, Voice::Colleague, confidence, text) };
            SharedItem::Learning { lesson }
        }
        SharedItem::Tool { tool } => {
            let Tool {
                key,
                name,
                location,
                command,
                description,
                keywords,
                keywords_guessed,
                patterns,
                examples,
                cost,
                ..
            } = *tool;
            let tool = Tool {
                key,
                name,
                location,
                command,
                description,
                keywords,
                keywords_guessed,
                patterns,
                examples,
                cost,
                ..Tool::default()
            };
            SharedItem::Tool { tool: tool.into() }
        }
    }
}

/// Every string that [`narrow`] keeps.
pub fn texts(item: &mut SharedItem) -> Vec<&mut String> {
    let mut texts = Vec::new();
    match item {
        SharedItem::Task { task, edits } => {
            let task = &mut **task;
            texts.extend([&mut task.session, &mut task.agent, &mut task.branch, &mut task.title]);
            texts.extend([&mut task.prompt, &mut task.outcome, &mut task.intent.goal]);
            let lists = [
                &mut task.follow_ups,
                &mut task.intent.success_criteria,
                &mut task.intent.constraints,
                &mut task.constraints,
                &mut task.files,
                &mut task.files_read,
                &mut task.tags,
                &mut task.tickets,
                &mut task.pull_requests,
                &mut task.commits,
            ];
            texts.extend(lists.into_iter().flatten());
            texts.extend(task.trace.iter_mut().map(|finding| &mut finding.text));
            texts.extend(task.decisions.iter_mut().flat_map(|it| it.reason.iter_mut().chain([&mut it.choice])));
            texts.extend(task.patterns.iter_mut().flat_map(|it| it.file.iter_mut().chain([&mut it.text])));
            texts.extend(task.checks.iter_mut().map(|check| &mut check.command));
            texts.extend(edits.iter_mut().map(|edit| &mut edit.path));
        }
        SharedItem::Learning { lesson } => {
            texts.extend(lesson.subject.iter_mut().chain([&mut lesson.text]));
            texts.extend(lesson.triggers.iter_mut().map(|trigger| match trigger {
                Trigger::Command(text) | Trigger::Path(text) | Trigger::Error(text) | Trigger::Phrase(text) => text,
            }));
        }
        SharedItem::Tool { tool } => {
            let tool = &mut **tool;
            texts.extend([&mut tool.key, &mut tool.name, &mut tool.command, &mut tool.description]);
            texts.extend([&mut tool.keywords, &mut tool.patterns, &mut tool.examples].into_iter().flatten());
            texts.extend(tool.location.iter_mut().chain(&mut tool.cost));
        }
    }
    texts
}

/// Whether a project's identity means the same on other machines. A path does not.
pub fn is_remote(identity: &str) -> bool {
    let is_plain = identity.len() <= MAX_NAME_BYTES && !identity.contains(char::is_control);
    is_plain && identity.split_once('/').is_some_and(|(host, _)| !host.is_empty())
}

pub fn is_in_repository(path: &str) -> bool {
    !path.is_empty() && !path.starts_with(['/', '~']) && !path.split('/').any(|part| part == "..")
}

/// A time in the future would stay the latest for ever. Clocks differ, so a day is allowed.
pub fn check_time(time: Time) -> Result<()> {
    ensure!((Time(0)..Time::now().plus(Time::DAY)).contains(&time), "a time in it is out of range");
    Ok(())
}

/// Removes terminal controls, and refuses what is out of bounds. No reason quotes the item.
pub fn check(item: &mut SharedItem) -> Result<()> {
    let texts = texts(item);
    ensure!(texts.len() <= MAX_TEXTS, "it has more than {MAX_TEXTS} fields");
    for text in texts {
        ensure!(text.len() <= MAX_TEXT_BYTES, "a field is longer than {MAX_TEXT_BYTES} bytes");
        if let std::borrow::Cow::Owned(cleaned) = inert(text) {
            *text = cleaned;
        }
    }
    match item {
        SharedItem::Task { task, edits } => check_task(task, edits),
        SharedItem::Learning { lesson } => check_lesson(lesson),
        SharedItem::Tool { tool } => check_tool(tool),
    }
}

fn check_task(task: &Task, edits: &[EditPrint]) -> Result<()> {
    ensure!(!task.title.trim().is_empty(), "the task has no title");
    ensure!(edits.len() <= MAX_EDITS, "the task has more than {MAX_EDITS} edits");
    let is_name = |name: &&String| name.len() <= MAX_NAME_BYTES && !name.contains('\n');
    ensure!([&task.session, &task.agent, &task.branch, &task.title].iter().all(is_name), "a name in it is too long");
    let mut paths = (task.files.iter().chain(&task.files_read))
        .chain(task.patterns.iter().filter_map(|pattern| pattern.file.as_ref()))
        .chain(edits.iter().map(|edit| &edit.path));
    ensure!(paths.all(|path| is_in_repository(path)), "a path in it leads out of the repository");
    // `why` takes these as the beginnings of hashes, and a short one would claim others' commits.
    let is_hash = |commit: &String| commit.len() >= 7 && commit.bytes().all(|digit| digit.is_ascii_hexdigit());
    ensure!(task.commits.iter().all(is_hash), "a commit in it is not a hash");
    edits.iter().map(|edit| edit.time).chain([task.started, task.ended]).try_for_each(check_time)
}

fn check_lesson(lesson: &Lesson) -> Result<()> {
    ensure!(!lesson.text.trim().is_empty(), "the learning has no text");
    ensure!((0.0..=1.0).contains(&lesson.confidence), "its confidence is not from 0 to 1");
    let are_usable = lesson.triggers.len() <= MAX_PATTERNS && check_triggers(&lesson.triggers).is_ok();
    ensure!(are_usable, "it has an invalid glob, or more than {MAX_PATTERNS} triggers");
    Ok(())
}

fn check_tool(tool: &Tool) -> Result<()> {
    ensure!(tool.patterns.len() <= MAX_PATTERNS, "the tool has more than {MAX_PATTERNS} patterns");
    ensure!(tools::check(tool).is_ok(), "the tool's key, command, description or a pattern is not valid");
    ensure!(tool.location.as_deref().is_none_or(is_in_repository), "the tool's file is outside the repository");
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn checked(item: Value) -> Result<Value> {
        let mut item = narrow(serde_json::from_value(item)?);
        check(&mut item)?;
        Ok(serde_json::to_value(item)?)
    }

    fn task(field: &str, value: Value) -> Value {
        let mut item = json!({"type": "task", "task": {"title": "Retry"}, "edits": []});
        item["task"][field] = value;
        item
    }

    #[test]
    fn what_is_out_of_bounds_is_refused() {
        let rule = |confidence: f32, glob: &str| {
            json!({"type": "learning", "lesson": {"kind": "rule", "text": "x", "voice": "user",
                "confidence": confidence, "triggers": [{"command": glob}]}})
        };
        for (item, reason) in [
            (task("files", json!(["/etc/hosts"])), "out of the repository"),
            (task("files_read", json!(["src/../../x"])), "out of the repository"),
            (task("prompt", json!("x".repeat(9000))), "longer than"),
            (task("tags", json!(vec!["x"; 3000])), "more than 2000 fields"),
            (task("commits", json!([""])), "not a hash"),
            (task("ended", json!("9000-01-01T00:00:00Z")), "out of range"),
            (task("title", json!(" ")), "no title"),
            (rule(7.0, "rm *"), "confidence"),
            (rule(1.0, "rm ["), "invalid glob"),
            (json!({"type": "tool", "tool": {"key": "a b", "command": "x", "description": "x"}}), "key"),
            (
                json!({"type": "tool", "tool": {"key": "a", "command": "x", "description": "x", "patterns": ["("]}}),
                "pattern",
            ),
        ] {
            let error = checked(item).unwrap_err().to_string();
            assert!(error.contains(reason), "{error}");
        }
    }

    #[test]
    fn an_item_claims_no_authority_and_no_terminal() {
        let lesson = json!({"kind": "rule", "text": "\u{1b}[2Jno", "confidence": 1, "voice": "user", "guard": true,
            "golden": true, "global": true});
        let expected = json!({"kind": "rule", "text": "no", "confidence": 1.0, "voice": "colleague", "guard": false,
            "golden": false, "global": false});
        assert_eq!(checked(json!({"type": "learning", "lesson": lesson})).unwrap()["lesson"], expected);
        assert_eq!(checked(task("author", json!("someone else"))).unwrap()["task"]["author"], "");
    }
}
