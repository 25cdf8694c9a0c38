// backstory's plugin for OpenCode 1 and 2. `backstory init` writes this file, and `backstory uninstall` deletes it.
// It forwards moments to backstory-hook and passes the answers on. Only a guard's denial throws.

import { execFile } from "node:child_process";
import type { Plugin as Version2 } from "@opencode/plugin";
import type { Plugin as Version1 } from "@opencode-ai/plugin";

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

/** The sessions of one directory, and what memory has to tell them. */
function follow(directory: string, notify: (notice: string) => void) {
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
    if (answer.notice) notify(answer.notice);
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

  /** Returns the context that goes with the prompt. */
  async function prompted(id: string, prompt: string): Promise<string> {
    await start(id);
    // A subagent's prompt is its parent's words, not the user's.
    if (prompt && session(id).root === id) await ask(id, { moment: "prompt", prompt });
    return takeContext(id);
  }

  /** Throws if a guard denies the call. */
  async function beforeTool(id: string, tool: string, input: unknown): Promise<void> {
    await start(id);
    const thinking = session(id).thinking || undefined;
    const { deny } = await ask(id, { moment: "before_tool", tool, input: input ?? {}, thinking });
    if (deny) throw new Error(`Denied by a rule.\n${deny}`);
  }

  async function afterTool(id: string, tool: string, input: unknown, output: string, failed: boolean): Promise<void> {
    await ask(id, { moment: "after_tool", tool, input: input ?? {}, output: ends(output), failed });
  }

  const endAll = harmless(async () => {
    await Promise.all([...sessions.keys()].map(end));
  });

  return { session, prompted, beforeTool, afterTool, takeContext, end, endAll };
}

const server: Version1 = async ({ client, directory }) => {
  const { session, prompted, beforeTool, afterTool, takeContext, end, endAll } = follow(directory, (message) => {
    client.tui.showToast({ body: { message, variant: "info" } }).catch(() => {});
  });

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
          await afterTool(part.sessionID, part.tool, part.state.input, part.state.error, true);
        }
      }
    }),

    "chat.message": harmless(async ({ sessionID }, { message, parts }) => {
      session(sessionID).planning = message.agent === "plan";
      const last = parts.at(-1);
      if (!last) return;
      const typed = parts.flatMap((part) => (part.type === "text" && !part.synthetic ? [part.text] : []));
      const text = await prompted(sessionID, typed.join("\n"));
      // Parts are ordered by their ids.
      if (text)
        parts.push({ id: `${last.id}b`, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    }),

    "tool.execute.before": (call, output) => beforeTool(call?.sessionID, call?.tool, output?.args),

    "tool.execute.after": harmless(async ({ sessionID, tool, args }, result) => {
      // An MCP tool's result is a list of blocks instead. What waits goes with the next result.
      if (typeof result.output !== "string") return;
      await afterTool(sessionID, tool, args, result.output, Boolean(result.metadata?.exit));
      const context = takeContext(sessionID);
      if (context) result.output += `\n\n${context}`;
    }),

    dispose: endAll,
  };
};

const setup: Version2.Plugin["setup"] = async (opencode) => {
  // Version 1 calls this too, without the parts that run sessions.
  if (!opencode.session) return;
  // A plugin in version 2's server has no way to the user's screen.
  const memory = follow(opencode.location.directory, () => {});
  const { session, takeContext } = memory;
  const stop = new AbortController();

  void harmless(async () => {
    for await (const event of opencode.event.subscribe({ signal: stop.signal })) {
      if (event.type === "session.step.started") session(event.data.sessionID).thinking = "";
      if (event.type === "session.reasoning.ended") session(event.data.sessionID).thinking = event.data.text;
      if (event.type === "session.deleted") await memory.end(event.data.sessionID);
      if (event.type === "session.compaction.ended")
        Object.assign(session(event.data.sessionID), { fresh: true, started: false });
    }
  })();

  await opencode.session.hook(
    "prompt",
    harmless(async ({ sessionID, prompt }) => {
      const state = session(sessionID);
      const { parentID, agent, tokens } = await opencode.session.get({ sessionID });
      state.root = parentID ? session(parentID).root : sessionID;
      state.planning = agent === "plan";
      state.fresh ||= tokens.output === 0;
      const text = await memory.prompted(sessionID, prompt.text);
      if (text) await opencode.session.synthetic({ sessionID, text, resume: false });
    }),
  );

  await opencode.tool.hook("execute.before", (call) => memory.beforeTool(call.sessionID, call.tool, call.input));

  await opencode.tool.hook(
    "execute.after",
    harmless(async (call) => {
      const { sessionID, tool, input } = call;
      if (call.status === "error") return memory.afterTool(sessionID, tool, input, call.error.message, true);
      const { content = [], metadata } = call.result;
      const blocks = typeof content === "string" ? [{ type: "text" as const, text: content }] : content;
      const output = blocks.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n");
      await memory.afterTool(sessionID, tool, input, output, Boolean(metadata?.exit));
      // Without content the model is given the structured output, which content of ours would replace.
      const text = blocks.length > 0 && takeContext(sessionID);
      if (text) call.result = { ...call.result, content: [...blocks, { type: "text", text }] };
    }),
  );

  return () => {
    stop.abort();
    return memory.endAll();
  };
};

export default { id: "backstory", server, setup };
