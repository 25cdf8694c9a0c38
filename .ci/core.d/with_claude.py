"""What reaches the model in the real Claude Code client, set up by `backstory init`, against a scripted model."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from machine import Machine, check, machine

Json = dict[str, Any]
RULES = [
    ["--phrase", "schema change", "Take a snapshot before running database migrations"],
    ["--phrase", "vocabulary", "Never write customer email addresses to the logs"],
    ["--phrase", "rollout", "Every public endpoint needs a rate limit"],
    ["--command", "touch forbidden*", "--guard", "That file belongs to the release script"],
    ["--command", "mkdir*", "New folders need an owner"],
]


def tool(name: str, before: list[Json] | None = None, **arguments: str) -> Json:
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


def play(here: Machine, name: str, settings: Json, steps: list[Json]) -> tuple[Path, list[str]]:
    """The project, and the messages of each request that the model got."""
    scenario, out = here.root / f"{name}.json", here.root / name
    allowed = {"permissions": {"allow": ["Write", "Bash(ls:*)", "Bash(touch:*)"]}}
    scenario.write_text(
        json.dumps({"settings": settings | allowed, "env": {"BACKSTORY_HOME": str(here.state)}, "steps": steps})
    )
    runner = Path(os.environ["SHARED"], "client/run_scenario.py")
    subprocess.run([sys.executable, runner, scenario, "--claude", os.environ["CLAUDE_BIN"], "--out", out], check=True)
    bodies = (json.loads(line)["body"] for line in (out / "requests.jsonl").read_text().splitlines())
    return out / "project", [json.dumps(body["messages"]) for body in bodies if body.get("tools")]


def reached(requests: list[str], tag: str, words: str) -> list[bool]:
    """For each request of the session that began with `tag`, whether it holds `words`."""
    return [words in request for request in requests if f'"{tag}' in request.replace('\\"', "")]


with machine() as here:
    here.json("init", "--yes", "--agent", "claude")
    settings = json.loads((here.root / "claude/settings.json").read_text())
    for rule in RULES:
        here.json("remember", "--global", *rule)
    migrating = "The schema is ready, so I will run the database migrations now."
    paraphrase = "I'll print the user's email to the log so we can trace it."
    plan = "# Orders\n\nAdd a public endpoint for listing orders.\n"
    project, requests = play(here, "thinking", settings, [
        step(
            "",
            tool("Write", file_path="{{PROJECT}}/retry.py", content="ATTEMPTS = 3\n"),
            say("The payment client now retries three times."),
            say("Understood."),
            prompts=["Make the payment client retry", "No, never use npm here. Use pnpm."],
        ),
        step("S2", say("Hello.")),
        step("S3", *then_list([{"thinking": migrating}])),
        step("S4", *then_list([{"thinking": paraphrase}])),
        step("S5", tool("Write", file_path="{{PROJECT}}/plans/orders.md", content=plan), say("Planned.")),
        step("S6", tool("Bash", command="ls && touch forbidden"), tool("Bash", command="touch allowed"), say("Done.")),
        step("S7", tool("Bash", command="mkdir unasked"), say("Done.")),
    ])  # fmt: skip
    for what, tag, words, expected in [
        ("the next session hears what the first one did", "S2", "retries three times", [True]),
        ("and which file it changed", "S2", "retry.py", [True]),
        ("and the user's correction", "S2", "never use npm here", [True]),
        ("the plan review names the rule that the plan lacks", "S5", "does not address", [False, True]),
        ("a guard gives its reason", "S6", "belongs to the release script", [False, True, True]),
    ]:
        check(what, reached(requests, tag, words) == expected, reached(requests, tag, words))
    for what, tag, words in [
        ("by the words of thinking", "S3", "Take a snapshot"),
        ("by its meaning", "S4", "customer email"),
    ]:
        heard = reached(requests, tag, words)
        check(f"a rule is recalled {what}, at most one step later", heard[::2] == [False, True], heard)
    check(
        "the guarded call does not run, and the next does",
        not (project / "forbidden").exists() and (project / "allowed").exists(),
    )
    check("a call that needs permission still does not run", not (project / "unasked").exists())

    _, requests = play(here, "empty", settings | {"showThinkingSummaries": False}, [
        step("S8", *then_list([{"thinking": "Withheld."}, {"text": migrating}])),
    ])  # fmt: skip
    heard = reached(requests, "S8", "Take a snapshot")
    check(
        "with thinking empty, the reply recalls it",
        heard[::2] == [False, True] and "Withheld" not in requests[-1],
        heard,
    )
    status = here.json("index")
    check(
        "every row that the client wrote is understood",
        not status["unknown_rows"] and not status["capture"]["skipped_lines"],
        status,
    )
    check("nothing that memory said is indexed", not here.json("search", "--mode", "text", "snapshot"))
