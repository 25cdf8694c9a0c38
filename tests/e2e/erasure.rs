//! Erasure takes what was asked for: no more, and no less.

use backstory_schemas::Time;
use serde_json::json;

use crate::archive::on_disk;
use crate::support::{Sandbox, Transcript};

#[test]
fn expiry_does_not_travel_through_an_export() {
    let (laptop, archive) = (Sandbox::new(), Sandbox::new());
    let (old, mut fresh) = (laptop.session(1).user("an old dodo"), laptop.session(2));
    fresh.time = Time::now();
    archive.index(&[&old]);
    laptop.configure("[capture]\nretention_days = 30");
    laptop.index(&[&old, &fresh.user("a young kiwi")]);
    assert_eq!(laptop.column(&["tasks"], "prompt"), ["a young kiwi"]);
    archive.write("laptop.jsonl", laptop.ok(&["export"]));
    archive.ok(&["import", "laptop.jsonl"]);
    assert_eq!(archive.column(&["tasks"], "prompt"), ["a young kiwi", "an old dodo"]);
}

#[test]
fn an_import_that_would_erase_shows_what_and_asks() {
    let (archive, export) = (Sandbox::new(), crate::secrets::fixture().join("export.jsonl"));
    let export = export.to_str().unwrap();
    archive.index(&[&archive.session(1).user("An old dodo")]);
    let refusal = archive.error(&["import", export]);
    for expected in ["An old dodo", "erases 1 row of 1 session", "or only expired there", "--keep", "--yes"] {
        assert!(refusal.contains(expected), "{refusal}");
    }
    assert_eq!(archive.column(&["tasks"], "prompt"), ["An old dodo"]);
    archive.ok(&["import", export, "--keep"]);
    assert_eq!(archive.column(&["search", "dodo"], "text"), ["An old dodo"]);
    assert_eq!(archive.json(&["import", export, "--yes"])["erased"], 1);
    assert_eq!(archive.json(&["search", "dodo"]), json!([]));
}

#[test]
fn matching_takes_content_and_shows_it() {
    let sandbox = Sandbox::new();
    let mut session = Transcript::new(1, &sandbox.repository("budget-2026"));
    session.branch = "release-2026".into();
    sandbox.index(&[&session.user("Hello").reply("Hi").user("Plan the budget for 2026, please")]);
    let preview = sandbox.ok(&["forget", "--matching", "2026", "--dry-run"]);
    for expected in
        ["would erase 1 row of 1 session", "  Plan the budget for 2026, please\n", "budget-2026 holds the text too"]
    {
        assert!(preview.contains(expected), "{preview}");
    }
}

#[test]
fn a_forgotten_projects_name_is_gone_from_disk_even_if_its_session_goes_on() {
    let sandbox = Sandbox::new();
    let acme = sandbox.repository("aardvark-inc");
    let session = Transcript::new(1, &acme).user("hello");
    sandbox.index(&[&session, &sandbox.session(2).user("stays")]);
    sandbox.ok(&["forget", "--project", acme.to_str().unwrap(), "--yes"]);
    sandbox.index(&[&session.user("resumed")]);
    assert!(!on_disk(&sandbox).contains("aardvark"));
}

#[test]
fn settings_that_are_out_of_reach_keep_the_exclude_list_in_force() {
    let sandbox = Sandbox::new();
    let (target, link) = (sandbox.root.join("dotfiles/config.toml"), sandbox.state.join("config.toml"));
    sandbox.write(&target, "[privacy]\nexclude = ['shop']");
    std::fs::create_dir_all(&sandbox.state).unwrap();
    std::os::unix::fs::symlink(&target, &link).unwrap();
    sandbox.ok(&["index"]);
    for (number, (gone, cause)) in (1..).zip([(&target, "is a link to something"), (&link, "the file is gone")]) {
        std::fs::remove_file(gone).unwrap();
        sandbox.index(&[&sandbox.session(number).user("while it runs")]);
        sandbox.ok(&["service", "stop"]);
        sandbox.index(&[&sandbox.session(number + 10).user("after a restart")]);
        assert_eq!(sandbox.json(&["tasks"]), json!([]));
        assert!(sandbox.ok(&["status"]).contains(cause));
    }
    sandbox.configure("");
    sandbox.index(&[&sandbox.session(5).user("on purpose")]);
    assert_eq!(sandbox.column(&["tasks"], "prompt"), ["on purpose"]);
}
