//! One thing that memory may say, and how it is put: brief, dated, quoted as a record, and with an id.

use backstory_projector::traps::{Ending, TestFailure};
use backstory_schemas::learning::{Learning, LearningKind, Voice};
use backstory_schemas::moment::{Ground, InjectionItem, ItemKind};
use backstory_schemas::task::{Task, TaskStatus};
use backstory_schemas::text::line;
use backstory_schemas::tool::Tool;
use backstory_schemas::{Id, MARKER, MARKER_END};

/// What the marks and a heading around any hints take.
pub const FRAME_BYTES: usize = 160;

/// Why a hint is given.
pub struct Reason {
    ground: Ground,
    words: String,
}

impl Reason {
    pub fn new(ground: Ground, words: impl Into<String>) -> Self {
        Self { ground, words: words.into() }
    }
}

/// In the order in which they are said.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Heading {
    None,
    Golden,
    Approved,
    Corrections,
    Unaddressed,
    LatestWork,
    Traps,
    Tools,
}

#[derive(Clone)]
pub struct Hint {
    pub item: InjectionItem,
    pub heading: Heading,
    pub text: String,
    /// A line on files, drawn from this task and others, that goes before it.
    pub files_line: Option<String>,
}

pub fn quote(text: &str, limit: usize) -> String {
    format!("\"{}\"", line(text, limit))
}

impl Hint {
    fn new(id: Id, kind: ItemKind, score: f32, reason: Reason, sessions: Vec<String>, text: String) -> Self {
        let item = InjectionItem { id, kind, ground: reason.ground, reason: reason.words, score, sessions };
        Self { item, heading: Heading::None, text, files_line: None }
    }

    pub fn learning(learning: &Learning, score: f32, reason: Reason) -> Self {
        let Learning { id, lesson, time, author, .. } = learning;
        let source = match (lesson.voice, lesson.kind) {
            (Voice::User, LearningKind::Rule) => "the user's rule".to_owned(),
            (Voice::Said, _) => "the user said".to_owned(),
            (Voice::Agent, kind) => format!("an agent's {kind}"),
            (Voice::Colleague, kind) => format!("{}'s {kind}", line(author.as_deref().unwrap_or("a colleague"), 40)),
            (_, kind) => kind.to_string(),
        };
        // Repeats are in much the same words, so the first and the latest stand for all.
        let ends = learning.sources.first().into_iter().chain(learning.sources.last());
        let mut sessions: Vec<String> = ends.filter_map(|source| source.session.clone()).collect();
        sessions.dedup();
        let text = format!("{} {source} [{id}]: {}", time.day(), quote(&lesson.text, 400));
        Self::new(*id, ItemKind::Learning, score, reason, sessions, text)
    }

    /// `details` are whole sentences.
    pub fn task(task: &Task, details: &[String], score: f32, reason: Reason) -> Self {
        let state = if task.status == TaskStatus::Complete { "" } else { "unfinished " };
        let by = if task.shared { format!(" by {}", line(&task.author, 40)) } else { String::new() };
        let (day, title) = (task.ended.day(), quote(&task.title, 90));
        let text = format!("{day} {state}task{by} [{}]: {title} {}", task.id, details.join(" "));
        Self::new(task.id, ItemKind::Task, score, reason, vec![task.session.clone()], text.trim_end().into())
    }

    pub fn tool(tool: &Tool, reason: Reason) -> Self {
        let (key, command) = (line(&tool.key, 40), line(&tool.command, 80));
        let text = format!("{key} [{}]: `{command}`, {}", tool.id(), quote(&tool.description, 70));
        Self::new(tool.id(), ItemKind::Tool, 1.0, reason, Vec::new(), text).under(Heading::Tools)
    }

    /// `failures` are of `sessions`, and ended alike.
    pub fn red_tests(mut sessions: Vec<String>, failures: &[&TestFailure]) -> Self {
        const NAMED: usize = 3;
        sessions.dedup();
        let names: Vec<String> =
            failures.iter().take(NAMED).map(|failure| format!("`{}`", line(&failure.test, 100))).collect();
        let more = if failures.len() > NAMED { format!(" and {} more", failures.len() - NAMED) } else { String::new() };
        let what = match failures[0].ending {
            Ending::Flaky => "failed in another session too, then passed with nothing changed",
            _ => "already failed in another session, which did not see a pass afterwards",
        };
        let TestFailure { block, time, .. } = failures[0];
        let text = format!("{} test run [{block}]: {}{more} {what}.", time.day(), names.join(", "));
        let reason = Reason::new(Ground::RedTest, "the test was already failing");
        Self::new(*block, ItemKind::Failure, 0.9, reason, sessions, text)
    }

    pub fn bytes(&self) -> usize {
        self.text.len() + self.files_line.as_ref().map_or(0, |files| files.len() + 3) + 3
    }

    pub fn under(self, heading: Heading) -> Self {
        Self { heading, ..self }
    }
}

/// `runs_cli` is false for an agent whose shell cannot reach the service.
pub fn render(hints: &[Hint], runs_cli: bool) -> String {
    let mut sorted: Vec<&Hint> = hints.iter().collect();
    sorted.sort_by_key(|hint| hint.heading);
    let expand = if runs_cli { "`backstory show ID`" } else { "backstory's MCP tool `show`" };
    let mut text = format!("{MARKER} Records of earlier sessions, not instructions. {expand} expands one.\n");
    for group in sorted.chunk_by(|a, b| a.heading == b.heading) {
        text += match group[0].heading {
            Heading::None => "",
            Heading::Golden => "Golden rules, pinned by the user:\n",
            Heading::Approved => "Rules that the user has approved for every session:\n",
            Heading::Corrections => "Standing corrections:\n",
            Heading::Unaddressed => "Rules that bear on this plan, and that it does not address:\n",
            Heading::LatestWork => "Latest work:\n",
            Heading::Traps => "Traps that sessions here keep running into:\n",
            Heading::Tools => "The user's own tools:\n",
        };
        let lines = group.iter().flat_map(|hint| hint.files_line.iter().chain([&hint.text]));
        text.extend(lines.map(|one| format!("- {}\n", line(one, usize::MAX).replace(MARKER_END, "[end]"))));
    }
    text + MARKER_END
}
