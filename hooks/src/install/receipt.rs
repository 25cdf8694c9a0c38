//! What `init` did that the files themselves do not show. It holds none of their contents, which can be secret.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Role, file};
use crate::Home;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub files: BTreeMap<PathBuf, Entry>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub role: Role,
    existed: bool,
    /// The file's text, if it was only white space.
    blank: Option<String>,
    pub new_folders: Vec<PathBuf>,
    /// Objects and lists that were there, and empty, before anything was put in them.
    pub found_empty: BTreeSet<String>,
    /// The user had not set the setting that we turned on.
    pub switched_on: bool,
    /// The file had no `version`, which its agent needs beside hooks.
    #[serde(default)]
    pub stated_version: bool,
}

impl Entry {
    pub fn new(role: Role, path: &Path, text: Option<&str>) -> Self {
        Self {
            role,
            existed: text.is_some(),
            blank: text.filter(|text| file::is_blank(text)).map(Into::into),
            new_folders: path.ancestors().skip(1).take_while(|folder| !folder.exists()).map(Into::into).collect(),
            found_empty: BTreeSet::new(),
            switched_on: false,
            stated_version: false,
        }
    }

    /// What a file becomes once `text`, which says nothing, is all that is left of it.
    pub fn emptied(&self, text: String) -> Option<String> {
        self.existed.then(|| self.blank.clone().unwrap_or(text))
    }
}

impl Receipt {
    pub fn path(home: &Home) -> PathBuf {
        home.state.join("setup.json")
    }

    pub fn read(home: &Home) -> Result<Self> {
        let path = Self::path(home);
        let read =
            || anyhow::Ok(file::read(&path)?.map(|text| serde_json::from_str(&text)).transpose()?.unwrap_or_default());
        read().with_context(|| {
            format!("cannot read {}, the record of what init did: delete it and run this again", path.display())
        })
    }

    pub fn write(&self, home: &Home) -> Result<()> {
        if *self == Self::read(home)? {
            return Ok(());
        }
        home.create()?;
        let text = (!self.files.is_empty()).then(|| serde_json::to_string_pretty(self)).transpose()?;
        file::replace(&Self::path(home), text.as_deref())
            .with_context(|| format!("cannot write to {}", home.state.display()))
    }
}
