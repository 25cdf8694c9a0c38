//! A frame of the log with its rows parsed, and where each row is.

use std::panic::catch_unwind;

use backstory_ingest::log::Frame;
use backstory_ingest::sources;
use backstory_schemas::event::Event;
use backstory_schemas::record::Origin;

/// Where a row is in the current generation of the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address(pub u64);

impl Address {
    fn new(frame: u64, row: usize) -> Self {
        Self(frame << 16 | row as u64)
    }

    pub fn frame(self) -> u64 {
        self.0 >> 16
    }

    pub fn row(self) -> usize {
        (self.0 & 0xffff) as usize
    }
}

pub struct ReadFrame {
    pub offset: u64,
    pub origin: Origin,
    pub events: Vec<(Address, Event)>,
    /// The types of the rows that this release does not know.
    pub unknown: Vec<String>,
    /// How many rows have the wrong shape.
    pub unreadable: u64,
}

impl From<Frame> for ReadFrame {
    fn from(mut frame: Frame) -> Self {
        sources::mend_origin(&mut frame.origin);
        let (mut events, mut unknown, mut unreadable) = (Vec::new(), Vec::new(), 0);
        for (index, row) in frame.rows().enumerate() {
            match catch_unwind(|| sources::events(&frame.origin, row).ok()) {
                Ok(Some((read, unknown_type))) => {
                    events.extend(read.into_iter().map(|event| (Address::new(frame.offset, index), event)));
                    unknown.extend(unknown_type);
                }
                _ => unreadable += 1,
            }
        }
        Self { offset: frame.offset, origin: frame.origin, events, unknown, unreadable }
    }
}
