//! What a command line does to the working tree and to git's history.

use backstory_ingest::shell::Command;
use backstory_ingest::sources::absolute;
use backstory_schemas::text::{head, within};

const MESSAGE_BYTES: usize = 1200;

/// Paths are absolute, and may be folders.
#[derive(Clone, Debug, PartialEq)]
pub enum TreeAct {
    Stage(Vec<String>),
    /// `message` is empty where the line does not hold it.
    Commit {
        message: String,
        amends: bool,
    },
    /// Changes that are not committed are thrown away; staged ones only `with_staged`.
    Discard {
        paths: Vec<String>,
        with_staged: bool,
    },
    /// The latest commits are taken off the branch. `count` is None if the line does not tell how many.
    Uncommit {
        count: Option<usize>,
    },
    /// The commits so far get other hashes.
    Rebase,
    /// `git revert`, with the revisions as they were typed.
    Revert(Vec<String>),
    Delete(Vec<String>),
    /// Files may have got content that no edit shows: by `cp`, a patch or a stash. No paths means any file.
    Overwrite(Vec<String>),
    /// A push, or a new pull request.
    Publish,
}

/// The acts of a line that starts in `cwd`, each with the index of its command.
pub fn acts(commands: &[Command], cwd: &str) -> Vec<(usize, TreeAct)> {
    let (mut folder, mut acts) = (Some(cwd.to_owned()), Vec::new());
    for (index, command) in commands.iter().enumerate() {
        let arguments = &command.words[1..];
        let found = match (command.program(), command.git()) {
            // What follows is an experiment in a repository of its own.
            (_, Some(("init", _))) if folder.as_deref() != Some(cwd) => break,
            (_, Some((verb, rest))) => {
                let folder = match arguments {
                    [option, path, ..] if option == "-C" => resolve(folder.as_deref(), path),
                    _ => folder.clone(),
                };
                let is_scratch = |path: &str| ["/tmp", "/private/tmp"].iter().any(|tmp| within(path, tmp).is_some());
                if folder.as_deref().is_some_and(is_scratch) && !is_scratch(cwd) {
                    continue;
                }
                git(verb, rest, &command.document, folder.as_deref())
            }
            ("cd", _) => {
                folder = arguments.last().and_then(|path| resolve(folder.as_deref(), path));
                continue;
            }
            ("rm", _) => vec![TreeAct::Delete(paths(arguments, folder.as_deref()))],
            ("cp" | "mv", _) => {
                vec![TreeAct::Overwrite(paths(&arguments[arguments.len().saturating_sub(1)..], folder.as_deref()))]
            }
            ("patch", _) => vec![TreeAct::Overwrite(Vec::new())],
            ("gh" | "glab", _) if arguments.get(1).is_some_and(|verb| verb == "create") && arguments[0] != "issue" => {
                vec![TreeAct::Publish]
            }
            _ => continue,
        };
        acts.extend(found.into_iter().map(|act| (index, act)));
    }
    acts
}

/// None for what only the shell can expand.
fn resolve(folder: Option<&str>, path: &str) -> Option<String> {
    let folder = if path.starts_with('/') { "" } else { folder? };
    (!path.is_empty() && !path.starts_with(['~', '-']) && !path.contains(['$', '*'])).then(|| absolute(folder, path))
}

fn paths(arguments: &[String], folder: Option<&str>) -> Vec<String> {
    arguments.iter().filter_map(|path| resolve(folder, path)).collect()
}

fn git(verb: &str, arguments: &[String], document: &str, folder: Option<&str>) -> Vec<TreeAct> {
    let has = |options: &[&str]| arguments.iter().any(|word| options.contains(&word.as_str()));
    let operands: Vec<&str> = arguments.iter().map(String::as_str).filter(|word| !word.starts_with('-')).collect();
    let everything = || Vec::from_iter(folder.map(str::to_owned));
    let named = || paths(arguments, folder);
    let act = match verb {
        "add" if operands.is_empty() && has(&["-A", "--all", "-u"]) => TreeAct::Stage(everything()),
        "add" if !has(&["-p", "-n", "-N"]) => TreeAct::Stage(named()),
        "commit" if !has(&["--dry-run"]) => {
            let commit = TreeAct::Commit { message: message(arguments, document), amends: has(&["--amend"]) };
            let stage = has(&["-a", "-am", "-qam", "-aqm", "--all"]).then(|| TreeAct::Stage(everything()));
            return stage.into_iter().chain([commit]).collect();
        }
        "checkout" | "restore" if has(&["-b", "-B", "-p", "--ours", "--theirs"]) => return Vec::new(),
        "restore" if has(&["--staged", "-S"]) && !has(&["--worktree", "-W"]) => return Vec::new(),
        // The name of a branch is read as a path too, and matches no file that was edited.
        "checkout" | "restore" => {
            let from_other_commit = arguments.iter().any(|word| word.starts_with("--source") || word == "-s")
                || (arguments.iter().position(|word| word == "--").is_some_and(|at| at > 0) && !has(&["HEAD"]));
            if from_other_commit {
                TreeAct::Overwrite(named())
            } else {
                TreeAct::Discard { paths: named(), with_staged: has(&["HEAD", "--staged", "-S"]) }
            }
        }
        "reset" => {
            let count = operands.first().and_then(|revision| commits_back(revision));
            let moves = count.map_or(!operands.is_empty() && has(&["--soft", "--hard", "--mixed"]), |count| count > 0);
            let discard = has(&["--hard"]).then(|| TreeAct::Discard { paths: everything(), with_staged: true });
            return moves.then_some(TreeAct::Uncommit { count }).into_iter().chain(discard).collect();
        }
        "revert" if !operands.is_empty() => TreeAct::Revert(operands.iter().map(|word| (*word).into()).collect()),
        "rm" if !has(&["--cached"]) => TreeAct::Delete(named()),
        "apply" | "cherry-pick" => TreeAct::Overwrite(Vec::new()),
        "stash" if has(&["pop", "apply"]) => TreeAct::Overwrite(Vec::new()),
        "rebase" if !has(&["--abort"]) => TreeAct::Rebase,
        "pull" if has(&["--rebase", "-r"]) => TreeAct::Rebase,
        "push" => TreeAct::Publish,
        _ => return Vec::new(),
    };
    vec![act]
}

/// 2 for `HEAD~2` and `HEAD^^`.
pub fn commits_back(revision: &str) -> Option<usize> {
    let steps = revision.strip_prefix("HEAD")?;
    let counted = steps.strip_prefix('~').and_then(|count| count.parse().ok());
    counted.or(steps.chars().all(|mark| matches!(mark, '^' | '~')).then_some(steps.len()))
}

fn message(arguments: &[String], document: &str) -> String {
    let takes_message =
        |option: &str| option == "--message" || (option.starts_with('-') && option.len() <= 4 && option.ends_with('m'));
    let paragraphs = arguments.array_windows().filter(|[option, _]| takes_message(option));
    let given = paragraphs.map(|[_, text]| text.as_str()).collect::<Vec<_>>().join("\n\n");
    head(if document.is_empty() { given.trim() } else { document.trim() }, MESSAGE_BYTES).into()
}
