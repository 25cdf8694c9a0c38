//! The review's digest and proposals, and traps.

use backstory_schemas::learning::Standing;
use backstory_schemas::review::{DigestItem, DigestPage, Proposal, Proposed, Quote, Reviewed, code_of_all};
use backstory_schemas::text::{count, file_name, inert, line};
use backstory_schemas::trap::Trap;

use super::{BOLD, DIM, ID, paint};

const LEGEND: &str = "Each line is a prompt: its id, (what the agent had just done), the user's own words, [the start of \
    what they pasted], and how often the same was said. A blank line starts another session.";
/// A longer list shows one quote each, so that it fits a tool's result.
const LONG_LIST: usize = 40;

/// How the reader asks for the next page, and says how far it has read.
#[derive(Clone, Copy)]
pub enum Reader {
    Shell,
    Mcp,
    /// The service does both for it.
    Llm,
}

fn item_line(item: &DigestItem) -> String {
    let around = |open: &str, text: &str, close: &str| {
        if text.is_empty() { String::new() } else { format!("{open}{text}{close}") }
    };
    let times = if item.count > 1 { format!(" ×{}", item.count) } else { String::new() };
    let (after, pasted) = (around("(", &item.after, ") "), around(" [", &item.pasted, "]"));
    format!("{} {}\n", paint(ID, item.id), inert(&format!("{after}{}{pasted}{times}", item.text)))
}

pub fn digest(page: &DigestPage, reader: Reader) -> String {
    let mut text = String::new();
    for rules in page.held.chunk_by(|a, b| (a.standing, a.guessed) == (b.standing, b.guessed)) {
        let heading = match rules[0].standing {
            _ if rules[0].guessed => "Guessed from their wording, and not approved:",
            Standing::Active => "Already held:",
            Standing::Suggested => "Already proposed:",
            _ => "Rejected by the user:",
        };
        text += &format!("{}\n", paint(BOLD, heading));
        text.extend(rules.iter().map(|rule| format!("- {} {}\n", paint(ID, rule.id), inert(&rule.text))));
    }
    for file in &page.instructions {
        let more =
            if file.left_out > 0 { format!(", and {} more", count(file.left_out, "line")) } else { String::new() };
        text += &format!("{}\n", paint(BOLD, format!("Already in {}{more}:", file.path)));
        text.extend(file.lines.iter().map(|said| format!("- {}\n", inert(said))));
    }
    text += &format!(
        "{}Unreviewed prompts of {}. {LEGEND}\n",
        if text.is_empty() { "" } else { "\n" },
        inert(&page.project)
    );
    let (mut day, mut session) = (String::new(), "");
    for item in &page.items {
        let its_day = item.time.day();
        if its_day != day {
            text += &format!("\n{}\n", paint(BOLD, &its_day));
        } else if item.session != session {
            text += "\n";
        }
        (day, session) = (its_day, &item.session);
        text += &item_line(item);
    }
    let through = page.through.as_deref().unwrap_or_default();
    let (next, done) = match reader {
        Reader::Shell => (format!("backstory review --after {through}"), format!("backstory review done {through}")),
        Reader::Mcp => (format!("review with after \"{through}\""), format!("review_propose with done \"{through}\"")),
        Reader::Llm => return text,
    };
    match page.remaining {
        0 => format!("{text}\nThis is the last page. After proposing: {done}"),
        more => {
            format!("{text}\n{} more. Next page: {next}\nTo stop here, after proposing: {done}", count(more, "line"))
        }
    }
}

pub fn proposal(proposal: &Proposal, quotes_shown: usize) -> String {
    let Proposal { code, learning, quotes, times_said, replaces } = proposal;
    let said = match (quotes.first().map(|first| first.time.day()), quotes.last().map(|last| last.time.day())) {
        (Some(first), Some(last)) if first != last => format!("said {times_said} times, {first} to {last}"),
        (Some(day), _) if *times_said > 1 => format!("said {times_said} times on {day}"),
        (Some(day), _) => format!("said on {day}"),
        _ => format!("from {}, without a quote", line(learning.author.as_deref().unwrap_or("an agent"), 40)),
    };
    let everywhere = if learning.project.is_none() { ", for every project" } else { "" };
    let mut text = format!(
        "{}  {}\n       {}\n",
        paint(ID, code),
        line(&learning.lesson.text, usize::MAX),
        paint(DIM, format!("{}{everywhere}, {said}", learning.lesson.kind))
    );
    let triggers: Vec<String> = learning.lesson.triggers.iter().map(ToString::to_string).collect();
    let details = [
        (!triggers.is_empty()).then(|| format!("brought up by {}", triggers.join(", "))),
        replaces.as_ref().map(|old| format!("retires \"{}\"", line(&old.lesson.text, 200))),
    ];
    // The fullest wordings show best what was meant.
    let mut telling: Vec<&Quote> = quotes.iter().collect();
    telling.sort_by_key(|quote| (std::cmp::Reverse(quote.text.len()), &quote.text));
    telling.dedup_by_key(|quote| &quote.text);
    telling.truncate(quotes_shown);
    telling.sort_by_key(|quote| quote.time);
    let shown = telling.iter().map(|quote| format!("{} \"{}\"", quote.time.day(), line(&quote.text, 160)));
    text.extend(
        details
            .into_iter()
            .flatten()
            .chain(shown)
            .map(|detail| format!("       {}\n", paint(DIM, line(&detail, usize::MAX)))),
    );
    text
}

/// The proposals of one project, and how to approve them. `to_agent` is for output that the user has yet to be shown.
pub fn proposals(proposals: &[Proposal], to_agent: bool) -> String {
    let Some(first) = proposals.first() else { return "No proposal waits for approval.".into() };
    let list: String =
        proposals.iter().map(|one| proposal(one, if proposals.len() > LONG_LIST { 1 } else { 2 })).collect();
    let (all, one) = (code_of_all(proposals), &first.code);
    let how = match (to_agent, proposals.len()) {
        (true, 1) => format!("It is not in force yet. The user approves it by typing this reply: approve {one}"),
        (true, _) => format!(
            "None is in force yet. The user decides by typing a reply with codes:\n  approve {all}\n  approve {all} except {one}\n  \
             approve {one}\n  reject {one}\nA bare \"yes\" does not count. `backstory review approve` in their own terminal, and \
             the dashboard, do the same."
        ),
        (false, _) => {
            format!("`backstory review approve` asks about each; `backstory review approve {all}` takes all.")
        }
    };
    format!("{list}\n{how}")
}

pub fn proposed(proposed: &Proposed, to_agent: bool) -> String {
    let refusals = proposed.refused.iter().map(|refusal| {
        format!("Refused number {} (\"{}\"): {}\n", refusal.number, inert(&refusal.text), inert(&refusal.reason))
    });
    let known = proposed.known.iter().map(|rule| {
        let state = if rule.standing == Standing::Active { "in force" } else { rule.standing.as_str() };
        format!("Already {state}, so only its quotes were added: \"{}\"\n", inert(&rule.text))
    });
    // The codes are for the user, who should see the list once it is whole.
    let rest = match proposed.refused.is_empty() {
        true => format!("\n{}", proposals(&proposed.proposals, to_agent)),
        false => "Send only those again, mended; or an empty list, to see what waits.".into(),
    };
    format!("Stored {}.\n{}{rest}", count(proposed.stored, "proposal"), known.chain(refusals).collect::<String>())
}

pub fn reviewed(reviewed: &Reviewed) -> String {
    format!("Marked {} as reviewed; {} left.", count(reviewed.marked, "prompt"), reviewed.unreviewed)
}

pub fn trap(trap: &Trap) -> String {
    let learning = &trap.learning;
    let state = match () {
        () if learning.standing != Standing::Active => learning.standing.as_str(),
        () if trap.recurring => "told at the start",
        () if trap.lapsed => "lapsed",
        () => "told at its error",
    };
    let time = match trap.wasted_ms / 1000 {
        0 => String::new(),
        seconds @ 1..120 => format!(" and {seconds} s"),
        seconds => format!(" and {} min", seconds / 60),
    };
    let about = format!(
        "{state}; met in {}, last on {}; cost {}{time}; {}",
        count(trap.sessions, "session"),
        trap.last_met.day(),
        count(trap.wasted_calls, "call"),
        learning.project.as_deref().map_or("global", file_name)
    );
    let cause = trap
        .instruction_file
        .iter()
        .map(|place| format!("  Your own instructions ask for the failing form: {}\n", paint(BOLD, place)));
    format!(
        "{}  {}\n  {}\n{}",
        paint(ID, learning.id),
        paint(DIM, about),
        line(&learning.lesson.text, usize::MAX),
        cause.collect::<String>()
    )
}
