//! The optional LLM. It writes up each task once it has settled, and reviews new prompts, within a daily budget. Its
//! answers are checked and stored as actions, so a rebuild calls nothing, and any failure leaves the plain write-up in place.

mod budget;
mod chat;
mod prompts;
mod reviewing;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use backstory_ingest::files;
use backstory_ingest::log::Run;
use backstory_query::Memory;
use backstory_schemas::learning::{Analyze, Extraction, Lesson};
use backstory_schemas::record::Action;
use backstory_schemas::review::{ReadTask, WriteUp};
use backstory_schemas::search::{Show, Shown};
use backstory_schemas::status::{Problem, Summarize, Summarized};
use backstory_schemas::task::{Task, TaskFilter};
use backstory_schemas::{Id, Time};

pub use self::reviewing::on_request as review_history;
use super::worker::{Turn, UNTIL_WOKEN, Work};
use super::writer::Writer;

const LOOK_EVERY: Duration = Duration::from_secs(60);
/// After a timeout or a refusal such as a 429.
const BACK_OFF: Duration = Duration::from_secs(600);
const MAX_EVENTS: usize = 5000;

/// The worker. Tasks are written up only on its thread, so that none is paid for twice.
pub struct Llm(pub Writer);

fn question(memory: &Memory, task: &Task) -> Result<(String, Vec<String>)> {
    let shown = memory.show(&Show { id: task.id.to_string(), events: MAX_EVENTS, ..Show::default() })?;
    let events = if let Some(Shown::Task { conversation, .. }) = shown { conversation.events } else { Vec::new() };
    Ok(prompts::digest(task, &events, &memory.settings().policy.redactor))
}

/// A task of the user's own in the project that an agent works in.
fn task_for_agent(memory: &Memory, project: &str, id: Id) -> Result<Task> {
    let root = &memory.project_named(project)?.root;
    let task = memory.local_task(id)?.map(|stored| stored.task).filter(|task| task.project == *root && !task.shared);
    task.filter(|task| !memory.is_excluded(&task.session))
        .with_context(|| format!("this project has no task {id}: `backstory tasks` lists them"))
}

/// What the LLM would be asked about a task, for the user's own agent to answer instead.
pub fn read_task(memory: &Memory, request: &ReadTask) -> Result<String> {
    let (log, _) = question(memory, &task_for_agent(memory, &request.project, request.task)?)?;
    Ok(format!("{}\n{}\n\n{log}", prompts::TASK, prompts::SUMMARY_SHAPE))
}

/// Checks and stores an agent's write-up as the LLM's would be.
pub fn store_write_up(writer: &Writer, request: &WriteUp) -> Result<Task> {
    let task = task_for_agent(&writer.memory(), &request.project, request.task)?;
    let summary = prompts::read_summary(&request.notes.to_string());
    ensure!(summary.is_some(), "the write-up was not stored. {}", prompts::SUMMARY_SHAPE);
    let written = Action::Summarized { task: task.id, through: task.ended, summary, tokens: 0 };
    writer.append(vec![writer.action(&task.session, &task.project, &written)?])?;
    Ok(writer.memory().task(task.id)?.unwrap_or(task))
}

fn settled(writer: &Writer) -> Time {
    Time::now().plus(-(writer.settings().config.llm.settle_seconds.min(1 << 32) as i64) * 1000)
}

/// Asks about one task and records the answer. Returns whether the answer was usable.
fn write_up(writer: &Writer, task: &Task, question: &str, user_said: &[String]) -> Result<bool> {
    let settings = writer.settings();
    let answer = budget::ask(writer, prompts::TASK, question, prompts::task_schema())?;
    let summary = prompts::read_summary(&answer.text);
    let (usable, cwd) = (summary.is_some(), &task.project);
    let mut runs = vec![writer.action(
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
    writer.append(runs)?;
    // The next answer would most likely be cut off too, and be paid for.
    ensure!(
        usable || !answer.was_cut_off,
        "the LLM used up llm.answer_tokens before it had answered: raise that, then run `backstory summarize --run --retry`"
    );
    Ok(usable)
}

/// Writes up the settled tasks that have no write-up yet, latest first, or only estimates what that would take.
pub fn summarize_history(writer: &Writer, request: &Summarize) -> Result<Summarized> {
    budget::ensure_configured(writer)?;
    let (memory, settings) = (writer.memory(), writer.settings());
    let settled = settled(writer);
    let owners = request
        .project
        .as_deref()
        .map(|name| memory.project_named(name))
        .transpose()?
        .map(|project| project.sessions.clone());
    let owners =
        owners.unwrap_or_else(|| memory.projections.sessions.all().iter().map(|session| session.id.clone()).collect());
    let mut report = Summarized { budget_left: budget::left(writer)?, ..Summarized::default() };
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
            task.summarized || (!request.retry && memory.projections.injections.was_summarized(id, task.ended)?);
        if was_asked || settings.policy.excludes(&task.project) || memory.is_excluded(&task.session) {
            continue;
        }
        let (question, user_said) = question(&memory, &task)?;
        (report.tasks, report.estimated_tokens) =
            (report.tasks + 1, report.estimated_tokens + budget::estimate(writer, prompts::TASK, &question));
        if !request.run {
            continue;
        } else if budget::estimate(writer, prompts::TASK, &question) > report.budget_left {
            report.note = Some(budget::USED_UP.into());
            break;
        }
        match write_up(writer, &task, &question, &user_said) {
            Ok(true) => report.done += 1,
            Ok(false) => report.failed += 1,
            // Left untried, it would stand in the way of every older task.
            Err(error) if error.is::<chat::Refused>() => {
                let tried = Action::Summarized { task: task.id, through: task.ended, summary: None, tokens: 0 };
                writer.append(vec![writer.action(&task.session, &task.project, &tried)?])?;
                report.failed += 1;
                report.note = Some(format!("{error:#}; `backstory summarize --run --retry` asks again"));
            }
            Err(error) => {
                (report.failed, report.note) = (report.failed + 1, Some(format!("{error:#}")));
                break;
            }
        }
        report.budget_left = budget::left(writer)?;
    }
    Ok(report)
}

/// What the LLM finds worth keeping in one exchange.
pub fn analyze(writer: &Writer, analyze: &Analyze) -> Result<Vec<Lesson>> {
    budget::ensure_configured(writer)?;
    let settings = writer.settings();
    ensure!(!settings.policy.excludes(&analyze.cwd), "{} is in privacy.exclude, so nothing of it is sent", analyze.cwd);
    let question = prompts::exchange(analyze, &settings.policy.redactor);
    ensure!(
        budget::estimate(writer, prompts::TASK, &question) <= budget::left(writer)?,
        "today's llm.daily_tokens is used up: use the mode `heuristic`"
    );
    let answer = budget::ask(writer, prompts::EXCHANGE, &question, prompts::exchange_schema())?;
    budget::record(writer, Id::default(), Time::now(), answer.tokens)?;
    Ok(prompts::read_lessons(&answer.text, std::slice::from_ref(&analyze.user_message)))
}

/// Since when an LLM has been configured. Tasks that ended before then are written up only on request.
fn configured_since(writer: &Writer) -> Result<Option<Time>> {
    let file = writer.home.state.join("llm-since");
    if budget::ensure_configured(writer).is_err() {
        drop(std::fs::remove_file(file));
        return Ok(None);
    }
    if !file.exists() {
        files::write_atomically(&file, Time::now().to_string().as_bytes())?;
    }
    Ok(Some(std::fs::read_to_string(file)?.parse()?))
}

impl Work for Llm {
    type State = ();

    fn turn(&mut self) -> Turn {
        let writer = &self.0;
        let round = |since| {
            let report =
                summarize_history(writer, &Summarize { project: None, since: Some(since), run: true, retry: false })?;
            if report.note.is_none() && writer.settings().config.review.by_llm {
                reviewing::new_prompts(writer, since, settled(writer))?;
            }
            Ok(report)
        };
        let report = configured_since(writer).and_then(|since| since.map(round).transpose());
        let failure =
            report.as_ref().map_or_else(|error| Some(format!("{error:#}")), |report| report.as_ref()?.note.clone());
        let settle = Duration::from_secs(writer.settings().config.llm.settle_seconds.max(1));
        let pause = match (&failure, report) {
            (Some(_), _) => BACK_OFF,
            (_, Ok(None)) => UNTIL_WOKEN,
            _ => LOOK_EVERY.min(settle),
        };
        writer.health.report(
            "llm",
            failure.map(|why| {
                Problem::new(
                    format!("tasks keep their plain write-up, and new prompts are not reviewed: {why}"),
                    "check [llm] in config.toml",
                )
            }),
        );
        Turn::done(pause)
    }
}
