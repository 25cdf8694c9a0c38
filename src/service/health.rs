//! What is wrong, and whether the service has had anything to do.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use backstory_hooks::Home;
use backstory_schemas::Id;
use backstory_schemas::failure::{Failure, FailureKind};
use backstory_schemas::status::Problem;
use backstory_schemas::text::line;
use parking_lot::Mutex;

pub struct Health {
    log_file: PathBuf,
    /// By the part of the service that found them.
    problems: Mutex<BTreeMap<&'static str, Vec<Problem>>>,
    activity: Mutex<Activity>,
}

struct Activity {
    /// When there last was any, or when the service started.
    last: Instant,
    has_been_any: bool,
    is_resting: bool,
}

impl Health {
    pub fn new(log_file: PathBuf) -> Self {
        let activity = Activity { last: Instant::now(), has_been_any: false, is_resting: false };
        Self { log_file, problems: Mutex::default(), activity: activity.into() }
    }

    /// Replaces the problems that `part` reported before.
    pub fn report(&self, part: &'static str, problems: impl IntoIterator<Item = Problem>) {
        let problems: Vec<Problem> = problems.into_iter().collect();
        let before = self.problems.lock().insert(part, problems.clone()).unwrap_or_default();
        problems
            .iter()
            .filter(|problem| !before.contains(problem))
            .for_each(|problem| tracing::warn!("{}", line(&problem.what, 300)));
    }

    pub fn problems(&self) -> Vec<Problem> {
        self.problems.lock().values().flatten().cloned().collect()
    }

    /// The answer to a request during which code panicked.
    pub fn bug(&self) -> Failure {
        Failure::new(FailureKind::Bug, "the service hit a bug", format!("see {}", self.log_file.display()))
    }

    pub fn note_crash(&self, thread: &'static str) {
        let mend =
            format!("run `backstory service stop`; if it happens again, report the end of {}", self.log_file.display());
        let problem = Problem::new(format!("the service's {thread} thread crashed"), mend);
        self.report("crash", [Problem { stops_capture: thread == "capture", ..problem }]);
    }

    pub fn note_activity(&self) {
        *self.activity.lock() = Activity { last: Instant::now(), has_been_any: true, is_resting: false };
    }

    pub fn is_resting_after_work(&self) -> bool {
        let activity = self.activity.lock();
        activity.is_resting && activity.has_been_any
    }

    /// True once for each time that nothing has happened for `quiet`.
    pub fn falls_idle(&self, quiet: Duration) -> bool {
        let mut activity = self.activity.lock();
        activity.last.elapsed() >= quiet && !std::mem::replace(&mut activity.is_resting, true)
    }
}

/// What to tell the user if capture has stopped and they have not been told yet.
pub fn tell_once(home: &Home, problems: &[Problem]) -> Option<String> {
    static TOLD: Mutex<Option<Id>> = Mutex::new(None);
    let (file, mut told) = (home.state.join("told"), TOLD.lock());
    let Some(problem) = problems.iter().find(|problem| problem.stops_capture) else {
        *told = None;
        drop(std::fs::remove_file(file));
        return None;
    };
    // The file outlasts a restart, and the memory does for a disk that is full.
    let id = Id::of([&problem.what]);
    let is_news = told.replace(id) != Some(id) && std::fs::read_to_string(&file).ok() != Some(id.to_string());
    is_news.then(|| {
        drop(std::fs::write(&file, id.to_string()));
        format!("backstory is missing new history: {}. To mend it: {}.", line(&problem.what, 400), problem.mend)
    })
}
