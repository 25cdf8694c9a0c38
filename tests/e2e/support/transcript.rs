use std::path::{Path, PathBuf};

use backstory_schemas::Time;
use serde_json::{Value, json};

/// A Claude Code transcript, built row by row. Its ids and times depend only on its number.
#[derive(Clone)]
pub struct Transcript {
    pub id: String,
    pub cwd: PathBuf,
    pub branch: String,
    /// Of the last row.
    pub time: Time,
    pub rows: Vec<Value>,
    number: u32,
}

impl Transcript {
    pub fn new(number: u32, cwd: &Path) -> Self {
        let time = "2026-03-01T09:00:00Z".parse::<Time>().unwrap().plus(i64::from(number) * Time::DAY);
        Self {
            id: format!("{number:08}-0000-4000-8000-000000000000"),
            cwd: cwd.into(),
            branch: "main".into(),
            time,
            rows: Vec::new(),
            number,
        }
    }

    pub fn relative_path(&self) -> String {
        format!("{}/{}.jsonl", self.cwd.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-"), self.id)
    }

    pub fn text(&self) -> String {
        self.rows.iter().map(|row| format!("{row}\n")).collect()
    }

    /// Adds a row with `fields` in the usual envelope, five seconds after the last.
    pub fn row(mut self, fields: &Value) -> Self {
        self.time = self.time.plus(5000);
        let uuid = format!("{:08}-1111-4000-8000-{:012}", self.number, self.rows.len());
        let mut row = json!({"uuid": uuid, "sessionId": self.id, "cwd": self.cwd, "gitBranch": self.branch, "timestamp": self.time});
        row.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap());
        self.rows.push(row);
        self
    }

    pub fn user(self, text: &str) -> Self {
        self.row(&json!({"type": "user", "message": {"role": "user", "content": text}}))
    }

    fn assistant(self, block: &Value) -> Self {
        let usage = json!({"input_tokens": 10, "output_tokens": 100, "cache_creation_input_tokens": 1000, "cache_read_input_tokens": 10_000});
        let id = format!("msg_{}_{}", self.number, self.rows.len());
        self.row(&json!({"type": "assistant", "message": {"id": id, "model": "claude-sonnet-4-5", "content": [block], "usage": usage}}))
    }

    pub fn think(self, text: &str) -> Self {
        self.assistant(&json!({"type": "thinking", "thinking": text, "signature": "c2lnbmF0dXJl"}))
    }

    pub fn reply(self, text: &str) -> Self {
        self.assistant(&json!({"type": "text", "text": text}))
    }

    /// A call and its result.
    pub fn tool(self, name: &str, input: &Value, output: &str, failed: bool) -> Self {
        let id = format!("toolu_{}_{}", self.number, self.rows.len());
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": output, "is_error": failed});
        let called = self.assistant(&json!({"type": "tool_use", "id": id, "name": name, "input": input}));
        called.row(&json!({"type": "user", "message": {"role": "user", "content": [result]}}))
    }

    pub fn run(self, command: &str, output: &str) -> Self {
        self.tool("Bash", &json!({"command": command}), output, false)
    }

    pub fn fail(self, command: &str, output: &str) -> Self {
        self.tool("Bash", &json!({"command": command}), output, true)
    }

    pub fn edit(self, file: &str, old: &str, new: &str) -> Self {
        let input = json!({"file_path": self.cwd.join(file), "old_string": old, "new_string": new});
        self.tool("Edit", &input, "The file has been updated.", false)
    }

    pub fn write(self, file: &str, content: &str) -> Self {
        let input = json!({"file_path": self.cwd.join(file), "content": content});
        self.tool("Write", &input, "File created.", false)
    }

    /// A whole small task: a payment client gets retries.
    pub fn retry_task(self) -> Self {
        self.user("Make the payment client retry when the gateway times out")
            .think("The gateway drops one request in fifty. I went with exponential backoff because a fixed delay would stampede it.")
            .write("src/payments.rs", Self::PAYMENTS)
            .run("cargo test payments", "test result: ok. 4 passed")
            .reply("Done. The payment client now retries a timeout three times, with exponential backoff.")
    }

    pub const PAYMENTS: &str = "pub fn charge(order: &Order) -> Result<Receipt> {\n    let backoff = ExponentialBackoff::with_max_retries(3);\n    backoff.retry(|| gateway::submit(order))\n}\n";
}
