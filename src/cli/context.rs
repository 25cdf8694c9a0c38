//! What every command needs: the service, and the rules for printing and for asking.

use std::io::{IsTerminal, Write};

use anyhow::{Context as _, Result, bail, ensure};
use backstory_hooks::Client;
use serde::Serialize;

use crate::render::Reader;

/// Agents set these for the commands that they run.
const AGENT_VARIABLES: &[(&str, &str)] = &[
    ("CLAUDE_CODE_CHILD_SESSION", "claude"),
    ("CODEX_THREAD_ID", "codex"),
    ("CODEX_SANDBOX", "codex"),
    ("OPENCODE", "opencode"),
    ("GEMINI_CLI", "gemini"),
    ("COPILOT_CLI", "copilot"),
    ("CURSOR_AGENT", "cursor"),
];

/// The agent whose shell has these variables set.
fn agent_of_shell(is_set: impl Fn(&str) -> bool, has_terminal: bool) -> Option<&'static str> {
    let named = AGENT_VARIABLES.iter().find(|(name, _)| is_set(name)).map(|(_, agent)| *agent);
    // Older releases of Claude Code set only this one, which its editor extensions set in the user's terminal too.
    named.or((is_set("CLAUDECODE") && !has_terminal).then_some("claude"))
}

pub enum Outcome {
    Done,
    Nothing,
}

pub struct Context {
    pub client: Client,
    pub json: bool,
}

impl Context {
    pub fn new(json: bool) -> Result<Self> {
        Ok(Self { client: Client::new()?, json })
    }

    pub fn cwd(&self) -> Result<String> {
        Ok(std::env::current_dir()
            .context("the current directory is gone: change to another")?
            .to_string_lossy()
            .into())
    }

    pub fn reader<'a>(&self, cwd: &'a str) -> Reader<'a> {
        Reader { cwd, can_resume: self.agent().is_none(), has_one_project: false, dashes: "--" }
    }

    /// The agent whose shell this runs in.
    pub fn agent(&self) -> Option<&'static str> {
        let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        agent_of_shell(is_set, std::io::stdin().is_terminal())
    }

    /// Refuses what only the user may do.
    pub fn ensure_user(&self, what: &str) -> Result<()> {
        ensure!(self.agent().is_none(), "only the user can {what}: ask them to run this in their own terminal");
        Ok(())
    }

    /// Prints `value` as JSON, or the text that `render` makes of it. Styles are dropped unless a terminal reads them.
    pub fn report<T: Serialize>(&self, value: &T, render: impl FnOnce(&T) -> String) -> Result<Outcome> {
        if self.json {
            let json = serde_json::to_string(value)?;
            // JSON escapes only the lowest control characters, and a terminal acts on others too.
            let escape = |c: char| format!("\\u{:04x}", c as u32);
            let acts = |c: char| ('\u{7f}'..='\u{9f}').contains(&c);
            let json = if json.contains(acts) {
                json.chars().map(|c| if acts(c) { escape(c) } else { c.into() }).collect()
            } else {
                json
            };
            std::io::stdout().write_all((json + "\n").as_bytes())?;
            return Ok(Outcome::Done);
        }
        let text = render(value);
        let text = match self.agent() {
            Some(_) if !std::io::stdout().is_terminal() => crate::render::marked(&text) + "\n",
            _ => format!("{}\n", text.trim_end()),
        };
        anstream::stdout().write_all(text.as_bytes())?;
        Ok(Outcome::Done)
    }

    /// Like [`Self::report`], but an empty list is [`Outcome::Nothing`], and `if_empty` goes to standard error.
    pub fn report_list<T: Serialize>(
        &self,
        list: &[T],
        if_empty: &str,
        render: impl FnOnce(&[T]) -> String,
    ) -> Result<Outcome> {
        if list.is_empty() {
            return self.nothing(if_empty);
        }
        self.report(&list, |list| render(list))
    }

    pub fn nothing(&self, why: &str) -> Result<Outcome> {
        if self.json {
            writeln!(std::io::stdout(), "[]")?;
        } else {
            writeln!(std::io::stderr(), "{}", backstory_schemas::text::inert(why))?;
        }
        Ok(Outcome::Nothing)
    }

    /// Shows `plan` on standard error, and goes on only if the user agrees or has passed `--yes`.
    pub fn confirm(&self, plan: &str, question: &str, yes: bool) -> Result<()> {
        let mut stderr = anstream::stderr();
        writeln!(stderr, "{}", plan.trim_end())?;
        if yes {
            return Ok(());
        }
        ensure!(
            std::io::stdin().is_terminal(),
            "nothing was changed: there is no terminal to ask on, so pass --yes to go on"
        );
        write!(stderr, "{question} [y/N] ")?;
        let mut answer = String::new();
        std::io::stdin().read_line(&mut answer)?;
        if !["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
            bail!("nothing was changed");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_editors_terminal_is_the_users_own() {
        for (variables, has_terminal, agent) in [
            (&["CLAUDECODE"][..], true, None),
            (&["CLAUDECODE"], false, Some("claude")),
            (&["CLAUDECODE", "CLAUDE_CODE_CHILD_SESSION"], true, Some("claude")),
            (&["CLAUDECODE", "CURSOR_AGENT"], true, Some("cursor")),
            (&[], false, None),
        ] {
            assert_eq!(super::agent_of_shell(|name| variables.contains(&name), has_terminal), agent, "{variables:?}");
        }
    }
}
