//! What travels from a project, as it stands now.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Result;
use backstory_ingest::speaker::own_lines;
use backstory_projector::learnings::Home;
use backstory_projector::sessions::{Project, shared_owner};
use backstory_projector::tasks::Listing;
use backstory_query::{Memory, Settings};
use backstory_schemas::learning::{Learning, Trigger};
use backstory_schemas::record::{EditPrint, SharedItem};
use backstory_schemas::task::{Task, TaskFilter, TaskStatus};
use backstory_schemas::team::ItemKind;
use backstory_schemas::tool::{Tool, ToolChange};
use backstory_schemas::{Id, Time};

use super::item::{self, Item, MAX_BODY_BYTES, MAX_EDITS, is_in_repository};
use super::paths::Paths;

/// As JSON a hash takes up to 11 bytes, so these leave room for the rest of a task.
const MAX_LINE_HASHES: usize = 30_000;

pub struct Outgoing<'a> {
    memory: &'a Memory,
    settings: Arc<Settings>,
    project: &'a Project,
    /// The identities that the user chose to share. The project may have other clones.
    chosen: &'a BTreeSet<String>,
    paths: Paths<'a>,
}

/// What makes a tool the same as a colleague's.
fn tool_identity(tool: &Tool) -> Id {
    Id::of([&tool.key, &tool.command])
}

/// The registered tools that a colleague had shared before the user had them.
pub fn adopted_tools(memory: &Memory) -> Result<BTreeSet<Id>> {
    let (mut theirs_first, mut adopted) = (HashMap::new(), BTreeSet::new());
    for stored in memory.projections.tools.changes()? {
        match &stored.change {
            ToolChange::Propose { tool, .. } if stored.repository.is_some() => {
                theirs_first.entry(tool_identity(tool)).or_insert(true);
            }
            ToolChange::Put { tool } if *theirs_first.entry(tool_identity(tool)).or_insert(false) => {
                adopted.insert(tool_identity(tool));
            }
            _ => {}
        }
    }
    Ok(adopted)
}

impl<'a> Outgoing<'a> {
    pub fn new(memory: &'a Memory, project: &'a Project, chosen: &'a BTreeSet<String>) -> Self {
        let settings = memory.settings();
        let paths = Paths::new(project, &settings.policy.home().to_string_lossy());
        Self { memory, settings, project, chosen, paths }
    }

    fn is_chosen(&self, directory: &str) -> bool {
        let projects = self.memory.projections.sessions.projects();
        projects.is_chosen(directory, self.chosen) && projects.of_directory(directory, None).0.root == self.project.root
    }

    fn is_chosen_session(&self, id: &str) -> bool {
        let session = self.memory.projections.sessions.get(id);
        session.is_some_and(|session| session.directories.iter().any(|directory| self.is_chosen(&directory.path)))
    }

    fn is_chosen_home(&self, home: &Home) -> bool {
        match home {
            Home::Directory(directory) => self.is_chosen(directory),
            Home::Owner(session) => self.is_chosen_session(session),
        }
    }

    /// The user's own tasks, latest first, complete or not.
    pub fn listing(&self) -> Result<Listing> {
        let mut sessions = [&self.project.sessions[..], &self.project.visitors].concat();
        sessions.retain(|id| !self.memory.is_excluded(id) && self.is_chosen_session(id));
        self.memory.projections.tasks.list(Some(&sessions), &TaskFilter::default(), usize::MAX)
    }

    /// None for a task that does not travel.
    pub fn task(&self, id: Id) -> Result<Option<Item>> {
        let Some(stored) = self
            .memory
            .local_task(id)?
            .filter(|stored| stored.task.status == TaskStatus::Complete && stored.task.project == self.project.root)
        else {
            return Ok(None);
        };
        let mut task = stored.task;
        task.prompt = own_lines(&task.prompt).join("\n");
        [&mut task.files, &mut task.files_read].into_iter().for_each(|it| it.retain(|path| is_in_repository(path)));
        let (edits, time) = (self.edits(&task)?, task.ended);
        self.item(id, time, SharedItem::Task { task: task.into(), edits })
    }

    /// Past the limits the earliest edits are left out, since later ones may have overwritten them.
    fn edits(&self, task: &Task) -> Result<Vec<EditPrint>> {
        let (mut kept, mut room) = (Vec::new(), MAX_LINE_HASHES);
        if task.files.is_empty() {
            return Ok(kept);
        }
        let meanwhile = self.memory.projections.edits.between(task.started, task.ended)?;
        for edit in meanwhile.into_iter().rev().filter(|edit| edit.owner == task.session) {
            let path = self.project.relative(&edit.print.path).filter(|path| is_in_repository(path));
            let left = room.checked_sub(edit.print.lines.len() + edit.print.added.len());
            if let Some((path, left)) = path.map(str::to_owned).zip(left).filter(|_| kept.len() < MAX_EDITS) {
                kept.push(EditPrint { path, ..edit.print });
                room = left;
            }
        }
        kept.reverse();
        Ok(kept)
    }

    pub fn learnings(&self) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        let statements = self.memory.projections.learnings.statements();
        for Learning { id, time, mut lesson, sources, .. } in self.memory.own_learnings(self.project) {
            let homes =
                Vec::from_iter(sources.iter().filter_map(|source| Some(&statements.by_id.get(&source.id)?.home)));
            // One that the user took over from a colleague has no home in any clone.
            let is_colleagues = |home: &Home| matches!(home, Home::Owner(owner) if self.project.shared_as.iter().any(|name| shared_owner(name) == *owner));
            if !homes.iter().all(|home| is_colleagues(home)) && !homes.iter().any(|home| self.is_chosen_home(home)) {
                continue;
            }
            lesson.triggers.retain(|trigger| !matches!(trigger, Trigger::Path(path) if !is_in_repository(path)));
            items.extend(self.item(id, time, SharedItem::Learning { lesson })?);
        }
        Ok(items)
    }

    /// A tool that is bound to some machines is of no use to colleagues.
    pub fn tools(&self, adopted: &BTreeSet<Id>) -> Result<Vec<Item>> {
        let (mut items, mut put_in) = (Vec::new(), HashMap::new());
        for stored in self.memory.projections.tools.changes()? {
            if let ToolChange::Put { tool } = stored.change {
                put_in.insert(tool.key, tool.project.unwrap_or_default());
            }
        }
        for (time, mut tool) in self.memory.registered_tools()? {
            let is_chosen = put_in.get(&tool.key).is_some_and(|directory| self.is_chosen(directory));
            let is_own = is_chosen && !adopted.contains(&tool_identity(&tool));
            if is_own && tool.machines.is_empty() && tool.project.as_ref() == Some(&self.project.root) {
                // A bare file name would not run.
                for command in tool.examples.iter_mut().chain([&mut tool.command]) {
                    *command = self.paths.shorten(&self.settings.policy.redactor.text(command), "./");
                }
                tool.location = tool.location.filter(|path| is_in_repository(&self.paths.shorten(path, "")));
                items.extend(self.item(tool.id(), time, SharedItem::Tool { tool: tool.into() })?);
            }
        }
        Ok(items)
    }

    /// None if colleagues would refuse it.
    fn item(&self, id: Id, time: Time, content: SharedItem) -> Result<Option<Item>> {
        let mut content = item::narrow(content);
        for text in item::texts(&mut content) {
            *text = self.paths.shorten(&self.settings.policy.redactor.text(text), "");
        }
        let checked = item::check(&mut content).and_then(|()| item::check_time(time));
        let body = serde_json::to_string(&content)?;
        let fits = (body.len() <= MAX_BODY_BYTES).then_some(()).ok_or_else(|| anyhow::anyhow!("it is too large"));
        if let Err(reason) = checked.and(fits) {
            tracing::warn!("{id} is not shared with the team: {reason}");
            return Ok(None);
        }
        let kind = match content {
            SharedItem::Task { .. } => ItemKind::Task,
            SharedItem::Learning { .. } => ItemKind::Learning,
            SharedItem::Tool { .. } => ItemKind::Tool,
        };
        Ok(Some(Item { id, kind, repository: self.project.identity.clone().unwrap_or_default(), time, body }))
    }
}
