//! `backstory why`.

use anyhow::Result;
use backstory_schemas::task::Why;

use super::{Context, Outcome, render};

#[derive(clap::Args)]
pub struct Args {
    /// FILE, FILE:LINE or a commit
    target: String,
}

pub fn run(context: &Context, Args { target }: Args) -> Result<Outcome> {
    let unknown = format!(
        "No recorded task is known to be behind {target}. It may have been written by hand, or on another machine."
    );
    context.report_list(&context.client.call(Why { cwd: context.cwd()?, target })?, &unknown, render::provenance)
}
