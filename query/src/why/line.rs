//! The edit behind one line.

use anyhow::{Result, ensure};
use backstory_projector::edits::{Edit, line_hash};
use backstory_schemas::Time;
use backstory_schemas::task::Certainty;
use backstory_schemas::text::count;

use super::git::{self, Commit};
use super::{LONGEST_WAIT, Link, SLACK, Site};

/// How many lines on each side are compared.
const CONTEXT: usize = 6;
const MAX_LINKS: usize = 3;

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
        let hashed = |line: &str| Some((line_hash(line)?, git::is_telling(line)));
        let lines: Vec<(u32, bool)> = source.lines().filter_map(hashed).collect();
        // A blank line is explained by the one above it.
        let at = source.lines().take(number).filter_map(hashed).count().saturating_sub(1);
        if lines.is_empty() {
            return Ok((Vec::new(), None));
        }
        let spot = Spot { lines, at };
        let (commit, then) = git::blame(&self.tree, file, number).unzip();
        let paths = [file, then.as_deref().unwrap_or(file)];
        let latest = commit.as_ref().map_or(Time(i64::MAX), |commit| commit.committed.plus(SLACK));
        let mut edits = self.edits_named(&paths)?;
        let mut links = writers(&spot, &mut edits, &paths, commit.as_ref());
        if links.is_empty() {
            // The code may have been moved here from another file.
            let until = latest.min(Time::now());
            let mut elsewhere = self.own(self.memory.projections.edits.between(until.plus(-LONGEST_WAIT / 4), until)?);
            links = writers(&spot, &mut elsewhere, &paths, commit.as_ref());
        }
        if let Some(commit) = commit.as_ref().filter(|_| links.is_empty()) {
            links.extend(self.beside(commit, paths[1])?);
        }
        Ok((links, commit))
    }

    /// No edit wrote the line as it stands: a formatter, a script or a person did. If one task wrote much of the
    /// rest of its commit, that task is why it is there.
    fn beside(&self, commit: &Commit, file: &str) -> Result<Option<Link>> {
        let Some((_, added)) = git::show(&self.tree, &commit.hash) else { return Ok(None) };
        let in_file: Vec<_> = added.iter().filter(|(path, lines)| path == file && !lines.is_empty()).cloned().collect();
        for (part, what) in [(&in_file, "in this file"), (&added, "overall")] {
            let total: usize = part.iter().map(|(_, lines)| lines.len()).sum();
            let main = self.authors_of(commit, part)?.into_iter().next();
            if let Some((lines, edit)) = main.filter(|(lines, _)| *lines > 0 && lines * 5 >= total) {
                let evidence = format!(
                    "no edit wrote this very line, but it wrote {lines} of the {total} distinctive lines that its commit added {what}"
                );
                return Ok(Some(Link { edit, certainty: Certainty::Possible, evidence }));
            }
        }
        Ok(None)
    }
}

/// Takes from `edits` those that wrote the line, best first.
fn writers(spot: &Spot, edits: &mut Vec<Edit>, paths: &[&str], commit: Option<&Commit>) -> Vec<Link> {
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
        let when = if commit.is_some() { "before its commit" } else { "and it is not committed yet" };
        Link { evidence: format!("an edit wrote {what}{place}, {when}"), edit, certainty }
    };
    scored.into_iter().enumerate().take(MAX_LINKS).map(link).collect()
}
