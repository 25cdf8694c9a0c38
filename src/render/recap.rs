//! A recap, as Markdown that also reads well as it is.

use backstory_schemas::recap::{OpenItem, OpenKind, Recap, Work};
use backstory_schemas::task::{Task, TaskStatus};
use backstory_schemas::text::{count, file_name, line};
use backstory_schemas::{Id, Time};
use lazy_regex::regex;

use super::{BAD, BOLD, DIM, ID, Reader, dollars, paint};

/// How much of a recap to print.
#[derive(Clone, Copy)]
pub struct Extent {
    pub branches: usize,
    /// Of each branch.
    pub tasks: usize,
    /// How many of those have their outcome printed, and how many characters of it.
    pub outcomes: usize,
    pub outcome_length: usize,
    pub open_items: usize,
}

impl Extent {
    pub const SHORT: Self = Self { branches: 3, tasks: 3, outcomes: 0, outcome_length: 0, open_items: 3 };
    pub const FOR_AN_AGENT: Self = Self { branches: 8, tasks: 4, outcomes: 1, outcome_length: 160, open_items: 8 };
    pub const USUAL: Self = Self { branches: 12, tasks: 4, outcomes: 1, outcome_length: 200, open_items: 12 };
    pub const WHOLE: Self = Self { branches: ALL, tasks: ALL, outcomes: ALL, outcome_length: 400, open_items: ALL };

    /// Up to this many tasks, there is room for each with its outcome.
    const FEW_TASKS: usize = 15;

    fn fitted(self, tasks: usize) -> Self {
        let has_room = tasks <= Self::FEW_TASKS && self.outcomes > 0;
        if has_room { Self { branches: ALL, tasks: ALL, outcomes: ALL, ..self } } else { self }
    }
}

const ALL: usize = usize::MAX;
const MOST_COMMITS: usize = 5;

/// Stored text on one line, which Markdown shows as it is but for its code spans.
fn inline(text: &str, limit: usize) -> String {
    let unmarked = regex!(r"(?m)^#+ +|```\w*|\*\*([^*\s/][^*\n]*)\*\*").replace_all(text, "$1");
    let text = line(&regex!(r"!?\[([^\]\n]+)\]\([^)\s]+\)").replace_all(&unmarked, "$1"), limit);
    let pieces: Vec<&str> = text.split('`').collect();
    let mut escaped = String::new();
    for (number, piece) in pieces.iter().enumerate() {
        if number % 2 == 1 && number + 1 < pieces.len() && !piece.is_empty() {
            escaped += &format!("`{piece}`");
        } else {
            // Tags, links, images, emphasis, and mentions that would notify someone.
            let piece = regex!(r"[\\*]|<[A-Za-z/!?]|\]\(|^[#>]").replace_all(piece, r"\$0");
            escaped += &regex!(r"(^|\s)(@[\w/-]+)").replace_all(&piece, "$1`$2`");
        }
    }
    escaped
}

/// The first sentences of `text` that fit, without openers as brief as "All done." where more follows.
fn opening(text: &str, limit: usize) -> String {
    let opener = regex!(r"^(?:[^.!:`\n]{2,32}[.!]\s+|(?:Here[^.:\n]{0,60}|(?:[A-Za-z]+ )?(?:Summary|Complete)):\s+)+")
        .find(text);
    let rest = opener.map(|opener| &text[opener.end()..]).filter(|rest| rest.len() > 40).unwrap_or(text);
    let clipped = inline(rest, limit).replace(".…", ". …");
    let ends = regex!(r"[^.\s]{2}\. ").find_iter(&clipped).map(|end| end.end() - 1);
    let is_fit = |end: &usize| *end > limit / 3 && clipped[..*end].matches('`').count().is_multiple_of(2);
    ends.filter(is_fit)
        .last()
        .filter(|_| clipped.ends_with('…'))
        .map_or_else(|| clipped.clone(), |end| clipped[..end].into())
}

fn days(first: Time, last: Time) -> String {
    if first.day() == last.day() { first.day() } else { format!("{} to {}", first.day(), last.day()) }
}

/// With an `outcome_length` of 0, only its title.
fn task_line(task: &Task, outcome_length: usize) -> String {
    let reversal = task.held.as_ref().filter(|held| held.is_reversed()).map(|held| inline(&held.to_string(), 120));
    let status = (task.status != TaskStatus::Complete).then(|| task.status.to_string());
    let by = task.shared.then(|| format!("by {}", inline(&task.author, 40)));
    let marks: Vec<String> = [reversal.or(status), by].into_iter().flatten().collect();
    let marks = if marks.is_empty() { String::new() } else { paint(BAD, format!(" ({})", marks.join(", "))) };
    let mut text = format!("- {}{marks} {}\n", inline(&task.title, 100), paint(ID, format!("`{}`", task.id)));
    // A session that is left at a commit has no closing reply.
    let decided = || task.decisions.iter().map(|decision| decision.choice.as_str()).collect::<Vec<_>>().join("; ");
    let outcome = if task.outcome.is_empty() { decided() } else { task.outcome.clone() };
    if outcome_length > 0 && !outcome.is_empty() && outcome != task.title {
        text += &format!("  - {}\n", paint(DIM, opening(&outcome, outcome_length)));
    }
    text
}

fn place(project: &str, branch: &str, with_project: bool) -> String {
    let branch = if branch.is_empty() { "no branch" } else { branch };
    inline(&if with_project { format!("{}: {branch}", file_name(project)) } else { branch.into() }, 100)
}

fn section(work: &Work, extent: Extent, with_project: bool) -> String {
    let mut facts = vec![days(work.started, work.ended), count(work.tasks.len(), "task")];
    if !work.commits.is_empty() {
        let latest = &work.commits[work.commits.len().saturating_sub(MOST_COMMITS)..];
        let hashes: Vec<String> = latest.iter().map(|hash| format!("{hash:.7}")).collect();
        let earlier = if latest.len() < work.commits.len() { "… " } else { "" };
        facts.push(format!("{} ({earlier}{})", count(work.commits.len(), "commit"), hashes.join(" ")));
    }
    facts.extend(work.cost.map(|cost| dollars(Some(cost))));
    facts.extend(work.pull_requests.iter().map(|address| inline(address, 200)));
    let heading = paint(BOLD, format!("## {}", place(&work.project, &work.branch, with_project)));
    let mut text = format!("\n{heading}\n{}\n\n", paint(DIM, facts.join(" · ")));
    // Where not all fit, what a task cost tells how much of the work it was. The latest tells where that stands.
    let mut shown: Vec<&Task> = work.tasks.iter().rev().collect();
    let costlier = |a: &&Task, b: &&Task| b.cost.unwrap_or(0.0).total_cmp(&a.cost.unwrap_or(0.0));
    shown[1..].sort_by(costlier);
    shown.truncate(extent.tasks);
    shown.sort_by(costlier);
    let with_outcome: Vec<Id> = shown.iter().take(extent.outcomes).map(|task| task.id).collect();
    shown.sort_by_key(|task| task.started);
    let outcome_length = |task: &Task| if with_outcome.contains(&task.id) { extent.outcome_length } else { 0 };
    text.extend(shown.iter().map(|task| task_line(task, outcome_length(task))));
    if shown.len() < work.tasks.len() {
        text += &format!("- {}\n", paint(DIM, format!("and {} more", work.tasks.len() - shown.len())));
    }
    text
}

/// `items` are all of one task.
fn open_lines(items: &[OpenItem], with_project: bool, resume: Option<&str>) -> String {
    let OpenItem { title, project, branch, time, task, .. } = &items[0];
    let about = paint(DIM, format!("({}, {})", place(project, branch, with_project), time.day()));
    let mut text = format!("- {} {about} {}\n", inline(title, 100), paint(ID, format!("`{task}`")));
    for item in items {
        let (what, detail) = match item.kind {
            OpenKind::Unfinished => ("Unfinished", opening(&item.text, 200)),
            OpenKind::Question => ("Waits for your answer", inline(&item.text, 240)),
            OpenKind::FailingCheck => {
                ("Failing", inline(&format!("`{}`", line(&item.text.replace('`', "'"), 120)), 130))
            }
            OpenKind::Uncommitted => ("Not committed", inline(&item.text, 160)),
        };
        text += &format!("  - {}{}{detail}\n", paint(BAD, what), if detail.is_empty() { "" } else { ": " });
    }
    text.extend(resume.map(|resume| format!("  - {}\n", paint(DIM, format!("`{resume}`")))));
    text
}

/// `recap` has some work.
pub fn recap(recap: &Recap, extent: Extent, reader: Reader) -> String {
    let Recap { work, open } = recap;
    let with_project = work.iter().any(|other| other.project != work[0].project);
    let first = work.iter().map(|work| work.started).min().unwrap_or_default();
    let name = if with_project { "Recap".into() } else { inline(file_name(&work[0].project), 80) };
    let (tasks, commits) = (work.iter().map(|it| it.tasks.len()).sum(), work.iter().map(|it| it.commits.len()).sum());
    let extent = extent.fitted(tasks);
    let cost: Option<f64> = work.iter().map(|work| work.cost).sum();
    let cost = cost.map(|cost| format!(" · {}", dollars(Some(cost)))).unwrap_or_default();
    let mut text = format!(
        "{}\n{} · {}{cost}\n",
        paint(BOLD, format!("# {name}, {}", days(first, work[0].ended))),
        count(tasks, "task"),
        count(commits, "commit"),
    );
    text.extend(work.iter().take(extent.branches).map(|work| section(work, extent, with_project)));
    if let Some(rest) = work.get(extent.branches..).filter(|rest| !rest.is_empty()) {
        let names: Vec<String> = rest.iter().map(|work| place(&work.project, &work.branch, with_project)).collect();
        text += &format!("\n{}\n", paint(DIM, format!("Earlier, left out: {}", line(&names.join(", "), 300))));
    }
    let of_tasks: Vec<&[OpenItem]> = open.chunk_by(|a, b| a.task == b.task).collect();
    if !of_tasks.is_empty() {
        text += &format!("\n{}\n\n", paint(BOLD, "## Still open"));
    }
    for (number, items) in of_tasks.iter().enumerate().take(extent.open_items) {
        let resume = items[0].resume.as_deref().filter(|_| number == 0 && reader.can_resume);
        text += &open_lines(items, with_project, resume.map(|command| reader.resume(command)));
    }
    if of_tasks.len() > extent.open_items {
        text += &format!("- {}\n", paint(DIM, format!("and {} more", of_tasks.len() - extent.open_items)));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outcome_starts_with_what_it_says_and_ends_with_a_sentence() {
        let said = "The pool is closed on exit, e.g. after a timeout.";
        assert_eq!(opening(&format!("All done! Here's the gist: {said} It was left open before, for good."), 70), said);
        assert_eq!(opening("All done. It works.", 70), "All done. It works.");
    }

    #[test]
    fn stored_text_stays_text_in_markdown() {
        for (stored, written) in [
            ("## Done\n**Fixed** `a<b>` in <img src=x>", r"Done Fixed `a<b>` in \<img src=x>"),
            ("![x](http://a) [y](b c) for @ann, *.rs", r"x [y\](b c) for `@ann`, \*.rs"),
            ("an open ` tick <b>", r"an open  tick \<b>"),
        ] {
            assert_eq!(inline(stored, 100), written);
        }
    }
}
