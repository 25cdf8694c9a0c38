//! Hooks and the MCP server in an agent's JSON settings.

use anyhow::Result;
use backstory_schemas::text::file_name;
use serde_json::{Value, json};

use super::json::{Document, Syntax};
use super::{Draft, Setup};

pub const SERVER: &str = "backstory";
pub const ADD_SERVER: &str = "add the MCP server";
pub const MOVE_SERVER: &str = "point the MCP server at this backstory";
pub const REMOVE_SERVER: &str = "remove the MCP server";

/// What goes in one file.
pub struct Layout {
    pub syntax: Syntax,
    pub hooks: Option<Hooks>,
    pub server: Option<Server>,
    /// A setting that is turned on if the user has not set it.
    pub switch: Option<&'static str>,
}

pub struct Hooks {
    pub events: &'static [&'static str],
    pub arguments: &'static str,
    /// In the agent's own unit. The hook keeps a far shorter deadline by itself.
    pub timeout: u32,
    /// Whether an event lists groups of hooks, as in Claude Code, or else hooks, in a file that states its `version`.
    pub grouped: bool,
}

pub struct Server {
    pub table: &'static str,
    /// Where an entry names its program.
    pub program: &'static [&'static str],
    pub entry: fn(&str) -> Value,
}

/// Whether an MCP server runs a backstory, wherever that is.
pub fn is_our_server(program: Option<&str>) -> bool {
    program.is_some_and(|program| file_name(program) == "backstory")
}

/// Whether a command is as `init` writes it, wherever the binary is. One that the user has built on is theirs.
fn is_our_hook(command: &str) -> bool {
    match shlex::split(command.trim_end_matches(" || true")).unwrap_or_default().as_slice() {
        [program] => file_name(program) == "backstory-hook",
        [program, option, _] => file_name(program) == "backstory-hook" && option == "--agent",
        _ => false,
    }
}

/// Where a hook stands in the settings: its event, its number there, and its number in its group if it is in one.
pub struct Place {
    pub event: String,
    pub entry: String,
    pub member: Option<String>,
}

impl Place {
    fn path(&self) -> Vec<&str> {
        let in_group = self.member.iter().flat_map(|member| ["hooks", member]);
        ["hooks", &self.event, &self.entry].into_iter().chain(in_group).collect()
    }
}

/// The commands of an event.
fn commands(settings: &Document, event: &str) -> Vec<(Place, String)> {
    let mut commands = Vec::new();
    for (number, entry) in settings.get(&["hooks", event]).as_array().into_iter().flatten().enumerate() {
        let members = entry["hooks"].as_array().into_iter().flatten().enumerate();
        for (member, hook) in members.map(|(member, hook)| (Some(member.to_string()), hook)).chain([(None, entry)]) {
            let place = Place { event: event.into(), entry: number.to_string(), member };
            commands.extend(hook["command"].as_str().map(|command| (place, command.into())));
        }
    }
    commands
}

pub fn our_hooks(settings: &Document) -> Vec<Place> {
    let events = settings.get(&["hooks"]).as_object().into_iter().flat_map(|events| events.keys());
    let all = events.flat_map(|event| commands(settings, event));
    all.filter(|(_, command)| is_our_hook(command)).map(|(place, _)| place).collect()
}

impl Layout {
    pub(super) fn add(&self, setup: &Setup, draft: &mut Draft) -> Result<()> {
        let text = draft.text.as_deref().filter(|text| !super::file::is_blank(text));
        let mut settings = Document::parse(text.unwrap_or("{}\n"), self.syntax)?;
        let events = self.hooks.iter().flat_map(|hooks| hooks.events).map(|event| vec!["hooks", event]);
        for path in events.chain([vec![], vec!["hooks"]]).chain(self.server.as_ref().map(|server| vec![server.table])) {
            if text.is_some() && settings.is_empty(&path) {
                draft.entry.found_empty.insert(path.join("."));
            }
        }
        if let Some(hooks) = &self.hooks {
            if !hooks.grouped && settings.get(&["version"]).is_null() {
                settings.set(&["version"], &json!(1))?;
                draft.entry.stated_version = true;
            }
            hooks.add(&setup.hook(), &mut settings, &mut draft.steps)?;
        }
        if let Some(server) = &self.server {
            let program = [&[server.table, SERVER], server.program].concat();
            let registered = settings.get(&program).as_str();
            if settings.get(&program[..2]).is_null() {
                settings.set(&program[..2], &(server.entry)(&setup.binary))?;
                draft.steps.push(ADD_SERVER.into());
            } else if is_our_server(registered) && registered != Some(&setup.binary) {
                settings.set(&program, &json!(setup.binary))?;
                draft.steps.push(MOVE_SERVER.into());
            }
        }
        if let Some(switch) = self.switch.filter(|switch| settings.get(&[]).get(switch).is_none()) {
            settings.set(&[switch], &json!(true))?;
            draft.entry.switched_on = true;
            draft.steps.push(format!("turn on {switch}"));
        }
        draft.text = Some(settings.into_text());
        Ok(())
    }

    pub(super) fn remove(&self, draft: &mut Draft) -> Result<()> {
        let Some(text) = draft.text.as_deref().filter(|text| !super::file::is_blank(text)) else { return Ok(()) };
        let mut settings = Document::parse(text, self.syntax)?;
        let prune = |settings: &mut Document, path: &[&str]| {
            let ours = settings.is_empty(path) && !draft.entry.found_empty.contains(&path.join("."));
            if ours { settings.remove(path) } else { Ok(()) }
        };
        let hooks = our_hooks(&settings);
        for hook in hooks.iter().rev() {
            let path = hook.path();
            settings.remove(&path)?;
            if hook.member.is_some() && settings.is_empty(&path[..4]) {
                settings.remove(&path[..3])?;
            }
            prune(&mut settings, &path[..2])?;
            prune(&mut settings, &path[..1])?;
        }
        if draft.entry.stated_version && settings.get(&["hooks"]).is_null() {
            settings.remove(&["version"])?;
        }
        draft.steps.extend(hooks.first().map(|_| "remove the hooks".into()));
        if let Some(Server { table, program, .. }) = self.server
            && is_our_server(settings.get(&[&[table, SERVER], program].concat()).as_str())
        {
            settings.remove(&[table, SERVER])?;
            prune(&mut settings, &[table])?;
            draft.steps.push(REMOVE_SERVER.into());
        }
        if let Some(switch) = self.switch.filter(|switch| draft.entry.switched_on && settings.get(&[switch]) == true) {
            settings.remove(&[switch])?;
            draft.steps.push(format!("unset {switch}"));
        }
        let text = settings.into_text();
        let emptied = text.trim() == "{}" && !draft.entry.found_empty.contains("");
        draft.text = if emptied { draft.entry.emptied(text) } else { Some(text) };
        Ok(())
    }
}

impl Hooks {
    fn add(&self, program: &str, settings: &mut Document, steps: &mut Vec<String>) -> Result<()> {
        let wanted = format!("{}{}", shlex::try_quote(program)?, self.arguments);
        let (mut added, mut moved) = (Vec::new(), false);
        for &event in self.events {
            let present = commands(settings, event);
            if !present.iter().any(|(.., command)| command.contains("backstory-hook")) {
                let hook = json!({"type": "command", "command": wanted, "timeout": self.timeout});
                settings.push(&["hooks", event], &if self.grouped { json!({"hooks": [hook]}) } else { hook })?;
                added.push(event);
            }
            for (place, _) in present.iter().filter(|(.., command)| is_our_hook(command) && *command != wanted) {
                settings.set(&[&place.path()[..], &["command"]].concat(), &json!(wanted))?;
                moved = true;
            }
        }
        match added.len() {
            0 => {}
            all if all == self.events.len() => steps.push("add the hooks".into()),
            _ => steps.push(format!("add the hooks for {}", added.join(", "))),
        }
        steps.extend(moved.then(|| "point the hooks at this backstory".into()));
        Ok(())
    }
}
