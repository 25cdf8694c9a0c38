"""Claude Code, driven by a scripted model, uses every tool and sends the model the generated description."""

import json
import os
import subprocess
import sys
from pathlib import Path

from shop import BACKSTORY, CALLS, DESCRIBED, shop

PREFIX = "mcp__backstory__"

root = Path(sys.argv[1])
with shop(root) as place:
    # The project has been mapped before, as it has from the second session on.
    place.backstory("map")
    server = {"command": "sh", "args": ["-c", 'cd "$1" && exec "$0" mcp', BACKSTORY, str(place.project)]}
    replies: list[object] = [{"blocks": [{"tool": PREFIX + name, "input": arguments}]} for name, arguments, _ in CALLS]
    # The client does not hold its first request for a server, and a scripted prompt comes sooner than a typed one.
    pause = {"hooks": [{"type": "command", "command": "sleep 2"}]}
    scenario = {
        "settings": {"permissions": {"allow": ["mcp__backstory"]}, "hooks": {"SessionStart": [pause]}},
        "files": {"home/.claude/.claude.json": {"mcpServers": {"backstory": server | {"env": place.env}}}},
        # As with the real API, the model then sees only the names of tools that do not ask to be loaded.
        "env": {"ENABLE_TOOL_SEARCH": "true"},
        "steps": [{"prompts": ["Look around."], "replies": [*replies, {"blocks": [{"text": "Done."}]}]}],
    }
    (root / "scenario.json").write_text(json.dumps(scenario))
    harness = Path(os.environ["SHARED"]) / "client/run_scenario.py"
    options = ["--claude", os.environ["CLAUDE_BIN"], "--out", str(root / "out")]
    subprocess.run([sys.executable, "-B", str(harness), str(root / "scenario.json"), *options], check=True)

bodies = [json.loads(line)["body"] for line in (root / "out/requests.jsonl").read_text().splitlines()]
requests = [body for body in bodies if body.get("tools") and "max_tokens" in body]

discover = next(tool for tool in requests[0]["tools"] if tool["name"] == PREFIX + "discover")
assert not discover.get("defer_loading") and all(text in discover["description"] for text in DESCRIBED), discover

contents = [message["content"] for message in requests[-1]["messages"] if isinstance(message["content"], list)]
results = [block for content in contents for block in content if block["type"] == "tool_result"]
for (name, _, expected), result in zip(CALLS, results, strict=True):
    assert not result.get("is_error") and json.dumps(expected)[1:-1] in json.dumps(result), (name, result)
print(f"Claude Code used {len(results)} tools, and its first request held the description")
