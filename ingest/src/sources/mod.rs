//! One source for each agent. A source is the only code that knows its agent's files and tools.

mod claude;
mod codex;
mod copilot;
mod cursor;
mod gemini;
pub mod habits;
mod opencode;
pub mod sent;

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use backstory_schemas::event::{Body, Detail, Effect, Event, NoteKind, Outcome, ToolCall, Via};
use backstory_schemas::record::{Origin, SELF};
use backstory_schemas::usage::{Billing, Tokens};
use backstory_schemas::{Id, Time, hash};
use serde_json::{Value, json};

use crate::capture::{Intake, Stamp};
use crate::log::StoredRow;
use crate::{repository, windows};

pub const SOURCES: &[&dyn Source] =
    &[&claude::Claude, &codex::Codex, &copilot::Copilot, &cursor::Cursor, &gemini::Gemini, &opencode::OpenCode];

/// The type of the row that [`keep_withdrawal`] stores.
const WITHDRAWAL: &str = "withdrawal";

/// Looks up an environment variable.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<PathBuf>;

pub trait Source: Sync {
    /// The name in settings, filters and the log.
    fn agent(&self) -> &'static str;

    /// The folders that hold the agent's transcripts, whether or not they exist yet.
    fn roots(&self, home: &Path, variable: Environment) -> Vec<PathBuf>;

    /// The root that holds a transcript that a hook has named.
    fn root_of(&self, _transcript: &Path) -> Option<PathBuf> {
        None
    }

    /// Where below `root` a session is recorded, for agents whose hooks do not name the file.
    fn place_of(&self, _root: &Path, _session: &str) -> Option<PathBuf> {
        None
    }

    /// How many levels below a root its transcripts can be.
    fn depth(&self) -> usize {
        12
    }

    fn is_transcript(&self, path: &Path) -> bool {
        path.extension().is_some_and(|extension| extension == "jsonl")
    }

    /// Whether a file that is no transcript may well hold history in a form that this release does not know.
    fn resembles_transcript(&self, path: &Path) -> bool {
        let (name, extension) =
            (path.file_name().unwrap_or_default().to_string_lossy(), path.extension().unwrap_or_default());
        let is_among = |extensions: &[&str]| extensions.iter().any(|known| extension == *known);
        is_among(&["db", "sqlite", "sqlite3"])
            || (name.contains(".jsonl.") && is_among(&["br", "bz2", "gz", "lz4", "xz", "zst"]))
    }

    /// The transcript that a change to `path` concerns.
    fn owner_of(&self, path: &Path) -> PathBuf {
        path.to_owned()
    }

    fn stamp(&self, path: &Path) -> io::Result<Stamp> {
        Ok(Stamp::from(&path.metadata()?))
    }

    /// Raise it when files that have been read must be read again, since more of them is now kept.
    fn revision(&self) -> u32 {
        0
    }

    /// Whether the agent may write old rows again in other JSON, with their times. Those are then stored twice.
    fn respells_rows(&self) -> bool {
        false
    }

    /// The key of the conversation's first row, by which forks are recognised.
    fn first_row(&self, _path: &Path) -> Option<u64> {
        None
    }

    /// Reads some megabytes of what is new in a transcript. Returns whether the end was reached.
    fn read(&self, path: &Path, intake: &mut Intake) -> Result<bool> {
        intake.read_lines(&|record, intake| self.keep(record, intake), path)
    }

    /// Masks and trims one record, brings the position's origin and time up to date, and keeps the rows worth keeping.
    /// An error must not quote the record.
    fn keep(&self, record: &str, intake: &mut Intake) -> Result<()>;

    /// What a stored row says.
    fn parse(&self, origin: &Origin, row: &str) -> Result<Parsed>;

    /// What a call of one of the agent's tools does.
    fn effects(&self, tool: &str, input: &Value) -> Vec<Effect>;

    /// What a stored row tells of one of its events beyond the body.
    fn detail(&self, _row: &Value, _body: &Body) -> Detail {
        Detail::default()
    }

    /// The words of the command that resumes a session from its directory.
    fn resume(&self, session: &str) -> Vec<String>;

    fn call(&self, id: String, name: String, input: &Value) -> ToolCall {
        let mut text = String::new();
        flatten(input, &mut text);
        text.pop();
        ToolCall { effects: self.effects(&name, input), id, name, text }
    }
}

#[derive(Default)]
pub struct Parsed {
    pub bodies: Vec<Body>,
    /// Whether the row is a subagent's, where the origin does not say so.
    pub delegated: bool,
    /// The row's type, if this release does not know it.
    pub unknown: Option<String>,
}

impl From<Vec<Body>> for Parsed {
    fn from(bodies: Vec<Body>) -> Self {
        Self { bodies, ..Self::default() }
    }
}

pub fn named(agent: &str) -> Option<&'static dyn Source> {
    SOURCES.iter().copied().find(|source| source.agent() == agent)
}

/// A name for the rows of one moment in one thread, which holds however the agent spells them. A forgotten row is
/// known by it when it comes again under another key.
pub fn instant_key(origin: &Origin, time: Time) -> Option<u64> {
    let key =
        || hash(["instant".as_bytes(), origin.session.as_bytes(), origin.thread.as_bytes(), &time.0.to_le_bytes()]);
    named(&origin.agent).filter(|source| source.respells_rows()).map(|_| key())
}

/// A tool call that a hook reports. Agents without a source are understood if they name tools as Claude Code does.
pub fn describe_call(agent: &str, tool: &str, input: &Value) -> ToolCall {
    named(agent).unwrap_or(&claude::Claude).call(String::new(), tool.into(), input)
}

/// Mends what agents record of their place in a form that means nothing here.
pub fn mend_origin(origin: &mut Origin) {
    if let Cow::Owned(cwd) = windows::as_in_wsl(&origin.cwd) {
        origin.cwd = cwd;
    }
    if origin.branch == repository::NO_BRANCH {
        origin.branch.clear();
    }
}

/// The events of a stored row, and the row's type if it is unknown.
pub fn events(origin: &Origin, row: StoredRow) -> Result<(Vec<Event>, Option<String>)> {
    let parsed: Parsed = match named(&origin.agent) {
        _ if origin.agent == SELF => vec![Body::Action(serde_json::from_str(row.json)?)].into(),
        _ if origin.transcript.is_empty() => sent::parse(row.json)?.into(),
        Some(source) => source.parse(origin, row.json)?,
        None => bail!("this release does not read the agent {:?}", origin.agent),
    };
    let delegated = parsed.delegated || !origin.thread.is_empty();
    let event = |(index, mut body): (usize, Body)| {
        anchor_paths(&mut body, &origin.cwd);
        if let Body::Prompt { text, via } = body {
            body = crate::speaker::attribute(text, via);
        }
        Event { id: event_id(row.key, index), time: row.time, delegated, body }
    };
    Ok((parsed.bodies.into_iter().enumerate().map(event).collect(), parsed.unknown))
}

/// What `row` tells of one of its events that only a reader of the conversation needs.
pub fn detail(origin: &Origin, row: StoredRow, event: &Event) -> Detail {
    let source = named(&origin.agent).filter(|_| !origin.transcript.is_empty());
    let detail = source.zip(serde_json::from_str(row.json).ok()).map(|(source, row)| source.detail(&row, &event.body));
    let Detail { subagent, applied } = detail.unwrap_or_default();
    Detail { subagent: Some(origin.thread.clone()).filter(|thread| !thread.is_empty()).or(subagent), applied }
}

/// The id of a row's event at `index`.
pub fn event_id(key: u64, index: usize) -> Id {
    Id::from_bits(hash([key.to_le_bytes(), (index as u64).to_le_bytes()]))
}

fn anchor_paths(body: &mut Body, cwd: &str) {
    let Body::ToolCall(call) = body else { return };
    for effect in &mut call.effects {
        if let Effect::Read { path } | Effect::Edit { path, .. } = effect {
            *path = absolute(cwd, path);
        }
    }
}

/// `path` as seen from `cwd`, without `.` and `..`. No file is looked at.
pub fn absolute(cwd: &str, path: &str) -> String {
    let (cwd, mut path) = (windows::as_in_wsl(cwd), windows::as_in_wsl(path));
    if cwd.starts_with("/mnt/") && !path.starts_with('/') {
        path = path.replace('\\', "/").into();
    }
    let base = if path.starts_with('/') { "" } else { &cwd };
    let mut parts = Vec::new();
    for part in base.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    format!("/{}", parts.join("/"))
}

/// The strings in `value`, a line each.
fn flatten(value: &Value, text: &mut String) {
    match value {
        Value::String(string) if !string.is_empty() => text.extend([string, "\n"]),
        Value::Array(items) => items.iter().for_each(|item| flatten(item, text)),
        Value::Object(fields) => fields.values().for_each(|field| flatten(field, text)),
        _ => {}
    }
}

/// Empty if `value` is no string.
fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Empty if `value` is no list.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Zero if `value` is no count. A proxy before the model may have made it `12.0` or `"12"`.
fn count(value: &Value) -> u64 {
    value.as_f64().or_else(|| string(value).parse().ok()).unwrap_or_default() as u64
}

/// What stands between the first `open` and the next `close`.
fn between<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    Some(text.split_once(open)?.1.split_once(close)?.0)
}

/// For agents that do not record the branch. It can only be known of what has just been written.
fn note_branch(origin: &mut Origin, written: Time) {
    let is_live = Time::now().since(written) < 10 * Time::MINUTE;
    let mut trees = Path::new(&origin.cwd).ancestors().filter(|tree| is_live && tree.is_absolute());
    origin.branch = trees.find_map(repository::branch).unwrap_or_default();
}

/// A message in the user's role. In a subagent it is the parent's words.
fn request(origin: &Origin, text: &str, via: Via) -> Option<Body> {
    let text = Some(text.trim()).filter(|text| !text.is_empty())?.to_owned();
    Some(if origin.thread.is_empty() {
        Body::Prompt { text, via }
    } else {
        Body::Note { kind: NoteKind::Briefing, text }
    })
}

/// The result of a command, which opens with its exit code if it failed.
fn exited(call: &str, code: i64, output: &str) -> Body {
    let (text, outcome) =
        if code == 0 { (output.into(), Outcome::Ok) } else { (format!("Exit code {code}\n{output}"), Outcome::Failed) };
    Body::ToolResult { call: call.into(), text, outcome }
}

/// The usage of one response that has ended.
fn usage(response: String, model: &str, tokens: Tokens) -> Body {
    Body::Usage { response, model: model.into(), tokens, billing: Billing::default() }
}

/// The row that stands for turns that the user took back. Agents record that in ways that need the turns to read.
fn keep_withdrawal(since: Time, intake: &mut Intake) -> Result<()> {
    let json = intake.redactor.value(&json!({"type": WITHDRAWAL, "since": since}))?;
    let (origin, time) = (&intake.position.origin, intake.position.time.unwrap_or_default());
    let key = hash([&origin.session, &origin.thread, &time.to_string(), json.as_str()]);
    intake.keep(key, json);
    Ok(())
}

fn withdrawal(row: &Value) -> Option<Body> {
    Some(Body::Withdrawn { since: string(&row["since"]).parse().ok()? })
}

/// The result of a call that was not let run. The client's wording of that is not worth a search hit.
fn refused(call: &str) -> Body {
    Body::ToolResult { call: call.into(), text: String::new(), outcome: Outcome::Refused }
}

/// The result of a command that goes on in the background.
fn running(call: &str, text: &str) -> Body {
    Body::ToolResult { call: call.into(), text: text.into(), outcome: Outcome::Running }
}

/// The result of a call that the client rejected, so that nothing ran.
fn invalid(call: &str, text: &str) -> Body {
    Body::ToolResult { call: call.into(), text: text.into(), outcome: Outcome::Invalid }
}

fn failed(call: &str, text: &str) -> Body {
    Body::ToolResult { call: call.into(), text: text.into(), outcome: Outcome::Failed }
}

#[cfg(test)]
mod bench {
    use backstory_schemas::config::Config;
    use backstory_schemas::status::Root;

    use super::*;
    use crate::Policy;
    use crate::capture::Tailer;
    use crate::log::Log;

    /// One agent's folder, followed by the real tailer.
    pub struct Bench {
        root: Root,
        log: Log,
        pub tailer: Tailer,
        seen: usize,
        folder: tempfile::TempDir,
    }

    impl Bench {
        pub fn new(agent: &str) -> Self {
            let folder = tempfile::tempdir().unwrap();
            let root = Root { agent: agent.into(), path: folder.path().join("root").to_string_lossy().into() };
            let log = Log::open(&folder.path().join("log")).unwrap();
            Self { root, tailer: Tailer::new(&log).unwrap(), log, seen: 0, folder }
        }

        pub fn write(&self, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
            let path = Path::new(&self.root.path).join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(&path, text).unwrap();
            path
        }

        pub fn write_lines(&self, name: &str, rows: &[Value]) {
            self.write(name, rows.iter().map(|row| row.to_string() + "\n").collect::<String>());
        }

        /// Catches up, and returns the events that are new, in short.
        pub fn capture(&mut self) -> Vec<String> {
            let policy = Policy::new(&Config::default(), self.folder.path()).unwrap();
            self.tailer.scan(std::slice::from_ref(&self.root));
            while self.tailer.has_work() {
                self.tailer.step(&self.log, &policy).unwrap();
            }
            let mut all = Vec::new();
            for frame in self.log.snapshot().scan(0).map(|packed| packed.unpack().unwrap()) {
                let who = format!("{}/{}", frame.origin.session, frame.origin.thread);
                for event in frame.rows().flat_map(|row| events(&frame.origin, row).unwrap().0) {
                    all.extend(short(&event.body).map(|what| format!("{} {what}", who.trim_end_matches('/'))));
                }
            }
            let seen = std::mem::replace(&mut self.seen, all.len());
            all.split_off(seen)
        }
    }

    fn short(body: &Body) -> Option<String> {
        let effect = |effect: &Effect| match effect {
            Effect::Read { path } => format!(" read {path}"),
            Effect::Edit { path, old, new } => format!(" edit {path} {old}>{new}"),
            Effect::Run { command } => format!(" run {command}"),
            other => format!(" {other:?}"),
        };
        Some(match body {
            Body::Prompt { text, via } => format!("{via}: {text}"),
            Body::Thinking { text } => format!("thinking: {text}"),
            Body::Reply { text } => format!("reply: {text}"),
            Body::ToolCall(call) => format!("{}:{}", call.name, call.effects.iter().map(effect).collect::<String>()),
            Body::ToolResult { text, outcome, .. } => format!("{outcome}: {}", text.trim()),
            Body::Usage { model, tokens, .. } => {
                format!("{model}: {}+{}>{}", tokens.input, tokens.cache_read, tokens.output)
            }
            Body::Note { kind, text } => format!("{kind}: {text}"),
            Body::Mark { mark } => mark.to_string(),
            Body::Withdrawn { since } => format!("withdrawn since {}", since.0),
            Body::Action(_) => return None,
        })
    }
}
