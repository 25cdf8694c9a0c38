//! The tasks of one pull request. Only one of them opens it, so the others are known by its branch or by naming it.

use anyhow::{Context, Result};
use backstory_schemas::task::{Task, TaskFilter};
use lazy_regex::regex_captures;
use regex::Regex;

use crate::Memory;

/// Work on these is for many pull requests, or for none.
const TRUNKS: &[&str] = &["", "dev", "develop", "main", "master", "trunk"];

pub(crate) struct PullRequest {
    /// How its address ends, or all of it.
    address: Regex,
    /// How a prompt names it.
    mention: Regex,
    /// The project and the branch of each task that it is linked from.
    branches: Vec<(String, String)>,
    /// If it was named by its address: only there does its bare number mean it.
    projects: Option<Vec<String>>,
}

impl PullRequest {
    fn is_linked_from(&self, task: &Task) -> bool {
        task.pull_requests.iter().any(|address| self.address.is_match(address))
    }

    pub fn includes(&self, task: &Task) -> bool {
        let is_at_home = self.projects.as_ref().is_none_or(|projects| projects.contains(&task.project));
        let names_it = |text: &String| self.address.is_match(text) || (is_at_home && self.mention.is_match(text));
        // A branch that is used again has a pull request of its own.
        let is_on_branch = task.pull_requests.is_empty()
            && self.branches.iter().any(|(project, branch)| *project == task.project && *branch == task.branch);
        self.is_linked_from(task) || is_on_branch || task.follow_ups.iter().chain([&task.prompt]).any(names_it)
    }
}

impl Memory {
    /// `name` is a number, with or without `#`, or an address.
    pub(crate) fn pull_request(&self, name: &str, owners: Option<&[String]>) -> Result<PullRequest> {
        let (_, repository, number) =
            regex_captures!(r"^(?:(.+)/(?:pull|merge_requests)/|[#!])?([0-9]+)(?:[/?#].*)?$", name.trim())
                .with_context(|| format!("{name:?} is not a pull request: give its number or its address"))?;
        let mut found = PullRequest {
            address: Regex::new(&format!(
                r"(?i){}/(?:pull|merge_requests)/{number}(?-u:\b)",
                regex::escape(repository)
            ))?,
            mention: Regex::new(&format!(r"(?i-u)\b(?:pr|mr|pull request) ?[#!]?{number}\b"))?,
            branches: Vec::new(),
            projects: (!repository.is_empty()).then(Vec::new),
        };
        for (id, _) in self.projections.tasks.list(owners, &TaskFilter::default(), usize::MAX)? {
            let Some(task) = self.local_task(id)?.map(|stored| stored.task).filter(|task| found.is_linked_from(task))
            else {
                continue;
            };
            found.projects.iter_mut().for_each(|projects| projects.push(task.project.clone()));
            found.branches.extend((!TRUNKS.contains(&task.branch.as_str())).then_some((task.project, task.branch)));
        }
        Ok(found)
    }
}
