use serde_json::{Value, json};

use crate::sources::bench::Bench;

fn asked(text: &str) -> Value {
    let text =
        format!("<timestamp>Monday, Aug 24, 2026, 3:01 PM (UTC)</timestamp>\n<user_query>\n{text}\n</user_query>");
    json!({"role": "user", "message": {"content": [{"type": "text", "text": text}]}})
}

fn answered(text: &str, path: &str) -> Value {
    let edit = json!({"type": "tool_use", "name": "StrReplace", "input": {"path": path, "old_string": "a", "new_string": "b"}});
    json!({"role": "assistant", "message": {"content": [{"type": "text", "text": text}, edit]}})
}

#[test]
fn a_chat_that_is_written_anew_repeats_nothing() {
    let (mut bench, file) = (Bench::new("cursor"), "gone-my-shop/agent-transcripts/s/s.jsonl");
    let ended = |status| json!({"type": "turn_ended", "status": status});
    let first = [asked("yes"), answered("On it\n\n[REDACTED]", "/gone/my_shop/src/a.rs")];
    bench.write_lines(file, &[&first[..], &[ended("success")]].concat());
    assert_eq!(bench.capture(), ["s typed: yes", "s reply: On it", "s StrReplace: edit /gone/my_shop/src/a.rs a>b"]);
    bench.write_lines(file, &[&first[..], &[asked("yes"), answered("[REDACTED]", "b.rs"), ended("aborted")]].concat());
    assert_eq!(bench.capture(), ["s typed: yes", "s StrReplace: edit /gone/my_shop/b.rs a>b", "s interrupted"]);
    bench.write_lines(file, &[&first[..], &[asked("no")]].concat());
    assert_eq!(bench.capture(), ["s typed: no"]);
    bench.write_lines("gone-my-shop/agent-transcripts/s/subagents/a.jsonl", &[asked("look")]);
    bench.write_lines("gone-my-shop/mcps/other.jsonl", &[asked("no chat")]);
    assert_eq!(bench.capture(), ["s/a briefing: look"]);
}

#[test]
fn the_directory_is_found_from_the_folders_name_unless_two_fit() {
    let bench = Bench::new("cursor");
    let shop = bench.write("my.code/the shop/a.rs", "").parent().unwrap().to_str().unwrap().to_owned();
    let folder = shop.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let transcript = bench.write(&format!("{}/agent-transcripts/s.jsonl", &folder[1..]), "");
    assert_eq!(super::directory::of(&transcript), Some(shop));
    bench.write("my.code/the/shop/a.rs", "");
    assert_eq!(super::directory::of(&transcript), None);
    bench.write(&format!("{}/.workspace-trusted", &folder[1..]), r#"{"workspacePath": "/shop"}"#);
    assert_eq!(super::directory::of(&transcript).as_deref(), Some("/shop"));
}
