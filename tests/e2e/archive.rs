//! Nothing leaked, really erasable, portable and upgradable.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use backstory_ingest::log::Log;
use serde_json::{Value, json};

use crate::support::{Sandbox, Transcript};

/// All that is on disk in the state folder, in lower case: each file's bytes, the log's rows unpacked, and the terms
/// of the text index, which are stored compressed.
pub fn on_disk(sandbox: &Sandbox) -> String {
    sandbox.ok(&["service", "stop"]);
    let files = walkdir::WalkDir::new(&sandbox.state).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    let files = files.filter(|entry| !entry.file_name().to_string_lossy().starts_with("config"));
    let mut all: String =
        files.map(|entry| String::from_utf8_lossy(&std::fs::read(entry.path()).unwrap()).into_owned()).collect();
    let log = Log::open(&sandbox.state.join("log")).unwrap().reader();
    all += &log.snapshot().export(0).unwrap().0;
    let rules = backstory_projector::learnings::Rules::new(&Default::default()).unwrap();
    let projector =
        backstory_projector::Projector::open(&sandbox.state.join("projections"), log, rules.into()).unwrap();
    all += &projector.projections().text.view().unwrap().completions("", usize::MAX).unwrap().join(" ");
    all.to_lowercase()
}

#[test]
fn no_way_in_stores_a_secret() {
    let sandbox = Sandbox::new();
    let secret = |name: &str| format!("ghp_{name}{}", "0".repeat(32));
    sandbox.configure("[privacy]\npatterns = ['wombat-\\d+']\nexclude = ['clients']");
    let session =
        sandbox.session(1).user(&format!("use {} <private>numbat</private> wombat-7 visible", secret("quoll")));
    let session = session.tool("mcp__db__connect", &json!({"password": "bilby-1234"}), "DB_SECRET=dunnart99", false);
    let excluded = Transcript::new(2, &sandbox.root.join("clients/acme")).user("potoroo");
    sandbox.index(&[&session, &excluded]);
    sandbox.ok(&["remember", &format!("deploy with {}", secret("bettong"))]);
    sandbox.ok(&["tools", "add", "up", "--command", &format!("up {}", secret("kowari")), "--description", "Deploys"]);
    let row = json!({"type": "prompt", "text": secret("mulgara")});
    let record =
        json!({"format": 1, "key": "01", "time": "2026-01-01T00:00:00Z", "agent": "other", "session": "x", "row": row});
    sandbox.write("export.jsonl", record.to_string());
    sandbox.ok(&["import", "export.jsonl"]);
    assert_eq!(
        sandbox.column(&["search", "visible"], "text"),
        ["use [masked:github-token] [masked:private] [masked:pattern] visible"]
    );
    let mode = |entry: walkdir::DirEntry| {
        (entry.metadata().unwrap().permissions().mode() & 0o077 != 0).then(|| entry.into_path())
    };
    let open: Vec<_> = walkdir::WalkDir::new(&sandbox.state).into_iter().flatten().filter_map(mode).collect();
    assert_eq!(open, [sandbox.state.join("config.toml")]);
    let stored = on_disk(&sandbox);
    assert!(stored.contains("visible"));
    for leak in ["quoll", "numbat", "wombat-7", "bilby", "dunnart", "potoroo", "bettong", "kowari", "mulgara"] {
        assert!(!stored.contains(leak), "{leak}");
    }
}

#[test]
fn a_broken_config_keeps_the_exclude_list_in_force() {
    let sandbox = Sandbox::new();
    sandbox.configure("[privacy]\nexclude = ['shop']");
    sandbox.ok(&["index"]);
    sandbox.configure("[privacy]\nexclude = ['shop'");
    sandbox.index(&[&sandbox.session(1).user("while it runs")]);
    sandbox.ok(&["service", "stop"]);
    sandbox.index(&[&sandbox.session(2).user("after a restart")]);
    assert_eq!(sandbox.json(&["tasks"]), json!([]));
    assert!(sandbox.ok(&["status"]).contains("config.toml are not valid"));

    let never_good = Sandbox::new();
    never_good.configure("[privacy]\nexlude = ['shop']");
    assert!(never_good.error(&["index"]).contains("unknown field `exlude`"));

    let by_variable = Sandbox::new();
    let error = Sandbox::feed(by_variable.backstory(&["index"]).env("BACKSTORY_RECALL_THRESHOLD", "65"), "").stderr;
    assert!(error.contains("BACKSTORY_ variable") && !error.contains("config.toml"), "{error}");
}

#[test]
fn stored_text_cannot_drive_the_terminal() {
    let sandbox = Sandbox::new();
    let hostile = "tapir \u{1b}]0;owned\u{7} \u{9b}2J";
    sandbox.index(&[&sandbox.session(1).user(hostile).write(hostile, hostile).reply(hostile)]);
    let session = &sandbox.session(1).id;
    for command in [
        &["search", "tapir"][..],
        &["tasks"],
        &["show", session],
        &["show", session, "--handoff"],
        &["inject"],
        &["show", session, "--json"],
    ] {
        let output = Sandbox::feed(sandbox.backstory(command).env("CLICOLOR_FORCE", "1"), "").stdout;
        assert!(
            output.contains("tapir") && !output.contains("\u{1b}]") && !output.contains(['\u{7}', '\u{9b}']),
            "{command:?}: {output:?}"
        );
    }
}

#[test]
fn what_is_forgotten_is_gone_from_disk_and_is_not_read_again() {
    for selection in ["--session", "--project", "--before", "--matching"] {
        let sandbox = Sandbox::new();
        let other = sandbox.repository("other");
        let secret = sandbox
            .session(1)
            .user("Never use the Okapi cluster here")
            .write("okapi.txt", "okapi")
            .run("okapi up", "ok");
        sandbox.index(&[&secret, &Transcript::new(5, &other).user("a giraffe stays")]);
        assert!(on_disk(&sandbox).contains("okapi"));
        let value = match selection {
            "--session" => secret.id.as_str(),
            "--project" => ".",
            "--before" => "2026-03-04",
            _ => "OKAPI",
        };
        assert!(sandbox.error(&["forget", selection, value]).contains("pass --yes"));
        assert!(!sandbox.column(&["search", "okapi"], "id").is_empty());
        sandbox.ok(&["forget", selection, value, "--yes"]);

        let mut fork = secret.clone();
        fork.id = sandbox.session(8).id;
        sandbox.index(&[&secret, &fork, &sandbox.session(9).user("a later zebra")]);
        assert_eq!(
            [sandbox.column(&["search", "giraffe"], "id").len(), sandbox.column(&["search", "zebra"], "id").len()],
            [1, 1]
        );
        assert_eq!(sandbox.column(&["search", "zebra"], "project"), [sandbox.project.to_str().unwrap()]);
        assert!(!on_disk(&sandbox).contains("okapi"), "{selection}");
    }
}

#[test]
fn forgetting_a_folder_spares_the_projects_beneath_it() {
    let sandbox = Sandbox::new();
    let mut above = Transcript::new(2, &sandbox.root);
    above.branch.clear();
    sandbox.index(&[&sandbox.session(1).user("in the repository"), &above.user("in the folder above")]);
    sandbox.ok(&["remember", "Keep amounts in cents"]);
    let preview = sandbox.stable(&sandbox.ok(&["forget", "--project", "..", "--dry-run"]));
    assert!(preview.contains("would erase 1 row of 1 session in the project /sandbox,"), "{preview}");
    sandbox.ok(&["forget", "--project", "..", "--yes"]);
    assert_eq!(sandbox.column(&["tasks"], "prompt"), ["in the repository"]);
    assert_eq!(sandbox.column(&["learnings"], "text"), ["Keep amounts in cents"]);
}

#[test]
fn the_preview_opens_with_the_newest_session_and_names_the_cutoff() {
    let sandbox = Sandbox::new();
    let sessions: Vec<Transcript> = (1..=23).map(|number| sandbox.session(number).user("hello")).collect();
    sandbox.index(&Vec::from_iter(&sessions));
    let preview = sandbox.ok(&["forget", "--before", "2026-03-24", "--dry-run"]);
    assert!(preview.lines().nth(1).unwrap().starts_with("2026-03-23   shop     00000022"), "{preview}");
    assert!(preview.contains("and 2 more\n") && preview.contains("from before 2026-03-24 00:00"), "{preview}");
}

#[test]
fn keys_and_numbers_match_in_a_tools_payload_and_not_in_the_rows_structure() {
    let sandbox = Sandbox::new();
    let input = json!({"pin": 48_213_907, "accounts": {"ann@example.com": true}});
    sandbox.index(&[&sandbox.session(1).retry_task().tool("mcp__bank__open", &input, "ok", false)]);
    for (text, rows) in
        [("48213907", Some(1)), ("Ann@example", Some(1)), ("type", None), ("content", None), ("10000", None)]
    {
        assert_eq!(sandbox.json(&["forget", "--matching", text, "--dry-run"])["rows"].as_u64(), rows, "{text}");
    }
}

#[test]
fn nothing_expires_unless_a_retention_period_is_set() {
    let sandbox = Sandbox::new();
    let mut fresh = sandbox.session(2);
    fresh.time = backstory_schemas::Time::now();
    sandbox.index(&[&sandbox.session(1).user("an old dodo"), &fresh.user("a young kiwi")]);
    sandbox.ok(&["remember", "Rules have no age"]);
    assert_eq!(sandbox.column(&["tasks"], "prompt").len(), 2);
    sandbox.configure("[capture]\nretention_days = 30");
    sandbox.ok(&["index"]);
    assert_eq!(sandbox.column(&["tasks"], "prompt"), ["a young kiwi"]);
    assert_eq!(sandbox.column(&["learnings"], "text"), ["Rules have no age"]);
}

#[test]
fn two_machines_merge_and_a_forget_travels() {
    let (laptop, desktop) = (Sandbox::new(), Sandbox::new());
    laptop.index(&[&laptop.session(1).retry_task(), &laptop.session(2).user("a regrettable prompt")]);
    desktop.index(&[&desktop.session(3).user("on the desktop")]);
    let carry = |from: &Sandbox, to: &Sandbox| -> Value {
        serde_json::from_str(
            &Sandbox::feed(&mut to.backstory(&["import", "-", "--json", "--yes"]), &from.ok(&["export"])).stdout,
        )
        .unwrap()
    };
    assert!(carry(&laptop, &desktop)["added"].as_u64() > Some(0));
    assert_eq!(carry(&laptop, &desktop)["added"], 0);
    assert_eq!(desktop.column(&["tasks"], "id").len(), 3);
    laptop.ok(&["forget", "--matching", "regrettable", "--yes"]);
    carry(&desktop, &laptop);
    assert_eq!(carry(&laptop, &desktop)["erased"], 1);
    assert_eq!(laptop.column(&["tasks"], "id"), desktop.column(&["tasks"], "id"));
    assert_eq!(laptop.column(&["tasks"], "id").len(), 2);

    laptop.write("notes.txt", "not an export\n");
    assert!(laptop.error(&["import", "notes.txt"]).contains("not the output of `backstory export`"));
}

pub fn copy_folder(from: &Path, to: &Path) {
    for entry in walkdir::WalkDir::new(from).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        let target = to.join(entry.path().strip_prefix(from).unwrap());
        std::fs::create_dir_all(target.parent().unwrap()).unwrap();
        std::fs::copy(entry.path(), target).unwrap();
    }
}

/// The fixture was written by the first release, and must never be made again.
#[test]
fn a_log_of_format_1_opens_whole() {
    let (sandbox, fixture) = (Sandbox::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1"));
    copy_folder(&fixture.join("log"), &sandbox.state.join("log"));
    sandbox.ok(&["index"]);
    let exported = std::fs::read_to_string(fixture.join("export.jsonl")).unwrap();
    assert_eq!(sandbox.ok(&["export"]), exported.replace(r#"{"format":1,"#, r#"{"format":2,"#));
    assert_eq!(sandbox.json(&["status"])["capture"]["skipped_lines"], 0);
    assert_eq!(sandbox.column(&["tasks"], "files"), [r#"["src/payments.rs"]"#]);
    assert_eq!(sandbox.column(&["learnings"], "golden"), ["true"]);
    assert_eq!(sandbox.column(&["tools"], "use_count"), ["1"]);
}

#[test]
fn a_newer_log_is_refused_untouched_and_the_next_session_is_told_once() {
    let sandbox = Sandbox::new();
    let manifest = sandbox.state.join("log/manifest.json");
    sandbox.write(&manifest, r#"{"format": 99}"#);
    assert!(sandbox.error(&["search", "anything"]).contains("Upgrade backstory"));
    let start = || sandbox.ask("s", &json!({"moment": "session_start"}))["notice"].clone();
    assert!(start().as_str().unwrap().contains("missing new history"));
    assert_eq!(start(), Value::Null);
    assert_eq!(std::fs::read_to_string(manifest).unwrap(), r#"{"format": 99}"#);
}

#[test]
fn a_damaged_projection_heals_itself() {
    let sandbox = Sandbox::new();
    sandbox.index(&[&sandbox.session(1).retry_task()]);
    let everything = || [sandbox.json(&["search", "backoff"]), sandbox.json(&["tasks"]), sandbox.json(&["usage"])];
    let before = everything();
    let damages: [fn(&mut Vec<u8>); 3] = [
        Vec::clear,
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes.iter_mut().skip(20).step_by(7).for_each(|byte| *byte ^= 0x55),
    ];
    for damage in damages {
        sandbox.ok(&["service", "stop"]);
        for entry in walkdir::WalkDir::new(sandbox.state.join("projections")).into_iter().flatten() {
            if entry.file_type().is_file() && entry.file_name() != "meta.json" {
                let mut bytes = std::fs::read(entry.path()).unwrap();
                damage(&mut bytes);
                std::fs::write(entry.path(), bytes).unwrap();
            }
        }
        sandbox.ok(&["index"]);
        assert_eq!(everything(), before);
    }
}
