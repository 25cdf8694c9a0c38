// Transcripts as the agents write them, for what `backstory send` cannot say.

import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

/** @typedef {import("./machine.js").Machine} Machine */

/** @param {string} path @param {object[]} rows */
function writeLines(path, rows) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, rows.map((row) => `${JSON.stringify(row)}\n`).join(""));
}

export class ClaudeSession {
  id = crypto.randomUUID();
  /** @type {object[]} */
  rows = [];

  /** @param {string} cwd @param {string} start */
  constructor(cwd, start) {
    this.cwd = cwd;
    this.time = Date.parse(start);
  }

  /** @param {object} fields */
  row(fields) {
    this.time += 5000;
    const about = { sessionId: this.id, cwd: this.cwd, gitBranch: "main", timestamp: new Date(this.time) };
    this.rows.push({ uuid: crypto.randomUUID(), ...about, ...fields });
    return this;
  }

  /** @param {string | object[]} content @param {object} [fields] */
  user(content, fields) {
    return this.row({ type: "user", message: { role: "user", content }, ...fields });
  }

  /** @param {object} block @param {object} [fields] */
  assistant(block, fields, model = "claude-sonnet-4-5") {
    const usage = { input_tokens: 100, output_tokens: 1000 };
    const message = { id: crypto.randomUUID(), model, content: [block], usage };
    return this.row({ type: "assistant", message, ...fields });
  }

  /** @param {string} text */
  reply(text) {
    return this.assistant({ type: "text", text });
  }

  /** @param {string} name @param {object} input @param {string} content @param {{ failed?: boolean, report?: object }} [result] */
  tool(name, input, content, { failed = false, report } = {}) {
    const id = `call-${this.rows.length}`;
    this.assistant({ type: "tool_use", id, name, input });
    return this.user([{ type: "tool_result", tool_use_id: id, content, is_error: failed }], { toolUseResult: report });
  }

  /** @param {string} command @param {string} output */
  run(command, output, failed = false) {
    return this.tool("Bash", { command }, output, { failed });
  }

  /** @param {string} file @param {string} old @param {string} text */
  edit(file, old, text, failed = false) {
    const input = { file_path: `${this.cwd}/${file}`, old_string: old, new_string: text };
    return this.tool("Edit", input, failed ? "EACCES: permission denied" : "The file has been updated.", { failed });
  }

  /** @param {Machine} machine */
  save(machine) {
    writeLines(`${machine.home}/.claude/projects/-code/${this.id}.jsonl`, this.rows);
    return this;
  }
}

/** Returns the id of a Codex session that applies one patch. @param {Machine} machine @param {string} patch */
export function codexSession(machine, patch) {
  const id = crypto.randomUUID();
  const rows = [
    ["session_meta", { id, cwd: "/code/shop" }],
    ["event_msg", { type: "user_message", message: "Split the billing module" }],
    ["response_item", { type: "custom_tool_call", call_id: "call", name: "apply_patch", input: patch }],
    ["response_item", { type: "custom_tool_call_output", call_id: "call", output: "Success." }],
  ];
  const stamped = rows.map(([type, payload], second) => ({ timestamp: `2026-05-01T10:00:0${second}Z`, type, payload }));
  writeLines(`${machine.home}/.codex/sessions/rollout-${id}.jsonl`, stamped);
  return id;
}
