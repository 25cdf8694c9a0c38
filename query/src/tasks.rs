//! Tasks as they are shown: in their project, with their cost, and with what has become of their files.

use std::path::Path;

use anyhow::Result;
use backstory_ingest::log::session_hash;
use backstory_projector::lines::line_hashes;
use backstory_projector::sessions::Project;
use backstory_projector::tasks::StoredTask;
use backstory_schemas::task::{Stale, Task, TaskFilter};
use backstory_schemas::text::within;
use backstory_schemas::{Id, Time};

use crate::{Memory, git, held};

/// Larger files are not read to see whether they changed.
const MAX_COMPARED_BYTES: u64 = 2 << 20;
/// A file is written this long after the call that asks for it, unless the user is asked first.
const WRITE_DELAY: i64 = 1000;

/// Puts a task in its project: paths become relative, and files outside it are set apart.
pub(crate) fn localize(stored: &mut StoredTask, project: &Project) {
    let task = &mut stored.task;
    task.project.clone_from(&project.root);
    if task.shared {
        return;
    }
    let mut changed = Vec::<(String, Time)>::new();
    for (path, time) in task.files.iter().zip(&stored.edited_at) {
        let relative = project.relative(path).filter(|path| changed.iter().all(|(known, _)| known != path));
        changed.extend(relative.map(|path| (path.to_owned(), *time)));
    }
    task.outside.extend(
        task.files
            .iter()
            .filter(|path| project.relative(path).is_none() && !is_scratch(path) && !held::is_masked(path))
            .cloned(),
    );
    (task.files, stored.edited_at) = changed.into_iter().unzip();
    for paths in [&mut task.undone, &mut task.files_read, &mut stored.uncommitted] {
        *paths = paths.iter().filter_map(|path| project.relative(path)).map(Into::into).collect();
    }
    for pattern in &mut task.patterns {
        pattern.file = pattern.file.as_deref().and_then(|path| project.relative(path)).map(Into::into);
    }
    let user = ["/Users/", "/home/"].iter().find_map(|homes| project.root.strip_prefix(homes)?.split('/').next());
    task.author = project.author.as_deref().or(user).unwrap_or_default().into();
    stored.sum_up_files();
}

/// A temporary file, or a plan in an agent's own folder.
fn is_scratch(path: &str) -> bool {
    let is_plan = path.rsplit('/').nth(1) == Some("plans") && path.contains("/.");
    is_plan
        || ["/tmp", "/private/tmp", "/var/folders", "/private/var/folders"]
            .iter()
            .any(|folder| within(path, folder).is_some())
}

impl Memory {
    pub fn task(&self, id: Id) -> Result<Option<Task>> {
        self.local_task(id)?.map(|stored| self.complete(stored, &mut git::Trees::default())).transpose()
    }

    /// The task in its project, without the parts that take further look-ups.
    pub fn local_task(&self, id: Id) -> Result<Option<StoredTask>> {
        let mut stored = self.projections.tasks.get(id)?;
        if let Some(stored) = &mut stored
            && let Some(project) = self.projections.sessions.projects().of_work(&stored.owner, stored.time_of_work())
        {
            localize(stored, project);
        }
        Ok(stored)
    }

    fn complete(&self, stored: StoredTask, git: &mut git::Trees) -> Result<Task> {
        let (parent, stale) =
            (self.projections.tasks.parent(&stored)?, self.stale(&stored, &stored.task.project, usize::MAX)?);
        let held = self.held_asking(&stored, Some(git))?;
        let mut task = Task { stale, held, parent: parent.or(stored.task.parent), ..stored.task };
        if !task.shared {
            let next = self.projections.tasks.next_start(&task.session, task.started)?;
            let spent = self.projections.usage.spent_in_session(
                &task.session,
                task.started,
                next.map_or(Time(i64::MAX), |next| next.plus(-1)),
            )?;
            spent.iter().for_each(|spent| task.tokens += spent.tokens);
            let costs = spent.iter().map(|spent| self.cost_of(spent)).collect::<Result<Vec<_>>>()?;
            task.cost = costs.into_iter().sum::<Option<f64>>().map(f64::abs);
        }
        Ok(task)
    }

    /// Which of a task's first `count` files are gone from `tree`, or no longer hold what it last wrote there.
    /// Modification times would not do: a checkout renews them all.
    pub(crate) fn stale(&self, stored: &StoredTask, tree: &str, count: usize) -> Result<Vec<Stale>> {
        let mut stale = Vec::new();
        if stored.task.files.is_empty() || !tree.starts_with('/') || !Path::new(tree).is_dir() {
            return Ok(stale);
        }
        for (index, file) in stored.task.files.iter().enumerate().take(count).filter(|(_, file)| !held::is_masked(file))
        {
            let path = Path::new(tree).join(file);
            let Ok(metadata) = path.metadata() else {
                stale.push(Stale { file: file.clone(), gone: true });
                continue;
            };
            let comparable =
                |time: &&Time| metadata.modified().is_ok_and(|modified| Time::from(modified) > time.plus(WRITE_DELAY));
            let Some(&time) = stored
                .edited_at
                .get(index)
                .filter(comparable)
                .filter(|_| metadata.is_file() && metadata.len() <= MAX_COMPARED_BYTES)
            else {
                continue;
            };
            let edit =
                self.projections.edits.between(time, time)?.into_iter().rfind(|edit| edit.print.path.ends_with(file));
            let (Some(edit), Ok(bytes)) = (edit, std::fs::read(path)) else { continue };
            let (now, wrote) = (line_hashes(&String::from_utf8_lossy(&bytes)), &edit.print.lines);
            // An edit can begin and end in the middle of a line.
            let inner = wrote.get(1..wrote.len().saturating_sub(1)).unwrap_or_default();
            let intact = match inner {
                _ if edit.print.whole => now == *wrote,
                [] => wrote.is_empty() || wrote.iter().any(|line| now.contains(line)),
                _ => now.windows(inner.len()).any(|lines| lines == inner),
            };
            stale.extend((!intact).then(|| Stale { file: file.clone(), gone: false }));
        }
        Ok(stale)
    }

    /// Latest first.
    pub fn tasks(&self, filter: &TaskFilter) -> Result<Vec<Task>> {
        self.check_filters(filter.agent.as_deref(), filter.since, filter.until)?;
        let owners = self.owners(filter.project.as_deref(), filter.session.as_deref(), None)?;
        let is = |wanted: &Option<String>, value: &str| {
            wanted.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(value))
        };
        let pull_request =
            filter.pull_request.as_deref().map(|name| self.pull_request(name, owners.names.as_deref())).transpose()?;
        let passes = |task: &Task| {
            let names =
                |wanted: &str, file: &String| within(file, wanted).is_some() || file.ends_with(&format!("/{wanted}"));
            is(&filter.branch, &task.branch)
                && is(&filter.agent, &task.agent)
                && pull_request.as_ref().is_none_or(|pull_request| pull_request.includes(task))
                && filter
                    .author
                    .as_ref()
                    .is_none_or(|author| task.author.to_lowercase().contains(&author.to_lowercase()))
                && filter.status.is_none_or(|status| status == task.status)
                && (filter.tag.is_none() || task.tags.iter().chain(&task.tickets).any(|tag| is(&filter.tag, tag)))
                && filter.file.as_ref().is_none_or(|wanted| {
                    let wanted = within(wanted, &task.project).unwrap_or(wanted).trim_start_matches("./");
                    task.files.iter().any(|file| names(wanted, file))
                })
        };
        let limit = filter.limit.unwrap_or(usize::MAX);
        let unfiltered =
            TaskFilter { project: None, session: None, since: None, until: None, limit: None, ..filter.clone() }
                == TaskFilter::default();
        let unfiltered = unfiltered && !owners.is_partial();
        let (mut tasks, mut git) = (Vec::new(), git::Trees::default());
        for (id, _) in
            self.projections.tasks.list(owners.names.as_deref(), filter, if unfiltered { limit } else { usize::MAX })?
        {
            if tasks.len() == limit {
                break;
            }
            tasks.extend(
                self.local_task(id)?
                    .filter(|stored| owners.has_turn(session_hash(&stored.owner), || stored.time_of_work()))
                    .filter(|stored| passes(&stored.task))
                    .map(|stored| self.complete(stored, &mut git))
                    .transpose()?,
            );
        }
        Ok(tasks)
    }
}
