// A browser on the dashboard of a throwaway machine. A test fails if its pages log an error or fetch anything else.

import assert from "node:assert/strict";
import { after, afterEach } from "node:test";
import { chromium } from "playwright-core";

/** @param {import("./machine.js").Machine} machine */
export async function openDashboard(machine) {
  process.on("exit", () => machine.remove());
  const address = await machine.serve();
  const browser = await chromium.launch({
    executablePath: machine.run(["which", "chromium"]).trim(),
    args: ["--disable-gpu", "--disable-quic"],
    env: { HOME: machine.home },
  });
  const permissions = ["clipboard-read", "clipboard-write"];
  const page = await browser.newPage({ viewport: { width: 1280, height: 1080 }, permissions });

  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => {
    // A refusal is a page like any other, and the tests read what it says.
    if (message.type() === "error" && !message.text().includes("status of 400")) faults.push(message.text());
  });
  page.on("request", (request) => request.url().startsWith(address) || faults.push(`fetched ${request.url()}`));
  afterEach(() => assert.deepEqual(faults.splice(0), []));
  after(async () => {
    await browser.close();
    machine.dashboard?.kill();
  });

  return {
    address,
    page,
    /** @param {string} selector @param {string | RegExp} [hasText] */
    see: (selector, hasText = "") => page.locator(selector, { hasText }).first().waitFor(),
    /** Waits until the element is what the reader would see at its place. @param {string} selector */
    seeOnScreen: (selector) =>
      page.waitForFunction((wanted) => {
        return [...document.querySelectorAll(wanted)].some((element) => {
          const { left, top } = element.getBoundingClientRect();
          return element.contains(document.elementFromPoint(left + 10, top + 8));
        });
      }, selector),
  };
}
