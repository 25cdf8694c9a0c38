//! The edit behind one line.

use anyhow::{Result, bail, ensure};
use backstory_projector::edits::Edit;
use backstory_projector::lines::{is_telling, line_hash};
use backstory_schemas::Time;
use backstory_schemas::task::Certainty;
use backstory_schemas::text::count;

use rustc_hash::FxHashSet;

use super::{LONGEST_WAIT, Link, SLACK, Site};
use crate::git::{self, Added, Blame, Commit};

/// How many lines on each side are compared.
const CONTEXT: usize = 6;
const MAX_LINKS: usize = 3;
/// How long after a task's last edit of a file a commit of it is still taken for that task's: this long in any case,
const WORKING_DAY: i64 = 8 * Time::HOUR;
/// and this long if no other session has begun since.
const LONG_WEEKEND: i64 = 3 * Time::DAY;

/// The file's lines that are not blank, and which of them is asked about.
struct Spot {
    lines: Vec<(u32, bool)>,
    at: usize,
}

impl Spot {
    /// How much of the line and its unbroken neighbours an edit wrote: 1 for a distinctive line, less for a brace.
    /// Zero unless it added the line.
    fn overlap(&self, edit: &Edit) -> f32 {
        let (wrote, line) = (&edit.print.lines, self.lines[self.at].0);
        let around = |position: usize| {
            let before = self.lines[..self.at].iter().rev().zip(wrote[..position].iter().rev());
            let after = self.lines[self.at + 1..].iter().zip(&wrote[position + 1..]);
            let same = |((hash, _), written): &(&(u32, bool), &u32)| hash == *written;
            let matched = before.take(CONTEXT).take_while(same).chain(after.take(CONTEXT).take_while(same));
            matched
                .map(|(line, _)| line)
                .chain([&self.lines[self.at]])
                .map(|(_, telling)| if *telling { 1.0 } else { 0.25 })
                .sum()
        };
        let positions =
            (0..wrote.len()).filter(|&position| wrote[position] == line && edit.print.added.contains(&line));
        positions.map(around).fold(0.0, f32::max)
    }
}

impl Site<'_> {
    pub(super) fn line(&self, file: &str, source: &str, number: usize) -> Result<(Vec<Link>, Option<Commit>)> {
        let total = source.lines().count();
        ensure!((1..=total).contains(&number), "{file} has {}, so there is no line {number}", count(total, "line"));
        let hashed = |line: &str| Some((line_hash(line)?, is_telling(line)));
        let lines: Vec<(u32, bool)> = source.lines().filter_map(hashed).collect();
        // A blank line is explained by the one above it.
        let at = source.lines().take(number).filter_map(hashed).count().saturating_sub(1);
        if lines.is_empty() {
            return Ok((Vec::new(), None));
        }
        let spot = Spot { lines, at };
        let blame = git::blame(&self.tree, file, number);
        let (commit, then) = if let Blame::Committed(commit, then) = &blame {
            (Some(commit.clone()), then.as_str())
        } else {
            (None, file)
        };
        let paths = [file, then];
        let latest = commit.as_ref().map_or(Time(i64::MAX), |commit| commit.committed.plus(SLACK));
        let mut edits = self.edits_named(&paths)?;
        let mut links = writers(&spot, &mut edits, &paths, &blame);
        if links.is_empty() {
            // The code may have been moved here from another file.
            let until = latest.min(Time::now());
            let mut elsewhere = self.own(self.memory.projections.edits.between(until.plus(-LONGEST_WAIT / 4), until)?);
            links = writers(&spot, &mut elsewhere, &paths, &blame);
        }
        if let (Blame::Failed(failure), []) = (&blame, &links[..]) {
            bail!("no recorded edit wrote that line, and git cannot say which commit did: {failure}");
        }
        let Some(known) = &commit else { return Ok((links, None)) };
        if !links.first().is_some_and(|link| is_timely(&link.edit, known)) {
            let added = git::show(&self.tree, &known.hash).map(|(_, added)| added).unwrap_or_default();
            // Boilerplate is written again and again. An edit from another time counts only if the commit has most of it.
            links.retain(|link| is_timely(&link.edit, known) || is_mostly_in(&link.edit, &added));
            if links.is_empty() {
                links.extend(self.by_circumstance(known, &added, paths[1])?);
            }
        }
        Ok((links, commit))
    }

    /// No edit wrote the line as it stands: a formatter, a script or a person did. Its commit may still be a task's.
    fn by_circumstance(&self, commit: &Commit, added: &[Added], file: &str) -> Result<Option<Link>> {
        let possible = |edit, how: &str| {
            Some(Link {
                edit,
                certainty: Certainty::Possible,
                evidence: format!("no recorded edit wrote this very line, but {how}"),
            })
        };
        if let Some(edit) = self.maker(commit)? {
            return Ok(possible(edit, "the task made its commit"));
        }
        let is_recent = |edit: &Edit| {
            let mut sessions = self.project.sessions.iter().filter_map(|id| self.memory.projections.sessions.get(id));
            let meanwhile = edit.print.time..commit.authored;
            let wait = commit.authored.since(edit.print.time);
            (-SLACK..WORKING_DAY).contains(&wait)
                || (wait.abs() < LONG_WEEKEND
                    && !sessions.any(|other| other.id != edit.owner && meanwhile.contains(&other.started)))
        };
        let in_file: Vec<Added> = added.iter().filter(|(path, _)| path == file).cloned().collect();
        for (part, place) in [(&in_file[..], " to this file"), (added, "")] {
            let total: usize = part.iter().map(|(_, lines)| lines.len()).sum();
            let main = self.authors_of(commit, part)?.into_iter().next();
            if let Some((lines, edit)) = main.filter(|(lines, edit)| {
                *lines > 0 && lines * if is_timely(edit, commit) || is_recent(edit) { 5 } else { 2 } >= total
            }) {
                return Ok(possible(
                    edit,
                    &format!("the task wrote {lines} of the {total} lines that its commit added{place}"),
                ));
            }
        }
        let is_before = |edit: &Edit| edit.print.path == file && edit.print.time <= commit.authored.plus(SLACK);
        let last = self.edits_named(&[file])?.into_iter().rfind(is_before);
        Ok(last
            .filter(is_recent)
            .and_then(|edit| possible(edit, "the task was the last to change the file before its commit")))
    }
}

fn is_timely(edit: &Edit, commit: &Commit) -> bool {
    (-SLACK..Time::DAY).contains(&commit.authored.since(edit.print.time))
}

fn is_mostly_in(edit: &Edit, added: &[Added]) -> bool {
    let committed: FxHashSet<u32> = added.iter().flat_map(|(_, lines)| lines).copied().collect();
    // Only telling lines are listed for a commit, and those are about two thirds of all.
    let shared = edit.print.added.iter().filter(|line| committed.contains(line)).count();
    shared * 5 >= edit.print.added.len() * 2 || shared * 2 > committed.len()
}

/// Takes from `edits` those that wrote the line, best first.
fn writers(spot: &Spot, edits: &mut Vec<Edit>, paths: &[&str], blame: &Blame) -> Vec<Link> {
    let (commit, when) = match blame {
        Blame::Committed(commit, _) => (Some(commit), ", before its commit".into()),
        Blame::Uncommitted => (None, ", and it is not committed yet".into()),
        Blame::OutsideGit => (None, String::new()),
        Blame::Failed(failure) => (None, format!("; git cannot say whether it is committed: {failure}")),
    };
    let mut scored = Vec::new();
    for edit in edits.drain(..) {
        let (overlap, same_file) = (spot.overlap(&edit), paths.contains(&edit.print.path.as_str()));
        let wait = commit.map_or(0, |commit| commit.authored.since(edit.print.time));
        let afterwards = commit.is_some_and(|commit| edit.print.time > commit.committed.plus(SLACK));
        let whole_edit =
            overlap > 0.0 && (edit.print.whole || edit.print.lines.len() == 1) && edit.print.lines.len() <= 3;
        let needed = if !same_file {
            3.0
        } else if whole_edit {
            0.25
        } else {
            1.0
        };
        if overlap >= needed && !afterwards {
            // Of edits that fit about as well, the one nearest before the commit left the line as it is.
            let lateness = (1.0 + wait.max(0) as f32 / Time::HOUR as f32).ln() + if wait < -SLACK { 1.0 } else { 0.0 };
            scored.push((overlap.min(4.0) + f32::from(same_file) - 0.6 * lateness, overlap, same_file, edit));
        }
    }
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.3.print.time.cmp(&a.3.print.time)));
    let link = |(rank, (_, overlap, same_file, edit)): (usize, (f32, f32, bool, Edit))| {
        let certainty = match rank {
            0 if same_file && (overlap >= 2.0 || spot.lines[spot.at].1) => Certainty::Certain,
            0 => Certainty::Likely,
            _ => Certainty::Possible,
        };
        let what = if overlap >= 2.0 { "this line and those around it" } else { "this line" };
        let place = if edit.print.path == paths[0] { String::new() } else { format!(" in {}", edit.print.path) };
        Link { evidence: format!("an edit wrote {what}{place}{when}"), edit, certainty }
    };
    scored.into_iter().enumerate().take(MAX_LINKS).map(link).collect()
}
