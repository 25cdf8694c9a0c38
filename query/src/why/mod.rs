//! Which task is behind a line, a file or a commit. The link is what the edits wrote; git adds names and times.

mod line;
mod reasoning;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use backstory_ingest::{sources, speaker};
use backstory_projector::edits::Edit;
use backstory_projector::lines::{is_telling, line_hash};
use backstory_projector::sessions::Project;
use backstory_projector::tools::Run;
use backstory_projector::words::Term;
use backstory_schemas::record::EditPrint;
use backstory_schemas::task::{Certainty, Provenance, Why};
use backstory_schemas::text::{self, count, file_name, within};
use backstory_schemas::{Id, Time};
use rustc_hash::FxHashSet;

use crate::Memory;
use crate::git::{self, Commit};

/// Clocks differ, and git's times are whole seconds.
const SLACK: i64 = 2 * Time::MINUTE;
/// How long work can wait for its commit.
const LONGEST_WAIT: i64 = 30 * Time::DAY;
/// Of a commit, this many files are looked at.
const MAX_FILES: usize = 300;
const MAX_FILE_BYTES: u64 = 32 << 20;

/// A claim that an edit is behind the code.
struct Link {
    edit: Edit,
    certainty: Certainty,
    evidence: String,
}

/// Where the question is asked.
struct Site<'a> {
    memory: &'a Memory,
    project: Arc<Project>,
    tree: String,
}

impl Memory {
    /// Best first.
    pub fn why(&self, why: &Why) -> Result<Vec<Provenance>> {
        let site = |directory: &str| {
            let (project, tree) = self.project_at(directory);
            Site { memory: self, project, tree }
        };
        let (name, line) = split_target(&why.target);
        let path = sources::absolute(&why.cwd, name);
        let folder = path.rsplit_once('/').map_or("/", |(folder, _)| folder);
        let mut here = site(&why.cwd);
        if within(&path, &here.tree).is_none() || self.settings().policy.checkout(folder).is_some() {
            here = site(folder);
            if why.confined && here.project.root != site(&why.cwd).project.root {
                return Ok(Vec::new());
            }
        }
        let file = within(&path, &here.tree).unwrap_or(name);
        ensure!(!Path::new(&path).is_dir(), "{name} is a folder: name a file, or run `backstory tasks --file {name}`");
        let mut subject = None;
        let (links, commit) = if let Ok(metadata) = Path::new(&path).metadata() {
            ensure!(
                metadata.is_file() && metadata.len() <= MAX_FILE_BYTES,
                "{name} is not a source file of at most 32 MB"
            );
            let source = String::from_utf8_lossy(&std::fs::read(&path)?).into_owned();
            let source = source.trim_start_matches('\u{feff}');
            subject = line.map(|line| reasoning::subject_of_line(source, line));
            match line {
                Some(line) => here.line(file, source, line)?,
                None => (here.file(file, source)?, None),
            }
        } else if let Some((commit, added)) = git::show(&site(&why.cwd).tree, &why.target) {
            here = site(&why.cwd);
            (here.commit(&commit, &added)?, Some(commit))
        } else {
            let links = here.file(file, "")?;
            if links.is_empty() {
                if let Some(failure) = git::failure(&site(&why.cwd).tree) {
                    bail!(
                        "{} is no file in {}, and git cannot say whether it is a commit: {failure}",
                        why.target,
                        why.cwd
                    );
                }
                bail!(
                    "{} is neither a file nor a commit in {}: give its path from there, or run \
                     `backstory tasks --file {}` to find it by name",
                    why.target,
                    why.cwd,
                    file_name(name)
                );
            }
            (links, None)
        };
        let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
        for link in links {
            if let Some(task) = here.task_of(&link.edit)?.filter(|task| seen.insert(*task)) {
                found.extend(self.explain(link, task, commit.as_ref(), subject.as_deref())?);
            }
        }
        Ok(found)
    }

    /// `subject` is that of the line that was asked about.
    fn explain(
        &self,
        link: Link,
        task: Id,
        commit: Option<&Commit>,
        subject: Option<&[Term]>,
    ) -> Result<Option<Provenance>> {
        const FRAMES_BACK: usize = 40;
        let Some(details) = self.task(task)? else { return Ok(None) };
        let (view, edit) =
            (self.projections.text.view()?, Some(link.edit.id).filter(|id| !details.shared && *id != Id::default()));
        let offset = edit.map(|edit| view.find(edit)).transpose()?.flatten().map(|doc| view.address(doc).frame());
        let earlier = offset.into_iter().flat_map(|offset| self.look_back(&details.session, None, offset, FRAMES_BACK));
        let said = reasoning::before_edit(earlier.skip_while(|event| Some(event.id) != edit), subject, &details);
        Ok(Some(Provenance {
            session: details.session.clone(),
            task,
            certainty: link.certainty,
            evidence: link.evidence,
            edit,
            time: link.edit.print.time,
            request: said.request.unwrap_or_else(|| text::clip(speaker::readable(&details.prompt).trim(), 600)),
            reasoning: said.reasoning,
            commit: commit.map(|commit| commit.hash.clone()),
            details,
        }))
    }
}

/// `FILE:LINE`, also as compilers, editors and code hosts write it.
pub fn split_target(target: &str) -> (&str, Option<usize>) {
    let located = lazy_regex::regex!(r"^(.+?)(?::|#L)([0-9]{1,9})(?:[:-]L?[0-9]*)*$").captures(target);
    located.and_then(|found| Some((found.get(1)?.as_str(), found[2].parse().ok()))).unwrap_or((target, None))
}

impl Site<'_> {
    /// Keeps the edits that were made in this project, with their paths relative to it.
    fn own(&self, mut edits: Vec<Edit>) -> Vec<Edit> {
        let projects = self.memory.projections.sessions.projects();
        edits.retain_mut(|edit| {
            let relative = self.project.relative(&edit.print.path).map(str::to_owned);
            let shared = !edit.print.path.starts_with('/')
                && projects.of_owner(&edit.owner).is_some_and(|project| project.root == self.project.root);
            relative.map(|relative| edit.print.path = relative).is_some() || shared
        });
        edits
    }

    /// The edits of files with the same name as any of `paths`, oldest first.
    fn edits_named(&self, paths: &[&str]) -> Result<Vec<Edit>> {
        let names: FxHashSet<&str> = paths.iter().map(|path| file_name(path)).collect();
        let mut edits = Vec::new();
        for name in names {
            edits.extend(self.own(self.memory.projections.edits.of_file_name(name)?));
        }
        edits.sort_by_key(|edit| (edit.print.time, edit.id));
        Ok(edits)
    }

    fn task_of(&self, edit: &Edit) -> Result<Option<Id>> {
        let projections = &self.memory.projections;
        if projections.sessions.get(&edit.owner).is_none() {
            return Ok(Some(edit.id));
        }
        Ok(projections.tasks.at(&edit.owner, edit.print.time)?.map(|(task, _)| task))
    }

    /// Gives each of `lines` to the last edit that added it, and returns for each task how many it got, with its edit
    /// that got most. Tasks with most come first, then the latest.
    fn credit(&self, edits: Vec<Edit>, lines: impl Fn(&Edit, u32) -> bool) -> Result<Vec<(usize, Edit)>> {
        let (mut claimed, mut by_task) = (FxHashSet::default(), BTreeMap::<Id, (usize, usize, Edit)>::new());
        for edit in edits.into_iter().rev() {
            let got = edit.print.added.iter().filter(|&&line| lines(&edit, line) && claimed.insert(line)).count();
            let Some(task) = self.task_of(&edit)? else { continue };
            match by_task.get_mut(&task) {
                Some(known) if got > known.1 => *known = (known.0 + got, got, edit),
                Some(known) => known.0 += got,
                None => drop(by_task.insert(task, (got, got, edit))),
            }
        }
        let mut credited: Vec<(usize, Edit)> = by_task.into_values().map(|(total, _, edit)| (total, edit)).collect();
        credited.sort_by_key(|(total, edit)| std::cmp::Reverse((*total, edit.print.time)));
        Ok(credited)
    }

    fn file(&self, file: &str, source: &str) -> Result<Vec<Link>> {
        let earlier = git::earlier_paths(&self.tree, file);
        let paths: Vec<&str> = earlier.iter().map(String::as_str).chain([file]).collect();
        let mut edits = self.edits_named(&paths)?;
        edits.retain(|edit| paths.contains(&edit.print.path.as_str()));
        let lines: FxHashSet<u32> = source.lines().filter(|line| is_telling(line)).filter_map(line_hash).collect();
        let link = |(lines, edit)| match lines {
            0 => Link {
                edit,
                certainty: Certainty::Possible,
                evidence: "it edited the file, and no distinctive line of that is left".into(),
            },
            _ => Link {
                edit,
                certainty: Certainty::Certain,
                evidence: format!("it wrote {} still in the file", count(lines, "distinctive line")),
            },
        };
        Ok(self.credit(edits, |_, line| lines.contains(&line))?.into_iter().map(link).collect())
    }

    /// The tasks that wrote what `commit` added, and how many distinctive lines each.
    fn authors_of(&self, commit: &Commit, added: &[git::Added]) -> Result<Vec<(usize, Edit)>> {
        let paths: Vec<&str> = added.iter().map(|(path, _)| path.as_str()).take(MAX_FILES).collect();
        let lines: FxHashSet<(&str, u32)> =
            added.iter().flat_map(|(path, lines)| lines.iter().map(move |line| (file_name(path), *line))).collect();
        let mut edits = self.edits_named(&paths)?;
        edits.retain(|edit| {
            (commit.authored.plus(-LONGEST_WAIT)..=commit.committed.plus(SLACK)).contains(&edit.print.time)
        });
        self.credit(edits, |edit, line| lines.contains(&(file_name(&edit.print.path), line)))
    }

    /// The `git commit` that a session ran as `commit` was made, as an edit that wrote nothing.
    fn maker(&self, commit: &Commit) -> Result<Option<Edit>> {
        // Tests and hooks can run between the call and the commit.
        let runs = self.memory.projections.tools.runs_between(
            "git",
            commit.authored.plus(-SLACK),
            commit.authored.plus(2000),
        )?;
        let made_it = |run: &Run| {
            let was_running = run.duration.is_none_or(|duration| run.time.plus(duration + 2000) >= commit.authored);
            was_running
                && run.words.iter().any(|word| word == "commit")
                && [&self.project.sessions, &self.project.visitors].iter().any(|ids| ids.contains(&run.session))
        };
        let edit = |Run { session, time, .. }| Edit {
            id: Id::default(),
            owner: session,
            print: EditPrint { time, ..EditPrint::default() },
        };
        Ok(runs.into_iter().rfind(made_it).map(edit))
    }

    fn commit(&self, commit: &Commit, added: &[git::Added]) -> Result<Vec<Link>> {
        let total: usize = added.iter().map(|(_, lines)| lines.iter().collect::<FxHashSet<_>>().len()).sum();
        let maker = self.maker(commit)?;
        let making_task = maker.as_ref().map(|edit| self.task_of(edit)).transpose()?.flatten();
        let mut links = Vec::new();
        for (lines, edit) in self.authors_of(commit, added)? {
            let made_it = making_task.is_some() && self.task_of(&edit)? == making_task;
            let just_before = total == 0 && links.is_empty() && commit.authored.since(edit.print.time) < Time::HOUR;
            let wrote = format!("it wrote {lines} of the commit's {}", count(total, "distinctive line"));
            let (certainty, evidence) = match lines {
                _ if made_it => (Certainty::Certain, format!("it made the commit, and {wrote}")),
                0 if just_before => (Certainty::Possible, "it edited the commit's files just before".into()),
                0 => continue,
                _ if lines * 2 >= total => (Certainty::Certain, wrote),
                _ if lines * 5 >= total || (lines >= 3 && lines * 20 >= total) => (Certainty::Likely, wrote),
                _ if links.is_empty() && lines * 20 >= total => (Certainty::Possible, wrote),
                _ => continue,
            };
            links.push(Link { edit, certainty, evidence });
        }
        links.extend(maker.map(|edit| Link {
            edit,
            certainty: Certainty::Likely,
            evidence: "it ran `git commit` at that moment".into(),
        }));
        Ok(links)
    }
}
