"""The MCP tools and the dashboard's pages, each timed at its client, warm and with the service just started."""

import json
import statistics
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from box import Box, box
from speed import busiest

ROUNDS = 9
Calls = dict[str, Callable[[], object]]


@contextmanager
def running(here: Box, *arguments: str, cwd: Path) -> Iterator["subprocess.Popen[str]"]:
    pipe = subprocess.PIPE
    with subprocess.Popen(
        ["backstory", *arguments], env=here.env, cwd=cwd, stdin=pipe, stdout=pipe, text=True
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def tools(server: "subprocess.Popen[str]", task: str) -> Calls:
    def ask(method: str, parameters: dict[str, Any]) -> None:
        assert server.stdin and server.stdout
        print(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters}),
            file=server.stdin,
            flush=True,
        )
        answer = next(message for message in map(json.loads, server.stdout) if "id" in message)
        if "error" in answer or answer["result"].get("isError"):
            raise SystemExit(f"{method} {parameters}: {answer}")

    client = {"name": "benchmark", "version": "1"}
    ask("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
    print(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), file=server.stdin, flush=True)
    arguments: dict[str, dict[str, Any]] = {
        "search": {"query": "rewind checkpoint error"},
        "show": {"id": task},
        "recap": {},
        "review": {},
        "why": {"target": "shop.py:1"},
        "add_fact": {"text": "The gateway listens on port 8443", "kind": "endpoint"},
        "add_episode": {"text": "The gateway refused bursts, so calls are spaced", "kind": "workaround"},
        "analyze_conversation": {"user_message": "We decided to use PostgreSQL for the ledger."},
        "discover": {"expression": "(@ project :modules)"},
    }
    calls: Calls = {"MCP, listing tools": partial(ask, "tools/list", {})}
    return calls | {
        f"MCP {name}": partial(ask, "tools/call", {"name": name, "arguments": given})
        for name, given in arguments.items()
    }


def pages(address: str, task: str, session: str, file: str) -> Calls:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    paths = {name: name for name in ("tasks", "learnings", "tools", "usage", "review", "injections")}
    paths |= {"home": "", "search": "search?q=rewind+checkpoint+error", "file": f"file?path={file}"}
    paths |= {"task": f"show?id={task}", "session": f"show?id={session}"}
    return {
        f"Page, {name}": partial(lambda path: opener.open(address + path).read(), path) for name, path in paths.items()
    }


def milliseconds(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return (time.perf_counter() - began) * 1000


def measure(history: Path) -> dict[str, tuple[float, float]]:
    """The history's repository is not at hand, so the MCP server runs in one of a single file that is merged with it."""
    with box(history, BACKSTORY_VECTORS_ENABLED="false") as here:
        here.run("backstory", "index")
        project, file, task = busiest(here)
        session = here.json("tasks", "--project", project, "--limit", "1")[0]["session"]
        shop = here.root / "shop"
        here.run("git", "init", "--quiet", str(shop))
        (shop / "shop.py").write_text("class Shop: ...\n")
        here.run("backstory", "projects", "merge", project, str(shop))
        with running(here, "mcp", cwd=shop) as server, running(here, "web", "--no-open", cwd=shop) as dashboard:
            assert dashboard.stdout
            figures = {}
            for name, call in (
                tools(server, task) | pages(dashboard.stdout.readline().strip(), task, session, file)
            ).items():
                here.run("backstory", "service", "stop")
                cold = milliseconds(call)
                figures[name] = (statistics.median(milliseconds(call) for _ in range(ROUNDS)), cold)
            return figures
