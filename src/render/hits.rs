//! What a search found.

use backstory_schemas::search::{AbsentWord, Found, Hit, HitGroup};
use backstory_schemas::task::TaskStatus;
use backstory_schemas::text::{file_name, line, within};

use super::{BAD, BOLD, DIM, GOOD, ID, MATCH, paint};

/// `show` starts at a block's beginning, so a passage that is further in than this gets its place added to its id.
const DEEP: usize = 1200;

/// Who reads the answer, and where they are.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub cwd: &'a str,
    /// An agent cannot resume a session.
    pub can_resume: bool,
    /// Whether they are told only of the project that they are in.
    pub has_one_project: bool,
    /// What stands before the name of an option.
    pub dashes: &'a str,
}

impl Reader<'_> {
    /// `command` without its `cd`, if that leads here.
    pub fn resume<'a>(&self, command: &'a str) -> &'a str {
        command.strip_prefix(&format!("cd {} && ", self.cwd)).unwrap_or(command)
    }

    /// The name of a project, unless the reader is in it.
    fn elsewhere<'a>(&self, project: &'a str) -> Option<&'a str> {
        (!self.has_one_project && !project.is_empty() && within(self.cwd, project).is_none())
            .then(|| file_name(project))
    }
}

fn reference(hit: &Hit) -> String {
    paint(ID, if hit.at > DEEP { format!("{}:{}", hit.id, hit.at) } else { hit.id.to_string() })
}

fn excerpt(hit: &Hit) -> String {
    let (mut text, mut done) = (String::new(), 0);
    for &(start, end) in &hit.highlights {
        text.extend([&hit.text[done..start], &paint(MATCH, &hit.text[start..end])]);
        done = end;
    }
    let text = text + &hit.text[done..];
    let lines: Vec<String> = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    // Lists keep their shape. Code and output are shown to be recognized, and would take a whole screen.
    let opens_item = |line: &str| {
        let marker = line.split(' ').next().unwrap_or_default();
        ["-", "|"].contains(&marker) || marker.strip_suffix('.').is_some_and(|number| number.parse::<u8>().is_ok())
    };
    let gap = |line: &str| if opens_item(line) { "\n   " } else { " " };
    lines.into_iter().reduce(|all, line| all + gap(&line) + &line).unwrap_or_default()
}

/// One sentence, or nothing.
pub fn absent(words: &[AbsentWord]) -> String {
    let quoted = |AbsentWord { word, closest }: &AbsentWord| match closest {
        Some(closest) => format!("\"{}\" (did you mean \"{}\"?)", line(word, 60), line(closest, 60)),
        None => format!("\"{}\"", line(word, 60)),
    };
    match words {
        [] => String::new(),
        _ => format!("Nothing mentions {}.", words.iter().map(quoted).collect::<Vec<_>>().join(" or ")),
    }
}

fn heading(group: &HitGroup, reader: Reader) -> String {
    let title = group.title.as_deref().unwrap_or(if group.session.is_empty() { "Shared" } else { "Outside any task" });
    let place = [Some(group.time.day().as_str()), reader.elsewhere(&group.project)]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" ");
    let mut parts = vec![paint(BOLD, line(title, 64)), paint(DIM, line(&place, 80))];
    parts.extend(group.status.filter(|status| *status != TaskStatus::Complete).map(|status| paint(BAD, status)));
    if let Some(held) = group.held.as_ref().filter(|held| !held.to_string().is_empty()) {
        parts.push(paint(if held.is_reversed() { BAD } else { DIM }, held));
    }
    parts.join(" · ")
}

/// What comes before the hits: missing words, a known fix, and the command that was asked for.
fn lead(found: &Found) -> String {
    let mut text = String::new();
    if !found.absent.is_empty() {
        text += &format!("{}\n\n", paint(BAD, absent(&found.absent)));
    }
    for fix in &found.fixes {
        let about = format!("{}, {}", fix.lesson.kind, fix.time.day());
        let what = line(&fix.lesson.text, 500);
        text +=
            &format!("{} · {}\n  {} {what}\n\n", paint(GOOD.bold(), "Known fix"), paint(DIM, about), paint(ID, fix.id));
    }
    if let Some(run) = &found.command {
        let heading = paint(GOOD.bold(), if run.passed { "Last worked" } else { "Last run" });
        let command = line(&run.command, usize::MAX);
        text += &format!("{heading} · {}\n  {} $ {command}\n\n", paint(DIM, run.time.day()), paint(ID, run.id));
    }
    text
}

fn lines(found: &Found, total: usize, offset: usize, reader: Reader) -> String {
    let (mut text, mut task) = (String::new(), None);
    if found.more {
        let (shown, dashes) = (offset + found.hits.len(), reader.dashes);
        let note =
            format!("{} earlier lines are left out: {dashes}offset {shown}, or {dashes}kind to narrow", total - shown);
        text += &format!("{}\n", paint(DIM, note));
    }
    for hit in &found.hits {
        if task.replace((hit.task, hit.time.day())) != Some((hit.task, hit.time.day())) {
            let title = line(hit.title.as_deref().unwrap_or("Outside any task"), 64);
            let project = reader.elsewhere(&hit.project).map(|name| format!(" {name}")).unwrap_or_default();
            text += &format!("{} {}\n", paint(DIM, hit.time.minute() + &project), paint(BOLD, title));
        }
        let repeats =
            hit.repeats.filter(|repeats| *repeats > 1).map(|repeats| format!(" ×{repeats}")).unwrap_or_default();
        text += &format!(
            "  {} {} {}\n",
            reference(hit),
            paint(DIM, line(&format!("{}{repeats}:", hit.label), 60)),
            excerpt(hit)
        );
    }
    text
}

/// `offset` is the one that was searched with.
pub fn found(found: &Found, offset: usize, reader: Reader) -> String {
    if let Some(total) = found.total {
        return lines(found, total, offset, reader);
    }
    let (mut text, mut resumed) = (lead(found), std::collections::HashSet::new());
    for group in &found.groups {
        text += &format!("{}\n", heading(group, reader));
        let mut hits: Vec<&Hit> = group.hits.iter().map(|place| &found.hits[*place]).collect();
        // The best comes first, and the others as they were said.
        hits[1..].sort_by_key(|hit| hit.time);
        for hit in hits {
            let by = hit.author.as_ref().map(|author| format!(" by {author}")).unwrap_or_default();
            text += &format!(
                "  {} {} {}\n",
                reference(hit),
                paint(DIM, line(&format!("{}{by}:", hit.label), 100)),
                excerpt(hit)
            );
        }
        if let Some(resume) = group.resume.as_deref().filter(|_| reader.can_resume && resumed.insert(&group.session)) {
            text += &format!("  {}\n", paint(DIM, reader.resume(resume)));
        }
        text.push('\n');
    }
    if found.more {
        text += &paint(DIM, format!("More: {}offset {}", reader.dashes, offset + found.hits.len()));
    }
    text
}
