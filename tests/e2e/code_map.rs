//! `backstory map`, with the service and the process that evaluates expressions.

use serde_json::json;

use crate::support::{Sandbox, Transcript, eventually};

pub fn shop() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("README.md", "# Shop\n\nSells things to people online.\n");
    sandbox.write("src/lib.rs", "//! The shop.\nmod gateway;\nmod payments;\n");
    sandbox.write(
        "src/gateway.rs",
        "//! Talks to banks.\npub trait Gateway {}\npub struct Bank;\nimpl Gateway for Bank {}\n",
    );
    sandbox.write("src/payments.rs", format!("use crate::gateway::Gateway;\n{}", Transcript::PAYMENTS));
    sandbox
}

/// The text of every saved map and backup.
fn saved(sandbox: &Sandbox) -> String {
    let files = walkdir::WalkDir::new(sandbox.state.join("maps")).into_iter().flatten();
    let maps = files.filter(|file| file.file_name().to_string_lossy().starts_with("awareness.scm"));
    maps.filter_map(|file| std::fs::read_to_string(file.path()).ok()).collect()
}

#[test]
fn the_map_joins_the_code_with_its_history() {
    let sandbox = shop();
    sandbox.index(&[&sandbox.session(1).retry_task()]);
    sandbox.ok(&["remember", "--golden", "Amounts are in cents"]);
    let rule = &sandbox.column(&["map", "(@ project :patterns)"], "id")[0];
    let commands: [&[&str]; 4] = [
        &["map"],
        &["map", "(@ project :modules)"],
        &["map", r#"(@ (find-class "Gateway") :dependents)"#],
        &["map", r#"(@ (find-module "payments") :history)"#],
    ];
    let session: String =
        commands.iter().map(|command| format!("$ {}\n{}\n", command.join(" "), sandbox.ok(command))).collect();
    insta::assert_snapshot!(sandbox.stable(&session).replace(rule, "RULE"));
    assert_eq!(sandbox.run(&["map", r#"(find-class "Missing")"#]).status, 1);

    sandbox.ok(&["map", "--write", "map.scm"]);
    let export = std::fs::read_to_string(sandbox.project.join("map.scm")).unwrap();
    assert!(export.contains("Amounts are in cents") && export.contains("Talks to banks."), "{export}");
    let cache = eventually("the map is saved", || Some(saved(&sandbox)).filter(|text| !text.is_empty()));
    assert!(cache.contains("Talks to banks.") && !cache.contains("cents") && !cache.contains("retry when"), "{cache}");
}

#[test]
fn edits_show_and_a_restart_parses_only_them() {
    let sandbox = shop();
    let functions = || sandbox.json(&["map", "(@ project :functions :name)"]);
    assert_eq!(functions(), json!(["charge"]));
    sandbox.write("src/refunds.py", "def refund(): pass\nclass (:\n");
    std::fs::remove_file(sandbox.project.join("src/payments.rs")).unwrap();
    eventually("the edits show", || (functions() == json!(["refund"])).then_some(()));
    assert_eq!(sandbox.json(&["map", "(@ (awareness-status) :problems :path)"]), json!(["src/refunds.py"]));

    eventually("the edits are saved", || saved(&sandbox).contains("refund").then_some(()));
    sandbox.ok(&["service", "stop"]);
    sandbox.write("src/refunds.py", "def cancel(): pass\n");
    assert_eq!(functions(), json!(["cancel"]));
    assert_eq!(sandbox.json(&["map", "(@ (awareness-status) :parsed)"]), 1);
}

#[test]
fn each_worktree_has_its_own_map_and_the_home_folder_has_none() {
    let sandbox = shop();
    sandbox.git(&["worktree", "add", "-q", "../side"]);
    sandbox.write("../side/deep/only.go", "package deep\n");
    let run_in =
        |folder| Sandbox::feed(sandbox.backstory(&["map", "(@ project :modules :path)"]).current_dir(folder), "");
    assert_eq!(run_in(sandbox.root.join("side/deep")).stdout, "(\"deep/only.go\")\n");
    assert_eq!(sandbox.json(&["map"])["modules"], 3);
    assert!(run_in(sandbox.home.clone()).stderr.contains("is not a project"));
}

#[test]
fn a_limit_ends_the_expression_and_not_the_service() {
    let sandbox = shop();
    sandbox.ok(&["service", "start"]);
    let pid = sandbox.json(&["status"])["pid"].clone();
    for (expression, expected) in [
        ("(let loop () (loop))", "time limit"),
        (r#"(let grow ((text "abc")) (grow (string-append text text)))"#, "memory"),
        ("(range 0 1000000000000)", "memory"),
        // In a debug build either limit may come first.
        ("(define (down n) (+ 1 (down n))) (down 1)", "was stopped at the"),
        (r#"(require "README.md")"#, "not available"),
    ] {
        let error = sandbox.error(&["map", expression]);
        assert!(error.contains(expected), "{expression}: {error}");
    }
    sandbox.ok(&["map", "(define project 1) (set! map car) (define (length x) 0) 1"]);
    assert_eq!(sandbox.json(&["map", "(length (map car (zip (@ project :modules))))"]), 3);
    assert_eq!(sandbox.json(&["status"])["pid"], pid);
}

#[test]
fn privacy_settings_apply_to_the_map() {
    let sandbox = shop();
    sandbox.ok(&["map"]);
    eventually("the map is saved", || saved(&sandbox).contains("banks").then_some(()));
    sandbox.configure("[privacy]\npatterns = ['banks']");
    assert!(!sandbox.ok(&["map", "(@ project :modules)"]).contains("banks") && !saved(&sandbox).contains("banks"));

    sandbox.configure("[privacy]\nexclude = ['shop']");
    assert_eq!(sandbox.json(&["map"])["modules"], 3);
    sandbox.ok(&["service", "stop"]);
    assert_eq!(saved(&sandbox), "");
}
