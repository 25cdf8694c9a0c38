//! Which repository a directory belongs to. Git's files are read directly: that takes no lock and no process.

mod config;
mod remote;

use std::fs;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use backstory_schemas::record::Checkout;

use self::config::Config;
pub use self::remote::{canonical, normalize_remote};

/// A clone of a clone of a clone, and no further: local remotes can form a loop.
const MAX_LOCAL_HOPS: usize = 4;
const MAX_LISTED: usize = 512;

/// The branch that `HEAD` names in a repository that keeps its references in reftables. Some agents record it.
pub const NO_BRANCH: &str = ".invalid";

/// The nearest working tree at or above `directory`, which need not exist any more. A repository in the home folder
/// holds dotfiles, and is not the project of everything below it.
pub fn locate(directory: &Path, home: &Path) -> Option<Checkout> {
    let mut folders = directory.ancestors().filter(|folder| folder.is_absolute() && !home.starts_with(folder));
    let (path, common) = folders.find_map(|folder| Some((folder, common_dir(&git_dir(folder)?))))?;
    let linked = git_dir(path).is_some_and(|own| own.join("commondir").exists());
    let root = if linked { main_tree(&common) } else { path };
    let config = Config::read(&common, home);
    let (identity, resolved) = identities(root, &config, home, MAX_LOCAL_HOPS);
    Some(Checkout {
        path: path.to_string_lossy().into_owned(),
        root: root.to_string_lossy().into_owned(),
        resolved: resolved.filter(|resolved| *resolved != identity),
        birthmark: config.remote().map_or_else(|| birthmark(&common), |_| None),
        identity,
        author: config.author(),
    })
}

/// The repositories right below a directory that is in none, since an agent that starts there may work in any of them.
pub fn below(directory: &Path, home: &Path) -> Vec<Checkout> {
    let listed = fs::read_dir(directory).ok().filter(|_| directory.is_absolute() && !home.starts_with(directory));
    let folders = listed.into_iter().flatten().flatten().take(MAX_LISTED).map(|entry| entry.path());
    folders.filter(|folder| git_dir(folder).is_some()).filter_map(|folder| locate(&folder, home)).collect()
}

/// What a folder keeps when it is renamed, and no other has. An inode alone is given out again.
fn birthmark(folder: &Path) -> Option<String> {
    let folder = folder.metadata().ok()?;
    let born = folder.created().ok()?.duration_since(std::time::UNIX_EPOCH).ok().filter(|born| !born.is_zero())?;
    Some(format!("{}@{}", folder.ino(), born.as_nanos()))
}

/// The other worktrees that git still lists for `checkout`'s repository, whether or not they exist.
pub fn worktrees(checkout: &Checkout) -> Vec<Checkout> {
    let listed =
        git_dir(Path::new(&checkout.path)).and_then(|dir| fs::read_dir(common_dir(&dir).join("worktrees")).ok());
    let tree = |entry: fs::DirEntry| {
        let dot_git = fs::read_to_string(entry.path().join("gitdir")).ok()?;
        let path = dot_git.trim().strip_suffix("/.git").filter(|path| path.starts_with('/'))?;
        Some(Checkout { path: path.into(), ..checkout.clone() })
    };
    listed.into_iter().flatten().flatten().filter_map(tree).collect()
}

/// The branch that is checked out in the working tree at `path`.
pub fn branch(path: &Path) -> Option<String> {
    let git_dir = git_dir(path)?;
    let head = fs::read_to_string(git_dir.join("HEAD")).ok()?;
    match head.trim().strip_prefix("ref: refs/heads/")? {
        NO_BRANCH => reftable_branch(&git_dir.join("reftable")),
        branch => Some(branch.into()),
    }
}

/// The newest table with a record of `HEAD` has it near its start: no prefix, a byte of length and type, the name, and
/// for a symbolic reference two numbers and the target.
fn reftable_branch(folder: &Path) -> Option<String> {
    const SYMBOLIC: u8 = 4 << 3 | 3;
    let record = fs::read_to_string(folder.join("tables.list")).ok()?.lines().rev().find_map(|table| {
        let mut start = Vec::new();
        fs::File::open(folder.join(table)).ok()?.take(4096).read_to_end(&mut start).ok()?;
        let is_head = |bytes: &[u8]| bytes[0] == 0 && bytes[1] >> 3 == 4 && bytes.ends_with(b"HEAD");
        Some(start.split_off(start.windows(6).position(is_head)? + 1))
    })?;
    let mut bytes = record.strip_prefix(&[SYMBOLIC])?[4..].iter().copied();
    let mut number = || {
        let mut number = 0_usize;
        loop {
            let byte = bytes.next()?;
            number = number.checked_mul(128)? | usize::from(byte & 127);
            if byte < 128 {
                return Some(number);
            }
            number += 1;
        }
    };
    let (_update, length) = (number()?, number()?);
    Some(String::from_utf8(bytes.take(length).collect()).ok()?.strip_prefix("refs/heads/")?.into())
}

fn git_dir(tree: &Path) -> Option<PathBuf> {
    let dot_git = tree.join(".git");
    if dot_git.metadata().ok()?.is_dir() {
        return Some(dot_git);
    }
    Some(tree.join(fs::read_to_string(dot_git).ok()?.strip_prefix("gitdir:")?.trim()))
}

fn common_dir(git_dir: &Path) -> PathBuf {
    let shared = fs::read_to_string(git_dir.join("commondir"));
    shared.and_then(|relative| git_dir.join(relative.trim()).canonicalize()).unwrap_or_else(|_| git_dir.to_owned())
}

/// A bare repository is its own root.
fn main_tree(common: &Path) -> &Path {
    let hidden = common.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    common.parent().filter(|_| hidden).unwrap_or(common)
}

/// A repository's [`Checkout::identity`] and [`Checkout::resolved`].
fn identities(root: &Path, config: &Config, home: &Path, hops: usize) -> (String, Option<String>) {
    let Some(remote) = config.remote().filter(|_| hops > 0) else {
        return (root.canonicalize().as_deref().unwrap_or(root).to_string_lossy().into_owned(), None);
    };
    let local = remote.strip_prefix("file://").unwrap_or(remote);
    if local.contains(':') {
        let real = Some(config.rewritten(remote)).filter(|real| real.contains(':') && !real.starts_with("file:"));
        return (normalize_remote(remote), real.map(|real| normalize_remote(&remote::without_ssh_alias(&real, home))));
    }
    let source = root.join(local.trim_end_matches('/').trim_end_matches("/.git").trim_end_matches("/."));
    let source_dir = git_dir(&source).map_or_else(|| source.clone(), |dir| common_dir(&dir));
    identities(main_tree(&source_dir), &Config::read(&source_dir, home), home, hops - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(folder: &Path, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        fs::write(folder.join(name), contents).unwrap();
    }

    #[test]
    fn aliases_and_rewrites_are_resolved_and_the_identity_stays_as_written() {
        let folder = tempfile::tempdir().unwrap();
        let (home, shop) = (folder.path(), folder.path().join("work/shop"));
        write(home, ".gitconfig", "[user]\nname = Private\n[includeIf \"gitdir:~/work/\"]\n\tpath = work.inc ; why\n");
        write(home, "work.inc", "[USER] Name = \"Bo; Jr\"\n[url \"git@job:\"]\n\tinsteadOf = ex:\n");
        write(home, ".ssh/config", "Include conf.d/*\nHost *\n  User git\n");
        write(
            home,
            ".ssh/conf.d/job",
            "Host other\n  HostName other.org\nHost job example.com-*\n  HostName=example.com\n",
        );
        for (url, identity, resolved) in [
            ("git@job:acme/shop.git", "job/acme/shop", Some("example.com/acme/shop")),
            ("ssh://git@example.com-bo/acme/shop", "example.com-bo/acme/shop", Some("example.com/acme/shop")),
            ("ex:acme/shop", "ex/acme/shop", Some("example.com/acme/shop")),
            ("https://job/acme/shop", "job/acme/shop", None),
        ] {
            write(&shop, ".git/config", format!("[remote \"fork\"]\nurl = a:b\n[remote \"origin\"]\n\turl = {url}\n"));
            let found = locate(&shop, home).unwrap();
            assert_eq!((found.identity.as_str(), found.resolved.as_deref()), (identity, resolved), "{url}");
            assert_eq!(found.author.as_deref(), Some("Bo; Jr"));
        }
    }

    #[test]
    fn the_branch_is_read_from_the_newest_reftable_that_names_it() {
        let folder = tempfile::tempdir().unwrap();
        write(folder.path(), ".git/HEAD", "ref: refs/heads/.invalid\n");
        write(folder.path(), ".git/reftable/old", b"REFT\0\x23HEAD\0\x0frefs/heads/main\0");
        write(folder.path(), ".git/reftable/switch", b"REFT\0\x23HEAD\x80\x01\x0erefs/heads/fix\0");
        write(folder.path(), ".git/reftable/commit", b"REFT\0\x71refs/heads/fix\0");
        write(folder.path(), ".git/reftable/detach", b"REFT\0\x21HEAD\0");
        for (tables, expected) in [("old", Some("main")), ("old\nswitch\ncommit\n", Some("fix")), ("old\ndetach", None)]
        {
            write(folder.path(), ".git/reftable/tables.list", tables);
            assert_eq!(branch(folder.path()).as_deref(), expected);
        }
    }
}
