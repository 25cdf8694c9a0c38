"""Drives the real Claude Code client against a scripted model."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from machine import Machine

Json = dict[str, Any]


def tool(name: str, before: list[Json] | None = None, **arguments: object) -> Json:
    """Paced as a real model is: a message reaches the disk only after it has streamed."""
    return {"pace_ms": 150, "blocks": [*(before or []), {"tool": name, "input": arguments}]}


def say(text: str) -> Json:
    return {"blocks": [{"text": text}]}


def step(tag: str, *replies: Json, prompts: list[str] | None = None) -> Json:
    return {"prompts": prompts or [tag], "replies": list(replies), "args": ["--permission-mode", "default"]}


def then_list(block: list[Json]) -> list[Json]:
    return [
        tool("Bash", block, command="ls"),
        tool("Bash", command="ls -a", description="List it all " * 20),
        say("Done."),
    ]


def play(
    here: Machine, name: str, settings: Json, steps: list[Json], files: Json | None = None, env: Json | None = None
) -> tuple[Path, list[str]]:
    """The project, and the messages of each request that the model got."""
    scenario, out = here.root / f"{name}.json", here.root / name
    allowed = {"permissions": {"allow": ["Write", "Bash(ls:*)", "Bash(touch:*)"]}}
    env = {"BACKSTORY_HOME": str(here.state)} | (env or {})
    scenario.write_text(json.dumps({"settings": settings | allowed, "files": files or {}, "env": env, "steps": steps}))
    runner = Path(os.environ["SHARED"], "client/run_scenario.py")
    subprocess.run([sys.executable, runner, scenario, "--claude", os.environ["CLAUDE_BIN"], "--out", out], check=True)
    bodies = (json.loads(line)["body"] for line in (out / "requests.jsonl").read_text().splitlines())
    return out / "project", [json.dumps(body["messages"]) for body in bodies if body.get("tools")]


def reached(requests: list[str], tag: str, words: str) -> list[bool]:
    """For each request of the session that began with `tag`, whether it holds `words`."""
    return [words in request for request in requests if f'"{tag}' in request.replace('\\"', "")]
