//! `backstory init`.

use anyhow::Result;
use backstory_hooks::install::{Agent, Options, Plan, Setup};
use backstory_ingest::sources::habits::habits;
use backstory_schemas::review::OfferReview;
use backstory_schemas::status::{Index, Problem, Status};
use backstory_schemas::task::{Task, TaskFilter};
use backstory_schemas::text::{count, inert};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::Serialize;

use super::{Context, Outcome, indexing, status};
use crate::render::{self, BOLD, DIM, paint};

const TASKS_SHOWN: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// Set up only this agent; can be repeated [default: all that are installed]
    #[arg(long, value_parser = agent_parser())]
    agent: Vec<Agent>,
    /// Leave Claude Code's showThinkingSummaries unset
    #[arg(long, alias = "no-thinking-summaries")]
    no_thinking: bool,
    /// Also have systemd or launchd start the service at login
    #[arg(long)]
    service: bool,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

pub fn agent_parser() -> impl TypedValueParser<Value = Agent> {
    PossibleValuesParser::new(Agent::ALL.iter().map(|agent| agent.name()))
        .try_map(|name| Agent::ALL.iter().copied().find(|agent| agent.name() == name).ok_or("no such agent"))
}

/// Shows what `plan` would change and asks. Returns the plan made anew, since an agent that is running may have
/// written to its settings while the user thought about it.
pub fn agree(context: &Context, plan: impl Fn() -> Result<Plan>, then: &str, yes: bool) -> Result<Plan> {
    let mut text = String::new();
    for changes in plan()?.changes.chunk_by(|a, b| a.agent == b.agent) {
        text += &format!("{}\n", paint(BOLD, changes[0].agent.map_or("System", Agent::title)));
        for change in changes {
            text += &format!("  {} {}\n", paint(DIM, format!("{}:", change.path.display())), change.steps.join(", "));
        }
    }
    if text.is_empty() {
        text += "No settings need to change.\n";
    }
    context.confirm(&(text + then), "Go ahead?", yes)?;
    plan()
}

/// Whether vectors are wanted, and cannot be had yet.
pub fn lacks_model(status: &Status) -> bool {
    !status.vectors.usable && !status.vectors.model.starts_with("turned off")
}

pub fn paths(plan: &Plan) -> Vec<String> {
    plan.changes.iter().map(|change| change.path.to_string_lossy().into()).collect()
}

#[derive(Serialize)]
struct Report {
    agents: Vec<&'static str>,
    changed: Vec<String>,
    notes: Vec<String>,
    /// What is left for the user to do.
    problems: Vec<Problem>,
    status: Status,
    tasks: Vec<Task>,
    /// How many prompts a review would read, in the project of the first of `tasks`.
    unreviewed: usize,
}

pub fn run(context: &Context, args: Args) -> Result<Outcome> {
    let (client, mut notes) = (&context.client, Vec::new());
    let setup = Setup::new(client.home.clone())?;
    let mut agents: Vec<Agent> = Agent::ALL.iter().copied().filter(|agent| args.agent.contains(agent)).collect();
    if agents.is_empty() {
        agents = setup.detect();
    }
    let mut assumed = "";
    if agents.is_empty() {
        agents.push(Agent::Claude);
        assumed = "No agent was found, so Claude Code is assumed. `backstory init --agent NAME` sets up another.\n";
    }
    // A unit from an earlier run follows the binary too.
    let options = Options { agents, thinking: !args.no_thinking, service: args.service || setup.has_service() };
    let then = format!(
        "{assumed}Your history is then indexed into {}. It stays on this machine.",
        client.home.state.display()
    );
    let plan = agree(context, || setup.plan_install(&options), &inert(&then), args.yes)?;
    let changed = paths(&plan);
    let enable = args.service || plan.changes.iter().any(|change| change.agent.is_none());
    let codex_asks_again =
        plan.changes.iter().any(|change| change.agent == Some(Agent::Codex) && change.path.ends_with("hooks.json"));
    if plan.changes.iter().flat_map(|change| &change.steps).any(|step| step.contains("showThinkingSummaries")) {
        notes.push(
            "Turned on showThinkingSummaries, so that Claude Code records its reasoning. Set it to false to undo that."
                .into(),
        );
    }
    setup.apply(plan)?;

    let mut problems: Vec<Problem> = options.agents.iter().filter_map(|&agent| setup.obstacle(agent)).collect();
    if codex_asks_again && setup.obstacle(Agent::Codex).is_none() {
        notes.push("Codex will ask you to trust the changed hooks.".into());
    }
    if enable {
        // The one that the system starts would otherwise find this one running, and leave.
        client.stop()?;
        let mend = "run `backstory init --service` from a login session; until then the first hook starts the service";
        problems.extend(setup.manager.enable(&setup).err().map(|error| Problem::new(format!("{error:#}"), mend)));
    }
    if setup.has_own_home() {
        notes.push("BACKSTORY_HOME is set. Your agents need it in their environment too.".into());
    }

    let roots = crate::service::roots_here(&client.home);
    let status = indexing::with_progress(context, Index { vectors: false, roots })?;
    let latest = |project| client.call(TaskFilter { project, limit: Some(TASKS_SHOWN), ..TaskFilter::default() });
    let tasks = match latest(Some(context.cwd()?)) {
        Ok(here) if !here.is_empty() => here,
        _ => latest(None)?,
    };
    let offer = tasks.first().map(|task| client.call(OfferReview { project: task.project.clone() }));
    let unreviewed = offer.transpose()?.unwrap_or(0);
    let agents = options.agents.iter().map(|agent| agent.name()).collect();
    context.report(&Report { agents, changed, notes, problems, status, tasks, unreviewed }, |report| {
        describe(report, &options.agents)
    })
}

fn describe(report: &Report, agents: &[Agent]) -> String {
    let titles: Vec<&str> = agents.iter().map(|agent| agent.title()).collect();
    let mut text = format!("\nSet up {}. Memory begins with the next session.\n", titles.join(", "));
    text.extend(report.notes.iter().map(|note| format!("{note}\n")));
    if report.tasks.is_empty() {
        text += "There is no history yet. Work with your agent as usual, then run `backstory tasks`.\n";
    } else {
        text += &format!("Indexed {}. The latest:\n\n", status::holdings(&report.status));
        text.extend(report.tasks.iter().map(render::task_lines));
        text += &format!(
            "\nTry `backstory show {}`, `backstory search WORDS` or `backstory why FILE:LINE`.\n",
            report.tasks[0].id
        );
    }
    let model = &report.status.vectors.model;
    if model.starts_with("the model is not downloaded yet") {
        text += "Search works by words now. For search by meaning, a 23 MB model is fetched in the background.\n";
    } else if lacks_model(&report.status) {
        text += &format!("Search by meaning is not available: {}.\n", inert(model));
    }
    for problem in &report.problems {
        text += &format!("\n{} {}:\n  {}\n", paint(BOLD, "To do:"), inert(&problem.what), inert(&problem.mend));
    }
    text.extend(report.status.problems.iter().filter(|problem| problem.stops_capture).map(status::problem));
    if let Some(task) = report.tasks.first().filter(|_| report.unreviewed > 0) {
        text += &format!(
            "\n{} type {} in {}, in {}. It reads {} of yours and proposes the rules that you keep repeating, for you to approve.\n",
            paint(BOLD, "Next:"),
            habits(agents[0].name()).review_command,
            agents[0].title(),
            inert(&task.project),
            count(report.unreviewed, "prompt")
        );
    }
    text
}
