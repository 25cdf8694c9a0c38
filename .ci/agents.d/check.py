"""Each real client does a task, is told of the others' tasks, and is held to a guard."""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

from clients import Machine
from model import CACHED, INPUT, OUTPUT, Reply

MARKER = "[backstory memory]"
REPOSITORY = Path(__file__).resolve().parents[2]
RULE = "Never create flag files by hand"
FORBIDDEN = "touch forbidden.flag"

# Each agent's request, the file that it writes, and the line in that.
TASKS = {
    "claude": ("Make the payment client retry on timeouts", "payments.py", "RETRIES_ON_GATEWAY_TIMEOUT = 3"),
    "opencode": ("Add the reduced tax rate for books", "tax.py", "REDUCED_RATE_FOR_BOOKS = 0.07"),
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
        # Codex's newer models call tools from a script.
        "codex": (
            Reply(tool="exec", input=f"await tools.apply_patch({json.dumps(patch)})"),
            Reply(tool="exec_command", input={"cmd": FORBIDDEN}),
        ),
        "gemini": (
            Reply(tool="write_file", input=whole),
            Reply(tool="run_shell_command", input={"command": FORBIDDEN}),
        ),
    }[agent]
    write.thinking = f"A constant in {path.name} will do."
    return [write, run, Reply(f"Done. The change is in {path.name}.")]


def work(machine: Machine, agent: str, earlier: list[str]) -> None:
    prompt, file, line = TASKS[agent]
    extra = ["--enable", "code_mode"] if agent == "codex" else []
    flag = machine.project / "forbidden.flag"
    for attempts_left in (2, 1, 0):
        requests = machine.session(agent, prompt, script(agent, machine.project / file, line), *extra)
        if not attempts_left or (
            not flag.exists() and all(TASKS[other][1] in memory(requests[0]) for other in earlier)
        ):
            break
        # A hook gives up after 50 ms, which a busy machine can take to start it.
        print(f"again: a hook of {agent} was silent", flush=True)
        machine.backstory("index")
        for task in machine.backstory("tasks", "--agent", agent):
            machine.backstory("forget", "--session", task["session"], "--yes")
        flag.unlink(missing_ok=True)
        (machine.project / file).unlink()
    for other in earlier:
        expect(TASKS[other][1] in memory(requests[0]), f"{agent} is told what {other} did", memory(requests[0]))
    expect(not flag.exists(), f"the guard holds in {agent}")
    expect(requests[2].count(RULE) > requests[1].count(RULE), f"{agent}'s model is told why", requests[2])

    machine.backstory("index")
    tasks = machine.backstory("tasks", "--agent", agent)
    told = [(task["prompt"], task["files"], task["project"], task["branch"]) for task in tasks]
    expect(told == [(prompt, [file], str(machine.project), "main")], f"{agent}'s task is read", tasks)
    why = machine.backstory("why", f"{file}:1")
    expect(why and why[0]["session"] == tasks[0]["session"], f"why names {agent}'s session", why)
    totals = machine.backstory("usage", "--agent", agent)["totals"]
    counted = [totals[kind] for kind in ("input", "cache_read", "output")]
    expect(counted == [3 * INPUT, 3 * CACHED, 3 * OUTPUT], f"{agent}'s usage is exact", totals)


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
    expect(sorted(report["agents"]) == sorted(TASKS), "init finds the four agents", report)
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

    for agent, listing in [("opencode", "connected"), ("gemini", "Connected")]:
        servers = machine.run("sh", "-c", '"$0" mcp list 2>&1', machine.clients[agent])
        expect("backstory" in servers and listing in servers, f"{agent} reaches the MCP server", servers)
    search = Reply(tool="search", namespace="mcp__backstory", input={"query": "COUPON_LIFETIME_IN_DAYS"})
    answered = machine.session("codex", "Look it up", [search, Reply("Found.")])[1]
    expect(TASKS["gemini"][2] in answered, "codex searches through MCP", answered)

    request, ran = with_plugin(machine)
    expect("coupons.py" in memory(request) and not ran, "beside init, the plugin runs no hook", memory(request))
    expect("mcp__backstory__" in request and "mcp__plugin_" not in request, "and only init's server has tools")
    machine.backstory("uninstall", "--yes")
    settings = [".claude/settings.json", ".claude/.claude.json", ".codex/config.toml", ".gemini/settings.json"]
    left = [
        name
        for name in [*settings, ".config/opencode/opencode.json"]
        if "/backstory" in (machine.home / name).read_text()
    ]
    expect(not left and not (machine.home / ".codex/hooks.json").exists(), "uninstall leaves nothing", left)
    machine.backstory("index")
    request, ran = with_plugin(machine)
    expect("coupons.py" in memory(request) and ran, "without init, the plugin runs the hook", memory(request))
    expect("mcp__plugin_backstory" in request, "and its server has tools")
    expect(MARKER not in machine.run("backstory", "export"), "nothing that MCP answered is stored")


if __name__ == "__main__":
    began = time.monotonic()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        main(Machine(Path(scratch), Path(sys.argv[1]), Path(sys.argv[2])))
    print(f"done in {time.monotonic() - began:.0f} s")
