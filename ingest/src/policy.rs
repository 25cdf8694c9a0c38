use std::borrow::Cow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use backstory_schemas::config::Config;
use backstory_schemas::event::{Body, Event};
use backstory_schemas::record::{Action, Checkout, Origin};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::log::{Row, Run, StoredRow};
use crate::redact::Redactor;
use crate::{repository, sources};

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

    /// Masks what a row's text alone does not settle: its origin, and a `<private>` that nothing closes. That hides the
    /// rest of what a user wrote, but it is only a word in what tools print, as macOS logs do, and agents quote.
    pub(crate) fn finish_masking(&self, Run { origin, rows }: &mut Run) {
        for field in [&mut origin.thread, &mut origin.cwd, &mut origin.branch, &mut origin.model] {
            if let Cow::Owned(masked) = self.redactor.text(field) {
                *field = masked;
            }
        }
        for row in rows {
            if let Some(hidden) = row.json.without_unclosed_private().filter(|_| may_be_the_users(origin, row)) {
                row.json = hidden;
            }
        }
    }
}

fn may_be_the_users(origin: &Origin, row: &Row) -> bool {
    let stored = StoredRow { key: row.key, time: row.time, json: row.json.as_str() };
    let (events, _) = sources::events(origin, stored).unwrap_or_default();
    let is_users = |event: &Event| match &event.body {
        Body::Prompt { .. } => true,
        Body::Action(action) => matches!(**action, Action::Learned(_)),
        _ => false,
    };
    events.is_empty() || events.iter().any(is_users)
}
