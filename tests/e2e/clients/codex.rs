use serde_json::{Value, json};

use crate::support::Sandbox;

const THREAD: &str = "01900000-0000-7000-8000-000000000001";
const FORK: &str = "01900000-0000-7000-8000-000000000002";

fn save(sandbox: &Sandbox, thread: &str, rows: &[Value]) {
    let text: String = rows.iter().map(|row| format!("{row}\n")).collect();
    sandbox.write(sandbox.home.join(format!(".codex/sessions/2026/03/01/rollout-{thread}.jsonl")), text);
}

fn row(minute: u32, second: u32, kind: &str, payload: Value) -> Value {
    json!({"timestamp": format!("2026-03-01T10:{minute:02}:{second:02}Z"), "type": kind, "payload": payload})
}

/// Migration adds fields to the reasoning and to the counts.
fn turn(minute: u32, topic: &str, migrated: bool) -> Vec<Value> {
    let said =
        |role, text: String| json!({"type": "message", "role": role, "content": [{"type": "text", "text": text}]});
    let mut reasoning =
        json!({"type": "reasoning", "summary": [{"type": "text", "text": format!("Pondering {topic}")}]});
    let mut last = json!({"input_tokens": 1000, "output_tokens": 100});
    if migrated {
        (reasoning["content"], last["cache_write_input_tokens"]) = (Value::Null, 0.into());
    }
    let info = json!({"total_token_usage": {"total_tokens": minute * 1100}, "last_token_usage": last});
    vec![
        row(minute, 0, "event_msg", json!({"type": "task_started", "turn_id": format!("turn-{minute}")})),
        row(minute, 1, "response_item", said("user", format!("Round the {topic} invoice"))),
        row(minute, 2, "response_item", reasoning),
        row(minute, 3, "response_item", said("assistant", format!("The {topic} invoice is rounded."))),
        row(minute, 4, "event_msg", json!({"type": "token_count", "info": info})),
    ]
}

/// A thread and a fork of it, as Codex wrote them or as `codex migrate-rollouts` leaves them.
fn save_family(sandbox: &Sandbox, migrated: bool) {
    let mode = if migrated { "paginated" } else { "legacy" };
    let header = |id, original: Option<&str>| {
        row(
            0,
            0,
            "session_meta",
            json!({"id": id, "cwd": sandbox.project, "forked_from_id": original, "history_mode": mode}),
        )
    };
    let original = [vec![header(THREAD, None)], turn(1, "quince", migrated), turn(2, "medlar", migrated)].concat();
    save(sandbox, THREAD, &original);
    let mut copy = original[usize::from(migrated)..].to_vec();
    copy.iter_mut().for_each(|row| row["timestamp"] = "2026-03-01T10:30:00Z".into());
    save(sandbox, FORK, &[vec![header(FORK, Some(THREAD))], copy, turn(31, "sloe", migrated)].concat());
}

fn holdings(sandbox: &Sandbox) -> (Value, [usize; 3]) {
    sandbox.ok(&["index"]);
    let hits = ["quince", "medlar", "sloe"].map(|topic| {
        let of_kind = |kind| sandbox.column(&["search", "--mode", "text", "--kind", kind, topic], "id").len();
        ["prompt", "thinking", "reply"].map(of_kind).iter().sum()
    });
    (sandbox.json(&["usage"])["totals"]["input"].take(), hits)
}

#[test]
fn migrating_rollouts_doubles_nothing() {
    for readings in [&[false, true][..], &[true]] {
        let sandbox = Sandbox::new();
        for &migrated in readings {
            save_family(&sandbox, migrated);
            assert_eq!(holdings(&sandbox), (json!(3000), [3, 3, 3]), "{readings:?}");
        }
        sandbox.ok(&["rebuild"]);
        assert_eq!(holdings(&sandbox), (json!(3000), [3, 3, 3]), "{readings:?}");
    }
}

#[test]
fn a_title_from_the_index_joins_its_session_and_keeps_to_exclusions() {
    for (settings, expected) in [("", vec![THREAD]), ("[privacy]\nexclude = ['shop']", vec![])] {
        let sandbox = Sandbox::new();
        sandbox.configure(settings);
        save_family(&sandbox, true);
        let entry = json!({"id": THREAD, "thread_name": "Damson rounding", "updated_at": "2026-04-01T00:00:00Z"});
        sandbox.write(sandbox.home.join(".codex/session_index.jsonl"), format!("{entry}\n"));
        sandbox.ok(&["index"]);
        assert_eq!(sandbox.column(&["search", "damson"], "session"), expected);
        assert_eq!(sandbox.ok(&["export"]).contains("Damson"), !expected.is_empty());
    }
}

#[test]
fn priority_mode_has_its_own_price() {
    let sandbox = Sandbox::new();
    sandbox.configure("[prices]\nm = { input = 1000, output = 0 }\nm-fast = { input = 3000, output = 0 }");
    let settings = |tier: Option<&str>| {
        vec![row(
            0,
            0,
            "event_msg",
            json!({"type": "thread_settings_applied", "thread_settings": {"service_tier": tier}}),
        )]
    };
    let header =
        vec![row(0, 0, "session_meta", json!({"id": THREAD})), row(0, 0, "turn_context", json!({"model": "m"}))];
    let rows = [header, settings(Some("priority")), turn(1, "quince", false), settings(None), turn(2, "sloe", false)];
    save(&sandbox, THREAD, &rows.concat());
    sandbox.ok(&["index"]);
    let rows = sandbox.json(&["usage", "model"])["rows"].take();
    assert_eq!((&rows[0]["key"], &rows[0]["cost"], &rows[1]), (&json!("m"), &json!(4.0), &Value::Null));
}

#[test]
fn what_was_forgotten_does_not_come_back_with_a_migration() {
    let sandbox = Sandbox::new();
    save_family(&sandbox, false);
    sandbox.ok(&["index"]);
    sandbox.ok(&["forget", "--matching", "quince", "--yes"]);
    save_family(&sandbox, true);
    for _ in 0..2 {
        assert_eq!(holdings(&sandbox), (json!(3000), [0, 3, 3]));
        assert!(!sandbox.ok(&["export"]).contains("quince"));
        sandbox.ok(&["rebuild"]);
    }
}
