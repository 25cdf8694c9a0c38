//! Telling a person's words from everything else that the client puts in a `user` row.

use std::sync::LazyLock;

use backstory_schemas::event::{Body, Mark, NoteKind, Outcome, Via};
use memchr::memmem::Finder;
use serde_json::Value;

const FROM_THE_CLIENT: &[&str] = &[
    "<local-command-",
    "<task-notification",
    "<agent-notification",
    "<bash-notification",
    "<teammate-message",
    "<user-prompt-submit-hook",
    "Caveat: The messages below",
    "Operation stopped by hook",
    "Stop hook feedback",
    "Tool loaded.",
    "Unknown slash command",
    "Unknown skill",
];

/// Slash commands that operate the client and ask nothing of the agent.
const HOUSEKEEPING: &[&str] = &[
    "add-dir",
    "agents",
    "bashes",
    "compact",
    "config",
    "context",
    "copy",
    "cost",
    "doctor",
    "effort",
    "exit",
    "export",
    "fast",
    "help",
    "hooks",
    "ide",
    "login",
    "logout",
    "mcp",
    "memory",
    "model",
    "permissions",
    "plan",
    "plugin",
    "quit",
    "release-notes",
    "reload-plugins",
    "remote-control",
    "rename",
    "resume",
    "rewind",
    "skills",
    "stats",
    "status",
    "statusline",
    "tasks",
    "terminal-setup",
    "theme",
    "todos",
    "upgrade",
    "usage",
    "vim",
];

const PLAN: &str = "Implement the following plan:";

pub fn read(text: &str, via: Via) -> Vec<Body> {
    let text = without_reminders(text.to_owned());
    // The editor's notes can stand before a command too.
    let text = if text.trim_start().starts_with("<ide_") { crate::speaker::unwrapped(&text) } else { text.trim() };
    let opens = |opening: &str| text.starts_with(opening);
    let body = match () {
        () if text.is_empty() || FROM_THE_CLIENT.iter().any(|opening| opens(opening)) => None,
        () if opens("[Request interrupted") => Some(Body::Mark { mark: Mark::Interrupted }),
        () if opens("<command-") => command(text),
        () if opens("<bash-") => {
            let parts = ["bash-input", "bash-stdout", "bash-stderr"].iter().filter_map(|tag| inside(text, tag));
            Some(Body::Note { kind: NoteKind::Shell, text: parts.collect::<Vec<_>>().join("\n") })
        }
        () if opens("This session is being continued from") => {
            Some(Body::Note { kind: NoteKind::Compaction, text: text.into() })
        }
        // A queued slash command comes again when it runs.
        () if via == Via::Queued && opens("/") && !text.split(' ').next().unwrap_or(text)[1..].contains('/') => None,
        () if opens(PLAN) => Some(Body::Prompt { text: text.into(), via: Via::Plan }),
        () => Some(Body::Prompt { text: inside(text, "user-memory-input").unwrap_or(text).into(), via }),
    };
    body.into_iter().collect()
}

fn command(text: &str) -> Option<Body> {
    let name = inside(text, "command-name")?.trim_start_matches('/');
    if ["clear", "new", "reset"].contains(&name) {
        return Some(Body::Mark { mark: Mark::Cleared });
    }
    let arguments = inside(text, "command-args").unwrap_or_default();
    let asks = !HOUSEKEEPING.contains(&name) || (name == "plan" && !arguments.is_empty());
    asks.then(|| Body::Prompt { text: format!("/{name} {arguments}").trim_end().into(), via: Via::Command })
}

fn inside<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    Some(text.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0.trim())
}

fn without(text: String, tag: &str) -> String {
    let (open, close) = (format!("<{tag}>"), format!("</{tag}>"));
    let (mut kept, mut rest) = (String::new(), text.as_str());
    while let Some(start) = memchr::memmem::find(rest.as_bytes(), open.as_bytes())
        && let Some((_, after)) = rest[start..].split_once(&close)
    {
        kept.push_str(&rest[..start]);
        rest = after;
    }
    if rest.len() == text.len() { text } else { kept + rest }
}

pub fn without_reminders(result: String) -> String {
    static REMINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new("<system-reminder>"));
    if REMINDER.find(result.as_bytes()).is_some() { without(result, "system-reminder") } else { result }
}

/// How a call ended, by the client's flag and the words with which it opens a result.
pub fn outcome(result: &str, is_error: bool) -> Outcome {
    let opens = |openings: &[&str]| openings.iter().any(|opening| result.starts_with(opening));
    match is_error {
        true if opens(&["The user doesn't want to", "[Request interrupted by user"]) => Outcome::Refused,
        true if opens(&[
            "<tool_use_error>",
            "This command requires approval",
            "Permission to use",
            "Permission for this",
        ]) =>
        {
            Outcome::Invalid
        }
        true => Outcome::Failed,
        false
            if opens(&[
                "Command running in background",
                "Command did not complete",
                "Command was manually background",
            ]) =>
        {
            Outcome::Running
        }
        false => Outcome::Ok,
    }
}

/// What the user said in refusing a tool call.
pub fn refusal(result: &str) -> Option<Body> {
    let (_, said) = result.split_once("the user said:").or_else(|| result.split_once("reason for the rejection:"))?;
    let said = said.split("\n\nNote: The user's next message").next()?.trim();
    // Choosing to talk a question over puts the client's own words here.
    (!said.starts_with("The user wants to clarify")).then(|| Body::Prompt { text: said.into(), via: Via::Refusal })
}

/// The user's answers to the agent's questions, a line each.
pub fn answers(details: &Value, result: &str) -> Option<Body> {
    let text = match details["answers"].as_object() {
        Some(answers) => answers.values().filter_map(Value::as_str).collect::<Vec<_>>().join("\n"),
        None => {
            let pairs = result.strip_prefix("User has answered your questions:")?.split("\"=\"").skip(1);
            pairs.filter_map(|rest| rest.split('"').next()).collect::<Vec<_>>().join("\n")
        }
    };
    Some(Body::Prompt { text, via: Via::Answer })
}
