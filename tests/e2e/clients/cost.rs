use serde_json::{Value, json};

use crate::support::{Sandbox, Transcript};

fn respond(session: Transcript, id: &str, model: &str, usage: Value, stop_reason: Option<&str>) -> Transcript {
    let content = json!([{"type": "text", "text": "Done."}]);
    let message = json!({"id": id, "model": model, "content": content, "usage": usage, "stop_reason": stop_reason});
    session.row(&json!({"type": "assistant", "message": message}))
}

fn tokens(input: u64, output: u64) -> Value {
    json!({"input_tokens": input, "output_tokens": output})
}

fn cost(sandbox: &Sandbox) -> Option<f64> {
    sandbox.json(&["usage"])["totals"]["cost"].as_f64().map(|cost| (cost * 1e4).round() / 1e4)
}

#[test]
fn fast_mode_and_long_contexts_have_their_own_prices() {
    let sandbox = Sandbox::new();
    sandbox.configure(
        "[prices]\nm = { input = 1, output = 10, long_context = { above = 150000, input = 2, output = 15 } }\n\
         m-fast = { input = 5, output = 50 }",
    );
    // Both fall in one quarter of an hour, and only the second is long.
    let session = respond(sandbox.session(1).user("Sort the list"), "a", "m", tokens(100_000, 1000), Some("end_turn"));
    let long = json!({"input_tokens": 100_000, "cache_read_input_tokens": 100_000, "output_tokens": 1000});
    let session = respond(session, "b", "m", long, Some("end_turn"));
    sandbox.index(&[&session]);
    assert_eq!(cost(&sandbox), Some(0.345));

    let fast = json!({"input_tokens": 1000, "output_tokens": 100, "speed": "fast"});
    let session = respond(session, "c", "m", fast.clone(), Some("end_turn"));
    sandbox.index(&[&session]);
    assert_eq!(cost(&sandbox), Some(0.355));
    assert!((sandbox.json(&["tasks"])[0]["cost"].as_f64().unwrap() - 0.355).abs() < 1e-9);

    sandbox.index(&[&respond(session, "d", "claude-haiku-4-5", fast, Some("end_turn"))]);
    assert_eq!((cost(&sandbox), &sandbox.json(&["usage"])["unpriced"]), (None, &json!(["claude-haiku-4-5-fast"])));
}

#[test]
fn responses_that_share_an_id_count_apart() {
    let sandbox = Sandbox::new();
    let relayed = |session, input, output| respond(session, "relay", "m", tokens(input, output), Some("end_turn"));
    // One response in two rows, another in the same turn, and one like the first in the next turn.
    let first = relayed(relayed(relayed(sandbox.session(1).user("Explain it"), 100, 1), 100, 10), 200, 20);
    sandbox.index(&[&first]);
    sandbox.index(&[&relayed(first.user("Again"), 100, 10), &relayed(sandbox.session(2).user("Explain it"), 100, 10)]);
    let rows = sandbox.json(&["usage"])["rows"].take();
    let counts = |day: usize| ["input", "output", "calls"].map(|field| rows[day][field].as_u64().unwrap());
    assert_eq!([counts(0), counts(1)], [[400, 40, 3], [100, 10, 1]]);
}

#[test]
fn a_response_that_was_recorded_unfinished_makes_a_lower_bound() {
    let sandbox = Sandbox::new();
    let session = respond(sandbox.session(1).user("Survey it"), "a", "claude-opus-4-8", tokens(100, 2), None);
    sandbox.index(&[&session]);
    assert_eq!(sandbox.json(&["usage"])["totals"]["lower_bound"], true);
    assert!(sandbox.ok(&["usage"]).contains("≥2"));
    sandbox.index(&[&respond(session, "a", "claude-opus-4-8", tokens(100, 400), Some("end_turn"))]);
    let totals = sandbox.json(&["usage"])["totals"].take();
    assert_eq!((&totals["output"], &totals["lower_bound"]), (&json!(400), &json!(false)));
}

#[test]
fn a_refresh_prices_a_new_model_and_a_bad_list_changes_nothing() {
    let sandbox = Sandbox::new();
    let session = sandbox.session(1).user("Sort the list");
    sandbox.index(&[&respond(session, "a", "claude-quince-9-20300101", tokens(300_000, 0), Some("end_turn"))]);
    assert_eq!(cost(&sandbox), None);
    let entry = |provider, input| {
        json!({"litellm_provider": provider, "mode": "chat", "input_cost_per_token": input, "output_cost_per_token": 1e-5,
            "input_cost_per_token_above_200k_tokens": 2.0 * input, "output_cost_per_token_above_200k_tokens": 2e-5})
    };
    let list =
        json!({"us.anthropic.claude-quince-9": entry("bedrock", 9e-6), "claude-quince-9": entry("anthropic", 1e-6)});
    sandbox.write("list.json", list.to_string());
    assert_eq!(sandbox.json(&["prices", "refresh", "--from", "list.json"])["added"], 1);
    assert_eq!(cost(&sandbox), Some(0.6));
    for bad in ["<html>", "{}"] {
        sandbox.write("list.json", bad);
        assert!(sandbox.error(&["prices", "refresh", "--from", "list.json"]).contains("stay as they are"));
    }
    assert_eq!(cost(&sandbox), Some(0.6));
    assert!(sandbox.ok(&["prices"]).contains("claude-opus-4-8"));
}
