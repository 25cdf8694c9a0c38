// Reviewing memory. The tests run in order, on one history.

import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { test } from "node:test";
import { openDashboard } from "./browser.js";
import { Machine } from "./machine.js";
import { ClaudeSession } from "./transcript.js";

const machine = new Machine();
const { address, page, see } = await openDashboard(machine);

const asAgent = { env: { CLAUDECODE: "1" } };
for (const text of ["Keep amounts in whole cents", "Squash before merging", "Never publish from a laptop"]) {
  machine.run(["backstory", "remember", "--global", text], asAgent);
}
const project = `${machine.home}/shop`;
const corrections = ["the tests go first, please", "again: tests first"];
mkdirSync(project);
for (const [day, correction] of corrections.entries()) {
  new ClaudeSession(project, `2026-03-0${day + 1}T09:00:00Z`)
    .user(correction)
    .run("python gen.py", "Exit code 127\nsh: python: command not found", true)
    .run("python3 gen.py", "ok")
    .save(machine);
}
machine.run(["backstory", "index"]);
const proposal = { text: "Write the test before the code", quotes: corrections.map((text) => ({ text })) };
machine.run(["backstory", "review", "propose"], { input: [proposal], cwd: project });
const seed = ["seed", "--command", "make seed", "--description", "Fills the database", "--keyword", "seed"];
machine.run(["backstory", "tools", "add", ...seed], asAgent);

/** @param {string} text */
const card = (text) => page.locator(".card", { has: page.locator(".statement", { hasText: text }) });
/** @param {string} text */
const stored = (text) => {
  /** @type {{ id: string, text: string, standing: string, guard: boolean, time: string, triggers?: object[] }[]} */
  const all = JSON.parse(machine.run(["backstory", "--json", "learnings", "--all"]));
  return all.find((learning) => learning.text.includes(text));
};
/** Presses a key on the card that has the focus, and waits for its confirmation. @param {string} key @param {string} done */
async function press(key, done) {
  await page.keyboard.press(key);
  await see(".card:focus .done", done);
}
const order = () => page.locator(".statement").allTextContents();

test("by keyboard, what waits is approved, rejected and restored, and no card moves", async () => {
  await page.goto(address);
  await page.getByRole("link", { name: /\d+ to review/ }).click();
  await see(".card");
  const before = await order();
  await card("Squash").focus();
  await press("r", "Rejected");
  assert.equal(stored("Squash")?.standing, "rejected");
  await press("u", "Undone");
  assert.equal(stored("Squash")?.standing, "suggested");
  const stated = stored("Squash")?.time;
  await press("a", "Approved");
  await press("p", "Pinned");
  assert.deepEqual([stored("Squash")?.standing, stored("Squash")?.time], ["active", stated]);
  assert.deepEqual(await order(), before);
});

test("a proposal shows its quotes and count, and a trap what it has cost", async () => {
  await see(".card:has-text('Write the test') .evidence", /2 times:\s*again: tests first/);
  await see(".card:has-text('python3') .evidence", "2 failures in 2 sessions");
  await card("Write the test").focus();
  await press("a", "Approved");
  await see(".card:focus .evidence", "tests first");
  await card("python3").focus();
  await press("r", "Rejected");
  assert.equal(stored("python3")?.standing, "rejected");
});

test("words and triggers are edited, and a rule without a trigger becomes a guard", async () => {
  await card("Keep amounts").focus();
  await page.keyboard.press("e");
  await page.keyboard.type(", never floats");
  await card("Keep amounts").locator("details[open] [name=paths]").fill("src/money/**");
  await press("Control+Enter", "Saved");
  assert.deepEqual(stored("cents, never floats")?.triggers, [{ path: "src/money/**" }]);

  await card("Never publish").focus();
  await page.keyboard.press("g");
  await page.keyboard.press("Control+Enter");
  await see(".card [role=alert]", "what to deny");
  await page.keyboard.type("npm publish");
  await press("Control+Enter", "guard now");
  assert.deepEqual([stored("publish")?.guard, stored("publish")?.triggers], [true, [{ command: "npm publish" }]]);
  await press("r", "Rejected");
  assert.equal(await card("Never publish").locator(".badge", { hasText: "guard" }).count(), 0);
});

test("a page that is out of date changes nothing", async () => {
  machine.run(["backstory", "learnings", "edit", stored("Squash")?.id ?? "", "Squash nothing"]);
  await card("Squash").getByRole("button", { name: "Reject" }).click();
  await see(".card [role=alert]", "has changed since you saw it");
  assert.equal(stored("Squash")?.standing, "active");
});

test("a rejected tool is restored, saving changes only what was edited, and removing asks", async () => {
  await card("seed").focus();
  await press("r", "Rejected");
  await page.goto(`${address}tools`);
  await card("seed").focus();
  await press("a", "Approved");

  machine.run(["backstory", "tools", "edit", "seed", "--command", "just seed"]);
  await page.keyboard.press("e");
  await page.getByLabel("Description").fill("Fills the database with orders");
  await press("Control+Enter", "Saved");
  assert.match(machine.run(["backstory", "tools"]), /just seed.*with orders/);

  await page.keyboard.press("r");
  await see(".card form", "Remove seed from the registry?");
  await press("Enter", "Removed");
  await press("u", "Undone");
  assert.match(machine.run(["backstory", "tools"]), /just seed/);
});
