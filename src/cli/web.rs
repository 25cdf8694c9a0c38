//! `backstory web`.

use std::io::Write;

use anyhow::Result;
use backstory_schemas::status::Ping;

use super::{Context, Outcome};
use crate::web::Dashboard;

#[derive(clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1 [default: any free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Only print the address
    #[arg(long)]
    no_open: bool,
}

pub fn run(context: &Context, Args { port, no_open }: Args) -> Result<Outcome> {
    let dashboard = Dashboard::bind(context.client.clone(), context.agent(), port.unwrap_or(0))?;
    context.client.call(Ping)?;
    let address = dashboard.address();
    // Not through `report`: the address is the first line even in an agent's shell.
    let line = if context.json { serde_json::json!({"address": address}).to_string() } else { address.clone() };
    writeln!(std::io::stdout(), "{line}")?;
    writeln!(std::io::stderr(), "Whoever has this address can read your history. Press Ctrl-C to stop.")?;
    if !no_open && open::that_detached(&address).is_err() {
        writeln!(std::io::stderr(), "No browser could be opened: open the address yourself.")?;
    }
    dashboard.serve().map(|()| Outcome::Done)
}
