//! Codex's `config.toml`, which holds its MCP servers and which hooks the user has trusted.

use anyhow::{Context, Result};
use toml_edit::{Array, DocumentMut, Item, Table, value};

use super::json::Document;
use super::settings::{ADD_SERVER, MOVE_SERVER, Place, REMOVE_SERVER, SERVER, is_our_server, our_hooks};
use super::{Draft, NETWORK, PLACES};

const SERVERS: &str = "mcp_servers";

fn parse(text: &str) -> Result<DocumentMut> {
    text.trim_start_matches('\u{feff}').parse().context("it is not valid TOML")
}

/// Puts back what the parser does not keep: a byte-order mark, each line's end, and the lack of a last one.
fn print(config: &DocumentMut, original: &str) -> String {
    let (mark, body) = original.split_at(original.len() - original.trim_start_matches('\u{feff}').len());
    let (printed, usual) = (config.to_string(), if body.contains("\r\n") { "\r\n" } else { "\n" });
    let (new, old) = (Vec::from_iter(printed.lines()), Vec::from_iter(body.lines()));
    let ends: Vec<&str> = body.split_inclusive('\n').zip(&old).map(|(whole, line)| &whole[line.len()..]).collect();
    // Lines before the edit are counted from the start, and those after it from the end.
    let before = new.iter().zip(&old).take_while(|(new, old)| new == old).count();
    let mut text = mark.to_owned();
    for (index, line) in new.iter().enumerate() {
        let was = if index < before { Some(index) } else { (index + old.len()).checked_sub(new.len()) };
        let end = was.map(|was| ends[was]).filter(|end| !end.is_empty());
        text.extend([line, end.unwrap_or(usual)]);
    }
    let lacks_end = ends.last() == Some(&"");
    text.truncate(if lacks_end { text.trim_end_matches(['\r', '\n']).len() } else { text.len() });
    text
}

fn program(config: &DocumentMut) -> Option<&str> {
    config.get(SERVERS)?.get(SERVER)?.get("command")?.as_str()
}

pub(super) fn add_server(binary: &str, draft: &mut Draft) -> Result<()> {
    let original = draft.text.as_deref().unwrap_or_default();
    let mut config = parse(original)?;
    let (is_ours, has_moved) = (is_our_server(program(&config)), program(&config) != Some(binary));
    let mut unwritten = Table::new();
    unwritten.set_implicit(true);
    let servers = config.entry(SERVERS).or_insert(unwritten.into());
    let servers = servers.as_table_like_mut().context("`mcp_servers` must be a table")?;
    // Codex gives a server only the variables that it is told to, and the server may start the service.
    let variables = PLACES.iter().chain(NETWORK).copied();
    match servers.get_mut(SERVER) {
        Some(server) if is_ours => {
            if has_moved {
                server["command"] = value(binary);
                draft.steps.push(MOVE_SERVER.into());
            }
            if let Some(passed) = server.get_mut("env_vars").and_then(Item::as_array_mut) {
                let missing =
                    Vec::from_iter(variables.filter(|name| passed.iter().all(|it| it.as_str() != Some(name))));
                draft.steps.extend(missing.first().map(|_| "pass more variables to the MCP server".into()));
                passed.extend(missing);
            }
            if draft.steps.is_empty() {
                return Ok(());
            }
        }
        Some(_) => return Ok(()),
        None => {
            let mut server = Table::new();
            server["command"] = value(binary);
            server["args"] = value(Array::from_iter(["mcp"]));
            server["env_vars"] = value(Array::from_iter(variables));
            servers.insert(SERVER, server.into());
            draft.steps.push(ADD_SERVER.into());
        }
    }
    draft.text = Some(print(&config, original));
    Ok(())
}

pub(super) fn remove_server(draft: &mut Draft) -> Result<()> {
    let original = draft.text.as_deref().unwrap_or_default();
    let mut config = parse(original)?;
    if is_our_server(program(&config)) {
        config.get_mut(SERVERS).and_then(Item::as_table_like_mut).map(|servers| servers.remove(SERVER));
        draft.steps.push(REMOVE_SERVER.into());
        let text = print(&config, original);
        draft.text = if super::file::is_blank(&text) { draft.entry.emptied(text) } else { Some(text) };
    }
    Ok(())
}

/// Whether the user has trusted each of our hooks. Only Codex can tell whether one has changed since.
pub fn trusts_hooks(config: &str, hooks: &Document) -> bool {
    let Ok(config) = parse(config) else { return false };
    let states = config.get("hooks").and_then(|hooks| hooks.get("state")?.as_table_like());
    let trusted =
        states.iter().flat_map(|states| states.iter()).filter(|(_, state)| state.get("trusted_hash").is_some());
    // A key is like `<file>:pre_tool_use:0:0`.
    let trusted: Vec<String> = trusted.map(|(key, _)| key.replace('_', "")).collect();
    our_hooks(hooks).iter().all(|Place { event, entry, member }| {
        let ending = format!("/hooks.json:{}:{entry}:{}", event.to_lowercase(), member.as_deref().unwrap_or("0"));
        trusted.iter().any(|key| key.ends_with(&ending))
    })
}
