use serde_json::{Value, json};

use crate::sources::bench::Bench;

fn user(text: &str) -> Value {
    json!({"id": text, "type": "user", "content": [{"text": text}]})
}

/// One response as it grows.
fn growing() -> [Value; 3] {
    let tokens = json!({"input": 100, "cached": 60, "output": 5, "thoughts": 4});
    let thoughts = json!([{"subject": "Tests", "description": "Run them"}]);
    let mut stages = [(); 3]
        .map(|()| json!({"id": "m", "type": "gemini", "model": "flash", "content": "On it", "thoughts": thoughts}));
    let call = |status, result| json!([{"id": "c", "name": "run_shell_command", "args": {"command": "make"}, "status": status, "result": result}]);
    let response = |id, output| json!({"functionResponse": {"id": id, "response": {"output": output}}});
    let output = "Output: boom\nExit Code: 2\nProcess Group PGID: 7\n\n<hook_context>a hint</hook_context>";
    stages[1]["toolCalls"] = call("scheduled", Value::Null);
    stages[2]["toolCalls"] = call("success", json!([response("other", "fine"), response("c", output)]));
    stages[2]["tokens"] = tokens;
    stages
}

#[test]
fn both_forms_give_each_piece_once() {
    let expected = [
        "s typed: build",
        "s thinking: Tests\nRun them",
        "s reply: On it",
        "s run_shell_command: run make",
        "s flash: 40+60>9",
        "s failed: Exit code 2\nboom",
    ];
    let (mut whole, mut lines) = (Bench::new("gemini"), Bench::new("gemini"));
    let (mut records, mut read) = (vec![json!({"sessionId": "s"}), user("build")], [Vec::new(), Vec::new()]);
    for stage in growing() {
        let chat = format!("\u{feff}{:#}", json!({"sessionId": "s", "messages": [user("build"), stage]}))
            .replace('\n', "\r\n");
        for text in [&chat[..chat.len() / 2], &chat] {
            whole.write("p/chats/session-1.json", text);
            read[0].extend(whole.capture());
        }
        records.extend([stage, json!({"$set": {"messages": [user("rewritten")]}})]);
        lines.write_lines("p/chats/session-1.jsonl", &records);
        read[1].extend(lines.capture());
    }
    assert_eq!(read, [expected, expected]);
    assert_eq!(whole.tailer.report().0.skipped_lines, 0);
    // Resuming a chat of the old form copies it to the new.
    whole.write_lines("p/chats/session-1.jsonl", &records);
    assert_eq!(whole.capture(), [""; 0]);
}

#[test]
fn only_a_persons_words_are_prompts() {
    let mut bench = Bench::new("gemini");
    let texts = [
        "<session_context>\nThis is",
        "<hook_context>memory</hook_context>",
        "<hook_context>memory</hook_context>\n\nfix it",
        "see @a.rs\n--- Content from referenced files ---\nfn a() {}",
        "System: Please continue.",
    ];
    bench.write_lines("p/chats/session-1.jsonl", &[&[json!({"sessionId": "s"})], &texts.map(user)[..]].concat());
    assert_eq!(bench.capture(), ["s typed: fix it", "s typed: see @a.rs"]);
    bench.write_lines("p/chats/s/helper.jsonl", &[json!({"sessionId": "helper", "kind": "subagent"}), user("look")]);
    bench.write("p/logs.json", "[]");
    assert_eq!(bench.capture(), ["s/helper briefing: look"]);
}

#[test]
fn the_directory_comes_from_the_marker_or_from_any_chat_of_the_project() {
    let chat = |call: Value| json!({"sessionId": "s", "messages": [{"toolCalls": [call]}]}).to_string();
    let context = user("<session_context>\n- **Workspace Directories:**\n  - /shop\n");
    for (name, text) in [
        (".project_root", "/shop\n".into()),
        ("chats/other.jsonl", json!({"$set": {"messages": [context]}}).to_string()),
        ("chats/other.json", chat(json!({"description": "ls [current working directory /shop] (List)"}))),
        (
            "chats/other.json",
            chat(json!({"args": {"file_path": "src/b.rs"}, "resultDisplay": {"filePath": "/shop/src/b.rs"}})),
        ),
    ] {
        let mut bench = Bench::new("gemini");
        bench.write(&format!("p/{name}"), text);
        let read =
            json!({"id": "m", "type": "gemini", "toolCalls": [{"name": "read_file", "args": {"file_path": "a.rs"}}]});
        bench.write_lines("p/chats/session-1.jsonl", &[json!({"sessionId": "s"}), read]);
        assert!(bench.capture().contains(&"s read_file: read /shop/a.rs".into()), "{name}");
    }
}

#[test]
fn a_compression_repeats_no_turn() {
    let mut bench = Bench::new("gemini");
    let reply = json!({"id": "r", "type": "gemini", "content": [{"text": "Got it."}]});
    let (summary, end) = (user("<state_snapshot>so far</state_snapshot>"), json!({"$patch": {}}));
    let records = [json!({"sessionId": "s"}), summary, reply, user("spared"), end, user("next")];
    bench.write_lines("p/chats/session-1.jsonl", &records);
    assert_eq!(bench.capture(), ["s compaction: <state_snapshot>so far</state_snapshot>", "s typed: next"]);
}

#[test]
fn a_rewind_withdraws_the_turns_from_its_message_on() {
    let mut bench = Bench::new("gemini");
    let asked = |id, time| json!({"id": id, "type": "user", "content": id, "timestamp": backstory_schemas::Time(time)});
    let records = [json!({"sessionId": "s"}), asked("a", 1000), asked("b", 2000), json!({"$rewindTo": "b"})];
    bench.write_lines("shop/chats/session-1.jsonl", &records);
    assert_eq!(bench.capture(), ["s typed: a", "s typed: b", "s withdrawn since 2000"]);
}
