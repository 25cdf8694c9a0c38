//! Looking up whatever an id names.

use anyhow::Result;
use backstory_schemas::Id;
use backstory_schemas::search::{Conversation, Focus, Show, Shown};
use backstory_schemas::task::TaskFilter;

use crate::Memory;
use crate::texts::Texts;

impl Memory {
    pub fn show(&self, show: &Show) -> Result<Option<Shown>> {
        let name = show.id.trim();
        let (id, at) = name.split_once(':').map_or((name, Some(0)), |(id, at)| (id, at.parse().ok()));
        let by_id = id.parse().ok().zip(at).map(|(id, at)| self.show_id(id, at, show)).transpose()?.flatten();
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

    fn show_id(&self, id: Id, at: usize, show: &Show) -> Result<Option<Shown>> {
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
        let block = self.show_block(id, at, show)?;
        let tool = || Ok(self.tool_reports()?.into_iter().find(|tool| tool.id == id).map(|tool| Shown::Tool { tool }));
        block.map_or_else(tool, |block| Ok(Some(block)))
    }

    fn show_block(&self, id: Id, at: usize, show: &Show) -> Result<Option<Shown>> {
        let view = self.projections.text.view()?;
        let Some(doc) = view.find(id)? else { return Ok(None) };
        let frame = self.log.snapshot().frame(view.address(doc).frame());
        let Some(session) = frame.and_then(|frame| self.projections.sessions.get(&frame.origin.session)) else {
            return Ok(None);
        };
        let (entries, time) = (self.outline(&session.id), view.time(doc));
        let position = entries.iter().position(|entry| entry.id == id);
        let position = position.unwrap_or_else(|| entries.partition_point(|entry| entry.time < time));
        let start = position.saturating_sub(show.events / 2);
        let conversation = self.page(&session.id, &entries, start..start.saturating_add(show.events.max(1)))?;

        let (turns, mut texts) = (view.turns(view.block(doc).owner), Texts::new(&view, self.log.snapshot()));
        let turn = &turns.turns[turns.number_at(time)];
        let [prompt, closing_reply] = [turn.prompt, turn.closing_reply].map(|other| {
            texts.event(other.filter(|other| conversation.events.iter().all(|event| event.id != view.id(*other)))?)
        });
        let task =
            self.projections.tasks.at(&session.id, time)?.map(|(task, _)| self.task(task)).transpose()?.flatten();
        let focus = Focus { at, prompt, closing_reply }.into();
        Ok(Some(Shown::Block { id, session: self.describe_session(&session), task, conversation, focus }))
    }

    fn show_session(&self, name: &str, show: &Show) -> Result<Option<Shown>> {
        let Some(session) = self.session_named(name)? else { return Ok(None) };
        let mut tasks = self.tasks(&TaskFilter { session: Some(session.id.clone()), ..TaskFilter::default() })?;
        tasks.sort_by_key(|task| task.started);
        let entries = self.outline(&session.id);
        let start = show.around.map_or(show.offset, |time| {
            let centred = entries.partition_point(|entry| entry.time < time).saturating_sub(show.events / 2);
            centred.min(entries.len().saturating_sub(show.events))
        });
        let conversation = self.page(&session.id, &entries, start..start.saturating_add(show.events))?;
        Ok(Some(Shown::Session { session: self.describe_session(&session), tasks, conversation }))
    }
}
