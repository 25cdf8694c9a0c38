//! What each tool takes, and what it asks the service. The doc comments on arguments are what the model reads.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use backstory_schemas::codemap::{Evaluation, MapAsk};
use backstory_schemas::learning::{self, Extraction, LearningKind, Lesson, Remember, Trigger, Voice};
use backstory_schemas::recap::RecapQuery;
use backstory_schemas::search::{self, Kind, Mode};
use backstory_schemas::text::line;
use backstory_schemas::{Time, task};
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Project, answers};
use crate::render::{self, Extent};

const MAX_HITS: usize = 25;
const MAX_TASKS: usize = 5;
const MAX_MESSAGE_BYTES: usize = 100_000;

/// Above the floor for keeping a learning, and below what the user's own word gets.
const AGENT_CONFIDENCE: f32 = 0.8;

pub trait Arguments: DeserializeOwned + JsonSchema {
    fn run(self, project: &Project) -> Result<String>;
}

fn required(name: &str, text: String) -> Result<String> {
    ensure!(!text.trim().is_empty(), "{name} is empty: send some text in it");
    Ok(text)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// A question, an error or keywords.
    query: String,
    /// The query is a regular expression. Gives matching lines in time order: use it for a value that changed.
    regex: Option<bool>,
    kind: Option<Kind>,
    /// A date, or an age such as 3d.
    since: Option<String>,
    /// At most 25.
    limit: Option<usize>,
    /// How many hits to skip.
    offset: Option<usize>,
}

fn time(typed: Option<String>, read: fn(&str) -> Result<Time, String>) -> Result<Option<Time>> {
    typed.map(|typed| read(&typed)).transpose().map_err(anyhow::Error::msg)
}

impl Arguments for Search {
    fn run(self, project: &Project) -> Result<String> {
        let offset = self.offset.unwrap_or(0);
        let found = project.client.call(search::Search {
            query: required("query", self.query)?,
            mode: if self.regex == Some(true) { Mode::Regex } else { Mode::Hybrid },
            project: Some(project.cwd.clone()),
            kinds: self.kind.into_iter().collect(),
            since: time(self.since, Time::start_of)?,
            limit: self.limit.map_or(0, |limit| limit.clamp(1, MAX_HITS)),
            offset,
            ..search::Search::default()
        })?;
        if found.hits.is_empty() && found.fixes.is_empty() {
            let absent = render::absent(&found.absent);
            return Ok(format!("Nothing in this project's history matches. Try fewer or other words. {absent}"));
        }
        Ok(render::found(&found, offset, project.reader()))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Recap {
    /// A date, or an age such as 3d. By default, the last week with any work.
    since: Option<String>,
    until: Option<String>,
    branch: Option<String>,
}

impl Arguments for Recap {
    fn run(self, project: &Project) -> Result<String> {
        let recap = project.client.call(RecapQuery {
            project: Some(project.cwd.clone()),
            branch: self.branch,
            since: time(self.since, Time::start_of)?,
            until: time(self.until, Time::end_of)?,
            ..RecapQuery::default()
        })?;
        Ok(match recap.work.len() {
            0 => "No task of this project matches. Leave the arguments out for its latest work.".into(),
            // One branch has the room of all.
            1 => render::recap(&recap, Extent { tasks: 20, ..Extent::FOR_AN_AGENT }, project.reader()),
            _ => render::recap(&recap, Extent::FOR_AN_AGENT, project.reader()),
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Show {
    id: String,
    /// Where to go on in a task or session.
    offset: Option<usize>,
}

impl Arguments for Show {
    fn run(self, project: &Project) -> Result<String> {
        let (id, offset) = (required("id", self.id)?, self.offset.unwrap_or(0));
        let unknown = format!("nothing in this project has the id {:?}: take one from search or why", line(&id, 60));
        let show =
            search::Show { id, project: Some(project.cwd.clone()), events: answers::BLOCKS, offset, around: None };
        Ok(answers::shown(project.client.call(show)?.context(unknown)?, offset))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Why {
    /// FILE, FILE:LINE or a commit.
    target: String,
}

impl Arguments for Why {
    fn run(self, project: &Project) -> Result<String> {
        let target = required("target", self.target)?;
        let mut found = project.client.call(task::Why { cwd: project.cwd.clone(), target, confined: true })?;
        if found.is_empty() {
            return Ok("No recorded task of this project is behind that. Try the whole file, or search.".into());
        }
        found.truncate(MAX_TASKS);
        Ok(render::provenance(&found))
    }
}

fn kinds_schema(is_wanted: fn(LearningKind) -> bool) -> Schema {
    let kinds: Vec<_> = LearningKind::ALL.iter().filter(|kind| is_wanted(**kind)).collect();
    schemars::json_schema!({"type": "string", "enum": kinds})
}

fn fact_kinds(_: &mut schemars::SchemaGenerator) -> Schema {
    kinds_schema(LearningKind::is_fact)
}

fn episode_kinds(_: &mut schemars::SchemaGenerator) -> Schema {
    kinds_schema(LearningKind::is_episode)
}

/// Neither tool can make a rule, so nothing that an agent stores is golden or a guard.
fn lesson(text: String, kind: &str, is_wanted: fn(LearningKind) -> bool) -> Result<Lesson> {
    let Some(kind) = kind.parse().ok().filter(|kind| is_wanted(*kind)) else {
        bail!("kind must be one of {}", kinds_schema(is_wanted).as_value()["enum"])
    };
    Ok(Lesson::new(kind, Voice::Agent, AGENT_CONFIDENCE, required("text", text)?))
}

fn remember(project: &Project, lesson: Lesson) -> Result<String> {
    let learning = project.client.call(Remember { cwd: project.cwd.clone(), lesson })?;
    Ok(format!("Stored {}", render::learning_line(&learning)))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AddFact {
    /// One statement that makes sense by itself.
    text: String,
    #[serde(default = "decision")]
    #[schemars(schema_with = "fact_kinds")]
    kind: String,
    /// What it is about. A newer fact on the same subject replaces it.
    subject: Option<String>,
}

fn decision() -> String {
    LearningKind::Decision.to_string()
}

impl Arguments for AddFact {
    fn run(self, project: &Project) -> Result<String> {
        let subject = self.subject.map(|subject| line(&subject, 100)).filter(|subject| !subject.is_empty());
        remember(project, Lesson { subject, ..lesson(self.text, &self.kind, LearningKind::is_fact)? })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AddEpisode {
    /// What went wrong or right, and what to do next time.
    text: String,
    #[serde(default = "plain_lesson")]
    #[schemars(schema_with = "episode_kinds")]
    kind: String,
    /// A glob of the commands that should bring it to mind, such as "cargo build*".
    command: Option<String>,
    /// A glob of the files that should bring it to mind.
    path: Option<String>,
}

fn plain_lesson() -> String {
    LearningKind::Lesson.to_string()
}

impl Arguments for AddEpisode {
    fn run(self, project: &Project) -> Result<String> {
        let triggers = self.command.map(Trigger::Command).into_iter().chain(self.path.map(Trigger::Path)).collect();
        remember(project, Lesson { triggers, ..lesson(self.text, &self.kind, LearningKind::is_episode)? })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Analyze {
    user_message: String,
    agent_response: Option<String>,
    /// What the exchange was about.
    context: Option<String>,
    /// The project's folder; the current project by default.
    project: Option<String>,
    /// llm needs an LLM that the user has configured.
    extraction_mode: Option<Extraction>,
    /// True by default.
    auto_store: Option<bool>,
    /// Store nothing, whatever auto_store says.
    return_only: Option<bool>,
}

impl Arguments for Analyze {
    fn run(self, project: &Project) -> Result<String> {
        let texts = [Some(&self.user_message), self.agent_response.as_ref(), self.context.as_ref()];
        let fits = texts.into_iter().flatten().map(String::len).sum::<usize>() <= MAX_MESSAGE_BYTES;
        ensure!(fits, "the exchange is longer than {MAX_MESSAGE_BYTES} bytes: send the part that matters");
        let analysis = project.client.call(learning::Analyze {
            cwd: self.project.map_or(Ok(project.cwd.clone()), |named| folder_of(&named, &project.cwd))?,
            user_message: required("user_message", self.user_message)?,
            agent_response: self.agent_response,
            context: self.context,
            mode: self.extraction_mode,
            store: self.auto_store.unwrap_or(true) && !self.return_only.unwrap_or(false),
        })?;
        Ok(answers::analysis(&analysis))
    }
}

/// A model may give the current project's name rather than its path.
fn folder_of(project: &str, cwd: &str) -> Result<String> {
    if cwd.split('/').any(|folder| folder == project) {
        return Ok(cwd.into());
    }
    let folder = Path::new(cwd).join(project).canonicalize().ok().filter(|folder| folder.is_dir());
    let unknown = || format!("project {:?} is not a folder: send its path, or leave it out", line(project, 100));
    Ok(folder.with_context(unknown)?.to_string_lossy().into())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Discover {
    /// Scheme. Leave it out for an overview.
    #[serde(alias = "query")]
    expression: Option<String>,
}

impl Arguments for Discover {
    fn run(self, project: &Project) -> Result<String> {
        let evaluate = |expression| MapAsk::Evaluate(Evaluation { expression, json: false, max_bytes: answers::BYTES });
        let answer = project.map(self.expression.map_or(MapAsk::Summary { json: false }, evaluate))?;
        Ok(answer.cut.iter().fold(answer.text, |text, cut| format!("{text}\n; {cut}")))
    }
}
