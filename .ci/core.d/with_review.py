"""The review in the real Claude Code client, against a scripted model: from the slash command to the next session."""

import json
import os
import re
import shutil

from client import Json, play, reached, say, step, then_list, tool
from machine import check, machine

INSTALLED = ["skills/backstory-review/SKILL.md", ".claude.json"]
CHANGELOG = "Add a line to the changelog with each change"
SNAPSHOT = "Take a snapshot before running database migrations"
PROPOSALS = [
    {"kind": "rule", "text": CHANGELOG, "quotes": [{"text": "forgot the changelog"}, {"text": "Changelog vergessen"}]},
    {"kind": "rule", "text": "Deploy on Fridays", "quotes": [{"text": "deploy whenever you like"}]},
]

with machine() as here:
    here.json("init", "--yes", "--agent", "claude")
    settings = json.loads((here.root / "claude/settings.json").read_text())

    def run(*steps: Json) -> list[str]:
        """Each run has the same project, and the skill and the MCP server that `init` set up."""
        here.json("index")
        shutil.rmtree(here.root / "review", ignore_errors=True)
        files = {f"home/.claude/{name}": (here.root / "claude" / name).read_text() for name in INSTALLED}
        env = {"PATH": os.environ["PATH"], "HF_HUB_OFFLINE": "1"}
        return play(here, "review", settings, list(steps), files, env)[1]

    def standings() -> list[str]:
        here.json("index")
        return [learning["standing"] for learning in here.json("learnings", "--all") if learning["text"] == CHANGELOG]

    requests = run(
        step(
            "",
            say("Added."),
            say("Added."),
            prompts=["you forgot the changelog", "Schon wieder den Changelog vergessen"],
        ),
        step(
            "/backstory-review",
            tool("Bash", command="backstory review"),
            tool("mcp__backstory__review_propose", proposals=PROPOSALS),
            tool("mcp__backstory__review_propose", proposals=[]),
            say("One rule waits for you."),
        ),
    )
    last = requests[-1]
    check("the slash command gives the model the skill", "What to look for" in last)
    check(
        "the digest has the user's words, with no permission asked", "Schon wieder den Changelog" in last, last[-3000:]
    )
    check("a quote that the user did not say is refused", "did not say" in last, last[-3000:])
    code = re.findall(r"typing this reply: approve (\w+)", last)[-1]
    through = re.findall(r"backstory review done (\w+\.\d+)", last)[-1]

    requests = run(
        step(
            "/backstory-review",
            tool("Bash", command=f"backstory review done {through}"),
            tool("Bash", command=f"backstory review approve {code}"),
            say("Reply with the code."),
            say("A bare yes is not enough."),
            prompts=["/backstory-review", "yes"],
        )
    )
    check("the agent reports how far it got", "as reviewed" in requests[-1], requests[-1][-3000:])
    check(
        "neither its own call nor a bare yes approves", "only the user" in requests[-1] and standings() == ["suggested"]
    )

    here.json("remember", "--global", "--phrase", "schema change", SNAPSHOT)
    requests = run(
        step(f"approve {code}", say("Approved.")),
        step("S2", *then_list([{"thinking": "The schema is ready, so I will run the database migrations now."}])),
    )
    check("the user's typed reply approves the rule", standings() == ["active"], standings())
    check("the next session receives it", all(reached(requests, "S2", CHANGELOG) or [False]))
    heard = reached(requests, "S2", SNAPSHOT)
    check("and a rule is still recalled by thinking", heard[::2] == [False, True], heard)
