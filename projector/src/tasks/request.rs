//! What a request asks for: its intent and its tickets, and whether a program made it.

use backstory_ingest::speaker;
use backstory_schemas::event::Via;
use backstory_schemas::task::Intent;
use backstory_schemas::text::line;
use lazy_regex::regex;

use super::plan::Plan;
use super::stored::Template;
use super::work::distinct;
use crate::cues::Cue;
use crate::lines::fnv;
use crate::story::prose::all_sentences;
use crate::story::{Story, Turn};

const MAX_ITEMS: usize = 4;
/// Where the client does not say who started a session, a prompt this long may still be a template's.
const LONG_PROMPT_BYTES: usize = 400;
const TEMPLATE_WORDS: usize = 8;

/// `ENG-42` and `#42`, in order.
pub fn tickets(text: &str) -> Vec<String> {
    const NOT_PROJECTS: &[&str] =
        &["AES", "CVE", "GPT", "HTTP", "ISO", "RFC", "SHA", "TLS", "UTF", "UTC", "BSD", "GPL"];
    let ticket =
        regex!(r"(?-u)\b([A-Z]{2,8})-[0-9]{1,6}\b|(?:(?i:issue|ticket|fixes|closes) #|/issues/)([0-9]{1,6})\b");
    let name = |found: regex::Captures| match found.get(1) {
        Some(project) => (!NOT_PROJECTS.contains(&project.as_str())).then(|| found[0].to_owned()),
        None => Some(format!("#{}", &found[2])),
    };
    ticket.captures_iter(text).filter_map(name).collect()
}

/// A prompt on one line, as the person sent it.
pub fn as_line(prompt: &str, limit: usize) -> String {
    line(&speaker::readable(prompt), limit)
}

/// From the user's own words in the first request. Only the goal may come from a plan that they approved: its checks and
/// limits are the agent's, and often outlive the design that they were written for.
pub fn intent(turns: &[Turn]) -> Intent {
    let own: Vec<String> = all_sentences(&turns[0].own_words()).collect();
    let stated = own.iter().filter(|sentence| !sentence.ends_with(['?', ':']) && (20..240).contains(&sentence.len()));
    let (constraints, others): (Vec<String>, Vec<String>) =
        stated.cloned().partition(|sentence| Cue::Restriction.matches(sentence));
    let criteria: Vec<String> = others.into_iter().filter(|sentence| Cue::Criterion.matches(sentence)).collect();
    let mut goal = own[..own.len().min(3)].join(" ");
    if let Some(plan) = turns.iter().flat_map(|turn| turn.steps).filter_map(Plan::of).find(|plan| plan.approved) {
        goal = plan.section(Cue::GoalHeading).into_iter().next().unwrap_or(goal);
    }
    let items = |items: Vec<String>| distinct(items.iter().map(|item| line(item, 240)), MAX_ITEMS);
    Intent {
        goal: as_line(if goal.is_empty() { turns[0].prompt } else { &goal }, 320),
        success_criteria: items(criteria),
        constraints: items(constraints),
    }
}

/// The template that the session's only prompt may come from. Front ends use the same door as programs, so a run is told
/// from a person's single question only by other sessions that open with the same words.
pub fn template(story: &Story, turn: &Turn) -> Option<Template> {
    // A text to be worked on, with no tool to work with, follows its template's first few words at once.
    let is_one_shot =
        turn.prompt.len() >= 5 * LONG_PROMPT_BYTES && turn.steps.iter().all(|step| step.acts().is_empty());
    let sessions_needed = match turn.via {
        _ if !story.has_one_turn() => return None,
        Via::Typed | Via::Command if story.is_unattended() => 2,
        Via::Typed if turn.prompt.len() >= LONG_PROMPT_BYTES && !turn.has_edits() => 3,
        _ => return None,
    };
    let words = turn.prompt.split_whitespace().filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
    Some(Template {
        opening: fnv(words.take(if is_one_shot { TEMPLATE_WORDS / 2 } else { TEMPLATE_WORDS }).flat_map(str::bytes)),
        sessions_needed,
    })
}
