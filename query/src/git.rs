//! What git knows of lines and commits. It is only read, and never locked.

use std::process::{Command, Stdio};

use backstory_projector::lines::{is_telling, line_hash};
use backstory_schemas::Time;
use backstory_schemas::text::within;
use rustc_hash::FxHashMap;

/// An error is the line in which git says what is wrong.
fn git(tree: &str, arguments: &[&str]) -> Result<String, String> {
    let mut command = Command::new("git");
    // A repository's own settings could otherwise have git run programs, or fetch.
    command.args([
        "--no-optional-locks",
        "--literal-pathspecs",
        "-c",
        "core.fsmonitor=false",
        "-c",
        "core.quotePath=false",
        "-C",
        tree,
    ]);
    command
        .env("GIT_NO_LAZY_FETCH", "1")
        .env("LC_ALL", "C")
        .env_remove("GIT_DIR")
        .env_remove("GIT_WORK_TREE")
        .env_remove("GIT_INDEX_FILE");
    let output =
        command.args(arguments).stdin(Stdio::null()).output().map_err(|error| format!("cannot run git: {error}"))?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    Err(complaint.lines().find_map(|line| line.strip_prefix("fatal: ")).unwrap_or(complaint.trim()).into())
}

#[derive(Clone)]
pub struct Commit {
    pub hash: String,
    pub authored: Time,
    /// Later than `authored` after an amend, a rebase or a squash.
    pub committed: Time,
}

fn seconds(text: &str) -> Option<Time> {
    text.trim().parse::<i64>().ok().map(|seconds| Time(seconds * 1000))
}

pub enum Blame {
    /// The commit that last changed the line, white space aside, and the file's path then.
    Committed(Commit, String),
    Uncommitted,
    OutsideGit,
    /// With git's own words.
    Failed(String),
}

pub fn blame(tree: &str, file: &str, line: usize) -> Blame {
    let range = format!("{line},{line}");
    let output = match git(tree, &["blame", "--porcelain", "--no-textconv", "-w", "-L", &range, "--", file]) {
        Ok(output) => output,
        Err(error) if error.starts_with("no such path") || error.starts_with("no such ref") => {
            return Blame::Uncommitted;
        }
        Err(error) if error.starts_with("not a git repository") => return Blame::OutsideGit,
        Err(error) => return Blame::Failed(error),
    };
    let field = |name: &str| output.lines().find_map(|line| line.strip_prefix(name));
    let committed = || {
        let hash = output.split(' ').next().filter(|hash| hash.bytes().any(|digit| digit != b'0'))?;
        let (authored, committed) = (seconds(field("author-time ")?)?, seconds(field("committer-time ")?)?);
        Some(Blame::Committed(Commit { hash: hash.into(), authored, committed }, field("filename ")?.into()))
    };
    committed().unwrap_or(Blame::Uncommitted)
}

/// Why git cannot read the repository at `tree`, if it is one and git cannot.
pub fn failure(tree: &str) -> Option<String> {
    git(tree, &["rev-parse", "--git-dir"]).err().filter(|error| !error.starts_with("not a git repository"))
}

/// What git says of some working trees. Each thing is asked when it is first needed, and once.
#[derive(Default)]
pub struct Trees {
    /// By tree, the files and folders that differ from the last commit or are in none. None if git failed.
    uncommitted: FxHashMap<String, Option<Vec<String>>>,
    /// By tree, the bodies of its latest commits.
    reverts: FxHashMap<String, String>,
}

impl Trees {
    pub fn is_committed(&mut self, tree: &str, file: &str) -> bool {
        let paths = self.uncommitted.entry(tree.into()).or_insert_with(|| {
            let options = [
                "status",
                "--porcelain",
                "-z",
                "--no-renames",
                "-unormal",
                "--ignored=matching",
                "--ignore-submodules",
            ];
            Some(git(tree, &options).ok()?.split('\0').filter_map(|entry| entry.get(3..)).map(Into::into).collect())
        });
        paths.as_ref().is_some_and(|paths| paths.iter().all(|path| within(file, path).is_none()))
    }

    /// Whether one of the latest commits says that it reverts `commit`.
    pub fn is_reverted(&mut self, tree: &str, commit: &str) -> bool {
        let bodies = self.reverts.entry(tree.into()).or_insert_with(|| {
            git(tree, &["log", "--max-count=2000", "--no-show-signature", "--format=%b"]).unwrap_or_default()
        });
        bodies.contains(&format!("This reverts commit {commit}"))
    }
}

/// A file, and the hashes of the telling lines that a commit added to it.
pub type Added = (String, Vec<u32>);

pub fn show(tree: &str, revision: &str) -> Option<(Commit, Vec<Added>)> {
    let options = [
        "show",
        "--format=%H %at %ct",
        "--no-show-signature",
        "--no-ext-diff",
        "--no-textconv",
        "--no-color",
        "--no-prefix",
    ];
    let revision = format!("{revision}^{{commit}}");
    let output = git(
        tree,
        &[&options[..], &["-w", "-U0", "-M", "--first-parent", "--end-of-options", &revision, "--"]].concat(),
    )
    .ok()?;
    let mut lines = output.lines();
    let mut header = lines.next()?.split(' ');
    let commit =
        Commit { hash: header.next()?.into(), authored: seconds(header.next()?)?, committed: seconds(header.next()?)? };
    let mut files: Vec<Added> = Vec::new();
    for line in lines {
        match (line.strip_prefix("+++ "), line.strip_prefix('+'), files.last_mut()) {
            (Some(path), ..) => files.push((path.trim_end_matches('\t').into(), Vec::new())),
            (_, Some(added), Some((_, hashes))) if is_telling(added) => hashes.extend(line_hash(added)),
            _ => {}
        }
    }
    Some((commit, files))
}

/// The paths that a file had before it was renamed.
pub fn earlier_paths(tree: &str, file: &str) -> Vec<String> {
    let output = git(
        tree,
        &["log", "--follow", "--diff-filter=R", "--name-status", "--format=", "--no-show-signature", "--", file],
    );
    output.unwrap_or_default().lines().filter_map(|line| line.split('\t').nth(1).map(Into::into)).collect()
}
