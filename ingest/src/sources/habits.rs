//! What each agent can hear and do, and which instructions it reads by itself.

use std::path::{Path, PathBuf};

/// Larger files are data, whatever their name.
const MAX_FILE_BYTES: u64 = 256 << 10;
const MAX_FILES: usize = 100;

#[derive(Clone, Copy)]
pub struct Habits {
    /// Its hooks can add context at a prompt, and before a tool call. All can at the start and after a call.
    pub hears_at_prompt: bool,
    pub hears_before_tool: bool,
    /// Its shell can reach the service. In a sandbox, only the MCP server can.
    pub runs_cli: bool,
    /// How the user starts the review in it.
    pub review_command: &'static str,
    /// Files, and folders of files, in the working directory and each one above it in the project.
    in_project: &'static [&'static str],
    /// Its own folder under the home folder, and the files and folders in that.
    own_folder: &'static str,
    in_own_folder: &'static [&'static str],
    /// It keeps notes of its own for each project, in `projects/<path>/memory` of its own folder.
    keeps_memory: bool,
}

const OTHER: Habits = Habits {
    hears_at_prompt: true,
    hears_before_tool: true,
    runs_cli: true,
    review_command: "/backstory-review",
    in_project: &["AGENTS.md", "CLAUDE.md"],
    own_folder: "",
    in_own_folder: &[],
    keeps_memory: false,
};

const HABITS: &[(&str, Habits)] = &[
    (
        "claude",
        Habits {
            in_project: &["CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", ".claude/rules"],
            own_folder: ".claude",
            in_own_folder: &["CLAUDE.md", "rules"],
            keeps_memory: true,
            ..OTHER
        },
    ),
    (
        "codex",
        Habits {
            runs_cli: false,
            review_command: "$backstory-review",
            in_project: &["AGENTS.md", "AGENTS.override.md"],
            own_folder: ".codex",
            in_own_folder: &["AGENTS.md", "AGENTS.override.md"],
            ..OTHER
        },
    ),
    (
        "gemini",
        Habits {
            hears_before_tool: false,
            in_project: &["GEMINI.md"],
            own_folder: ".gemini",
            in_own_folder: &["GEMINI.md"],
            ..OTHER
        },
    ),
    ("opencode", Habits { own_folder: ".config/opencode", in_own_folder: &["AGENTS.md"], ..OTHER }),
    (
        "copilot",
        Habits {
            in_project: &["AGENTS.md", ".github/copilot-instructions.md"],
            own_folder: ".copilot",
            in_own_folder: &["copilot-instructions.md"],
            ..OTHER
        },
    ),
    (
        "cursor",
        Habits {
            hears_at_prompt: false,
            hears_before_tool: false,
            runs_cli: false,
            in_project: &["AGENTS.md", ".cursor/rules"],
            ..OTHER
        },
    ),
];

/// Where a session works.
pub struct Workplace<'a> {
    pub cwd: &'a Path,
    /// The working tree that holds `cwd`, and the project's main one.
    pub tree: &'a Path,
    pub root: &'a Path,
    pub home: &'a Path,
    /// One of the agent's transcripts, which shows where its own folder is if that was moved.
    pub transcript: Option<&'a Path>,
}

pub struct Instructions {
    pub path: PathBuf,
    pub text: String,
}

pub fn habits(agent: &str) -> Habits {
    HABITS.iter().find(|(name, _)| *name == agent).map_or(OTHER, |(_, habits)| *habits)
}

/// The instructions that `agent` has without us, the project's first, with the files that they import by `@path`.
pub fn instructions(agent: &str, place: &Workplace) -> Vec<Instructions> {
    let habits = habits(agent);
    let root = super::named(agent).zip(place.transcript).and_then(|(source, transcript)| source.root_of(transcript));
    let own =
        root.and_then(|root| Some(root.parent()?.to_owned())).unwrap_or_else(|| place.home.join(habits.own_folder));
    let folders = place.cwd.ancestors().take_while(|folder| folder.starts_with(place.tree));
    let mut paths: Vec<PathBuf> =
        folders.flat_map(|folder| habits.in_project.iter().map(|name| folder.join(name))).collect();
    paths.extend(habits.in_own_folder.iter().map(|name| own.join(name)));
    if habits.keeps_memory {
        let name = place.root.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        paths.push(own.join("projects").join(name).join("memory"));
    }
    let mut found: Vec<Instructions> = Vec::new();
    let mut queue = std::collections::VecDeque::from(paths);
    let mut seen = rustc_hash::FxHashSet::default();
    while let Some(path) = queue.pop_front().filter(|_| seen.len() < MAX_FILES) {
        let Some(about) = path.metadata().ok().filter(|_| seen.insert(path.canonicalize().ok())) else { continue };
        if about.is_dir() {
            let mut entries: Vec<PathBuf> =
                path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
            entries.sort();
            queue.extend(entries.into_iter().filter(|entry| entry.is_dir() || is_markdown(entry)));
        } else if let Some(Ok(bytes)) = (about.is_file() && about.len() <= MAX_FILE_BYTES).then(|| std::fs::read(&path))
        {
            let text = String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned();
            let imports = text.split_whitespace().filter_map(|word| word.strip_prefix('@'));
            let located = imports.map(|name| match name.strip_prefix("~/") {
                Some(rest) => place.home.join(rest),
                None => path.with_file_name(name),
            });
            queue.extend(located.filter(|import| is_markdown(import)));
            found.push(Instructions { path, text });
        }
    }
    found
}

fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "md" || extension == "mdc")
}
