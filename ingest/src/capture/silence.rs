//! Noticing that an agent's store grows while nothing is taken from it, as when the agent has changed its format.

use std::collections::BTreeMap;
use std::path::PathBuf;

use backstory_schemas::event::Body;
use backstory_schemas::status::Problem;
use serde::{Deserialize, Serialize};

use super::intake::Position;
use crate::log::Run;
use crate::sources;

/// Agents end a session with a few rows of bookkeeping, whose types change with their releases.
const MANY_DOUBTFUL_ROWS: u64 = 50;
/// An agent that is opened and closed leaves a transcript without conversation, but a small one.
const MANY_FILES: usize = 3;
const BYTES_OF_MANY_FILES: u64 = 256 << 10;
/// Progress reports and copies of requests can take some megabytes within a conversation.
const BYTES_OF_ONE_FILE: u64 = 8 << 20;
/// In nanoseconds. What an agent keeps beside a transcript can be written a while after it.
const AFTERMATH: i64 = 3600 * 1_000_000_000;

const MEND: &str =
    "upgrade backstory, which reads the files again; until then this agent's new sessions are not remembered";

/// What a transcript has held since its last conversation. It is all zero for one that ends with some.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Silence {
    bytes: u64,
    /// Rows that could not be read, or whose type is unknown.
    doubtful_rows: u64,
    understood_rows: u64,
}

impl Silence {
    /// Takes in a turn that read `bytes` more, kept `runs` and skipped some lines.
    pub(super) fn note(&mut self, runs: &[Run], bytes: u64, skipped: u64) {
        let is_conversation = |body: &Body| !matches!(body, Body::Note { .. } | Body::Mark { .. });
        for (origin, row) in runs.iter().flat_map(|run| run.rows.iter().map(|row| (&run.origin, row))) {
            let parsed = sources::named(&origin.agent).and_then(|source| source.parse(origin, row.json.as_str()).ok());
            match parsed.filter(|parsed| parsed.unknown.is_none()) {
                Some(parsed) if parsed.bodies.iter().any(is_conversation) => return *self = Self::default(),
                Some(_) => self.understood_rows += 1,
                None => self.doubtful_rows += 1,
            }
        }
        self.bytes += bytes;
        self.doubtful_rows += skipped;
    }
}

/// By agent, the latest file that looks like a transcript but is in no form that is read, and when it was written.
pub(super) type Strays = BTreeMap<&'static str, (i64, PathBuf)>;

fn has_told(file: &Position) -> bool {
    file.silence.bytes < file.offset
}

fn is_not_understood(file: &Position) -> bool {
    let Silence { doubtful_rows, understood_rows, .. } = file.silence;
    doubtful_rows >= MANY_DOUBTFUL_ROWS || (doubtful_rows >= 2 && understood_rows == 0 && !has_told(file))
}

/// The agents whose latest files gave nothing.
pub(super) fn problems<'a>(files: impl Iterator<Item = &'a Position>, strays: &Strays) -> Vec<Problem> {
    let mut by_agent: BTreeMap<&str, Vec<&Position>> = strays.keys().map(|agent| (*agent, Vec::new())).collect();
    files.for_each(|file| by_agent.entry(&file.origin.agent).or_default().push(file));
    let problem = |(agent, mut files): (&str, Vec<&Position>)| {
        if let Some((part, file)) = files.iter().find_map(|file| Some((file.unknown_part.as_ref()?, file))) {
            let what = format!("{agent} keeps sessions in {part} of {}, which is not read", file.origin.transcript);
            return Some(Problem::new(what, MEND).stopping_capture());
        }
        let has_gone_quiet = |file: &Position| is_not_understood(file) || file.silence.bytes >= BYTES_OF_ONE_FILE;
        let telling = files.iter().filter(|file| has_told(file) && !has_gone_quiet(file));
        let last_told = telling.map(|file| file.stamp.modified).max().unwrap_or(i64::MIN);
        files.retain(|file| file.stamp.modified > last_told);
        let are_many = files.len() >= MANY_FILES
            && files.iter().map(|file| file.silence.bytes).sum::<u64>() >= BYTES_OF_MANY_FILES;
        let quiet = files.iter().filter(|file| are_many || has_gone_quiet(file)).max_by_key(|file| file.stamp.modified);
        if let Some(file) = quiet {
            let what =
                format!("{agent}'s store has grown, but no conversation could be read from {}", file.origin.transcript);
            return Some(Problem { stops_capture: is_not_understood(file), ..Problem::new(what, MEND) });
        }
        let (_, path) = strays.get(agent).filter(|(written, _)| *written > last_told.saturating_add(AFTERMATH))?;
        Some(Problem::new(format!("{agent}'s latest history is in a form that is not read: {}", path.display()), MEND))
    };
    by_agent.into_iter().filter_map(problem).collect()
}
