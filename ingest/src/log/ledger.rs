//! The commit record, in sled: how far the frames reach and how far each transcript has been read, in one atomic write.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::secrets::StoredRepeats;

const HEAD: &[u8] = b"head";
const REPEATS: &[u8] = b"repeats";
const POSITION: &str = "position ";

/// A name for a transcript, and its new read position; none if the file is gone.
pub type Advance = (String, Option<Vec<u8>>);

pub struct Ledger {
    path: PathBuf,
    /// sled refuses all writes after one has failed, so it is then closed, and opened again for the next.
    db: Option<sled::Db>,
}

impl Ledger {
    pub fn at(path: &Path) -> Self {
        Self { path: path.to_owned(), db: None }
    }

    pub fn close(&mut self) {
        self.db = None;
    }

    fn db(&mut self) -> Result<&sled::Db> {
        let config = sled::Config::new().path(&self.path).cache_capacity(1 << 20).flush_every_ms(None);
        let mut tries = 0;
        while self.db.is_none() {
            match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| config.open())) {
                Ok(Ok(db)) => self.db = Some(db),
                // A closed sled lets go of its lock only when its threads have finished.
                Ok(Err(sled::Error::Io(error))) if error.to_string().contains("lock") && tries < 200 => {
                    tries += 1;
                    std::thread::sleep(Duration::from_millis(10));
                }
                Ok(Err(sled::Error::Io(error))) => return Err(error.into()),
                Ok(Err(error)) => return Err(error.into()),
                Err(_) => return Err(anyhow!("sled cannot read its files")),
            }
        }
        self.db.as_ref().ok_or_else(|| anyhow!("the ledger is closed"))
    }

    pub fn head(&mut self) -> Result<u64> {
        let head = self.db()?.get(HEAD)?;
        Ok(head.map(|bytes| bytes.as_ref().try_into().map(u64::from_le_bytes)).transpose()?.unwrap_or(0))
    }

    pub fn positions(&mut self) -> Result<Vec<(String, Vec<u8>)>> {
        let entries = self.db()?.scan_prefix(POSITION).map(|entry| {
            let (key, value) = entry?;
            Ok((String::from_utf8_lossy(&key[POSITION.len()..]).into_owned(), value.to_vec()))
        });
        entries.collect()
    }

    pub fn repeats(&mut self) -> Result<StoredRepeats> {
        Ok(self.db()?.get(REPEATS)?.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default())
    }

    /// Without `repeats`, those stay as they are.
    pub fn commit(&mut self, head: u64, advances: &[Advance], repeats: Option<&StoredRepeats>) -> Result<()> {
        let mut batch = sled::Batch::default();
        if let Some(repeats) = repeats {
            batch.insert(REPEATS, serde_json::to_vec(repeats)?);
        }
        batch.insert(HEAD, &head.to_le_bytes());
        for (path, position) in advances {
            let key = format!("{POSITION}{path}").into_bytes();
            match position {
                Some(position) => batch.insert(key, position.as_slice()),
                None => batch.remove(key),
            }
        }
        let db = self.db()?;
        let written = db.apply_batch(batch).and_then(|()| db.flush());
        written.map(drop).map_err(|error| {
            self.db = None;
            error.into()
        })
    }
}
