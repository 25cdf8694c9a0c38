//! `backstory service`.

use anyhow::Result;
use backstory_schemas::status::Ping;
use serde_json::json;

use super::{Context, Outcome};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Start it in the background, and return once it answers. Any other command does this when needed
    Start,
    /// Stop it, and return once it is gone
    Stop,
    /// Tell whether it is running, without starting it
    Status,
    /// Run it in the foreground
    Run {
        #[arg(long, hide = true)]
        detached: bool,
    },
}

pub fn run(context: &Context, args: Args) -> Result<Outcome> {
    let running = |pid: u32| {
        context.report(&json!({"running": true, "pid": pid}), |_| format!("The service is running as process {pid}."))
    };
    let stopped = |text: &str| context.report(&json!({"running": false, "pid": null}), |_| text.into());
    match args.command {
        Command::Start => running(context.client.call(Ping)?),
        Command::Stop => {
            stopped(if context.client.stop()? { "The service has stopped." } else { "The service was not running." })
        }
        Command::Status => context
            .client
            .call_if_running(Ping)?
            .map_or_else(|| stopped("The service is not running.").and(Ok(Outcome::Nothing)), running),
        Command::Run { detached } => crate::service::run(context.client.home.clone(), detached).and(Ok(Outcome::Done)),
    }
}
