//! Where each turn of a session worked. A session can move among several repositories.

use backstory_schemas::Time;
use backstory_schemas::event::{Body, Event, Via};
use backstory_schemas::text::within;
use serde::{Deserialize, Serialize};

/// Past this many, later turns count as having stayed at the last stop.
const MAX_STOPS: usize = 512;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Itinerary {
    /// When the current turn began.
    turn: Time,
    /// The latest turn that edited in the repository that the session started in.
    edited_at_home: Option<Time>,
    /// In order. Empty while the session has not left that repository.
    pub stops: Vec<Stop>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Stop {
    pub turn: Time,
    pub folder: String,
    /// The turn edited a file there. Otherwise it was only the working directory.
    pub edited: bool,
}

impl Itinerary {
    /// `home` is the session's first directory, if that is known to be in a repository.
    pub fn note(&mut self, event: &Event, cwd: &str, home: Option<&str>) {
        match &event.body {
            Body::Prompt { via: Via::Typed | Via::Command | Via::Plan, .. } => self.turn = event.time,
            Body::ToolCall(call) => {
                let folders = call.edited().filter_map(|path| Some(path.rsplit_once('/')?.0));
                folders.for_each(|folder| self.stop_at(folder, true, home));
            }
            Body::Reply { .. } if !cwd.is_empty() => self.stop_at(cwd, false, home),
            _ => {}
        }
    }

    fn stop_at(&mut self, folder: &str, edited: bool, home: Option<&str>) {
        if self.edited_at_home == Some(self.turn) || self.stops.len() >= MAX_STOPS {
            return;
        }
        let at_home = home.filter(|home| folder == *home || within(folder, home).is_some());
        if at_home.is_some() && edited {
            self.edited_at_home = Some(self.turn);
        }
        let stop = Stop { turn: self.turn, folder: at_home.unwrap_or(folder).into(), edited };
        // A turn that ends where the one before did needs no stop, unless it must outweigh others of its own.
        let has_stayed = self.stops.last().map_or(at_home.is_some(), |last| {
            last.folder == stop.folder && last.turn != stop.turn && (at_home.is_some() || !(edited || last.edited))
        });
        if !has_stayed && !self.stops.contains(&stop) {
            self.stops.push(stop);
        }
    }
}
