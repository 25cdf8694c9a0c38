//! The review by a configured LLM. It reads the digest that an agent would, and its proposals get the same check.

use anyhow::{Context, Result, ensure};
use backstory_hooks::install::skill;
use backstory_projector::sessions::Project;
use backstory_query::review::Reading;
use backstory_schemas::review::{DigestPage, LlmReview, ReviewByLlm};
use backstory_schemas::{Id, Time};

use super::{budget, chat, prompts};
use crate::render::review::{Reader, digest};
use crate::service::review;
use crate::service::writer::Writer;

/// Half an agent's page, since a local model may have a small context.
const PAGE_BYTES: usize = 12_000;

fn instructions() -> String {
    format!("{}\n\n{}", prompts::REVIEW, skill::criteria())
}

fn question(page: &DigestPage) -> String {
    anstream::adapter::strip_str(&digest(page, Reader::Llm)).to_string()
}

/// Reviews page after page, each marked as it is done, so that a failure or an empty budget loses nothing.
fn review_from(writer: &Writer, project: &Project, since: Time, report: &mut LlmReview) -> Result<()> {
    let (reading, instructions) = (Reading { since, page_bytes: PAGE_BYTES, json: false }, instructions());
    loop {
        let page = writer.memory().digest(project, None, reading)?;
        let (Some(through), Some(last)) = (&page.through, page.items.last()) else { return Ok(()) };
        let question = question(&page);
        ensure!(budget::estimate(writer, &instructions, &question) <= budget::left(writer)?, budget::USED_UP);
        let answer = budget::ask(writer, &instructions, &question, prompts::review_schema());
        let spent = match &answer {
            Ok(answer) => Some(answer.tokens),
            Err(error) => error.is::<chat::Refused>().then_some(0),
        };
        spent.map(|tokens| budget::record(writer, subject(project), last.time, tokens)).transpose()?;
        let drafts = prompts::read_drafts(&answer?.text)
            .context("an answer was cut off or was not the JSON asked for: try another llm.model")?;
        report.proposed += review::store_drafts(writer, project, &drafts)?.stored;
        let read = writer.memory().prompts_through(project, through, since)?;
        report.reviewed += read.len();
        review::mark(writer, &project.root, read)?;
    }
}

/// Stands for the project's review in the record of what the LLM was asked.
fn subject(project: &Project) -> Id {
    Id::of(["review", &project.root])
}

/// Reviews a project's whole history, or only estimates what that would take.
pub fn on_request(writer: &Writer, request: &ReviewByLlm) -> Result<LlmReview> {
    budget::ensure_configured(writer)?;
    let memory = writer.memory();
    let project = memory.project_named(&request.project)?;
    ensure!(
        !writer.settings().policy.excludes(&project.root),
        "{} is in privacy.exclude, so nothing of it is sent",
        project.root
    );
    let (mut report, reading) = (LlmReview::default(), Reading { page_bytes: PAGE_BYTES, ..Reading::default() });
    let mut page = memory.digest(&project, None, reading)?;
    while !page.items.is_empty() {
        report.prompts += page.items.iter().map(|item| item.count).sum::<usize>();
        // Each question repeats what is held, which can take over half of a page from the prompts.
        report.estimated_tokens +=
            budget::estimate(writer, &instructions(), &question(&page)) * if page.next.is_some() { 2 } else { 1 };
        page = memory.digest(&project, page.through.as_deref(), reading)?;
    }
    if request.run {
        report.note = review_from(writer, &project, reading.since, &mut report).err().map(|error| format!("{error:#}"));
    }
    Ok(LlmReview { budget_left: budget::left(writer)?, ..report })
}

/// Reviews what was typed since the LLM was configured, in each project that has been quiet since `settled`.
pub fn new_prompts(writer: &Writer, since: Time, settled: Time) -> Result<()> {
    let (memory, settings) = (writer.memory(), writer.settings());
    let is_active =
        |session: &String| memory.projections.sessions.get(session).is_some_and(|session| session.ended >= since);
    let projects = memory.projections.sessions.projects();
    for project in projects
        .all()
        .filter(|project| !settings.policy.excludes(&project.root) && project.sessions.iter().any(is_active))
    {
        if memory.latest_unreviewed(project, since)?.is_none_or(|latest| latest > settled) {
            continue;
        }
        // A page whose answer was unusable is not paid for again until it has changed.
        let page = memory.digest(project, None, Reading { since, page_bytes: PAGE_BYTES, json: false })?;
        let last = page.items.last().map(|item| item.time).unwrap_or_default();
        if !memory.projections.injections.was_summarized(subject(project), last)? {
            review_from(writer, project, since, &mut LlmReview::default())?;
        }
    }
    Ok(())
}
