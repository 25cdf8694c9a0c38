//! `backstory team`.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use backstory_schemas::team::{Contribution, ItemKind, Login, Preview, TeamRequest, TeamStatus, Withdraw};
use backstory_schemas::text::{count, line};

use super::indexing::with_progress;
use super::{Context, Outcome, filters};
use crate::render::{self, BAD, DIM, paint};
use crate::team::login;

/// Of each kind, before sharing. `--dry-run` lists all.
const ITEMS_SHOWN: usize = 8;
const NO_TEAM: &str = "You are in no team. Run `backstory team join URL`, or `backstory team create URL`.";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Do not ask for confirmation
    #[arg(long, short, global = true)]
    yes: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Set up or migrate the team's schema in a PostgreSQL database, and join
    Create(Server),
    /// Log in and receive what colleagues share. Nothing of yours is sent
    Join(Server),
    /// Show the last sync, and who has shared what
    Status,
    /// Sync now, instead of in the background
    Sync {
        /// Read everything again, not only what has changed
        #[arg(long)]
        full: bool,
    },
    /// Share a project's complete tasks, learnings and tools, now and from now on
    Share {
        /// A directory or a project's name [default: the current directory]
        #[arg(value_parser = filters::project)]
        project: Option<String>,
        /// List all that would be sent, and send nothing. With --json, the exact contents
        #[arg(long)]
        dry_run: bool,
    },
    /// Stop sharing a project, and withdraw what was shared of it
    Unshare {
        /// A directory, a project's name, or a repository as `team status` lists it [default: the current directory]
        project: Option<String>,
    },
    /// Withdraw what this machine shared, and erase colleagues' items and the login from it
    Leave {
        /// Also withdraw what your other machines shared, such as one that is lost
        #[arg(long)]
        all_machines: bool,
        /// Leave without reaching the database. What you shared stays there
        #[arg(long, conflicts_with = "all_machines")]
        offline: bool,
    },
}

#[derive(clap::Args)]
struct Server {
    /// postgres://USER@HOST:PORT/DATABASE. The password is best given in PGPASSWORD
    url: String,
    /// Verify the server against the authorities in this PEM file, instead of the system's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

pub fn run(context: &Context, Args { command, yes }: Args) -> Result<Outcome> {
    let here = |project: Option<String>| project.map_or_else(|| context.cwd(), Ok);
    let request = match command.unwrap_or(Command::Status) {
        Command::Status => TeamRequest::Status,
        Command::Sync { full } => TeamRequest::Sync { full },
        Command::Create(server) => {
            let plan = "This sets up the schema `backstory` and the role `backstory_member`, and joins the team at";
            TeamRequest::Create(confirm_login(context, server, plan, yes)?)
        }
        Command::Join(server) => TeamRequest::Join(confirm_login(context, server, "This joins the team at", yes)?),
        Command::Share { project, dry_run: true } => {
            return context.report(&preview(context, &here(project)?)?.1, |preview| listing(preview, usize::MAX));
        }
        Command::Share { project, dry_run: false } => confirm_share(context, here(project)?, yes)?,
        Command::Unshare { project } => confirm_unshare(context, here(project)?, yes)?,
        Command::Leave { offline: true, .. } => return leave(context, Withdraw::Nothing, yes),
        Command::Leave { all_machines: true, .. } => return leave(context, Withdraw::AllMachines, yes),
        Command::Leave { .. } => return leave(context, Withdraw::ThisMachine, yes),
    };
    let created = matches!(request, TeamRequest::Create(_));
    let next = if created {
        "\nTo admit a colleague, run in the database: GRANT backstory_member TO their_login;"
    } else {
        ""
    };
    match with_progress(context, request)?.team {
        Some(team) => context.report(&team, |team| status(team) + next),
        None => context.nothing(NO_TEAM),
    }
}

fn confirm_login(context: &Context, server: Server, plan: &str, yes: bool) -> Result<Login> {
    context.ensure_user("join a team")?;
    let login = login::read(&server.url, std::env::var("PGPASSWORD").ok(), server.ca_file.as_deref())?;
    let mut plan = format!(
        "{plan} {}.\nThe login is kept in {}, for you alone to read. Colleagues' items are copied to this machine.\n\
         Nothing of yours is sent until you run `backstory team share` in a project.\n",
        line(&login::address(&login)?, 300),
        context.client.home.state.display()
    );
    if login::is_exposed(&login)? {
        plan += &paint(BAD, "With sslmode=disable, all that is shared crosses the network unencrypted.");
    }
    context.confirm(&plan, "Go on?", yes)?;
    Ok(login)
}

fn preview(context: &Context, project: &str) -> Result<(TeamStatus, Preview)> {
    let reply = with_progress(context, TeamRequest::Preview { project: project.into() })?;
    reply.team.zip(reply.preview).context(NO_TEAM)
}

fn confirm_share(context: &Context, project: String, yes: bool) -> Result<TeamRequest> {
    context.ensure_user("share a project")?;
    let (team, preview) = preview(context, &project)?;
    let plan = format!(
        "{}\nEvery member at {} can read these under your name, {}, and those that follow.\n\
         Secrets are masked. Transcripts, file contents and costs stay here. `--dry-run --json` prints the exact contents.",
        listing(&preview, ITEMS_SHOWN),
        line(&team.database, 300),
        line(&team.member, 100)
    );
    context.confirm(&plan, "Share this project?", yes)?;
    Ok(TeamRequest::Share { project })
}

fn confirm_unshare(context: &Context, typed: String, yes: bool) -> Result<TeamRequest> {
    context.ensure_user("stop sharing a project")?;
    let team = context.client.call(TeamRequest::Status)?.team.context(NO_TEAM)?;
    let project =
        if team.shared.contains(&typed) { typed } else { filters::project(&typed).map_err(anyhow::Error::msg)? };
    let plan = format!(
        "This withdraws all that this machine shared of {}: from the database, and from colleagues' machines at their \
         next sync. Your own memory stays.",
        line(&project, 300)
    );
    context.confirm(&plan, "Stop sharing?", yes)?;
    Ok(TeamRequest::Unshare { project })
}

fn leave(context: &Context, withdraw: Withdraw, yes: bool) -> Result<Outcome> {
    context.ensure_user("leave a team")?;
    let yours = match withdraw {
        Withdraw::Nothing => "What you shared stays in the database.",
        Withdraw::ThisMachine => "What this machine shared is withdrawn.",
        Withdraw::AllMachines => "What any of your machines shared is withdrawn.",
    };
    let plan = format!("{yours} Colleagues' items and the login are erased here. Your own memory stays.");
    context.confirm(&plan, "Leave the team?", yes)?;
    context.report(&with_progress(context, TeamRequest::Leave(withdraw))?, |_| "You have left the team.".into())
}

fn listing(preview: &Preview, limit: usize) -> String {
    let mut text = format!("From {}, as {}:\n", line(&preview.project, 300), line(&preview.repository, 300));
    for kind in ItemKind::ALL {
        let items: Vec<_> = preview.items.iter().filter(|item| item.kind == *kind).collect();
        text += &format!("{}\n", paint(render::BOLD, count(items.len(), kind.as_str())));
        for item in items.iter().take(limit) {
            let (id, day) = (paint(render::ID, item.id), paint(DIM, item.time.day()));
            text += &format!("  {id}  {day}  {}\n", line(&item.title, 90));
        }
        if items.len() > limit {
            text += &format!("  and {} more, which --dry-run lists\n", items.len() - limit);
        }
    }
    text
}

fn status(team: &TeamStatus) -> String {
    let security = if team.tls { "verified TLS" } else { "no TLS" };
    let shared = match &team.shared[..] {
        [] => "nothing: run `backstory team share` in a project".into(),
        repositories => repositories.join(", "),
    };
    let fields = [
        ("Team", format!("{} ({security}), as {}", team.database, team.member)),
        ("Sharing", shared),
        ("Last sync", team.last_sync.map_or_else(|| "none since the service started".into(), |time| time.minute())),
    ];
    let field = |(name, value): &(&str, String)| format!("{} {}\n", paint(DIM, format!("{name:9}")), line(value, 2000));
    let mut text: String = fields.iter().map(field).collect();
    if let Some(error) = &team.error {
        text += &format!("{} {}\n", paint(BAD, "Sync fails, and is retried in the background:"), line(error, 600));
    }
    if team.skipped > 0 {
        text += &format!("{}\n", paint(BAD, format!("Skipped {}:", count(team.skipped as usize, "bad row"))));
        text.extend(team.skipped_rows.iter().map(|row| format!("  {}\n", line(row, 300))));
    }
    let row = |it: &Contribution| {
        let counts = [it.tasks, it.learnings, it.tools].map(|count| render::number(count as u64));
        [it.member.clone(), it.repository.clone()].into_iter().chain(counts).chain([it.last_active.day()]).collect()
    };
    if !team.contributions.is_empty() {
        let headings = ["Member", "Repository", ">Tasks", ">Learnings", ">Tools", "Last active"];
        text += &format!("\n{}", render::table(&headings, team.contributions.iter().map(row)));
    }
    text
}
