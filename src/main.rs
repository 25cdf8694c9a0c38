//! `backstory`: the service that owns the stores, and the front ends that ask it.

mod cli;
mod format1;
mod mcp;
mod render;
mod service;
mod team;
mod tls;
mod web;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use backstory_schemas::text::inert;

fn main() -> ExitCode {
    // The HTTP clients take the process's provider. This fails only if one is installed already.
    drop(tls::provider().install_default());
    let is_closed_pipe = |error: &anyhow::Error| {
        error.downcast_ref::<std::io::Error>().is_some_and(|io| io.kind() == ErrorKind::BrokenPipe)
    };
    match cli::run() {
        Ok(cli::Outcome::Done) => ExitCode::SUCCESS,
        Ok(cli::Outcome::Nothing) => ExitCode::from(1),
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            drop(writeln!(std::io::stderr(), "error: {}", inert(format!("{error:#}").trim_end())));
            ExitCode::from(2)
        }
    }
}
