//! The optional LLM. It writes up each task once it has settled, within a daily budget. Its answers are checked and
//! stored as actions, so a rebuild calls nothing, and any failure leaves the plain write-up in place.

mod chat;
mod prompts;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use backstory_ingest::files;
use backstory_ingest::log::Run;
use backstory_schemas::learning::{Analyze, Extraction, Lesson};
use backstory_schemas::record::Action;
use backstory_schemas::search::{Show, Shown};
use backstory_schemas::status::{Problem, Summarize, Summarized};
use backstory_schemas::task::{Task, TaskFilter};
use backstory_schemas::{Id, Time, text};
use parking_lot::Mutex;

use super::Service;
use super::bell::Bell;

const LOOK_EVERY: Duration = Duration::from_secs(60);
/// After a timeout or a refusal such as a 429.
const BACK_OFF: Duration = Duration::from_secs(600);
const MAX_EVENTS: usize = 5000;

#[derive(Default)]
pub struct Llm {
    pub bell: Bell,
    /// Held while tasks are written up, so that none is paid for twice.
    working: Mutex<()>,
}

impl Llm {
    pub fn is_working(&self) -> bool {
        self.working.is_locked()
    }
}

fn budget_left(service: &Service) -> Result<u64> {
    let midnight = Time::start_of("today").map_err(anyhow::Error::msg)?;
    Ok(service
        .memory
        .settings()
        .config
        .llm
        .daily_tokens
        .saturating_sub(service.memory.projections.offers.llm_tokens_since(midnight)?))
}

fn ensure_configured(service: &Service) -> Result<()> {
    let file = service.home.config_file.display();
    ensure!(
        !service.memory.settings().config.llm.url.is_empty(),
        "no LLM is configured: set llm.url and llm.model in {file}"
    );
    Ok(())
}

/// The most that a question can cost.
fn estimate(question: &str) -> u64 {
    (text::tokens(question.len() + prompts::TASK.len()) + chat::MAX_ANSWER_TOKENS as usize) as u64
}

fn question(service: &Service, task: &Task) -> Result<(String, Vec<String>)> {
    let shown = service.memory.show(&Show { id: task.id.to_string(), events: MAX_EVENTS, ..Show::default() })?;
    let events = if let Some(Shown::Task { conversation, .. }) = shown { conversation.events } else { Vec::new() };
    Ok(prompts::digest(task, &events, &service.memory.settings().policy.redactor))
}

/// Asks about one task and records the answer. Returns whether the answer was usable.
fn write_up(service: &Service, task: &Task, question: &str, user_said: &[String]) -> Result<bool> {
    let settings = service.memory.settings();
    let answer = chat::ask(&settings.config.llm, prompts::TASK, question, prompts::task_schema())?;
    let summary = prompts::read_summary(&answer.text);
    let (usable, cwd) = (summary.is_some(), &task.project);
    let mut runs = vec![service.action(
        &task.session,
        cwd,
        &Action::Summarized { task: task.id, through: task.ended, summary, tokens: answer.tokens },
    )?];
    for lesson in prompts::read_lessons(&answer.text, user_said)
        .into_iter()
        .filter(|_| usable && settings.config.learnings.mode != Extraction::Heuristic)
    {
        runs.push(Run::action(&settings.policy, &task.session, cwd, task.ended, &Action::Learned(lesson))?);
    }
    service.append(runs)?;
    Ok(usable)
}

/// Writes up the settled tasks that have no write-up yet, latest first, or only estimates what that would take.
pub fn summarize_history(service: &Service, request: &Summarize) -> Result<Summarized> {
    ensure_configured(service)?;
    let _working = service.llm.working.lock();
    let (memory, settings) = (&service.memory, service.memory.settings());
    let settled = Time::now().plus(-(settings.config.llm.settle_seconds.min(1 << 32) as i64) * 1000);
    let owners = request
        .project
        .as_deref()
        .map(|name| memory.project_named(name))
        .transpose()?
        .map(|project| project.sessions.clone());
    let owners =
        owners.unwrap_or_else(|| memory.projections.sessions.all().iter().map(|session| session.id.clone()).collect());
    let mut report = Summarized { budget_left: budget_left(service)?, ..Summarized::default() };
    for (id, _) in memory.projections.tasks.list(
        Some(&owners),
        &TaskFilter { since: request.since, ..TaskFilter::default() },
        usize::MAX,
    )? {
        let Some(task) = memory.local_task(id)?.map(|stored| stored.task).filter(|task| task.ended <= settled) else {
            continue;
        };
        // An answer that was unusable is asked for again only when the user says so.
        let was_asked =
            task.summarized || (!request.retry && memory.projections.offers.was_summarized(id, task.ended)?);
        if was_asked || settings.policy.excludes(&task.project) || memory.is_excluded(&task.session) {
            continue;
        }
        let (question, user_said) = question(service, &task)?;
        (report.tasks, report.estimated_tokens) = (report.tasks + 1, report.estimated_tokens + estimate(&question));
        if !request.run {
            continue;
        } else if estimate(&question) > report.budget_left {
            report.note = Some("today's llm.daily_tokens is used up: run this again tomorrow, or raise it".into());
            break;
        }
        match write_up(service, &task, &question, &user_said) {
            Ok(true) => report.done += 1,
            Ok(false) => report.failed += 1,
            // Left untried, it would stand in the way of every older task.
            Err(error) if error.is::<chat::Refused>() => {
                let tried = Action::Summarized { task: task.id, through: task.ended, summary: None, tokens: 0 };
                service.append(vec![service.action(&task.session, &task.project, &tried)?])?;
                report.failed += 1;
                report.note = Some(format!("{error:#}; `backstory summarize --run --retry` asks again"));
            }
            Err(error) => {
                (report.failed, report.note) = (report.failed + 1, Some(format!("{error:#}")));
                break;
            }
        }
        report.budget_left = budget_left(service)?;
    }
    Ok(report)
}

/// What the LLM finds worth keeping in one exchange.
pub fn analyze(service: &Service, analyze: &Analyze) -> Result<Vec<Lesson>> {
    ensure_configured(service)?;
    let settings = service.memory.settings();
    ensure!(!settings.policy.excludes(&analyze.cwd), "{} is in privacy.exclude, so nothing of it is sent", analyze.cwd);
    let question = prompts::exchange(analyze, &settings.policy.redactor);
    ensure!(
        estimate(&question) <= budget_left(service)?,
        "today's llm.daily_tokens is used up: use the mode `heuristic`"
    );
    let answer = chat::ask(&settings.config.llm, prompts::EXCHANGE, &question, prompts::exchange_schema())?;
    let spent = Action::Summarized { task: Id::default(), through: Time::now(), summary: None, tokens: answer.tokens };
    service.append(vec![service.action("", "", &spent)?])?;
    Ok(prompts::read_lessons(&answer.text, std::slice::from_ref(&analyze.user_message)))
}

/// Since when an LLM has been configured. Tasks that ended before then are written up only on request.
fn configured_since(service: &Service) -> Result<Option<Time>> {
    let file = service.home.state.join("llm-since");
    if ensure_configured(service).is_err() {
        drop(std::fs::remove_file(file));
        return Ok(None);
    }
    if !file.exists() {
        files::write_atomically(&file, Time::now().to_string().as_bytes())?;
    }
    Ok(Some(std::fs::read_to_string(file)?.parse()?))
}

pub fn follow(service: &Arc<Service>) {
    loop {
        let round = |since| {
            summarize_history(service, &Summarize { project: None, since: Some(since), run: true, retry: false })
        };
        let report = configured_since(service).and_then(|since| since.map(round).transpose());
        let failure =
            report.as_ref().map_or_else(|error| Some(format!("{error:#}")), |report| report.as_ref()?.note.clone());
        let settle = Duration::from_secs(service.memory.settings().config.llm.settle_seconds.max(1));
        let pause = match (&failure, report) {
            (Some(_), _) => BACK_OFF,
            (_, Ok(None)) => Bell::NEVER,
            _ => LOOK_EVERY.min(settle),
        };
        service.health.report(
            "llm",
            failure.map(|why| {
                Problem::new(format!("tasks keep their plain write-up: {why}"), "check [llm] in config.toml")
            }),
        );
        service.llm.bell.wait(pause);
    }
}
