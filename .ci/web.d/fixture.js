// An invented history: six weeks of routine work, and a last session in which memory speaks.

import assert from "node:assert/strict";

/** @typedef {import("./machine.js").Machine} Machine */

const HOUR = 3_600_000;
export const MARKUP = 'Render <b id="raw">bold</b>, ![a logo](logo.png) and [the guide](guide.html) in the wombat page';
export const RULE = "Never retry a payment charge without an idempotency key";

/** @type {[project: string, request: string, file: string][]} */
const JOBS = [
  ["shop", "Round tax per line item, not per order", "src/tax.rs"],
  ["storefront", "Keep the basket when a session expires", "src/basket.ts"],
  ["shop", "Log the gateway's request id with every declined charge", "src/payments.rs"],
  ["warehouse", "Reserve stock in one transaction", "stock/reserve.py"],
  ["storefront", "Make the checkout form usable by keyboard", "src/checkout.ts"],
  ["shop", "Paginate the order history endpoint", "src/orders.rs"],
  ["warehouse", "Export the nightly picking list as CSV", "stock/export.py"],
];

class Session {
  /** @type {object[]} */
  events = [];

  /** @param {string} session @param {string} project @param {number} time @param {string} [agent] */
  constructor(session, project, time, agent = "claude") {
    this.about = { agent, session, cwd: `/code/${project}` };
    this.time = time;
  }

  /** @param {string} type @param {object} fields */
  add(type, fields) {
    this.events.push({ key: String(this.events.length), time: new Date(this.time), type, ...fields });
    this.time += 20_000;
    return this;
  }

  /** @param {string} name @param {string} text @param {object} effect @param {string} output */
  tool(name, text, effect, output, outcome = "ok") {
    const call = `call-${this.events.length}`;
    this.add("tool_call", { call, name, text, effects: [effect] });
    return this.add("tool_result", { call, text: output, outcome });
  }

  /** @param {string} command @param {string} output */
  run(command, output, outcome = "ok") {
    return this.tool("Bash", command, { effect: "run", command }, output, outcome);
  }

  /** @param {string} file @param {string} old @param {string} text */
  edit(file, old, text) {
    return this.tool("Edit", text, { effect: "edit", path: `${this.about.cwd}/${file}`, old, new: text }, "Updated.");
  }

  /** @param {string} text @param {number} effort */
  finish(text, effort) {
    const tokens = { input: 900 * effort, output: 2100 * effort, cache_write: 9e3 * effort, cache_read: 9e4 * effort };
    const model = effort % 3 ? "claude-sonnet-4-5" : "claude-opus-4-5";
    return this.add("usage", { response: this.about.session, model, tokens }).add("reply", { text });
  }

  /** @param {Machine} machine */
  send(machine) {
    machine.run(["backstory", "send"], { input: { ...this.about, branch: "main", events: this.events } });
  }
}

/** @param {Machine} machine */
function routineWork(machine) {
  for (let round = 0; round < 6; round++) {
    for (const [index, [project, request, file]] of JOBS.entries()) {
      const number = round * JOBS.length + index;
      const time = Date.now() - (number * 24 + 9 + ((number * 7) % 23)) * HOUR;
      new Session(`routine-${number}`, project, time, project === "warehouse" ? "opencode" : "claude")
        .add("prompt", { text: request })
        .edit(file, "before", `after ${number}`)
        .run(number % 4 ? "./scripts/smoke.sh" : "make test", "ok", number % 9 === 4 ? "failed" : "ok")
        .finish("Done. The change is in, with a test.", 1 + ((number * 5) % 11))
        .send(machine);
    }
  }
}

/** @param {Machine} machine */
function sessionWithMemory(machine) {
  const prompt = "Retry a payment charge when the gateway times out";
  // A hook gives up at its deadline, which a busy machine can miss. Each try is a new session.
  for (let attempt = 0; attempt < 50; attempt++) {
    const session = new Session(`latest-${attempt}`, "shop", 0);
    const start = { ...session.about, moment: "session_start", resumed: true };
    const input = { ...session.about, moment: "prompt", prompt };
    machine.run(["backstory-hook", "--moment"], { input: start });
    if (!machine.run(["backstory-hook", "--moment"], { input }).includes("idempotency")) continue;
    session.time = Date.now();
    return session
      .add("prompt", { text: prompt })
      .add("thinking", { text: "I went with exponential backoff because a fixed delay would stampede the gateway." })
      .edit(
        "src/payments.rs",
        "pub fn charge(order: &Order) -> Result<Receipt> {\n    gateway::submit(order)\n}",
        "pub fn charge(order: &Order) -> Result<Receipt> {\n    // The same key on every try, so the card is charged once.\n" +
          "    Backoff::exponential(3).retry(|| gateway::submit(order, order.idempotency_key()))\n}",
      )
      .run("cargo test payments", "test result: ok. 14 passed; 0 failed")
      .run('git commit -am "Retry timed-out charges"', "[main 4f2c9ab] Retry timed-out charges\n 1 file changed")
      .finish("Done. A timeout is now retried **three times**, and every try sends the same idempotency key.", 3)
      .send(machine);
  }
  assert.fail("memory never spoke");
}

/** @param {Machine} machine */
export function fill(machine) {
  routineWork(machine);
  const monthsAgo = Date.now() - 45 * 24 * HOUR;
  new Session("markup", "storefront", monthsAgo).add("prompt", { text: MARKUP }).finish(MARKUP, 1).send(machine);
  const long = new Session("long-session", "shop", monthsAgo - 48 * HOUR).add("prompt", {
    text: "Check every invoice",
  });
  for (let number = 1; number <= 500; number++) long.run(`check ${number}`, number === 333 ? "a quokka" : "fine");
  long.finish("Done.", 2).send(machine);

  machine.run(["backstory", "remember", "--global", "--phrase", "retry a payment", RULE]);
  machine.run(["backstory", "remember", "--global", "--path", "migrations/**", "Never edit an applied migration"]);
  const asAgent = { env: { CLAUDECODE: "1" } };
  machine.run(["backstory", "remember", "--global", "Keep amounts in whole cents"], asAgent);
  /** @param {string} key @param {string} description */
  const tool = (key, description) => [
    "backstory",
    "tools",
    "add",
    key,
    "--command",
    `./scripts/${key}.sh`,
    "--description",
    description,
  ];
  machine.run(tool("smoke", "Places one order against a local stack"));
  machine.run(["backstory", "tools", "add", "test", "--command", "make test", "--description", "Runs the tests"]);
  machine.run(tool("replay", "Replays recorded webhooks"), asAgent);
  machine.run(["backstory", "index"]);
  sessionWithMemory(machine);
  machine.run(["backstory", "index"]);
}
