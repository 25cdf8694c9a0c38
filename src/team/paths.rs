//! Taking this machine's paths out of text.

use backstory_projector::sessions::Project;

pub struct Paths<'a> {
    project: &'a Project,
    /// The user's home folder, and those that the project's working trees lay in on other machines.
    homes: Vec<String>,
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || "_-".contains(c)
}

/// Replaces each path that starts with `folder` by what `shorten` makes of it.
fn replace_under(text: &str, folder: &str, shorten: impl Fn(&str) -> String) -> String {
    let (mut replaced, mut done) = (String::new(), 0);
    for (start, _) in text.match_indices(folder) {
        let after = &text[start + folder.len()..];
        let is_other_folder = after.strip_prefix('.').unwrap_or(after).starts_with(is_in_name);
        if start < done || is_other_folder || text[..start].ends_with(char::is_alphanumeric) {
            continue;
        }
        let rest = after.find(|c: char| !is_in_name(c) && !"./".contains(c)).unwrap_or(after.len());
        let end = start + folder.len() + if after.starts_with('/') { rest } else { 0 };
        replaced.extend([&text[done..start], &shorten(&text[start..end])]);
        done = end;
    }
    replaced + &text[done..]
}

impl<'a> Paths<'a> {
    pub fn new(project: &'a Project, home: &str) -> Self {
        let home_of = |tree: &String| {
            let homes = ["/Users/", "/home/"].into_iter().find(|homes| tree.starts_with(homes))?;
            Some(format!("{homes}{}", tree[homes.len()..].split('/').next()?))
        };
        let mut homes: Vec<String> = project.trees.iter().filter_map(home_of).collect();
        homes.insert(0, home.trim_end_matches('/').into());
        homes.retain(|home| !home.is_empty());
        homes.dedup();
        Self { project, homes }
    }

    /// Paths in a working tree become relative, after `prefix`, and those in a home folder start with `~`.
    pub fn shorten(&self, text: &str, prefix: &str) -> String {
        let mut text = text.to_owned();
        for tree in self.project.trees.iter().filter(|tree| tree.len() > 1) {
            if text.contains(tree) {
                text = replace_under(&text, tree, |path| match self.project.relative(path) {
                    None | Some("") => ".".into(),
                    Some(relative) => format!("{prefix}{relative}"),
                });
            }
        }
        for home in &self.homes {
            text = replace_under(&text, home, |path| format!("~{}", &path[home.len()..]));
            // Claude Code names a project's folder of transcripts by its path, with dashes.
            text = text.replace(&format!("/{}-", home.replace(|c: char| !c.is_ascii_alphanumeric(), "-")), "/~-");
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_checkout_and_no_home_is_left() {
        let project =
            Project { trees: vec!["/Users/old/shop-fix".into(), "/home/u/shop".into()], ..Project::default() };
        for (text, expected) in [
            ("see /home/u/shop/src/a.rs:3 and `/Users/old/shop-fix/b.rs`", "see src/a.rs:3 and `b.rs`"),
            ("cd /home/u/shop && make", "cd . && make"),
            ("it is in /home/u/shop/.worktrees/fix/src/a.rs.", "it is in src/a.rs."),
            ("/home/u/shop2/a.rs /home/u/shop.old/a.rs", "~/shop2/a.rs ~/shop.old/a.rs"),
            ("file:///Users/old/notes.md", "file://~/notes.md"),
            ("/home/u/.claude/projects/-home-u-shop/1.jsonl", "~/.claude/projects/~-shop/1.jsonl"),
            ("/home/us/a /srv/home/u/a", "/home/us/a /srv/home/u/a"),
        ] {
            assert_eq!(Paths::new(&project, "/home/u").shorten(text, ""), expected);
        }
    }
}
