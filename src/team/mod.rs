//! Team memory, through a PostgreSQL that the team already has.
//!
//! Each machine is an origin, which numbers its own changes. A [`sync`] round [`push`]es the difference between what
//! is [`outgoing`] and what the origin holds, and [`pull`]s the other origins' changes into the log as [`received`]
//! rows. Queries and hooks read only the log's projections, so they never wait for the network.

mod database;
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

use std::sync::{Arc, OnceLock};
use std::thread::Thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use backstory_projector::sessions::Project;
use backstory_schemas::Time;
use backstory_schemas::status::Problem;
use backstory_schemas::team::{Login, TeamReply, TeamRequest, TeamStatus, Withdraw};
use parking_lot::Mutex;

use self::database::Database;
use self::login::Endpoint;
use self::state::State;
use self::status::Record;
use self::sync::{Round, Syncer};
use crate::service::Service;

#[derive(Default)]
pub struct Team {
    /// Held by whoever changes the [`State`].
    syncer: Mutex<Syncer>,
    record: Mutex<Record>,
    follower: OnceLock<Thread>,
}

pub fn answer(service: &Arc<Service>, request: TeamRequest) -> Result<TeamReply> {
    let (home, mut preview) = (&service.home, None);
    let turn = || service.team.syncer.lock();
    match request {
        TeamRequest::Status => {}
        TeamRequest::Create(login) => join(service, &mut turn(), login, true)?,
        TeamRequest::Join(login) => join(service, &mut turn(), login, false)?,
        TeamRequest::Sync { full } => {
            let (mut syncer, mut state) = (turn(), State::joined(home)?);
            if full {
                *syncer = Syncer::default();
                state.rewind();
            }
            sync(service, &mut syncer, state, Round::Asked)?;
        }
        TeamRequest::Preview { project } => {
            let (state, project) = (State::joined(home)?, shareable(service, &project)?);
            preview = Some(status::preview(&service.memory, &state, &project)?);
        }
        TeamRequest::Share { project } => change_shared(service, &mut turn(), |state| {
            state.shared.extend(shareable(service, &project)?.identity.clone());
            Ok(())
        })?,
        TeamRequest::Unshare { project } => change_shared(service, &mut turn(), |state| {
            // The repository itself can be named, since its checkout may be gone.
            let was_shared = state.shared.remove(&project)
                || service.memory.project_named(&project)?.identity.as_ref().is_some_and(|it| state.shared.remove(it));
            ensure!(was_shared, "{project} is not shared: `backstory team status` lists what is");
            Ok(())
        })?,
        TeamRequest::Leave(withdraw) => leave(service, &mut turn(), withdraw)?,
    }
    Ok(TeamReply { team: current_status(service)?, preview })
}

/// Runs on a thread of its own for as long as the service lives. Outside a team it sleeps until one is joined.
pub fn follow(service: &Arc<Service>) {
    service.team.follower.get_or_init(std::thread::current);
    loop {
        if sync_if_joined(service, Round::Background) {
            std::thread::park_timeout(Duration::from_secs(service.memory.settings().config.team.sync_seconds.max(1)));
        } else {
            std::thread::park();
        }
    }
}

/// Withdraws what was forgotten before `forget` returns. If that fails, a later sync does it.
pub fn after_forgetting(service: &Service) {
    sync_if_joined(service, Round::PushOnly);
}

/// Returns whether a team is joined. A failure shows in the status.
fn sync_if_joined(service: &Service, round: Round) -> bool {
    let mut syncer = service.team.syncer.lock();
    match State::load(&service.home) {
        Ok(None) => return false,
        Ok(Some(state)) => drop(sync(service, &mut syncer, state, round)),
        Err(error) => service.health.report("team", [Problem::new("team sync is off", format!("{error:#}"))]),
    }
    true
}

fn sync(service: &Service, syncer: &mut Syncer, mut state: State, round: Round) -> Result<()> {
    let result = syncer.run(service, &mut state, round);
    let mut record = service.team.record.lock();
    record.error = result.as_ref().err().map(|error| format!("{error:#}"));
    if result.is_ok() && round != Round::PushOnly {
        record.last_sync = Some(Time::now());
    }
    service.health.report("team", status::problems(&status::status(&state, record.clone())?));
    result
}

fn current_status(service: &Service) -> Result<Option<TeamStatus>> {
    State::load(&service.home)?.map(|state| status::status(&state, service.team.record.lock().clone())).transpose()
}

/// Joining the same team again only renews the login.
fn join(service: &Service, syncer: &mut Syncer, login: Login, create: bool) -> Result<()> {
    let database = Database::connect(&Endpoint::new(&login)?)?;
    let before = State::load(&service.home)?;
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
            erase_received(service)?;
            State::new(login, survey)
        }
        None => State::new(login, survey),
    };
    state.save(&service.home)?;
    (*syncer, *service.team.record.lock()) = Default::default();
    // It has been joined, so a failure of the first sync is only reported.
    drop(sync(service, syncer, state, Round::Asked));
    service.team.follower.get().inspect(|follower| follower.unpark());
    Ok(())
}

/// The change holds even if the database cannot be reached now.
fn change_shared(service: &Service, syncer: &mut Syncer, change: impl FnOnce(&mut State) -> Result<()>) -> Result<()> {
    let mut state = State::joined(&service.home)?;
    change(&mut state)?;
    state.save(&service.home)?;
    drop(sync(service, syncer, state, Round::Asked));
    Ok(())
}

fn shareable(service: &Service, name: &str) -> Result<Arc<Project>> {
    // The remote may have been added since the project's last session.
    if name.starts_with('/') {
        service.append(service.location(name)?.into_iter().collect())?;
    }
    let project = service.memory.project_named(name)?;
    let root = &project.root;
    ensure!(!service.memory.settings().policy.excludes(root), "{root} is in privacy.exclude, so it cannot be shared");
    ensure!(
        project.identity.as_deref().is_some_and(item::is_remote),
        "{root} has no git remote on a server, which is how colleagues' machines know a project: \
         add one with `git remote add origin URL`"
    );
    Ok(project)
}

fn leave(service: &Service, syncer: &mut Syncer, withdraw: Withdraw) -> Result<()> {
    if withdraw != Withdraw::Nothing {
        let state = State::joined(&service.home)?;
        let (database, survey) = syncer.connect(&state).context(
            "nothing was changed, since what you shared cannot be withdrawn (--offline leaves without withdrawing)",
        )?;
        for (origin, _) in survey.origins.iter().filter(|(origin, _)| origin.member == state.member) {
            if withdraw == Withdraw::AllMachines || state.origin.as_ref() == Some(&origin.id) {
                database.remove_origin(origin)?;
            }
        }
    }
    // If this is interrupted, the machine is still a member that shares nothing and has read nothing.
    if let Ok(Some(mut state)) = State::load(&service.home) {
        state.shared.clear();
        state.rewind();
        state.save(&service.home)?;
    }
    erase_received(service)?;
    State::remove(&service.home)?;
    (*syncer, *service.team.record.lock()) = Default::default();
    service.health.report("team", []);
    Ok(())
}

fn erase_received(service: &Service) -> Result<()> {
    let erasure = received::erasure(&service.memory, |_, _, _| true);
    if erasure.is_empty() { Ok(()) } else { service.erase(erasure).map(drop) }
}
