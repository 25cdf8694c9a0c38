//! Copies of `log/`, taken and put back at any moment.

use std::fs;

use serde_json::json;

use crate::archive::copy_folder;
use crate::support::Sandbox;

#[test]
fn a_copy_whose_frames_are_behind_its_ledger_reads_the_rest_again() {
    let (sandbox, backup) = (Sandbox::new(), Sandbox::new());
    let session = sandbox.session(1).user("first the otter");
    sandbox.index(&[&session]);
    let log = sandbox.state.join("log");
    let frames = walkdir::WalkDir::new(&log).into_iter().flatten().find(|file| file.file_name() == "frames").unwrap();
    let early = fs::metadata(frames.path()).unwrap().len() as usize;
    sandbox.index(&[&session.user("then the heron"), &sandbox.session(2).user("last the stoat")]);
    copy_folder(&log, &backup.state);
    let torn = fs::read(frames.path()).unwrap()[..early + 20].to_vec();
    sandbox.ok(&["service", "stop"]);
    fs::remove_dir_all(&log).unwrap();
    copy_folder(&backup.state, &log);
    fs::write(frames.path(), torn).unwrap();
    fs::remove_file(log.join("manifest.json")).unwrap();

    sandbox.ok(&["index"]);
    for animal in ["otter", "heron", "stoat"] {
        assert_eq!(sandbox.column(&["search", animal], "id").len(), 1, "{animal}");
    }
    assert_eq!(sandbox.json(&["status"])["problems"], json!([]));
    sandbox.ok(&["forget", "--matching", "heron", "--yes"]);
}

#[test]
fn a_backup_can_be_put_back_while_the_service_runs() {
    let (sandbox, backup) = (Sandbox::new(), Sandbox::new());
    let log = sandbox.state.join("log");
    sandbox.ok(&["remember", "Keep amounts in cents"]);
    copy_folder(&log, &backup.state);
    sandbox.index(&[&sandbox.session(1).user("after the backup")]);
    fs::remove_dir_all(&log).unwrap();
    assert!(sandbox.error(&["remember", "Stored nowhere"]).contains("is gone"));
    copy_folder(&backup.state, &log);
    sandbox.ok(&["remember", "Deploy on Mondays"]);
    sandbox.ok(&["index"]);
    for _ in ["while it runs", "after a restart"] {
        let mut rules = sandbox.column(&["learnings"], "text");
        rules.sort();
        assert_eq!(rules, ["Deploy on Mondays", "Keep amounts in cents"]);
        assert_eq!(sandbox.column(&["tasks"], "prompt"), ["after the backup"]);
        sandbox.ok(&["service", "stop"]);
    }
}

#[test]
fn an_older_backup_copied_over_the_log_loses_nothing_and_is_reported() {
    let (sandbox, backup) = (Sandbox::new(), Sandbox::new());
    sandbox.index(&[&sandbox.session(1).user("a regrettable prompt"), &sandbox.session(2).user("a good one")]);
    copy_folder(&sandbox.state.join("log"), &backup.state);
    sandbox.ok(&["forget", "--matching", "regrettable", "--yes"]);
    sandbox.ok(&["remember", "Deploy on Mondays"]);
    sandbox.ok(&["service", "stop"]);
    copy_folder(&backup.state, &sandbox.state.join("log"));
    sandbox.ok(&["index"]);
    assert_eq!(sandbox.column(&["learnings"], "text"), ["Deploy on Mondays"]);
    assert_eq!(sandbox.column(&["tasks"], "prompt"), ["a good one"]);
    assert!(sandbox.ok(&["status"]).contains("is another copy of the log"));
}
