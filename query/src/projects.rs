//! Projects and sessions, as users name and see them.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use backstory_ingest::log::session_hash;
use backstory_ingest::sources;
use backstory_projector::sessions::{Project, SessionInfo};
use backstory_schemas::search;
use backstory_schemas::text::file_name;
use rustc_hash::FxHashSet;

use crate::Memory;

/// Shorter beginnings of a session's id are too easily something else.
const MIN_PREFIX: usize = 6;

impl Memory {
    /// The project of a directory, and the working tree that holds it.
    pub fn project_at(&self, directory: &str) -> (Arc<Project>, String) {
        let checkout = self.settings().policy.checkout(directory);
        self.projections.sessions.projects().of_directory(directory, checkout.as_ref())
    }

    /// The project that a user means by a directory, or by the name of its folder.
    pub fn project_named(&self, name: &str) -> Result<Arc<Project>> {
        if name.starts_with('/') {
            return Ok(self.project_at(name).0);
        }
        let projects = self.projections.sessions.projects();
        let named: Vec<_> =
            projects.all().filter(|project| project.root == name || file_name(&project.root) == name).collect();
        match named[..] {
            [project] => Ok(project.clone()),
            [] => bail!("there is no directory or project called {name:?}: `backstory projects` lists them"),
            _ => {
                let roots: Vec<&str> = named.iter().map(|project| project.root.as_str()).collect();
                bail!("several projects are called {name:?}: name one of {}", roots.join(", "))
            }
        }
    }

    /// The session with this id, or the one whose id starts so.
    pub fn session_named(&self, id: &str) -> Result<Option<Arc<SessionInfo>>> {
        if let Some(session) = self.projections.sessions.get(id) {
            return Ok(Some(session));
        }
        let mut matches = self.projections.sessions.all();
        matches.retain(|session| id.len() >= MIN_PREFIX && session.id.starts_with(&id.to_lowercase()));
        if matches.len() > 1 {
            bail!("{} sessions start with {id}: give more of the id", matches.len());
        }
        Ok(matches.pop())
    }

    /// The owners that pass all the given filters; none if no filter is given.
    pub(crate) fn owners(
        &self,
        project: Option<&str>,
        session: Option<&str>,
        agent: Option<&str>,
    ) -> Result<Option<Vec<String>>> {
        let mut owners: Vec<String> = match (project, session) {
            (Some(project), _) => self.project_named(project)?.owners().collect(),
            (None, None) if agent.is_none() => return Ok(None),
            _ => self.projections.sessions.all().iter().map(|session| session.id.clone()).collect(),
        };
        if let Some(session) = session {
            let session = self.session_named(session)?;
            owners.retain(|owner| session.as_ref().is_some_and(|session| session.id == *owner));
        }
        if let Some(agent) = agent {
            let by_agent = |session: Arc<SessionInfo>| session.agent.eq_ignore_ascii_case(agent);
            owners.retain(|owner| self.projections.sessions.get(owner).is_some_and(by_agent));
        }
        Ok(Some(owners))
    }

    /// [`Self::owners`], by their hashes.
    pub(crate) fn owner_hashes(
        &self,
        project: Option<&str>,
        session: Option<&str>,
        agent: Option<&str>,
    ) -> Result<Option<FxHashSet<u64>>> {
        Ok(self.owners(project, session, agent)?.map(|owners| owners.iter().map(|owner| session_hash(owner)).collect()))
    }

    /// Most recently active first.
    pub fn projects(&self) -> Vec<search::Project> {
        let projects = self.projections.sessions.projects();
        let mut listed: Vec<_> = projects
            .all()
            .filter(|project| !project.sessions.is_empty())
            .map(|project| self.describe_project(project))
            .collect();
        listed.sort_by_key(|project| std::cmp::Reverse(project.last_active));
        listed
    }

    pub fn describe_project(&self, project: &Project) -> search::Project {
        let ends = project.sessions.iter().filter_map(|id| Some(self.projections.sessions.get(id)?.ended));
        let mut checkouts = project.trees.clone();
        checkouts.sort();
        search::Project {
            project: project.root.clone(),
            repository: project.identity.clone(),
            checkouts,
            sessions: project.sessions.len(),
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
