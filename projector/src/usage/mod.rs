//! Tokens by response, and calls and failures by tool.

mod price_list;
mod prices;

use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::Result;
use backstory_ingest::log::session_hash;
use backstory_schemas::event::{Body, Outcome, Via};
use backstory_schemas::usage::{Billing, Price, Tokens};
use backstory_schemas::{Time, hash};
use rusqlite::Row;
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::price_list::PriceList;
pub use self::prices::Prices;
use crate::batch::Batch;
use crate::projection::{Projection, Store};
use crate::table::Table;

/// Every time zone's day starts on a quarter of an hour, so totals by the quarter can answer for any user.
const QUARTER: i64 = 15 * Time::MINUTE;

const SCHEMA: &str = "
    CREATE TABLE responses(key INTEGER PRIMARY KEY, session INTEGER, time INTEGER, model TEXT, fast INTEGER,
        count INTEGER, input INTEGER, output INTEGER, cache_write INTEGER, cache_write_1h INTEGER, cache_read INTEGER,
        partial INTEGER, shortest AS ((input + cache_write + cache_read) / count), longest AS (shortest));
    CREATE INDEX responses_of_session ON responses(session, time);
    CREATE TABLE quarters(session INTEGER, time INTEGER, model TEXT, fast INTEGER,
        count INTEGER, input INTEGER, output INTEGER, cache_write INTEGER, cache_write_1h INTEGER, cache_read INTEGER,
        partial INTEGER, shortest INTEGER, longest INTEGER, PRIMARY KEY (session, time, model, fast)) WITHOUT ROWID;
    CREATE TABLE turns(session INTEGER PRIMARY KEY, prompt INTEGER);
    CREATE TABLE calls(session INTEGER, key INTEGER, tool TEXT, time INTEGER, failed INTEGER,
        PRIMARY KEY (session, key)) WITHOUT ROWID";

const COLUMNS: &str = "session, time, model, fast, count, input, output, cache_write, cache_write_1h, cache_read,
    partial, shortest, longest";

/// A count beyond this is damage, and would overflow a sum.
const MAX_TOKENS: u64 = 1 << 40;

/// What one model used in one session at about one time.
pub struct Spent {
    pub session: u64,
    pub time: Time,
    pub model: String,
    pub fast: bool,
    pub responses: u64,
    pub tokens: Tokens,
    /// Whether a response was recorded only before it had ended.
    pub partial: bool,
    /// The sizes of the responses' prompts.
    prompts: RangeInclusive<u64>,
}

/// All the reports of one response.
struct Response<'a> {
    session: i64,
    time: Time,
    model: &'a str,
    tokens: Tokens,
    billing: Billing,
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
    let (input, output, cache_write) = (number(5)?, number(6)?, number(7)?);
    Ok(Spent {
        session: number(0)?,
        time: Time(row.get(1)?),
        model: row.get(2)?,
        fast: row.get(3)?,
        responses: number(4)?,
        tokens: Tokens { input, output, cache_write, cache_write_1h: number(8)?, cache_read: number(9)? },
        partial: row.get(10)?,
        prompts: number(11)?..=number(12)?,
    })
}

fn bounds(since: Option<Time>, until: Option<Time>) -> [i64; 2] {
    [since.map_or(i64::MIN, |time| time.0), until.map_or(i64::MAX, |time| time.0)]
}

impl Usage {
    pub(crate) fn new(folder: &Path) -> Self {
        Self { table: Table::new(folder, SCHEMA) }
    }

    /// Summed by the quarter of an hour where the bounds allow it, but for the sessions that are `wanted_in_detail`.
    pub fn spent(
        &self,
        since: Option<Time>,
        until: Option<Time>,
        wanted_in_detail: impl Fn(u64) -> bool,
    ) -> Result<Vec<Spent>> {
        let on_quarters = [since, until].iter().flatten().all(|time| time.0 % QUARTER == 0);
        let table = if on_quarters { "quarters" } else { "responses" };
        let sql = format!("SELECT {COLUMNS} FROM {table} WHERE time >= ? AND time < ?");
        let mut all = self.table.rows(&sql, bounds(since, until), read_spent)?;
        for quarter in Vec::from_iter(all.extract_if(.., |spent| on_quarters && wanted_in_detail(spent.session))) {
            all.extend(self.responses_in(&quarter)?);
        }
        Ok(all)
    }

    fn responses_in(&self, quarter: &Spent) -> Result<Vec<Spent>> {
        let Spent { session, time, model, fast, .. } = quarter;
        let sql = format!(
            "SELECT {COLUMNS} FROM responses WHERE session = ? AND time >= ? AND time < ? AND model = ? AND fast = ?"
        );
        self.table.rows(&sql, (*session as i64, time.0, time.0 + QUARTER, model, fast), read_spent)
    }

    /// From `first` to `last`, both included.
    pub fn spent_in_session(&self, session: &str, first: Time, last: Time) -> Result<Vec<Spent>> {
        let sql = format!("SELECT {COLUMNS} FROM responses WHERE session = ? AND time BETWEEN ? AND ?");
        self.table.rows(&sql, [session_hash(session) as i64, first.0, last.0], read_spent)
    }

    /// What `spent` cost at `price`.
    pub fn cost(&self, spent: &Spent, price: Price) -> Result<f64> {
        let of = |spent: &Spent| price.at(*spent.prompts.end()).of(spent.tokens);
        if price.at(*spent.prompts.start()) == price.at(*spent.prompts.end()) {
            return Ok(of(spent));
        }
        // Only some of the quarter's responses have a long context.
        Ok(self.responses_in(spent)?.iter().map(of).sum())
    }

    /// The id of the session's latest typed prompt that has been applied.
    fn turn_of(&self, session: i64) -> Result<i64> {
        let sql = "SELECT prompt FROM turns WHERE session = ?";
        Ok(self.table.row(sql, [session], |row| Ok(row.get(0)?))?.unwrap_or(0))
    }

    /// `is_wanted` is given each call's session and time.
    pub fn tool_calls(
        &self,
        since: Option<Time>,
        until: Option<Time>,
        is_wanted: impl Fn(u64, Time) -> bool,
    ) -> Result<Vec<ToolCalls>> {
        let mut counts = FxHashMap::<(u64, String), (u64, u64)>::default();
        let sql = "SELECT session, tool, failed, time FROM calls WHERE tool IS NOT NULL AND time >= ? AND time < ?";
        self.table.rows(sql, bounds(since, until), |row| {
            let session = row.get::<_, i64>(0)? as u64;
            if is_wanted(session, Time(row.get(3)?)) {
                let (calls, failures) = counts.entry((session, row.get(1)?)).or_default();
                (*calls, *failures) = (*calls + 1, *failures + u64::from(row.get::<_, bool>(2)?));
            }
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
        let mut responses = FxHashMap::<i64, Response>::default();
        let mut turns = FxHashMap::<i64, i64>::default();
        let mut calls = std::collections::BTreeMap::<(i64, i64), (Option<(&str, i64)>, bool)>::new();
        for (origin, _, event) in batch.events() {
            let session = || session_hash(&origin.session) as i64;
            match &event.body {
                Body::Prompt { via: Via::Typed | Via::Command | Via::Plan, .. } if !event.delegated => {
                    turns.insert(session(), event.id.bits() as i64);
                }
                Body::Usage { response, model, tokens, billing } => {
                    let mut key = hash([&origin.agent, response]);
                    if billing.shared_id {
                        // Within a turn, each response has a longer prompt than the one before.
                        let turn = match turns.get(&session()) {
                            _ if event.delegated => 0,
                            Some(&turn) => turn,
                            None => *turns.entry(session()).or_insert(self.turn_of(session())?),
                        };
                        key = hash([key, session() as u64, turn as u64, tokens.prompt()].map(u64::to_le_bytes));
                    }
                    let (time, billing) = (event.time, *billing);
                    let first = || Response { session: session(), time, model, tokens: Tokens::default(), billing };
                    let known = responses.entry(key as i64).or_insert_with(first);
                    known.time = known.time.min(time);
                    known.tokens = known.tokens.combine(*tokens, |old, new| old.max(new.min(MAX_TOKENS)));
                    known.billing.fast |= billing.fast;
                    known.billing.partial &= billing.partial;
                    known.billing.sum_of = known.billing.sum_of.max(billing.sum_of);
                }
                Body::ToolCall(call) => {
                    calls.entry((session(), hash([&call.id]) as i64)).or_default().0 = Some((&call.name, event.time.0))
                }
                Body::ToolResult { call, outcome: Outcome::Failed | Outcome::Invalid, .. } => {
                    calls.entry((session(), hash([call]) as i64)).or_default().1 = true
                }
                _ => {}
            }
        }
        self.table.write(batch.end, |table| {
            let mut touched = FxHashSet::default();
            let mut upsert = table.prepare(
                "INSERT INTO responses VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12) ON CONFLICT DO UPDATE SET
                 time = min(time, ?3), fast = max(fast, ?5), count = max(count, ?6), input = max(input, ?7),
                 output = max(output, ?8), cache_write = max(cache_write, ?9), cache_write_1h = max(cache_write_1h, ?10),
                 cache_read = max(cache_read, ?11), partial = min(partial, ?12)",
            )?;
            let mut owner = table.prepare("SELECT session FROM responses WHERE key = ?")?;
            for (key, Response { session, time, model, tokens, billing }) in responses {
                let Tokens { input, output, cache_write, cache_write_1h, cache_read } = tokens;
                let count = billing.sum_of.unwrap_or(1).clamp(1, MAX_TOKENS);
                let [count, input, output, cache_write, cache_write_1h, cache_read] =
                    [count, input, output, cache_write, cache_write_1h, cache_read].map(|count| count as i64);
                upsert.execute(rusqlite::params![
                    key, session, time.0, model, billing.fast, count,
                    input, output, cache_write, cache_write_1h, cache_read, billing.partial
                ])?;
                // A fork can repeat a response that another session already has.
                touched.insert(owner.query_row([key], |row| row.get::<_, i64>(0))?);
            }
            for turn in turns {
                table.run("REPLACE INTO turns VALUES (?, ?)", turn)?;
            }
            for session in touched {
                table.run("DELETE FROM quarters WHERE session = ?", [session])?;
                table.run(
                    "INSERT INTO quarters SELECT session, time / ?2 * ?2, model, fast, sum(count), sum(input), sum(output),
                     sum(cache_write), sum(cache_write_1h), sum(cache_read), max(partial), min(shortest), max(longest)
                     FROM responses WHERE session = ?1 GROUP BY 2, 3, 4",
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
