use serde_json::{Value, json};

use crate::sources::bench::Bench;

fn read(events: &[(&str, Value)]) -> Vec<String> {
    let start = [("session.start", json!({"context": {"cwd": "/shop"}}))];
    let event = |(number, (kind, data)): (usize, &(&str, Value))| json!({"type": kind, "data": data, "id": number.to_string(), "timestamp": "2026-05-01T10:00:00Z", "agentId": data["agent"]});
    let mut bench = Bench::new("copilot");
    bench.write_lines("s/events.jsonl", &Vec::from_iter(start.iter().chain(events).enumerate().map(event)));
    bench.capture()
}

#[test]
fn only_a_persons_words_are_prompts() {
    let events = [
        json!({"content": "fix it", "transformedContent": "fix it, and what a hook said"}),
        json!({"content": "wait", "delivery": "steering"}),
        json!({"content": "how to use PDFs", "source": "skill-pdf"}),
        json!({"content": "go on", "isAutopilotContinuation": true}),
        json!({"content": "look", "source": "agent-s", "agent": "a"}),
    ];
    assert_eq!(
        read(&events.map(|data| ("user.message", data))),
        ["s typed: fix it", "s queued: wait", "s/a briefing: look"]
    );
}

#[test]
fn a_response_is_its_reasoning_text_and_calls() {
    let calls = json!([
        {"toolCallId": "1", "name": "edit", "arguments": {"path": "a.rs", "old_str": "a", "new_str": "b"}},
        {"toolCallId": "2", "name": "apply_patch", "arguments": "*** Begin Patch\n*** Add File: b.rs\n+b\n*** End Patch"},
    ]);
    assert_eq!(
        read(&[
            ("assistant.message", json!({"reasoningText": "hm", "content": "On it", "toolRequests": calls})),
            ("tool.execution_start", json!({"toolCallId": "1", "toolName": "edit"})),
        ]),
        ["s thinking: hm", "s reply: On it", "s edit: edit /shop/a.rs a>b", "s apply_patch: edit /shop/b.rs >b"]
    );
}

#[test]
fn results_have_outcomes_and_nothing_that_a_hook_added() {
    let succeeded = |text: &str| json!({"success": true, "result": {"content": text}});
    let hooked = "boom\n<shellId: 0 completed with exit code 3>\n\nTool \"bash\" succeeded. \
                  Additional guidance from postToolUse hooks:\na hint";
    for (result, expected) in [
        (succeeded(hooked), "s failed: Exit code 3\nboom"),
        (succeeded("<exited with exit code 0>"), "s ok: "),
        (succeeded("Created a file"), "s ok: Created a file"),
        (json!({"success": false, "error": {"message": "No such path", "code": "failure"}}), "s failed: No such path"),
        (json!({"success": false, "error": {"message": "Denied by a hook", "code": "denied"}}), "s refused: "),
    ] {
        assert_eq!(read(&[("tool.execution_complete", result)]), [expected]);
    }
}

#[test]
fn totals_count_only_where_responses_have_no_records() {
    let used = json!({"model": "m", "inputTokens": 100, "cacheReadTokens": 60, "outputTokens": 9});
    let shutdown = ("session.shutdown", json!({"modelMetrics": {"old": {"requests": {"count": 2}, "usage": used}}}));
    assert_eq!(read(&[("session.usage_record", json!({"usage": used})), shutdown.clone()]), ["s m: 40+60>9"]);
    assert_eq!(read(&[shutdown]), ["s old: 40+60>9"]);
}

#[test]
fn an_answer_is_the_users_only_where_the_client_says_so() {
    let mut result = json!({"success": true, "result": {"content": "User selected: SQLite"}});
    assert_eq!(read(&[("tool.execution_complete", result.clone())]), ["s ok: User selected: SQLite"]);
    result["toolTelemetry"] = json!({"properties": {"outcome": "answered"}});
    assert_eq!(read(&[("tool.execution_complete", result)]), ["s ok: ", "s answer: SQLite"]);
}

#[test]
fn a_messages_output_counts_only_where_responses_have_no_records() {
    let message = ("assistant.message", json!({"model": "m", "outputTokens": 9}));
    assert_eq!(read(std::slice::from_ref(&message)), ["s m: 0+0>9"]);
    let record = ("session.usage_record", json!({"usage": {"model": "m", "inputTokens": 40, "outputTokens": 9}}));
    assert_eq!(read(&[record, message]), ["s m: 40+0>9"]);
}
