"""A throwaway home for the installed `backstory`."""

import json
import os
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PASSED_ON = ("PATH", "HF_", "SSL_CERT_")


class Machine:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.state = root / "state"
        self.projects = root / "claude/projects"
        self.projects.mkdir(parents=True)
        self.env = {
            name: value for name, value in os.environ.items() if name.startswith(PASSED_ON) or "PROXY" in name.upper()
        }
        self.env |= {"HOME": str(root), "CLAUDE_CONFIG_DIR": str(root / "claude"), "BACKSTORY_HOME": str(self.state)}

    def run(self, *command: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(command, env=self.env, cwd=self.root, capture_output=True, text=True, check=False)

    def json(self, *arguments: str) -> Any:
        done = self.run("backstory", "--json", *arguments)
        if done.returncode > 1:
            raise SystemExit(f"backstory {' '.join(arguments)}: {done.stderr}")
        return json.loads(done.stdout)

    def session(self, *blocks: tuple[str, str]) -> Path:
        """Writes a transcript of prompts (`user`), replies (`text`) and `thinking`."""
        path = self.projects / "-shop" / f"{uuid.uuid4()}.jsonl"
        path.parent.mkdir(exist_ok=True)
        with path.open("w") as transcript:
            for kind, text in blocks:
                content = text if kind == "user" else [{"type": kind, kind: text}]
                row = {"type": "user" if kind == "user" else "assistant", "uuid": str(uuid.uuid4()), "cwd": "/shop"}
                print(json.dumps(row | {"message": {"content": content}}), file=transcript)
        return path


@contextmanager
def machine() -> Iterator[Machine]:
    with tempfile.TemporaryDirectory(prefix="bs", ignore_cleanup_errors=True) as root:
        made = Machine(Path(root).resolve())
        try:
            yield made
        finally:
            made.run("backstory", "service", "stop")


def check(what: str, holds: object, details: object = "") -> None:
    if not holds:
        raise SystemExit(f"FAILED: {what}\n{details}")
    print(f"ok: {what}", flush=True)


def eventually(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.1)
    check(what, holds())
