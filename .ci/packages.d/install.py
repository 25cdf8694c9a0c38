"""Installs each package into an empty home with no Rust on PATH, sets it up, upgrades it, and runs the same hook.

usage: install.py DIST INSTALLERS
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SYSTEM_PATH = "/usr/bin:/bin"
PROMPT = "Why does the okapi cluster drop writes?"
RULE = "Keep amounts in cents"


class Home:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.project = root / "shop"
        self.environment = {
            "HOME": str(root),
            "PATH": f"{root}/.local/bin:{SYSTEM_PATH}",
            "CLAUDE_CONFIG_DIR": str(root / ".claude"),
            "BACKSTORY_HOME": str(root / "state"),
            "HF_HUB_OFFLINE": "1",
        }
        row = {
            "type": "user",
            "uuid": "00000001-1111-4000-8000-000000000000",
            "sessionId": "earlier",
            "cwd": str(self.project),
            "timestamp": "2026-03-02T09:00:00Z",
            "message": {"role": "user", "content": PROMPT},
        }
        transcript = root / ".claude/projects/shop/earlier.jsonl"
        transcript.parent.mkdir(parents=True)
        transcript.write_text(json.dumps(row) + "\n")
        self.project.mkdir()

    def attempt(self, *command: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command, env=self.environment, cwd=self.project, input=stdin, capture_output=True, text=True, check=False
        )

    def run(self, *command: str, stdin: str = "") -> str:
        done = self.attempt(*command, stdin=stdin)
        assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
        return done.stdout

    def service_pid(self) -> int:
        return int(json.loads(self.run("backstory", "--json", "status"))["pid"])

    def hook_command(self) -> str:
        settings = json.loads((self.root / ".claude/settings.json").read_text())
        return str(settings["hooks"]["SessionStart"][0]["hooks"][0]["command"])

    def hear_rule(self, hook: str) -> None:
        """A hook stays silent while the service starts, so new sessions begin until one is told."""
        for _ in range(100):
            session = os.urandom(8).hex()
            event = {"hook_event_name": "SessionStart", "session_id": session, "cwd": str(self.project)}
            if RULE in self.run("sh", "-c", hook, stdin=json.dumps(event)):
                return
            time.sleep(0.3)
        raise AssertionError(f"{hook} never gave the rule")


def check(install: list[str], upgrade: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        home.run(*install)
        try:
            home.run("backstory", "init", "--agent", "claude", "--yes")
            hits = json.loads(home.run("backstory", "--json", "search", "okapi"))
            assert PROMPT in [hit["text"] for hit in hits], hits
            home.run("backstory", "remember", "--golden", RULE)
            hook, before = home.hook_command(), home.service_pid()
            home.hear_rule(hook)

            home.run(*upgrade)
            home.hear_rule(hook)
            assert home.service_pid() != before, "the service of the earlier install still answers"
        finally:
            home.run("backstory", "service", "stop")
    print(f"ok: {Path(install[0]).name}")


def check_damaged_download(dist: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        home, copy = Home(Path(folder)), Path(folder) / "dist"
        copy.mkdir()
        shutil.copy(dist / "SHA256SUMS", copy)
        for archive in dist.glob("*.tar.gz"):
            (copy / archive.name).write_bytes(archive.read_bytes()[:4096])
        done = home.attempt("sh", stdin=(dist / "install.sh").read_text().replace(str(dist), str(copy)))
        assert done.returncode == 1 and "does not match its checksum" in done.stderr, done
        assert not list((home.root / ".local/bin").iterdir())
    print("ok: a damaged download is refused")


def main() -> None:
    dist, installers = Path(sys.argv[1]), Path(sys.argv[2])
    assert not any(shutil.which(tool, path=SYSTEM_PATH) for tool in ["cargo", "rustc", "backstory"])
    [wheel] = map(str, dist.glob("*.whl"))
    script = ["sh", str(dist / "install.sh")]
    uv = [str(installers / "uv"), "tool", "install", "--python", sys.executable, wheel]
    pipx = [str(installers / "pipx"), "install", wheel]
    check(script, script)
    check(uv, [*uv, "--force"])
    check(pipx, [*pipx, "--force"])
    check_damaged_download(dist)


main()
