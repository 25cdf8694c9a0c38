//! The approved rules as lines for an instruction file.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use backstory_hooks::install::file;
use backstory_schemas::review::ListRules;
use backstory_schemas::text::{count, line};

use crate::cli::{Context, Outcome};

const OPENING: &str = "<!-- Rules approved in backstory. `backstory review rules --into` rewrites this list. -->";
const CLOSING: &str = "<!-- End of backstory's rules. -->";

pub fn run(context: &Context, project: String, into: Option<PathBuf>) -> Result<Outcome> {
    let rules = context.client.call(ListRules { project })?;
    let as_line = |text: &str| line(text, usize::MAX).replace("<!--", "&lt;!--");
    let lines: Vec<String> = rules.iter().map(|rule| as_line(&rule.lesson.text)).collect();
    match into {
        Some(path) => {
            let merged = merge_into(&path, &lines).with_context(|| format!("{} was not changed", path.display()))?;
            context.report(&merged, |merged| {
                format!("backstory's list in {} has {}.", path.display(), count(merged.len(), "rule"))
            })
        }
        None if lines.is_empty() => {
            context.nothing("No rule has been approved here. `backstory review --help` says how to find them.")
        }
        None if context.json => context.report(&rules, |_| String::new()),
        // Without memory's markers, since it is meant to be pasted or piped into a file.
        None => Ok(std::io::stdout().write_all(list(&lines, "\n").as_bytes()).map(|()| Outcome::Done)?),
    }
}

fn list(lines: &[String], newline: &str) -> String {
    lines.iter().map(|rule| format!("- {rule}{newline}")).collect()
}

/// Returns the rules that the file's list now holds.
fn merge_into(path: &Path, rules: &[String]) -> Result<Vec<String>> {
    let before = file::read(path)?;
    let (text, listed) = merged(before.as_deref().unwrap_or(""), rules)?;
    match before {
        Some(before) if before == text => {}
        Some(_) => file::ensure_writable(path).and_then(|()| file::replace(path, Some(&text)))?,
        None if text.is_empty() => {}
        None => std::fs::write(path, text)?,
    }
    Ok(listed)
}

/// `text` with its list of rules made anew, without those that it says elsewhere. All else stays as it is.
fn merged(text: &str, rules: &[String]) -> Result<(String, Vec<String>)> {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let (before, after) = match text.split_once(OPENING).map(|(before, rest)| (before, rest.split_once(CLOSING))) {
        Some((before, Some((_, after)))) => (before.to_owned(), after.strip_prefix(newline).unwrap_or(after)),
        Some((_, None)) => bail!("its list of rules has no end: put the line {CLOSING} back after it"),
        None if text.trim().is_empty() => (text.to_owned(), ""),
        None => (format!("{text}{}", newline.repeat(if text.ends_with('\n') { 1 } else { 2 })), ""),
    };
    let bare = |text: &str| {
        line(text, usize::MAX).trim_start_matches(['\u{feff}', '-', '*', ' ']).trim_end_matches('.').to_lowercase()
    };
    let elsewhere: Vec<String> = before.lines().chain(after.lines()).map(bare).collect();
    let listed: Vec<String> = rules.iter().filter(|rule| !elsewhere.contains(&bare(rule))).cloned().collect();
    if listed.is_empty() && !text.contains(OPENING) {
        return Ok((text.into(), listed));
    }
    Ok((format!("{before}{OPENING}{newline}{}{CLOSING}{newline}{after}", list(&listed, newline)), listed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_list_changes_and_merging_again_changes_nothing() {
        let rules = ["Use pnpm.".to_owned(), "Keep commits small".to_owned()];
        for (text, expected) in [
            ("", "<\n- Use pnpm.\n- Keep commits small\n>\n"),
            ("\u{feff}* use pnpm\r\n# Shop", "\u{feff}* use pnpm\r\n# Shop\r\n\r\n<\r\n- Keep commits small\r\n>\r\n"),
            ("a\n<\n- Use yarn\n>\nb", "a\n<\n- Use pnpm.\n- Keep commits small\n>\nb"),
            ("- Use pnpm\n- Keep commits small", "- Use pnpm\n- Keep commits small"),
        ] {
            let spelled = |text: &str| text.replace('>', "\0").replace('<', OPENING).replace('\0', CLOSING);
            let (once, _) = merged(&spelled(text), &rules).unwrap();
            assert_eq!(once, spelled(expected));
            assert_eq!(merged(&once, &rules).unwrap().0, once);
        }
        assert!(merged(OPENING, &rules).is_err());
    }
}
