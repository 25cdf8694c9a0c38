//! The options that narrow a report, the same for every command.

use std::path::Path;

use backstory_schemas::Time;

#[derive(clap::Args)]
pub struct Filters {
    /// Only this project: any directory of it, or its folder's name
    #[arg(long, short, value_name = "DIR", value_parser = project)]
    pub project: Option<String>,
    /// Only this session. Six characters of its id are enough
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,
    /// Only this agent: claude, codex, copilot, cursor, gemini, opencode
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// From this time on: 2026-02-09, yesterday, 12h, 3d, 2w, 3mo, 1y
    #[arg(long, value_name = "TIME", value_parser = Time::start_of)]
    pub since: Option<Time>,
    /// Up to this time; a day, month or year is included
    #[arg(long, value_name = "TIME", value_parser = Time::end_of)]
    pub until: Option<Time>,
}

/// An absolute path, through symbolic links as agents record it. It need not exist.
pub fn path(text: &str) -> Result<String, String> {
    let path =
        Path::new(text).canonicalize().or_else(|_| std::path::absolute(text)).map_err(|error| error.to_string())?;
    Ok(backstory_ingest::sources::absolute("/", &path.to_string_lossy()))
}

/// A bare word that is no directory is left for the service to find among the projects' names.
pub fn project(text: &str) -> Result<String, String> {
    if text.contains('/') || Path::new(text).is_dir() { path(text) } else { Ok(text.into()) }
}
