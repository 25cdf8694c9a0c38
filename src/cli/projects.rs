//! `backstory projects`.

use anyhow::Result;
use backstory_schemas::search::{ListProjects, MergeProjects, Project};

use super::{Context, Outcome, filters};
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the projects, most recently active first
    List,
    /// Make one project part of another, such as a folder that was moved or a clone that is gone
    Merge {
        /// The project that gives up its sessions
        #[arg(value_parser = filters::project)]
        from: String,
        /// The project that gets them
        #[arg(value_parser = filters::project)]
        into: String,
    },
}

fn table(projects: &[Project]) -> String {
    let row = |project: &Project| {
        vec![
            project.last_active.day(),
            project.sessions.to_string(),
            project.checkouts.len().to_string(),
            project.project.clone(),
        ]
    };
    render::table(&["Last active", ">Sessions", ">Checkouts", "Project"], projects.iter().map(row))
}

pub fn run(context: &Context, args: Args) -> Result<Outcome> {
    match args.command.unwrap_or(Command::List) {
        Command::List => {
            context.report_list(&context.client.call(ListProjects)?, "No project has a session yet.", table)
        }
        Command::Merge { from, into } => context
            .report(&context.client.call(MergeProjects { from, into })?, |project| {
                table(std::slice::from_ref(project))
            }),
    }
}
