//! Team memory, through a PostgreSQL that the team already has.
//!
//! Each machine is an origin, which numbers its own changes. A [`sync`] round [`push`]es the difference between what
//! is [`outgoing`] and what the origin holds, and [`pull`]s the other origins' changes into the log as [`received`]
//! rows. Queries and hooks read only the log's projections, so they never wait for the network.

mod database;
mod host;
mod item;
pub mod login;
mod outgoing;
mod paths;
mod pull;
mod push;
mod received;
mod state;
mod status;
mod sync;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use backstory_projector::sessions::Project;
use backstory_schemas::Time;
use backstory_schemas::status::Problem;
use backstory_schemas::team::{Login, TeamReply, TeamRequest, TeamStatus, Withdraw};
use parking_lot::Mutex;

use self::database::Database;
pub use self::host::Host;
use self::login::Endpoint;
use self::state::State;
use self::status::Record;
use self::sync::{Round, Syncer};

#[derive(Default)]
pub struct Team {
    /// Held by whoever changes the [`State`].
    syncer: Mutex<Syncer>,
    record: Mutex<Record>,
}

impl Team {
    pub fn answer(&self, host: &dyn Host, request: TeamRequest) -> Result<TeamReply> {
        let (home, mut preview) = (host.home(), None);
        let turn = || self.syncer.lock();
        match request {
            TeamRequest::Status => {}
            TeamRequest::Create(login) => self.join(host, &mut turn(), login, true)?,
            TeamRequest::Join(login) => self.join(host, &mut turn(), login, false)?,
            TeamRequest::Sync { full } => {
                let (mut syncer, mut state) = (turn(), State::joined(home)?);
                if full {
                    *syncer = Syncer::default();
                    state.rewind();
                }
                self.sync(host, &mut syncer, state, Round::Asked)?;
            }
            TeamRequest::Preview { project } => {
                let (state, project) = (State::joined(home)?, shareable(host, &project)?);
                preview = Some(status::preview(&host.memory(), &state, &project)?);
            }
            TeamRequest::Share { project } => self.change_shared(host, &mut turn(), |state| {
                state.shared.extend(shareable(host, &project)?.spellings.clone());
                Ok(())
            })?,
            TeamRequest::Unshare { project } => self.change_shared(host, &mut turn(), |state| {
                // The repository itself can be named, since its checkout may be gone.
                let before = state.shared.len();
                if !state.shared.remove(&project) {
                    state.shared = &state.shared - &host.memory().project_named(&project)?.spellings;
                }
                let was_shared = state.shared.len() < before;
                ensure!(was_shared, "{project} is not shared: `backstory team status` lists what is");
                Ok(())
            })?,
            TeamRequest::Leave(withdraw) => self.leave(host, &mut turn(), withdraw)?,
        }
        Ok(TeamReply { team: self.current_status(host)?, preview })
    }

    /// Returns how long to wait for the next round; none outside a team.
    pub fn sync_in_background(&self, host: &dyn Host) -> Option<Duration> {
        let pause = || Duration::from_secs(host.memory().settings().config.team.sync_seconds.max(1));
        self.sync_if_joined(host, Round::Background).then(pause)
    }

    /// Withdraws what was forgotten before `forget` returns. If that fails, a later sync does it.
    pub fn after_forgetting(&self, host: &dyn Host) {
        self.sync_if_joined(host, Round::PushOnly);
    }

    /// Returns whether a team is joined. A failure shows in the status.
    fn sync_if_joined(&self, host: &dyn Host, round: Round) -> bool {
        let mut syncer = self.syncer.lock();
        match State::load(host.home()) {
            Ok(None) => return false,
            Ok(Some(state)) => drop(self.sync(host, &mut syncer, state, round)),
            Err(error) => host.report(vec![Problem::new("team sync is off", format!("{error:#}"))]),
        }
        true
    }

    fn sync(&self, host: &dyn Host, syncer: &mut Syncer, mut state: State, round: Round) -> Result<()> {
        let result = syncer.run(host, &mut state, round);
        let mut record = self.record.lock();
        record.error = result.as_ref().err().map(|error| format!("{error:#}"));
        if result.is_ok() && round != Round::PushOnly {
            record.last_sync = Some(Time::now());
        }
        host.report(status::problems(&status::status(&state, record.clone())?).collect());
        result
    }

    fn current_status(&self, host: &dyn Host) -> Result<Option<TeamStatus>> {
        State::load(host.home())?.map(|state| status::status(&state, self.record.lock().clone())).transpose()
    }

    /// Joining the same team again only renews the login.
    fn join(&self, host: &dyn Host, syncer: &mut Syncer, login: Login, create: bool) -> Result<()> {
        let database = Database::connect(&Endpoint::new(&login)?, &host.memory().settings().config.team)?;
        let before = State::load(host.home())?;
        if create {
            database.migrate().context("cannot set up the team")?;
        }
        let survey = database.survey()?;
        drop(database);
        let state = match before {
            Some(state) if (&state.team, &state.member) == (&survey.team, &survey.member) => State { login, ..state },
            Some(state) => {
                ensure!(
                    state.shared.is_empty() && state.origin.is_none(),
                    "you share as {} at {}: run `backstory team leave` first",
                    state.member,
                    login::address(&state.login)?
                );
                erase_received(host)?;
                State::new(login, survey)
            }
            None => State::new(login, survey),
        };
        state.save(host.home())?;
        (*syncer, *self.record.lock()) = Default::default();
        // It has been joined, so a failure of the first sync is only reported.
        drop(self.sync(host, syncer, state, Round::Asked));
        host.begin_syncing();
        Ok(())
    }

    /// The change holds even if the database cannot be reached now.
    fn change_shared(
        &self,
        host: &dyn Host,
        syncer: &mut Syncer,
        change: impl FnOnce(&mut State) -> Result<()>,
    ) -> Result<()> {
        let mut state = State::joined(host.home())?;
        change(&mut state)?;
        state.save(host.home())?;
        drop(self.sync(host, syncer, state, Round::Asked));
        Ok(())
    }

    fn leave(&self, host: &dyn Host, syncer: &mut Syncer, withdraw: Withdraw) -> Result<()> {
        if withdraw != Withdraw::Nothing {
            let state = State::joined(host.home())?;
            let (database, survey) = syncer.connect(host, &state).context(
                "nothing was changed, since what you shared cannot be withdrawn (--offline leaves without withdrawing)",
            )?;
            for (origin, _) in survey.origins.iter().filter(|(origin, _)| origin.member == state.member) {
                if withdraw == Withdraw::AllMachines || state.origin.as_ref() == Some(&origin.id) {
                    database.remove_origin(origin)?;
                }
            }
        }
        // If this is interrupted, the machine is still a member that shares nothing and has read nothing.
        if let Ok(Some(mut state)) = State::load(host.home()) {
            state.shared.clear();
            state.rewind();
            state.save(host.home())?;
        }
        erase_received(host)?;
        State::remove(host.home())?;
        (*syncer, *self.record.lock()) = Default::default();
        host.report(Vec::new());
        Ok(())
    }
}

fn shareable(host: &dyn Host, name: &str) -> Result<Arc<Project>> {
    // The remote may have been added since the project's last session.
    if name.starts_with('/') {
        host.locate(name)?;
    }
    let project = host.memory().project_named(name)?;
    let root = &project.root;
    ensure!(!host.memory().settings().policy.excludes(root), "{root} is in privacy.exclude, so it cannot be shared");
    ensure!(
        project.identity.as_deref().is_some_and(item::is_remote),
        "{root} has no git remote on a server, which is how colleagues' machines know a project: \
         add one with `git remote add origin URL`"
    );
    Ok(project)
}

fn erase_received(host: &dyn Host) -> Result<()> {
    let erasure = received::erasure(&host.memory(), |_, _, _| true);
    if erasure.is_empty() { Ok(()) } else { host.erase(erasure) }
}
