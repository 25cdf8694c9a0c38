//! Looking up whatever an id names.

use anyhow::Result;
use backstory_schemas::Id;
use backstory_schemas::search::{Conversation, Show, Shown};
use backstory_schemas::task::TaskFilter;

use crate::Memory;

impl Memory {
    pub fn show(&self, show: &Show) -> Result<Option<Shown>> {
        let name = show.id.trim();
        let by_id = name.parse().ok().map(|id| self.show_id(id, show)).transpose()?.flatten();
        let Some(shown) = by_id.map_or_else(|| self.show_session(name, show), |shown| Ok(Some(shown)))? else {
            return Ok(None);
        };
        let project = match &shown {
            Shown::Block { session, .. } | Shown::Session { session, .. } => Some(&session.project),
            Shown::Task { task, .. } => Some(&task.project),
            Shown::Learning { learning } => learning.project.as_ref(),
            Shown::Tool { tool } => tool.tool.project.as_ref(),
        };
        let allowed = show.project.as_deref().map(|directory| self.project_named(directory)).transpose()?;
        Ok(allowed.zip(project).is_none_or(|(allowed, project)| allowed.root == *project).then_some(shown))
    }

    fn show_id(&self, id: Id, show: &Show) -> Result<Option<Shown>> {
        if let Some(task) = self.task(id)? {
            let session = self.projections.sessions.get(&task.session).filter(|_| !task.shared);
            let mut conversation = Conversation::default();
            if session.is_some() && show.events > 0 {
                let next = self.projections.tasks.next_start(&task.session, task.started)?;
                let mut entries = self.outline(&task.session);
                entries.retain(|entry| entry.time >= task.started && next.is_none_or(|next| entry.time < next));
                conversation =
                    self.page(&task.session, &entries, show.offset..show.offset.saturating_add(show.events))?;
            }
            return Ok(Some(Shown::Task {
                task,
                session: session.map(|session| self.describe_session(&session)),
                conversation,
            }));
        }
        if let Some(learning) = self.learning(id) {
            return Ok(Some(Shown::Learning { learning }));
        }
        let view = self.projections.text.view()?;
        let frame = view.find(id)?.and_then(|doc| self.log.snapshot().frame(view.address(doc).frame()));
        let Some(session) = frame.and_then(|frame| self.projections.sessions.get(&frame.origin.session)) else {
            return Ok(self.tool_reports()?.into_iter().find(|tool| tool.id == id).map(|tool| Shown::Tool { tool }));
        };
        let entries = self.outline(&session.id);
        let at = entries.iter().position(|entry| entry.id == id);
        let time = view.find(id)?.map(|doc| view.time(doc)).unwrap_or_default();
        let start =
            at.unwrap_or_else(|| entries.partition_point(|entry| entry.time < time)).saturating_sub(show.events / 2);
        let conversation = self.page(&session.id, &entries, start..start.saturating_add(show.events.max(1)))?;
        let task =
            self.projections.tasks.at(&session.id, time)?.map(|(task, _)| self.task(task)).transpose()?.flatten();
        Ok(Some(Shown::Block { id, session: self.describe_session(&session), task, conversation }))
    }

    fn show_session(&self, name: &str, show: &Show) -> Result<Option<Shown>> {
        let Some(session) = self.session_named(name)? else { return Ok(None) };
        let mut tasks = self.tasks(&TaskFilter { session: Some(session.id.clone()), ..TaskFilter::default() })?;
        tasks.sort_by_key(|task| task.started);
        let page = show.offset..show.offset.saturating_add(show.events);
        let conversation = self.page(&session.id, &self.outline(&session.id), page)?;
        Ok(Some(Shown::Session { session: self.describe_session(&session), tasks, conversation }))
    }
}
