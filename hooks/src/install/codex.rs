//! Codex's `config.toml`, which holds its MCP servers and which hooks the user has trusted.

use anyhow::{Context, Result};
use toml_edit::{Array, DocumentMut, Item, Table, value};

use super::json::Document;
use super::settings::{ADD_SERVER, MOVE_SERVER, REMOVE_SERVER, SERVER, is_our_server, our_hooks};
use super::{Draft, PLACES};

const SERVERS: &str = "mcp_servers";

fn parse(text: &str) -> Result<DocumentMut> {
    text.trim_start_matches('\u{feff}').parse().context("it is not valid TOML")
}

/// Puts back what the parser does not keep: a byte-order mark, the kind of line end, and the lack of a last one.
fn print(config: &DocumentMut, original: &str) -> String {
    let mut text = config.to_string();
    if !original.is_empty() && !original.ends_with('\n') {
        text.truncate(text.trim_end_matches('\n').len());
    }
    if original.contains("\r\n") {
        text = text.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    if original.starts_with('\u{feff}') { format!("\u{feff}{text}") } else { text }
}

fn program(config: &DocumentMut) -> Option<&str> {
    config.get(SERVERS)?.get(SERVER)?.get("command")?.as_str()
}

pub(super) fn add_server(binary: &str, draft: &mut Draft) -> Result<()> {
    let original = draft.text.as_deref().unwrap_or_default();
    let mut config = parse(original)?;
    let has_moved = is_our_server(program(&config)) && program(&config) != Some(binary);
    let mut unwritten = Table::new();
    unwritten.set_implicit(true);
    let servers = config.entry(SERVERS).or_insert(unwritten.into());
    let servers = servers.as_table_like_mut().context("`mcp_servers` must be a table")?;
    match servers.get_mut(SERVER) {
        Some(server) if has_moved => {
            server["command"] = value(binary);
            draft.steps.push(MOVE_SERVER.into());
        }
        Some(_) => return Ok(()),
        None => {
            let mut server = Table::new();
            server["command"] = value(binary);
            server["args"] = value(Array::from_iter(["mcp"]));
            // Codex gives a server only the variables that it is told to.
            server["env_vars"] = value(Array::from_iter(PLACES.iter().copied()));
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
    our_hooks(hooks).iter().all(|[event, group, index]| {
        let ending = format!("/hooks.json:{}:{group}:{index}", event.to_lowercase());
        trusted.iter().any(|key| key.ends_with(&ending))
    })
}
