use backstory_schemas::{MARKER, MARKER_END};
use serde_json::{Value, json};

use crate::sources::bench::Bench;
use crate::sources::describe_call;

fn row(kind: &str, payload: Value) -> Value {
    json!({"timestamp": "2026-05-01T10:00:00Z", "type": kind, "payload": payload})
}

fn header(id: &str) -> Value {
    row("session_meta", json!({"id": id, "cwd": "/shop"}))
}

fn said(role: &str, text: &str) -> Value {
    row("response_item", json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}))
}

fn total(total: u64) -> Value {
    let last =
        json!({"input_tokens": 100, "cached_input_tokens": 60, "output_tokens": 9, "reasoning_output_tokens": 4});
    let info = json!({"total_token_usage": {"total_tokens": total}, "last_token_usage": last});
    row("event_msg", json!({"type": "token_count", "info": info}))
}

fn turn(id: &str, prompt: &str, tokens: u64) -> Vec<Value> {
    vec![
        row("event_msg", json!({"type": "task_started", "turn_id": id})),
        row("turn_context", json!({"model": "gpt"})),
        said("user", prompt),
        row("event_msg", json!({"type": "user_message", "message": prompt})),
        total(tokens),
        total(tokens),
    ]
}

fn read(rows: &[Value]) -> String {
    let mut bench = Bench::new("codex");
    bench.write_lines("a.jsonl", &[&[header("a")], rows].concat());
    bench.capture().iter().map(|event| &event[2..]).collect::<Vec<_>>().join(" | ")
}

#[test]
fn what_a_rollout_holds_twice_counts_once() {
    let rows = [turn("1", "yes", 109), turn("2", "yes", 218)].concat();
    assert_eq!(read(&rows), "typed: yes | gpt: 40+60>9 | typed: yes | gpt: 40+60>9");
    let record = row("token_usage_record", json!({"model": "new", "usage": {"input_tokens": 5, "output_tokens": 1}}));
    assert_eq!(read(&[record, total(6)]), "new: 5+0>1");
}

#[test]
fn forks_subagents_and_archiving_repeat_nothing() {
    let mut bench = Bench::new("codex");
    let original = [vec![header("1")], turn("2", "first", 109)].concat();
    bench.write_lines("original.jsonl", &original);
    bench.write_lines("fork.jsonl", &[vec![header("3")], original.clone(), turn("4", "second", 218)].concat());
    assert_eq!(bench.capture(), ["1 typed: first", "1 gpt: 40+60>9", "3 typed: second", "3 gpt: 40+60>9"]);

    let source = json!({"subagent": {"thread_spawn": {"parent_thread_id": "1"}}});
    let spawned = vec![row("session_meta", json!({"id": "6", "source": source}))];
    bench.write_lines(
        "sub.jsonl",
        &[spawned, original.clone(), turn("5", "unread", 218), turn("7", "look", 327)].concat(),
    );
    assert_eq!(bench.capture(), ["1/6 briefing: look", "1/6 gpt: 40+60>9"]);

    bench.write_lines("archived.jsonl", &original);
    bench.write_lines("continued.jsonl", &[row("session_meta", json!({"id": "8", "history_base": {}})), total(109)]);
    assert_eq!(bench.capture(), [""; 0]);
}

#[test]
fn only_a_persons_words_are_prompts() {
    let mut labelled = said("user", "A goal to pursue");
    labelled["payload"]["internal_chat_message_metadata_passthrough"] = json!({"content_item_kinds": ["goal.context"]});
    for (row, expected) in [
        (said("user", "<div> is misaligned"), "typed: <div> is misaligned"),
        (said("user", "# Context from my IDE setup:\na.rs\n## My request for Codex:\nfix it"), "typed: fix it"),
        (said("user", "<user_shell_command>ls</user_shell_command>"), "shell: ls"),
        (said("user", "# AGENTS.md instructions for /shop"), ""),
        (said("user", "<subagent_notification>done"), ""),
        (said("developer", "what a hook said"), ""),
        (labelled, ""),
    ] {
        assert_eq!(read(std::slice::from_ref(&row)), expected, "{row}");
    }
}

#[test]
fn results_have_outcomes_and_none_of_our_own_output() {
    let ours = format!("{MARKER}\nan old task\n{MARKER_END}");
    for (output, expected) in [
        (
            "Chunk ID: 1\nWall time: 1 seconds\nProcess exited with code 2\nOutput:\nboom".into(),
            "failed: Exit code 2\nboom",
        ),
        ("Exit code: 0\nWall time: 0 seconds\nOutput:\nExit code: 1".into(), "ok: Exit code: 1"),
        (json!({"output": ours, "metadata": {"exit_code": 0}}).to_string(), "ok: "),
        (format!("Wall time: 1 seconds\nOutput:\n{}", json!([{"type": "text", "text": ours}])), "ok: "),
        ("apply_patch verification failed: no".into(), "invalid: apply_patch verification failed: no"),
        ("Wall time: 9 seconds\nProcess running with session ID 4\nOutput:\nso far".into(), "running: so far"),
        ("exec command rejected by user".into(), "refused: "),
        (json!({"answers": {"store": {"answers": ["Redis"]}}}).to_string(), "ok:  | answer: Redis"),
    ] {
        let result = row("response_item", json!({"type": "function_call_output", "call_id": "c", "output": output}));
        assert_eq!(read(&[result]), expected, "{output}");
    }
}

#[test]
fn a_scripts_calls_are_read_from_their_events() {
    let changes = json!({"/shop/a.rs": {"type": "update", "unified_diff": "@@ -1 +1 @@\n-a\n+b\n"}});
    let event = |id| {
        let item =
            json!({"type": "FileChange", "id": id, "changes": changes, "status": "completed", "stdout": "M a.rs"});
        row("event_msg", json!({"type": "item_completed", "item": item}))
    };
    assert_eq!(read(&[event("exec-1"), event("call_1")]), "apply_patch: edit /shop/a.rs a>b | ok: M a.rs");
}

#[test]
fn a_commands_directory_is_decoded_only_if_it_is_a_url() {
    for (cwd, file) in [("file:///caf%C3%A9%20%231", "/café #1/a.rs"), ("/a%20b", "/a%20b/a.rs")] {
        let item = json!({"type": "CommandExecution", "id": "exec-1", "cwd": cwd, "command": ["sh", "-c", "cat a.rs"]});
        let events = read(&[row("event_msg", json!({"type": "item_completed", "item": item}))]);
        assert!(events.contains(file), "{events}");
    }
}

#[test]
fn the_first_clients_bare_rows_are_read() {
    let mut bench = Bench::new("codex");
    let arguments = json!({"command": ["zsh", "-lc", "cd src && sed -n 1,9p a.rs"]}).to_string();
    bench.write_lines(
        "a.jsonl",
        &[
            json!({"id": "a", "timestamp": "2025-08-01T10:00:00Z"}),
            json!({"record_type": "state"}),
            said("user", "<environment_context>\n<cwd>/shop</cwd>")["payload"].take(),
            json!({"type": "function_call", "name": "shell", "call_id": "c", "arguments": arguments}),
            json!([1]),
        ],
    );
    assert_eq!(bench.capture(), ["a shell: run cd src && sed -n 1,9p a.rs read /shop/src/a.rs"]);
    assert_eq!(bench.tailer.report().0.skipped_lines, 1);
}

#[test]
fn a_patch_names_every_file_that_it_changes() {
    let patch = "*** Begin Patch\n*** Add File: new\n+one\n+two\n*** Update File: kept\n@@ fn a\n same\n-old\n+new\n@@\n+end\n\
                 *** End of File\n*** Update File: from\n*** Move to: to\n@@\n-x\n+y\n*** Delete File: gone\n*** End Patch";
    let edits = [
        ("new", "", "one\ntwo"),
        ("kept", "same\nold", "same\nnew"),
        ("kept", "", "end"),
        ("from", "", ""),
        ("to", "x", "y"),
        ("gone", "", ""),
    ];
    let expected =
        edits.map(|(path, old, new)| super::Effect::Edit { path: path.into(), old: old.into(), new: new.into() });
    for patch in [patch.to_owned(), patch.replace('\n', "\r\n")] {
        assert_eq!(describe_call("codex", "apply_patch", &json!({"command": patch})).effects, expected);
    }
    let through_the_shell = json!({"cmd": format!("apply_patch <<'EOF'\n{patch}\nEOF")});
    assert_eq!(describe_call("codex", "exec_command", &through_the_shell).effects[1..], expected);
}

fn at(second: i64, mut row: Value) -> Value {
    row["timestamp"] = json!(backstory_schemas::Time(second * 1000));
    row
}

#[test]
fn a_packed_rollout_is_read_in_turns_and_repeats_nothing() {
    let mut bench = Bench::new("codex");
    let bulk = row("world_state", json!({"state": "x".repeat(9 << 20)}));
    let rows = [header("a"), said("user", "first"), bulk, said("user", "second")];
    bench.write_lines("a.jsonl", &rows[..2]);
    assert_eq!(bench.capture(), ["a typed: first"]);
    let text: String = rows.iter().map(|row| format!("{row}\n")).collect();
    bench.write("a.jsonl.zst", zstd::encode_all(text.as_bytes(), 1).unwrap());
    assert_eq!(bench.capture(), ["a typed: second"]);
    bench.write("b.jsonl.zst", "not packed");
    assert_eq!((bench.capture().len(), bench.tailer.report().1.len()), (0, 1));
}

#[test]
fn another_agents_session_is_not_read_from_codexs_copy() {
    let rows = [turn("external-import-turn-1", "copied", 50), turn("2", "new", 159)].concat();
    assert_eq!(read(&rows), "typed: new | gpt: 40+60>9");
}

#[test]
fn a_message_to_the_user_is_a_reply() {
    let arguments = json!({"message": "Halfway"}).to_string();
    let rows = [
        json!({"type": "additional_tools", "id": "at", "tools": []}),
        json!({"type": "function_call", "name": "send_message_to_user_async", "call_id": "c", "arguments": arguments}),
        json!({"type": "function_call_output", "call_id": "c", "output": r#"{"accepted":true}"#}),
    ];
    assert_eq!(read(&rows.map(|item| row("response_item", item))), "reply: Halfway");
}

#[test]
fn turns_that_were_rolled_back_or_reverted_are_withdrawn() {
    let back = |second, turns| at(second, row("event_msg", json!({"type": "thread_rolled_back", "num_turns": turns})));
    let asked = |second: i64| at(second, said("user", &second.to_string()));
    assert_eq!(
        read(&[asked(1), asked(2), asked(3), back(4, 1), asked(5), back(6, 2)]),
        "typed: 1 | typed: 2 | typed: 3 | withdrawn since 3000 | typed: 5 | withdrawn since 2000"
    );

    let (mut bench, id) = (Bench::new("codex"), "01900000-0000-7000-8000-000000000001");
    let mut rows = [at(0, header(id)), asked(1), asked(2)];
    rows.iter_mut().enumerate().for_each(|(ordinal, row)| row["ordinal"] = ordinal.into());
    bench.write_lines(&format!("sessions/rollout-{id}.jsonl"), &rows);
    assert_eq!(bench.capture().len(), 2);
    let base = json!({"thread_id": id, "end_ordinal_exclusive": 2});
    let continued = at(3, row("session_meta", json!({"id": id, "history_base": base})));
    bench.write_lines(&format!("sessions/rollout-{id}_next.jsonl"), &[continued]);
    assert_eq!(bench.capture(), [format!("{id} withdrawn since 1001")]);
}

#[test]
fn a_prompt_that_codex_exec_was_given_is_marked() {
    let mut bench = Bench::new("codex");
    let header = row("session_meta", json!({"id": "a", "source": "exec"}));
    bench.write_lines("a.jsonl", &[header, said("user", "review it"), said("user", "and then?")]);
    assert_eq!(bench.capture(), ["a typed: review it", "a programmatic", "a typed: and then?"]);
}
