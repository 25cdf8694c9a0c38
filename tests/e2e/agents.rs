//! One memory across agents.

use serde_json::{Value, json};

use crate::support::{Sandbox, eventually};

const TIME: &str = "2026-03-02T09:00:00Z";

fn save(sandbox: &Sandbox, name: &str, rows: &[Value]) {
    sandbox.write(sandbox.home.join(name), rows.iter().map(|row| row.to_string() + "\n").collect::<String>());
}

fn codex_session(sandbox: &Sandbox) {
    let row = |kind: &str, payload: Value| json!({"timestamp": TIME, "type": kind, "payload": payload});
    let said = |role: &str, text: &str| {
        row("response_item", json!({"type": "message", "role": role, "content": [{"text": text}]}))
    };
    let patch = "*** Begin Patch\n*** Add File: src/tax.rs\n+pub const REDUCED_RATE: f64 = 0.07;\n*** End Patch";
    let used = json!({"input_tokens": 100, "cached_input_tokens": 60, "output_tokens": 7});
    let rows = [
        row("session_meta", json!({"id": "codex-1", "cwd": sandbox.project})),
        said("user", "Add the reduced tax rate for books"),
        row(
            "response_item",
            json!({"type": "custom_tool_call", "name": "apply_patch", "call_id": "c", "input": patch}),
        ),
        row("response_item", json!({"type": "custom_tool_call_output", "call_id": "c", "output": "Success."})),
        said("assistant", "Done. Books now have the reduced rate."),
        row("token_usage_record", json!({"model": "gpt-5", "usage": used})),
    ];
    save(sandbox, ".codex/sessions/2026/03/02/rollout-1.jsonl", &rows);
    sandbox.write("src/tax.rs", "pub const REDUCED_RATE: f64 = 0.07;\n");
}

fn gemini_session(sandbox: &Sandbox) {
    let rows = [
        json!({"sessionId": "gemini-1"}),
        json!({"id": "1", "timestamp": TIME, "type": "user", "content": "Which books ship for free?"}),
        json!({"id": "2", "type": "gemini", "model": "gemini-2.5-pro", "content": "All of them.", "tokens": {"output": 5}}),
    ];
    sandbox.write(sandbox.home.join(".gemini/tmp/shop/.project_root"), sandbox.project.to_str().unwrap());
    save(sandbox, ".gemini/tmp/shop/chats/session-1.jsonl", &rows);
}

#[test]
fn history_is_shared_and_can_be_filtered_by_agent() {
    let sandbox = Sandbox::new();
    codex_session(&sandbox);
    gemini_session(&sandbox);
    sandbox.index(&[&sandbox.session(1).retry_task()]);
    assert_eq!(sandbox.json(&["projects"]).as_array().unwrap().len(), 1);
    for (agent, output, resume) in [("codex", 7, "codex resume codex-1"), ("gemini", 5, "gemini --resume gemini-1")] {
        assert_eq!(sandbox.column(&["tasks", "--agent", agent], "session"), [format!("{agent}-1")]);
        assert_eq!(sandbox.json(&["usage", "--agent", agent])["totals"]["output"], output);
        let hits = sandbox.ok(&["search", "--agent", agent, "books"]);
        assert!(hits.contains(resume) && hits.matches("resume").count() == hits.matches(resume).count(), "{hits}");
    }
    assert_eq!(sandbox.column(&["why", "src/tax.rs:1"], "session"), ["codex-1"]);
    assert!(
        sandbox.ask("new", &json!({"moment": "session_start"}))["context"].as_str().unwrap().contains("src/tax.rs")
    );
}

#[test]
fn an_agent_that_is_off_is_neither_read_nor_answered() {
    let sandbox = Sandbox::new();
    sandbox.configure("[agents.codex]\nenabled = false");
    codex_session(&sandbox);
    sandbox.index(&[&sandbox.session(1).retry_task()]);
    assert_eq!(sandbox.column(&["tasks"], "agent"), ["claude"]);
    let context = |agent| sandbox.ask(agent, &json!({"agent": agent, "moment": "session_start"}))["context"].take();
    assert!(context("codex").is_null() && context("gemini").is_string());
}

#[test]
fn a_guard_holds_in_every_agent() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["remember", "--guard", "--path", "vendor/**", "Never edit vendored code"]);
    let patch = "*** Begin Patch\n*** Delete File: vendor/a.c\n*** End Patch";
    for (agent, tool, input) in [
        ("codex", "apply_patch", json!({"command": patch})),
        ("gemini", "write_file", json!({"file_path": "vendor/a.c", "content": ""})),
        ("opencode", "edit", json!({"filePath": "vendor/a.c"})),
        ("mine", "Write", json!({"file_path": "vendor/a.c"})),
    ] {
        let answer =
            sandbox.ask(agent, &json!({"agent": agent, "moment": "before_tool", "tool": tool, "input": input}));
        assert!(answer["deny"].as_str().is_some_and(|reason| reason.contains("vendored")), "{agent}: {answer}");
    }
}

/// The examples are taken from the manual, so that it stays true.
#[test]
fn any_agent_can_send_and_ask_as_the_manual_says() {
    let sandbox = Sandbox::new();
    let manual = include_str!("../../docs/agents.md").replace("/home/me/shop", sandbox.project.to_str().unwrap());
    let example = |command: &str| {
        manual.split(&format!("{command} <<'JSON'\n")).nth(1).unwrap().split("\nJSON\n").next().unwrap()
    };
    for added in [4, 0] {
        let ran = Sandbox::feed(&mut sandbox.backstory(&["send", "--json"]), example("backstory send"));
        assert_eq!(ran.stdout.trim(), json!({"added": added}).to_string(), "{}", ran.stderr);
    }
    assert_eq!(sandbox.column(&["tasks", "--agent", "mine"], "files"), [r#"["src/tax.rs"]"#]);
    eventually("the hook answers in time", || {
        let mut hook = sandbox.command(env!("CARGO_BIN_EXE_backstory-hook"));
        Sandbox::feed(hook.arg("--moment"), example("backstory-hook --moment"))
            .stdout
            .contains("reduced tax rate")
            .then_some(())
    });
}
