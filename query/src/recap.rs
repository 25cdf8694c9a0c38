//! What was done in a period, by branch or pull request, and what it left open.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use backstory_schemas::Time;
use backstory_schemas::recap::{OpenItem, OpenKind, Recap, RecapQuery, Work};
use backstory_schemas::task::{Fate, Task, TaskFilter, TaskStatus};

use crate::Memory;
use crate::projects::resume_command;

const DEFAULT_PERIOD: i64 = 7 * Time::DAY;
/// Unrelated jobs follow each other on these, whereas any other branch is one job.
const TRUNKS: [&str; 6] = ["", "main", "master", "trunk", "develop", "dev"];

fn is_trunk(branch: &str) -> bool {
    TRUNKS.contains(&branch)
}

fn distinct<'a>(items: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut seen = rustc_hash::FxHashSet::default();
    items.filter(|item| seen.insert(*item)).cloned().collect()
}

/// `tasks` are of one branch, and at least one.
fn work(mut tasks: Vec<Task>) -> Work {
    tasks.sort_by_key(|task| task.started);
    Work {
        project: tasks[0].project.clone(),
        branch: tasks[0].branch.clone(),
        pull_requests: distinct(tasks.iter().flat_map(|task| &task.pull_requests)),
        started: tasks[0].started,
        ended: tasks.iter().map(|task| task.ended).max().unwrap_or_default(),
        commits: distinct(tasks.iter().flat_map(|task| &task.commits)),
        cost: tasks.iter().map(|task| task.cost).sum(),
        tasks,
    }
}

/// On a trunk, the tasks of each pull request stand apart from the rest.
fn by_branch(tasks: Vec<Task>) -> Vec<Work> {
    let mut groups = BTreeMap::<_, Vec<Task>>::new();
    for task in tasks {
        let pull_request = task.pull_requests.first().filter(|_| is_trunk(&task.branch)).cloned();
        groups.entry((task.project.clone(), task.branch.clone(), pull_request)).or_default().push(task);
    }
    let mut all: Vec<Work> = groups.into_values().map(work).collect();
    all.sort_by_key(|work| Reverse(work.ended));
    all
}

/// Whether `later` went on from where `task` stopped.
fn takes_up(later: &Task, task: &Task) -> bool {
    let same_branch = later.project == task.project && later.branch == task.branch;
    later.session == task.session
        || later.parent == Some(task.id)
        || (same_branch && (!is_trunk(&task.branch) || later.files.iter().any(|file| task.files.contains(file))))
}

/// What `task` left open that none of the tasks that ended `later` has dealt with.
fn left_open(task: &Task, later: &[Task]) -> Vec<(OpenKind, String)> {
    let mut open = Vec::new();
    if task.held.as_ref().is_some_and(|held| held.is_reversed()) {
        return open;
    }
    if !later.iter().any(|later| takes_up(later, task)) {
        match task.status {
            TaskStatus::Question => open.push((OpenKind::Question, task.outcome.clone())),
            TaskStatus::Partial => open.push((OpenKind::Unfinished, task.outcome.clone())),
            TaskStatus::Complete | TaskStatus::Abandoned => {}
        }
    }
    // The same check is seldom typed the same way twice, so any later check on the branch supersedes it.
    let checked_since =
        |later: &Task| later.project == task.project && later.branch == task.branch && !later.checks.is_empty();
    if !later.iter().any(checked_since) {
        let run_since = later.iter().filter(|later| later.project == task.project).flat_map(|later| &later.checks);
        let is_last_run = |command: &str| run_since.clone().all(|check| check.command != command);
        let failing = task.checks.iter().filter(|check| !check.passed && is_last_run(&check.command));
        open.extend(failing.map(|check| (OpenKind::FailingCheck, check.command.clone())));
    }
    if task.held.as_ref().is_some_and(|held| held.fate == Fate::InTree && !held.committed) {
        open.push((OpenKind::Uncommitted, task.files.join(", ")));
    }
    open
}

impl Memory {
    pub fn recap(&self, query: &RecapQuery) -> Result<Recap> {
        let RecapQuery { project, branch, session, agent, since, until, limit } = query.clone();
        self.check_filters(agent.as_deref(), since, until)?;
        let mut filter = TaskFilter { project, branch, session, agent, since, until, limit, ..TaskFilter::default() };
        if since.is_none() && filter.branch.is_none() && filter.session.is_none() {
            let latest = self.tasks(&TaskFilter { limit: Some(1), ..filter.clone() })?;
            filter.since = latest.first().map(|task| task.ended.plus(-DEFAULT_PERIOD));
        }
        let mut tasks = self.tasks(&filter)?;
        // A recap is of one's own work, but a branch may be a colleague's too.
        tasks.retain(|task| !task.shared || filter.branch.is_some());
        tasks.sort_by_key(|task| (task.ended, task.id));
        let mut open = Vec::new();
        for (number, task) in tasks.iter().enumerate() {
            open.extend(left_open(task, &tasks[number + 1..]).into_iter().map(|(kind, text)| OpenItem {
                kind,
                text,
                task: task.id,
                title: task.title.clone(),
                project: task.project.clone(),
                branch: task.branch.clone(),
                time: task.ended,
                resume: self.projections.sessions.get(&task.session).and_then(|session| resume_command(&session)),
            }));
        }
        open.sort_by_key(|item| Reverse(item.time));
        Ok(Recap { work: by_branch(tasks), open })
    }
}
