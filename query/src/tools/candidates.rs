//! What a script, a task file or a README offers as a tool. Files are only read, never run.

use std::path::Path;

use backstory_ingest::shell;
use backstory_projector::story::prose::{plain, sentences};
use backstory_projector::words;
use backstory_schemas::text::{file_name, head, line};
use backstory_schemas::tool::Tool;
use lazy_regex::regex;
use lazy_regex::regex_is_match;

const MAX_KEYWORDS: usize = 4;
/// In a description, these say nothing of what a tool is for.
const FILLER: &[&str] = &[
    "script", "scripts", "run", "runs", "running", "tool", "usage", "using", "use", "used", "helper", "install",
    "file", "files", "simple", "given", "main",
];

/// A name, a command and a description.
pub type Candidate = (String, String, String);

pub fn interpreter(path: &str) -> Option<&'static str> {
    match path.rsplit_once('.')?.1 {
        "ts" => Some("npx tsx"),
        extension => shell::interpreter_of(extension),
    }
}

/// What a script says it is for: its parser's description, or the first sentence of its header comment.
pub fn purpose(source: &str) -> Option<String> {
    let declared = regex!(r#"(?:\bdescription ?= ?\(?\s*|\.description\()["']+([^"'\n]{3,})"#).captures(source);
    let boilerplate = regex!(
        r"(?i)copyright|licen[sc]e[ds]?(?: under|:|$)|the license|applicable law|as is|warranties|spdx|^mise |^[[:word:]/-]+\.[a-z]+$|coding[:=]|shellcheck|eslint|frozen_string|^(?:usage|author|todo|vim|///|requires-python|dependencies)|^\W*$"
    );
    let mut in_docstring = false;
    let comments = source
        .lines()
        .map(str::trim)
        .filter(|line| !line.starts_with("#!") && !line.starts_with("set -"))
        .take(30)
        .map_while(|line| {
            let was_inside = in_docstring;
            in_docstring ^= line.matches("\"\"\"").count() == 1;
            let is_comment = was_inside || line.is_empty() || line.starts_with(['#', '/', '*', '"']);
            is_comment.then(|| line.trim_matches(['#', '/', '*', '"', ' ']).trim_start_matches("@fileoverview "))
        });
    let header: Vec<&str> =
        comments.skip_while(|line| boilerplate.is_match(line)).take_while(|line| !boilerplate.is_match(line)).collect();
    let text = declared.map_or_else(|| header.join(" "), |found| found[1].to_owned());
    sentences(&text)
        .next()
        .filter(|sentence| sentence.len() >= 4 && !boilerplate.is_match(sentence))
        .map(|sentence| line(sentence, 160))
}

pub fn script(path: &str, source: &str) -> Option<Candidate> {
    let has_parser =
        regex!(r"ArgumentParser\(|@click\.command|typer\.|getopts |OptionParser|yargs|commander").is_match(source);
    let has_parser = has_parser && !path.contains(".test.") && !path.split('/').any(|folder| folder == "src");
    let in_scripts = path.split('/').any(|folder| folder == "scripts") && source.contains("process.argv");
    let has_shebang = source.starts_with("#!") && !source.starts_with("#![");
    let shown = if path.starts_with('/') { path.to_owned() } else { format!("./{path}") };
    let quoted = shlex::try_quote(&shown).ok()?;
    let (name, extension) = file_name(path).rsplit_once('.').unwrap_or((file_name(path), ""));
    let (name, command) = match path.split_once("mise-tasks/").or_else(|| path.split_once(".mise/tasks/")) {
        Some((_, task)) if has_shebang => {
            let task =
                task.trim_end_matches(extension).trim_end_matches('.').trim_end_matches("/_default").replace('/', ":");
            (task.clone(), format!("mise run {task}"))
        }
        _ if has_shebang => (name.to_owned(), quoted.into_owned()),
        _ if has_parser || in_scripts || extension == "sh" => {
            (name.to_owned(), format!("{} {quoted}", interpreter(path)?))
        }
        _ => return None,
    };
    Some((name, command, purpose(source).unwrap_or_default()))
}

/// Whether a target only gives the usual name to a usual job, as `test: cargo test` does. An agent finds those by
/// itself. One that runs a script of the project's is more than that, whatever its name.
fn only_restates(name: &str, recipe: &str) -> bool {
    let has_usual_name = regex_is_match!(
        r"(?i-u)^(?:build|check|ci|clean|compile|cover(?:age)?|deps|dev|e2e|fix|fmt|format|install|lint|prettier|preview|run|serve|start|tests?|tidy|type-?check|vet|watch)(?:$|[:_-])",
        name
    );
    let commands = shell::parse(recipe);
    let runs_script = |command: &shell::Command| {
        let started = shell::signature(&command.words)[0];
        command.words[0].contains('/') || (!command.is_check() && interpreter(started).is_some())
    };
    let only_checks = !commands.is_empty() && commands.iter().all(shell::Command::is_check);
    (has_usual_name || only_checks) && !commands.iter().any(runs_script)
}

/// The targets of a Makefile or a justfile, described by the comment beside or above each.
fn targets(runner: &str, source: &str) -> Vec<Candidate> {
    let target = regex!(r"^@?([A-Za-z][A-Za-z0-9_-]*)(?: [^:]*)?:(?:$|[^=:][^#]*(?:#+ *(.*))?$)");
    let lines: Vec<&str> = source.lines().collect();
    let candidate = |(index, text): (usize, &&str)| {
        let found =
            target.captures(text).filter(|found| !["all", "default", "help", "set", "alias"].contains(&&found[1]))?;
        let above = lines[..index]
            .iter()
            .rev()
            .skip_while(|line| line.starts_with(['.', '[']))
            .take_while(|line| line.starts_with('#'))
            .last();
        let comment =
            found.get(2).map(|beside| beside.as_str()).or(above.map(|line| line.trim_start_matches(['#', ' '])));
        let indented = lines[index + 1..].iter().take_while(|line| line.starts_with([' ', '\t']));
        let recipe: Vec<&str> = indented.map(|line| line.trim().trim_start_matches('@')).collect();
        let description = comment.map_or_else(|| runs(recipe.first().unwrap_or(&"")), Into::into);
        (!only_restates(&found[1], &recipe.join("\n")))
            .then(|| (found[1].to_owned(), format!("{runner} {}", &found[1]), description))
    };
    lines.iter().enumerate().filter_map(candidate).collect()
}

fn runs(command: &str) -> String {
    if command.is_empty() { String::new() } else { format!("Runs `{}`", line(command, 100)) }
}

fn package_scripts(folder: &Path, source: &str) -> Vec<Candidate> {
    let by_lock = [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun"), ("bun.lockb", "bun")];
    let manager = by_lock
        .iter()
        .find(|(lock, _)| folder.ancestors().take(3).any(|above| above.join(lock).exists()))
        .map_or("npm", |(_, manager)| manager);
    let package: serde_json::Value = serde_json::from_str(source).unwrap_or_default();
    let Some(scripts) = package["scripts"].as_object() else { return Vec::new() };
    let is_hook = |name: &str| {
        ["pre", "post"]
            .iter()
            .filter_map(|when| name.strip_prefix(when))
            .any(|rest| scripts.contains_key(rest) || ["pare", "install", "pack", "publishOnly"].contains(&rest))
    };
    let own =
        scripts.iter().filter(|(name, body)| !is_hook(name) && !only_restates(name, body.as_str().unwrap_or_default()));
    own.filter_map(|(name, body)| Some((name.clone(), format!("{manager} run {name}"), runs(body.as_str()?)))).collect()
}

fn mise_tasks(source: &str) -> Vec<Candidate> {
    let file: toml::Table = source.parse().unwrap_or_default();
    let tasks = file.get("tasks").and_then(toml::Value::as_table).into_iter().flatten();
    let candidate = |(name, task): (&String, &toml::Value)| {
        let run = task.get("run").unwrap_or(task);
        let steps = run.as_array().map_or(std::slice::from_ref(run), Vec::as_slice);
        let recipe = steps.iter().filter_map(toml::Value::as_str).collect::<Vec<_>>().join("\n");
        let description =
            task.get("description").and_then(toml::Value::as_str).map_or_else(|| runs(&recipe), Into::into);
        (!only_restates(name, &recipe)).then(|| (name.clone(), format!("mise run {name}"), description))
    };
    tasks.filter_map(candidate).collect()
}

/// Commands that a README shows for the project's own scripts, described by their comment or the line before them.
fn readme_commands(folder: &Path, source: &str) -> Vec<Candidate> {
    let shown = regex!(
        r"^(?:\$ )?((?:(?:python3?|bash|sh|node|ruby|go run|uv run) +(?:\./)?|\./)([\w./-]+))[^#]*(?:# *(.*))?$"
    );
    let (mut found, mut said) = (Vec::new(), "");
    for text in source.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("```")) {
        match shown.captures(text).filter(|command| folder.join(&command[2]).exists()) {
            Some(command) => {
                let name = file_name(command[2].trim_end_matches('/')).split('.').next().unwrap_or_default().to_owned();
                let description = plain(command.get(3).map_or(said, |comment| comment.as_str()));
                found.push((name, command[1].to_owned(), line(description.trim_end_matches(':'), 160)));
            }
            None => said = text,
        }
    }
    found
}

pub fn candidates(path: &Path, shown: &str, source: &str) -> Vec<Candidate> {
    let folder = path.parent().unwrap_or(path);
    let found = match file_name(shown).to_lowercase().as_str() {
        "makefile" | "gnumakefile" => targets("make", source),
        "justfile" | ".justfile" => targets("just", source),
        "package.json" => package_scripts(folder, source),
        "mise.toml" | ".mise.toml" => mise_tasks(source),
        "readme.md" | "readme" | "contributing.md" => readme_commands(folder, source),
        _ => return script(shown, source).into_iter().collect(),
    };
    let enter = shown
        .rsplit_once('/')
        .and_then(|(folder, _)| shlex::try_quote(folder).ok())
        .map(|folder| format!("cd {folder} && "));
    found
        .into_iter()
        .map(|(name, command, description)| (name, format!("{}{command}", enter.as_deref().unwrap_or("")), description))
        .collect()
}

/// The name, and pairs of neighbouring words from the description. A single word of a description is too often
/// meant in another sense.
fn keywords(name: &str, description: &str) -> Vec<String> {
    let split = |text: &str| -> Vec<String> {
        let is_telling = |word: &&str| word.len() > 1 && !words::is_stop_word(word) && !FILLER.contains(word);
        text.to_lowercase().split(|c: char| !c.is_alphanumeric()).filter(is_telling).map(Into::into).collect()
    };
    let told = split(description.split('(').next().unwrap_or_default());
    let is_phrase =
        |pair: &&[String]| pair[0] != pair[1] && pair.iter().all(|word| word.len() > 2 && word.parse::<u64>().is_err());
    let mut keywords: Vec<String> = Vec::new();
    for phrase in
        [split(name).join(" ")].into_iter().chain(told.windows(2).filter(is_phrase).map(|pair| pair.join(" ")))
    {
        let says_something = !words::term_set(&phrase).into_iter().all(words::is_everyday);
        if says_something && keywords.len() < MAX_KEYWORDS && !keywords.contains(&phrase) {
            keywords.push(phrase);
        }
    }
    keywords
}

pub fn tool((name, command, description): Candidate, location: &str, project: Option<&str>) -> Tool {
    let keywords = keywords(&name, if description.starts_with("Runs `") { "" } else { &description });
    let key = head(&name, 60).replace(|c: char| !c.is_alphanumeric() && !"-_.:".contains(c), "-");
    let description = if description.is_empty() { format!("{name}, from {location}") } else { description };
    Tool {
        key,
        name,
        location: Some(location.into()),
        command,
        description,
        keywords,
        keywords_guessed: true,
        project: project.map(Into::into),
        ..Tool::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_give_candidates_that_their_authors_would_recognise() {
        for (path, source, expected) in [
            (
                "bin/seed.sh",
                "#!/bin/sh\nset -e\n# Copyright us\n#\n# Seeds the\n# database. Slow.\nx",
                "./bin/seed.sh: Seeds the database.",
            ),
            (
                "report.py",
                "import argparse\np = ArgumentParser(description=\"Weekly sales report\")",
                "python3 ./report.py: Weekly sales report",
            ),
            ("mise-tasks/lint/go", "#!/bin/sh\n#MISE description=\"Lint\"", "mise run lint:go: Lint"),
            (
                "sync",
                "#!/usr/bin/env python3\n\"\"\"\nSync the mirrors.\n\"\"\"\nimport os",
                "./sync: Sync the mirrors.",
            ),
            ("src/lib.rs", "#![no_std]\n// A library for everything", ""),
            (
                "Makefile",
                "CC := cc\n# Build the site\n.PHONY: site\nsite: a\n\thugo\ntest:\n\tgo test ./...\nlint: ## Check style\n\t./bin/style\n%.o: %.c",
                "make site: Build the site; make lint: Check style",
            ),
            ("justfile", "x := 'a'\ndeploy env='dev':\n  ./up {{env}}", "just deploy: Runs `./up {{env}}`"),
            (
                "web/package.json",
                r#"{"scripts": {"db": "node db.js", "predb": "x", "dev": "vite", "types": "tsc --noEmit"}}"#,
                "cd web && npm run db: Runs `node db.js`",
            ),
            (
                "mise.toml",
                "[tasks.fmt]\nrun = 'gofmt -w .'\n[tasks.demo]\ndescription = 'Start it'",
                "mise run demo: Start it",
            ),
        ] {
            let found = candidates(&Path::new("/nowhere").join(path), path, source);
            let listed: Vec<String> =
                found.iter().map(|(_, command, description)| format!("{command}: {description}")).collect();
            assert_eq!(listed.join("; "), expected, "{path}");
        }
    }
}
