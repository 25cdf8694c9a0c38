//! Projects and sessions, as users name and see them.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use backstory_ingest::log::session_hash;
use backstory_ingest::sources;
use backstory_projector::learnings::Home;
use backstory_projector::sessions::{Project, Projects, SessionInfo};
use backstory_schemas::text::{file_name, head, within};
use backstory_schemas::{Time, search};
use rustc_hash::FxHashSet;

use crate::Memory;

/// Shorter beginnings of a session's id are too easily something else.
const MIN_PREFIX: usize = 6;

/// The sessions, and the colleagues, whose work passes some filters.
pub(crate) struct Owners {
    /// None if all do.
    pub names: Option<Vec<String>>,
    pub hashes: Option<FxHashSet<u64>>,
    /// The project that was asked for, if one of the sessions worked in others too.
    only_in: Option<(Arc<Project>, Arc<Projects>)>,
}

impl Owners {
    pub fn has(&self, owner: u64) -> bool {
        self.hashes.as_ref().is_none_or(|hashes| hashes.contains(&owner))
    }

    /// Whether some of what the owners did does not pass.
    pub fn is_partial(&self) -> bool {
        self.only_in.is_some()
    }

    /// Whether what one of the owners did at `time` passes.
    pub fn has_turn(&self, owner: u64, time: impl FnOnce() -> Time) -> bool {
        self.only_in.as_ref().is_none_or(|(project, projects)| {
            !projects.has_moved(owner)
                || projects.of_work_by_hash(owner, time()).is_some_and(|at| at.root == project.root)
        })
    }

    pub fn has_work(&self, owner: u64, time: Time) -> bool {
        self.has(owner) && self.has_turn(owner, || time)
    }
}

impl Memory {
    /// The project of a directory, and the working tree that holds it.
    pub fn project_at(&self, directory: &str) -> (Arc<Project>, String) {
        let checkout = self.settings().policy.checkout(directory);
        self.projections.sessions.projects().of_directory(directory, checkout.as_ref())
    }

    /// The project that a user means by a directory, or by the name of its folder.
    pub fn project_named(&self, name: &str) -> Result<Arc<Project>> {
        let name = &*backstory_ingest::windows::as_in_wsl(name);
        if name.starts_with('/') {
            // A mistyped path would otherwise mean the repository around it.
            ensure!(
                Path::new(name).exists() || self.was_recorded(name)?,
                "there is no directory {name}, and none was recorded: `backstory projects` lists the projects"
            );
            return Ok(self.project_at(name).0);
        }
        let projects = self.projections.sessions.projects();
        let mut named: Vec<_> =
            projects.all().filter(|project| project.root == name || file_name(&project.root) == name).collect();
        // Repositories are also recorded that only stand beside one that was worked in.
        if named.iter().any(|project| project.has_history()) {
            named.retain(|project| project.has_history());
        }
        match named[..] {
            [project] => Ok(project.clone()),
            [] => bail!("there is no directory or project called {name:?}: `backstory projects` lists them"),
            _ => {
                let roots: Vec<&str> = named.iter().map(|project| project.root.as_str()).collect();
                bail!("several projects are called {name:?}: name one of {}", roots.join(", "))
            }
        }
    }

    /// Whether anything stored names this directory, or a working tree around it that is gone.
    fn was_recorded(&self, directory: &str) -> Result<bool> {
        let (sessions, statements) = (&self.projections.sessions, self.projections.learnings.statements());
        let is_gone_tree = |tree: &String| within(directory, tree).is_some() && !Path::new(tree).exists();
        Ok(sessions.projects().all().flat_map(|project| &project.trees).any(is_gone_tree)
            || sessions.all().iter().flat_map(|session| &session.directories).any(|entered| entered.path == directory)
            || statements.by_id.values().any(|it| matches!(&it.home, Home::Directory(home) if home == directory))
            || self.registry()?.entries.values().any(|entry| entry.tool.project.as_deref() == Some(directory)))
    }

    /// Refuses an agent that is neither built in nor in any session.
    pub fn check_agent(&self, agent: &str) -> Result<()> {
        if sources::named(agent).is_some() {
            return Ok(());
        }
        let sessions = self.projections.sessions.all();
        let built_in = sources::SOURCES.iter().map(|source| source.agent());
        let known: BTreeSet<&str> = built_in.chain(sessions.iter().map(|session| session.agent.as_str())).collect();
        ensure!(
            known.iter().any(|known| known.eq_ignore_ascii_case(agent)),
            "there is no agent {agent:?}, only {}",
            Vec::from_iter(known).join(", ")
        );
        Ok(())
    }

    /// Refuses filters that nothing could pass, since an empty result would hide the mistake.
    pub fn check_filters(&self, agent: Option<&str>, since: Option<Time>, until: Option<Time>) -> Result<()> {
        let is_forward = since.zip(until).is_none_or(|(since, until)| since < until);
        ensure!(is_forward, "`since` must be earlier than `until`: swap them");
        agent.map_or(Ok(()), |agent| self.check_agent(agent))
    }

    /// The session with this id, or the one whose id starts so.
    pub fn session_named(&self, id: &str) -> Result<Option<Arc<SessionInfo>>> {
        if let Some(session) = self.projections.sessions.get(id) {
            return Ok(Some(session));
        }
        let mut matches = self.projections.sessions.all();
        matches.retain(|session| id.len() >= MIN_PREFIX && head(&session.id, id.len()).eq_ignore_ascii_case(id));
        if matches.len() > 1 {
            bail!("{} sessions start with {id}: give more of the id", matches.len());
        }
        Ok(matches.pop())
    }

    /// Whether a stored session must stay on this machine, since its directory has been excluded.
    pub fn is_excluded(&self, session: &str) -> bool {
        self.projections.sessions.get(session).is_none_or(|session| self.settings().policy.excludes(session.cwd()))
    }

    /// The owners that pass all the given filters. Those that have only some turns in `project` are among them.
    pub(crate) fn owners(&self, project: Option<&str>, session: Option<&str>, agent: Option<&str>) -> Result<Owners> {
        let project = project.map(|name| self.project_named(name)).transpose()?;
        let mut names: Option<Vec<String>> = match &project {
            Some(project) => Some(project.owners_and_visitors().collect()),
            None if session.or(agent).is_none() => None,
            None => Some(self.projections.sessions.all().iter().map(|session| session.id.clone()).collect()),
        };
        if let Some((names, session)) = names.as_mut().zip(session) {
            let session = self.session_named(session)?;
            names.retain(|owner| session.as_ref().is_some_and(|session| session.id == *owner));
        }
        if let Some((names, agent)) = names.as_mut().zip(agent) {
            let by_agent = |session: Arc<SessionInfo>| session.agent.eq_ignore_ascii_case(agent);
            names.retain(|owner| self.projections.sessions.get(owner).is_some_and(by_agent));
        }
        let hashes: Option<FxHashSet<u64>> =
            names.as_ref().map(|names| names.iter().map(|name| session_hash(name)).collect());
        let projects = self.projections.sessions.projects();
        let has_moved = hashes.iter().flatten().any(|owner| projects.has_moved(*owner));
        Ok(Owners { names, hashes, only_in: project.filter(|_| has_moved).map(|project| (project, projects)) })
    }

    /// Most recently active first.
    pub fn projects(&self) -> Vec<search::Project> {
        let projects = self.projections.sessions.projects();
        let mut listed: Vec<_> = projects
            .all()
            .filter(|project| project.has_history())
            .map(|project| self.describe_project(project))
            .collect();
        listed.sort_by_key(|project| std::cmp::Reverse(project.last_active));
        listed
    }

    pub fn describe_project(&self, project: &Project) -> search::Project {
        let ends = project
            .sessions
            .iter()
            .chain(&project.visitors)
            .filter_map(|id| Some(self.projections.sessions.get(id)?.ended));
        let mut checkouts = project.trees.clone();
        checkouts.sort();
        search::Project {
            project: project.root.clone(),
            repository: project.identity.clone(),
            checkouts,
            sessions: project.sessions.len() + project.visitors.len(),
            last_active: ends.max().unwrap_or_default(),
        }
    }

    pub(crate) fn describe_session(&self, session: &SessionInfo) -> search::Session {
        let projects = self.projections.sessions.projects();
        search::Session {
            id: session.id.clone(),
            agent: session.agent.clone(),
            project: projects.of_owner(&session.id).map(|project| project.root.clone()).unwrap_or_default(),
            cwd: session.cwd().into(),
            branch: session.branch.clone(),
            started: session.started,
            ended: session.ended,
            resume: resume_command(session),
        }
    }
}

/// Agents look for a session under the directory that it started in.
pub(crate) fn resume_command(session: &SessionInfo) -> Option<String> {
    let source = sources::named(&session.agent).filter(|_| Path::new(&session.transcript).exists())?;
    let resume = shlex::try_join(source.resume(&session.id).iter().map(String::as_str)).ok()?;
    Some(match session.cwd() {
        "" => resume,
        cwd => format!("cd {} && {resume}", shlex::try_quote(cwd).ok()?),
    })
}
