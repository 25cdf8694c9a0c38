//! The sessions, cut down to what format 1 took learnings from.

use std::collections::{HashMap, HashSet};

use backstory_ingest::log::StoredRow;
use backstory_ingest::sources;
use backstory_schemas::event::{Body, Event, Outcome, Via};
use backstory_schemas::learning::{Lesson, Source};
use backstory_schemas::record::{Origin, SELF};
use backstory_schemas::text::head;
use backstory_schemas::{Id, Time};
use rayon::prelude::*;

use super::passages::{self, Kind, Step};
use super::wording;

/// Rows are parsed on every core, this many bytes at a time.
const BATCH_BYTES: usize = 4 << 20;
/// Format 1 learned from no prompt of more than 1,200 bytes.
const MAX_PROMPT_BYTES: usize = 4000;
const COMMAND_BYTES: usize = 500;

/// A statement as format 1 had it.
#[derive(Clone)]
pub struct Stated {
    pub source: Source,
    pub lesson: Lesson,
    /// Where it was stated, or the repository that a colleague shared it of.
    pub directory: String,
    pub author: Option<String>,
}

struct Unparsed {
    origin: Origin,
    key: u64,
    time: Time,
    json: String,
}

#[derive(Default)]
pub struct History {
    unparsed: Vec<Unparsed>,
    unparsed_bytes: usize,
    sessions: HashMap<String, Session>,
}

#[derive(Default)]
struct Session {
    /// What gave its project: its first directory in git, or else its first.
    directory: String,
    is_in_git: bool,
    steps: Vec<Step>,
}

impl History {
    pub fn add(&mut self, origin: &Origin, StoredRow { key, time, json }: StoredRow) {
        if origin.agent != SELF && origin.thread.is_empty() {
            self.unparsed.push(Unparsed { origin: origin.clone(), key, time, json: json.into() });
            self.unparsed_bytes += json.len();
        }
        if self.unparsed_bytes > BATCH_BYTES {
            self.parse();
        }
    }

    fn parse(&mut self) {
        let rows = std::mem::take(&mut self.unparsed);
        let steps: Vec<Vec<Step>> = rows.par_iter().map(steps).collect();
        for (Unparsed { origin, .. }, steps) in rows.into_iter().zip(steps) {
            let session = self.sessions.entry(origin.session).or_default();
            let is_in_git = !["", "HEAD"].contains(&origin.branch.as_str());
            if session.directory.is_empty() || (is_in_git && !session.is_in_git) {
                (session.directory, session.is_in_git) = (origin.cwd, is_in_git);
            }
            session.steps.extend(steps);
        }
        self.unparsed_bytes = 0;
    }

    /// The statements that had the `wanted` ids.
    pub fn find(mut self, wanted: &HashSet<Id>) -> Vec<Stated> {
        self.parse();
        let of_session = |(session, Session { directory, mut steps, .. }): (String, Session)| {
            steps.sort_by_key(|step| step.time);
            passages::find(&steps, wanted).into_iter().map(move |(source, lesson)| {
                let source = Source { session: Some(session.clone()), ..source };
                Stated { source, lesson, directory: directory.clone(), author: None }
            })
        };
        self.sessions.into_par_iter().flat_map_iter(of_session).collect()
    }
}

fn steps(row: &Unparsed) -> Vec<Step> {
    let stored = StoredRow { key: row.key, time: row.time, json: &row.json };
    let (events, _) = sources::events(&row.origin, stored).unwrap_or_default();
    // An event's id depends on its place in the row, which today's parser may count differently.
    let places = events.len() + 2;
    let step = |Event { id, time, body, .. }: Event| {
        let kind = match body {
            Body::Prompt { text, via } => {
                Kind::Prompt { text: head(&text, MAX_PROMPT_BYTES).into(), refuses: via == Via::Refusal }
            }
            Body::Note { text, .. } if text.len() <= MAX_PROMPT_BYTES => Kind::Note(text),
            Body::Reply { text } | Body::Thinking { text } => Kind::Prose(text),
            Body::ToolCall(call) => match call.command() {
                Some(line) => Kind::Run { line: head(line.trim(), COMMAND_BYTES).into(), call: call.id },
                None => Kind::Edit(call.edited().next()?.into()),
            },
            Body::ToolResult { call, text, outcome } => {
                let errors = wording::error_lines(&text, outcome != Outcome::Ok);
                (!errors.is_empty()).then_some(Kind::Failure { call, errors })?
            }
            _ => return None,
        };
        let old_ids = (0..places).map(|place| sources::event_id(row.key, place)).collect();
        Some(Step { id, old_ids, time, kind })
    };
    events.into_iter().filter(|event| !event.delegated).filter_map(step).collect()
}
