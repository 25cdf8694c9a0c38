"""How the cost grows with the number of files, the length of a session and the length of a line."""

import json
import random
import time
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import histories
from box import MB, Box, box, disk
from speed import Figures

WORDS_ONLY = {"BACKSTORY_VECTORS_ENABLED": "false"}
# Longer than a live line takes to reach every projection, so that each is a step of its own.
LINE_PAUSE = 0.1


class Session:
    """Makes the lines of a Claude Code transcript."""

    def __init__(self, here: Box, seed: int) -> None:
        self.random = random.Random(seed)
        self.id = str(uuid.UUID(int=self.random.getrandbits(128)))
        self.path = here.projects / f"-shop{seed % 50}" / f"{self.id}.jsonl"
        self.path.parent.mkdir(exist_ok=True)
        self.time = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=seed)

    def words(self, count: int) -> str:
        return " ".join(f"word{int(self.random.paretovariate(0.4)) % 50_000}" for _ in range(count))

    def line(self, role: str, content: Any) -> str:
        self.time += timedelta(seconds=5)
        row = {"type": role, "uuid": str(uuid.UUID(int=self.random.getrandbits(128))), "sessionId": self.id}
        row |= {"cwd": "/shop", "gitBranch": "main", "timestamp": self.time.isoformat()}
        return json.dumps(row | {"message": {"role": role, "content": content}}) + "\n"

    def call(self, output: str) -> str:
        call = f"toolu_{self.random.getrandbits(64):x}"
        command = {"command": f"make {self.words(2)}"}
        use = self.line("assistant", [{"type": "tool_use", "id": call, "name": "Bash", "input": command}])
        return use + self.line("user", [{"type": "tool_result", "tool_use_id": call, "content": output}])

    def turn(self) -> str:
        prompt = self.line("user", f"Please change {self.words(12)}")
        return prompt + self.call(self.words(60)) + self.line("assistant", [{"type": "text", "text": self.words(50)}])


def append(path: Path, data: bytes) -> None:
    with path.open("ab") as transcript:
        transcript.write(data)


def small_files(count: int) -> float:
    """Milliseconds of CPU for the first index."""
    with box(None, **WORDS_ONLY) as here:
        for seed in range(count):
            session = Session(here, seed)
            session.path.write_text(session.turn())
        here.run("backstory", "index")
        return here.service_cpu_seconds() * 1000


def one_more_call(turns: int) -> float:
    """Milliseconds of CPU for a tool call that is appended to a session of so many turns."""
    with box(None, **WORDS_ONLY) as here:
        session, calls = Session(here, 0), 60
        session.path.write_text("".join(session.turn() for _ in range(turns)))
        here.run("backstory", "index")
        before = here.service_cpu_seconds()
        for _ in range(calls):
            append(session.path, session.call(session.words(60)).encode())
            time.sleep(LINE_PAUSE)
        return (here.service_cpu_seconds() - before) * 1000 / calls


def long_line() -> float:
    with box(None, **WORDS_ONLY) as here:
        session = Session(here, 0)
        output = "\n".join(session.words(12) for _ in range(300_000))[: int(19 * MB)]
        session.path.write_text(session.turn() + session.call(output))
        here.run("backstory", "index")
        return here.service_memory("VmHWM")


def first_lines(history: Path, count: int) -> Iterator[tuple[str, bytes]]:
    for transcript in histories.transcripts(history):
        for line in transcript.read_bytes().splitlines(keepends=True):
            if (count := count - 1) < 0:
                return
            yield transcript.name, line


def captured(history: Path, is_live: bool) -> float:
    """MB of the log for the same lines, captured at once or one at a time, once the service has been idle."""
    with box(None, **WORDS_ONLY, BACKSTORY_SERVICE_IDLE_SECONDS="2") as here:
        (here.projects / "-live").mkdir()
        if is_live:
            here.run("backstory", "index")
        for name, line in first_lines(history, 3000):
            append(here.projects / "-live" / name, line)
            time.sleep(0.012 if is_live else 0)
        here.run("backstory", "index")
        time.sleep(20)
        return sum(disk(frames) for frames in here.state.glob("log/*/frames"))


def measure(history: Path) -> dict[str, Figures]:
    """Each figure for a small and for a large case."""
    return {
        "CPU time, first index of small transcripts": {f"{count:,}": small_files(count) for count in (2000, 20_000)},
        "CPU time, one more tool call": {f"{turns:,} turns": one_more_call(turns) for turns in (10, 1000)},
        "Disk, the log of 3,000 lines": {"at once": captured(history, False), "live": captured(history, True)},
        "Peak memory, one line": {"19 MB": long_line()},
    }
