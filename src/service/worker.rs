//! A thread that owns its state. Others send it jobs, and read or wait on the one value that it publishes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use backstory_schemas::failure::Failure;

use super::health::Health;
use super::watch::Watch;

/// The pause of a worker that has nothing to do until it is woken.
pub const UNTIL_WOKEN: Duration = Duration::from_secs(24 * 60 * 60);
const AFTER_A_CRASH: Duration = Duration::from_secs(10);

pub trait Work: Send + 'static {
    /// What it tells others. Listeners are woken when this changes.
    type State: Clone + Default + PartialEq + Send;

    /// Does a short piece of work. Jobs run between turns, and a turn follows every job.
    fn turn(&mut self) -> Turn;

    fn state(&self) -> Self::State {
        Self::State::default()
    }
}

/// A job cuts either pause short.
pub enum Turn {
    Continue {
        pause: Duration,
    },
    /// A round is over: all that there was to do is done, or has failed.
    Finished {
        result: Result<()>,
        pause: Duration,
    },
}

impl Turn {
    pub const AT_ONCE: Self = Self::Continue { pause: Duration::ZERO };

    pub fn done(pause: Duration) -> Self {
        Self::Finished { result: Ok(()), pause }
    }
}

#[derive(Clone, Default)]
pub struct Progress<S> {
    pub state: S,
    /// Whether it is in a job or a turn.
    pub is_busy: bool,
    /// How many rounds are over.
    pub rounds: u64,
    /// Why the last of them failed.
    failure: Option<Failure>,
}

type Job<W> = Box<dyn FnOnce(&mut W) + Send>;

pub struct Worker<W: Work> {
    name: &'static str,
    jobs: Sender<Job<W>>,
    health: Arc<Health>,
    pub progress: Arc<Watch<Progress<W::State>>>,
}

/// The other end of a [`Worker`], before its thread runs.
pub struct Unstarted<W: Work> {
    worker: Worker<W>,
    jobs: Receiver<Job<W>>,
}

impl<W: Work> Clone for Worker<W> {
    fn clone(&self) -> Self {
        Self { name: self.name, jobs: self.jobs.clone(), health: self.health.clone(), progress: self.progress.clone() }
    }
}

impl<W: Work> Worker<W> {
    pub fn new(name: &'static str, health: &Arc<Health>) -> (Self, Unstarted<W>) {
        let (sender, jobs) = mpsc::channel();
        let worker = Self { name, jobs: sender, health: health.clone(), progress: Arc::default() };
        (worker.clone(), Unstarted { worker, jobs })
    }

    pub fn state(&self) -> W::State {
        self.progress.get().state
    }

    pub fn is_busy(&self) -> bool {
        self.progress.get().is_busy
    }

    /// Does not wait for the job.
    pub fn send(&self, job: impl FnOnce(&mut W) + Send + 'static) {
        drop(self.jobs.send(Box::new(job)));
    }

    pub fn wake(&self) {
        self.send(|_| ());
    }

    pub fn wake_on<T: Clone>(&self, watch: &Watch<T>) {
        let worker = self.clone();
        watch.on_change(move || worker.wake());
    }

    fn submit<T: Send + 'static>(&self, job: impl FnOnce(&mut W) -> T + Send + 'static) -> Receiver<T> {
        let (reply, replied) = mpsc::channel();
        self.send(move |work| drop(reply.send(job(work))));
        replied
    }

    /// Waits for the job.
    pub fn run<T: Send + 'static>(&self, job: impl FnOnce(&mut W) -> Result<T> + Send + 'static) -> Result<T> {
        self.submit(job).recv().map_err(|_| self.health.bug())?
    }

    /// Waits for the job, and then for the end of the round that follows it.
    pub fn round(&self, job: impl FnOnce(&mut W) -> Result<()> + Send + 'static) -> Result<()> {
        let progress = self.progress.clone();
        let before = self.run(move |work| job(work).map(|()| progress.get().rounds))?;
        let after = self.progress.wait_until(None, |progress| progress.rounds > before);
        after.failure.map_or(Ok(()), |failure| Err(failure.into()))
    }

    /// As [`Self::round`], for a caller who waits no longer than `deadline`, and not at all for long work.
    pub fn brief_round(&self, deadline: Instant, is_long: fn(&W::State) -> bool, job: fn(&mut W)) {
        if is_long(&self.state()) {
            return;
        }
        let progress = self.progress.clone();
        let begun = self.submit(move |work| {
            job(work);
            progress.get().rounds
        });
        if let Ok(before) = begun.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            self.progress.wait_until(Some(deadline), |progress| progress.rounds > before || is_long(&progress.state));
        }
    }
}

impl<W: Work> Unstarted<W> {
    /// Runs `work` for as long as the process lives. After a panic it goes on, since capture must not die unseen.
    pub fn start(self, mut work: W) -> Result<()> {
        self.publish(&work, None);
        let thread = std::thread::Builder::new().name(self.worker.name.into());
        let run = move || {
            let mut pause = Duration::ZERO;
            loop {
                let first_job = self.jobs.recv_timeout(pause).ok();
                self.worker.progress.update(|progress| {
                    progress.is_busy = true;
                    false
                });
                let jobs_and_turn = || {
                    first_job.into_iter().chain(self.jobs.try_iter()).for_each(|job| job(&mut work));
                    work.turn()
                };
                let turn = catch_unwind(AssertUnwindSafe(jobs_and_turn)).unwrap_or_else(|_| {
                    self.worker.health.note_crash(self.worker.name);
                    Turn::Finished { result: Err(self.worker.health.bug().into()), pause: AFTER_A_CRASH }
                });
                let result;
                (pause, result) = match turn {
                    Turn::Continue { pause } => (pause, None),
                    Turn::Finished { result, pause } => (pause, Some(result)),
                };
                self.publish(&work, result);
            }
        };
        thread.spawn(run).map(drop).context("cannot start a thread")
    }

    fn publish(&self, work: &W, finished: Option<Result<()>>) {
        let state = work.state();
        self.worker.progress.update(|progress| {
            progress.is_busy = false;
            if let Some(result) = finished {
                progress.rounds += 1;
                progress.failure = result.err().map(|error| Failure::of(&*error));
            }
            std::mem::replace(&mut progress.state, state) != progress.state
        });
    }
}

#[cfg(test)]
mod tests {
    use backstory_schemas::failure::FailureKind;

    use super::*;

    /// Takes one turn for each thing that it is given to do, and cannot do a thirteenth.
    #[derive(Default)]
    struct Counter {
        wanted: u32,
        done: u32,
    }

    impl Work for Counter {
        type State = u32;

        fn turn(&mut self) -> Turn {
            if self.done == self.wanted {
                return Turn::done(UNTIL_WOKEN);
            }
            self.done += 1;
            assert_ne!(self.done, 13);
            Turn::AT_ONCE
        }

        fn state(&self) -> u32 {
            self.done
        }
    }

    #[test]
    fn a_round_ends_when_the_work_is_done_or_has_crashed_and_the_worker_goes_on() {
        let health = Arc::new(Health::new("service.log".into()));
        let (worker, thread) = Worker::new("counter", &health);
        thread.start(Counter::default()).unwrap();
        let count_to = |wanted| {
            worker.round(move |counter: &mut Counter| {
                counter.wanted = wanted;
                Ok(())
            })
        };
        count_to(10).unwrap();
        assert_eq!(worker.state(), 10);
        assert_eq!(Failure::of(&*count_to(20).unwrap_err()).kind, FailureKind::Bug);
        assert_eq!(health.problems()[0].what, "the service's counter thread crashed");
        count_to(20).unwrap();
        assert_eq!(worker.state(), 20);
    }
}
