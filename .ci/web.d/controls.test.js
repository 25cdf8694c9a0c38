// Filters, charts, hits, live pages and forgetting. The tests run in order, on one history.

import assert from "node:assert/strict";
import { test } from "node:test";
import { openDashboard } from "./browser.js";
import { Machine } from "./machine.js";
import { ClaudeSession } from "./transcript.js";

const machine = new Machine();
const { address, page, see, seeOnScreen } = await openDashboard(machine);

const filler = Array.from({ length: 400 }, (_, number) => `line ${number} of the report`);
const january = new ClaudeSession("/code/shop", "2026-01-07T09:00:00Z")
  .user("Audit the invoices of January")
  .run("audit", [...filler, "a quokka ate invoice 17", ...filler].join("\n"))
  .run("audit --fix", "Exit code 1\nno", true)
  .reply("Done.");
const june = new ClaudeSession("/other/shop", "2026-06-10T09:00:00Z").user("Audit the invoices of June");
june.assistant({ type: "text", text: "Done." }, {}, "unheard-of-model");
for (const session of [january, june]) session.save(machine);
machine.run(["backstory", "index"]);

const tasks = () => page.locator(".task .title").allTextContents();

test("a month or a range narrows a view, and each clears the other", async () => {
  await page.goto(`${address}tasks`);
  await page.getByLabel("period").selectOption({ label: "January 2026" });
  await page.waitForURL(/period=2026-01/);
  assert.deepEqual(await tasks(), ["Audit the invoices of January"]);
  await page.getByLabel("since").fill("2026-06-10");
  await page.getByLabel("until").fill("2026-06-10");
  await page.waitForURL(/\?since=2026-06-10&until=2026-06-10$/);
  assert.deepEqual(await tasks(), ["Audit the invoices of June"]);
});

test("removing one filter keeps what was typed since, and the others", async () => {
  await page.goto(`${address}search?q=audit&session=${june.id}&kind=prompt`);
  await page.locator("[name=q]").fill("invoices");
  await page.getByLabel("session").uncheck();
  await page.waitForURL(/\?q=invoices&kind=prompt$/);
  assert.deepEqual(
    new Set(await page.locator(".hit .meta b").allTextContents()),
    new Set(["/code/shop", "/other/shop"]),
  );
  assert.doesNotMatch(await page.getByLabel("mode").innerText(), /Meaning/);
});

test("usage lists sessions, tasks, months and tools, explains itself, and its bars lead to their days", async () => {
  await page.goto(`${address}usage`);
  for (const panel of ["Costliest sessions", "Costliest tasks"]) await see(`.panel:has-text('${panel}')`, "of January");
  await see(".panel:has-text('By month') tr", /June 2026.*no price/);
  await see("tr", /Bash2150.0%/);
  await see(".notice", "unheard-of-model");
  await see("figcaption", "Each bar is a week");
  const firstBar = () => page.getByRole("group", { name: "Cost over time" }).locator("a").first().click();
  await firstBar();
  await page.waitForURL(/usage\?since=2026-01-05&until=2026-01-11/);
  await firstBar();
  await page.waitForURL(/tasks\?since=2026-01-07&until=2026-01-07/);
  assert.deepEqual(await tasks(), ["Audit the invoices of January"]);
  await page.goto(`${address}show?id=${june.id}`);
  await see(".missing", "has no price");
});

test("a hit opens at its words, marked, and Back returns to that hit", async () => {
  await page.goto(`${address}search?q=quokka`);
  await page.locator(".passage", { hasText: "quokka" }).click();
  await see(".focus mark", "quokka");
  await seeOnScreen(".focus mark");
  await page.goBack();
  await see(".passage:focus", "quokka");
});

test("the keyboard reaches the button that copies a hit's resume command", async () => {
  await page.keyboard.press("Shift+Tab");
  await page.keyboard.press("Enter");
  await see("button:focus", "Copied");
  assert.match(await page.evaluate(() => navigator.clipboard.readText()), new RegExp(`claude --resume ${january.id}`));
});

test("home and an open session follow history, and leave what the reader unfolded", async () => {
  await page.goto(address);
  const today = new ClaudeSession("/code/shop", new Date().toISOString()).user("Count the wombats").run("count", "12");
  today.save(machine);
  await see(".task", "Count the wombats");
  await page.goto(`${address}show?id=${today.id}`);
  await page.locator("summary", { hasText: "count" }).click();
  today.reply("There are twelve.").save(machine);
  await see(".message.agent", "There are twelve.");
  await see("details[open] summary:focus", "count");
});

test("a session is forgotten from its page, after a preview and a question", async () => {
  await page.goto(`${address}show?id=${january.id}`);
  await page.getByRole("link", { name: "forget this session" }).click();
  await see("tr", "Audit the invoices of January");
  await see("main", "This erases 6 rows of 1 session");
  assert.match(machine.run(["backstory", "export"]), /quokka/);
  await page.getByRole("button", { name: "Erase" }).click();
  await see("[role=status]", "Erased 6 rows");
  assert.doesNotMatch(machine.run(["backstory", "export"]), /quokka/);
});
