//! One round: survey, push, pull, erase.

use std::time::Instant;

use anyhow::{Result, ensure};
use backstory_schemas::team::Login;

use super::database::{Database, Survey};
use super::login::Endpoint;
use super::pull;
use super::push::{self, Pushed};
use super::state::State;
use crate::service::Service;

/// An erasure rewrites the log and every projection. In the background the next waits this many times as long as the
/// last one took, and takes all that has been withdrawn meanwhile.
const ERASURE_SPACING: u32 = 50;

#[derive(Clone, Copy, PartialEq)]
pub enum Round {
    Background,
    /// The user waits for it.
    Asked,
    PushOnly,
}

/// What lasts from round to round, and can be had again.
#[derive(Default)]
pub struct Syncer {
    /// Loading the system's certificates costs more than an idle round.
    endpoint: Option<(Login, Endpoint)>,
    pushed: Pushed,
    next_erasure: Option<Instant>,
}

impl Syncer {
    /// No connection is kept, since a managed server allows few.
    pub fn connect(&mut self, state: &State) -> Result<(Database, Survey)> {
        let kept = self.endpoint.take().filter(|(login, _)| *login == state.login);
        let endpoint = kept.map_or_else(|| Endpoint::new(&state.login), |(_, endpoint)| Ok(endpoint))?;
        let database = Database::connect(&endpoint)?;
        self.endpoint = Some((state.login.clone(), endpoint));
        let survey = database.survey()?;
        ensure!(
            (&survey.team, &survey.member) == (&state.team, &state.member),
            "the database now holds another team: run `backstory team leave --offline`, and join again"
        );
        Ok((database, survey))
    }

    /// What was done before a failure is kept.
    pub fn run(&mut self, service: &Service, state: &mut State, round: Round) -> Result<()> {
        let head = service.memory.log.snapshot().head;
        let exchanged = self.exchange(service, state, round);
        state.save(&service.home)?;
        let erased = exchanged.and_then(|survey| self.erase_if_due(service, &survey, state, round));
        if service.memory.log.snapshot().head != head {
            service.catch_up()?;
        }
        erased
    }

    fn exchange(&mut self, service: &Service, state: &mut State, round: Round) -> Result<Survey> {
        let (database, mut survey) = self.connect(state)?;
        // What cannot be sent is no reason not to receive.
        let pushed = push::push(service, &database, &survey, state, &mut self.pushed);
        if !matches!(pushed, Ok(false)) {
            survey = database.survey()?;
        }
        if round != Round::PushOnly && pull::pull(service, &database, &survey, state)? > 0 {
            // The memory that this takes is given back when the service next falls idle.
            service.health.note_activity();
        }
        pushed.map(|_| survey)
    }

    fn erase_if_due(&mut self, service: &Service, survey: &Survey, state: &mut State, round: Round) -> Result<()> {
        let began = Instant::now();
        let is_due = match round {
            Round::Background => self.next_erasure.is_none_or(|next| began >= next),
            Round::Asked => true,
            Round::PushOnly => false,
        };
        if is_due && pull::erase_withdrawn(service, survey, state)? {
            self.next_erasure = Some(Instant::now() + began.elapsed() * ERASURE_SPACING);
            service.health.note_activity();
        }
        state.save(&service.home)
    }
}
