// The dashboard's main paths, as a user takes them. The tests run in order, on one history.

import assert from "node:assert/strict";
import { after, afterEach, test } from "node:test";
import { chromium } from "playwright-core";
import { fill, RULE } from "./fixture.js";
import { Machine } from "./machine.js";

const VIEWS = ["", "search", "tasks", "file", "learnings", "tools", "injections", "usage", "team"];

const machine = new Machine();
process.on("exit", () => machine.remove());
const address = await machine.serve();
const browser = await chromium.launch({
  executablePath: machine.run(["which", "chromium"]).trim(),
  args: ["--disable-gpu", "--disable-quic"],
  env: { HOME: machine.home },
});
const page = await browser.newPage({ viewport: { width: 1280, height: 1080 } });

/** @type {string[]} */
const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
page.on("request", (request) => request.url().startsWith(address) || faults.push(`fetched ${request.url()}`));
afterEach(() => assert.deepEqual(faults.splice(0), []));
after(async () => {
  await browser.close();
  machine.dashboard?.kill();
});

/** @param {string} selector @param {string} [hasText] */
const see = (selector, hasText = "") => page.locator(selector, { hasText }).first().waitFor();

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
  await page.getByRole("link", { name: "Retry a payment charge when" }).click();
  await see(".message.user + .injection", RULE);
  await see(".injection", "Why:");
  await see(".diff .added", "Backoff::exponential");
  await see(".message.agent strong", "three times");
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });
  assert.equal(await page.getByText("14 passed").isVisible(), false);
  await page.locator("summary", { hasText: "cargo test payments" }).click();
  await see(".output", "14 passed");
  await page.getByRole("link", { name: "payments.rs" }).click();
  await see(".history li:last-child", "Retry a payment charge");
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
  await page.waitForFunction(() => {
    const top = document.querySelector(".focus")?.getBoundingClientRect().top ?? -1;
    return top >= 0 && top < innerHeight;
  });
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

test("a learning is approved, edited, pinned and rejected", async () => {
  await page.goto(`${address}learnings`);
  const card = page.locator(".card", { hasText: "Keep amounts" });
  await card.getByRole("button", { name: "Approve" }).click();
  await see(".card:target", "yours");
  await card.locator("summary").click();
  await card.getByLabel("The learning").fill("Keep amounts in minor units");
  await card.getByRole("button", { name: "Save" }).click();
  await see(".statement", "minor units");
  await card.getByRole("button", { name: "Pin" }).click();
  await see(".card:target .badge", "pinned");
  assert.match(machine.run(["backstory", "learnings"]), /golden.*\n.*minor units/);
  await card.getByRole("button", { name: "Reject" }).click();
  await card.getByRole("button", { name: "Restore" }).waitFor();
  assert.doesNotMatch(machine.run(["backstory", "learnings"]), /minor units/);
});

test("a proposed tool is approved, and tools are ranked", async () => {
  await page.goto(`${address}tools`);
  await page.getByRole("button", { name: "Approve", exact: true }).click();
  await see(".card:target:not(.suggested)", "replay");
  await see(".panel:has-text('Most used')", "smoke");
  await see(".panel:has-text('Least used')", "seed");
});

test("usage is charted", async () => {
  await page.goto(`${address}usage`);
  assert.ok((await page.getByRole("img", { name: "Cost over time" }).locator("g").count()) > 40);
  await see(".ranking", "claude-opus-4-5");
  await see(".ranking", "failed");
});

test("every view fits a narrow window, and follows the colour scheme", async () => {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await page.setViewportSize({ width: 360, height: 740 });
  for (const view of [...VIEWS, "search?q=gateway", "file?path=payments.rs", "show?id=markup"]) {
    await page.goto(address + view);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), view);
  }
});
