//! Which files the work at hand is likely to change: the latest tasks and the closest ones vote for their own.

use backstory_schemas::text::file_name;
use rustc_hash::{FxHashMap, FxHashSet};

use super::task_index::IndexedTask;

/// How many tasks of each ranking get a vote.
const VOTERS: usize = 12;

#[derive(Default)]
pub struct Votes<'a> {
    by_file: FxHashMap<&'a str, f32>,
    voters: Vec<&'a IndexedTask>,
}

/// The files with most votes, and the sessions that changed them.
pub struct Likely<'a> {
    pub files: Vec<&'a str>,
    pub sessions: Vec<String>,
}

impl<'a> Votes<'a> {
    /// Adds the votes of a ranking of tasks, best first. A task that touched everything says little of any one file.
    pub fn with(mut self, ranking: impl Iterator<Item = &'a IndexedTask>, weight: f32) -> Self {
        for (rank, voter) in ranking.filter(|task| !task.stored.task.files.is_empty()).take(VOTERS).enumerate() {
            let files = &voter.stored.task.files;
            let count = files.len() as f32;
            let each = weight / (rank as f32 + 2.0) / count.max(3.0).powf(0.25);
            // Files are listed most edited first.
            for (place, file) in files.iter().enumerate() {
                *self.by_file.entry(file).or_default() += each * (1.0 - 0.4 * place as f32 / count);
            }
            self.voters.push(voter);
        }
        self
    }

    /// Leaves out the files that a request names, which the agent will find by itself.
    pub fn beside(mut self, request: &str) -> Self {
        let words = request.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
        let named: FxHashSet<&str> =
            words.map(|word| word.trim_end_matches('.')).filter(|word| word.contains('.')).collect();
        self.by_file.retain(|file, _| !named.contains(file_name(file)));
        self
    }

    pub fn top(self, count: usize) -> Likely<'a> {
        let mut ranked: Vec<(&str, f32)> = self.by_file.into_iter().collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(b.0)));
        let files: Vec<&str> = ranked.into_iter().take(count).map(|(file, _)| file).collect();
        let changer =
            |file: &&str| self.voters.iter().find(|voter| voter.stored.task.files.iter().any(|own| own == file));
        let sessions = files.iter().filter_map(changer).map(|voter| voter.stored.task.session.clone()).collect();
        Likely { files, sessions }
    }
}
