//! `backstory mcp`.

use anyhow::Result;

use super::{Context, Outcome};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(context: &Context, _: Args) -> Result<Outcome> {
    crate::mcp::run(context.client.clone(), context.cwd()?).map(|()| Outcome::Done)
}
