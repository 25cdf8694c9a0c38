//! Codex CLI: `<home>/sessions/YYYY/MM/DD/rollout-*.jsonl`, one file for each thread.
//!
//! A rollout tells the conversation twice: as the model saw it (`response_item`) and as the user did (`event_msg`).
//! The first is kept, and of the second only what the first lacks.

mod files;
pub mod patch;
mod rollout;
mod rows;
#[cfg(test)]
mod tests;
mod titles;

use std::path::{Path, PathBuf};

use anyhow::Result;
use backstory_schemas::event::{Body, Detail, Effect};
use backstory_schemas::hash;
use backstory_schemas::record::Origin;
use backstory_schemas::text::file_name;
use serde_json::Value;

use super::{Environment, Parsed, Source, items, string};
use crate::capture::Intake;
use crate::shell;

pub struct Codex;

impl Source for Codex {
    fn agent(&self) -> &'static str {
        "codex"
    }

    fn roots(&self, home: &Path, variable: Environment) -> Vec<PathBuf> {
        let home = variable("CODEX_HOME").unwrap_or_else(|| home.join(".codex"));
        vec![home.join("sessions"), home.join("archived_sessions"), home.join(titles::FILE)]
    }

    fn root_of(&self, transcript: &Path) -> Option<PathBuf> {
        transcript.ancestors().nth(4).filter(|root| root.is_absolute() && root.ends_with("sessions")).map(Into::into)
    }

    fn is_transcript(&self, path: &Path) -> bool {
        files::stem(path).is_some()
    }

    fn revision(&self) -> u32 {
        1
    }

    /// `codex migrate-rollouts` does.
    fn respells_rows(&self) -> bool {
        true
    }

    /// A fork that copies its history copies the original's header too, after its own.
    fn first_row(&self, path: &Path) -> Option<u64> {
        let header = files::rows(path).take_while(|row| row["type"] == "session_meta").last()?;
        Some(hash([rollout::family(&header["payload"])]))
    }

    fn read(&self, path: &Path, intake: &mut Intake) -> Result<bool> {
        match path {
            _ if path.ends_with(titles::FILE) => titles::read(path, intake),
            _ if files::is_packed(path) => intake.read_packed(&rollout::keep, path),
            _ => intake.read_lines(&rollout::keep, path),
        }
    }

    fn keep(&self, record: &str, intake: &mut Intake) -> Result<()> {
        rollout::keep(record, intake)
    }

    fn parse(&self, origin: &Origin, row: &str) -> Result<Parsed> {
        Ok(rows::parse(origin, &serde_json::from_str(row)?))
    }

    /// Hooks call every shell tool `Bash`, and give a patch as `command`.
    fn effects(&self, tool: &str, input: &Value) -> Vec<Effect> {
        let field =
            |names: &[&str]| names.iter().map(|name| &input[name]).find(|value| !value.is_null()).unwrap_or(input);
        match tool {
            "apply_patch" if input["changes"].is_object() => patch::applied(&input["changes"]),
            "apply_patch" => patch::edits(string(field(&["input", "command"]))),
            "Bash" | "exec_command" | "shell" | "shell_command" | "local_shell" | "container.exec" => {
                run(script(field(&["cmd", "command"])), string(&input["workdir"]))
            }
            "view_image" => vec![Effect::Read { path: string(&input["path"]).into() }],
            "request_user_input" => vec![Effect::Ask],
            _ => Vec::new(),
        }
    }

    fn detail(&self, row: &Value, body: &Body) -> Detail {
        Detail { applied: patch::deletions(row, body), ..Detail::default() }
    }

    fn resume(&self, session: &str) -> Vec<String> {
        ["codex", "resume", session].map(Into::into).into()
    }
}

/// A command is a line, or a list of words such as `["bash", "-lc", line]`.
fn script(command: &Value) -> String {
    match items(command) {
        [] => string(command).into(),
        [_, flag, line] if flag == "-lc" || flag == "-c" => string(line).into(),
        words => words.iter().map(string).collect::<Vec<_>>().join(" "),
    }
}

/// Codex has no tool that reads a file, and older versions patch through the shell as well.
fn run(command: String, workdir: &str) -> Vec<Effect> {
    let (mut effects, mut folder) = (Vec::new(), PathBuf::from(workdir));
    for words in shell::commands(&command) {
        let last = &words[words.len() - 1];
        let is_file = words.len() > 1 && file_name(last).contains('.') && !last.contains(['*', '$', '~', ' ', '\\']);
        let found = match words[0].as_str() {
            "cd" => {
                folder.push(last);
                continue;
            }
            "apply_patch" => patch::edits(command.find(patch::OPENING).map_or("", |start| &command[start..])),
            "cat" | "head" | "nl" | "tail" if is_file => vec![Effect::Read { path: last.clone() }],
            "sed" if is_file && words.len() == 4 && words[1] == "-n" => vec![Effect::Read { path: last.clone() }],
            _ => continue,
        };
        for mut effect in found {
            if let Effect::Read { path } | Effect::Edit { path, .. } = &mut effect {
                *path = folder.join(&path).to_string_lossy().into();
            }
            // Each `apply_patch` of the line finds all of its patches.
            if !effects.contains(&effect) {
                effects.push(effect);
            }
        }
    }
    effects.insert(0, Effect::Run { command });
    effects
}
