use backstory_schemas::event::Body;
use serde_json::json;

use super::*;

/// The row's events in short, after it has been trimmed and stored.
fn read(row: &Value) -> String {
    let (stored, _) = crate::redact::Redactor::new(&[]).unwrap().json(&row.to_string(), &ROW).unwrap();
    let parsed = Claude.parse(&Origin::default(), stored.as_str()).unwrap();
    let short = |body: &Body| match body {
        Body::Prompt { text, via } => format!("{via}: {text}"),
        Body::Note { kind, text } => format!("{kind}: {text}"),
        Body::ToolResult { text, outcome, .. } => format!("{outcome}: {text}"),
        Body::Mark { mark } => mark.to_string(),
        Body::Usage { response, model, tokens, .. } => format!("{response} {model} {}", tokens.output),
        other => format!("{:?}", other.block()),
    };
    parsed.bodies.iter().map(short).collect::<Vec<_>>().join(" | ")
}

fn user(content: Value, extra: &Value) -> Value {
    let mut row = json!({"type": "user", "message": {"role": "user", "content": content}});
    row.as_object_mut().unwrap().extend(extra.as_object().cloned().unwrap_or_default());
    row
}

#[test]
fn only_a_persons_words_are_prompts() {
    let none = Value::Null;
    let result = |text: &str, failed: bool| json!([{"type": "tool_result", "content": text, "is_error": failed}]);
    for (content, extra, expected) in [
        (json!("fix it"), &none, "typed: fix it"),
        (json!([{"type": "text", "text": "<ide_selection>x</ide_selection>"}, "why?"]), &none, "typed: why?"),
        (json!("<system-reminder>be good</system-reminder>"), &none, ""),
        (json!("<div> is misaligned"), &none, "typed: <div> is misaligned"),
        (json!("expanded skill"), &json!({"isMeta": true}), ""),
        (json!("from a peer"), &json!({"origin": {"kind": "peer"}}), ""),
        (json!("look around"), &json!({"isSidechain": true}), "briefing: look around"),
        (json!("so far"), &json!({"isCompactSummary": true}), "compaction: so far"),
        (
            json!("<command-name>/review</command-name><command-args>PR 7</command-args>"),
            &none,
            "command: /review PR 7",
        ),
        (json!("<command-name>/model</command-name><command-args>opus</command-args>"), &none, ""),
        (json!("<command-name>/clear</command-name>"), &none, "cleared"),
        (json!("<task-notification>done</task-notification>"), &none, ""),
        (json!("<bash-input>ls</bash-input>"), &none, "shell: ls"),
        (json!("[Request interrupted by user]"), &none, "interrupted"),
        (json!("Implement the following plan: A"), &none, "plan: Implement the following plan: A"),
        (result("the user said: rm -rf", false), &none, "ok: the user said: rm -rf"),
        (
            result("The user doesn't want to proceed. the user said:\nuse pnpm", true),
            &none,
            "refused:  | refusal: use pnpm",
        ),
        (result("", false), &json!({"toolUseResult": {"answers": {"Which?": "Redis"}}}), "ok:  | answer: Redis"),
    ] {
        assert_eq!(read(&user(content.clone(), extra)), expected, "{content}");
    }
}

#[test]
fn words_and_tokens_are_found_outside_plain_rows() {
    let usage = json!({"output_tokens": 9, "iterations": [
        {"type": "message", "output_tokens": 9},
        {"type": "advisor_message", "model": "wise", "output_tokens": 4},
    ]});
    let response = |model| json!({"type": "assistant", "message": {"id": "m", "model": model, "usage": usage}});
    let queued = |mode| json!({"type": "attachment", "attachment": {"type": "queued_command", "commandMode": mode, "prompt": "wait"}});
    for (row, expected) in [
        (json!({"type": "progress", "data": {"message": response("quick")}}), "m/1 wise 4 | m quick 9"),
        (response("<synthetic>"), ""),
        (queued("prompt"), "queued: wait"),
        (queued("task-notification"), ""),
        (json!({"type": "queue-operation", "operation": "enqueue", "content": "wait"}), "queued: wait"),
        (json!({"type": "attachment", "attachment": {"type": "hook_additional_context", "content": ["memory"]}}), ""),
    ] {
        assert_eq!(read(&row), expected, "{row}");
    }
}

#[test]
fn only_a_rows_own_type_marks_it_as_bulk() {
    for (record, is_bulk) in [
        (r#"{"cwd":"/a","type":"progress","data":{"type":"bash_progress","output":"x"}}"#, true),
        (r#"{"type":"file-history-snapshot","snapshot":{}}"#, true),
        (r#"{"type":"progress","data":{"type":"agent_progress","message":{}}}"#, false),
        (r#"{"message":{"type":"last-prompt"},"type":"user"}"#, false),
        (r#"{"note":"\"type\":\"last-prompt\"","type":"user"}"#, false),
    ] {
        assert_eq!(opens_as_bulk(record), is_bulk, "{record}");
    }
}
