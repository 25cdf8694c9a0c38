//! Which files the work at hand is likely to change: the latest sessions, and those on the same branch, vote for theirs.

use rustc_hash::FxHashMap;

use super::task_index::IndexedTask;

/// How many sessions of each ranking get a vote.
const VOTERS: usize = 10;
/// A task lists its files most edited first, and the last counts this much less.
const LAST_FILE_DISCOUNT: f32 = 0.4;

/// For each file, its votes and the first session that voted for it.
#[derive(Default)]
pub struct Votes<'a>(FxHashMap<&'a str, (f32, &'a str)>);

impl<'a> Votes<'a> {
    /// Adds the votes of the sessions in a ranking of tasks, best first. A session votes once for each file.
    pub fn with(mut self, ranking: impl Iterator<Item = &'a IndexedTask>, weight: f32) -> Self {
        let mut ballots: Vec<(&str, FxHashMap<&str, f32>)> = Vec::new();
        for stored in ranking.map(|task| &task.stored).filter(|stored| !stored.task.files.is_empty()) {
            let (session, files) = (stored.task.session.as_str(), &stored.task.files);
            let at = ballots.iter().position(|(voter, _)| *voter == session).unwrap_or(ballots.len());
            if at == VOTERS {
                break;
            } else if at == ballots.len() {
                ballots.push((session, FxHashMap::default()));
            }
            for (place, file) in files.iter().enumerate() {
                let vote = ballots[at].1.entry(file).or_default();
                *vote = vote.max(1.0 - LAST_FILE_DISCOUNT * place as f32 / files.len() as f32);
            }
        }
        for (rank, (session, ballot)) in ballots.into_iter().enumerate() {
            for (file, vote) in ballot {
                self.0.entry(file).or_insert((0.0, session)).0 += weight * vote / (rank as f32 + 2.0);
            }
        }
        self
    }

    /// The files with most votes, each with a session that changed it.
    pub fn top(self, count: usize) -> Vec<(&'a str, &'a str)> {
        let mut ranked: Vec<_> = self.0.into_iter().collect();
        ranked.sort_by(|(a, (a_votes, _)), (b, (b_votes, _))| b_votes.total_cmp(a_votes).then(a.cmp(b)));
        ranked.into_iter().take(count).map(|(file, (_, session))| (file, session)).collect()
    }
}
