//! Reading a session's events back from the log.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use backstory_ingest::sources;
use backstory_projector::{Address, ReadFrame};
use backstory_schemas::event::{Body, Detail, Event, Mark, NoteKind, Via};
use backstory_schemas::search::Conversation;
use backstory_schemas::{Id, Time, hash};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Memory;

/// Stands for an event until it is known to be on the page: a whole session may not fit in memory.
pub(crate) struct Entry {
    pub id: Id,
    pub time: Time,
    address: Address,
    /// For a prompt, the hash of its text and whether it was queued.
    prompt: Option<(u64, bool)>,
    /// For a result, the hash of its call's id.
    answers: Option<u64>,
}

fn is_shown(event: &Event) -> bool {
    match &event.body {
        Body::Note { kind: NoteKind::Title | NoteKind::PullRequest, .. } => false,
        Body::Mark { mark: Mark::Programmatic } => false,
        Body::ToolCall(_) | Body::ToolResult { .. } | Body::Mark { .. } | Body::Withdrawn { .. } => true,
        other => other.block().is_some(),
    }
}

impl Memory {
    /// Every event of a session that is worth showing, in time order.
    pub(crate) fn outline(&self, session: &str) -> Vec<Entry> {
        let snapshot = self.log.snapshot();
        let entry = |(address, event): (Address, Event)| {
            let prompt = if let Body::Prompt { text, via } = &event.body {
                Some((hash([text]), *via == Via::Queued))
            } else {
                None
            };
            let answers = if let Body::ToolResult { call, .. } = &event.body { Some(hash([call])) } else { None };
            is_shown(&event).then_some(Entry { id: event.id, time: event.time, address, prompt, answers })
        };
        let frames = self.projections.frames_of(&self.log, &snapshot, session, snapshot.head).flatten();
        let mut entries: Vec<Entry> =
            frames.flat_map_iter(|frame| frame.events.into_iter().filter_map(entry)).collect();
        entries.sort_by_key(|entry| entry.time);
        // A queued prompt comes again when the agent gets to it.
        let mut later = FxHashSet::default();
        entries.reverse();
        entries.retain(|entry| entry.prompt.is_none_or(|(text, queued)| later.insert(text) || !queued));
        entries.reverse();
        entries
    }

    /// The events of `entries[page]`, with what memory said meanwhile.
    pub(crate) fn page(&self, session: &str, entries: &[Entry], page: Range<usize>) -> Result<Conversation> {
        let page = page.start.min(entries.len())..page.end.min(entries.len());
        let on_page = &entries[page.clone()];
        let mut details = BTreeMap::new();
        let events = self.read_events(on_page.iter(), &mut details);
        let call = |event: &Event| if let Body::ToolCall(call) = &event.body { Some(hash([&call.id])) } else { None };
        let mut calls: FxHashSet<u64> = events.iter().filter_map(call).collect();
        on_page.iter().filter_map(|entry| entry.answers).for_each(|answered| _ = calls.remove(&answered));
        let later = entries[page.end..].iter().filter(|entry| entry.answers.is_some_and(|call| calls.remove(&call)));
        let later_results = self.read_events(later, &mut details);
        // What is said at a start or a prompt is recorded a moment before that prompt's row.
        let from = on_page
            .first()
            .map_or(Time(i64::MAX), |first| first.time.plus(if page.start == 0 { -Time::MINUTE } else { 0 }));
        let until =
            entries.get(page.end).map_or(entries.last().map_or(from, |last| last.time.plus(1000)), |next| next.time);
        let mut injections = self.projections.injections.of_session(session)?;
        let opens_session =
            page.start == 0 && self.projections.sessions.get(session).is_some_and(|info| info.started >= from);
        injections.retain(|injection| (opens_session || injection.time >= from) && injection.time < until);
        Ok(Conversation { events, offset: page.start, total: entries.len(), injections, later_results, details })
    }

    /// The events of `entries`, in their order. What else their rows tell is added to `details`.
    fn read_events<'a>(
        &self,
        entries: impl Iterator<Item = &'a Entry>,
        details: &mut BTreeMap<Id, Detail>,
    ) -> Vec<Event> {
        let (entries, snapshot): (Vec<&Entry>, _) = (entries.collect(), self.log.snapshot());
        let (ids, offsets): (FxHashSet<Id>, FxHashSet<u64>) =
            entries.iter().map(|entry| (entry.id, entry.address.frame())).unzip();
        let mut events = FxHashMap::default();
        for (frame, stored) in offsets.into_iter().filter_map(|at| self.read_frame(at).zip(snapshot.frame(at))) {
            for (address, event) in frame.events.into_iter().filter(|(_, event)| ids.contains(&event.id)) {
                let detail = stored.row(address.row()).map(|row| sources::detail(&frame.origin, row, &event));
                details.extend(detail.filter(|detail| *detail != Detail::default()).map(|detail| (event.id, detail)));
                events.insert(event.id, event);
            }
        }
        entries.iter().filter_map(|entry| events.remove(&entry.id)).collect()
    }

    fn read_frame(&self, offset: u64) -> Option<ReadFrame> {
        let mut frame = self.log.snapshot().frame(offset)?.into();
        self.projections.sessions.mute_echoes(&mut frame);
        Some(frame)
    }

    /// The events of one thread of a session, latest first, from at most `frames` frames at or before `offset`.
    /// The thread of the main agent is "".
    pub(crate) fn look_back<'a>(
        &'a self,
        session: &str,
        thread: Option<&'a str>,
        offset: u64,
        frames: usize,
    ) -> impl Iterator<Item = Event> + use<'a> {
        let offsets = self.log.frames_of(session).into_iter().rev().filter(move |frame| *frame <= offset).take(frames);
        let frames = offsets.filter_map(|offset| self.read_frame(offset));
        let frames = frames.filter(move |frame| thread.is_none_or(|thread| frame.origin.thread == thread));
        frames.flat_map(|frame| frame.events.into_iter().rev()).map(|(_, event)| event)
    }
}
