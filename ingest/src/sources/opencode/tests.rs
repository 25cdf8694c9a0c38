use backstory_schemas::{MARKER, MARKER_END, Time};
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::sources::bench::Bench;

/// A database that stays open, as OpenCode's does.
struct Store {
    database: Connection,
    bench: Bench,
    /// When rows are said to have changed.
    now: i64,
}

impl Store {
    fn new() -> Self {
        let bench = Bench::new("opencode");
        let database = Connection::open(bench.write("opencode.db", "")).unwrap();
        let schema = "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
            CREATE TABLE session (id TEXT PRIMARY KEY, parent_id, title, directory DEFAULT '/shop', time_created DEFAULT 0);
            CREATE TABLE message (id TEXT PRIMARY KEY, session_id, time_updated, data, time_created AS (data ->> '$.time.created'));
            CREATE TABLE session_v2 (id TEXT PRIMARY KEY, parent_id, title, directory DEFAULT '/shop', time_created DEFAULT 0);
            CREATE TABLE session_message (id TEXT PRIMARY KEY, session_id, time_updated, data, type AS (data ->> '$.kind'));
            INSERT INTO session_v2 (id, parent_id) VALUES ('s', NULL), ('fork', NULL), ('child', 's');
            CREATE TABLE part (id TEXT PRIMARY KEY, message_id, time_updated, data);
            INSERT INTO session (id, parent_id, title) VALUES
                ('s', NULL, 'New session - today'), ('fork', NULL, ''), ('child', 's', 'A'), ('grandchild', 'child', 'B');";
        database.execute_batch(schema).unwrap();
        Self { database, bench, now: Time::now().0 + Time::HOUR }
    }

    fn put(&self, table: &str, id: &str, owner: &str, data: &Value) {
        let upsert = format!(
            "INSERT INTO {table} VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET time_updated = ?3, data = ?4"
        );
        self.database.execute(&upsert, (id, owner, self.now, data.to_string())).unwrap();
    }

    fn prompt(&self, session: &str, created: i64, text: &str) {
        let id = format!("{session}{created}");
        self.put("message", &id, session, &json!({"role": "user", "time": {"created": created}}));
        self.put("part", &id, &id, &json!({"type": "text", "text": text}));
    }
}

#[test]
fn a_row_that_changes_in_place_is_kept_once_it_is_final() {
    let mut store = Store::new();
    let mut message = json!({"role": "assistant", "modelID": "m", "time": {"created": 1}});
    store.put("message", "m", "s", &message);
    let tool = |state| json!({"type": "tool", "tool": "bash", "callID": "c", "state": state});
    let (input, output) = (json!({"command": "make"}), format!("boom\n\n{MARKER}\na hint\n{MARKER_END}"));
    for (id, part, expected) in [
        ("1", json!({"type": "text", "text": "On", "time": {"start": 2}}), None),
        ("1", json!({"type": "text", "text": "On it", "time": {"start": 2, "end": 3}}), Some("s reply: On it")),
        ("2", tool(json!({"status": "pending", "input": {}})), None),
        ("2", tool(json!({"status": "running", "input": input})), Some("s bash: run make")),
        (
            "2",
            tool(json!({"status": "completed", "input": input, "output": output, "metadata": {"exit": 2}})),
            Some("s failed: Exit code 2\nboom"),
        ),
        ("2", tool(json!({"status": "completed", "input": input, "output": "[pruned]"})), None),
        ("3", json!({"type": "text", "text": "injected", "synthetic": true, "time": {"end": 3}}), None),
    ] {
        store.put("part", id, "m", &part);
        assert_eq!(store.bench.capture(), Vec::from_iter(expected), "{part}");
    }
    message["time"]["completed"] = 9.into();
    message["tokens"] = json!({"total": 109, "input": 40, "output": 5, "reasoning": 4, "cache": {"read": 60}});
    store.database.execute("UPDATE session SET title = 'Build' WHERE id = 's'", []).unwrap();
    store.put("message", "m", "s", &message);
    assert_eq!(store.bench.capture(), ["s m: 40+60>9", "s title: Build"]);
}

#[test]
fn a_fork_repeats_nothing_and_subagents_belong_to_the_first_session() {
    let mut store = Store::new();
    for (session, created, text) in [("s", 1, "yes"), ("fork", 1, "yes"), ("fork", 2, "yes"), ("grandchild", 3, "look")]
    {
        store.prompt(session, created, text);
    }
    assert_eq!(store.bench.capture(), ["s typed: yes", "fork typed: yes", "s/grandchild briefing: look"]);
}

#[test]
fn a_message_that_takes_the_place_of_a_reverted_one_is_found() {
    let mut store = Store::new();
    let now = std::mem::replace(&mut store.now, 0);
    (1..4).for_each(|created| store.prompt("s", created, "old"));
    assert_eq!(store.bench.capture().len(), 3);
    store.database.execute("DELETE FROM message WHERE rowid > 1", []).unwrap();
    store.now = now;
    store.prompt("s", 4, "new");
    assert_eq!(store.bench.capture(), ["s typed: new"]);
}

#[test]
fn a_large_store_is_read_in_turns_and_a_bad_row_costs_only_itself() {
    let mut store = Store::new();
    store.now = 0;
    for created in 1..12 {
        store.prompt("s", created, "hello");
        store.put(
            "part",
            &format!("file{created}"),
            &format!("s{created}"),
            &json!({"type": "file", "url": "x".repeat(1 << 20)}),
        );
    }
    store.database.execute("UPDATE part SET data = '{' WHERE id = 's2'", []).unwrap();
    assert_eq!(store.bench.capture().len(), 10);
    assert_eq!(store.bench.tailer.report().0.skipped_lines, 1);
}

#[test]
fn an_imported_sessions_files_move_with_it() {
    let mut store = Store::new();
    for (created, root, expected) in
        [(1, "/elsewhere", "s read: read /shop/a.rs"), (2, "/", "s read: read /elsewhere/a.rs")]
    {
        let message =
            json!({"role": "assistant", "time": {"created": created}, "path": {"cwd": "/elsewhere", "root": root}});
        let state = json!({"status": "running", "input": {"filePath": "/elsewhere/a.rs"}});
        store.put("message", root, "s", &message);
        store.put("part", root, root, &json!({"type": "tool", "tool": "read", "state": state}));
        assert_eq!(store.bench.capture(), [expected]);
    }
}

#[test]
fn version_2_is_read_as_it_streams() {
    let mut store = Store::new();
    let mut message = json!({"kind": "assistant", "model": {"id": "m"}, "time": {"created": 1}});
    let text = |text| json!({"type": "text", "text": text});
    let tool =
        |id, name, state| json!({"type": "tool", "id": id, "name": name, "state": state, "time": {"created": 2}});
    let (make, edit) = (json!({"command": "make"}), json!({"path": "a.rs", "oldString": "a", "newString": "b"}));
    let output = [text("boom"), text("Exited with code 2")];
    let ended = json!({"status": "completed", "input": make, "content": output, "metadata": {"exit": 2}});
    let refusal = json!({"type": "permission.rejected", "message": "use b.rs"});
    for (content, expected) in [
        (vec![text("On")], &[][..]),
        (vec![text("On it"), tool("c", "shell", json!({"status": "streaming", "input": "{"}))], &["s reply: On it"]),
        (vec![text("On it"), tool("c", "shell", json!({"status": "running", "input": make}))], &["s shell: run make"]),
        (vec![text("On it"), tool("c", "shell", ended)], &["s failed: Exit code 2\nboom"]),
        (
            vec![tool("d", "edit", json!({"status": "error", "input": edit, "error": refusal}))],
            &["s edit: edit /shop/a.rs a>b", "s refused: ", "s refusal: use b.rs"],
        ),
    ] {
        message["content"] = content.into();
        store.put("session_message", "m", "s", &message);
        assert_eq!(store.bench.capture(), expected, "{message}");
    }
    let streamed = "CREATE TABLE session_part AS SELECT 'm' AS message_id, 0 AS ordinal, ? AS data";
    let running = tool("e", "read", json!({"status": "running", "input": {"path": "b.rs"}}));
    store.database.execute(streamed, [running.to_string()]).unwrap();
    assert_eq!(store.bench.capture(), ["s read: read /shop/b.rs"]);
    message["time"]["completed"] = 9.into();
    message["tokens"] = json!({"input": 40, "output": 5, "reasoning": 4, "cache": {"read": 60}});
    store.put("session_message", "m", "s", &message);
    assert_eq!(store.bench.capture(), ["s m: 40+60>9"]);
}

#[test]
fn an_upgrade_to_version_2_repeats_nothing() {
    let mut store = Store::new();
    store.prompt("s", 1, "old");
    assert_eq!(store.bench.capture(), ["s typed: old"]);
    for (session, kind, created, text) in [
        ("s", "user", 1, "old"),
        ("fork", "user", 1, "old"),
        ("s", "synthetic", 2, "injected"),
        ("s", "user", 3, "new"),
        ("fork", "user", 3, "new"),
        ("child", "user", 4, "look"),
    ] {
        let message = json!({"kind": kind, "text": text, "time": {"created": created}});
        store.put("session_message", &format!("{session}{created}"), session, &message);
    }
    assert_eq!(store.bench.capture(), ["s typed: new", "s/child briefing: look"]);
}

#[test]
fn sessions_in_a_table_of_a_later_version_are_reported() {
    let mut store = Store::new();
    store.prompt("s", 1, "old");
    for (change, is_reported) in
        [("CREATE TABLE session_v3 (id)", false), ("INSERT INTO session_v3 VALUES ('s')", true)]
    {
        store.database.execute(change, []).unwrap();
        store.bench.capture();
        assert_eq!(
            store.bench.tailer.report().1.iter().any(|problem| problem.what.contains("session_v3")),
            is_reported
        );
    }
}
