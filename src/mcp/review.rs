//! The review's tools, for an agent whose shell cannot run the command line.

use anyhow::{Result, ensure};
use backstory_schemas::Id;
use backstory_schemas::review::{Draft, MarkReviewed, Propose, ReadDigest, ReadTask, WriteUp};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Project;
use super::calls::Arguments;
use crate::render;
use crate::render::review::Reader;

fn task_id(id: &str) -> Result<Id> {
    id.trim().parse().map_err(anyhow::Error::msg)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Review {
    /// The place that the page before names.
    after: Option<String>,
    /// Instead, the id of a task to write up.
    task: Option<String>,
}

impl Arguments for Review {
    fn run(self, project: &Project) -> Result<String> {
        if let Some(id) = self.task {
            let log = project.client.call(ReadTask { project: project.cwd.clone(), task: task_id(&id)? })?;
            return Ok(format!("{log}\n\nSend the JSON as text in write_up of review_propose, with this task."));
        }
        let page = project.client.call(ReadDigest { project: project.cwd.clone(), after: self.after, json: false })?;
        Ok(match page.items.is_empty() {
            true => "No prompt of this project is left to review.".into(),
            false => render::review::digest(&page, Reader::Mcp),
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReviewPropose {
    proposals: Option<Vec<Draft>>,
    /// Marks the prompts up to this place as reviewed.
    done: Option<String>,
    /// Instead, the id of a task, and its write-up as JSON.
    task: Option<String>,
    write_up: Option<String>,
}

impl Arguments for ReviewPropose {
    fn run(self, project: &Project) -> Result<String> {
        let (client, cwd) = (&project.client, &project.cwd);
        ensure!(self.task.is_some() == self.write_up.is_some(), "task and write_up go together");
        if let Some((id, notes)) = self.task.zip(self.write_up) {
            let notes = anyhow::Context::context(serde_json::from_str(&notes), "write_up must be JSON")?;
            return Ok(render::task(&client.call(WriteUp { project: cwd.clone(), task: task_id(&id)?, notes })?));
        }
        let proposed = client.call(Propose { project: cwd.clone(), proposals: self.proposals.unwrap_or_default() })?;
        let marking = self.done.filter(|_| proposed.refused.is_empty());
        let marked = marking.map(|through| client.call(MarkReviewed { project: cwd.clone(), through })).transpose()?;
        let marked = marked.map(|marked| render::review::reviewed(&marked) + "\n").unwrap_or_default();
        Ok(marked + &render::review::proposed(&proposed, true))
    }
}
