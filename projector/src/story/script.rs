//! Stories for tests, written a step to a line.

use backstory_schemas::event::{Body, Effect, Event, Mark, NoteKind, Outcome, ToolCall, Via};
use backstory_schemas::record::Origin;
use backstory_schemas::{Id, Time};

use super::session::Story;

/// Each line is a verb and its text, in which `\n` is a line break. `run` and `fail` take `COMMAND => OUTPUT`, `edit`
/// takes `PATH` or `PATH OLD => NEW`, `write` takes `PATH CONTENT`, and `wait` and `withdraw` take minutes.
pub fn story(script: &str) -> Story {
    let mut story = Story::new("s");
    parts(script).into_iter().for_each(|part| story.add(part));
    story.put_in_order();
    story
}

/// Calls `visit` with the story as it is after each event of the script.
pub fn grow(script: &str, mut visit: impl FnMut(&Story)) {
    let mut story = Story::new("s");
    for part in parts(script) {
        story.changed_from = Time(i64::MAX);
        story.add(part);
        story.put_in_order();
        visit(&story);
    }
}

fn parts(script: &str) -> Vec<Story> {
    let mut origin = Origin {
        agent: "test".into(),
        session: "s".into(),
        cwd: "/p".into(),
        branch: "main".into(),
        ..Origin::default()
    };
    let (mut time, mut parts) = (Time(Time::DAY), Vec::new());
    for (number, line) in script.lines().map(str::trim).filter(|line| !line.is_empty()).enumerate() {
        let (verb, text) = line.split_once(' ').unwrap_or((line, ""));
        let text = text.replace("\\n", "\n");
        let (input, output) = text.split_once(" => ").unwrap_or((&text, ""));
        let tool = |effect, outcome| {
            let call =
                ToolCall { id: number.to_string(), text: input.into(), effects: vec![effect], ..ToolCall::default() };
            vec![Body::ToolCall(call), Body::ToolResult { call: number.to_string(), text: output.into(), outcome }]
        };
        let prompt = |via| Body::Prompt { text: text.clone(), via };
        let minutes = || text.parse::<i64>().unwrap() * Time::MINUTE;
        let bodies = match (verb, input.split_once(' ')) {
            ("user", _) => vec![prompt(Via::Typed)],
            ("program", _) => vec![prompt(Via::Typed), Body::Mark { mark: Mark::Programmatic }],
            ("slash", _) => vec![prompt(Via::Command)],
            ("said", _) => vec![prompt(Via::Refusal)],
            ("answer", _) => vec![prompt(Via::Answer)],
            ("reply", _) => vec![Body::Reply { text: text.clone() }],
            ("title", _) => vec![Body::Note { kind: NoteKind::Title, text: text.clone() }],
            ("ask", _) => tool(Effect::Ask, Outcome::Ok),
            ("plan", _) => tool(Effect::Plan { text: input.into() }, Outcome::Ok),
            ("plan-refused", _) => tool(Effect::Plan { text: input.into() }, Outcome::Refused),
            ("read", _) => tool(Effect::Read { path: input.into() }, Outcome::Ok),
            ("edit", Some((path, old))) => {
                tool(Effect::Edit { path: path.into(), old: old.into(), new: output.into() }, Outcome::Ok)
            }
            ("edit", None) => {
                let (old, new) =
                    (format!("the line before step {number}"), format!("the line written by step {number}"));
                tool(Effect::Edit { path: input.into(), old, new }, Outcome::Ok)
            }
            ("write", Some((path, new))) => {
                tool(Effect::Edit { path: path.into(), old: String::new(), new: new.into() }, Outcome::Ok)
            }
            ("run", _) => tool(Effect::Run { command: input.into() }, Outcome::Ok),
            ("fail", _) => tool(Effect::Run { command: input.into() }, Outcome::Failed),
            ("refuse", _) => tool(Effect::Run { command: input.into() }, Outcome::Refused),
            ("interrupt", _) => vec![Body::Mark { mark: Mark::Interrupted }],
            ("clear", _) => vec![Body::Mark { mark: Mark::Cleared }],
            ("withdraw", _) => vec![Body::Withdrawn { since: time.plus(-minutes()) }],
            ("wait", _) => {
                time = time.plus(minutes());
                continue;
            }
            ("branch", _) => {
                origin.branch.clone_from(&text);
                continue;
            }
            _ => panic!("unknown verb in {line:?}"),
        };
        for body in bodies {
            time = time.plus(1000);
            parts.push(Story::part(&origin, [&Event { id: Id::of([time.to_string()]), time, delegated: false, body }]));
        }
    }
    parts
}
