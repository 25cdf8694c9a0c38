//! Projections are replaced and never emptied, so readers do not notice.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Sandbox, Transcript, eventually};

/// A history that takes a while to replay, and a last session about an okapi.
fn long_history(sandbox: &Sandbox) -> Transcript {
    let long =
        |number| (0..30).fold(sandbox.session(number), |session, _| session.retry_task().user("New task: and again"));
    let regretted =
        Transcript::new(27, &sandbox.repository("zoo")).user("Never feed the okapi").write("okapi.txt", "okapi");
    let sessions: Vec<Transcript> = (1..=24).map(long).chain([regretted.clone()]).collect();
    sandbox.index(&Vec::from_iter(&sessions));
    regretted
}

/// The folder that each projection is in now.
fn folders(sandbox: &Sandbox) -> BTreeMap<String, Vec<PathBuf>> {
    let children = |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten();
    let of_projection = |entry: std::fs::DirEntry| {
        (entry.file_name().into_string().unwrap(), children(entry.path()).map(|child| child.path()).collect())
    };
    children(sandbox.state.join("projections")).map(of_projection).collect()
}

#[test]
fn hooks_and_search_answer_as_before_throughout_a_rebuild_and_a_forget() {
    let sandbox = Sandbox::new();
    let regretted = long_history(&sandbox);
    sandbox.ok(&["remember", "--golden", "Keep amounts in cents"]);
    let mut sessions = 0;
    let mut answers = || -> [Value; 3] {
        sessions += 1;
        let mut hits = sandbox.column(&["search", "backoff", "--project", ".", "--limit", "100000"], "id");
        hits.sort();
        let start = sandbox.ask(&format!("new-{sessions}"), &json!({"moment": "session_start"}));
        [hits.into(), sandbox.column(&["tasks", "--project", "."], "id").into(), start["context"].clone()]
    };
    let before = answers();
    assert!(before[2].as_str().unwrap().contains("cents"));
    for command in [&["rebuild"][..], &["forget", "--session", &regretted.id, "--yes"]] {
        let mut running = sandbox.backstory(command).stdout(Stdio::null()).spawn().unwrap();
        while running.try_wait().unwrap().is_none() {
            assert!(answers() == before, "during {command:?}");
        }
        assert!(running.wait().unwrap().success());
        assert!(answers() == before, "after {command:?}");
        assert!(folders(&sandbox).values().all(|folders| folders.len() == 1));
    }
    assert_eq!(sandbox.json(&["search", "okapi"]), json!([]));
}

#[test]
fn what_is_forgotten_is_hidden_even_while_no_replacement_can_be_built() {
    let sandbox = Sandbox::new();
    let regretted = sandbox.session(2).user("Never feed the okapi in this project").write("okapi.txt", "okapi");
    sandbox.index(&[&sandbox.session(1).retry_task(), &regretted]);
    sandbox.ok(&["remember", "The okapi is called Otto"]);
    // The next number for a folder of `usage` is then too large to be one.
    let obstacle = sandbox.state.join("projections/usage").join(u64::MAX.to_string());
    sandbox.write(&obstacle, "");
    sandbox.error(&["forget", "--matching", "okapi", "--yes"]);
    let everything =
        || [&["search", "okapi"][..], &["tasks"], &["learnings", "--all"]].map(|ask| sandbox.json(ask).to_string());
    assert!(everything().iter().all(|answer| !answer.contains("okapi")), "{:?}", everything());
    assert_eq!(sandbox.column(&["tasks"], "id").len(), 1);
    assert!(!sandbox.column(&["search", "backoff"], "id").is_empty());

    std::fs::remove_file(obstacle).unwrap();
    eventually("the replacement", || (sandbox.json(&["status"])["problems"] == json!([])).then_some(()));
    assert_eq!(sandbox.column(&["tasks"], "id").len(), 1);
}

#[test]
fn a_setting_for_learnings_leaves_the_text_index_alone() {
    let sandbox = Sandbox::new();
    sandbox.index(&[&sandbox.session(1).retry_task()]);
    let before = folders(&sandbox);
    sandbox.configure("[learnings]\nmin_length = 20");
    sandbox.ok(&["index"]);
    let after = folders(&sandbox);
    assert_ne!(after["learnings"], before["learnings"]);
    assert_eq!([&after["text"], &after["tasks"]], [&before["text"], &before["tasks"]]);
}

#[test]
fn a_request_to_a_frozen_service_ends_with_an_error() {
    let sandbox = Sandbox::new();
    std::fs::create_dir_all(&sandbox.state).unwrap();
    let _frozen = std::os::unix::net::UnixListener::bind(sandbox.state.join("service.sock")).unwrap();
    assert!(sandbox.error(&["search", "anything"]).contains("the service has been silent for 15 seconds: end the"));
}
