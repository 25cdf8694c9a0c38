// What a conversation and a file's history show is what the transcript says.

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { openDashboard } from "./browser.js";
import { Machine } from "./machine.js";
import { ClaudeSession, codexSession } from "./transcript.js";

const machine = new Machine();
const { address, page, see } = await openDashboard(machine);

/** @param {ClaudeSession} session */
async function open(session) {
  session.save(machine);
  machine.run(["backstory", "index"]);
  await page.goto(`${address}show?id=${session.id}`);
}

/** @param {string} prompt */
const begin = (prompt) => new ClaudeSession("/code/shop", "2026-03-02T09:00:00Z").user(prompt);

test("a Write over a file and replace_all show all that they changed, or say what is not known", async () => {
  const updated = "The file has been updated successfully.";
  /** @param {string} file */
  const write = (file) => ({ file_path: `/code/shop/${file}`, content: "kept\nnew\n" });
  /** @param {string} file */
  const rename = (file) => ({ file_path: `/code/shop/${file}`, old_string: "a", new_string: "b", replace_all: true });
  const overwritten = { type: "update", structuredPatch: [{ lines: [" kept", "-one", "-two", "-three", "+new"] }] };
  const renamed = { replaceAll: true, structuredPatch: [{ lines: ["-a()", "+b()"] }, { lines: ["-a(2)", "+b(2)"] }] };
  await open(
    begin("Tidy up")
      .tool("Write", write("over.md"), updated, { report: overwritten })
      .tool("Write", write("fresh.md"), "File created successfully")
      .tool("Write", write("unreported.md"), updated)
      .tool("Edit", rename("all.rs"), updated, { report: renamed })
      .tool("Edit", rename("uncounted.rs"), updated),
  );
  const sizes = ["+1 −3", "new file +2", "2 lines written", "+2 −2", "+1 −1 at every occurrence"];
  assert.deepEqual(await page.locator("summary .stat").allTextContents(), sizes);
  await see(".diff .removed", "three");
});

test("a patch of several files names each, with what became of it", async () => {
  const patch = ["Begin Patch", "Update File: a.rs\n@@\n-one\n+two", "Delete File: old.rs", "Add File: b.rs\n+new"];
  const id = codexSession(machine, [...patch, "End Patch"].map((part) => `*** ${part}`).join("\n"));
  machine.run(["backstory", "index"]);
  await page.goto(`${address}show?id=${id}`);
  await see("summary", "3 files: a.rs, old.rs, b.rs");
  assert.deepEqual(await page.locator(".file").allTextContents(), [
    "a.rs +1 −1",
    "old.rs deleted",
    "b.rs 1 line written",
  ]);
});

test("an edit that fails on the next page is shown as failed", async () => {
  const session = begin("Check everything");
  for (let number = 0; number < 99; number++) session.run(`check ${number}`, "fine");
  await open(session.edit("last.rs", "one", "two", true));
  await see("h2", "1–200 of 201");
  await see(".step:has-text('last.rs') .badge", "failed");
});

test("a prompt is shown as it was typed", async () => {
  const typed = "# fix src/__init__.py\n  and $" + "{_u#*=} in *both* places";
  await open(begin(typed).reply("Done."));
  assert.equal(await page.locator(".message.user .typed").textContent(), typed);
  await page.locator(".row.task").click();
  await see(".request", "src/__init__.py");
});

test("long lines show where they differ, and the whole change keeps old and new apart", async () => {
  const padding = "x".repeat(900);
  await open(begin("Raise the limit").edit("data.txt", `${padding} before`, `${padding} after ${padding}`));
  await see(".diff .removed", "before");
  await see(".diff .added", "after");
  await page.getByRole("link", { name: "Show the whole change" }).click();
  await page.waitForURL(/block/);
  assert.equal(await page.locator(".diff .added").textContent(), `${padding} after ${padding}`);
});

test("subagents that work at once each have a fold, with their name", async () => {
  const session = begin("Survey the code");
  const jobs = { a1: "Find the tax rules", a2: "List the gateways" };
  for (const [id, description] of Object.entries(jobs)) {
    session.assistant({ type: "tool_use", id, name: "Task", input: { description, prompt: `Report on ${id}.` } });
  }
  for (const agentId of Object.keys(jobs)) session.user(`Report on ${agentId}.`, { agentId, isSidechain: true });
  for (const agentId of [...Object.keys(jobs), "a1"]) {
    session.assistant({ type: "text", text: `Found by ${agentId}` }, { agentId, isSidechain: true });
  }
  await open(session);
  const folds = ["SubagentFind the tax rules3 steps", "SubagentList the gateways2 steps"];
  assert.deepEqual(await page.locator(".subagent > summary").allTextContents(), folds);
});

test("a hit's header has its own date", async () => {
  const session = begin("Start the audit").reply("Started.");
  session.time = Date.parse("2026-03-09T15:30:00Z");
  await open(session.user("Now count the numbats"));
  await page.goto(`${address}search?q=numbats`);
  await page.locator(".passage").first().click();
  await see(".pinned .meta", "9 Mar 2026, 15:30");
});

test("a file's history has that file's tasks in the order of their edits, and takes a folder, a name or a line", async () => {
  const project = `${machine.home}/code/sync`;
  const line = "func Dial(address string) (*Client, error) { return connect(address) }";
  mkdirSync(project, { recursive: true });
  writeFileSync(`${project}/client.go`, `package sync\n${line}\n`);
  const slow = new ClaudeSession(project, "2026-04-01T09:00:00Z").user("Rework dialling").run("go vet", "");
  slow.time += 15 * 60_000;
  slow.edit("client.go", "func Dial() {}", line).save(machine);
  new ClaudeSession(project, "2026-04-01T09:05:00Z").user("Add a timeout").edit("client.go", "a", "b").save(machine);
  await open(
    new ClaudeSession(project, "2026-04-02T09:00:00Z").user("Mock it").edit("internal/mock/client.go", "a", "b"),
  );
  /** @param {string} path */
  const titles = async (path) => {
    await page.goto(`${address}file?path=${encodeURIComponent(path)}`);
    // A short title is followed by its files.
    return (await page.locator(".history .title").allTextContents()).map((title) => title.split(" — ")[0]);
  };
  assert.deepEqual(await titles("client.go"), ["Add a timeout", "Rework dialling"]);
  await see(".choices", "internal/mock/client.go");
  for (const path of ["internal/", "mock", "mock/client.go"]) assert.deepEqual(await titles(path), ["Mock it"], path);
  await titles("client.go:2");
  await see(".line .title", "Rework dialling");
});
