//! Tokens by response, and calls and failures by tool.

mod prices;

use std::path::Path;

use anyhow::Result;
use backstory_ingest::log::session_hash;
use backstory_schemas::event::{Body, Outcome};
use backstory_schemas::usage::Tokens;
use backstory_schemas::{Time, hash};
use rusqlite::Row;
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::prices::price;
use crate::batch::Batch;
use crate::projection::{Projection, Store};
use crate::table::Table;

/// Every time zone's day starts on a quarter of an hour, so totals by the quarter can answer for any user.
const QUARTER: i64 = 15 * Time::MINUTE;

const SCHEMA: &str = "
    CREATE TABLE responses(key INTEGER PRIMARY KEY, session INTEGER, time INTEGER, model TEXT, count INTEGER,
        input INTEGER, output INTEGER, cache_write INTEGER, cache_write_1h INTEGER, cache_read INTEGER);
    CREATE INDEX responses_of_session ON responses(session, time);
    CREATE TABLE quarters(session INTEGER, time INTEGER, model TEXT, count INTEGER,
        input INTEGER, output INTEGER, cache_write INTEGER, cache_write_1h INTEGER, cache_read INTEGER,
        PRIMARY KEY (session, time, model)) WITHOUT ROWID;
    CREATE TABLE calls(session INTEGER, key INTEGER, tool TEXT, time INTEGER, failed INTEGER,
        PRIMARY KEY (session, key)) WITHOUT ROWID";

const COLUMNS: &str = "session, time, model, count, input, output, cache_write, cache_write_1h, cache_read";

/// A count beyond this is damage, and would overflow a sum.
const MAX_TOKENS: u64 = 1 << 40;

/// What one model used in one session at about one time.
pub struct Spent {
    pub session: u64,
    pub time: Time,
    pub model: String,
    pub responses: u64,
    pub tokens: Tokens,
}

pub struct ToolCalls {
    pub session: u64,
    pub tool: String,
    pub calls: u64,
    pub failures: u64,
}

pub struct Usage {
    table: Table,
}

fn read_spent(row: &Row) -> Result<Spent> {
    let number = |column| row.get::<_, i64>(column).map(|number| number as u64);
    let (input, output, cache_write) = (number(4)?, number(5)?, number(6)?);
    let tokens = Tokens { input, output, cache_write, cache_write_1h: number(7)?, cache_read: number(8)? };
    Ok(Spent { session: number(0)?, time: Time(row.get(1)?), model: row.get(2)?, responses: number(3)?, tokens })
}

fn bounds(since: Option<Time>, until: Option<Time>) -> [i64; 2] {
    [since.map_or(i64::MIN, |time| time.0), until.map_or(i64::MAX, |time| time.0)]
}

impl Usage {
    pub(crate) fn new(folder: &Path) -> Self {
        Self { table: Table::new(folder, SCHEMA) }
    }

    pub fn spent(&self, since: Option<Time>, until: Option<Time>) -> Result<Vec<Spent>> {
        let on_quarters = [since, until].iter().flatten().all(|time| time.0 % QUARTER == 0);
        let table = if on_quarters { "quarters" } else { "responses" };
        self.table.rows(
            &format!("SELECT {COLUMNS} FROM {table} WHERE time >= ? AND time < ?"),
            bounds(since, until),
            read_spent,
        )
    }

    /// From `first` to `last`, both included.
    pub fn spent_in_session(&self, session: &str, first: Time, last: Time) -> Result<Vec<Spent>> {
        let sql = format!("SELECT {COLUMNS} FROM responses WHERE session = ? AND time BETWEEN ? AND ?");
        self.table.rows(&sql, [session_hash(session) as i64, first.0, last.0], read_spent)
    }

    pub fn tool_calls(&self, since: Option<Time>, until: Option<Time>) -> Result<Vec<ToolCalls>> {
        let mut counts = FxHashMap::<(u64, String), (u64, u64)>::default();
        let sql = "SELECT session, tool, failed FROM calls WHERE tool IS NOT NULL AND time >= ? AND time < ?";
        self.table.rows(sql, bounds(since, until), |row| {
            let (calls, failures) = counts.entry((row.get::<_, i64>(0)? as u64, row.get(1)?)).or_default();
            (*calls, *failures) = (*calls + 1, *failures + u64::from(row.get::<_, bool>(2)?));
            Ok(())
        })?;
        Ok(counts
            .into_iter()
            .map(|((session, tool), (calls, failures))| ToolCalls { session, tool, calls, failures })
            .collect())
    }
}

impl Projection for Usage {
    fn store(&self) -> &dyn Store {
        &self.table
    }

    fn version(&self) -> u32 {
        1
    }

    fn hiding(&self) -> &'static str {
        "DELETE FROM responses WHERE session IN (SELECT hash FROM erased_sessions);
         DELETE FROM quarters WHERE session IN (SELECT hash FROM erased_sessions);
         DELETE FROM calls WHERE session IN (SELECT hash FROM erased_sessions)"
    }

    fn apply(&self, batch: Batch) -> Result<()> {
        // A response is repeated in each of its rows, and a call's result usually follows it: merge those first.
        let mut responses = FxHashMap::<i64, (i64, i64, &str, Tokens)>::default();
        let mut calls = std::collections::BTreeMap::<(i64, i64), (Option<(&str, i64)>, bool)>::new();
        for (origin, _, event) in batch.events() {
            let session = || session_hash(&origin.session) as i64;
            match &event.body {
                Body::Usage { response, model, tokens } => {
                    let key = hash([&origin.agent, response]) as i64;
                    let known =
                        responses.entry(key).or_insert_with(|| (session(), event.time.0, model, Tokens::default()));
                    known.1 = known.1.min(event.time.0);
                    known.3 = known.3.combine(*tokens, |old, new| old.max(new.min(MAX_TOKENS)));
                }
                Body::ToolCall(call) => {
                    calls.entry((session(), hash([&call.id]) as i64)).or_default().0 = Some((&call.name, event.time.0))
                }
                Body::ToolResult { call, outcome: Outcome::Failed, .. } => {
                    calls.entry((session(), hash([call]) as i64)).or_default().1 = true
                }
                _ => {}
            }
        }
        self.table.write(batch.end, |table| {
            let mut touched = FxHashSet::default();
            let mut upsert = table.prepare(
                "INSERT INTO responses VALUES (?1, ?2, ?3, ?4, 1, ?5, ?6, ?7, ?8, ?9) ON CONFLICT DO UPDATE SET
                 time = min(time, ?3), input = max(input, ?5), output = max(output, ?6), cache_write = max(cache_write, ?7),
                 cache_write_1h = max(cache_write_1h, ?8), cache_read = max(cache_read, ?9)",
            )?;
            let mut owner = table.prepare("SELECT session FROM responses WHERE key = ?")?;
            for (key, (session, time, model, t)) in responses {
                let [a, b, c, d, e] = [t.input, t.output, t.cache_write, t.cache_write_1h, t.cache_read].map(|count| count as i64);
                upsert.execute((key, session, time, model, a, b, c, d, e))?;
                // A fork can repeat a response that another session already has.
                touched.insert(owner.query_row([key], |row| row.get::<_, i64>(0))?);
            }
            for session in touched {
                table.run("DELETE FROM quarters WHERE session = ?", [session])?;
                table.run(
                    "INSERT INTO quarters SELECT session, time / ?2 * ?2, model, count(*), sum(input), sum(output), sum(cache_write),
                     sum(cache_write_1h), sum(cache_read) FROM responses WHERE session = ?1 GROUP BY 2, 3",
                    [session, QUARTER],
                )?;
            }
            let mut upsert = table.prepare(
                "INSERT INTO calls VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET
                 tool = coalesce(?3, tool), time = coalesce(?4, time), failed = max(failed, ?5)",
            )?;
            for ((session, key), (call, failed)) in calls {
                upsert.execute((session, key, call.map(|call| call.0), call.map(|call| call.1), failed))?;
            }
            Ok(())
        })
    }
}
