//! The command line. Each command turns its arguments into a request, and prints the reply.

mod archive;
mod context;
mod doctor;
mod empty;
mod filters;
mod guard;
mod indexing;
mod init;
mod inject;
mod learnings;
mod map;
mod mcp;
mod prices;
mod projects;
mod recap;
mod review;
mod search;
mod service;
mod sessions;
mod show;
mod status;
mod summarize;
mod tasks;
mod team;
mod tools;
mod traps;
mod uninstall;
mod usage;
mod web;
mod why;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

pub use self::context::{Context, Outcome};

/// A local memory for coding agents, built from the transcripts that they already write.
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "Start with `backstory init`. The exit status is 0, 1 if nothing was found, and 2 for an error.\n\
                  Settings are in config.toml: in BACKSTORY_HOME if that is set, else in ~/.config/backstory."
)]
struct Cli {
    /// Print one JSON value, for programs
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Set up the hooks for your agents, and index your history
    Init(init::Args),
    /// Find the passages of past sessions that answer a question, or the lines that match a pattern
    Search(search::Args),
    /// Tell what was done, by branch, and what is still open
    Recap(recap::Args),
    /// Show a hit in its context, a task, a session, a learning or a tool
    Show(show::Args),
    /// Name the task behind a line, a file or a commit
    Why(why::Args),
    /// List tasks, latest first
    Tasks(tasks::Args),
    /// List sessions, latest first
    Sessions(sessions::Args),
    /// List projects, or merge two
    Projects(projects::Args),
    /// Report tokens, cost and tool calls
    Usage(usage::Args),
    /// List the prices that `usage` applies, or refresh them
    Prices(prices::Args),
    /// Open the dashboard
    Web(web::Args),
    /// Print your unreviewed prompts for an agent to find your rules in; approve what it proposes
    Review(review::Args),
    /// List the ways of calling things that keep failing, and what each has cost
    Traps(traps::Args),
    /// Store a rule for your agents
    Remember(learnings::RememberArgs),
    /// List and curate what was learned
    Learnings(learnings::Args),
    /// List and manage the scripts and helpers that agents are reminded of
    Tools(tools::Args),
    /// Print what the hooks would say here, and why; or what they said in a session
    Inject(inject::Args),
    /// Replay your history, and report how memory would have done
    Backtest(inject::BacktestArgs),
    /// Summarize this project's code, or query it in Scheme
    Map(map::Args),
    /// Share tasks, learnings and tools with a team, through PostgreSQL
    Team(team::Args),
    /// Have the configured LLM write up past tasks
    Summarize(summarize::Args),
    /// Report what is stored, and what is wrong
    Status,
    /// Check the set-up, and name the command that mends each fault
    Doctor(doctor::Args),
    /// Wait until all that is on disk now has been indexed
    Index(indexing::IndexArgs),
    /// Make the projections again from the log
    Rebuild(indexing::RebuildArgs),
    /// Erase sessions, a project, old history or some text, for good
    Forget(archive::ForgetArgs),
    /// Print the whole log as JSON Lines
    Export,
    /// Add the rows of an export to the log
    Import(archive::ImportArgs),
    /// Store a conversation that another agent sends as JSON on standard input
    Send,
    /// Start, stop or run the background service
    Service(service::Args),
    /// Check the moment on standard input against the guards, for the hook
    #[command(hide = true)]
    CheckGuards,
    /// Serve MCP on standard input and output
    Mcp(mcp::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Undo `init`. The data stays
    Uninstall(uninstall::Args),
}

pub fn run() -> Result<Outcome> {
    let Cli { json, command } = Cli::parse();
    let context = &Context::new(json)?;
    let Some(command) = command else {
        return recap::short(context)?.map_or_else(|| Ok(Cli::command().print_help().map(|()| Outcome::Done)?), Ok);
    };
    match command {
        Command::Init(args) => init::run(context, args),
        Command::Search(args) => search::run(context, args),
        Command::Recap(args) => recap::run(context, args),
        Command::Sessions(args) => sessions::run(context, args),
        Command::Show(args) => show::run(context, args),
        Command::Why(args) => why::run(context, args),
        Command::Tasks(args) => tasks::run(context, args),
        Command::Projects(args) => projects::run(context, args),
        Command::Prices(args) => prices::run(context, args),
        Command::Usage(args) => usage::run(context, args),
        Command::Web(args) => web::run(context, args),
        Command::Review(args) => review::run(context, args),
        Command::Traps(args) => traps::run(context, args),
        Command::Remember(args) => learnings::remember(context, args),
        Command::Learnings(args) => learnings::run(context, args),
        Command::Tools(args) => tools::run(context, args),
        Command::Inject(args) => inject::run(context, args),
        Command::Backtest(args) => inject::backtest(context, args),
        Command::Map(args) => map::run(context, args),
        Command::Team(args) => team::run(context, args),
        Command::Summarize(args) => summarize::run(context, args),
        Command::Status => status::run(context),
        Command::Doctor(args) => doctor::run(context, args),
        Command::Index(args) => indexing::index(context, args),
        Command::Rebuild(args) => indexing::rebuild(context, args),
        Command::Forget(args) => archive::forget(context, args),
        Command::Export => archive::export(context),
        Command::Import(args) => archive::import(context, args),
        Command::Send => archive::send(context),
        Command::Service(args) => service::run(context, args),
        Command::CheckGuards => guard::check(context),
        Command::Mcp(args) => mcp::run(context, args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "backstory", &mut script);
            std::io::Write::write_all(&mut std::io::stdout(), &script)?;
            Ok(Outcome::Done)
        }
        Command::Uninstall(args) => uninstall::run(context, args),
    }
}
