//! What users and agents store: learnings, tools and corrections of projects. Each becomes an action in the log.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use backstory_ingest::sources;
use backstory_query::check_triggers;
use backstory_schemas::Id;
use backstory_schemas::learning::{
    Analysis, Analyze, Curate, Curation, Extraction, Learning, Lesson, Remember, Trigger, Voice,
};
use backstory_schemas::record::Action;
use backstory_schemas::search::{MergeProjects, Project};
use backstory_schemas::tool::{ChangeTools, ToolChange, ToolReport};
use parking_lot::Mutex;

use super::llm;
use super::writer::Writer;

const MAX_LEARNING_CHARACTERS: usize = 2000;

fn check_text(text: &str) -> Result<()> {
    ensure!(!text.trim().is_empty(), "there is nothing to remember: give the text");
    ensure!(
        text.chars().count() <= MAX_LEARNING_CHARACTERS,
        "a learning is at most {MAX_LEARNING_CHARACTERS} characters: split or shorten it"
    );
    Ok(())
}

fn can_guard(triggers: &[Trigger]) -> Result<()> {
    let matches_calls = triggers.iter().any(|trigger| matches!(trigger, Trigger::Command(_) | Trigger::Path(_)));
    ensure!(matches_calls, "a guard needs to know what to deny: add --command GLOB or --path GLOB");
    Ok(())
}

/// Returns the ids of the statements.
fn store_lessons(writer: &Writer, cwd: &str, lessons: &[Lesson]) -> Result<Vec<Id>> {
    let is_excluded = writer.settings().policy.excludes(cwd);
    let (mut runs, mut ids) = (Vec::from_iter(writer.location(cwd)?), Vec::new());
    for lesson in lessons {
        ensure!(lesson.global || !is_excluded, "{cwd} is in privacy.exclude, so nothing of it is stored");
        let run = writer.action("", if lesson.global { "" } else { cwd }, &Action::Learned(lesson.clone()))?;
        ids.extend(run.rows.iter().map(|row| sources::event_id(row.key, 0)));
        runs.push(run);
    }
    writer.append(runs)?;
    Ok(ids)
}

pub fn remember(writer: &Writer, Remember { cwd, mut lesson }: Remember) -> Result<Learning> {
    check_text(&lesson.text)?;
    check_triggers(&lesson.triggers)?;
    ensure!((0.0..=1.0).contains(&lesson.confidence), "confidence must be from 0 to 1");
    if lesson.guard {
        can_guard(&lesson.triggers)?;
    }
    let by_user = lesson.voice == Voice::User;
    (lesson.golden, lesson.guard, lesson.text) =
        (lesson.golden && by_user, lesson.guard && by_user, lesson.text.trim().into());
    let ids = store_lessons(writer, &cwd, &[lesson])?;
    ids.first()
        .and_then(|id| writer.memory().learning(*id))
        .context("the learning was not stored: run `backstory doctor`")
}

pub fn curate(writer: &Writer, Curate { id, change }: Curate) -> Result<Learning> {
    let find = || {
        writer
            .memory()
            .learning(id)
            .with_context(|| format!("there is no learning {id}: `backstory learnings` lists them"))
    };
    let learning = find()?;
    match &change {
        Curation::Edit(text) => check_text(text)?,
        Curation::Guard(triggers) if triggers.is_empty() => can_guard(&learning.lesson.triggers)?,
        Curation::Guard(triggers) => check_triggers(triggers)?,
        _ => {}
    }
    writer.append(vec![writer.action("", "", &Action::Curated { id, change })?])?;
    find()
}

pub fn analyze(writer: &Writer, analyze: &Analyze) -> Result<Analysis> {
    let settings = writer.settings();
    let (mode, response) =
        (analyze.mode.unwrap_or(settings.config.learnings.mode), analyze.agent_response.as_deref().unwrap_or(""));
    let mut lessons =
        if mode == Extraction::Llm { Vec::new() } else { settings.rules.analyze(&analyze.user_message, response) };
    if mode != Extraction::Heuristic {
        match llm::analyze(writer, analyze) {
            Ok(found) => lessons.extend(found),
            Err(error) if mode == Extraction::Llm => return Err(error),
            Err(error) => tracing::warn!("the LLM gave no learnings: {error:#}"),
        }
    }
    // It is the agent that says what the user said.
    lessons = lessons
        .into_iter()
        .map(|lesson| Lesson {
            voice: Voice::Agent,
            text: settings.policy.redactor.text(&lesson.text).into(),
            ..lesson
        })
        .collect();
    let stored =
        if analyze.store && !lessons.is_empty() { store_lessons(writer, &analyze.cwd, &lessons)?.len() } else { 0 };
    let (episodes, facts) = lessons.into_iter().partition(|lesson| lesson.kind.is_episode());
    Ok(Analysis { facts, episodes, stored })
}

pub fn change_tools(writer: &Writer, request: ChangeTools) -> Result<Vec<ToolReport>> {
    // Two requests at once must not both find a key free.
    static CHANGING: Mutex<()> = Mutex::new(());
    let _changing = CHANGING.lock();
    let (mut runs, mut keys, known) = (Vec::new(), std::collections::BTreeSet::new(), writer.memory().tool_reports()?);
    for change in writer.memory().plan_tool_changes(request)? {
        let (key, project) = match &change {
            ToolChange::Put { tool } | ToolChange::Propose { tool, .. } | ToolChange::Reject { tool } => {
                (&tool.key, tool.project.as_deref())
            }
            ToolChange::Remove { key } => (key, None),
        };
        let project = project.unwrap_or("");
        ensure!(
            !writer.settings().policy.excludes(project),
            "{project} is in privacy.exclude, so nothing of it is stored"
        );
        keys.insert(key.clone());
        if !matches!(&change, ToolChange::Propose { tool, .. } if known.iter().any(|known| known.tool == *tool)) {
            runs.extend(writer.location(project)?);
            runs.push(writer.action("", project, &Action::Tool(change.clone()))?);
        }
    }
    writer.append(runs)?;
    let now = writer.memory().tool_reports()?;
    let gone = known.into_iter().filter(|old| now.iter().all(|report| report.id != old.id)).collect::<Vec<_>>();
    Ok(now.into_iter().chain(gone).filter(|report| keys.contains(&report.tool.key)).collect())
}

pub fn merge_projects(writer: &Writer, merge: &MergeProjects) -> Result<Project> {
    let (from, into) = (writer.memory().project_named(&merge.from)?, writer.memory().project_named(&merge.into)?);
    ensure!(!from.sessions.is_empty(), "{} has no sessions: `backstory projects` lists the projects", from.root);
    let is_known = !into.sessions.is_empty() || into.identity.is_some() || Path::new(&into.root).exists();
    ensure!(is_known, "{} is neither a directory nor a project: `backstory projects` lists them", into.root);
    ensure!(from.root != into.root, "both are already the project {}", into.root);
    let merged = Action::Merged { from: from.root.clone(), into: into.root.clone() };
    writer
        .append(writer.location(&into.root)?.into_iter().chain([writer.action("", &from.root, &merged)?]).collect())?;
    Ok(writer.memory().describe_project(&*writer.memory().project_named(&into.root)?))
}
