"""The real clients, in a scratch home, against the scripted model. They inherit nothing from the caller."""

import json
import shutil
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from model import Model, Reply


class Machine:
    """A user's machine with the clients and one git repository."""

    def __init__(self, folder: Path, modules: Path, claude: Path) -> None:
        if [name for _, name in socket.if_nameindex()] != ["lo"]:
            raise SystemExit("run this in a loopback-only network namespace, as .ci/agents does")
        self.home, self.project, self.model = folder / "home", folder / "shop", Model()
        self.clients = {
            "claude": claude,
            "codex": modules / ".bin/codex",
            "copilot": next(modules.glob("@github/copilot-linux-*64/copilot")),
            "gemini": modules / ".bin/gemini",
            "opencode": next(modules.glob("opencode-linux-*64/bin/opencode")),
            "opencode2": next(modules.glob("@opencode/cli-linux-*64/bin/opencode")),
        }
        programs = [str(Path(shutil.which(name) or name).parent) for name in ("backstory", "node")]
        self.env = {
            "PATH": ":".join([*programs, "/usr/bin", "/bin"]),
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "HOME": str(self.home),
            "PWD": str(self.project),
            "TMPDIR": str(folder / "tmp"),
            "BACKSTORY_HOME": str(folder / "state"),
            "BACKSTORY_VECTORS_ENABLED": "false",
            "CLAUDE_CONFIG_DIR": str(self.home / ".claude"),
            "CODEX_HOME": str(self.home / ".codex"),
            "XDG_CONFIG_HOME": str(self.home / ".config"),
            "XDG_DATA_HOME": str(self.home / ".local/share"),
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "COPILOT_PROVIDER_BASE_URL": self.model.url,
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_API_KEY": "dummy",
            # With a provider of the user's own, Copilot CLI has no default model.
            "COPILOT_MODEL": "claude-sonnet-4.6",
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "GOOGLE_GEMINI_BASE_URL": self.model.url,
            "GEMINI_API_KEY": "dummy",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            # With a plugin present OpenCode installs a package as it starts. Offline, this makes that fail at once.
            "npm_config_offline": "true",
        }
        self.project.mkdir(parents=True)
        (folder / "tmp").mkdir()
        self.run("git", "init", "-q", "-b", "main")
        self.run(
            "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--allow-empty", "-m", "Begin"
        )
        self.write(".claude/settings.json", "{}")
        provider = f'name = "mock"\nbase_url = "{self.model.url}/v1"\nwire_api = "responses"\n'
        self.write(".codex/config.toml", f'model_provider = "mock"\n[model_providers.mock]\n{provider}')
        (self.home / ".copilot").mkdir()
        anthropic = {"options": {"baseURL": f"{self.model.url}/v1"}}
        opencode = {"model": "anthropic/claude-sonnet-4-5", "provider": {"anthropic": anthropic}}
        self.write(".config/opencode/opencode.json", json.dumps(opencode))
        auth = {"auth": {"selectedType": "gemini-api-key"}}
        self.write(
            ".gemini/settings.json", json.dumps({"security": auth, "privacy": {"usageStatisticsEnabled": False}})
        )

    def write(self, name: str, text: str) -> None:
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text, encoding="utf-8")

    def run(self, *command: str | Path, allowed: int = 0) -> str:
        done = subprocess.run(
            command,
            cwd=self.project,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=90,
            check=False,
        )
        if done.returncode not in (0, allowed):
            raise SystemExit(f"{command} exited with {done.returncode}:\n{done.stdout}\n{done.stderr}")
        return done.stdout

    def backstory(self, *arguments: str) -> Any:
        """The JSON that a command prints. Finding nothing is no failure."""
        return json.loads(self.run("backstory", "--json", *arguments, allowed=1))

    def trust_codex_hooks(self) -> None:
        """Answers Codex's own dialogs, as its user does."""
        tmux: list[str | Path] = ["tmux", "-S", self.home / "tmux.sock"]

        def wait_for(text: str, source: Callable[[], str]) -> None:
            deadline = time.monotonic() + 60
            while text not in source():
                if time.monotonic() > deadline:
                    raise SystemExit(f"Codex never came to {text!r}:\n{source()}")
                time.sleep(0.2)
            # A dialog ignores keys that come as it opens.
            time.sleep(1)

        self.run(*tmux, "new-session", "-d", "-x", "120", "-y", "40", self.clients["codex"])
        for dialog, keys in [("Trust this folder", ["Enter"]), ("Hooks need review", ["Down", "Enter"])]:
            wait_for(dialog, lambda: self.run(*tmux, "capture-pane", "-p"))
            self.run(*tmux, "send-keys", *keys)
        wait_for("trusted_hash", (self.home / ".codex/config.toml").read_text)
        self.run(*tmux, "kill-session")

    def session(self, agent: str, prompt: str, replies: list[Reply], *extra: str) -> list[str]:
        """Runs one session, and returns the requests that reached the model."""
        arguments = {
            "claude": ["--allowedTools=Bash,Write,Edit,mcp__backstory", *extra, "-p", prompt],
            "codex": ["exec", *extra, prompt],
            "copilot": ["--allow-all-tools", *extra, "--prompt", prompt],
            "gemini": ["--yolo", *extra, "--prompt", prompt],
            "opencode": ["run", *extra, *prompt.split(" ")],
            "opencode2": ["run", "--standalone", *extra, *prompt.split(" ")],
        }
        self.model.replies, self.model.requests = list(replies), []
        self.run(self.clients[agent], *arguments[agent])
        if self.model.replies:
            raise SystemExit(f"{agent} ended with {len(self.model.replies)} replies unused")
        return [json.dumps(request, ensure_ascii=False) for request in self.model.requests]
