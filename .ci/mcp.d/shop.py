"""A small project with one past session, and the calls that every client makes in it."""

import contextlib
import json
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

BACKSTORY = shutil.which("backstory") or "backstory"
SESSION = "00000001-0000-4000-8000-000000000000"
BUY = "from shop.acts import EntityAct\n\n\nclass Buy(EntityAct):\n    retry_policy = exponential_backoff(times=3)\n"
FILES = {
    "README.md": "# Shop\n\nSells kites to people online.\n",
    "shop/__init__.py": "",
    "shop/acts.py": '"""What can be done to an entity."""\n\n\nclass EntityAct:\n    pass\n',
    "shop/buy.py": BUY,
}

# Each tool, its arguments, and text that its answer must hold.
CALLS: list[tuple[str, dict[str, object], str]] = [
    ("search", {"query": "stampede"}, "a fixed delay would stampede"),
    ("show", {"id": SESSION}, "Buying now retries"),
    ("recap", {}, "Make buying retry"),
    ("why", {"target": "shop/buy.py:5"}, "Make buying retry"),
    ("add_fact", {"text": "The gateway listens on port 8443", "kind": "endpoint"}, "by an agent"),
    ("add_episode", {"text": "The gateway refused bursts, so calls are spaced", "kind": "workaround"}, "by an agent"),
    ("analyze_conversation", {"user_message": "We decided to use PostgreSQL for the ledger."}, '"stored":1'),
    ("review", {}, "Make buying retry"),
    ("review_propose", {"proposals": [{"text": "Retry", "quotes": [{"text": "buying retry"}]}]}, "Stored 1 proposal"),
    ("discover", {"expression": '(@ (find-class "EntityAct") :dependents)'}, '(:name "Buy" :kind "class"'),
]

DESCRIBED = ["Sells kites to people online.", "Most imported: shop/acts.py (1)", '(find-class "EntityAct")']


@dataclass
class Shop:
    project: Path
    env: dict[str, str]

    def backstory(self, *arguments: str) -> str:
        command = [BACKSTORY, *arguments]
        return subprocess.check_output(command, cwd=self.project, env=self.env, text=True)


def transcript(project: Path) -> str:
    write = {"file_path": str(project / "shop/buy.py"), "content": BUY}
    turns = [
        ("user", {"type": "text", "text": "Make buying retry when the gateway times out"}),
        ("assistant", {"type": "thinking", "thinking": "Backoff, because a fixed delay would stampede the gateway."}),
        ("assistant", {"type": "tool_use", "id": "toolu_1", "name": "Write", "input": write}),
        ("user", {"type": "tool_result", "tool_use_id": "toolu_1", "content": "File created."}),
        ("assistant", {"type": "text", "text": "Done. Buying now retries three times."}),
    ]
    rows = (
        {
            "type": role,
            "uuid": f"00000001-1111-4000-8000-{number:012}",
            "sessionId": SESSION,
            "cwd": str(project),
            "timestamp": f"2026-03-01T09:00:0{number}Z",
            "message": {"role": role, "content": [block]},
        }
        for number, (role, block) in enumerate(turns)
    )
    return "".join(json.dumps(row) + "\n" for row in rows)


@contextlib.contextmanager
def shop(root: Path) -> Iterator[Shop]:
    """Makes the project and a home of its own under `root`, and stops the service afterwards."""
    project, claude = root / "project", root / "home/.claude"
    files = {project / name: text for name, text in FILES.items()}
    for path, text in (files | {claude / f"projects/shop/{SESSION}.jsonl": transcript(project)}).items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    env = {
        "PATH": "/usr/local/bin:/usr/bin:/bin",
        "HOME": str(root / "home"),
        "CLAUDE_CONFIG_DIR": str(claude),
        "BACKSTORY_HOME": str(root / "state"),
        "BACKSTORY_VECTORS_ENABLED": "false",
    }
    subprocess.run(["git", "init", "--quiet", project], env=env, check=True)
    made = Shop(project, env)
    try:
        made.backstory("index")
        yield made
    finally:
        made.backstory("service", "stop")
