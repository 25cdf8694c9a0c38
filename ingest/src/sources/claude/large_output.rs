//! Claude Code moves a tool's output to `<session>/tool-results/` when it is large, and leaves only its beginning in
//! the transcript. Failures stand at the end, so the file is read in the preview's place.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use backstory_schemas::text::{file_name, mend_surrogates};
use serde_json::Value;

use crate::sources::between;

/// How much of each end of an output is kept.
const END_BYTES: u64 = 128 << 10;

/// The row with its whole outputs. None if it has no preview, or the file is gone.
pub fn restore(record: &str, transcript: &Path) -> Option<String> {
    // The tag stands near the start: a row's first fields are short.
    let opening = &record.as_bytes()[..record.len().min(2048)];
    memchr::memmem::find(opening, b"<persisted-output>")?;
    let mut row: Value = serde_json::from_str(&mend_surrogates(record)).ok()?;
    // Without an id, the row's key would depend on whether the file is still there.
    row["uuid"].as_str().filter(|uuid| super::is_uuid(uuid))?;
    let mut restored = false;
    for result in row.pointer_mut("/message/content")?.as_array_mut()? {
        let Some(content) = result.get_mut("content") else { continue };
        let text = if content.is_array() { content.pointer_mut("/0/text") } else { Some(content) };
        let Some(Value::String(text)) = text else { continue };
        if let Some(whole) = with_output(text, transcript) {
            (*text, restored) = (whole, true);
        }
    }
    restored.then(|| row.to_string())
}

fn with_output(text: &str, transcript: &Path) -> Option<String> {
    let (before, preview) = text.split_once("<persisted-output>\n")?;
    let (preview, after) = preview.rsplit_once("</persisted-output>")?;
    let named = between(preview, "saved to: ", "\n")?.replace('\\', "/");
    // Only the name is taken from the text, which a tool may have written, and only the session's own folder is read.
    let file = results_folder(transcript)?.join(file_name(&named));
    file.symlink_metadata().ok().filter(|file| file.is_file())?;
    Some(format!("{before}{}{after}", ends(&file).ok()?))
}

fn results_folder(transcript: &Path) -> Option<PathBuf> {
    let subagents = transcript.ancestors().skip(1).take(4).find(|folder| folder.ends_with("subagents"));
    let session = subagents.map_or(Some(transcript.with_extension("")), |folder| folder.parent().map(Into::into))?;
    Some(session.join("tool-results"))
}

/// The file's text, without its middle if it is long. It is cut between lines, so that no secret is cut in two.
fn ends(path: &Path) -> std::io::Result<String> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    let read = |at: u64, length: u64| {
        let mut bytes = vec![0; length as usize];
        file.read_exact_at(&mut bytes, at).map(|()| String::from_utf8_lossy(&bytes).into_owned())
    };
    if size <= 2 * END_BYTES {
        return read(0, size);
    }
    let (start, end) = (read(0, END_BYTES)?, read(size - END_BYTES, END_BYTES)?);
    let start = start.rsplit_once('\n').or(start.rsplit_once([' ', ','])).map_or("", |(whole, _)| whole);
    let end = end.split_once('\n').or(end.split_once([' ', ','])).map_or("", |(_, whole)| whole);
    Ok(format!("{start}\n[{} bytes left out]\n{end}", size.saturating_sub((start.len() + end.len()) as u64)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::sources::bench::Bench;

    #[test]
    fn a_large_output_is_read_from_the_sessions_own_folder_with_its_end() {
        let mut bench = Bench::new("claude");
        bench.write("shop/s/tool-results/short.txt", "building\nerror: the end\n");
        bench.write("shop/s/tool-results/long.txt", format!("building\n{}error: the end\n", "fine\n".repeat(1 << 18)));
        let elsewhere = bench.write("shop/elsewhere.txt", "error: the end");
        let named = ["/gone/short.txt", "C:\\gone\\long.txt", "/gone/missing.txt", elsewhere.to_str().unwrap()];
        for (number, (path, restored)) in named.into_iter().zip([true, true, false, false]).enumerate() {
            let preview = format!("<persisted-output>\nFull output saved to: {path}\n\nbuilding\n</persisted-output>");
            let message = json!({"content": [{"type": "tool_result", "content": preview}]});
            let uuid = format!("00000000-0000-4000-8000-{number:012}");
            bench.write_lines("shop/s.jsonl", &[json!({"type": "user", "uuid": uuid, "message": message})]);
            let result = bench.capture().concat();
            assert_eq!(result.ends_with("error: the end"), restored, "{path}");
            assert!(result.contains("building") && result.len() < 300 << 10);
        }
    }
}
