//! The text of a block, from the index or else from the log.

use anyhow::Result;
use backstory_ingest::log::{Frame, Snapshot};
use backstory_ingest::sources;
use backstory_projector::text::{Doc, View, indexed};
use backstory_schemas::event::Event;

/// Hits cluster, so the latest frames are kept.
const KEPT_FRAMES: usize = 32;

pub struct Texts<'a> {
    view: &'a View,
    log: Snapshot,
    frames: Vec<Frame>,
}

/// The events of one row. A row that cannot be read has none.
pub fn events_of(frame: &Frame, row: usize) -> Vec<Event> {
    frame
        .row(row)
        .and_then(|row| sources::events(&frame.origin, row).ok())
        .map(|(events, _)| events)
        .unwrap_or_default()
}

impl<'a> Texts<'a> {
    pub fn new(view: &'a View, log: Snapshot) -> Self {
        Self { view, log, frames: Vec::new() }
    }

    /// None if the log no longer has the block.
    pub fn text(&mut self, doc: Doc) -> Result<Option<String>> {
        if self.log.withholds(self.view.address(doc).frame()) {
            return Ok(None);
        }
        let stored = self.view.text(doc)?;
        Ok(stored.or_else(|| self.in_log(doc).map(|(_, text)| text)))
    }

    pub fn event(&mut self, doc: Doc) -> Option<Event> {
        self.in_log(doc).map(|(event, _)| event)
    }

    fn in_log(&mut self, doc: Doc) -> Option<(Event, String)> {
        let (id, address) = (self.view.id(doc), self.view.address(doc));
        if self.frames.iter().all(|frame| frame.offset != address.frame()) {
            self.frames.truncate(KEPT_FRAMES);
            self.frames.splice(0..0, self.log.frame(address.frame()));
        }
        let frame = self.frames.iter().find(|frame| frame.offset == address.frame())?;
        events_of(frame, address.row()).into_iter().find_map(|event| {
            let text = indexed(&frame.origin, &event).filter(|block| block.id == id)?.text.into_owned();
            Some((event, text))
        })
    }
}
