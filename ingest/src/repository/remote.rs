//! The many addresses of one repository.

use std::fs;
use std::path::Path;

use percent_encoding::percent_decode_str;

/// `host/owner/name`, without the scheme, login and port. Teams store it, so it must never change.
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

/// One name for the identities of a repository whose host has other paths, or another name, for HTTPS than for SSH.
pub fn canonical(identity: &str) -> String {
    let decoded = percent_decode_str(identity).decode_utf8_lossy();
    let mut parts: Vec<&str> = decoded.split('/').collect();
    let azure = "dev.azure.com";
    match parts[..] {
        ["", ..] => return identity.into(),
        ["dev.azure.com" | "vs-ssh.visualstudio.com", "v3", ..] => drop(parts.splice(..2, [azure])),
        [host, ..] if host.ends_with(".visualstudio.com") => {
            parts.splice(..1, [azure, host.trim_end_matches(".visualstudio.com")]);
            parts.retain(|part| *part != "defaultcollection");
        }
        // Bitbucket on a company's own server.
        [host, "scm", project, name] | [host, "bitbucket", "scm", project, name] => parts = vec![host, project, name],
        [host, ..] => parts[0] = host.trim_start_matches("altssh."),
        [] => {}
    }
    // Azure DevOps leaves out a project that is named as its repository is.
    if let ["dev.azure.com", organization, "_git", name] = parts[..] {
        parts = vec![azure, organization, name, name];
    }
    parts.retain(|part| !["_git", "_ssh"].contains(part));
    parts.join("/")
}

/// `url` with the host that the user's SSH settings give for its own.
pub fn without_ssh_alias(url: &str, home: &Path) -> String {
    let identity = normalize_remote(url);
    let is_ssh = url.split_once("://").is_none_or(|(scheme, _)| scheme.contains("ssh"));
    let alias = url.split_once("://").map_or(url, |(_, rest)| rest).split([':', '/']).next().unwrap_or_default();
    let alias = alias.rsplit('@').next().unwrap_or(alias);
    let host = is_ssh.then(|| host_name(alias, &home.join(".ssh/config"), home, 4)).flatten();
    match (host, identity.split_once('/')) {
        (Some(host), Some((_, path))) => format!("{host}:{path}"),
        _ => url.into(),
    }
}

/// Whether `name` matches a pattern with `*` and `?`. Most are settled by their ends, without compiling them.
fn fits(pattern: &str, name: &str) -> bool {
    let (Some(first), Some(last)) = (pattern.find(['*', '?']), pattern.rfind(['*', '?'])) else {
        return pattern == name;
    };
    let compiled = || globset::Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(name));
    pattern == "*" || (name.starts_with(&pattern[..first]) && name.ends_with(&pattern[last + 1..]) && compiled())
}

fn host_name(alias: &str, file: &Path, home: &Path, depth: usize) -> Option<String> {
    let text = fs::read_to_string(file).ok().filter(|_| depth > 0)?;
    let is_alias = |pattern: &str| fits(&pattern.to_lowercase(), &alias.to_lowercase());
    let mut applies = true;
    text.lines().find_map(|line| {
        let mut words = line.split(['=', ' ', '\t', '"']).filter(|word| !word.is_empty());
        match words.next()?.to_lowercase().as_str() {
            "host" => {
                let is_excepted = words.clone().filter_map(|word| word.strip_prefix('!')).any(is_alias);
                applies = !is_excepted && words.any(is_alias);
            }
            "match" => applies = false,
            "hostname" if applies => return Some(words.next()?.replace("%h", alias)),
            "include" if applies => {
                return words.find_map(|pattern| {
                    let path = home.join(".ssh").join(pattern.replacen("~/", "../", 1));
                    let name = path.file_name()?.to_str()?;
                    let files = fs::read_dir(path.parent()?).ok()?.flatten();
                    let mut files = Vec::from_iter(
                        files.filter(|file| fits(name, &file.file_name().to_string_lossy())).map(|file| file.path()),
                    );
                    files.sort();
                    files.iter().filter(|file| file.is_file()).find_map(|file| host_name(alias, file, home, depth - 1))
                });
            }
            _ => {}
        }
        None
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_remote_is_one_repository() {
        let plain = [
            "git@example.com:Acme/shop.git",
            "https://example.com/acme/shop",
            "https://bot:hunter2@example.com/acme/shop.git/",
            "ssh://git@example.com:2222/acme/shop.git",
            "git://www.example.com/acme/shop",
            "https://example.com/scm/ACME/shop.git",
            "ssh://git@altssh.example.com:443/acme/shop.git",
        ];
        let azure = [
            "https://acme@dev.azure.com/acme/The%20Shop/_git/The%20Shop",
            "https://dev.azure.com/acme/_git/The%20Shop",
            "git@ssh.dev.azure.com:v3/acme/The%20Shop/The%20Shop",
            "https://acme.visualstudio.com/DefaultCollection/The%20Shop/_git/The%20Shop",
            "acme@vs-ssh.visualstudio.com:v3/acme/The Shop/The Shop",
        ];
        for (urls, name) in [(&plain[..], "example.com/acme/shop"), (&azure, "dev.azure.com/acme/the shop/the shop")] {
            urls.iter().for_each(|url| assert_eq!(canonical(&normalize_remote(url)), name, "{url}"));
        }
        assert_eq!(canonical("example.com/scm/shop"), "example.com/scm/shop");
    }
}
