//! What this machine keeps of its membership, in files that only their owner can read.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result};
use backstory_hooks::Home;
use backstory_ingest::files;
use backstory_schemas::Id;
use backstory_schemas::team::{Contribution, Login};
use serde::{Deserialize, Serialize};

use super::database::{Origin, Survey};

const SKIPPED_ROWS_NAMED: usize = 5;

#[derive(Serialize, Deserialize)]
pub struct State {
    pub login: Login,
    /// The id in the database, which tells this team from another at the same address.
    pub team: String,
    pub member: String,
    /// Repositories.
    pub shared: BTreeSet<String>,
    /// The id of this machine's origin, from its first push.
    pub origin: Option<String>,
    /// Changes when the user forgets something or masks more. This is its value at the last whole push.
    pub privacy: u64,
    /// The user's tools that came from colleagues. They are not shared on, even once the colleague withdraws them.
    pub adopted_tools: BTreeSet<Id>,
    /// By [`Origin::name`]. This machine's own is among them.
    pub cursors: BTreeMap<String, Cursor>,
}

/// How far an origin has been read.
#[derive(Default, Serialize, Deserialize)]
pub struct Cursor {
    pub revision: i64,
    /// Items whose editions before this one are still to be erased from the log.
    pub retracted: BTreeMap<Id, u16>,
    pub contributions: Vec<Contribution>,
    /// The rows that could not be used, by their id, each with the reason.
    pub skipped: BTreeMap<String, String>,
    /// Those past the few that are named.
    pub more_skipped: u64,
}

impl Cursor {
    pub fn skip(&mut self, id: String, reason: String) {
        if self.skipped.len() < SKIPPED_ROWS_NAMED {
            self.skipped.insert(id, reason);
        } else {
            self.more_skipped += 1;
        }
    }
}

fn path(home: &Home) -> PathBuf {
    home.state.join("team.json")
}

impl State {
    pub fn new(login: Login, Survey { team, member, .. }: Survey) -> Self {
        let (shared, adopted_tools, cursors) = Default::default();
        Self { login, team, member, shared, origin: None, privacy: 0, adopted_tools, cursors }
    }

    /// Has the other origins read again from their beginnings.
    pub fn rewind(&mut self) {
        let own = self.own_origin().map(|origin| origin.name());
        for (_, cursor) in self.cursors.iter_mut().filter(|(name, _)| Some(*name) != own.as_ref()) {
            *cursor = Cursor { retracted: std::mem::take(&mut cursor.retracted), ..Cursor::default() };
        }
    }

    /// None if no team is joined.
    pub fn load(home: &Home) -> Result<Option<Self>> {
        let path = path(home);
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes.with_context(|| format!("cannot read {}", path.display()))?,
        };
        // The parser's message could quote the password.
        serde_json::from_slice(&bytes).ok().map(Some).with_context(|| {
            format!("{} is damaged: run `backstory team leave --offline`, and join again", path.display())
        })
    }

    pub fn joined(home: &Home) -> Result<Self> {
        Self::load(home)?.context("you are in no team: run `backstory team join URL`, or `backstory team create URL`")
    }

    /// Writes nothing if nothing has changed.
    pub fn save(&self, home: &Home) -> Result<()> {
        let (path, bytes) = (path(home), serde_json::to_vec(self)?);
        if std::fs::read(&path).is_ok_and(|saved| saved == bytes) {
            return Ok(());
        }
        files::write_atomically(&path, &bytes).with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn remove(home: &Home) -> Result<()> {
        std::fs::remove_file(path(home)).context("you are in no team")
    }

    pub fn own_origin(&self) -> Option<Origin> {
        self.origin.clone().map(|id| Origin { member: self.member.clone(), id })
    }
}
