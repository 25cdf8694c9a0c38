use serde_json::json;

use crate::support::Sandbox;

#[test]
fn edits_count_although_no_result_is_recorded() {
    let sandbox = Sandbox::new();
    let (file, code) = (sandbox.project.join("src/tax.rs"), "pub const TAX_RATE_PERCENT: u32 = 21;\n");
    sandbox.write(&file, code);
    let folder = sandbox.home.join(".cursor/projects/shop");
    sandbox.write(folder.join(".workspace-trusted"), json!({"workspacePath": sandbox.project}).to_string());
    let said = |role, content| json!({"role": role, "message": {"content": [content]}});
    let rows = [
        said("user", json!({"type": "text", "text": "<user_query>\nAdd the tax rate\n</user_query>"})),
        said("assistant", json!({"type": "tool_use", "name": "Write", "input": {"path": file, "contents": code}})),
        said("assistant", json!({"type": "text", "text": "The rate is a constant now."})),
    ];
    sandbox.write(folder.join("agent-transcripts/chat/chat.jsonl"), rows.map(|row| format!("{row}\n")).concat());
    sandbox.ok(&["index"]);
    let tasks = sandbox.ok(&["tasks"]);
    assert!(tasks.contains("Add the tax rate") && tasks.contains("src/tax.rs"), "{tasks}");
    assert_eq!(sandbox.column(&["why", "src/tax.rs:1"], "session"), ["chat"]);
}
