//! Answering hooks. All that has to be written because of one is written afterwards, by this module's thread.

use std::sync::Arc;

use anyhow::Result;
use backstory_ingest::sources;
use backstory_schemas::moment::{Answer, Ask, InjectionRecord, Moment, Stage};
use backstory_schemas::record::Action;
use backstory_schemas::status::Root;
use backstory_schemas::{Time, text};
use parking_lot::Mutex;

use super::bell::Bell;
use super::{Service, health};

/// Of a session start's time, in milliseconds: what is kept for answering, and what may be spent waiting.
const ANSWER_TIME: i64 = 60;
const LONGEST_WAIT: i64 = 130;

#[derive(Default)]
pub struct Moments {
    pub bell: Bell,
    /// Moments that were answered, each with its time and with what was said.
    unrecorded: Mutex<Vec<(Moment, Time, Option<InjectionRecord>)>>,
    /// Held while they are written.
    recording: Mutex<()>,
}

impl Service {
    pub(super) fn ask(&self, Ask { moment, deadline }: Ask) -> Result<Answer> {
        let is_start = matches!(moment.stage, Stage::SessionStart { .. }) && moment.subagent.is_none();
        if is_start {
            self.wait_for_latest_lines(deadline.plus(-ANSWER_TIME).min(Time::now().plus(LONGEST_WAIT)));
        }
        let mut answer = self.memory.answer(&moment, deadline)?.unwrap_or_default();
        let occasion = moment.stage.occasion();
        let is_opening =
            matches!(moment.stage, Stage::SessionStart { .. } | Stage::Prompt { .. }) && moment.subagent.is_none();
        if is_start && Time::now() < deadline {
            answer.notice = health::tell_once(&self.home, &self.problems());
        }
        let offer = answer.context.as_ref().or(answer.deny.as_ref()).map(|said| InjectionRecord {
            occasion,
            subagent: moment.subagent.clone(),
            items: answer.items.clone(),
            tokens: text::tokens(said.len()),
            denied: answer.deny.is_some(),
            text: said.clone(),
        });
        if offer.is_some() || is_opening {
            self.moments.unrecorded.lock().push((Moment { stage: Stage::SessionEnd, ..moment }, Time::now(), offer));
            self.moments.bell.ring();
        }
        if is_opening {
            self.embedding.warm_up();
        }
        Ok(answer)
    }

    /// Records what was offered, and learns where the sessions work and keep their transcripts.
    pub(super) fn record_moments(&self) {
        let _recording = self.moments.recording.lock();
        let (settings, mut runs) = (self.memory.settings(), Vec::new());
        let unrecorded = std::mem::take(&mut *self.moments.unrecorded.lock());
        for (moment, time, offer) in
            unrecorded.into_iter().filter(|(moment, ..)| settings.config.is_enabled(&moment.agent))
        {
            let root = sources::named(&moment.agent)
                .zip(moment.transcript)
                .and_then(|(source, transcript)| source.root_of(transcript.as_ref()));
            self.add_roots(root.map(|path| Root { agent: moment.agent.clone(), path: path.to_string_lossy().into() }));
            runs.extend(self.location(&moment.cwd).ok().flatten());
            let action = offer.map(|offer| {
                backstory_ingest::log::Run::action(
                    &settings.policy,
                    &moment.session,
                    &moment.cwd,
                    time,
                    &Action::Injected(offer),
                )
            });
            runs.extend(action.and_then(Result::ok));
        }
        if runs.is_empty() {
            return;
        }
        match self.memory.log.append(&settings.policy, runs, &[]) {
            Ok(0) => {}
            Ok(_) => self.projecting.bell.ring(),
            Err(error) => tracing::warn!("cannot record what was offered: {error:#}"),
        }
    }

    /// Returns once queries see what hooks have been told so far. During long work they see it later instead.
    pub(super) fn settle_moments(&self) -> Result<()> {
        self.record_moments();
        let lag = self.memory.log.snapshot().head.saturating_sub(self.memory.projections.cursor());
        if (1..1 << 20).contains(&lag) { self.catch_up() } else { Ok(()) }
    }
}

pub fn follow(service: &Arc<Service>) {
    loop {
        service.moments.bell.wait(Bell::NEVER);
        if let Err(error) = service.memory.listen() {
            tracing::warn!("cannot follow a session's thinking: {error:#}");
        }
        service.record_moments();
    }
}
