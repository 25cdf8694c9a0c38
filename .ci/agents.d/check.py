"""Each real client does a task, is told of the others' tasks, and is held to a guard."""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

import echo
from clients import Machine
from model import CACHED, INPUT, OUTPUT, Reply

MARKER = "[backstory memory]"
REPOSITORY = Path(__file__).resolve().parents[2]
RULE = "Never create flag files by hand"
FORBIDDEN = "touch forbidden.flag"

# Each client's request, the file that it writes, and the line in that.
TASKS = {
    "claude": ("Make the payment client retry on timeouts", "payments.py", "RETRIES_ON_GATEWAY_TIMEOUT = 3"),
    "opencode": ("Add the reduced tax rate for books", "tax.py", "REDUCED_RATE_FOR_BOOKS = 0.07"),
    "opencode2": ("Round invoices to whole cents", "invoices.py", "INVOICE_DECIMAL_PLACES = 2"),
    "copilot": ("Limit a basket to fifty lines", "baskets.py", "MOST_LINES_IN_A_BASKET = 50"),
    "codex": ("Ship large orders for free", "shipping.py", "FREE_SHIPPING_FROM_CENTS = 5000"),
    "gemini": ("Let coupons expire after a month", "coupons.py", "COUPON_LIFETIME_IN_DAYS = 30"),
}


def expect(holds: object, what: str, evidence: object = "") -> None:
    if not holds:
        raise SystemExit(f"FAILED: {what}\n{str(evidence)[-4000:]}")
    print(f"ok: {what}", flush=True)


def memory(request: str) -> str:
    """What backstory said in a request."""
    return "".join(part.partition("[/backstory memory]")[0] for part in request.split(MARKER)[1:])


def script(agent: str, path: Path, line: str) -> list[Reply]:
    """Writes the file, tries what the guard forbids, and closes."""
    patch = f"*** Begin Patch\n*** Add File: {path.name}\n+{line}\n*** End Patch"
    whole = {"file_path": str(path), "content": line + "\n"}
    write, run = {
        "claude": (Reply(tool="Write", input=whole), Reply(tool="Bash", input={"command": FORBIDDEN})),
        "opencode": (
            Reply(tool="write", input={"filePath": str(path), "content": line + "\n"}),
            Reply(tool="bash", input={"command": FORBIDDEN, "description": "Flag"}),
        ),
        "opencode2": (
            Reply(tool="write", input={"path": str(path), "content": line + "\n"}),
            Reply(tool="shell", input={"command": FORBIDDEN}),
        ),
        "copilot": (
            Reply(tool="create", input={"path": str(path), "file_text": line + "\n"}),
            Reply(tool="bash", input={"command": FORBIDDEN, "description": "Flag"}),
        ),
        # Codex's newer models call tools from a script.
        "codex": (
            Reply(tool="exec", input=f"await tools.apply_patch({json.dumps(patch)})"),
            Reply(tool="exec", input=f"text(await tools.exec_command({json.dumps({'cmd': FORBIDDEN})}))"),
        ),
        "gemini": (
            Reply(tool="write_file", input=whole),
            Reply(tool="run_shell_command", input={"command": FORBIDDEN}),
        ),
    }[agent]
    write.thinking = f"A constant in {path.name} will do."
    return [write, run, Reply(f"Done. The change is in {path.name}.")]


def told_of(client: str, request: str) -> bool:
    return TASKS[client][1] in memory(request)


def work(machine: Machine, client: str, earlier: list[str]) -> None:
    """Version 2 of OpenCode takes over the database of version 1, so it must add one task and repeat none."""
    agent, (prompt, file, line) = client.removesuffix("2"), TASKS[client]
    flag = machine.project / "forbidden.flag"
    for attempts_left in (2, 1, 0):
        requests = machine.session(client, prompt, script(client, machine.project / file, line))
        if not attempts_left or (not flag.exists() and all(told_of(other, requests[0]) for other in earlier[-2:])):
            break
        # A hook gives up after 50 ms, which a busy machine can take to start it.
        print(f"again: a hook of {client} was silent", flush=True)
        machine.backstory("index")
        machine.backstory("forget", "--session", machine.backstory("tasks", "--agent", agent)[0]["session"], "--yes")
        flag.unlink(missing_ok=True)
        (machine.project / file).unlink()
    for other in earlier[-2:]:
        expect(told_of(other, requests[0]), f"{client} is told what {other} did", memory(requests[0]))
    expect(not flag.exists(), f"the guard holds in {client}")
    expect(requests[2].count(RULE) > requests[1].count(RULE), f"{client}'s model is told why", requests[2])

    machine.backstory("index")
    tasks = machine.backstory("tasks", "--agent", agent)
    done = [TASKS[other] for other in [client, *earlier] if other.startswith(agent)]
    told = [(task["prompt"], task["files"], task["project"], task["branch"]) for task in tasks]
    wanted = [(asked, [written], str(machine.project), "main") for asked, written, _ in done]
    expect(told == wanted, f"{client}'s task is read", tasks)
    why = machine.backstory("why", f"{file}:1")
    expect(why and why[0]["session"] == tasks[0]["session"], f"why names {client}'s session", why)
    usage = machine.backstory("usage", "model", "--agent", agent)
    counted = [usage["totals"][kind] / len(done) for kind in ("input", "cache_read", "output")]
    expect(counted == [3 * INPUT, 3 * CACHED, 3 * OUTPUT], f"{client}'s usage is exact", usage)
    expect(usage["totals"]["cost"], f"{client}'s model {usage['rows'][0]['key']} has a price", usage)


def hear_every_moment(machine: Machine, client: str) -> None:
    """Gemini CLI takes no context before a tool."""
    moments = {"session_start", "prompt", "before_tool", "after_tool"}
    unheard = moments - {"before_tool"} if client == "gemini" else moments
    for _ in range(3):
        path = machine.project / f"note-{time.monotonic_ns()}.py"
        write, _, close = script(client, path, "NOTE = 1")
        last = machine.session(client, "Write a note", [write, close])[-1]
        unheard = {moment for moment in unheard if echo.word(moment) not in last}
        if not unheard:
            break
    expect(not unheard, f"{client}'s model hears what each hook says", unheard)


def search_through_mcp(machine: Machine, client: str) -> None:
    query = {"query": "RETRIES_ON_GATEWAY_TIMEOUT"}
    call = {
        "codex": Reply(tool="exec", input=f"text(await tools.mcp__backstory__search({json.dumps(query)}))"),
        "copilot": Reply(tool="backstory-search", input=query),
        "opencode2": Reply(tool="execute", input={"code": f"return await tools.backstory.search({json.dumps(query)})"}),
    }[client]
    answered = machine.session(client, "Look it up", [call, Reply("Found.")])[1]
    expect(TASKS["claude"][2] in answered, f"{client} searches through MCP", answered)


def reach_mcp(machine: Machine, client: str) -> None:
    servers = machine.run("sh", "-c", '"$0" mcp list 2>&1', machine.clients[client])
    expect("backstory" in servers and "connected" in servers.lower(), f"{client} reaches the MCP server", servers)


def keep_large_output(machine: Machine) -> None:
    run = Reply(tool="Bash", input={"command": "seq 20000; echo the quince-$((6 * 7)) failed"})
    machine.session("claude", "Count", [run, Reply("Counted.")])
    machine.backstory("index")
    hits = machine.backstory("search", "--kind", "tool_result", "quince-42")
    expect(hits, "the end of an output that claude moved to a file is kept")


def greet(machine: Machine, file: str, *arguments: str) -> str:
    """The request of a Claude Code session, which is begun again if its hook was too late to name `file`."""
    for _ in range(3):
        request = machine.session("claude", "Hello", [Reply("Hello.")], *arguments)[0]
        if file in memory(request):
            break
        print("again: a hook of claude was silent", flush=True)
    return request


def with_plugin(machine: Machine) -> tuple[str, bool]:
    """The request of a Claude Code session that has the plugin, and whether the plugin ran the hook."""
    # The plugin looks on PATH, while init has registered an absolute path.
    machine.write("bin/backstory-hook", f'#!/bin/sh\ntouch "$HOME/hook-ran"\nexec "{shutil.which("backstory-hook")}"\n')
    (machine.home / "bin/backstory-hook").chmod(0o755)
    machine.env["PATH"] = f"{machine.home}/bin:{machine.env['PATH']}"
    request = greet(machine, "coupons.py", f"--plugin-dir={REPOSITORY}/hooks/claude-plugin")
    return request, (machine.home / "hook-ran").exists()


def main(machine: Machine) -> None:
    for folder in (REPOSITORY, REPOSITORY / "hooks/claude-plugin"):
        machine.run(machine.clients["claude"], "plugin", "validate", folder)
    report = machine.backstory("init", "--yes")
    expect(sorted(report["agents"]) == sorted(set(TASKS) - {"opencode2"}), "init finds the agents", report)
    expect("trust" in str(report["problems"]), "init says that Codex must trust the hooks", report)
    machine.trust_codex_hooks()
    checks = machine.backstory("doctor")["checks"]
    expect(all(check["verdict"] == "ok" for check in checks if check["name"] in TASKS), "doctor is content", checks)
    machine.backstory("remember", "--guard", "--command", "touch *.flag", RULE)

    for index, agent in enumerate(TASKS):
        work(machine, agent, list(TASKS)[:index])
        if agent == "claude":
            # Claude Code adds types of row with most releases.
            known = set(machine.backstory("status")["unknown_rows"])
        if agent == "opencode":
            reach_mcp(machine, agent)
            request = greet(machine, TASKS[agent][1])
            expect(TASKS[agent][1] in memory(request), "claude is told what opencode did", memory(request))
    log = machine.run("backstory", "export")
    expect(MARKER not in log, "nothing that was injected is stored", log.partition(MARKER)[2][:500])
    status = machine.backstory("status")
    expect(
        set(status["unknown_rows"]) <= known and not status["capture"]["skipped_lines"],
        "every row is understood",
        status,
    )
    expect(not status["problems"], "no agent's history or hooks are missed", status["problems"])

    reach_mcp(machine, "gemini")

    request, ran = with_plugin(machine)
    expect("coupons.py" in memory(request) and not ran, "beside init, the plugin runs no hook", memory(request))
    expect("mcp__backstory__" in request and "mcp__plugin_" not in request, "and only init's server has tools")
    for client in ("codex", "copilot", "opencode2"):
        search_through_mcp(machine, client)
    machine.backstory("uninstall", "--yes")
    settings = [".claude/settings.json", ".claude/.claude.json", ".codex/config.toml", ".gemini/settings.json"]
    left = [
        name
        for name in [*settings, ".config/opencode/opencode.json"]
        if "/backstory" in (machine.home / name).read_text()
    ]
    expect(not left and not (machine.home / ".codex/hooks.json").exists(), "uninstall leaves nothing", left)
    expect(not list((machine.home / ".copilot").glob("hooks/*")), "nor any hook in Copilot CLI")
    machine.backstory("index")
    request, ran = with_plugin(machine)
    expect("coupons.py" in memory(request) and ran, "without init, the plugin runs the hook", memory(request))
    expect("mcp__plugin_backstory" in request, "and its server has tools")
    keep_large_output(machine)
    expect(MARKER not in machine.run("backstory", "export"), "nothing that MCP answered is stored")

    machine.backstory("init", "--yes")
    machine.env["BACKSTORY_HOME"] += "-echo"
    echo.serve(Path(machine.env["BACKSTORY_HOME"]))
    for client in TASKS:
        hear_every_moment(machine, client)


if __name__ == "__main__":
    began = time.monotonic()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        main(Machine(Path(scratch), Path(sys.argv[1]), Path(sys.argv[2])))
    print(f"done in {time.monotonic() - began:.0f} s")
