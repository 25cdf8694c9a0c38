//! What the user typed, prompt by prompt, for the review: their own words, which prompts have been reviewed, the quotes
//! behind each proposal, and the replies that approve proposals.

mod context;
mod reply;

use std::path::Path;

use anyhow::Result;
use backstory_ingest::speaker;
use backstory_schemas::event::{Body, Via};
use backstory_schemas::record::Action;
use backstory_schemas::review::Quote;
use backstory_schemas::text::{head, line};
use backstory_schemas::{Id, Time, hash};
use rustc_hash::FxHashSet;

pub use self::reply::{Reply, codes_in};
use crate::batch::Batch;
use crate::projection::{Projection, Store};
use crate::story::{StepKind, Story};
use crate::table::{self, Table, Writer};

const SCHEMA: &str = "
    CREATE TABLE prompts(id INTEGER PRIMARY KEY, session TEXT, time INTEGER, wording INTEGER, words TEXT, after TEXT,
        pasted TEXT, reply TEXT);
    CREATE INDEX prompts_of_session ON prompts(session, time);
    CREATE INDEX replies ON prompts(time) WHERE reply IS NOT NULL;
    CREATE TABLE reviewed(id INTEGER PRIMARY KEY);
    CREATE TABLE quotes(statement INTEGER, session TEXT, json TEXT);
    CREATE INDEX quotes_of_statement ON quotes(statement);
    CREATE TABLE codes_in_commands(code TEXT, session TEXT, time INTEGER)";

/// Of a longer specification, the end is seldom about anything but that one job.
const MAX_WORDS_BYTES: usize = 4000;
/// Prompts that begin alike for this long come from one template.
const WORDING_BYTES: usize = 160;
/// A queued prompt comes again within this many turns, if at all.
const QUEUED_FOR_TURNS: usize = 8;
const PASTE_CHARACTERS: usize = 60;

#[derive(Clone, Debug)]
pub struct Prompt {
    pub id: Id,
    pub session: String,
    pub time: Time,
    /// The same for repeats and canned prompts.
    pub wording: i64,
    /// The user's own, on one line.
    pub words: String,
    /// What the agent had just done.
    pub after: String,
    /// The start of what was pasted.
    pub pasted: String,
    pub reviewed: bool,
}

/// A typed reply that names proposals.
pub struct TypedReply {
    pub id: Id,
    pub session: String,
    pub time: Time,
    pub reply: Reply,
}

/// A prompt as it is stored, if it has any words of the user's.
fn prompt_at(story: &Story, index: usize) -> Option<(Prompt, Option<Reply>)> {
    let step = &story.steps[index];
    let StepKind::Prompt { text, via, .. } = &step.kind else { return None };
    let own = speaker::own_lines(text);
    let words = line(head(&own.join(" "), MAX_WORDS_BYTES), usize::MAX);
    let readable = speaker::readable(text);
    let is_own = |pasted: &str| own.contains(&pasted);
    let mut rest = readable.lines().map(str::trim).filter(|line| !is_own(line) && !line.starts_with("```"));
    let pasted = rest.find_map(|pasted| {
        let pasted = own.iter().find_map(|line| pasted.strip_prefix(line)).unwrap_or(pasted);
        pasted.contains(char::is_alphabetic).then(|| line(pasted, PASTE_CHARACTERS))
    });
    let lower = head(&words, WORDING_BYTES).to_lowercase();
    let turn_start = story.steps[..index].iter().rposition(|step| matches!(step.kind, StepKind::Prompt { .. }));
    let prompt = Prompt {
        id: step.id,
        session: story.session.clone(),
        time: step.time,
        wording: hash(lower.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty())) as i64,
        after: context::describe(&story.steps[turn_start.map_or(0, |at| at + 1)..index], *via),
        pasted: pasted.unwrap_or_default(),
        words,
        reviewed: false,
    };
    // The options of a question are the agent's words, whichever the user picks.
    let reply = Reply::read(text).filter(|_| *via != Via::Answer);
    (reply.is_some() || prompt.words.contains(char::is_alphabetic)).then_some((prompt, reply))
}

/// The places, from `first` on, of the prompts that a person wrote. One that was queued counts where it comes again, if it does.
fn typed_prompts(story: &Story, first: usize) -> Vec<usize> {
    let (mut later, mut found) = (FxHashSet::default(), Vec::new());
    for (index, step) in story.steps.iter().enumerate().skip(first).rev() {
        if let StepKind::Prompt { text, via, .. } = &step.kind
            && (later.insert(text) || *via != Via::Queued)
            && *via != Via::Plan
        {
            found.push(index);
        }
    }
    found
}

pub struct Prompts {
    table: Table,
}

impl Prompts {
    pub(crate) fn new(folder: &Path) -> Self {
        Self { table: Table::new(folder, SCHEMA) }
    }

    /// The prompts of some sessions, oldest first, without the replies to proposals.
    pub fn of_sessions(&self, sessions: &[&String]) -> Result<Vec<Prompt>> {
        let sql = "SELECT id, session, time, wording, words, after, pasted, id IN reviewed FROM prompts
                   WHERE session IN (SELECT value FROM json_each(?)) AND reply IS NULL ORDER BY time, id";
        self.table.rows(sql, [serde_json::to_string(sessions)?], |row| {
            Ok(Prompt {
                id: table::id_column(row, 0)?,
                session: row.get(1)?,
                time: Time(row.get(2)?),
                wording: row.get(3)?,
                words: row.get(4)?,
                after: row.get(5)?,
                pasted: row.get(6)?,
                reviewed: row.get(7)?,
            })
        })
    }

    /// How many differently worded prompts of some sessions have not been reviewed, counted up to `enough`.
    pub fn count_unreviewed(&self, sessions: &[&String], enough: usize) -> Result<usize> {
        let sql = "SELECT count(*) FROM (SELECT DISTINCT wording FROM prompts
                   WHERE session IN (SELECT value FROM json_each(?)) AND reply IS NULL AND id NOT IN reviewed LIMIT ?)";
        let params = (serde_json::to_string(sessions)?, i64::try_from(enough).unwrap_or(-1));
        Ok(self.table.row(sql, params, |row| Ok(row.get::<_, i64>(0)? as usize))?.unwrap_or(0))
    }

    /// The quotes that were recorded with a statement of a learning.
    pub fn quotes(&self, statement: Id) -> Result<Vec<Quote>> {
        self.table
            .rows("SELECT json FROM quotes WHERE statement = ?", [statement.bits() as i64], |row| table::json(row, 0))
    }

    /// The replies that have not been acted on, oldest first.
    pub fn open_replies(&self) -> Result<Vec<TypedReply>> {
        let sql =
            "SELECT id, session, time, reply FROM prompts WHERE reply IS NOT NULL AND id NOT IN reviewed ORDER BY time";
        self.table.rows(sql, [], |row| {
            let (id, time) = (table::id_column(row, 0)?, Time(row.get(2)?));
            Ok(TypedReply { id, session: row.get(1)?, time, reply: table::json(row, 3)? })
        })
    }

    /// Whether an agent put `code` into a command of another program than backstory within a stretch of time.
    pub fn was_in_command(&self, code: &str, from: Time, until: Time) -> Result<bool> {
        let sql = "SELECT 1 FROM codes_in_commands WHERE code = ? AND time BETWEEN ? AND ? LIMIT 1";
        Ok(self.table.row(sql, (code, from.0, until.0), |_| Ok(()))?.is_some())
    }

    /// Only prompts that came or went are written, so a line added to a long session costs no more than in a short one.
    fn update(&self, table: &Writer, story: &Story) -> Result<()> {
        let first = story.starts_before_change(QUEUED_FOR_TURNS).next();
        let (sql, from) = (
            "SELECT id FROM prompts WHERE session = ? AND time >= ?",
            first.map_or(i64::MIN, |at| story.steps[at].time.0),
        );
        let mut gone =
            FxHashSet::from_iter(self.table.rows(sql, (&story.session, from), |row| table::id_column(row, 0))?);
        let new =
            typed_prompts(story, first.unwrap_or(0)).into_iter().filter(|&index| !gone.remove(&story.steps[index].id));
        for (prompt, reply) in new.filter_map(|index| prompt_at(story, index)) {
            let Prompt { id, session, time, wording, words, after, pasted, .. } = prompt;
            let reply = reply.as_ref().map(serde_json::to_string).transpose()?;
            let row = (id.bits() as i64, session, time.0, wording, words, after, pasted, reply);
            table.run("REPLACE INTO prompts VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)?;
        }
        gone.into_iter().try_for_each(|id| table.run("DELETE FROM prompts WHERE id = ?", [id.bits() as i64]).map(drop))
    }
}

fn mark_reviewed(table: &Writer, prompt: Id) -> Result<()> {
    table.run("REPLACE INTO reviewed VALUES (?)", [prompt.bits() as i64]).map(drop)
}

/// The codes that a command line hands to anything but backstory, which refuses an agent's approval by itself.
fn codes_passed_on(line: &str) -> Vec<String> {
    let mut codes = codes_in(head(line, 2000));
    if !codes.is_empty() {
        let commands = backstory_ingest::shell::parse(line);
        let to_backstory: Vec<String> = commands
            .iter()
            .filter(|command| command.program() == "backstory")
            .flat_map(|command| codes_in(&command.words.join(" ")))
            .collect();
        codes.retain(|code| !to_backstory.contains(code));
    }
    codes
}

impl Projection for Prompts {
    fn store(&self) -> &dyn Store {
        &self.table
    }

    fn version(&self) -> u32 {
        1
    }

    fn hiding(&self) -> &'static str {
        "DELETE FROM prompts WHERE session IN (SELECT id FROM erased_sessions);
         DELETE FROM quotes WHERE session IN (SELECT id FROM erased_sessions) OR statement IN (SELECT id FROM erased_actions)"
    }

    fn apply(&self, batch: Batch) -> Result<()> {
        self.table.write(batch.end, |table| {
            batch.stories.iter().try_for_each(|story| self.update(table, story))?;
            for (origin, _, event) in batch.events() {
                match &event.body {
                    Body::ToolCall(call) => {
                        for code in call.command().map(codes_passed_on).unwrap_or_default() {
                            let row = (code, &origin.session, event.time.0);
                            table.run("INSERT INTO codes_in_commands VALUES (?, ?, ?)", row)?;
                        }
                    }
                    // Any program can send a conversation, so a reply that no transcript holds decides nothing.
                    Body::Prompt { text, .. } if origin.transcript.is_empty() && Reply::read(text).is_some() => {
                        mark_reviewed(table, event.id)?;
                    }
                    _ => {}
                }
            }
            for (origin, _, action) in batch.actions() {
                match action {
                    Action::Reviewed { prompts } => prompts.iter().try_for_each(|id| mark_reviewed(table, *id))?,
                    Action::Quoted { statement, quote } => {
                        let row = (statement.bits() as i64, &origin.session, serde_json::to_string(quote)?);
                        table.run("INSERT INTO quotes VALUES (?, ?, ?)", row)?;
                    }
                    _ => {}
                }
            }
            Ok(())
        })
    }
}
