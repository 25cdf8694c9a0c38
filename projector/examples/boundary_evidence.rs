//! Prints what is known of each prompt in the output of `backstory export`, a line of JSON each.
//! `tests/bench/fit_boundaries.py` fits and checks the weights of task boundaries on that.

use std::collections::BTreeMap;
use std::io::{BufRead, Write};

use anyhow::Result;
use backstory_ingest::log::StoredRow;
use backstory_ingest::sources;
use backstory_projector::story::Story;
use backstory_projector::tasks;
use backstory_schemas::record::Record;

fn main() -> Result<()> {
    let mut sessions = BTreeMap::<String, Vec<_>>::new();
    for line in std::io::stdin().lock().lines() {
        let Record { key, time, origin, row, .. } = serde_json::from_str(&line?)?;
        let row = StoredRow { key: u64::from_str_radix(&key, 16)?, time, json: &row.to_string() };
        if let Ok((events, _)) = sources::events(&origin, row) {
            sessions.entry(origin.session.clone()).or_default().push((origin, events));
        }
    }
    let mut output = std::io::stdout().lock();
    for (session, rows) in sessions {
        for evidence in tasks::evidence(&Story::of_rows(&session, &rows)) {
            writeln!(output, "{}", serde_json::to_string(&evidence)?)?;
        }
    }
    Ok(())
}
