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

use super::{Service, llm};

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

impl Service {
    /// Returns the ids of the statements.
    fn store_lessons(&self, cwd: &str, lessons: &[Lesson]) -> Result<Vec<Id>> {
        let is_excluded = self.memory.settings().policy.excludes(cwd);
        let (mut runs, mut ids) = (Vec::from_iter(self.location(cwd)?), Vec::new());
        for lesson in lessons {
            ensure!(lesson.global || !is_excluded, "{cwd} is in privacy.exclude, so nothing of it is stored");
            let run = self.action("", if lesson.global { "" } else { cwd }, &Action::Learned(lesson.clone()))?;
            ids.extend(run.rows.iter().map(|row| sources::event_id(row.key, 0)));
            runs.push(run);
        }
        self.append(runs)?;
        Ok(ids)
    }

    pub(super) fn remember(&self, Remember { cwd, mut lesson }: Remember) -> Result<Learning> {
        check_text(&lesson.text)?;
        check_triggers(&lesson.triggers)?;
        ensure!((0.0..=1.0).contains(&lesson.confidence), "confidence must be from 0 to 1");
        if lesson.guard {
            can_guard(&lesson.triggers)?;
        }
        let by_user = lesson.voice == Voice::User;
        (lesson.golden, lesson.guard, lesson.text) =
            (lesson.golden && by_user, lesson.guard && by_user, lesson.text.trim().into());
        let ids = self.store_lessons(&cwd, &[lesson])?;
        ids.first()
            .and_then(|id| self.memory.learning(*id))
            .context("the learning was not stored: run `backstory doctor`")
    }

    pub(super) fn curate(&self, Curate { id, change }: Curate) -> Result<Learning> {
        let find = || {
            self.memory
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
        self.append(vec![self.action("", "", &Action::Curated { id, change })?])?;
        find()
    }

    pub(super) fn analyze(&self, analyze: &Analyze) -> Result<Analysis> {
        let settings = self.memory.settings();
        let (mode, response) =
            (analyze.mode.unwrap_or(settings.config.learnings.mode), analyze.agent_response.as_deref().unwrap_or(""));
        let mut lessons =
            if mode == Extraction::Llm { Vec::new() } else { settings.rules.analyze(&analyze.user_message, response) };
        if mode != Extraction::Heuristic {
            match llm::analyze(self, analyze) {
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
            if analyze.store && !lessons.is_empty() { self.store_lessons(&analyze.cwd, &lessons)?.len() } else { 0 };
        let (episodes, facts) = lessons.into_iter().partition(|lesson| lesson.kind.is_episode());
        Ok(Analysis { facts, episodes, stored })
    }

    pub(super) fn change_tools(&self, request: ChangeTools) -> Result<Vec<ToolReport>> {
        // Two requests at once must not both find a key free.
        static CHANGING: Mutex<()> = Mutex::new(());
        let _changing = CHANGING.lock();
        let (mut runs, mut keys, known) = (Vec::new(), std::collections::BTreeSet::new(), self.memory.tool_reports()?);
        for change in self.memory.plan_tool_changes(request)? {
            let (key, project) = match &change {
                ToolChange::Put { tool } | ToolChange::Propose { tool, .. } | ToolChange::Reject { tool } => {
                    (&tool.key, tool.project.as_deref())
                }
                ToolChange::Remove { key } => (key, None),
            };
            let project = project.unwrap_or("");
            ensure!(
                !self.memory.settings().policy.excludes(project),
                "{project} is in privacy.exclude, so nothing of it is stored"
            );
            keys.insert(key.clone());
            if !matches!(&change, ToolChange::Propose { tool, .. } if known.iter().any(|known| known.tool == *tool)) {
                runs.extend(self.location(project)?);
                runs.push(self.action("", project, &Action::Tool(change.clone()))?);
            }
        }
        self.append(runs)?;
        let now = self.memory.tool_reports()?;
        let gone = known.into_iter().filter(|old| now.iter().all(|report| report.id != old.id)).collect::<Vec<_>>();
        Ok(now.into_iter().chain(gone).filter(|report| keys.contains(&report.tool.key)).collect())
    }

    pub(super) fn merge_projects(&self, merge: &MergeProjects) -> Result<Project> {
        let (from, into) = (self.memory.project_named(&merge.from)?, self.memory.project_named(&merge.into)?);
        ensure!(!from.sessions.is_empty(), "{} has no sessions: `backstory projects` lists the projects", from.root);
        let is_known = !into.sessions.is_empty() || into.identity.is_some() || Path::new(&into.root).exists();
        ensure!(is_known, "{} is neither a directory nor a project: `backstory projects` lists them", into.root);
        ensure!(from.root != into.root, "both are already the project {}", into.root);
        let merged = Action::Merged { from: from.root.clone(), into: into.root.clone() };
        self.append(self.location(&into.root)?.into_iter().chain([self.action("", &from.root, &merged)?]).collect())?;
        Ok(self.memory.describe_project(&*self.memory.project_named(&into.root)?))
    }
}
