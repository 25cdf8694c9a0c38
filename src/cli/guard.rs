//! `backstory check-guards`, which the hook runs for a call that a guard may match. It needs no service.

use std::io::Write;

use anyhow::Result;
use backstory_schemas::moment::Moment;

use super::{Context, Outcome};

/// Prints the denial, or null.
pub fn check(context: &Context) -> Result<Outcome> {
    let (moment, home): (Moment, _) = (serde_json::from_reader(std::io::stdin().lock())?, &context.client.home);
    let guards = backstory_hooks::guards::read(home).unwrap_or_default();
    let denial = backstory_query::guards::check(guards, &moment, &home.user);
    writeln!(std::io::stdout(), "{}", serde_json::to_string(&denial)?)?;
    Ok(Outcome::Done)
}
