//! What the user approved stays what they approved, and guards hold whatever state the service is in.

use std::path::Path;

use serde_json::{Value, json};

use crate::archive::copy_folder;
use crate::support::Sandbox;

/// A sandbox whose one session says `words`, and the id of what is learned from them.
fn having_said(words: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    sandbox.index(&[&sandbox.session(1).user(words).reply("Understood.")]);
    let id = sandbox.column(&["learnings"], "id").remove(0);
    (sandbox, id)
}

fn state(sandbox: &Sandbox, id: &str) -> Value {
    let learning = sandbox.json(&["learnings", "explain", id]);
    ["text", "standing", "golden", "guard", "triggers"].iter().map(|field| learning[field].clone()).collect()
}

fn denies(sandbox: &Sandbox, fields: &Value) -> bool {
    sandbox.hook("PreToolUse", "s", fields)["hookSpecificOutput"]["permissionDecision"] == "deny"
}

fn running(command: &str) -> Value {
    json!({"tool_name": "Bash", "tool_input": {"command": command}})
}

#[test]
fn curation_outlives_its_extraction_and_its_sessions_age_but_not_a_forget() {
    let (sandbox, id) = having_said("Never use npm here");
    let said = sandbox.column(&["learnings"], "time");
    sandbox.ok(&["learnings", "pin", &id]);
    sandbox.ok(&["learnings", "guard", &id]);
    assert_eq!(sandbox.column(&["learnings"], "time"), said);
    let approved = json!(["Never use npm here", "active", true, true, [{"command": "npm"}]]);

    sandbox.configure("[learnings]\nmin_length = 20\n");
    sandbox.ok(&["rebuild"]);
    assert_eq!(state(&sandbox, &id), approved);
    assert!(denies(&sandbox, &running("npm ci")));

    let copy = Sandbox::new();
    copy.write("export.jsonl", sandbox.ok(&["export"]));
    copy.ok(&["import", "export.jsonl"]);
    copy.ok(&["forget", "--yes", "--before", "2026-12-01"]);
    assert_eq!(state(&copy, &id), approved);

    sandbox.ok(&["forget", "--yes", "--session", &sandbox.session(1).id]);
    assert!(!sandbox.ok(&["export"]).contains("npm") && !sandbox.state.join("guards.json").exists());
}

#[test]
fn an_edit_moves_the_trigger_with_the_words_and_revives_nothing() {
    let (sandbox, id) = having_said("Never use npm here");
    sandbox.ok(&["learnings", "guard", &id]);
    assert!(sandbox.error(&["learnings", "edit", &id, "Keep commits small"]).contains("--command"));
    sandbox.ok(&["learnings", "edit", &id, "Never use yarn here"]);
    assert!(denies(&sandbox, &running("yarn add x")) && !denies(&sandbox, &running("npm ci")));

    sandbox.ok(&["learnings", "reject", &id]);
    sandbox.ok(&["learnings", "edit", &id, "Never use bun here"]);
    assert_eq!(state(&sandbox, &id), json!(["Never use bun here", "rejected", false, false, [{"command": "bun"}]]));

    let said = |number, words| sandbox.session(number).user(words).reply("Noted.");
    sandbox.index(&[&said(2, "The Node version is 20"), &said(3, "The Node version is now 22")]);
    let older = &sandbox.column(&["learnings", "--all", "--kind", "version"], "id")[1];
    sandbox.ok(&["learnings", "edit", older, "The Node version is 20.1"]);
    assert_eq!(sandbox.column(&["learnings"], "text"), ["The Node version is now 22"]);
    sandbox.ok(&["learnings", "approve", older]);
    assert_eq!(sandbox.column(&["learnings"], "text"), ["The Node version is 20.1"]);
}

#[test]
fn a_change_can_be_undone_and_storing_by_hand_overrules_a_rejection() {
    let (sandbox, id) = having_said("Never use npm here");
    let said = sandbox.json(&["learnings"]);
    sandbox.ok(&["learnings", "guard", &id]);
    sandbox.ok(&["learnings", "undo", &id]);
    assert_eq!(sandbox.json(&["learnings"]), said);

    sandbox.ok(&["learnings", "reject", &id]);
    sandbox.ok(&["remember", "--golden", "Never use npm here"]);
    assert_eq!(state(&sandbox, &id), json!(["Never use npm here", "active", true, false, [{"command": "npm"}]]));

    sandbox.ok(&["learnings", "edit", &id, "Never use yarn here"]);
    sandbox.ok(&["remember", "Never use npm here"]);
    assert_eq!(sandbox.column(&["learnings"], "text"), ["Never use yarn here", "Never use npm here"]);
}

#[test]
fn changes_hold_after_the_clock_is_set_back() {
    let earlier = Sandbox::new();
    for text in ["Keep commits small", "Write the test first"] {
        earlier.ok(&["remember", "--global", text]);
    }
    let ids = earlier.column(&["learnings"], "id");
    earlier.ok(&["learnings", "edit", &ids[0], "Write tests first"]);
    earlier.ok(&["tools", "add", "seed", "--command", "make seed", "--description", "Fills the database"]);
    let ahead = regex::Regex::new(r#""time":"\d{4}"#).unwrap();
    let sandbox = Sandbox::new();
    sandbox.write("export.jsonl", &*ahead.replace_all(&earlier.ok(&["export"]), r#""time":"2400"#));
    sandbox.ok(&["import", "export.jsonl"]);

    sandbox.ok(&["learnings", "edit", &ids[0], "Test first"]);
    sandbox.ok(&["learnings", "reject", &ids[1]]);
    sandbox.ok(&["tools", "remove", "seed"]);
    sandbox.ok(&["rebuild"]);
    assert_eq!(sandbox.column(&["learnings"], "text"), ["Test first"]);
    assert_eq!(sandbox.json(&["tools"]), json!([]));
    sandbox.ok(&["tools", "undo", "seed"]);
    assert_eq!(sandbox.column(&["tools"], "command"), ["make seed"]);
}

#[test]
fn a_proposed_tool_that_has_changed_is_approved_only_as_it_reads_now() {
    let sandbox = Sandbox::new();
    for command in ["make seed", "make wipe"] {
        let mut add = sandbox.backstory(&["tools", "add", "seed", "--command", command, "--description", "Seeds"]);
        assert_eq!(Sandbox::feed(add.env("CLAUDECODE", "1"), "").status, 0);
    }
    let refusal = sandbox.error(&["tools", "approve", "seed"]);
    assert!(refusal.contains("make wipe"), "{refusal}");
    sandbox.ok(&["tools", "approve", refusal.split_whitespace().last().unwrap()]);
    assert_eq!(sandbox.column(&["tools"], "command"), ["make wipe"]);
}

#[test]
fn guards_hold_without_the_service() {
    let (sandbox, id) = having_said("Never force push");
    sandbox.ok(&["learnings", "guard", &id]);
    sandbox.ok(&["remember", "--guard", "--path", "migrations/*.sql", "Migrations are never edited"]);
    sandbox.ok(&["remember", "--guard", "--global", "--command", "npm *", "Use pnpm"]);
    let (other, worktree) = (sandbox.repository("other"), sandbox.root.join("fix"));
    sandbox.git(&["worktree", "add", "-q", worktree.to_str().unwrap()]);
    sandbox.ok(&["service", "stop"]);
    // While the lock is held, no service can start.
    let lock = std::fs::File::open(sandbox.state.join("service.lock")).unwrap();
    lock.lock().unwrap();

    let editing = |file: &str| json!({"tool_name": "Write", "tool_input": {"file_path": file, "content": ""}});
    for (cwd, mut call, expected) in [
        (&sandbox.project, running("git push origin +main"), true),
        (&sandbox.project, running("git push -u origin fix-typo"), false),
        (&sandbox.project, running("echo git push --force"), false),
        (&sandbox.project, running("n'p'm ci"), true),
        (&sandbox.project, running("pnpm install"), false),
        (&sandbox.project.join("migrations"), editing("001.sql"), true),
        (&sandbox.project, editing("docs/migrations.sql"), false),
        (&worktree, editing("migrations/001.sql"), true),
        (&other, running("git push --force"), false),
        (&other, running("npm ci"), true),
    ] {
        call["cwd"] = json!(cwd);
        assert_eq!(denies(&sandbox, &call), expected, "{call}");
    }
}

/// The first release wrote the fixture, with every kind of act on every kind of learning, and listed `curated.json`.
#[test]
fn the_curation_of_format_1_is_carried_over_from_a_store_and_from_an_export() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1-curated");
    let curated: Vec<Value> = serde_json::from_slice(&std::fs::read(fixture.join("curated.json")).unwrap()).unwrap();
    let (store, export) = (Sandbox::new(), Sandbox::new());
    for sandbox in [&store, &export] {
        // Nothing is extracted now, and a word of one rule is masked.
        sandbox.configure("[learnings]\nmin_length = 5000\n[privacy]\npatterns = ['Bluebird']\n");
    }
    copy_folder(&fixture.join("log"), &store.state.join("log"));
    let import = ["import", &fixture.join("export.jsonl").to_string_lossy()].map(str::to_owned);
    for report in [store.ok(&["status"]), export.ok(&[&import[0], &import[1]])] {
        assert!(report.contains("`learnings pin ") && report.contains("are not stored"), "{report}");
    }
    for sandbox in [&store, &export] {
        for old in &curated {
            let new = sandbox.json(&["learnings", "explain", old["id"].as_str().unwrap()]);
            let old: Value = serde_json::from_str(&old.to_string().replace("Bluebird", "[masked:pattern]")).unwrap();
            for field in ["id", "kind", "text", "standing", "voice", "golden", "guard", "project", "author"] {
                assert_eq!(new[field], old[field], "{field} of {old}");
            }
            assert!(new["triggers"] == old["triggers"] || old["text"] == "Never force push", "{new} was {old}");
        }
        let in_shop =
            |command| json!({"cwd": "/home/dev/shop", "tool_name": "Bash", "tool_input": {"command": command}});
        for (command, expected) in
            [("npm ci", true), ("git push origin +main", true), ("git push -u origin fix", false)]
        {
            assert_eq!(denies(sandbox, &in_shop(command)), expected, "{command}");
        }
        sandbox.configure("[privacy]\npatterns = ['Bluebird']\n");
        sandbox.ok(&["rebuild"]);
        let texts = sandbox.column(&["learnings", "--all"], "text");
        for word in ["npm", "Node", "tabs", "python3", "sphinx"] {
            assert_eq!(texts.iter().filter(|text| text.contains(word)).count(), 1, "{word} in {texts:?}");
        }
        let rows = sandbox.ok(&["export"]).matches("decided").count();
        sandbox.ok(&[&import[0], &import[1]]);
        sandbox.ok(&["service", "stop"]);
        assert_eq!(sandbox.ok(&["export"]).matches("decided").count(), rows);
    }
}
