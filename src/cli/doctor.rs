//! `backstory doctor`.

use anyhow::{Result, ensure};
use backstory_hooks::install::{self, Agent, Setup};
use backstory_schemas::status::{GetStatus, Problem, Status};
use backstory_schemas::text::{count, inert};
use serde::Serialize;

use super::{Context, Outcome, init, status};
use crate::render::{BAD, GOOD, MATCH, paint};

/// Below this share of thinking with text, the agent is taken to withhold it.
const LITTLE_THINKING: f64 = 0.2;

#[derive(clap::Args)]
pub struct Args {
    /// Check only this agent's set-up; can be repeated
    #[arg(long, value_parser = init::agent_parser())]
    agent: Vec<Agent>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Ok,
    /// Memory works, but could do more.
    Warning,
    Fault,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    verdict: Verdict,
    what: String,
    mend: Option<String>,
}

impl Check {
    fn ok(name: &'static str, what: impl Into<String>) -> Self {
        Self { name, verdict: Verdict::Ok, what: what.into(), mend: None }
    }

    fn fault(name: &'static str, problem: Problem) -> Self {
        Self { name, verdict: Verdict::Fault, what: problem.what, mend: Some(problem.mend) }
    }

    fn warning(name: &'static str, problem: Problem) -> Self {
        Self { verdict: Verdict::Warning, ..Self::fault(name, problem) }
    }

    fn warn_if(self, doubtful: bool, mend: &str) -> Self {
        if doubtful { Self::warning(self.name, Problem::new(self.what, mend)) } else { self }
    }

    fn line(&self) -> String {
        let verdict = match self.verdict {
            Verdict::Ok => paint(GOOD, "ok     "),
            Verdict::Warning => paint(MATCH, "warning"),
            Verdict::Fault => paint(BAD, "fault  "),
        };
        let mend: String = self.mend.iter().map(|mend| format!("{:18}{}\n", "", inert(mend))).collect();
        format!("{verdict} {:<9} {}\n{mend}", self.name, inert(&self.what))
    }
}

fn of_setup(setup: &Setup, named: &[Agent]) -> Vec<Check> {
    let (installed, mut checks, mut any_set_up) = (setup.detect(), Vec::new(), false);
    for &agent in if named.is_empty() { Agent::ALL } else { named } {
        let (name, problems) = (agent.name(), setup.check(Some(agent)));
        if problems.is_empty() {
            checks.push(Check::ok(name, "the hooks and the MCP server are registered"));
            checks.extend(setup.obstacle(agent).map(|obstacle| Check::warning(name, obstacle)));
        } else if setup.is_set_up(agent) || !named.is_empty() {
            checks.extend(problems.into_iter().map(|problem| Check::fault(name, problem)));
        } else if agent == Agent::Claude && setup.has_claude_plugin() {
            checks.push(Check::ok(name, "the plugin is enabled"));
        } else {
            let problem = Problem::new("installed, but not set up", format!("run `backstory init --agent {name}`"));
            checks.extend(installed.contains(&agent).then(|| Check::warning(name, problem)));
            continue;
        }
        any_set_up = true;
    }
    if !any_set_up {
        checks.push(Check::fault("hooks", Problem::new("no agent is set up", "run `backstory init`")));
    }
    if setup.has_service() {
        checks.extend(setup.check(None).into_iter().map(|problem| Check::fault("login", problem)));
    }
    checks
}

fn of_service(status: &Status) -> Vec<Check> {
    let mut checks = vec![Check::ok("service", format!("process {} holds {}", status.pid, status::holdings(status)))];
    for problem in &status.problems {
        let check = if problem.stops_capture || problem.is_fault { Check::fault } else { Check::warning };
        checks.push(check("service", problem.clone()));
    }

    let mut lacking = install::network_variables();
    lacking.retain(|name, _| !status.network_variables.iter().any(|has| has == name));
    if !lacking.is_empty() {
        checks.push(Check::warning("service", Problem::new(
            format!("it was started without {}, which this shell has", Vec::from_iter(lacking.into_keys()).join(", ")),
            "run `backstory init` in this shell, which passes them on to what starts it, then `backstory service stop`",
        )));
    }

    let behind = status::lags(status);
    let index = if behind.is_empty() { "every projection is up to date".into() } else { behind.join(", ") };
    checks.push(
        Check::ok("index", index)
            .warn_if(!behind.is_empty(), "run `backstory index`; if that does not help, `backstory rebuild`"),
    );

    checks.push(Check::ok("model", status::vectors(status)).warn_if(
        init::lacks_model(status),
        "run `backstory index` while online, or set vectors.model to a folder that holds the model",
    ));

    checks.extend(status.thinking_with_text.map(|share| {
        Check::ok("thinking", format!("{:.0}% of recent thinking has text", share * 100.0)).warn_if(
            share < LITTLE_THINKING,
            "new sessions record it once Claude Code's showThinkingSummaries is on, as `backstory init` leaves it",
        )
    }));

    let skipped = status.capture.skipped_lines as usize;
    let example: String = status.capture.skipped.iter().take(1).map(|example| format!(", such as {example}")).collect();
    checks.push(
        Check::ok("lines", format!("{} skipped{example}", count(skipped, "bad line")))
            .warn_if(skipped > 0, "the rest was read; mend the file, then run `backstory index`"),
    );

    let unknown: Vec<String> = status.unknown_rows.iter().map(|(kind, rows)| format!("{kind} ({rows})")).collect();
    let rows = if unknown.is_empty() {
        "every type is known".into()
    } else {
        format!("unknown types: {}", unknown.join(", "))
    };
    checks.push(
        Check::ok("rows", rows)
            .warn_if(!unknown.is_empty(), "they are stored; after upgrading backstory, run `backstory rebuild`"),
    );
    checks
}

pub fn run(context: &Context, args: Args) -> Result<Outcome> {
    let mut checks = of_setup(&Setup::new(context.client.home.clone())?, &args.agent);
    if backstory_hooks::hook::is_disabled() {
        checks.push(Check::warning("hooks", Problem::new("BACKSTORY_DISABLE silences them", "unset it")));
    }
    checks.extend(match context.client.call(GetStatus) {
        Ok(status) => of_service(&status),
        Err(error) => {
            let mend = "mend that, then run `backstory service start`";
            vec![Check::fault("service", Problem::new(format!("{error:#}").trim_end(), mend))]
        }
    });
    let faults = checks.iter().filter(|check| check.verdict == Verdict::Fault).count();
    let report = serde_json::json!({"healthy": faults == 0, "checks": checks});
    context.report(&report, |_| checks.iter().map(Check::line).collect())?;
    ensure!(faults == 0, "found {}", count(faults, "fault"));
    Ok(Outcome::Done)
}
