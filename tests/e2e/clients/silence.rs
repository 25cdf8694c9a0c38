use std::fs::File;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::support::Sandbox;

/// Writes a file, some hours ago, and returns what `status` and `doctor` then say.
fn report_after(sandbox: &Sandbox, name: &str, text: &str, hours_ago: u64) -> [String; 2] {
    let path = sandbox.transcripts().join("shop").join(name);
    sandbox.write(&path, text);
    File::open(path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(hours_ago * 3600)).unwrap();
    sandbox.ok(&["index"]);
    ["status", "doctor"].map(|command| sandbox.run(&[command]).stdout)
}

#[test]
fn a_store_that_grows_and_gives_nothing_is_reported_until_it_gives_again() {
    let rows = |row: serde_json::Value, times| format!("{row}\n").repeat(times);
    let opened_and_closed = rows(json!({"type": "permission-mode"}), 1) + &rows(json!({"type": "new-bookkeeping"}), 3);
    for (name, text, is_reported) in [
        ("a.jsonl", rows(json!({"type": "turn-v9", "text": "Sort the list"}), 2), true),
        ("a.jsonl", rows(json!({"kind": "user"}), 2), true),
        ("a.jsonl.xz", "packed".into(), true),
        ("a.jsonl", opened_and_closed, false),
        ("notes.md", "a note".into(), false),
    ] {
        let sandbox = Sandbox::new();
        let says_so = |said: &[String; 2]| said.each_ref().map(|said| said.contains("new sessions are not remembered"));
        report_after(&sandbox, "old.jsonl", &sandbox.session(1).retry_task().text(), 9);
        assert_eq!(says_so(&report_after(&sandbox, name, &text, 5)), [is_reported; 2], "{name} {text}");
        assert_eq!(
            says_so(&report_after(&sandbox, "new.jsonl", &sandbox.session(2).retry_task().text(), 1)),
            [false; 2]
        );
    }
}
