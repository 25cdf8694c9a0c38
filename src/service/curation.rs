//! What users and agents store: learnings, tools and corrections of projects. Each becomes an action in the log.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use backstory_ingest::log::Run;
use backstory_ingest::sources;
use backstory_query::curation::{Act, check_lesson};
use backstory_schemas::learning::{Analysis, Analyze, Curate, Extraction, Learning, Lesson, Remember, Voice};
use backstory_schemas::record::Action;
use backstory_schemas::search::{MergeProjects, Project};
use backstory_schemas::tool::{ChangeTools, ToolChange, ToolReport};
use backstory_schemas::{Id, Time};
use parking_lot::Mutex;

use super::llm;
use super::writer::Writer;

/// Held from checking a change against what is stored until it is stored itself.
static CHANGING: Mutex<()> = Mutex::new(());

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
    check_lesson(&lesson)?;
    let by_user = lesson.voice == Voice::User;
    (lesson.golden, lesson.guard, lesson.text) =
        (lesson.golden && by_user, lesson.guard && by_user, lesson.text.trim().into());
    let _changing = CHANGING.lock();
    let id = store_lessons(writer, &cwd, &[lesson])?.pop().unwrap_or_default();
    if let Some(act) = by_user.then(|| writer.memory().plan_restating(id, Time::now())).flatten() {
        record(writer, vec![act])?;
    }
    writer.memory().learning(id).context("the learning was not stored: run `backstory doctor`")
}

fn record(writer: &Writer, acts: Vec<Act>) -> Result<()> {
    let (policy, mut runs) = (&writer.settings().policy, Vec::new());
    for Act { time, verdicts } in acts {
        for verdict in verdicts {
            runs.push(Run::verdict(policy, time, verdict)?);
        }
    }
    writer.append(runs).map(drop)
}

pub fn curate(writer: &Writer, request: Curate) -> Result<Learning> {
    Ok(curate_all(writer, &[request])?.remove(0))
}

/// Makes all of the changes or none, and returns each learning as it then is.
pub fn curate_all(writer: &Writer, requests: &[Curate]) -> Result<Vec<Learning>> {
    let _changing = CHANGING.lock();
    // While projections are replaced, the published ones can lack verdicts that the log has.
    writer.append(Vec::new())?;
    let plan = |request| writer.memory().plan_curation(request, Time::now());
    let acts: Vec<Act> = requests.iter().map(plan).collect::<Result<_>>()?;
    let ids: Vec<Id> = acts.iter().map(|act| act.verdicts[0].id).collect();
    record(writer, acts)?;
    let changed = |id| writer.memory().learning(id).with_context(|| format!("nothing is left of the learning {id}"));
    ids.into_iter().map(changed).collect()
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
    let _changing = CHANGING.lock();
    let (mut runs, mut keys, known) = (Vec::new(), std::collections::BTreeSet::new(), writer.memory().tool_reports()?);
    let changes = writer.memory().plan_tool_changes(request)?;
    let time = writer.memory().time_of_tool_changes(&changes, Time::now())?;
    for change in changes {
        let project = match &change {
            ToolChange::Put { tool }
            | ToolChange::Propose { tool, .. }
            | ToolChange::Reject { tool }
            | ToolChange::Restore { tool, .. } => tool.project.as_deref().unwrap_or(""),
            ToolChange::Remove { .. } => "",
        };
        ensure!(
            !writer.settings().policy.excludes(project),
            "{project} is in privacy.exclude, so nothing of it is stored"
        );
        keys.insert(change.key().to_owned());
        if !matches!(&change, ToolChange::Propose { tool, .. } if known.iter().any(|known| known.tool == *tool)) {
            runs.extend(writer.location(project)?);
            runs.push(Run::action(&writer.settings().policy, "", project, time, &Action::Tool(change.clone()))?);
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
