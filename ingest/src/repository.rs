//! Which repository a directory belongs to. Git's files are read directly: that takes no lock and no process.

use std::fs;
use std::path::{Path, PathBuf};

use backstory_schemas::record::Checkout;

/// A clone of a clone of a clone, and no further: local remotes can form a loop.
const MAX_LOCAL_HOPS: usize = 4;

/// The nearest working tree at or above `directory`, which need not exist any more. A repository in the home folder
/// holds dotfiles, and is not the project of everything below it.
pub fn locate(directory: &Path, home: &Path) -> Option<Checkout> {
    let mut folders = directory.ancestors().filter(|folder| folder.is_absolute() && !home.starts_with(folder));
    let (path, common) = folders.find_map(|folder| Some((folder, common_dir(&git_dir(folder)?))))?;
    let linked = git_dir(path).is_some_and(|own| own.join("commondir").exists());
    let root = if linked { main_tree(&common) } else { path };
    let configs = [common.join("config"), home.join(".gitconfig"), home.join(".config/git/config")];
    Some(Checkout {
        path: path.to_string_lossy().into_owned(),
        root: root.to_string_lossy().into_owned(),
        identity: identity(root, &common, MAX_LOCAL_HOPS),
        author: configs.iter().find_map(|config| setting(config, "user", "name")),
    })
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
    let head = fs::read_to_string(git_dir(path)?.join("HEAD")).ok()?;
    Some(head.trim().strip_prefix("ref: refs/heads/")?.to_owned())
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

fn identity(root: &Path, common: &Path, hops: usize) -> String {
    let config = common.join("config");
    let remote = setting(&config, "remote \"origin\"", "url").or_else(|| setting(&config, "remote ", "url"));
    let Some(remote) = remote.filter(|_| hops > 0) else {
        return root.canonicalize().as_deref().unwrap_or(root).to_string_lossy().into_owned();
    };
    let local = remote.strip_prefix("file://").unwrap_or(&remote);
    if local.contains(':') {
        return normalize_remote(&remote);
    }
    let source = root.join(local.trim_end_matches('/').trim_end_matches("/.git").trim_end_matches("/."));
    let source_dir = git_dir(&source).map_or_else(|| source.clone(), |dir| common_dir(&dir));
    identity(main_tree(&source_dir), &source_dir, hops - 1)
}

/// `host/owner/name`, however the remote is spelled.
pub fn normalize_remote(url: &str) -> String {
    let (host, path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/').unwrap_or((rest, "")),
        None => url.split_once(':').unwrap_or((url, "")),
    };
    let host = host.rsplit('@').next().and_then(|host| host.split(':').next()).unwrap_or(host);
    let host = host.trim_start_matches("www.").trim_start_matches("ssh.");
    let path = path.split('?').next().unwrap_or(path).trim_matches('/');
    format!("{host}/{}", path.trim_end_matches(".git")).to_lowercase()
}

/// The first value of `key` in a section whose heading starts with `section`.
fn setting(config: &Path, section: &str, key: &str) -> Option<String> {
    let text = fs::read_to_string(config).ok()?;
    let mut inside = false;
    text.lines().map(str::trim).find_map(|line| {
        if let Some(heading) = line.strip_prefix('[') {
            inside = heading.starts_with(section);
        }
        let (name, value) = line.split_once('=')?;
        (inside && name.trim().eq_ignore_ascii_case(key)).then(|| value.trim().trim_matches('"').to_owned())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_remote_is_one_repository() {
        for url in [
            "git@example.com:Acme/shop.git",
            "https://example.com/acme/shop",
            "https://bot:hunter2@example.com/acme/shop.git/",
            "ssh://git@example.com:2222/acme/shop.git",
            "git://www.example.com/acme/shop",
        ] {
            assert_eq!(normalize_remote(url), "example.com/acme/shop", "{url}");
        }
    }
}
