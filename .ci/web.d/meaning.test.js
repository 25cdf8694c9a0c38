// Search by meaning, with the real model, which HF_HOME must hold.

import assert from "node:assert/strict";
import { test } from "node:test";
import { openDashboard } from "./browser.js";
import { Machine } from "./machine.js";
import { ClaudeSession } from "./transcript.js";

const machine = new Machine({ BACKSTORY_VECTORS_ENABLED: "true", HF_HOME: process.env.HF_HOME, HF_HUB_OFFLINE: "1" });
const { address, page, see, seeOnScreen } = await openDashboard(machine);

test("a question in other words finds its task by meaning, and opens marked", async () => {
  for (const prompt of ["Customers cannot log in after their password has expired", "Print invoices in landscape"]) {
    new ClaudeSession("/code/shop", "2026-03-02T09:00:00Z").user(prompt).save(machine);
  }
  assert.equal(JSON.parse(machine.run(["backstory", "--json", "index"])).vectors.usable, true);
  await page.goto(`${address}search?mode=text&q=authentication+failure+with+stale+credentials`);
  await see(".empty", "Nothing matches");
  await page.getByLabel("mode").selectOption({ label: "Meaning only" });
  await page.locator(".hit:first-child .passage", { hasText: "cannot log in" }).click();
  await seeOnScreen(".focus mark");
});
