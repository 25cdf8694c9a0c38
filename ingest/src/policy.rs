use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use backstory_schemas::config::Config;
use backstory_schemas::record::{Checkout, Origin};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::redact::Redactor;
use crate::repository;

/// What may be stored. Every way into the log takes one.
pub struct Policy {
    pub redactor: Redactor,
    excluded: GlobSet,
    home: PathBuf,
}

impl Policy {
    /// `home` is the user's home folder.
    pub fn new(config: &Config, home: &Path) -> Result<Self> {
        let mut excluded = GlobSetBuilder::new();
        for entry in &config.privacy.exclude {
            let entry = entry.trim().trim_end_matches('/');
            let path = match entry.strip_prefix('~') {
                Some(rest) => format!("{}{rest}", home.display()),
                None if entry.starts_with('/') => entry.to_owned(),
                None => format!("**/{entry}"),
            };
            // Agents record real paths, a folder's name may hold glob characters, and macOS ignores letter case.
            let real = Path::new(&path).canonicalize().map(|real| globset::escape(&real.to_string_lossy()));
            for glob in real.into_iter().chain([globset::escape(&path), path]) {
                let glob = GlobBuilder::new(&glob).literal_separator(true).case_insensitive(true).build();
                excluded.add(glob.with_context(|| format!("privacy.exclude has a bad entry, {entry:?}"))?);
            }
        }
        let redactor = Redactor::new(&config.privacy.patterns)?;
        Ok(Self { redactor, excluded: excluded.build()?, home: home.to_owned() })
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    pub fn checkout(&self, directory: &str) -> Option<Checkout> {
        repository::locate(Path::new(directory), &self.home)
    }

    pub fn has_exclusions(&self) -> bool {
        !self.excluded.is_empty()
    }

    /// Whether `directory` lies in an excluded project, or in a worktree of one.
    pub fn excludes(&self, directory: &str) -> bool {
        let listed = |path: &str| Path::new(path).ancestors().any(|folder| self.excluded.is_match(folder));
        self.has_exclusions()
            && (listed(directory) || self.checkout(directory).is_some_and(|checkout| listed(&checkout.root)))
    }

    pub(crate) fn mask_origin(&self, origin: &mut Origin) {
        for field in [&mut origin.thread, &mut origin.cwd, &mut origin.branch, &mut origin.model] {
            *field = self.redactor.text(field).into_owned();
        }
    }
}
