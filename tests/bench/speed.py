"""The measurements. Each function returns figures by name, in milliseconds or MB."""

import json
import shutil
import statistics
import time
import uuid
from pathlib import Path
from typing import Any

from box import Box, Timing, box, disk

Figures = dict[str, float]
Runs = list[tuple[list[str], str]]

QUERIES = ["worktree", "shadow branch", "rewind checkpoint error", "git hooks not installed", "session state file"]
PROMPTS = [
    "the rewind command picks the wrong checkpoint when two sessions share a branch",
    "can you add a test for the stop hook?",
    "why is the status output so slow in a large repository",
    "commit this and open a draft PR",
    "rename the settings flag and update the docs",
]
ROUNDS = 8
# An agent's hooks come seconds apart, so what one leaves the service to do must not be charged to the next.
HOOK_PAUSE = 0.02


def searches(*command: str, queries: list[str] = QUERIES) -> Runs:
    return [([*command, query], "") for query in queries] * ROUNDS


def payloads(cwd: str, file: str) -> dict[str, list[dict[str, Any]]]:
    """For each hook, its payloads. Every one is of a session that has not asked before."""
    edit = {"file_path": f"{cwd}/{file}", "old_string": "return nil", "new_string": "return saveState(ctx)"}
    kinds: dict[str, list[dict[str, Any]]] = {
        "Session-start hook": [{"hook_event_name": "SessionStart", "source": "startup"}] * len(PROMPTS),
        "Prompt hook": [{"hook_event_name": "UserPromptSubmit", "prompt": prompt} for prompt in PROMPTS],
        "Tool hook, shell": [
            {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "go test ./..."}}
        ]
        * 5,
        "Tool hook, edit": [{"hook_event_name": "PreToolUse", "tool_name": "Edit", "tool_input": edit}] * 5,
    }
    return {
        name: [fields | {"cwd": cwd, "session_id": str(uuid.uuid4())} for fields in each * ROUNDS]
        for name, each in kinds.items()
    }


def busiest(here: Box) -> tuple[str, str, str]:
    """The project with most sessions, a file changed in it, and a task."""
    project = max(here.json("projects"), key=lambda project: (project["sessions"], project["project"]))["project"]
    tasks = here.json("tasks", "--project", project, "--limit", "50")
    return project, next((task["files"][0] for task in tasks if task["files"]), "README.md"), tasks[0]["id"]


def hooks(here: Box, suffix: str = "") -> Figures:
    project, file, _ = busiest(here)
    runs = {
        name: [(["backstory-hook"], json.dumps(one)) for one in each] for name, each in payloads(project, file).items()
    }
    return {name + suffix: here.median(each, HOOK_PAUSE) for name, each in runs.items()}


def new_line(here: Box) -> float:
    path, times = here.projects / "-live" / f"{uuid.uuid4()}.jsonl", []
    path.parent.mkdir()
    for number in range(15):
        row = {"type": "user", "uuid": str(uuid.uuid4()), "cwd": "/live", "message": {"content": f"fresh{number}x"}}
        time.sleep(0.2)
        began = time.perf_counter()
        with path.open("a") as transcript:
            transcript.write(json.dumps(row) + "\n")
        while not here.json("search", "--mode", "text", f"fresh{number}x") and time.perf_counter() - began < 60:
            time.sleep(0.002)
        times.append((time.perf_counter() - began) * 1000)
    return statistics.median(times)


def index_figures(runs: list[Timing]) -> Figures:
    wall, cpu, peak = map(statistics.median, zip(*runs, strict=True))
    return {"First index": wall, "First index, CPU time": cpu, "Peak memory": peak}


def first_index(history: Path, runs: int) -> Figures:
    results = []
    for _ in range(runs):
        with box(history, BACKSTORY_VECTORS_ENABLED="false") as here:
            client = here.time(["backstory", "index", "--no-vectors"])
            cpu = client.cpu_milliseconds + here.service_cpu_seconds() * 1000
            results.append(Timing(client.milliseconds, cpu, here.service_memory("VmHWM")))
    return index_figures(results)


def cold(here: Box, command: list[str], stdin: str = "") -> float:
    times = []
    for _ in range(5):
        here.run("backstory", "service", "stop")
        times.append(here.time(command, stdin).milliseconds)
    return statistics.median(times)


def idle(here: Box, seconds: int) -> Figures:
    """The box must have been made with a short service.idle_seconds."""
    time.sleep(15)
    before = here.service_cpu_seconds()
    time.sleep(seconds)
    return {
        "Idle CPU": 100 * (here.service_cpu_seconds() - before) / seconds,
        "Idle memory": here.service_memory("VmRSS"),
    }


def crowd(here: Box, project: str) -> None:
    """Adds 10,000 learnings and 1,000 tools."""
    words = sorted(
        {word for task in here.json("tasks", "--limit", "500") for word in task["outcome"].split() if word.isalpha()}
    )

    def record(number: int, row: dict[str, Any]) -> str:
        origin = {"agent": "backstory", "session": "", "cwd": project}
        return (
            json.dumps({"format": 1, "key": f"{number + 1:016x}", "time": "2026-01-01T00:00:00Z", "row": row} | origin)
            + "\n"
        )

    def some(number: int, count: int) -> list[str]:
        return [
            words[(number * 7919 + index * index * 104729 + number // len(words)) % len(words)]
            for index in range(count)
        ]

    lines = []
    for number in range(10_000):
        triggers = [[{"command": f"tool{number} *"}], [{"path": f"area{number}/**"}], []][number % 3]
        text = f"Rule {number}: always {' '.join(some(number, 8))}"
        lines.append(
            record(
                number,
                {
                    "action": "learned",
                    "kind": "rule",
                    "voice": "user",
                    "confidence": 1,
                    "text": text,
                    "triggers": triggers,
                },
            )
        )
    for number in range(1000):
        tool = {
            "key": f"tool{number}",
            "command": f"tool{number} run",
            "description": "A tool",
            "keywords": some(number, 4),
        }
        lines.append(
            record(
                10_000 + number,
                {"action": "tool", "change": "put", "tool": tool | {"patterns": [f"run tool ?{number}"]}},
            )
        )
    (here.root / "crowd.jsonl").write_text("".join(lines))
    here.run("backstory", "import", "crowd.jsonl")


def words_only(history: Path, runs: int, idle_seconds: int) -> Figures:
    figures = first_index(history, runs)
    with box(history, BACKSTORY_VECTORS_ENABLED="false", BACKSTORY_SERVICE_IDLE_SECONDS="5") as here:
        here.run("backstory", "index")
        project, file, task = busiest(here)
        figures["Disk"] = disk(here.state)
        figures["Search by words"] = here.median(searches("backstory", "search", "--mode", "text"))
        figures["Search, whole questions"] = here.median(
            searches("backstory", "search", "--mode", "text", queries=PROMPTS)
        )
        figures["Search in a project"] = here.median(
            searches("backstory", "search", "--mode", "text", "--project", project)
        )
        commands = {
            "Usage report": ["usage"],
            "usage tool": ["usage", "tool"],
            "tasks, latest 20": ["tasks", "--limit", "20"],
            "show, a task": ["show", task],
            "learnings": ["learnings"],
            "traps": ["traps"],
            "sessions": ["sessions"],
            "recap": ["recap", "--project", project],
            "review, a page": ["review", "--project", project],
            "search, a regular expression": ["search", "-e", "shadow.?branch"],
            "projects": ["projects"],
            "status": ["status"],
            "index, nothing new": ["index"],
        }
        figures |= {name: here.median([(["backstory", *command], "")] * 15) for name, command in commands.items()}
        figures |= hooks(here)
        figures["New line until found"] = new_line(here)
        figures |= idle(here, idle_seconds)
        figures["Search, service not running"] = cold(here, ["backstory", "search", "worktree"])
        figures["Session-start hook, service not running"] = cold(
            here, ["backstory-hook"], json.dumps(payloads(project, file)["Session-start hook"][0])
        )
        crowd(here, project)
        figures |= hooks(here, ", 10,000 learnings and 1,000 tools")
    return figures


def with_vectors(history: Path, idle_seconds: int) -> Figures:
    with box(history, BACKSTORY_SERVICE_IDLE_SECONDS="5") as here:
        here.run("backstory", "index", "--no-vectors")
        figures = hooks(here, ", while embedding")
        elapsed = here.time(["backstory", "index"]).milliseconds
        vectors = here.json("status")["vectors"]
        if not vectors["usable"]:
            raise SystemExit(f"vectors: {vectors['model']}")
        # With BACKSTORY_VECTORS_CACHE set to a full cache, nothing was embedded.
        if elapsed > 1000:
            figures["All vectors ready"] = elapsed
        figures["Hybrid search"] = here.median(searches("backstory", "search"))
        figures["Peak memory, with vectors"] = here.service_memory("VmHWM")
        return figures | {f"{name}, after vectors": value for name, value in idle(here, idle_seconds).items()}


def peers(history: Path, runs: int) -> dict[str, Figures]:
    """Those that are on PATH. Each indexes in a home of its own."""
    with box(history, BACKSTORY_VECTORS_ENABLED="false") as here:
        here.run("backstory", "index")
        asked = payloads(*busiest(here)[:2])
        found = {"rg": {"": here.median([(["rg", "-c", "worktree", str(here.projects)], "")] * 9)}}
    usual: dict[str, tuple[list[str], str, dict[str, Runs]]] = {
        "memex": (
            ["memex", "index"],
            ".memex",
            {
                "Search by words": searches("memex", "search", "--limit", "10"),
                "Search, whole questions": searches("memex", "search", "--limit", "10", queries=PROMPTS),
            },
        ),
        "agentsview": (
            ["agentsview", "sync"],
            ".agentsview",
            {"Usage report": [(["agentsview", "usage", "daily", "--all", "--offline"], "")] * 5},
        ),
        "ccusage": ([], "", {"Usage report": [(["ccusage", "daily", "--offline"], "")] * 5}),
        "deja": (["deja", "index"], ".cache/deja", {"Search by words": searches("deja", "search")[:10]}),
    }
    verbs = {
        "Session-start hook": "hook-context",
        "Prompt hook": "hook-prompt",
        "Tool hook, shell": "hook-tool",
        "Tool hook, edit": "hook-tool",
    }
    usual["deja"][2].update(
        {name: [(["deja", verbs[name]], json.dumps(one)) for one in each[:10]] for name, each in asked.items()}
    )
    for peer, (index, folder, commands) in usual.items():
        if shutil.which(peer):
            found[peer] = measure_peer(history, index, folder, commands, runs if peer == "memex" else 1)
    return found


def measure_peer(history: Path, index: list[str], folder: str, commands: dict[str, Runs], runs: int) -> Figures:
    indexed = []
    for remaining in reversed(range(runs)):
        with box(history, AGENTSVIEW_NO_DAEMON="1") as here:
            indexed += [here.time(index)] if index else []
            if remaining == 0:
                figures = {name: here.median(each) for name, each in commands.items()}
                figures |= {"Disk": disk(here.home / folder)} if folder else {}
    return figures | (index_figures(indexed) if indexed else {})
