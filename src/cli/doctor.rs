//! `backstory doctor`.

use anyhow::Result;

use super::{Context, Outcome};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_context: &Context, _args: Args) -> Result<Outcome> {
    anyhow::bail!("`doctor` is not part of this build")
}
