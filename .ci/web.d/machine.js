// A throwaway home in which the installed `backstory` runs.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { createInterface } from "node:readline";

export class Machine {
  home = mkdtempSync(`${tmpdir()}/web`);
  /** @type {Record<string, string | undefined>} */
  env = {
    PATH: process.env.PATH,
    HOME: this.home,
    CLAUDE_CONFIG_DIR: `${this.home}/.claude`,
    BACKSTORY_HOME: `${this.home}/state`,
    BACKSTORY_VECTORS_ENABLED: "false",
    TZ: "UTC",
  };
  /** @type {import("node:child_process").ChildProcess | undefined} */
  dashboard;

  /** @param {Record<string, string | undefined>} [env] */
  constructor(env) {
    Object.assign(this.env, env);
  }

  /**
   * @param {string[]} command
   * @param {{ input?: object, env?: Record<string, string>, cwd?: string }} [options] `input` is sent as JSON.
   */
  run([program = "", ...words], { input, env, cwd = this.home } = {}) {
    const options = { cwd, env: { ...this.env, ...env }, input: input && JSON.stringify(input) };
    return execFileSync(program, words, options).toString();
  }

  /** @returns {Promise<string>} The dashboard's address. */
  async serve() {
    const dashboard = spawn("backstory", ["web", "--no-open"], { env: this.env, stdio: ["ignore", "pipe", "inherit"] });
    this.dashboard = dashboard;
    const [address] = await once(createInterface(dashboard.stdout), "line");
    return address;
  }

  remove() {
    this.dashboard?.kill();
    this.run(["backstory", "service", "stop"]);
    rmSync(this.home, { recursive: true });
  }
}
