//! One round: survey, push, pull, erase.

use std::time::Instant;

use anyhow::{Result, ensure};
use backstory_schemas::team::Login;

use super::database::{Database, Survey};
use super::host::Host;
use super::login::Endpoint;
use super::pull;
use super::push::{self, Pushed};
use super::state::State;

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
    /// Whether this round may have added rows to the log.
    has_received: bool,
}

impl Syncer {
    /// No connection is kept, since a managed server allows few.
    pub fn connect(&mut self, host: &dyn Host, state: &State) -> Result<(Database, Survey)> {
        let kept = self.endpoint.take().filter(|(login, _)| *login == state.login);
        let endpoint = kept.map_or_else(|| Endpoint::new(&state.login), |(_, endpoint)| Ok(endpoint))?;
        let database = Database::connect(&endpoint, &host.memory().settings().config.team)?;
        self.endpoint = Some((state.login.clone(), endpoint));
        let survey = database.survey()?;
        ensure!(
            (&survey.team, &survey.member) == (&state.team, &state.member),
            "the database now holds another team: run `backstory team leave --offline`, and join again"
        );
        Ok((database, survey))
    }

    /// What was done before a failure is kept.
    pub fn run(&mut self, host: &dyn Host, state: &mut State, round: Round) -> Result<()> {
        let exchanged = self.exchange(host, state, round);
        state.save(host.home())?;
        let erased = exchanged.and_then(|survey| self.erase_if_due(host, &survey, state, round));
        if std::mem::take(&mut self.has_received) {
            host.catch_up()?;
        }
        erased
    }

    fn exchange(&mut self, host: &dyn Host, state: &mut State, round: Round) -> Result<Survey> {
        let (database, mut survey) = self.connect(host, state)?;
        // What cannot be sent is no reason not to receive.
        let pushed = push::push(host, &database, &survey, state, &mut self.pushed);
        if !matches!(pushed, Ok(false)) {
            survey = database.survey()?;
        }
        if round != Round::PushOnly {
            let added = pull::pull(host, &database, &survey, state);
            self.has_received = !matches!(added, Ok(0));
            added?;
        }
        pushed.map(|_| survey)
    }

    fn erase_if_due(&mut self, host: &dyn Host, survey: &Survey, state: &mut State, round: Round) -> Result<()> {
        let began = Instant::now();
        let is_due = match round {
            Round::Background => self.next_erasure.is_none_or(|next| began >= next),
            Round::Asked => true,
            Round::PushOnly => false,
        };
        if is_due && pull::erase_withdrawn(host, survey, state)? {
            self.next_erasure = Some(Instant::now() + began.elapsed() * ERASURE_SPACING);
        }
        state.save(host.home())
    }
}
