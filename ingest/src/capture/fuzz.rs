//! Mutates real-looking input, and checks that no parser panics and that what is kept can be read.
//! `FUZZ_ROUNDS=2000000 cargo test --lib fuzz` runs it for long; keep each find as a case in the parser's own tests.

use backstory_schemas::text;

use super::{Intake, Position, Stamp, lines};
use crate::redact::Redactor;
use crate::{repository, shell, sources};

const SEEDS: &[&str] = &[
    r#"{"type":"user","uuid":"u","cwd":"/p","message":{"content":"<command-name>/x</command-name><command-args>a</command-args>"}}"#,
    r#"{"type":"user","message":{"content":[{"type":"tool_result","is_error":true,"content":"The user doesn't want to. the user said: no"}]}}"#,
    r#"{"type":"queue-operation","operation":"enqueue","content":"/é <system-reminder>x</system-reminder>"}"#,
    r#"{"type":"assistant","message":{"usage":{"output_tokens":1},"content":[{"type":"tool_use","id":"1","name":"Edit","input":{"file_path":"../a"}}]}}"#,
    r#"{"type":"response_item","payload":{"type":"custom_tool_call","name":"apply_patch","call_id":"1","input":"*** Begin Patch\n*** Update File: a\n-x\n+y\n"}}"#,
    r#"{"id":"1","type":"gemini","content":"x","toolCalls":[{"id":"1","name":"replace","status":"success","args":{"file_path":"a"}}]}"#,
    "export API_TOKEN='a1b2c3d4e5f6' && curl -u me:pw https://me:pw@host?token=a1b2c3d4e5f6 <private>x</private>",
    "-----BEGIN PRIVATE KEY-----\nAAAAAAAAAAAAAAAAAAAAAAAAAAAA\nAuthorization: Bearer abcdefghijklmnopqrstuvwxyz",
    "cat <<'EOF' | sh -c \"echo $(ls `pwd`)\" 2>&1\nbody\nEOF\ngit@host:a/b.git",
];
const PIECES: &[&str] = &[
    "\"", "\\", "{", "}", "[", "]", ":", ",", "=", "'", "`", "$(", "<", ">", "/", "\n", " ", "\0", "é", "語", "😀",
    "\\ud83d", "\\u00e9", "null", "-1", "1e99", "password", "_KEY=", "://", "@",
];

fn mutate(random: &mut fastrand::Rng) -> String {
    let mut text = SEEDS[random.usize(..SEEDS.len())].to_owned();
    for _ in 0..random.usize(1..5) {
        let start = text.floor_char_boundary(random.usize(..=text.len()));
        let end = text.floor_char_boundary(start + [0, 0, 1, 3, 12, 200][random.usize(..6)]);
        let other = SEEDS[random.usize(..SEEDS.len())];
        let piece = if random.u8(..6) == 0 {
            text::tail(other, random.usize(..200))
        } else {
            PIECES[random.usize(..PIECES.len())]
        };
        text.replace_range(start..end, piece);
    }
    text
}

fn exercise(input: &str, redactor: &Redactor) {
    redactor.text(input);
    shell::commands(input);
    repository::normalize_remote(input);
    text::line(input, 20);
    for record in lines::salvage(&text::mend_surrogates(input)).0 {
        for source in sources::SOURCES {
            let mut position = Position::default();
            (position.origin.agent, position.origin.transcript) = (source.agent().into(), "/t/s.jsonl".into());
            let mut intake = Intake::new(redactor, position, Stamp::default());
            drop(source.keep(record, &mut intake));
            for run in intake.finish(true).runs {
                for json in run.rows.iter().map(|row| row.json.as_str()) {
                    assert!(!json.contains('\n') && serde_json::from_str::<serde_json::Value>(json).is_ok());
                    drop(source.parse(&run.origin, json));
                }
            }
        }
    }
}

#[test]
fn no_input_breaks_a_parser() {
    let (redactor, mut random) = (Redactor::new(&[]).unwrap(), fastrand::Rng::with_seed(1));
    for _ in 0..std::env::var("FUZZ_ROUNDS").map_or(2000, |rounds| rounds.parse().unwrap()) {
        let input = mutate(&mut random);
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| exercise(&input, &redactor)));
        assert!(outcome.is_ok(), "{input:?}");
    }
}
