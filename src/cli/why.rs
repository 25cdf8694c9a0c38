//! `backstory why`.

use std::path::Path;

use anyhow::Result;
use backstory_ingest::sources::absolute;
use backstory_schemas::task::Why;

use super::{Context, Outcome, empty};
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// FILE, FILE:LINE, FILE:FIRST-LAST (its first line is used) or a commit
    target: String,
}

pub fn run(context: &Context, Args { target }: Args) -> Result<Outcome> {
    let cwd = context.cwd()?;
    let found = context.client.call(Why { cwd: cwd.clone(), target: target.clone(), confined: false })?;
    if !found.is_empty() {
        return context.report(&found, |found| render::provenance(found));
    }
    // A path can lead into another project.
    let path = absolute(&cwd, &target);
    let elsewhere = Path::new(&path).parent().filter(|folder| !folder.starts_with(&cwd)).and_then(Path::to_str);
    context.nothing(&empty::project(context, elsewhere.or(Some(&cwd))).unwrap_or_else(|| {
        format!(
            "No recorded task is known to be behind {target}. It may have been written by hand, or on another machine."
        )
    }))
}
