//! What a request asks for: its title, its intent and its tickets.

use backstory_ingest::speaker::own_lines;
use backstory_schemas::event::Via;
use backstory_schemas::hash;
use backstory_schemas::task::Intent;
use backstory_schemas::text::{head, line};
use rustc_hash::FxHashSet;

use super::turns::Turn;
use crate::story::prose::{all_sentences, pattern, plain, prose_lines, sentences};

const MAX_ITEMS: usize = 4;

/// `ENG-42` and `#42`, in order.
pub fn tickets(text: &str) -> Vec<String> {
    const NOT_PROJECTS: &[&str] =
        &["AES", "CVE", "GPT", "HTTP", "ISO", "RFC", "SHA", "TLS", "UTF", "UTC", "BSD", "GPL"];
    let ticket =
        pattern!(r"(?-u)\b([A-Z]{2,8})-[0-9]{1,6}\b|(?:(?i:issue|ticket|fixes|closes) #|/issues/)([0-9]{1,6})\b");
    let name = |found: regex::Captures| match found.get(1) {
        Some(project) => (!NOT_PROJECTS.contains(&project.as_str())).then(|| found[0].to_owned()),
        None => Some(format!("#{}", &found[2])),
    };
    ticket.captures_iter(text).filter_map(name).collect()
}

/// The plan in a prompt that hands one over.
pub fn plan<'a>(turn: &Turn<'a>) -> Option<&'a str> {
    turn.prompt.split_once(':').filter(|_| turn.via == Via::Plan).map(|(_, plan)| plan.trim())
}

pub fn plan_hash(plan: &str) -> u64 {
    hash(plan.split_whitespace().take(40))
}

pub fn plan_title(plan: &str) -> Option<String> {
    let heading = plain(prose_lines(plan).next()?);
    Some(line(heading.trim_start_matches("Plan:").trim_start_matches("Implementation Plan:"), 90))
}

/// The sentences under the first heading of a plan that matches.
fn section(plan: &str, heading: &regex::Regex) -> Vec<String> {
    let mut lines = prose_lines(plan)
        .skip(1)
        .skip_while(|line| !(line.starts_with('#') && heading.is_match(line)))
        .skip(1)
        .peekable();
    let body = std::iter::from_fn(|| lines.next_if(|line| !line.starts_with('#')));
    body.flat_map(all_sentences)
        .filter(|sentence| sentence.len() > 12 && !sentence.contains("If you need specific details"))
        .collect()
}

fn own_sentences(prompt: &str) -> Vec<String> {
    let own = own_lines(head(prompt, 3000)).into_iter().map(plain);
    own.flat_map(|line| sentences(&line).map(str::to_owned).collect::<Vec<_>>()).collect()
}

/// The request without its greeting.
pub fn title(turn: &Turn) -> String {
    let courtesy = pattern!(
        r"(?i)^(?:(?:ok|okay|so|hi|hey|now|great|thanks|please|new task|next|can you|could you|can we|could we|let's|i'd like (?:you )?to|i want (?:you )?to|i would like to)[,:.! ]+)+"
    );
    if let Some(title) = plan(turn).and_then(plan_title) {
        return title;
    }
    let own = own_sentences(turn.prompt);
    let mut asked = own.iter().map(|sentence| courtesy.replace(sentence, "")).filter(|sentence| sentence.len() > 3);
    // "Look at this:" says nothing without what follows it.
    let telling = asked.next().filter(|first| first.len() >= 30 && !first.ends_with(':'));
    let preamble = pattern!(r"(?i)^(?:take|have) a look(?: at| into)?(?: this| that)?[:?.,]+\s*");
    let asked = telling.unwrap_or_else(|| courtesy.replace(turn.prompt.trim(), ""));
    let title = Some(preamble.replace(&asked, "")).filter(|rest| rest.len() >= 12).unwrap_or(asked.as_ref().into());
    line(if title.is_empty() { turn.prompt } else { &title }, 90)
}

pub fn intent(turns: &[Turn]) -> Intent {
    let criterion = pattern!(
        r"(?i-u)\b(?:should|make sure|ensure|so that|must pass|needs? to (?:pass|work)|done when|i(?: would|'d)? expect)\b"
    );
    let constraint = pattern!(
        r"(?i-u)(?:^|[,;:] |\b(?:but|and|please|just) )(?:don't|do not|never|only|keep|avoid|no new)\b|\bwithout [a-z]+ing\b|\bmust not\b|\bbackwards? compat"
    );
    let mut intent = Intent::default();
    for turn in turns {
        if let Some(plan) = plan(turn) {
            let context = section(plan, pattern!(r"(?i)context|goal|summary|overview|problem"));
            intent.goal = line(&context.into_iter().take(2).collect::<Vec<_>>().join(" "), 320);
            intent.success_criteria.extend(section(plan, pattern!(r"(?i)verif|success|acceptance|test plan")));
            intent.constraints.extend(section(plan, pattern!(r"(?i)constraint|out of scope|non-goal")));
            continue;
        }
        let own = own_sentences(turn.prompt);
        if intent.goal.is_empty() {
            intent.goal = line(&own.iter().take(3).cloned().collect::<Vec<_>>().join(" "), 320);
        }
        for sentence in
            own.into_iter().filter(|sentence| !sentence.ends_with('?') && (20..240).contains(&sentence.len()))
        {
            if constraint.is_match(&sentence) {
                intent.constraints.push(sentence);
            } else if criterion.is_match(&sentence) {
                intent.success_criteria.push(sentence);
            }
        }
    }
    if intent.goal.is_empty() {
        intent.goal = line(turns[0].prompt, 320);
    }
    for list in [&mut intent.success_criteria, &mut intent.constraints] {
        // A request that is interrupted is often sent again with more added.
        let mut seen = FxHashSet::default();
        list.retain(|item| seen.insert(item.clone()));
        list.truncate(MAX_ITEMS);

        list.iter_mut().for_each(|item| *item = line(item, 240));
    }
    intent
}
