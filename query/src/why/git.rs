//! What git knows of lines and commits. It is only read, and never locked.

use std::process::{Command, Stdio};

use backstory_projector::edits::line_hash;
use backstory_schemas::Time;

fn git(tree: &str, arguments: &[&str]) -> Option<String> {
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
        .env_remove("GIT_DIR")
        .env_remove("GIT_WORK_TREE")
        .env_remove("GIT_INDEX_FILE");
    let output = command.args(arguments).stdin(Stdio::null()).stderr(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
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

/// The commit that last changed a line, white space aside, and the file's path then. None if it is not committed.
pub fn blame(tree: &str, file: &str, line: usize) -> Option<(Commit, String)> {
    let output =
        git(tree, &["blame", "--porcelain", "--no-textconv", "-w", "-L", &format!("{line},{line}"), "--", file])?;
    let field = |name: &str| output.lines().find_map(|line| line.strip_prefix(name));
    let hash = output.split(' ').next().filter(|hash| hash.bytes().any(|digit| digit != b'0'))?;
    let commit = Commit {
        hash: hash.into(),
        authored: seconds(field("author-time ")?)?,
        committed: seconds(field("committer-time ")?)?,
    };
    Some((commit, field("filename ")?.into()))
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
    )?;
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

/// Whether a line has enough in it that two equal ones are probably the same line.
pub fn is_telling(line: &str) -> bool {
    line.chars().filter(|c| c.is_alphanumeric()).count() >= 14
}

/// The paths that a file had before it was renamed.
pub fn earlier_paths(tree: &str, file: &str) -> Vec<String> {
    let output = git(
        tree,
        &["log", "--follow", "--diff-filter=R", "--name-status", "--format=", "--no-show-signature", "--", file],
    );
    output.unwrap_or_default().lines().filter_map(|line| line.split('\t').nth(1).map(Into::into)).collect()
}
