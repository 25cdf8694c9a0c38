use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use super::*;

const SETTINGS: &str = ".claude/settings.json";

struct Machine {
    setup: Setup,
    folder: tempfile::TempDir,
}

impl Machine {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (user, state) = (folder.path().join("home"), folder.path().join("state"));
        fs::create_dir(&user).unwrap();
        let home = Home { user, config_file: state.join("config.toml"), state };
        let setup = Setup {
            home,
            binary: String::new(),
            places: BTreeMap::new(),
            network: [("HF_HUB_OFFLINE", "1".into())].into(),
            search_path: Vec::new(),
            manager: Manager::Systemd,
        };
        let mut machine = Self { setup, folder };
        machine.install_binaries("bin");
        machine
    }

    fn install_binaries(&mut self, name: &str) {
        let folder = self.folder.path().join(name);
        fs::create_dir(&folder).unwrap();
        self.setup.binary = folder.join("backstory").to_str().unwrap().into();
        fs::write(self.setup.hook(), "").unwrap();
        fs::set_permissions(self.setup.hook(), fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn path(&self, name: &str) -> PathBuf {
        self.setup.home.user.join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// Returns how many files changed.
    fn init(&self) -> Result<usize> {
        let plan = self.setup.plan_install(&Options { agents: Agent::ALL.into(), thinking: true, service: true })?;
        let changes = plan.changes.len();
        self.setup.apply(plan).map(|()| changes)
    }

    fn uninstall(&self) {
        self.setup.apply(self.setup.plan_uninstall(Agent::ALL, true).unwrap()).unwrap();
    }
}

#[test]
fn an_empty_home_is_left_empty() {
    let machine = Machine::new();
    assert_eq!((machine.init().unwrap(), machine.init().unwrap()), (18, 0));
    assert_eq!(machine.setup.detect(), Agent::ALL);
    assert_eq!(machine.read(SETTINGS), format!("{:#}\n", machine.json(SETTINGS)));
    assert_eq!(
        machine.json(".claude.json")["mcpServers"]["backstory"],
        json!({"command": machine.setup.binary, "args": ["mcp"]})
    );
    assert!(machine.read(".config/opencode/plugins/backstory.ts").contains(&machine.setup.hook()));
    assert!(machine.read(".config/systemd/user/backstory.service").contains("Environment=\"HF_HUB_OFFLINE=1\""));
    assert!(machine.read(".codex/config.toml").contains("HTTPS_PROXY"));
    machine.uninstall();
    assert_eq!(fs::read_dir(machine.path("")).unwrap().count(), 0);
}

#[test]
fn uninstall_restores_every_byte() {
    let theirs =
        json!({"z": 1.0, "hooks": {"PreToolUse": [{"hooks": [{"command": "lint"}]}], "SessionEnd": []}, "a": "é"});
    let pretty = format!("{theirs:#}\n");
    let toml = "# mine\nmodel = 'x' # why\n\n[mcp_servers.other]\ncommand = 'o'\n\n[tui]\na = 1\n";
    for (name, text) in [
        (SETTINGS, pretty.clone()),
        (SETTINGS, theirs.to_string()),
        (SETTINGS, format!("\u{feff}{}", pretty.replace('\n', "\r\n").replace("  ", "\t"))),
        (SETTINGS, r#"{ "hooks": {}, "showThinkingSummaries": true, "cut": "\ud83d", "big": 1e400 }"#.into()),
        (SETTINGS, "{}".into()),
        (SETTINGS, "\n".into()),
        (".claude.json", "{\n    \"mcpServers\": {},\n    \"projects\": {}\n}".into()),
        (".claude.json", r#"{"mcpServers": {"backstory": {"command": "another-program"}}}"#.into()),
        (".cursor/hooks.json", r#"{"version": 1, "hooks": {"preToolUse": [{"command": "lint"}]}}"#.into()),
        (".cursor/hooks.json", "{}".into()),
        (".copilot/mcp-config.json", r#"{"mcpServers": {"other": {"command": "o"}}}"#.into()),
        (".gemini/settings.json", "{\n  // mine\n  \"theme\": \"dark\" // why\n}\n".into()),
        (".config/opencode/opencode.jsonc", "{\n  \"mcp\": {\n    \"other\": {},\n  },\n}\n".into()),
        (".config/opencode/opencode.json", "{\n  // nothing yet\n}\n".into()),
        (".codex/config.toml", toml.into()),
        (".codex/config.toml", format!("\u{feff}{}", toml.trim().replace('\n', "\r\n"))),
        (".codex/config.toml", toml.replacen('\n', "\r\n", 2)),
        (".codex/config.toml", "# only a comment\n".into()),
        (".codex/config.toml", "[mcp_servers]\n".into()),
        (".codex/config.toml", "mcp_servers.other.command = 'o'\n".into()),
    ] {
        let machine = Machine::new();
        machine.write(name, &text);
        machine.init().unwrap();
        let installed = machine.read(name);
        assert!(installed.contains("backstory"), "{installed}");
        let is_crlf = |text: &str| text.contains('\r') && !text.replace("\r\n", "").contains('\n');
        assert_eq!(is_crlf(&installed), is_crlf(&text), "{installed:?}");
        assert_eq!(machine.init().unwrap(), 0, "{installed}");
        machine.uninstall();
        assert_eq!(machine.read(name), text, "{installed}");
    }
}

#[test]
fn what_the_user_changes_after_init_stays() {
    let machine = Machine::new();
    machine.init().unwrap();
    let mut settings = machine.json(SETTINGS);
    settings["showThinkingSummaries"] = false.into();
    settings["hooks"]["PreToolUse"][0]["hooks"].as_array_mut().unwrap().push(json!({"command": "lint"}));
    settings["hooks"]["SessionEnd"][0]["hooks"][0]["command"] = "nice backstory-hook".into();
    machine.write(SETTINGS, &format!("{settings:#}"));
    assert_eq!(machine.init().unwrap(), 0);
    machine.uninstall();
    let hooks =
        json!({"PreToolUse": [{"hooks": [{"command": "lint"}]}], "SessionEnd": settings["hooks"]["SessionEnd"]});
    assert_eq!(machine.read(SETTINGS), format!("{:#}", json!({"hooks": hooks, "showThinkingSummaries": false})));
}

#[test]
fn a_file_that_cannot_be_parsed_stops_everything() {
    for (name, text, cause) in [
        (SETTINGS, "{\n\"a\": 1,\n}", "line 2"),
        (SETTINGS, "{} // a comment", "not valid JSON"),
        (SETTINGS, "[]", "not a JSON object"),
        (SETTINGS, r#"{"hooks": []}"#, "`hooks` is a list"),
        (SETTINGS, r#"{"hooks": {"PreToolUse": "lint"}}"#, "`hooks.PreToolUse` must be a list"),
        (".gemini/settings.json", r#"{"mcpServers": 3}"#, "`mcpServers` must be an object"),
        (".codex/config.toml", "model =", "not valid TOML"),
        (".config/opencode/plugins/backstory.ts", "// mine", "init did not write it"),
    ] {
        let machine = Machine::new();
        machine.write(name, text);
        let error = format!("{:#}", machine.init().unwrap_err());
        assert!(error.contains(name) && error.contains(cause), "{error}");
        assert_eq!(machine.read(name), text);
        assert!(!machine.path(".claude.json").exists());
    }
}

#[test]
fn links_and_modes_are_kept() {
    let machine = Machine::new();
    machine.write("dotfiles/claude.json", "{}");
    let real = machine.path("dotfiles/claude.json");
    symlink("dotfiles/claude.json", machine.path(".claude.json")).unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o440)).unwrap();
    assert!(format!("{:#}", machine.init().unwrap_err()).contains("read-only"));
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    machine.init().unwrap();
    assert!(machine.path(".claude.json").is_symlink() && machine.read("dotfiles/claude.json").contains("backstory"));
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_moved_binary_is_noticed_and_followed() {
    let mut machine = Machine::new();
    machine.init().unwrap();
    assert_eq!(machine.setup.check(Some(Agent::Claude)), []);
    machine.install_binaries("it's 100% <$new>");
    assert_eq!(machine.setup.check(Some(Agent::Claude)).len(), 2);
    assert_eq!(machine.init().unwrap(), 12);
    let groups = &machine.json(SETTINGS)["hooks"]["PreToolUse"];
    assert_eq!(groups.as_array().unwrap().len(), 1);
    assert_eq!(shlex::split(groups[0]["hooks"][0]["command"].as_str().unwrap()).unwrap(), [machine.setup.hook()]);
    assert!(Manager::Systemd.definition(&machine.setup).contains("/it's 100%% <$$new>/backstory\"\n"));
    assert!(Manager::Launchd.definition(&machine.setup).contains("/it's 100% &lt;$new&gt;/backstory</string>"));
}

#[test]
fn every_folder_that_was_set_up_is_undone() {
    let mut machine = Machine::new();
    for folder in ["work", "private"] {
        machine.setup.places.insert("CLAUDE_CONFIG_DIR", machine.path(folder));
        machine.init().unwrap();
        assert!(machine.read(&format!("{folder}/.claude.json")).contains("backstory"));
    }
    machine.setup.places.clear();
    machine.uninstall();
    assert_eq!(fs::read_dir(machine.path("")).unwrap().count(), 0);
}

#[test]
fn without_the_receipt_only_what_is_plainly_ours_goes() {
    let machine = Machine::new();
    machine.init().unwrap();
    fs::remove_dir_all(&machine.setup.home.state).unwrap();
    machine.uninstall();
    assert_eq!(machine.json(SETTINGS), json!({"showThinkingSummaries": true}));
}

#[test]
fn hooks_that_the_agent_would_skip_are_a_problem() {
    let machine = Machine::new();
    machine.write(SETTINGS, r#"{"disableAllHooks": true}"#);
    machine.init().unwrap();
    assert!(machine.setup.obstacle(Agent::Claude).unwrap().what.contains("disableAllHooks"));
    for event in
        ["session_start", "subagent_start", "user_prompt_submit", "pre_tool_use", "post_tool_use", "session_end"]
    {
        assert!(machine.setup.obstacle(Agent::Codex).unwrap().what.contains("trust"));
        let trusted = format!("[hooks.state.'/me/.codex/hooks.json:{event}:0:0']\ntrusted_hash = 'x'\n");
        machine.write(".codex/config.toml", &(machine.read(".codex/config.toml") + &trusted));
    }
    assert_eq!(machine.setup.obstacle(Agent::Codex), None);
}
