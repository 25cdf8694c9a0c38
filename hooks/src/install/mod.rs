//! Registering backstory with the agents and the system's service manager, and undoing that.
//!
//! A [`Setup`] describes the machine. It makes a [`Plan`], which can be shown before it is applied. Every file is read
//! and edited in memory first, so one that cannot be parsed stops the plan before anything has changed.

mod agent;
mod check;
mod codex;
pub mod file;
mod json;
mod receipt;
mod service;
mod settings;
pub mod skill;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use backstory_schemas::Time;

pub use self::agent::Agent;
use self::agent::Role;
use self::receipt::{Entry, Receipt};
pub use self::service::Manager;
use crate::{Home, service_binary};

/// The variables that say where things are. What runs outside the user's shell needs them passed on.
const PLACES: &[&str] = &[
    "BACKSTORY_HOME",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "COPILOT_HOME",
    "CURSOR_DATA_DIR",
    "GEMINI_CLI_HOME",
    "HF_HOME",
    "HF_HUB_CACHE",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
];

/// The variables that say whether and how the service may reach the network.
const NETWORK: &[&str] = &[
    "ALL_PROXY",
    "HF_ENDPOINT",
    "HF_HUB_OFFLINE",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "all_proxy",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];

/// Those of [`NETWORK`] that are set for this process.
pub fn network_variables() -> BTreeMap<&'static str, String> {
    NETWORK
        .iter()
        .filter_map(|&name| Some((name, std::env::var(name).ok().filter(|value| !value.is_empty())?)))
        .collect()
}

/// The agents that `init` has set up, and when it last changed what it has set up.
pub fn registered(home: &Home) -> Option<(Vec<Agent>, Time)> {
    let files = Receipt::read(home).ok()?.files;
    let is_registered = |agent: &Agent| files.values().any(|entry| entry.role.agent() == Some(*agent));
    let changed = Receipt::path(home).metadata().ok()?.modified().ok()?;
    Some((Agent::ALL.iter().copied().filter(is_registered).collect(), changed.into()))
}

/// Stands in every file that is all ours.
const SIGNATURE: &str = "`backstory init` writes this file";

pub struct Setup {
    home: Home,
    /// The absolute path of `backstory`. The hook lies beside it.
    binary: String,
    /// Those of [`PLACES`] that are set, absolute.
    places: BTreeMap<&'static str, PathBuf>,
    network: BTreeMap<&'static str, String>,
    search_path: Vec<PathBuf>,
    pub manager: Manager,
}

pub struct Options {
    pub agents: Vec<Agent>,
    /// Turn on Claude Code's `showThinkingSummaries`, unless the user has set it.
    pub thinking: bool,
    /// Have the system start the service at login.
    pub service: bool,
}

pub struct Change {
    /// None for the service manager's file.
    pub agent: Option<Agent>,
    pub path: PathBuf,
    /// What is done to the file, a phrase each.
    pub steps: Vec<String>,
    before: Option<String>,
    after: Option<String>,
}

pub struct Plan {
    pub changes: Vec<Change>,
    earlier: Receipt,
    receipt: Receipt,
}

/// One file's text as it is edited.
struct Draft {
    /// None if there is no such file, or is to be none.
    text: Option<String>,
    steps: Vec<String>,
    entry: Entry,
}

impl Setup {
    pub fn new(home: Home) -> Result<Self> {
        let binary = service_binary()?;
        let binary =
            binary.to_str().with_context(|| format!("{binary:?} is not Unicode: move backstory to another folder"))?;
        let place = |&name| Some((name, std::path::absolute(std::env::var_os(name)?).ok()?));
        Ok(Self {
            home,
            binary: binary.into(),
            places: PLACES.iter().filter_map(place).collect(),
            network: network_variables(),
            search_path: std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect(),
            manager: if cfg!(target_os = "macos") { Manager::Launchd } else { Manager::Systemd },
        })
    }

    fn hook(&self) -> String {
        format!("{}-hook", self.binary)
    }

    /// The agents that are installed here.
    pub fn detect(&self) -> Vec<Agent> {
        Agent::ALL.iter().copied().filter(|agent| agent.is_installed(self)).collect()
    }

    pub fn has_own_home(&self) -> bool {
        self.places.contains_key("BACKSTORY_HOME")
    }

    /// Whether `init --service` has been run.
    pub fn has_service(&self) -> bool {
        self.manager.file(self).exists()
    }

    fn files(&self, agents: &[Agent], service: bool) -> Vec<(PathBuf, Role)> {
        let unit = service.then(|| (self.manager.file(self), Role::Service));
        agents.iter().flat_map(|agent| agent.files(self)).chain(unit).collect()
    }

    pub fn plan_install(&self, options: &Options) -> Result<Plan> {
        let hook = self.hook();
        ensure!(Path::new(&hook).is_file(), "{hook} is missing: install it beside backstory, as `cargo install` does");
        self.plan(self.files(&options.agents, options.service), |draft| {
            draft.entry.role.add(self, options.thinking, draft)?;
            Ok(true)
        })
    }

    /// Covers every file that was ever set up for `agents`, and the present ones even if the receipt is lost.
    pub fn plan_uninstall(&self, agents: &[Agent], service: bool) -> Result<Plan> {
        let recorded = Receipt::read(&self.home)?.files.into_iter().map(|(path, entry)| (path, entry.role));
        let recorded = recorded.filter(|(_, role)| role.agent().map_or(service, |agent| agents.contains(&agent)));
        let mut files = BTreeMap::from_iter(recorded);
        // What cannot be parsed is in the way only if something of ours may be in it.
        let names_us = |path: &Path| std::fs::read_to_string(path).is_ok_and(|text| text.contains("backstory"));
        files.extend(self.files(agents, service).into_iter().filter(|(path, _)| names_us(path)));
        self.plan(files.into_iter().collect(), |draft| {
            if draft.text.is_some() {
                draft.entry.role.remove(draft)?;
            }
            Ok(false)
        })
    }

    /// `edit` returns whether the file stays on the receipt.
    fn plan(&self, files: Vec<(PathBuf, Role)>, edit: impl Fn(&mut Draft) -> Result<bool>) -> Result<Plan> {
        let earlier = Receipt::read(&self.home)?;
        let mut plan = Plan { changes: Vec::new(), receipt: earlier.clone(), earlier };
        for (path, role) in files {
            let refusal =
                || format!("cannot edit {}, so nothing was changed. Mend it and run this again", path.display());
            let before = file::read(&path).with_context(refusal)?;
            let entry = plan.receipt.files.remove(&path).unwrap_or_else(|| Entry::new(role, &path, before.as_deref()));
            let mut draft = Draft { text: before.clone(), steps: Vec::new(), entry };
            if edit(&mut draft).with_context(refusal)? {
                plan.receipt.files.insert(path.clone(), draft.entry);
            }
            if draft.text != before {
                file::ensure_writable(&path).with_context(refusal)?;
                plan.changes.push(Change { agent: role.agent(), path, steps: draft.steps, before, after: draft.text });
            }
        }
        Ok(plan)
    }

    /// Whatever interrupts this, the receipt covers all that was written, and running it again finishes the job.
    pub fn apply(&self, plan: Plan) -> Result<()> {
        let mut both = plan.earlier.clone();
        both.files.extend(plan.receipt.files.clone());
        both.write(&self.home)?;
        for Change { path, before, after, .. } in &plan.changes {
            ensure!(
                file::read(path)? == *before,
                "{} has just been changed by another program: run this again",
                path.display()
            );
            file::replace(path, after.as_deref()).with_context(|| format!("cannot write {}", path.display()))?;
        }
        let undone = plan.earlier.files.iter().filter(|(path, _)| !plan.receipt.files.contains_key(*path));
        let mut folders: Vec<&PathBuf> = undone.flat_map(|(_, entry)| &entry.new_folders).collect();
        folders.sort();
        // Only those that are empty go.
        folders.into_iter().rev().for_each(|folder| drop(std::fs::remove_dir(folder)));
        plan.receipt.write(&self.home)
    }
}

impl Draft {
    /// Whether the file is one that is all ours. The user may have written their own under the same name.
    fn is_signed(&self) -> bool {
        self.text.as_ref().is_some_and(|text| text.contains(SIGNATURE))
    }

    fn write_whole(&mut self, text: String, step: &str) -> Result<()> {
        ensure!(self.text.is_none() || self.is_signed(), "init did not write it: rename it or delete it");
        self.text = Some(text);
        self.steps.push(step.into());
        Ok(())
    }
}
