//! The user's tools: the registry, how much each is used, and what may be changed in it.

mod candidates;
mod scan;
pub(crate) mod suggest;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use backstory_ingest::shell;
use backstory_projector::tools::Run;
use backstory_schemas::Time;
use backstory_schemas::tool::{ChangeTools, ListTools, Tool, ToolChange, ToolReport, ToolRequest};
use regex::{Regex, RegexBuilder};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Memory;

const UNUSED_AFTER: i64 = 90 * Time::DAY;
const MAX_FIELD_BYTES: usize = 4096;

#[derive(Clone)]
pub(crate) struct Entry {
    pub tool: Tool,
    /// Set until the user approves it.
    pub proposed_by: Option<String>,
    pub added: Time,
    changed: Time,
    /// Whether it is a proposal that took the place of another, which the user may have seen instead.
    is_revised: bool,
}

#[derive(Default)]
pub(crate) struct Registry {
    pub entries: BTreeMap<String, Entry>,
    /// By [`identity`].
    rejected: FxHashSet<(Option<String>, String)>,
    /// What each key held before its last change, and when that was.
    before: FxHashMap<String, (Time, Option<Entry>)>,
}

impl Registry {
    /// The proposal that was turned down last under `key`, unless something has taken its place.
    fn turned_down(&self, key: &str) -> Option<&Entry> {
        let entry = self.before.get(key)?.1.as_ref().filter(|_| !self.entries.contains_key(key))?;
        self.rejected.contains(&identity(&entry.tool)).then_some(entry)
    }

    /// The proposal that the user means. A bare key will do only if the proposal has never read otherwise.
    fn to_approve(&self, name: &str) -> Result<&Tool> {
        let key = name.split('@').next().unwrap_or_default();
        let entry = self.entries.get(key).or_else(|| self.turned_down(key));
        let entry =
            entry.with_context(|| format!("there is no proposal {key:?}: `backstory tools --proposed` lists them"))?;
        let Tool { command, description, .. } = &entry.tool;
        let sealed = entry.tool.sealed_key();
        ensure!(
            name == sealed || (name == key && !entry.is_revised),
            "the proposal {key} has changed. It is now `{command}`, {description:?}: to approve that, name it {sealed}"
        );
        check(&entry.tool).map(|()| &entry.tool)
    }
}

/// What makes a proposal the same tool as another, whatever its key.
fn identity(tool: &Tool) -> (Option<String>, String) {
    (tool.project.clone(), tool.command.clone())
}

pub(crate) fn pattern(source: &str) -> Result<Regex> {
    let built = RegexBuilder::new(source).case_insensitive(true).size_limit(1 << 20).build();
    built.with_context(|| format!("{source:?} is not a valid regular expression"))
}

/// The words that a command line must start with to be a run of this tool.
pub(crate) fn command_words(tool: &Tool) -> Vec<String> {
    let fixed = tool.command.split(['<', '[', '{']).next().unwrap_or_default();
    let words = shell::commands(fixed).into_iter().find(|words| words[0] != "cd").unwrap_or_default();
    let is_placeholder =
        |word: &&str| word.starts_with(['-', '$']) || word.contains("..") || !word.contains(|c: char| c.is_lowercase());
    let signature = shell::signature(&words);
    let arguments = signature.iter().skip(1).copied().take_while(|word| !is_placeholder(word));
    signature.first().copied().into_iter().chain(arguments).map(Into::into).collect()
}

/// Whether the tool's file is gone, where that can be told on this machine.
pub(crate) fn is_missing(tool: &Tool, tree: Option<&str>, home: &Path) -> bool {
    let by_command =
        tool.command.split(' ').next().filter(|program| program.starts_with(['/', '~']) || program.starts_with("./"));
    let Some(location) = tool.location.as_deref().or(by_command) else { return false };
    match location.strip_prefix("~/") {
        Some(rest) => !home.join(rest).exists(),
        None if location.starts_with('/') => !Path::new(location).exists(),
        None => tree.or(tool.project.as_deref()).is_some_and(|root| !Path::new(root).join(location).exists()),
    }
}

pub fn check(tool: &Tool) -> Result<()> {
    let Tool { key, command, description, .. } = tool;
    let fits = !key.is_empty() && key.len() <= 80 && key.chars().all(|c| c.is_alphanumeric() || "-_.:/".contains(c));
    ensure!(fits, "{key:?} cannot be a key: use up to 80 letters, digits and the marks - _ . : /");
    ensure!(
        !command.trim().is_empty() && !description.trim().is_empty(),
        "the tool {key} needs a command and a description"
    );
    ensure!(command.len().max(description.len()) <= MAX_FIELD_BYTES, "the tool {key} has a field of more than 4 KB");
    tool.patterns
        .iter()
        .try_for_each(|source| pattern(source).map(drop))
        .with_context(|| format!("the tool {key} has a bad pattern"))
}

impl Memory {
    pub(crate) fn registry(&self) -> Result<Registry> {
        let (mut registry, projects) = (Registry::default(), self.projections.sessions.projects());
        let mut roots = FxHashMap::default();
        for stored in self.projections.tools.changes()? {
            let mut place = |mut tool: Tool| {
                let shared = stored
                    .repository
                    .as_deref()
                    .and_then(|repository| projects.of_owner(&backstory_projector::sessions::shared_owner(repository)));
                let own = |directory: String| {
                    roots
                        .entry(directory)
                        .or_insert_with_key(|directory| projects.of_directory(directory, None).0.root.clone())
                        .clone()
                };
                tool.project = shared.map(|project| project.root.clone()).or_else(|| tool.project.take().map(own));
                tool
            };
            let (Registry { entries, rejected, before }, changed) = (&mut registry, stored.time);
            let key = stored.change.key().to_owned();
            let held = entries.get(&key);
            let added = held.filter(|entry| entry.proposed_by.is_none()).map_or(changed, |entry| entry.added);
            let entry = |tool, proposed_by| Entry { tool, proposed_by, added, changed, is_revised: false };
            let replaced = match stored.change {
                ToolChange::Put { tool } => entries.insert(key.clone(), entry(place(tool), None)),
                ToolChange::Propose { tool, by } => {
                    let tool = place(tool);
                    if held.is_some_and(|entry| entry.proposed_by.is_none()) || rejected.contains(&identity(&tool)) {
                        continue;
                    }
                    let is_revised =
                        held.is_some_and(|old| old.is_revised || old.tool.sealed_key() != tool.sealed_key());
                    entries.insert(key.clone(), Entry { is_revised, ..entry(tool, Some(by)) })
                }
                ToolChange::Remove { .. } => entries.remove(&key),
                ToolChange::Reject { tool } => {
                    rejected.insert(identity(&place(tool)));
                    entries.remove(&key)
                }
                ToolChange::Restore { tool, proposed_by } => {
                    let tool = place(tool);
                    rejected.remove(&identity(&tool));
                    entries.insert(key.clone(), entry(tool, proposed_by))
                }
            };
            before.insert(key, (changed, replaced));
        }
        Ok(registry)
    }

    /// The registry and the proposals, most used first.
    pub fn tool_reports(&self) -> Result<Vec<ToolReport>> {
        self.report_on(&self.registry()?.entries)
    }

    fn report_on(&self, entries: &BTreeMap<String, Entry>) -> Result<Vec<ToolReport>> {
        let projects = self.projections.sessions.projects();
        let mut of_program = FxHashMap::<String, Vec<Run>>::default();
        let commands: Vec<Vec<String>> = entries.values().map(|entry| command_words(&entry.tool)).collect();
        for program in commands.iter().filter_map(|words| words.first()).collect::<FxHashSet<_>>() {
            of_program.insert(program.clone(), self.projections.tools.runs(program)?);
        }
        let runs_of = |(entry, words): (&Entry, &Vec<String>)| -> Vec<&Run> {
            let in_scope = |run: &&Run| {
                entry
                    .tool
                    .project
                    .as_ref()
                    .is_none_or(|root| projects.of_owner(&run.session).is_some_and(|project| project.root == *root))
            };
            words
                .first()
                .into_iter()
                .flat_map(|program| &of_program[program])
                .filter(|run| run.words.starts_with(words))
                .filter(in_scope)
                .collect()
        };
        let runs: Vec<Vec<&Run>> = entries.values().zip(&commands).map(runs_of).collect();
        let registered = entries.values().zip(&runs).filter(|(entry, _)| entry.proposed_by.is_none());
        let successors = successors(
            registered.flat_map(|(entry, runs)| runs.iter().map(|run| (*run, entry.tool.key.as_str()))).collect(),
        );
        let (offers, settings, now) = (self.projections.injections.of_tools()?, self.settings(), Time::now());
        let report = |(entry, runs): (&Entry, &Vec<&Run>)| {
            let (tool, id) = (entry.tool.clone(), entry.tool.id());
            let mut durations: Vec<i64> = runs.iter().filter_map(|run| run.duration).collect();
            durations.sort_unstable();
            let suggestions = || offers.iter().filter(|offer| offer.record.items.iter().any(|item| item.id == id));
            let last_used = runs.last().map(|run| run.time);
            ToolReport {
                id,
                proposed_by: entry.proposed_by.clone(),
                use_count: runs.len(),
                last_used,
                failures: runs.iter().filter(|run| run.failed).count(),
                typical_duration: durations.get(durations.len() / 2).copied(),
                followed_by: successors.get(tool.key.as_str()).map(|key| (*key).to_owned()),
                suggested: suggestions().count(),
                suggestions_used: suggestions()
                    .filter(|offer| runs.iter().any(|run| run.session == offer.session && run.time >= offer.time))
                    .count(),
                unused: now.since(last_used.unwrap_or(entry.added)) > UNUSED_AFTER,
                missing: suggest::is_on(&tool, &settings.machine) && is_missing(&tool, None, settings.policy.home()),
                tool,
            }
        };
        let mut reports: Vec<ToolReport> = entries.values().zip(&runs).map(report).collect();
        reports.sort_by_key(|report| std::cmp::Reverse(report.use_count));
        Ok(reports)
    }

    pub fn tools(&self, list: &ListTools) -> Result<Vec<ToolReport>> {
        let project = list.project.as_deref().map(|name| self.project_named(name)).transpose()?;
        let registry = self.registry()?;
        let turned_down =
            || registry.before.keys().filter_map(|key| Some((key.clone(), registry.turned_down(key)?.clone())));
        let mut reports = self.report_on(&if list.rejected { turned_down().collect() } else { registry.entries })?;
        reports.retain(|report| {
            let in_scope =
                project.as_ref().zip(report.tool.project.as_ref()).is_none_or(|(wanted, own)| wanted.root == *own);
            in_scope && (list.rejected || report.proposed_by.is_some() == list.proposals)
        });
        Ok(reports)
    }

    /// The approved tools, each with the time of its last change.
    pub fn registered_tools(&self) -> Result<Vec<(Time, Tool)>> {
        let approved = self.registry()?.entries.into_values().filter(|entry| entry.proposed_by.is_none());
        Ok(approved.map(|entry| (entry.changed, entry.tool)).collect())
    }

    pub fn tool_count(&self) -> Result<usize> {
        Ok(self.registered_tools()?.len())
    }

    /// The time for `changes`: after all that they replace, even if the clock has been set back.
    pub fn time_of_tool_changes(&self, changes: &[ToolChange], now: Time) -> Result<Time> {
        let before = self.registry()?.before;
        Ok(changes.iter().filter_map(|change| Some(before.get(change.key())?.0.plus(1))).fold(now, Time::max))
    }

    /// Checks a request against the registry, and returns the changes to record.
    pub fn plan_tool_changes(&self, request: ChangeTools) -> Result<Vec<ToolChange>> {
        let (registry, by_agent) = (self.registry()?, request.agent);
        let entry = |key: &String| {
            registry.entries.get(key).with_context(|| match request.change {
                ToolRequest::Remove(_) => format!("there is no tool {key:?}: `backstory tools` lists them"),
                _ => format!("there is no proposal {key:?}: `backstory tools --proposed` lists them"),
            })
        };
        let for_user = |what: &str| {
            ensure!(by_agent.is_none(), "only the user can {what} a tool: ask them to run this in their own terminal");
            Ok(())
        };
        match &request.change {
            ToolRequest::Add(tools) | ToolRequest::Put(tools) | ToolRequest::Import(tools) => {
                let (mut keys, replaces) =
                    (FxHashSet::default(), !matches!(request.change, ToolRequest::Add(_)) && by_agent.is_none());
                let put = |tool: &Tool| {
                    check(tool)?;
                    let project = tool.project.as_deref().map(|name| self.project_named(name)).transpose()?;
                    let holder = registry.entries.get(&tool.key).filter(|entry| entry.proposed_by.is_none());
                    if let (ToolRequest::Import(_), Some(Entry { tool: held, .. })) = (&request.change, holder)
                        && held.project != project.map(|project| project.root.clone())
                    {
                        bail!(
                            "the key {:?} belongs to a tool of {}: change it in the file, or remove that tool",
                            tool.key,
                            held.project.as_deref().unwrap_or("every project")
                        );
                    }
                    ensure!(
                        keys.insert(tool.key.clone()),
                        "the key {:?} is given twice: each tool needs its own",
                        tool.key
                    );
                    ensure!(
                        replaces || holder.is_none(),
                        "there is already a tool {0:?}: choose another key, or run `backstory tools edit {0}`",
                        tool.key
                    );
                    let tool = Tool {
                        name: if tool.name.is_empty() { &tool.key } else { &tool.name }.clone(),
                        ..tool.clone()
                    };
                    Ok(by_agent
                        .clone()
                        .map_or(ToolChange::Put { tool: tool.clone() }, |by| ToolChange::Propose { tool, by }))
                };
                tools.iter().map(put).collect()
            }
            ToolRequest::Remove(keys) => {
                for_user("remove")?;
                keys.iter().map(|key| entry(key).map(|_| ToolChange::Remove { key: key.clone() })).collect()
            }
            ToolRequest::Approve(keys) => {
                for_user("approve")?;
                keys.iter().map(|name| Ok(ToolChange::Put { tool: registry.to_approve(name)?.clone() })).collect()
            }
            ToolRequest::Undo(keys) => {
                for_user("restore")?;
                let undo = |key: &String| match registry.before.get(key) {
                    Some((_, Some(Entry { tool, proposed_by, .. }))) => {
                        Ok(ToolChange::Restore { tool: tool.clone(), proposed_by: proposed_by.clone() })
                    }
                    Some((_, None)) => Ok(ToolChange::Remove { key: key.clone() }),
                    None => bail!("there has never been a tool {key:?}: `backstory tools` lists them"),
                };
                keys.iter().map(undo).collect()
            }
            ToolRequest::Reject(keys) => {
                for_user("reject")?;
                keys.iter().map(|key| entry(key).map(|entry| ToolChange::Reject { tool: entry.tool.clone() })).collect()
            }
            ToolRequest::Scan(directories) => self.propose(directories, &registry),
        }
    }
}

/// For each tool, the other tool that most often runs next in a session, if that has happened more than once.
fn successors<'a>(mut runs: Vec<(&Run, &'a str)>) -> FxHashMap<&'a str, &'a str> {
    runs.sort_by_key(|(run, _)| (&run.session, run.time));
    let mut pairs = BTreeMap::<(&str, &str), usize>::new();
    for pair in runs.windows(2).filter(|pair| pair[0].0.session == pair[1].0.session && pair[0].1 != pair[1].1) {
        *pairs.entry((pair[0].1, pair[1].1)).or_default() += 1;
    }
    let mut pairs: Vec<_> = pairs.into_iter().filter(|(_, count)| *count > 1).collect();
    pairs.sort_by_key(|(_, count)| *count);
    pairs.into_iter().map(|(pair, _)| pair).collect()
}
