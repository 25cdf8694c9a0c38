//! Traps over a project's history. What counts as one is tested beside the projection.

use serde_json::{Value, json};

use crate::support::{Sandbox, Transcript};

const NO_PYTHON: &str = "Exit code 127\nsh: python: command not found";
const RED: &str = "Exit code 1\n--- FAIL: TestRefund (0.01s)\nFAIL";

fn stumbles(sandbox: &Sandbox, number: u32) -> Transcript {
    sandbox.session(number).user("regenerate the client").fail("python gen.py", NO_PYTHON).run("python3 gen.py", "ok")
}

fn runs(sandbox: &Sandbox, number: u32, command: &str) -> Transcript {
    sandbox.session(number).user("build it").run(command, "ok")
}

fn said(sandbox: &Sandbox, session: &str, moment: &Value) -> String {
    sandbox.ask(session, moment)["context"].as_str().unwrap_or("").into()
}

fn failure(command: &str, output: &str) -> Value {
    json!({"moment": "after_tool", "tool": "Bash", "input": {"command": command}, "output": output, "failed": true})
}

fn is_warned(sandbox: &Sandbox, session: &str) -> bool {
    said(sandbox, session, &json!({"moment": "session_start"})).contains("`python3 gen.py` worked")
}

#[test]
fn a_trap_is_told_at_the_start_once_it_recurs_and_until_the_failing_form_passes() {
    let sandbox = Sandbox::new();
    sandbox
        .write("CLAUDE.md", "# Shop\nNever run `python x`: use `python3 x`.\nGenerate with `python gen.py --all`.\n");
    sandbox.index(&[&stumbles(&sandbox, 1)]);
    assert!(!is_warned(&sandbox, "a"));
    sandbox.index(&[&stumbles(&sandbox, 2)]);
    assert!(is_warned(&sandbox, "b"));
    assert!(said(&sandbox, "b", &json!({"moment": "session_start", "subagent": "x"})).contains("python3"));
    let told = [0; 2].map(|_| said(&sandbox, "b", &failure("python y.py", NO_PYTHON)).contains("python3"));
    assert_eq!(told, [true, false]);
    insta::assert_snapshot!(sandbox.ok(&["traps"]));

    sandbox.index(&[&runs(&sandbox, 3, "python other.py")]);
    assert!(!is_warned(&sandbox, "c"));
    assert_eq!(
        (sandbox.json(&["traps"]), sandbox.column(&["traps", "--all"], "lapsed")),
        (json!([]), vec!["true".into()])
    );
    assert!(said(&sandbox, "c", &failure("python y.py", NO_PYTHON)).contains("python3"));
}

#[test]
fn a_trap_ages_by_sessions_and_more_slowly_while_they_heed_the_warning() {
    for (heeding, still_told) in [(false, false), (true, true)] {
        let sandbox = Sandbox::new();
        sandbox.index(&[&stumbles(&sandbox, 1), &stumbles(&sandbox, 2)]);
        let later: Vec<Transcript> = (3..13).map(|number| runs(&sandbox, number, "make")).collect();
        assert!(later.iter().filter(|_| heeding).all(|session| is_warned(&sandbox, &session.id)));
        sandbox.run(&["inject", "--session", &later[0].id]);
        sandbox.index(&later.iter().collect::<Vec<_>>());
        assert_eq!(is_warned(&sandbox, "new"), still_told);
    }
}

#[test]
fn a_rejected_trap_is_not_told_and_the_backtest_counts_the_others() {
    let sandbox = Sandbox::new();
    sandbox.index(&[
        &stumbles(&sandbox, 1),
        &stumbles(&sandbox, 2),
        &stumbles(&sandbox, 3),
        &runs(&sandbox, 4, "make"),
    ]);
    let report = sandbox.json(&["backtest"]);
    let tallies =
        ["traps_warned", "traps_answered", "warnings_met"].map(|name| [&report[name]["hits"], &report[name]["of"]]);
    assert_eq!(json!(tallies), json!([[1, 2], [2, 2], [1, 2]]));
    sandbox.ok(&["learnings", "reject", sandbox.json(&["traps"])[0]["learning"]["id"].as_str().unwrap()]);
    assert!(!is_warned(&sandbox, "a") && said(&sandbox, "a", &failure("python y.py", NO_PYTHON)).is_empty());
}

#[test]
fn a_fix_is_offered_only_for_a_call_that_it_can_mend() {
    let sandbox = Sandbox::new();
    let error = "Exit code 1\nhub: Not Found (HTTP 404)";
    sandbox.index(&[&sandbox
        .session(1)
        .user("reply")
        .fail("hub api pulls/notes/7", error)
        .run("hub api pulls/3/notes/7", "{}")]);
    for (command, speaks) in [("hub api pulls/notes/91", true), ("hub api users/nobody", false)] {
        assert_eq!(!said(&sandbox, command, &failure(command, error)).is_empty(), speaks, "{command}");
    }
}

#[test]
fn a_test_that_another_session_left_red_is_pointed_out_until_it_passes() {
    let sandbox = Sandbox::new();
    let first = sandbox.session(1).user("add a coupon").fail("go test ./...", RED);
    sandbox.index(&[&first]);
    assert!(
        said(&sandbox, "a", &failure("go test ./pay", RED)).contains("`TestRefund` already failed in another session")
    );
    for (session, command, output) in [
        ("a", "go test ./pay", RED),
        (first.id.as_str(), "go test ./pay", RED),
        ("b", "cat ci.log", RED),
        ("b", "go test ./pay", "--- FAIL: TestCoupon (0s)"),
    ] {
        assert_eq!(said(&sandbox, session, &failure(command, output)), "", "{session} {command}");
    }
    sandbox.index(&[&runs(&sandbox, 2, "go test ./...")]);
    assert_eq!(said(&sandbox, "c", &failure("go test ./pay", RED)), "");
}

#[test]
fn what_an_injection_said_is_kept_and_goes_with_the_session_that_it_quoted() {
    let sandbox = Sandbox::new();
    let source = stumbles(&sandbox, 1);
    sandbox.index(&[&source]);
    let told = said(&sandbox, "listener", &failure("python y.py", NO_PYTHON));
    assert_eq!(sandbox.column(&["inject", "--session", "listener"], "text"), [told]);
    sandbox.ok(&["forget", "--session", &source.id, "--yes"]);
    assert!(!sandbox.ok(&["export"]).contains("gen.py"));
}
