//! The generations on disk. People copy this folder at any moment and copy it back over another, so nothing in it is
//! trusted to agree with the rest, and nothing is deleted that a rewrite has not named.
//!
//! ```text
//! manifest.json                the format, and the current generation
//! <generation>/frames          the rows; `frames.draft` until a rewrite has finished them
//! <generation>/about.json      see [`About`]
//! <generation>/replaces.json   the generations that a rewrite has yet to remove
//! <generation>/ledger/         sled: the commit record and the read positions
//! ```

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use backstory_schemas::record::LOG_FORMAT;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::files;
use crate::redact::MASKING_VERSION;

const MANIFEST: &str = "manifest.json";
const FRAMES: &str = "frames";
const DRAFT: &str = "frames.draft";
const ABOUT: &str = "about.json";
const REPLACES: &str = "replaces.json";

#[derive(Serialize, Deserialize, PartialEq)]
struct Manifest {
    format: u32,
    #[serde(default)]
    generation: String,
}

#[derive(Clone, Copy, Serialize, Deserialize, PartialEq)]
#[serde(default)]
pub struct About {
    pub format: u32,
    /// The [`MASKING_VERSION`] that all of its rows have been through.
    pub masking: u32,
    /// How many rewrites led to it.
    pub number: u64,
    /// How many of those masked rows that were already stored.
    pub remaskings: u64,
    /// How many bytes of frames the last rewrite wrote.
    pub length: u64,
    /// The offset up to which small frames have been joined where they could be.
    pub compacted: u64,
}

impl About {
    pub const NEW: Self =
        Self { format: LOG_FORMAT, masking: MASKING_VERSION, number: 0, remaskings: 0, length: 0, compacted: 0 };
}

/// Format 1 did not describe its generations.
impl Default for About {
    fn default() -> Self {
        Self { format: 1, masking: 1, number: 0, remaskings: 0, length: 0, compacted: 0 }
    }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    Ok(files::write_atomically(path, &serde_json::to_vec(value)?)?)
}

pub struct Folder(pub PathBuf);

impl Folder {
    pub fn manifest(&self) -> PathBuf {
        self.0.join(MANIFEST)
    }

    pub fn frames(&self, generation: &str) -> PathBuf {
        self.0.join(generation).join(FRAMES)
    }

    pub fn ledger(&self, generation: &str) -> PathBuf {
        self.0.join(generation).join("ledger")
    }

    pub fn about(&self, generation: &str) -> About {
        read_json(&self.0.join(generation).join(ABOUT)).unwrap_or_default()
    }

    pub fn describe(&self, generation: &str, about: About) -> Result<()> {
        write_json(&self.0.join(generation).join(ABOUT), &about)
    }

    /// The generation that the manifest names, if that can be read.
    pub fn named(&self) -> Option<String> {
        read_json(&self.manifest()).map(|manifest: Manifest| manifest.generation)
    }

    pub fn name_current(&self, generation: &str) -> Result<()> {
        let manifest = Manifest { format: self.about(generation).format, generation: generation.into() };
        if read_json(&self.manifest()).as_ref() == Some(&manifest) {
            Ok(())
        } else {
            write_json(&self.manifest(), &manifest)
        }
    }

    fn listed(&self) -> Vec<String> {
        let names =
            fs::read_dir(&self.0).into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        names.filter(|name| name.parse::<uuid::Uuid>().is_ok()).collect()
    }

    /// The generations that have frames.
    pub fn generations(&self) -> Vec<String> {
        self.listed().into_iter().filter(|generation| self.frames(generation).exists()).collect()
    }

    /// Finishes or undoes an interrupted rewrite, and starts a log if there is none. Returns the generations.
    pub fn settle(&self) -> Result<Vec<String>> {
        files::create_private_dir(&self.0)?;
        let manifest: Option<Manifest> = read_json(&self.manifest());
        let formats = self.listed().into_iter().map(|generation| self.about(&generation).format);
        let format = formats.chain(manifest.as_ref().map(|manifest| manifest.format)).max().unwrap_or(LOG_FORMAT);
        ensure!(
            format <= LOG_FORMAT,
            "the log in {} has format {format}, and this backstory reads up to {LOG_FORMAT}. Nothing was changed. \
             Upgrade backstory",
            self.0.display()
        );
        for generation in self.listed() {
            self.settle_rewrite(&generation)?;
        }
        if self.generations().is_empty() {
            if manifest.is_some() {
                bail!(
                    "the log is damaged: {0} holds no frames. Nothing was changed. \
                     Restore it from a backup, or move {0} away to start a new log",
                    self.0.display()
                );
            }
            let (generation, _) = self.begin_rewrite(&[])?;
            self.commit_rewrite(&generation, About::NEW)?;
            self.finish_rewrite(&generation)?;
        }
        Ok(self.generations())
    }

    fn settle_rewrite(&self, generation: &str) -> Result<()> {
        let folder = self.0.join(generation);
        let Some(replaced) = read_json::<Vec<String>>(&folder.join(REPLACES)) else { return Ok(()) };
        match self.frames(generation).metadata() {
            Ok(frames) if frames.len() >= self.about(generation).length => self.finish_rewrite(generation),
            Ok(_) => Ok(()),
            // A copy that was made during the rewrite can hold the draft alone.
            Err(_) if !replaced.is_empty() && self.generations().is_empty() && folder.join(DRAFT).exists() => {
                Ok(fs::rename(folder.join(DRAFT), self.frames(generation))?)
            }
            Err(_) => self.abandon_rewrite(generation),
        }
    }

    /// Starts a generation that is to replace others. Returns its name, and the file for its frames.
    pub fn begin_rewrite(&self, replaced: &[String]) -> Result<(String, fs::File)> {
        let generation = uuid::Uuid::new_v4().to_string();
        let folder = self.0.join(&generation);
        files::create_private_dir(&folder)?;
        write_json(&folder.join(REPLACES), &replaced)?;
        Ok((generation, files::open_private(&folder.join(DRAFT))?))
    }

    pub fn abandon_rewrite(&self, generation: &str) -> Result<()> {
        Ok(files::remove_dir(&self.0.join(generation))?)
    }

    /// The one rename after which the new generation is the log, whatever happens.
    pub fn commit_rewrite(&self, generation: &str, about: About) -> Result<()> {
        self.describe(generation, about)?;
        Ok(fs::rename(self.0.join(generation).join(DRAFT), self.frames(generation))?)
    }

    pub fn finish_rewrite(&self, generation: &str) -> Result<()> {
        let folder = self.0.join(generation);
        fs::File::open(&folder)?.sync_all()?;
        self.name_current(generation)?;
        let replaced: Vec<String> = read_json(&folder.join(REPLACES)).unwrap_or_default();
        for name in self.listed().iter().filter(|name| replaced.contains(name)) {
            files::remove_dir(&self.0.join(name))?;
        }
        fs::File::open(&self.0)?.sync_all()?;
        Ok(fs::remove_file(folder.join(REPLACES))?)
    }
}
