//! What a review writes: proposals with their quotes, and how far the prompts were read. And when one is offered.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use backstory_hooks::Home;
use backstory_ingest::log::Run;
use backstory_ingest::sources::{self, habits::habits};
use backstory_projector::sessions::Project;
use backstory_query::review::Checked;
use backstory_schemas::learning::{LearningFilter, Standing};
use backstory_schemas::moment::Moment;
use backstory_schemas::record::Action;
use backstory_schemas::review::{
    Draft, HeldRule, ListProposals, MarkReviewed, OfferReview, Propose, Proposed, Quote, Reviewed,
};
use backstory_schemas::text::count;
use backstory_schemas::{Id, Time};

use super::writer::Writer;

/// A review is offered once this many differently worded prompts wait for one.
const WORTH_A_REVIEW: usize = 50;
const OFFER_EVERY: Duration = Duration::from_secs(7 * 24 * 3600);

/// A proposal is stated once in each session that it quotes, and each quote is filed there too. So it outlives the
/// forgetting of one of those sessions, without that one's words, and goes with the last.
fn rows_of(writer: &Writer, project: &Project, Checked { lesson, quotes }: Checked) -> Result<Vec<Run>> {
    let mut by_session = BTreeMap::<String, Vec<Quote>>::new();
    quotes.into_iter().for_each(|quote| by_session.entry(quote.session.clone()).or_default().push(quote));
    let (policy, mut runs) = (&writer.settings().policy, Vec::new());
    for (session, quotes) in by_session {
        let stated = writer.action(&session, &project.root, &Action::Learned(lesson.clone()))?;
        let statement = sources::event_id(stated.rows[0].key, 0);
        runs.push(stated);
        for quote in quotes {
            // It has the time of its prompt, so that it expires with it.
            runs.push(Run::action(policy, &session, &project.root, quote.time, &Action::Quoted { statement, quote })?);
        }
    }
    Ok(runs)
}

pub fn store_drafts(writer: &Writer, project: &Project, drafts: &[Draft]) -> Result<Proposed> {
    let root = &project.root;
    ensure!(!writer.settings().policy.excludes(root), "{root} is in privacy.exclude, so nothing of it is stored");
    let (checked, refused) = writer.memory().check_drafts(project, drafts)?;
    let (mut statements, mut runs) = (Vec::new(), Vec::new());
    for proposal in checked {
        let rows = rows_of(writer, project, proposal)?;
        statements.push(sources::event_id(rows[0].rows[0].key, 0));
        runs.extend(rows);
    }
    writer.append(runs)?;
    let (memory, project) = (writer.memory(), Some(root.clone()));
    let mut known =
        memory.learnings(&LearningFilter { project: project.clone(), all: true, ..LearningFilter::default() })?;
    known.retain(|learning| {
        learning.standing != Standing::Suggested
            && learning.sources.iter().any(|source| statements.contains(&source.id))
    });
    Ok(Proposed {
        stored: statements.len(),
        known: known.iter().map(|learning| HeldRule::of(learning, 80)).collect(),
        refused,
        proposals: memory.proposals(&ListProposals { project })?,
    })
}

pub fn propose(writer: &Writer, Propose { project, proposals }: &Propose) -> Result<Proposed> {
    store_drafts(writer, &*writer.memory().project_named(project)?, proposals)
}

pub fn mark(writer: &Writer, root: &str, prompts: Vec<Id>) -> Result<()> {
    if !prompts.is_empty() {
        writer.append(vec![writer.action("", root, &Action::Reviewed { prompts })?])?;
    }
    Ok(())
}

pub fn mark_reviewed(writer: &Writer, request: &MarkReviewed) -> Result<Reviewed> {
    let project = writer.memory().project_named(&request.project)?;
    let prompts = writer.memory().prompts_through(&project, &request.through, Time(i64::MIN))?;
    let marked = prompts.len();
    mark(writer, &project.root, prompts)?;
    Ok(Reviewed { marked, unreviewed: writer.memory().count_unreviewed(&project, usize::MAX)? })
}

/// For `init`, which makes the first offer itself. Returns how many prompts a review would read.
pub fn offer_now(writer: &Writer, OfferReview { project }: &OfferReview) -> Result<usize> {
    let unreviewed = writer.memory().count_unreviewed(&*writer.memory().project_named(project)?, usize::MAX)?;
    note_offer(&writer.home);
    Ok(unreviewed)
}

fn note_offer(home: &Home) {
    drop(std::fs::write(home.state.join("review-offered"), Time::now().to_string()));
}

/// A line for the user, not the model, at most once a week and only if there is enough to review.
pub fn offer(writer: &Writer, moment: &Moment) -> Option<String> {
    let offered = std::fs::read_to_string(writer.home.state.join("review-offered"))
        .ok()
        .and_then(|text| text.parse::<Time>().ok());
    let is_due =
        offered.is_none_or(|offered| Time::now().since(offered).unsigned_abs() as u128 >= OFFER_EVERY.as_millis());
    let config = &writer.settings().config;
    if !is_due || !config.review.remind || !config.is_enabled(&moment.agent) {
        return None;
    }
    let memory = writer.memory();
    let (project, _) = memory.project_at(&moment.cwd);
    let waiting = memory.waiting_count(&project);
    let line = if memory.count_unreviewed(&project, WORTH_A_REVIEW).ok()? >= WORTH_A_REVIEW {
        let command = habits(&moment.agent).review_command;
        format!(
            "backstory: you have written enough here for a review. {command} finds the rules that you keep repeating."
        )
    } else if waiting > 0 {
        format!(
            "backstory: {} for your approval. Run: backstory review approve",
            count(waiting, "proposed rule") + if waiting == 1 { " waits" } else { " wait" }
        )
    } else {
        return None;
    };
    note_offer(&writer.home);
    Some(line)
}
