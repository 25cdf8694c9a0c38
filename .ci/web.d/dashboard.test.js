// The dashboard's main paths, as a user takes them. The tests run in order, on one history.

import assert from "node:assert/strict";
import { test } from "node:test";
import { openDashboard } from "./browser.js";
import { fill, RULE } from "./fixture.js";
import { Machine } from "./machine.js";

const VIEWS = ["", "search", "tasks", "file", "review", "learnings", "tools", "injections", "usage", "team"];

const machine = new Machine();
const { address, page, see, seeOnScreen } = await openDashboard(machine);

test("with no history, every view says what to do", async () => {
  for (const view of VIEWS) {
    await page.goto(address + view);
    await see(".empty p");
  }
});

test("home leads to a task, with its diff and what was injected", async () => {
  fill(machine);
  await page.goto(address);
  await see(".health");
  await page.locator(".row.task", { hasText: "Retry " }).first().click();
  await see(".message.user + .injection", RULE);
  await see(".injection", "Why:");
  await see(".diff .added", "Backoff::exponential");
  await see(".message.agent strong", "three times");
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });
  assert.equal(await page.getByText("14 passed").isVisible(), false);
  await page.locator("summary", { hasText: "cargo test payments" }).click();
  await see(".output", "14 passed");
  await page.getByRole("link", { name: "payments.rs", exact: true }).click();
  await see(".history li:last-child", "Retry ");
});

test("by keyboard alone, a search opens its hit in the middle of a long session", async () => {
  await page.goto(`${address}usage`);
  await page.keyboard.press("/");
  await see("input[name=q]:focus");
  await page.keyboard.type("quokka");
  await see("mark", "quokka");
  await page.waitForURL(/q=quokka/);
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await see(".focus .output", "a quokka");
  await seeOnScreen(".focus mark");
  await page.getByRole("link", { name: "Last" }).first().click();
  await see(".step", "check 500");
});

test("a filter narrows the results and survives a reload", async () => {
  await page.goto(`${address}tasks`);
  await page.getByLabel("project").selectOption({ label: "warehouse" });
  await page.waitForURL(/warehouse/);
  await page.reload();
  assert.deepEqual(new Set(await page.locator(".task .meta b").allTextContents()), new Set(["warehouse"]));
});

test("markup in a transcript is text", async () => {
  await page.goto(`${address}show?id=markup`);
  await see(".message.agent", '<b id="raw">bold</b>');
  assert.equal(await page.locator("#raw, main img, .prose a").count(), 0);
});

test("an injection keeps its words, names its session, is filtered, and opens at its place", async () => {
  const [rule] = JSON.parse(machine.run(["backstory", "--json", "learnings", "idempotency"]));
  machine.run(["backstory", "learnings", "edit", rule.id, "Retry as often as you like"]);
  await page.goto(`${address}injections?moment=after_tool`);
  await see(".empty", "No injection matches");
  await page.goto(`${address}injections?q=idempotency&moment=prompt&project=/code/shop`);
  await see(".injection .typed", RULE);
  await page.locator(".caption", { hasText: "shop" }).getByRole("link", { name: "Retry " }).first().click();
  await seeOnScreen(".conversation .injection:target");
});

test("tools are ranked on one scale", async () => {
  await page.goto(`${address}tools`);
  await page.getByRole("button", { name: "Approve", exact: true }).click();
  await see(".card:not(.suggested) .done", "Approved");
  await see(".panel:has-text('Most used')", "smoke");
  const least = page.locator(".panel:has-text('Least used') li", { hasText: "test" }).locator("rect.series-1");
  assert.ok(Number.parseFloat((await least.getAttribute("width")) ?? "") < 50);
});

test("usage is charted", async () => {
  await page.goto(`${address}usage`);
  assert.ok((await page.getByRole("group", { name: "Cost over time" }).locator("a").count()) > 40);
  await see(".ranking", "claude-opus-4-5");
});

test("every view fits a narrow window, and follows the colour scheme", async () => {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await page.setViewportSize({ width: 360, height: 740 });
  for (const view of [
    ...VIEWS,
    "search?q=gateway",
    "file?path=payments.rs",
    "show?id=markup",
    "forget?session=markup",
  ]) {
    await page.goto(address + view);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), view);
  }
});
