//! `init`, `doctor` and `uninstall`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox};

fn settings(sandbox: &Sandbox) -> PathBuf {
    sandbox.home.join(".claude/settings.json")
}

fn read_settings(sandbox: &Sandbox) -> Value {
    serde_json::from_slice(&fs::read(settings(sandbox)).unwrap()).unwrap()
}

/// With only the sandbox's own programs on the path, so that no real agent is found and no real service manager run.
fn run(sandbox: &Sandbox, arguments: &[&str]) -> Ran {
    Sandbox::feed(sandbox.backstory(arguments).env("PATH", sandbox.root.join("bin")), "")
}

fn verdicts(sandbox: &Sandbox, name: &str) -> (i32, String) {
    let ran = run(sandbox, &["doctor", "--json"]);
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    let checks = report["checks"].as_array().unwrap().iter().filter(|check| check["name"] == name);
    (ran.status, checks.map(|check| format!("{} {}", check["verdict"], check["mend"])).collect())
}

#[test]
fn init_shows_the_users_history_and_uninstall_keeps_it() {
    let sandbox = Sandbox::new();
    let original = "{\n\t\"model\": \"opus\"\n}";
    sandbox.write(settings(&sandbox), original);
    sandbox.write(sandbox.home.join(".codex/config.toml"), "");
    sandbox.save(&sandbox.session(1).retry_task());
    let mut session = String::new();
    for command in ["init", "uninstall"] {
        let ran = run(&sandbox, &[command, "--yes"]);
        session += &format!("$ backstory {command} --yes\n{}{}\n", ran.stderr, ran.stdout);
    }
    insta::assert_snapshot!(sandbox.stable(&session));
    assert_eq!(fs::read_to_string(settings(&sandbox)).unwrap(), original);
    assert_eq!(sandbox.run(&["service", "status"]).status, 1);
    assert_eq!(sandbox.column(&["tasks"], "agent"), ["claude"]);
}

#[test]
fn nothing_changes_without_consent_or_with_a_broken_file() {
    let sandbox = Sandbox::new();
    let unasked = run(&sandbox, &["init"]);
    assert!(unasked.status == 2 && unasked.stderr.contains("--yes"), "{}", unasked.stderr);
    assert!(!settings(&sandbox).exists() && !sandbox.state.exists());

    sandbox.write(settings(&sandbox), "{\"model\": }");
    let refused = run(&sandbox, &["init", "--yes"]);
    assert!(refused.status == 2 && refused.stderr.contains("settings.json") && refused.stderr.contains("line 1"));
    assert!(!sandbox.home.join(".claude/.claude.json").exists());
}

#[test]
fn one_agent_can_be_set_up_and_undone_alone() {
    let sandbox = Sandbox::new();
    let gemini = sandbox.home.join(".gemini");
    run(&sandbox, &["init", "--yes", "--agent", "gemini"]);
    assert!(gemini.join("settings.json").exists() && !settings(&sandbox).exists());
    run(&sandbox, &["init", "--yes", "--no-thinking"]);
    run(&sandbox, &["uninstall", "--yes", "--agent", "gemini"]);
    assert!(!gemini.exists());
    assert_eq!(Vec::from_iter(read_settings(&sandbox).as_object().unwrap().keys()), ["hooks"]);
}

#[test]
fn doctor_names_the_command_that_mends() {
    let sandbox = Sandbox::new();
    assert_eq!(verdicts(&sandbox, "hooks"), (2, r#""fault" "run `backstory init`""#.into()));
    let path = sandbox.save(&sandbox.session(1).user("hello").think("").row(&json!({"type": "hologram"})));
    sandbox.write(&path, fs::read_to_string(&path).unwrap() + "not json\n");
    run(&sandbox, &["init", "--yes"]);
    assert_eq!(verdicts(&sandbox, "claude"), (0, r#""ok" null"#.into()));
    for name in ["thinking", "lines", "rows"] {
        assert!(verdicts(&sandbox, name).1.starts_with(r#""warning""#), "{name}");
    }

    let mut edited = read_settings(&sandbox);
    edited["hooks"]["PreToolUse"] = json!([]);
    sandbox.write(settings(&sandbox), edited.to_string());
    let mend = r#""fault" "run `backstory init --agent claude` to add the hooks for PreToolUse""#;
    assert_eq!(verdicts(&sandbox, "claude"), (2, mend.into()));
    run(&sandbox, &["init", "--yes", "--agent", "claude"]);
    assert_eq!(verdicts(&sandbox, "claude").0, 0);

    for (settings, status, verdict) in
        [("[agents.cluade]", 0, r#""warning" "correct the name"#), ("[agents", 2, r#""fault" "correct the file"#)]
    {
        sandbox.configure(settings);
        let found = verdicts(&sandbox, "service");
        assert!(found.0 == status && found.1.contains(verdict), "{found:?}");
    }
}

#[test]
fn the_service_manager_is_told_of_the_unit() {
    let sandbox = Sandbox::new();
    let without = run(&sandbox, &["init", "--yes", "--service"]);
    assert!(without.status == 0 && without.stdout.contains("cannot run `"), "{}", without.stdout);

    let calls = sandbox.root.join("calls");
    for manager in ["systemctl", "launchctl"] {
        let program = sandbox.root.join("bin").join(manager);
        sandbox.write(&program, format!("#!/bin/sh\necho \"$@\" >> '{}'\n", calls.display()));
        fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let last_call = || fs::read_to_string(&calls).unwrap().lines().last().unwrap().to_owned();
    run(&sandbox, &["init", "--yes", "--service"]);
    assert!(last_call() == "--user enable --now backstory.service" || last_call().starts_with("bootstrap"));
    run(&sandbox, &["uninstall", "--yes"]);
    assert!(last_call() == "--user disable --now backstory.service" || last_call().starts_with("bootout"));
    assert_eq!(fs::read_dir(&sandbox.home).unwrap().count(), 1);
}
