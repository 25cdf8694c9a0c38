use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, eventually};

fn hook(sandbox: &Sandbox, arguments: &[&str], payload: &Value) -> Ran {
    Sandbox::feed(sandbox.command(env!("CARGO_BIN_EXE_backstory-hook")).args(arguments), &payload.to_string())
}

fn answer(sandbox: &Sandbox, agent: &str, payload: &Value) -> Value {
    eventually("the hook answers", || serde_json::from_str(&hook(sandbox, &["--agent", agent], payload).stdout).ok())
}

fn guarded() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok(&["remember", "--guard", "--command", "touch *.flag", "Never create flag files by hand"]);
    sandbox
}

#[test]
fn cursor_is_denied_a_call_and_is_never_given_an_approval_or_an_empty_success() {
    let sandbox = guarded();
    let call = |command| {
        json!({"hook_event_name": "preToolUse", "cursor_version": "3", "conversation_id": "s", "cwd": "",
            "workspace_roots": [sandbox.project], "tool_name": "Shell", "tool_input": {"command": command}})
    };
    let denial = answer(&sandbox, "cursor", &call("touch a.flag"));
    assert_eq!(denial["permission"], "deny");
    assert!(denial["agent_message"].as_str().unwrap().contains("flag files"));
    let silent = hook(&sandbox, &["--agent", "cursor"], &call("ls"));
    assert_eq!((silent.status, silent.stdout.as_str()), (1, ""));
    // Cursor runs Claude Code's hooks as well.
    eventually("the payload is read in time", || (hook(&sandbox, &[], &call("ls")).status == 1).then_some(()));
}

#[test]
fn copilot_is_answered_in_its_own_form() {
    let sandbox = guarded();
    let call = json!({"hook_event_name": "PreToolUse", "session_id": "s", "cwd": sandbox.project,
        "tool_name": "Bash", "tool_input": {"command": "touch a.flag"}});
    assert_eq!(answer(&sandbox, "copilot", &call)["permissionDecision"], "deny");
}

#[test]
fn hooks_that_are_registered_and_never_call_are_reported() {
    let sandbox = Sandbox::new();
    sandbox.index(&[&sandbox.session(1).retry_task()]);
    sandbox.ok(&["init", "--yes", "--agent", "claude"]);
    let is_reported = |command| sandbox.run(&[command]).stdout.contains("its hooks have not called");
    assert!(!is_reported("status"));
    let mut session = sandbox.session(2);
    session.time = backstory_schemas::Time::now();
    sandbox.index(&[&session.user("Explain the retry policy")]);
    assert!(is_reported("status") && is_reported("doctor"));
    sandbox.ask("s", &json!({"moment": "session_start"}));
    eventually("the call is noted", || (!is_reported("status")).then_some(()));
}

#[test]
fn a_hook_has_its_transcript_read_when_no_change_is_reported() {
    let sandbox = Sandbox::new();
    sandbox.configure("[capture]\nrescan_seconds = 100000");
    let session = sandbox.session(1).user("Round the quince invoice");
    let transcript = sandbox.save(&session);
    // A write through another name of the file is not reported for this one.
    let unwatched = sandbox.root.join("unwatched");
    std::fs::hard_link(&transcript, &unwatched).unwrap();
    sandbox.ok(&["index"]);
    sandbox.ask(&session.id, &json!({"moment": "session_end", "transcript": transcript}));
    sandbox.write(unwatched, session.reply("The medlar total is rounded.").text());
    eventually("the reply is found", || sandbox.column(&["search", "medlar"], "kind").pop());
}

#[test]
fn doctor_names_the_variables_that_the_service_lacks() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["service", "start"]);
    let report = Sandbox::feed(sandbox.backstory(&["doctor"]).env("NO_PROXY", "localhost"), "").stdout;
    assert!(report.contains("started without NO_PROXY, which"), "{report}");
}
