"""A throwaway home, and timing whole processes in it."""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

MB = 1e6


class Timing(NamedTuple):
    milliseconds: float
    cpu_milliseconds: float
    peak_megabytes: float


class Box:
    """Only PATH, the model cache and BACKSTORY_* settings are inherited."""

    def __init__(self, root: Path, settings: dict[str, str]) -> None:
        self.root = root
        self.home = root / "home"
        self.state = root / "state"
        self.projects = self.home / ".claude/projects"
        self.projects.mkdir(parents=True)
        self.env = {name: value for name, value in os.environ.items() if name.startswith(("BACKSTORY_", "HF_"))}
        self.env.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))
        self.env |= settings | {"PATH": os.environ["PATH"], "HOME": str(self.home), "BACKSTORY_HOME": str(self.state)}
        self.env |= {"CLAUDE_CONFIG_DIR": str(self.home / ".claude")}

    def add_history(self, history: Path) -> None:
        """Links rather than copies where it can, since some tools do not follow a link to a folder."""
        same_disk = history.stat().st_dev == self.root.stat().st_dev
        copy: Callable[[str, str], object] = os.link if same_disk else shutil.copy2
        shutil.copytree(history / "projects", self.projects, copy_function=copy, dirs_exist_ok=True)

    def run(self, *command: str, stdin: str = "") -> str:
        done = subprocess.run(
            command, env=self.env, cwd=self.root, input=stdin, capture_output=True, text=True, check=False
        )
        if done.returncode not in (0, 1):
            raise SystemExit(f"{' '.join(command)}: exit {done.returncode}: {done.stderr[:500]}")
        return done.stdout

    def json(self, *arguments: str) -> Any:
        return json.loads(self.run("backstory", "--json", *arguments))

    def time(self, command: Sequence[str], stdin: str = "") -> Timing:
        """A command that fails has no time. Only for backstory does the status 1 mean that nothing was found."""
        (self.root / "stdin").write_text(stdin)
        files = [(os.POSIX_SPAWN_OPEN, 0, str(self.root / "stdin"), os.O_RDONLY, 0)]
        files += [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
        program = shutil.which(command[0]) or command[0]
        began = time.perf_counter()
        _, status, usage = os.wait4(os.posix_spawn(program, list(command), self.env, file_actions=files), 0)
        elapsed = (time.perf_counter() - began) * 1000
        if os.waitstatus_to_exitcode(status) not in ((0, 1) if command[0] == "backstory" else (0,)):
            raise SystemExit(f"{' '.join(command)} failed, so it cannot be timed")
        return Timing(elapsed, (usage.ru_utime + usage.ru_stime) * 1000, usage.ru_maxrss * 1024 / MB)

    def median(self, runs: Sequence[tuple[Sequence[str], str]], pause: float = 0) -> float:
        """The first run only warms up."""
        times = []
        for command, stdin in [runs[0], *runs]:
            times.append(self.time(command, stdin).milliseconds)
            time.sleep(pause)
        return statistics.median(times[1:])

    def service_file(self, name: str) -> str:
        return Path(f"/proc/{self.json('service', 'start')['pid']}/{name}").read_text()

    def service_memory(self, field: str) -> float:
        """VmHWM or VmRSS, in MB."""
        line = next(line for line in self.service_file("status").splitlines() if line.startswith(field))
        return int(line.split()[1]) * 1024 / MB

    def service_cpu_seconds(self) -> float:
        """By the process's own CPU clock, whose id Linux derives from the pid. Ticks are too coarse for an idle one."""
        return time.clock_gettime(~self.json("service", "start")["pid"] << 3 | 2)


def disk(path: Path) -> float:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file()) / MB


@contextmanager
def box(history: Path | None, **settings: str) -> Iterator[Box]:
    with tempfile.TemporaryDirectory(prefix="bs") as root:
        made = Box(Path(root).resolve(), settings)
        if history:
            made.add_history(history)
        try:
            yield made
        finally:
            made.run("backstory", "service", "stop")
