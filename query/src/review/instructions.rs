//! The instruction files of a project's agents.

use std::path::Path;

use backstory_ingest::sources::habits::{self, Instructions, Workplace};
use backstory_projector::sessions::Project;
use backstory_projector::story::prose::{plain, prose_lines};
use backstory_schemas::review::InstructionFile;
use backstory_schemas::text::line;
use lazy_regex::regex_is_match;
use rustc_hash::FxHashSet;

use crate::Memory;

const LINE_CHARACTERS: usize = 140;
/// A shorter line is a label or a name in a list.
const MIN_LINE_BYTES: usize = 16;

impl Memory {
    /// What `agent` reads by itself when it works in `cwd`, which lies in the project's working tree `tree`.
    pub(crate) fn instructions(&self, agent: &str, project: &Project, tree: &str, cwd: &str) -> Vec<Instructions> {
        let sessions = project.sessions.iter().rev().filter_map(|session| self.projections.sessions.get(session));
        let latest = sessions.take(50).find(|session| session.agent == agent);
        let settings = self.settings();
        let place = Workplace {
            cwd: Path::new(cwd),
            tree: Path::new(tree),
            root: Path::new(&project.root),
            home: settings.policy.home(),
            transcript: latest.as_ref().map(|session| Path::new(&session.transcript)),
        };
        habits::instructions(agent, &place)
    }

    /// The instructions of all agents that have worked in the project, and its `AGENTS.md` and `CLAUDE.md` in any case.
    pub(crate) fn all_instructions(&self, project: &Project) -> Vec<Instructions> {
        let sessions = project.sessions.iter().filter_map(|session| self.projections.sessions.get(session));
        let agents =
            std::collections::BTreeSet::from_iter(sessions.map(|session| session.agent.clone()).chain([String::new()]));
        let files = agents.iter().flat_map(|agent| self.instructions(agent, project, &project.root, &project.root));
        let mut seen = FxHashSet::default();
        files.filter(|file| seen.insert(file.path.canonicalize().ok())).collect()
    }

    /// As many of their lines as fit in `room` bytes. Where not all do, those that read as orders come first.
    pub(super) fn instruction_lines(&self, project: &Project, mut room: usize) -> Vec<InstructionFile> {
        let (files, settings) = (self.all_instructions(project), self.settings());
        let mut lines: Vec<(usize, String)> = Vec::new();
        for (at, file) in files.iter().enumerate() {
            let text = settings.policy.redactor.text(&file.text);
            let prose = prose_lines(&text).filter(|line| !line.starts_with('#')).map(plain);
            lines.extend(
                prose.filter(|text| text.len() >= MIN_LINE_BYTES).map(|text| (at, line(&text, LINE_CHARACTERS))),
            );
        }
        let is_order = |text: &str| {
            regex_is_match!(r"(?i-u)\b(?:always|never|must|do not|don't|prefer|avoid|before)\b|^(?:use|run) ", text)
        };
        lines.sort_by_key(|(_, text)| !is_order(text));
        let name = |file: &Instructions| {
            let path = file.path.to_string_lossy();
            project.relative(&path).unwrap_or(&path).to_owned()
        };
        let mut listed: Vec<InstructionFile> =
            files.iter().map(|file| InstructionFile { path: name(file), lines: Vec::new(), left_out: 0 }).collect();
        for (at, text) in lines {
            match room.checked_sub(text.len() + 4) {
                Some(left) => {
                    room = left;
                    listed[at].lines.push(text);
                }
                None => listed[at].left_out += 1,
            }
        }
        listed.retain(|file| !file.lines.is_empty());
        listed
    }
}
