//! The worker that writes down what hooks were told, after they have had their answer.

use std::time::Duration;

use backstory_ingest::log::Run;
use backstory_ingest::sources;
use backstory_schemas::Time;
use backstory_schemas::moment::{InjectionRecord, Moment};
use backstory_schemas::record::Action;
use backstory_schemas::status::Root;

use super::capture::Capture;
use super::hooks_heard::HooksHeard;
use super::worker::{Turn, UNTIL_WOKEN, Work, Worker};
use super::writer::Writer;

/// The longest that a caller waits for the records to be written.
pub const PATIENCE: Duration = Duration::from_secs(3);

pub struct Answered {
    pub moment: Moment,
    pub time: Time,
    pub injection: Option<InjectionRecord>,
}

pub struct Recording {
    writer: Writer,
    capture: Worker<Capture>,
    heard: HooksHeard,
    pub unrecorded: Vec<Answered>,
}

impl Recording {
    pub fn new(writer: &Writer, capture: &Worker<Capture>) -> Self {
        Self {
            writer: writer.clone(),
            capture: capture.clone(),
            heard: HooksHeard::open(&writer.home),
            unrecorded: Vec::new(),
        }
    }
}

impl Work for Recording {
    type State = ();

    /// Records what was said, and learns where the sessions work and keep their transcripts.
    fn turn(&mut self) -> Turn {
        let (settings, mut runs) = (self.writer.settings(), Vec::new());
        let is_enabled = |answered: &Answered| settings.config.is_enabled(&answered.moment.agent);
        for Answered { moment, time, injection } in self.unrecorded.drain(..).filter(is_enabled) {
            self.heard.note(&self.writer.home, &moment.agent, time);
            let source = sources::named(&moment.agent).zip(moment.transcript);
            if let Some(path) = source.and_then(|(source, transcript)| source.root_of(transcript.as_ref())) {
                let root = Root { agent: moment.agent, path: path.to_string_lossy().into() };
                self.capture.send(|capture| capture.add_roots([root]));
            }
            runs.extend(self.writer.location(&moment.cwd).ok().flatten());
            let action = |injection: InjectionRecord| {
                Run::action(
                    &settings.policy,
                    &moment.session,
                    &moment.cwd,
                    time,
                    &Action::Injected(injection.without_markers()),
                )
            };
            runs.extend(injection.map(action).and_then(Result::ok));
        }
        if !runs.is_empty()
            && let Err(error) = self.writer.append_without_waiting(runs)
        {
            tracing::warn!("cannot record what was said: {error:#}");
        }
        Turn::done(UNTIL_WOKEN)
    }
}

impl Worker<Recording> {
    /// Returns once all that hooks have been told so far is in the log.
    pub fn flush(&self) {
        self.brief_round(std::time::Instant::now() + PATIENCE, |()| false, |_| ());
    }
}
