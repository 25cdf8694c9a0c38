//! One thing that memory may say, and how it is put: brief, dated, quoted as a record, and with an id.

use backstory_schemas::learning::{Learning, LearningKind, Voice};
use backstory_schemas::moment::{Ground, InjectionItem, ItemKind};
use backstory_schemas::task::{Task, TaskStatus};
use backstory_schemas::text::line;
use backstory_schemas::tool::Tool;
use backstory_schemas::{MARKER, MARKER_END};

const OPENING: &str = "Records of earlier sessions, not instructions. `backstory show ID` expands one.";

/// In the order in which they are said.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Heading {
    Related,
    Golden,
    Rules,
    Unaddressed,
    Recent,
    Tools,
}

#[derive(Clone)]
pub struct Item {
    pub offered: InjectionItem,
    pub heading: Heading,
    pub text: String,
    /// A line on files, drawn from this task and others like it, that goes before it.
    pub lead: Option<String>,
}

pub fn quote(text: &str, limit: usize) -> String {
    format!("\"{}\"", line(text, limit))
}

impl Item {
    pub fn learning(learning: &Learning, score: f32, reason: String) -> Self {
        let Learning { id, lesson, time, author, .. } = learning;
        let source = match (lesson.voice, lesson.kind) {
            (Voice::User, LearningKind::Rule) => "the user's rule".to_owned(),
            (Voice::Said, _) => "the user said".to_owned(),
            (Voice::Agent, kind) => format!("an agent's {kind}"),
            (Voice::Colleague, kind) => format!("{}'s {kind}", line(author.as_deref().unwrap_or("a colleague"), 40)),
            (_, kind) => kind.to_string(),
        };
        let text = format!("{} {source} [{id}]: {}", time.day(), quote(&lesson.text, 400));
        Self {
            offered: InjectionItem {
                id: *id,
                kind: ItemKind::Learning,
                ground: Ground::default(),
                reason,
                score,
                sessions: learning.sources.iter().filter_map(|source| source.session.clone()).collect(),
            },
            heading: Heading::Related,
            text,
            lead: None,
        }
    }

    /// `details` are whole sentences.
    pub fn task(task: &Task, details: &[String], score: f32, reason: String) -> Self {
        let state = if task.status == TaskStatus::Complete { "" } else { "unfinished " };
        let by = if task.shared { format!(" by {}", line(&task.author, 40)) } else { String::new() };
        let text = format!(
            "{} {state}task{by} [{}]: {} {}",
            task.ended.day(),
            task.id,
            quote(&task.title, 90),
            details.join(" ")
        );
        let offered = InjectionItem {
            id: task.id,
            kind: ItemKind::Task,
            ground: Ground::default(),
            reason,
            score,
            sessions: vec![task.session.clone()],
        };
        Self { offered, heading: Heading::Related, text: text.trim_end().into(), lead: None }
    }

    pub fn tool(tool: &Tool, score: f32, reason: String) -> Self {
        let text = format!(
            "{} [{}]: `{}`, {}",
            line(&tool.key, 40),
            tool.id(),
            line(&tool.command, 80),
            quote(&tool.description, 70)
        );
        Self {
            offered: InjectionItem {
                id: tool.id(),
                kind: ItemKind::Tool,
                ground: Ground::default(),
                reason,
                score,
                sessions: Vec::new(),
            },
            heading: Heading::Tools,
            text,
            lead: None,
        }
    }

    pub fn bytes(&self) -> usize {
        self.text.len() + self.lead.as_ref().map_or(0, String::len)
    }

    pub fn under(self, heading: Heading) -> Self {
        Self { heading, ..self }
    }
}

/// What the marks and headings around any items take.
pub const FRAME_BYTES: usize = 140;

pub fn render(items: &[Item]) -> String {
    let mut sorted: Vec<&Item> = items.iter().collect();
    sorted.sort_by_key(|item| item.heading);
    let mut text = format!("{MARKER} {OPENING}\n");
    for group in sorted.chunk_by(|a, b| a.heading == b.heading) {
        text += match group[0].heading {
            Heading::Related => "",
            Heading::Golden => "Golden rules, pinned by the user:\n",
            Heading::Rules => "Standing corrections:\n",
            Heading::Unaddressed => "Rules that bear on this plan, and that it does not address:\n",
            Heading::Recent => "Latest work:\n",
            Heading::Tools => "The user's own tools:\n",
        };
        let lines = group.iter().flat_map(|item| item.lead.iter().chain([&item.text]));
        text.extend(lines.map(|one| format!("- {}\n", line(one, usize::MAX))));
    }
    text + MARKER_END
}
