//! The few of git's settings that tell which repository a folder is, and whose.
//!
//! They are read at every hook, where starting git takes too long, and `gix-config` would bring 25 crates for them.

use std::fs;
use std::path::Path;

use globset::GlobBuilder;

/// Git's own limit on files that include each other.
const MAX_INCLUDES: usize = 10;

struct Setting {
    /// In lower case, as is `key`.
    section: String,
    subsection: String,
    key: String,
    value: String,
}

/// The user's settings and then one repository's, with the files that they include.
pub struct Config(Vec<Setting>);

impl Config {
    pub fn read(git_dir: &Path, home: &Path) -> Self {
        let mut config = Self(Vec::new());
        for file in [home.join(".config/git/config"), home.join(".gitconfig"), git_dir.join("config")] {
            config.include(&file, git_dir, home, MAX_INCLUDES);
        }
        config
    }

    fn include(&mut self, file: &Path, git_dir: &Path, home: &Path, depth: usize) {
        // Reading a pipe or a device would never end.
        let text = file.is_file().then(|| fs::read_to_string(file).ok()).flatten().unwrap_or_default();
        let (mut section, mut subsection) = (String::new(), String::new());
        for mut line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
            if let Some((heading, rest)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) {
                let (name, quoted) = heading.split_once(' ').unwrap_or((heading, ""));
                (section, subsection, line) = (name.to_lowercase(), value(quoted), rest);
            }
            let Some((key, text)) = line.split_once('=') else { continue };
            let (key, value) = (key.trim().to_lowercase(), value(text));
            let is_included = section == "include" || (section == "includeif" && holds(&subsection, git_dir, home));
            if is_included && key == "path" && depth > 0 {
                let path = value.strip_prefix("~/").map_or_else(|| file.with_file_name(&value), |path| home.join(path));
                self.include(&path, git_dir, home, depth - 1);
            }
            self.0.push(Setting { section: section.clone(), subsection: subsection.clone(), key, value });
        }
    }

    fn all<'a>(&'a self, section: &'a str, key: &'a str) -> impl Iterator<Item = &'a Setting> {
        self.0.iter().filter(move |setting| setting.section == section && setting.key == key)
    }

    pub fn author(&self) -> Option<String> {
        Some(self.all("user", "name").last()?.value.clone())
    }

    /// The address of `origin` as it is written, or else of the first remote.
    pub fn remote(&self) -> Option<&str> {
        Some(&self.all("remote", "url").min_by_key(|remote| remote.subsection != "origin")?.value)
    }

    /// `url` after the longest `insteadOf` that fits it.
    pub fn rewritten(&self, url: &str) -> String {
        let fitting = self.all("url", "insteadof").filter_map(|rule| Some((rule, url.strip_prefix(&rule.value)?)));
        fitting
            .min_by_key(|(_, rest)| rest.len())
            .map_or(url.into(), |(rule, rest)| format!("{}{rest}", rule.subsection))
    }
}

/// A value without its quotes, escapes and comment.
fn value(text: &str) -> String {
    let (mut value, mut quoted, mut characters) = (String::new(), false, text.trim().chars());
    while let Some(character) = characters.next() {
        match character {
            '"' => quoted = !quoted,
            '\\' => value.extend(characters.next()),
            '#' | ';' if !quoted => break,
            _ => value.push(character),
        }
    }
    value.trim_end().into()
}

/// Whether the condition of an `includeIf` holds. Only those on the repository's place are understood.
fn holds(condition: &str, git_dir: &Path, home: &Path) -> bool {
    let Some((kind @ ("gitdir" | "gitdir/i"), pattern)) = condition.split_once(':') else { return false };
    let start = match pattern.strip_prefix("~/") {
        Some(rest) => format!("{}/{rest}", globset::escape(&home.to_string_lossy())),
        None if pattern.starts_with('/') => pattern.into(),
        None => format!("**/{pattern}"),
    };
    let pattern = if start.ends_with('/') { start + "**" } else { start };
    let glob = GlobBuilder::new(&pattern).literal_separator(true).case_insensitive(kind == "gitdir/i").build();
    glob.is_ok_and(|glob| glob.compile_matcher().is_match(git_dir))
}
