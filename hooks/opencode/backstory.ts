// backstory's plugin for OpenCode. `backstory init` writes this file, and `backstory uninstall` deletes it.
// It forwards moments to backstory-hook and passes the answers on. Only a guard's denial throws.

import { execFile } from "node:child_process";
import type { Plugin } from "@opencode-ai/plugin";

const HOOK: string = "backstory-hook";

/** The hook keeps a shorter deadline by itself. This one holds even if it cannot run. */
const TIMEOUT_MS = 1000;
/** Errors show at the start or the end of a tool's output. */
const OUTPUT_END = 4000;

type Stage =
  | { moment: "session_start"; resumed: boolean }
  | { moment: "prompt"; prompt: string }
  | { moment: "before_tool"; tool: string; input: unknown; thinking: string | undefined }
  | { moment: "after_tool"; tool: string; input: unknown; output: string; failed: boolean }
  | { moment: "session_end" };

interface Answer {
  context?: string | null;
  deny?: string | null;
  notice?: string | null;
}

interface Session {
  /** The first session above a subagent's. */
  root: string;
  /** Whether the model has none of the conversation before it, as in a new session or after a compaction. */
  fresh: boolean;
  started: boolean;
  planning: boolean;
  thinking?: string;
  /** Context that waits for the next tool result or prompt, since nothing else reaches the model. */
  waiting: string[];
}

function callHook(moment: object): Promise<Answer> {
  return new Promise<string>((resolve) => {
    const hook = execFile(HOOK, ["--moment"], (_error, output) => resolve(output));
    hook.stdin?.on("error", () => {}).end(JSON.stringify(moment));
    const timer = setTimeout(() => {
      hook.kill("SIGKILL");
      resolve("");
    }, TIMEOUT_MS);
    hook.on("close", () => clearTimeout(timer));
  })
    .then((output): Answer => JSON.parse(output) ?? {})
    .catch(() => ({}));
}

function ends(output: string): string {
  return output.length > 2 * OUTPUT_END ? `${output.slice(0, OUTPUT_END)}\n${output.slice(-OUTPUT_END)}` : output;
}

/** OpenCode's events and arguments change between releases, and that must not break a session. */
function harmless<A extends unknown[]>(hook: (...given: A) => Promise<void>): (...given: A) => Promise<void> {
  return (...given) => hook(...given).catch(() => {});
}

export const Backstory: Plugin = async ({ client, directory }) => {
  const sessions = new Map<string, Session>();

  function session(id: string): Session {
    const known = sessions.get(id) ?? { root: id, fresh: false, started: false, planning: false, waiting: [] };
    sessions.set(id, known);
    return known;
  }

  async function ask(id: string, stage: Stage): Promise<Answer> {
    const { root, planning, waiting } = session(id);
    const subagent = root === id ? undefined : id;
    const answer = await callHook({ agent: "opencode", session: root, subagent, cwd: directory, planning, ...stage });
    if (answer.context) waiting.push(answer.context);
    if (answer.notice) client.tui.showToast({ body: { message: answer.notice, variant: "info" } }).catch(() => {});
    return answer;
  }

  async function start(id: string): Promise<void> {
    const state = session(id);
    if (state.started) return;
    state.started = true;
    await ask(id, { moment: "session_start", resumed: !state.fresh });
  }

  async function end(id: string): Promise<void> {
    if (sessions.get(id)?.started && session(id).root === id) await ask(id, { moment: "session_end" });
    sessions.delete(id);
  }

  function takeContext(id: string): string {
    return session(id).waiting.splice(0).join("\n\n");
  }

  return {
    event: harmless(async ({ event }) => {
      if (event.type === "session.created") {
        const { id, parentID } = event.properties.info;
        Object.assign(session(id), { fresh: true, root: parentID ? session(parentID).root : id });
      } else if (event.type === "session.compacted") {
        Object.assign(session(event.properties.sessionID), { fresh: true, started: false });
      } else if (event.type === "session.deleted") {
        await end(event.properties.info.id);
      } else if (event.type === "message.part.updated") {
        const { part } = event.properties;
        if (part.type === "reasoning") session(part.sessionID).thinking = part.text;
        if (part.type === "step-start") session(part.sessionID).thinking = "";
        // A tool that throws never reaches `tool.execute.after`.
        if (part.type === "tool" && part.state.status === "error" && !part.state.error.startsWith("Denied by a rule")) {
          const { input, error } = part.state;
          await ask(part.sessionID, {
            moment: "after_tool",
            tool: part.tool,
            input,
            output: ends(error),
            failed: true,
          });
        }
      }
    }),

    "chat.message": harmless(async ({ sessionID }, { message, parts }) => {
      const state = session(sessionID);
      state.planning = message.agent === "plan";
      await start(sessionID);
      const prompt = parts.flatMap((part) => (part.type === "text" && !part.synthetic ? [part.text] : [])).join("\n");
      // A subagent's prompt is its parent's words, not the user's.
      if (prompt && state.root === sessionID) await ask(sessionID, { moment: "prompt", prompt });
      const last = parts.at(-1);
      const text = last && takeContext(sessionID);
      // Parts are ordered by their ids.
      if (text)
        parts.push({ id: `${last.id}b`, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    }),

    "tool.execute.before": async (call, output) => {
      let denial: Answer["deny"];
      await harmless(async () => {
        const { sessionID, tool } = call;
        await start(sessionID);
        const thinking = session(sessionID).thinking || undefined;
        denial = (await ask(sessionID, { moment: "before_tool", tool, input: output.args ?? {}, thinking })).deny;
      })();
      if (denial) throw new Error(`Denied by a rule.\n${denial}`);
    },

    "tool.execute.after": harmless(async ({ sessionID, tool, args }, result) => {
      // An MCP tool's result is a list of blocks instead. What waits goes with the next result.
      if (typeof result.output !== "string") return;
      const failed = Boolean(result.metadata?.exit);
      await ask(sessionID, { moment: "after_tool", tool, input: args ?? {}, output: ends(result.output), failed });
      const context = takeContext(sessionID);
      if (context) result.output += `\n\n${context}`;
    }),

    dispose: harmless(async () => {
      await Promise.all([...sessions.keys()].map(end));
    }),
  };
};
