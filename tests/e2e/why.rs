//! `why`, through what people do to their history.

use backstory_schemas::Time;
use serde_json::json;

use crate::support::{Sandbox, Transcript};

fn commit(sandbox: &Sandbox, time: Time, arguments: &[&str]) {
    sandbox.git(&["add", "-A"]);
    let mut git = sandbox.command("git");
    git.envs(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, time.to_string())));
    assert!(
        git.args(["-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qm", "By hand"])
            .args(arguments)
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn a_line_leads_to_its_task_through_squashes_reformatting_and_renames() {
    let sandbox = Sandbox::new();
    let (first, added) = (sandbox.session(1).retry_task(), "    metrics::count(\"payment.attempts\");\n");
    let old = "    backoff.retry(|| gateway::submit(order))\n";
    let refused = sandbox.session(3).user("Count attempts differently").tool(
        "Write",
        &json!({"file_path": "src/payments.rs", "content": added}),
        "no",
        true,
    );
    let second = sandbox
        .session(2)
        .user("Count payment attempts")
        .edit("src/payments.rs", old, &format!("{added}{old}"))
        .reply("They are counted.");
    sandbox.index(&[&first, &second, &refused]);
    let both = Transcript::PAYMENTS.replace(old, &format!("{added}{old}"));
    let sessions = |file: &str| [2, 3, 4].map(|line| sandbox.column(&["why", &format!("{file}:{line}")], "session"));
    let expected = [[first.id.as_str()], [&second.id], [&first.id]];

    sandbox.write("src/payments.rs", &both);
    assert_eq!(sessions("src/payments.rs"), expected, "not committed");
    commit(&sandbox, refused.time.plus(Time::HOUR), &[]);
    assert_eq!(sessions("src/payments.rs"), expected, "squashed into one commit");
    assert_eq!(sandbox.column(&["why", "HEAD"], "session"), [first.id.as_str(), &second.id]);

    sandbox.git(&["mv", "src/payments.rs", "src/billing.rs"]);
    commit(&sandbox, refused.time.plus(Time::DAY), &[]);
    sandbox.write(
        "src/billing.rs",
        both.replace("    ", "\t").replace('\n', "\r\n") + "\n// Written by a person, with no agent.\n",
    );
    commit(&sandbox, refused.time.plus(2 * Time::DAY), &[]);
    assert_eq!(sessions("src/billing.rs"), expected, "renamed and reformatted");
    assert_eq!(sandbox.column(&["why", "src/billing.rs"], "session"), [first.id.as_str(), &second.id]);

    let answer = &sandbox.json(&["why", "src/billing.rs:2"])[0];
    assert_eq!(
        (&answer["certainty"], &answer["request"]),
        (&json!("certain"), &json!("Make the payment client retry when the gateway times out"))
    );
    assert!(answer["reasoning"].as_str().unwrap().contains("a fixed delay would stampede it"));

    let unknown = sandbox.run(&["why", "src/billing.rs:7"]);
    assert!(unknown.status == 1 && unknown.stderr.contains("No recorded task"), "{}", unknown.stdout);
    assert!(sandbox.error(&["why", "src/billing.rs:99"]).contains("has 7 lines"));
    assert!(sandbox.error(&["why", "nowhere.rs"]).contains("neither a file nor a commit"));
}
