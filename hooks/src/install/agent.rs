//! Where each agent keeps its settings, and what backstory puts in them.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::json::Syntax;
use super::settings::{Hooks, Layout, Server};
use super::{Draft, Setup, codex, skill};

const PLUGIN: &str = include_str!("../../opencode/backstory.ts");
const PLUGINS_HOOK: &str = r#"const HOOK: string = "backstory-hook";"#;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Agent {
    Claude,
    Codex,
    Copilot,
    Cursor,
    Gemini,
    OpenCode,
}

impl Agent {
    pub const ALL: &[Self] = &[Self::Claude, Self::Codex, Self::Copilot, Self::Cursor, Self::Gemini, Self::OpenCode];

    /// The name in settings and filters, which is also that of a program of its own.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Copilot => "copilot",
            Self::Cursor => "cursor",
            Self::Gemini => "gemini",
            Self::OpenCode => "opencode",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex CLI",
            Self::Copilot => "GitHub Copilot CLI",
            Self::Cursor => "Cursor",
            Self::Gemini => "Gemini CLI",
            Self::OpenCode => "OpenCode",
        }
    }

    pub(super) fn folder(self, setup: &Setup) -> PathBuf {
        let home = &setup.home.user;
        match self {
            Self::Claude => setup.place("CLAUDE_CONFIG_DIR", ".claude"),
            Self::Codex => setup.place("CODEX_HOME", ".codex"),
            Self::Copilot => setup.place("COPILOT_HOME", ".copilot"),
            Self::Cursor => home.join(".cursor"),
            Self::Gemini => setup.places.get("GEMINI_CLI_HOME").unwrap_or(home).join(".gemini"),
            Self::OpenCode => setup.place("XDG_CONFIG_HOME", ".config").join("opencode"),
        }
    }

    pub(super) fn is_installed(self, setup: &Setup) -> bool {
        self.folder(setup).is_dir()
            || (self == Self::OpenCode && setup.place("XDG_DATA_HOME", ".local/share").join("opencode").is_dir())
            // Other programs are called `copilot` too.
            || (self != Self::Copilot && setup.search_path.iter().any(|folder| folder.join(self.name()).is_file()))
    }

    pub(super) fn files(self, setup: &Setup) -> Vec<(PathBuf, Role)> {
        let mut files = self.settings_files(setup);
        files.push((skill::path(self, &self.folder(setup)), Role::Skill(self)));
        files
    }

    fn settings_files(self, setup: &Setup) -> Vec<(PathBuf, Role)> {
        let folder = self.folder(setup);
        let files = match self {
            Self::Claude => {
                let servers = setup.places.get("CLAUDE_CONFIG_DIR").unwrap_or(&setup.home.user).join(".claude.json");
                return vec![(folder.join("settings.json"), Role::ClaudeSettings), (servers, Role::ClaudeServers)];
            }
            Self::Codex => vec![("hooks.json", Role::CodexHooks), ("config.toml", Role::CodexConfig)],
            Self::Copilot => {
                vec![("hooks/backstory.json", Role::CopilotHooks), ("mcp-config.json", Role::CopilotServers)]
            }
            Self::Cursor => vec![("hooks.json", Role::CursorHooks), ("mcp.json", Role::CursorServers)],
            Self::Gemini => vec![("settings.json", Role::GeminiSettings)],
            Self::OpenCode => {
                let config = if folder.join("opencode.jsonc").exists() { "opencode.jsonc" } else { "opencode.json" };
                vec![("plugins/backstory.ts", Role::OpenCodePlugin), (config, Role::OpenCodeConfig)]
            }
        };
        files.into_iter().map(|(name, role)| (folder.join(name), role)).collect()
    }
}

impl Setup {
    /// The folder that `variable` names, or else `usual` in the user's home.
    pub(super) fn place(&self, variable: &str, usual: impl AsRef<Path>) -> PathBuf {
        self.places.get(variable).cloned().unwrap_or_else(|| self.home.user.join(usual))
    }
}

/// What a file is for. These names stand in receipts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Role {
    ClaudeSettings,
    ClaudeServers,
    CodexHooks,
    CodexConfig,
    CopilotHooks,
    CopilotServers,
    CursorHooks,
    CursorServers,
    GeminiSettings,
    OpenCodePlugin,
    OpenCodeConfig,
    Skill(Agent),
    Service,
}

impl Role {
    pub fn agent(self) -> Option<Agent> {
        match self {
            Self::ClaudeSettings | Self::ClaudeServers => Some(Agent::Claude),
            Self::CodexHooks | Self::CodexConfig => Some(Agent::Codex),
            Self::CopilotHooks | Self::CopilotServers => Some(Agent::Copilot),
            Self::CursorHooks | Self::CursorServers => Some(Agent::Cursor),
            Self::GeminiSettings => Some(Agent::Gemini),
            Self::OpenCodePlugin | Self::OpenCodeConfig => Some(Agent::OpenCode),
            Self::Skill(agent) => Some(agent),
            Self::Service => None,
        }
    }

    /// None for a file that is not JSON.
    fn layout(self) -> Option<Layout> {
        let server = Some(Server {
            table: "mcpServers",
            program: &["command"],
            entry: |binary| json!({"command": binary, "args": ["mcp"]}),
        });
        let plain = Layout { syntax: Syntax::Plain, hooks: None, server: None, switch: None };
        Some(match self {
            Self::ClaudeSettings => {
                let events = &[
                    "SessionStart",
                    "SubagentStart",
                    "UserPromptSubmit",
                    "PreToolUse",
                    "PostToolUse",
                    "PostToolUseFailure",
                    "SessionEnd",
                ];
                Layout {
                    hooks: Some(Hooks { events, arguments: "", timeout: 5, grouped: true }),
                    switch: Some("showThinkingSummaries"),
                    ..plain
                }
            }
            Self::ClaudeServers => Layout { server, ..plain },
            Self::CodexHooks => {
                let events =
                    &["SessionStart", "SubagentStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "SessionEnd"];
                Layout {
                    hooks: Some(Hooks { events, arguments: " --agent codex", timeout: 3, grouped: true }),
                    ..plain
                }
            }
            Self::CopilotHooks => {
                let events = &[
                    "SessionStart",
                    "UserPromptSubmit",
                    "PreToolUse",
                    "PostToolUse",
                    "PostToolUseFailure",
                    "SessionEnd",
                ];
                // Copilot CLI denies a call whose hook fails, as one does whose program has been removed.
                let arguments = " --agent copilot || true";
                Layout { hooks: Some(Hooks { events, arguments, timeout: 5, grouped: false }), ..plain }
            }
            Self::CopilotServers => {
                let entry = |binary: &str| json!({"type": "local", "command": binary, "args": ["mcp"], "tools": ["*"]});
                Layout { server: server.map(|server| Server { entry, ..server }), ..plain }
            }
            Self::CursorHooks => {
                // At a prompt, Cursor takes no context from a hook.
                let events = &["sessionStart", "preToolUse", "postToolUse", "sessionEnd"];
                let hooks = Some(Hooks { events, arguments: " --agent cursor", timeout: 5, grouped: false });
                Layout { syntax: Syntax::Comments, hooks, ..plain }
            }
            Self::CursorServers => Layout { syntax: Syntax::Comments, server, ..plain },
            Self::GeminiSettings => {
                let events = &["SessionStart", "BeforeAgent", "BeforeTool", "AfterTool", "SessionEnd"];
                let hooks = Some(Hooks { events, arguments: " --agent gemini", timeout: 5000, grouped: true });
                Layout { syntax: Syntax::Comments, hooks, server, ..plain }
            }
            Self::OpenCodeConfig => {
                let entry = |binary: &str| json!({"type": "local", "command": [binary, "mcp"]});
                let server = Some(Server { table: "mcp", program: &["command", "0"], entry });
                Layout { syntax: Syntax::CommentsAndTrailingCommas, server, ..plain }
            }
            Self::CodexConfig | Self::OpenCodePlugin | Self::Skill(_) | Self::Service => return None,
        })
    }

    pub(super) fn add(self, setup: &Setup, thinking: bool, draft: &mut Draft) -> Result<()> {
        match (self.layout(), self) {
            (Some(layout), _) => Layout { switch: layout.switch.filter(|_| thinking), ..layout }.add(setup, draft)?,
            (None, Self::CodexConfig) => codex::add_server(&setup.binary, draft)?,
            (None, Self::OpenCodePlugin) => {
                let hook = PLUGINS_HOOK.replace(r#""backstory-hook""#, &json!(setup.hook()).to_string());
                draft.write_whole(PLUGIN.replace(PLUGINS_HOOK, &hook), "write the plugin")?;
            }
            (None, Self::Skill(agent)) => draft.write_whole(skill::text(agent), "add the review's command")?,
            (None, _) => draft.write_whole(setup.manager.definition(setup), "start the service at login")?,
        }
        Ok(())
    }

    pub(super) fn remove(self, draft: &mut Draft) -> Result<()> {
        match (self.layout(), self) {
            (Some(layout), _) => layout.remove(draft)?,
            (None, Self::CodexConfig) => codex::remove_server(draft)?,
            (None, _) if draft.is_signed() => (draft.text, draft.steps) = (None, vec!["delete the file".into()]),
            (None, _) => {}
        }
        Ok(())
    }
}
