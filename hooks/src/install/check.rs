//! What `doctor` says about the set-up.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use backstory_schemas::status::Problem;

use super::json::{Document, Syntax};
use super::{Agent, Options, Setup, codex, file};

impl Setup {
    /// Whether `init` has been run for `agent`, whatever has happened to its files since.
    pub fn is_set_up(&self, agent: Agent) -> bool {
        let recorded = super::Receipt::read(&self.home).unwrap_or_default().files;
        agent.files(self).iter().any(|(path, _)| recorded.contains_key(path))
    }

    /// Whether Claude Code has our plugin enabled, which stands in for `init`.
    pub fn has_claude_plugin(&self) -> bool {
        let text = file::read(&Agent::Claude.folder(self).join("settings.json")).ok().flatten().unwrap_or_default();
        Document::parse(&text, Syntax::Plain)
            .is_ok_and(|settings| settings.get(&["enabledPlugins", "backstory@backstory"]) == true)
    }

    /// Where `agent` is not set up as `init` would do it. Without an agent, the check is of the start at login.
    pub fn check(&self, agent: Option<Agent>) -> Vec<Problem> {
        let init =
            agent.map_or("backstory init --service".into(), |agent| format!("backstory init --agent {}", agent.name()));
        let hook = self.hook();
        if !Path::new(&hook).metadata().is_ok_and(|file| file.permissions().mode() & 0o111 != 0) {
            return vec![Problem::new(format!("{hook} is missing or cannot be run"), "install backstory again")];
        }
        let changes = match self.plan_install(&Options {
            agents: Vec::from_iter(agent),
            thinking: false,
            service: agent.is_none(),
        }) {
            Ok(plan) => plan.changes,
            Err(error) => return vec![Problem::new(format!("{error:#}"), format!("mend that, then run `{init}`"))],
        };
        let outdated = changes.iter().map(|change| {
            let what = format!("{} is not as init would leave it", change.path.display());
            Problem::new(what, format!("run `{init}` to {}", change.steps.join(" and ")))
        });
        outdated.collect()
    }

    /// What keeps hooks that are registered from running. That is for the user to change, not for `init`.
    pub fn obstacle(&self, agent: Agent) -> Option<Problem> {
        let folder = agent.folder(self);
        let text = |name| file::read(&folder.join(name)).ok().flatten().unwrap_or_default();
        let json = |name| Document::parse(&text(name), Syntax::Comments).ok();
        let switched_off = |path: &[&str], off: bool| {
            let settings = json("settings.json")?;
            let what = format!("{} is {off}, so {} runs no hooks", path.join("."), agent.title());
            let mend = format!("remove it from {}", folder.join("settings.json").display());
            (settings.get(path) == off).then(|| Problem::new(what, mend))
        };
        match agent {
            Agent::Claude | Agent::Copilot => switched_off(&["disableAllHooks"], true),
            Agent::Gemini => switched_off(&["hooksConfig", "enabled"], false),
            Agent::Codex if !codex::trusts_hooks(&text("config.toml"), &json("hooks.json")?) => Some(Problem::new(
                "Codex skips hooks until you trust them",
                "start codex, and trust backstory's hooks when it asks or under /hooks",
            )),
            Agent::Codex | Agent::Cursor | Agent::OpenCode => None,
        }
    }
}
