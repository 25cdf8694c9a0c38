//! Recaps, the list of sessions, and usage by task and branch.

use serde_json::json;

use crate::support::{Sandbox, Transcript};

fn on_branch(sandbox: &Sandbox, number: u32, branch: &str) -> Transcript {
    let mut session = sandbox.session(number);
    session.branch = branch.into();
    session
}

/// A month-old task, a merged branch, a branch with a red test, a question, and an edit that was never committed.
fn history() -> Sandbox {
    let sandbox = Sandbox::new();
    let old = sandbox.session(1).user("Explain the order states").reply("An order is open, paid or shipped.");
    let retries = on_branch(&sandbox, 30, "retries").retry_task();
    let merged = on_branch(&sandbox, 31, "retries")
        .user("Commit the retries and open a pull request")
        .run("git commit -am 'Retry timeouts'", "[retries 1a2b3c4] Retry timeouts")
        .run("gh pr create --fill", "https://github.com/shop/shop/pull/7")
        .reply("The pull request is open.");
    let red = on_branch(&sandbox, 32, "coupons")
        .user("Make coupons expire after thirty days")
        .fail("cargo test coupons", "Exit code 101\ntest coupons::expiry ... FAILED");
    let asked = sandbox
        .session(33)
        .user("Add a currency to the invoices")
        .reply("Which currency should an invoice hold: the customer's or the shop's?");
    let header = "pub const INVOICE_HEADER: &str = \"Thank you for your order\";\n";
    let edited = sandbox
        .session(34)
        .user("Put a greeting on the receipt")
        .write("src/receipt.rs", header)
        .reply("The receipt now opens with a greeting.");
    sandbox.write("src/payments.rs", Transcript::PAYMENTS);
    sandbox.git(&["add", "."]);
    sandbox.git(&["commit", "-qm", "Retry timeouts"]);
    sandbox.write("src/receipt.rs", header);
    sandbox.index(&[&old, &retries, &merged, &red, &asked, &edited]);
    sandbox
}

#[test]
fn a_recap_tells_what_was_done_and_what_is_open() {
    let sandbox = history();
    let commands: [&[&str]; 6] =
        [&["recap"], &["recap", "--branch", "retries"], &[], &["sessions"], &["usage", "branch"], &["usage", "task"]];
    let run = |command: &&[&str]| format!("$ backstory {}\n{}\n", command.join(" "), sandbox.ok(command));
    insta::assert_snapshot!(sandbox.stable(&commands.iter().map(run).collect::<String>()));
    assert_eq!(sandbox.json(&["recap", "--until", "2026-03-15"])["work"][0]["tasks"].as_array().unwrap().len(), 1);
    assert_eq!(sandbox.run(&["recap", "--since", "2026-05"]).status, 1);
    assert!(sandbox.error(&["recap", "--agent", "cluade"]).contains("no agent"));
}

#[test]
fn what_a_later_task_took_up_is_no_longer_open() {
    let sandbox = history();
    let open_on = |branch| sandbox.json(&["recap", "--branch", branch])["open"].clone();
    assert_ne!(open_on("coupons"), json!([]));
    let mended = on_branch(&sandbox, 35, "coupons").user("Mend the expiry test").run("cargo test", "test result: ok");
    sandbox.index(&[&mended.reply("The test passes now.")]);
    assert_eq!(open_on("coupons"), json!([]));
}

#[test]
fn every_grouping_of_usage_adds_up_to_the_same() {
    let sandbox = history();
    for filter in [&[][..], &["--since", "2026-04-01 09:00:12"]] {
        let report = |by| sandbox.json(&[&["usage", by], filter].concat());
        for by in ["session", "task", "branch"] {
            let outputs =
                report(by)["rows"].as_array().unwrap().iter().map(|row| row["output"].as_u64()).sum::<Option<u64>>();
            assert_eq!(outputs, report("daily")["totals"]["output"].as_u64(), "{by} {filter:?}");
        }
    }
    assert_eq!(sandbox.column(&["sessions", "--branch", "retries", "--since", "2026-04-01"], "tasks"), ["1"]);
}

#[test]
fn without_history_the_bare_command_prints_help_and_starts_nothing() {
    let sandbox = Sandbox::new();
    assert!(sandbox.ok(&[]).contains("Start with `backstory init`"));
    assert!(!sandbox.state.exists());
}
