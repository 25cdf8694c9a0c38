//! Where a chat took place. Its header has only a hash of that.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use serde_json::Value;

use crate::sources::{between, items, string};

/// How many of a project's other chats are looked into, and how far.
const MAX_NEIGHBOURS: usize = 8;
const MAX_BYTES: u64 = 8 << 20;

pub fn chats(chat: &Path) -> Option<&Path> {
    chat.ancestors().skip(1).take(2).find(|folder| folder.ends_with("chats"))
}

/// Newer clients leave a marker. Failing that, this chat or another of the same project may show it.
pub fn of(chat: &Path) -> Option<String> {
    let chats = chats(chat)?;
    if let Ok(root) = fs::read_to_string(chats.with_file_name(".project_root")) {
        return Some(root.trim().into());
    }
    let neighbours = fs::read_dir(chats).ok()?.flatten().take(MAX_NEIGHBOURS).map(|entry| entry.path());
    std::iter::once(chat.to_owned()).chain(neighbours).find_map(|path| {
        let mut text = String::new();
        File::open(path).ok()?.take(MAX_BYTES).read_to_string(&mut text).ok()?;
        let records = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}')).into_iter::<Value>();
        records.map_while(Result::ok).find_map(|record| shown_by(&record))
    })
}

pub fn shown_by(record: &Value) -> Option<String> {
    let messages = items(&record["messages"]).iter().chain(items(&record["$set"]["messages"])).chain([record]);
    let in_message = |message| in_context(message).or_else(|| items(&message["toolCalls"]).iter().find_map(in_call));
    let shown = messages.filter_map(in_message).chain(record["directories"][0].as_str());
    shown.into_iter().find(|directory| directory.starts_with('/')).map(Into::into)
}

fn in_context(message: &Value) -> Option<&str> {
    let context = string(&message["content"][0]["text"]).strip_prefix("<session_context>")?;
    between(context, "**Workspace Directories:**\n  - ", "\n")
}

fn in_call(call: &Value) -> Option<&str> {
    let relative = string(&call["args"]["file_path"]);
    let edited =
        string(&call["resultDisplay"]["filePath"]).strip_suffix(relative).and_then(|root| root.strip_suffix('/'));
    edited.or_else(|| between(string(&call["description"]), "[current working directory ", "]"))
}
