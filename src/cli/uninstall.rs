//! `backstory uninstall`.

use anyhow::Result;
use backstory_hooks::install::{Agent, Setup};
use backstory_schemas::status::Problem;
use backstory_schemas::text::{count, inert};
use serde_json::json;

use super::{Context, Outcome, init, status};

#[derive(clap::Args)]
pub struct Args {
    /// Undo only this agent's set-up, and leave the service running; can be repeated
    #[arg(long, value_parser = init::agent_parser())]
    agent: Vec<Agent>,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

pub fn run(context: &Context, args: Args) -> Result<Outcome> {
    let (setup, everything) = (Setup::new(context.client.home.clone())?, args.agent.is_empty());
    let agents = if everything { Agent::ALL } else { &args.agent };
    let then = if everything { "The service is then stopped." } else { "" };
    let plan = init::agree(context, || setup.plan_uninstall(agents, everything), then, args.yes)?;
    let (changed, mut problems) = (init::paths(&plan), Vec::new());
    if plan.changes.iter().any(|change| change.agent.is_none()) {
        let mend = "its file is deleted all the same, so nothing starts at the next login";
        problems.extend(setup.manager.disable().err().map(|error| Problem::new(format!("{error:#}"), mend)));
    }
    setup.apply(plan)?;
    if everything {
        context.client.stop()?;
    }
    let data = context.client.home.state.to_string_lossy();
    context.report(&json!({"changed": changed, "data": data, "problems": problems}), |_| {
        let problems: String = problems.iter().map(status::problem).collect();
        format!("\nRestored {}. Your data stays in {}.\n{problems}", count(changed.len(), "file"), inert(&data))
    })
}
