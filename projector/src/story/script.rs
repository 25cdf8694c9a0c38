//! Stories for tests, written a step to a line.

use backstory_schemas::event::{Body, Effect, Event, Mark, Outcome, ToolCall, Via};
use backstory_schemas::record::Origin;
use backstory_schemas::{Id, Time};

use super::{Step, Story};

/// Each line is a verb and its text. `run` and `fail` take `COMMAND => OUTPUT`, and `wait` takes minutes.
pub fn story(script: &str) -> Story {
    let mut story = Story { session: "s".into(), agent: "test".into(), steps: Vec::new() };
    let (mut origin, mut time) = (Origin { branch: "main".into(), ..Origin::default() }, Time(Time::DAY));
    for (number, line) in script.lines().map(str::trim).filter(|line| !line.is_empty()).enumerate() {
        let (verb, text) = line.split_once(' ').unwrap_or((line, ""));
        let (input, output) = text.split_once(" => ").unwrap_or((text, ""));
        let (text, input) = (text.replace("\\n", "\n"), input.to_owned());
        let tool = |effect, outcome| {
            let call = ToolCall { id: number.to_string(), effects: vec![effect], ..ToolCall::default() };
            vec![Body::ToolCall(call), Body::ToolResult { call: number.to_string(), text: output.into(), outcome }]
        };
        let bodies = match verb {
            "user" => vec![Body::Prompt { text, via: Via::Typed }],
            "said" => vec![Body::Prompt { text, via: Via::Refusal }],
            "reply" => vec![Body::Reply { text }],
            "read" => tool(Effect::Read { path: input }, Outcome::Ok),
            "edit" => tool(Effect::Edit { path: input, old: String::new(), new: String::new() }, Outcome::Ok),
            "run" => tool(Effect::Run { command: input }, Outcome::Ok),
            "fail" => tool(Effect::Run { command: input }, Outcome::Failed),
            "refuse" => tool(Effect::Run { command: input }, Outcome::Refused),
            "interrupt" => vec![Body::Mark { mark: Mark::Interrupted }],
            "clear" => vec![Body::Mark { mark: Mark::Cleared }],
            "wait" => {
                time = time.plus(text.parse::<i64>().unwrap() * Time::MINUTE);
                continue;
            }
            "branch" => {
                origin.branch = text;
                continue;
            }
            _ => panic!("unknown verb in {line:?}"),
        };
        for body in bodies {
            time = time.plus(1000);
            story
                .steps
                .extend(Step::of(&origin, &Event { id: Id::of([time.to_string()]), time, delegated: false, body }));
        }
    }
    story
}
