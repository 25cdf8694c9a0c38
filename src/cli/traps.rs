//! `backstory traps`.

use anyhow::Result;
use backstory_schemas::trap::ListTraps;

use super::{Context, Outcome, filters};
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// Only this project's
    #[arg(long, short, value_name = "DIR", value_parser = filters::project)]
    project: Option<String>,
    /// Include those that have lapsed or were rejected
    #[arg(long)]
    all: bool,
}

pub fn run(context: &Context, Args { project, all }: Args) -> Result<Outcome> {
    let none =
        if all { "No trap has been learned." } else { "No recent session has met a trap. --all lists earlier ones." };
    context.report_list(&context.client.call(ListTraps { project, all })?, none, |traps| {
        let list: String = traps.iter().map(render::review::trap).collect();
        list + "\n`backstory learnings edit ID` rewords one, and `backstory learnings reject ID` silences it."
    })
}
