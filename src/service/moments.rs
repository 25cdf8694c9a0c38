//! Answering hooks, and the worker that listens to live sessions' thinking between them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use backstory_schemas::moment::{Answer, Ask, InjectionRecord, Moment, Stage};
use backstory_schemas::{Time, text};

use super::embedding::Embedding;
use super::recording::Answered;
use super::shared::Shared;
use super::worker::{Turn, UNTIL_WOKEN, Work};
use super::{Service, health, review, status};

/// Of a session start's time, in milliseconds: what is kept for answering, and what may be spent waiting.
const ANSWER_TIME: i64 = 60;
const LONGEST_WAIT: i64 = 130;

pub fn ask(service: &Service, Ask { moment, deadline }: Ask) -> Result<Answer> {
    let is_start = matches!(moment.stage, Stage::SessionStart { .. }) && moment.subagent.is_none();
    let (agent, session, transcript) = (moment.agent.clone(), moment.session.clone(), moment.transcript.clone());
    service.capture.send(move |capture| capture.follow(&agent, &session, transcript));
    if is_start {
        wait_for_latest_lines(service, deadline);
    }
    let mut answer = service.memory().answer(&moment, deadline)?.unwrap_or_default();
    let occasion = moment.stage.occasion();
    let is_opening =
        matches!(moment.stage, Stage::SessionStart { .. } | Stage::Prompt { .. }) && moment.subagent.is_none();
    if is_start && Time::now() < deadline {
        answer.notice = health::tell_once(&service.writer.home, &status::problems(&service.writer))
            .or_else(|| review::offer(&service.writer, &moment));
    }
    let injection = answer.context.as_ref().or(answer.deny.as_ref()).map(|said| InjectionRecord {
        occasion,
        subagent: moment.subagent.clone(),
        items: answer.items.clone(),
        tokens: text::tokens(said.len()),
        denied: answer.deny.is_some(),
        text: said.clone(),
    });
    if injection.is_some() || is_opening {
        let answered = Answered { moment: Moment { stage: Stage::SessionEnd, ..moment }, time: Time::now(), injection };
        service.recording.send(|recording| recording.unrecorded.push(answered));
        service.listening.wake();
    }
    if is_opening {
        service.embedding.send(Embedding::warm_up);
    }
    Ok(answer)
}

/// After `/clear`, the lines that were written a moment ago are the very ones that the new session should hear of.
fn wait_for_latest_lines(service: &Service, deadline: Time) {
    let spare = (deadline.since(Time::now()) - ANSWER_TIME).clamp(0, LONGEST_WAIT);
    let limit = Instant::now() + Duration::from_millis(spare as u64);
    service.capture.read_latest(limit);
    let head = service.capture.state().head.min(service.writer.log.snapshot().head);
    service.projecting.catch_up_briefly(head, limit);
}

pub struct Listening(pub Arc<Shared>);

impl Work for Listening {
    type State = ();

    fn turn(&mut self) -> Turn {
        if let Err(error) = self.0.memory().listen() {
            tracing::warn!("cannot follow a session's thinking: {error:#}");
        }
        Turn::done(UNTIL_WOKEN)
    }
}
