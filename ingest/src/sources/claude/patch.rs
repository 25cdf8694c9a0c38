//! What an edit did to its file, where the call does not tell: a Write over a file, and `replace_all`.

use backstory_schemas::event::{Applied, Body};
use backstory_schemas::text::mend_surrogates;
use memchr::memmem;
use serde_json::Value;

use crate::sources::{items, string};

/// The row with the client's report of such an edit as one unified diff, in `toolUseResult.patch`. As the client's list
/// of lines, a secret that spans lines could not be masked. None for any other row.
pub fn joined(record: &str) -> Option<String> {
    // A result's text stands near the start: a row's first fields are short.
    memmem::find(&record.as_bytes()[..record.len().min(2048)], b" has been updated")?;
    let marks: [&[u8]; 2] = [br#""type":"update""#, br#""replaceAll":true"#];
    marks.iter().find_map(|mark| memmem::find(record.as_bytes(), mark))?;
    let mut row: Value = serde_json::from_str(&mend_surrogates(record)).ok()?;
    // Without an id, the row's key is a hash of what is kept of it.
    row["uuid"].as_str().filter(|uuid| super::is_uuid(uuid))?;
    let result = row.get_mut("toolUseResult")?.as_object_mut()?;
    let mut patch = String::new();
    for hunk in result.get("structuredPatch")?.as_array()? {
        patch.extend(["@@"].into_iter().chain(items(&hunk["lines"]).iter().map(string)).flat_map(|line| [line, "\n"]));
    }
    result.insert("patch".into(), patch.into());
    Some(row.to_string())
}

pub fn applied(row: &Value, body: &Body) -> Option<Applied> {
    match body {
        Body::ToolCall(call) => {
            let message = row.pointer("/data/message/message").unwrap_or(&row["message"]);
            let block = items(&message["content"]).iter().find(|block| block["id"] == call.id.as_str())?;
            (block["input"]["replace_all"] == true).then_some(Applied::EveryOccurrence)
        }
        Body::ToolResult { text, .. } if text.starts_with("File created") => Some(Applied::Created),
        Body::ToolResult { .. } => row["toolUseResult"]["patch"].as_str().map(|patch| Applied::Patch(patch.into())),
        _ => None,
    }
}
