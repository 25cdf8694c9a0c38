//! Proposing tools for the registry, from folders and from the log.

use std::path::Path;

use anyhow::{Result, ensure};
use backstory_schemas::text::{file_name, within};
use backstory_schemas::tool::{Tool, ToolChange};
use rustc_hash::FxHashSet;

use super::candidates::{candidates, interpreter, purpose, script, tool};
use super::{Registry, command_words, identity};
use crate::Memory;

const MAX_DEPTH: usize = 5;
const MAX_FILES: usize = 50_000;
const MAX_FILE_BYTES: u64 = 256 << 10;
const NOT_OURS: &[&str] = &[
    "node_modules",
    "vendor",
    "third_party",
    "target",
    "testdata",
    "fixtures",
    "test",
    "tests",
    "examples",
    "site-packages",
];

impl Memory {
    /// Proposals for what is new in `directories` and in the log. Those that were proposed before come again.
    pub(super) fn propose(&self, directories: &[String], registry: &Registry) -> Result<Vec<ToolChange>> {
        let mut found = Vec::new();
        for directory in directories {
            ensure!(Path::new(directory).is_dir(), "{directory} is not a folder");
            found.extend(self.scan_folder(directory)?.into_iter().map(|tool| (tool, "scan")));
        }
        found.extend(self.scan_log()?.into_iter().map(|tool| (tool, "history")));
        // A script that a README also shows is one tool.
        let essence = |tool: &Tool| {
            (
                tool.project.clone(),
                tool.command.rsplit_once("&&").map(|(enter, _)| enter.to_owned()),
                command_words(tool),
            )
        };
        let (waiting, registered): (Vec<_>, Vec<_>) =
            registry.entries.values().partition(|entry| entry.proposed_by.is_some());
        let mut known: FxHashSet<_> = registered
            .iter()
            .flat_map(|entry| [essence(&entry.tool), essence(&Tool { project: None, ..entry.tool.clone() })])
            .collect();
        let mut keys: FxHashSet<String> = registry.entries.keys().cloned().collect();
        let mut changes = Vec::new();
        found.sort_by_key(|(tool, _)| {
            tool.location.as_ref().is_some_and(|location| location.to_lowercase().ends_with(".md"))
        });
        for (mut tool, by) in found.into_iter().filter(|(tool, _)| !tool.key.is_empty() && known.insert(essence(tool)))
        {
            if registry.rejected.contains(&identity(&tool)) {
                continue;
            }
            let package = tool.command.strip_prefix("cd ").and_then(|rest| rest.split(' ').next());
            let place = file_name(package.or(tool.project.as_deref()).unwrap_or("global"));
            let qualified = format!("{}/{}", place.replace(|c: char| !c.is_alphanumeric(), "-"), tool.key);
            if package.is_some() {
                tool.key.clone_from(&qualified);
            }
            let mut free = [tool.key.clone(), qualified.clone()]
                .into_iter()
                .chain((2..).map(|number| format!("{qualified}-{number}")));
            let earlier = waiting
                .iter()
                .find(|entry| identity(&entry.tool) == identity(&tool))
                .map(|entry| entry.tool.key.clone());
            tool.key = earlier.or_else(|| free.find(|key| keys.insert(key.clone()))).unwrap_or(tool.key);
            changes.push(ToolChange::Propose { tool, by: by.into() });
        }
        Ok(changes)
    }

    fn scan_folder(&self, directory: &str) -> Result<Vec<Tool>> {
        let settings = self.settings();
        let mut walk = ignore::WalkBuilder::new(directory);
        walk.max_depth(Some(MAX_DEPTH))
            .max_filesize(Some(MAX_FILE_BYTES))
            .hidden(false)
            .require_git(false)
            .sort_by_file_name(Ord::cmp);
        walk.filter_entry(|entry| {
            let name = entry.file_name().to_string_lossy();
            let is_hidden = name.starts_with('.') && ![".mise", ".mise.toml", ".justfile", ".ci"].contains(&&*name);
            entry.depth() == 0 || !(is_hidden || NOT_OURS.contains(&&*name))
        });
        let mut tools = Vec::new();
        for (count, entry) in
            walk.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file())).enumerate()
        {
            ensure!(
                count < MAX_FILES,
                "{directory} has more than {MAX_FILES} files: scan the folders that hold your tools"
            );
            let (path, Ok(source)) = (entry.path().to_string_lossy(), std::fs::read_to_string(entry.path())) else {
                continue;
            };
            let source = source.trim_start_matches('\u{feff}');
            if candidates(entry.path(), file_name(&path), source).is_empty() || settings.policy.excludes(&path) {
                continue;
            }
            // Outside a repository, as in ~/bin, a tool is for everywhere.
            let project = settings.policy.checkout(&path).map(|checkout| self.project_at(&checkout.path));
            let shown = project.as_ref().and_then(|(_, tree)| within(&path, tree)).unwrap_or(&path);
            let root = project.as_ref().map(|(project, _)| project.root.as_str());
            tools.extend(
                candidates(entry.path(), shown, source).into_iter().map(|candidate| tool(candidate, shown, root)),
            );
        }
        Ok(tools)
    }

    /// Scripts that an agent wrote, and that a later session ran.
    fn scan_log(&self) -> Result<Vec<Tool>> {
        let (projects, mut tools) = (self.projections.sessions.projects(), Vec::new());
        for written in self.projections.tools.scripts()?.into_iter().rev() {
            let Some(project) = projects.of_owner(&written.session) else { continue };
            let relative = project.relative(&written.path);
            let in_scope = |session: &str| {
                relative.is_none() || projects.of_owner(session).is_some_and(|other| other.root == project.root)
            };
            let runs = self.projections.tools.runs(file_name(&written.path))?;
            if runs
                .iter()
                .any(|run| run.session != written.session && run.time > written.time && in_scope(&run.session))
            {
                let path = relative.unwrap_or(&written.path);
                let by_extension = || {
                    Some((
                        file_name(path).split('.').next()?.into(),
                        format!("{} {path}", interpreter(path)?),
                        purpose(&written.opening).unwrap_or_default(),
                    ))
                };
                let candidate = script(path, &written.opening).or_else(by_extension);
                tools.extend(candidate.map(|candidate| tool(candidate, path, relative.map(|_| project.root.as_str()))));
            }
        }
        Ok(tools)
    }
}
