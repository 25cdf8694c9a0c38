#!/usr/bin/env python3
"""How a new member fares in a large team. CI does not run it.

    pg_virtualenv -t -o shared_preload_libraries=pg_stat_statements .ci/team.d/benchmark.py [--members 50] [--tasks 200000]

It uses the `backstory` and `backstory-hook` on PATH, and the throwaway server that pg_virtualenv describes in the PG*
variables. The tasks are synthetic, all in one repository, and written straight into the database.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path

REPOSITORY = "example.com/acme/shop"
HOOK_RUNS = 100
# Bodies are drawn from a pool, since making each anew would take longer than all that is measured.
DISTINCT_TASKS = 5000
RANDOM = random.Random(1)
WORDS = ["".join(RANDOM.choices("etaoinshrdlucmfgpb", k=RANDOM.randint(3, 9))) for _ in range(30_000)]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
FILES = [f"src/{RANDOM.choice(WORDS[:60])}/{word}.rs" for word in RANDOM.sample(WORDS, 3000)]


def prose(words: int) -> str:
    return " ".join(RANDOM.choices(WORDS, cum_weights=ZIPF, k=words))


def task_template() -> str:
    """A task of 2.7 KB of text and 3.5 KB of edits, with @TIME@ for its times."""
    files = RANDOM.sample(FILES, 3)
    hashes = [[RANDOM.getrandbits(32) for _ in range(24)] for _ in range(8)]
    edits = [
        {"path": RANDOM.choice(files), "time": "@TIME@", "lines": lines, "added": lines[:14], "whole": False}
        for lines in hashes
    ]
    task = {
        "session": str(uuid.UUID(int=RANDOM.getrandbits(128))),
        "agent": "claude",
        "branch": prose(1),
        "started": "@TIME@",
        "ended": "@TIME@",
        "status": "complete",
        "title": prose(8),
        "prompt": prose(50),
        "follow_ups": [prose(14) for _ in range(2)],
        "intent": {"goal": prose(20)},
        "trace": [{"kind": "found", "text": prose(20)} for _ in range(2)],
        "decisions": [{"choice": prose(20), "reason": None}],
        "outcome": prose(45),
        "files": files,
        "files_read": RANDOM.sample(FILES, 6),
    }
    return json.dumps({"type": "task", "task": task, "edits": edits}, separators=(",", ":"))


def sql(script: str) -> str:
    command = ["psql", "-XqAt", "-v", "ON_ERROR_STOP=1"]
    return subprocess.run(command, input=script, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def rows(member: str, origin: uuid.UUID, count: int, templates: list[str]) -> Iterator[str]:
    for number in range(count):
        moment = time.time() - RANDOM.uniform(0, 365 * 86400)
        body = RANDOM.choice(templates).replace("@TIME@", datetime.fromtimestamp(moment, UTC).isoformat())
        yield f"{member}\t{origin}\t{number:012x}\ttask\t{REPOSITORY}\t{int(moment * 1000)}\t0\t{body}\n"


def fill(members: range, tasks_each: int, templates: list[str]) -> None:
    for member in (f"member{number}" for number in members):
        origin = uuid.uuid4()
        sql(
            f"INSERT INTO backstory.origins (member, id) VALUES ('{member}', '{origin}');\n"
            "COPY backstory.items (member, origin, id, kind, repository, time_ms, digest, body) FROM STDIN;\n"
            + "".join(rows(member, origin, tasks_each, templates))
        )
    sql("VACUUM ANALYZE")


class Machine:
    """A home of its own, with a clone of the repository."""

    def __init__(self, root: Path) -> None:
        self.state, self.project = root / "state", root / "shop"
        self.env = {name: os.environ[name] for name in ("PATH", "PGPASSWORD")} | {
            "HOME": str(root / "home"),
            "CLAUDE_CONFIG_DIR": str(root / "home/.claude"),
            "BACKSTORY_HOME": str(self.state),
            "BACKSTORY_VECTORS_ENABLED": "false",
        }
        for file in FILES:
            (self.project / file).parent.mkdir(parents=True, exist_ok=True)
            (self.project / file).touch()
        self.run("git", "init", "-q")
        self.run("git", "remote", "add", "origin", f"https://{REPOSITORY}")

    def run(self, *command: str, stdin: str = "") -> str:
        return subprocess.run(
            command, cwd=self.project, env=self.env, input=stdin, stdout=subprocess.PIPE, text=True, check=True
        ).stdout

    def team(self, *arguments: str) -> str:
        return self.run("backstory", "team", "--yes", *arguments)

    def service(self, file: str) -> str:
        pid = json.loads(self.run("backstory", "status", "--json"))["pid"]
        return Path(f"/proc/{pid}/{file}").read_text()

    def cpu_seconds(self) -> float:
        return sum(map(int, self.service("stat").split()[13:15])) / os.sysconf("SC_CLK_TCK")

    def hook_milliseconds(self) -> dict[str, float]:
        """Medians of whole processes, each in a new session."""

        def median(event: str, fields: Callable[[], dict[str, object]]) -> float:
            def once() -> float:
                payload = {"hook_event_name": event, "session_id": str(uuid.uuid4()), "cwd": str(self.project)}
                text = json.dumps(payload | fields())
                return seconds(lambda: self.run("backstory-hook", stdin=text))

            return round(1000 * statistics.median(once() for _ in range(HOOK_RUNS)), 1)

        def edit() -> dict[str, object]:
            path = str(self.project / RANDOM.choice(FILES))
            return {"tool_name": "Edit", "tool_input": {"file_path": path, "old_string": "a", "new_string": prose(20)}}

        return {
            "start": median("SessionStart", lambda: {"source": "startup"}),
            "prompt": median("UserPromptSubmit", lambda: {"prompt": prose(25)}),
            "shell": median("PreToolUse", lambda: {"tool_name": "Bash", "tool_input": {"command": "cargo test"}}),
            "edit": median("PreToolUse", edit),
        }


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def report(name: str, value: object) -> None:
    print(f"{name}: {round(value, 3) if isinstance(value, float) else value}", flush=True)


def measure(machine: Machine, members: int, tasks: int) -> None:
    url = f"postgres://{{}}@127.0.0.1:{os.environ['PGPORT']}/postgres"
    machine.team("create", url.format(os.environ["PGUSER"]))
    templates = [task_template() for _ in range(DISTINCT_TASKS)]
    fill(range(1), tasks // members, templates)
    machine.team("sync")
    report("hooks with one member's tasks, ms", machine.hook_milliseconds())
    machine.team("leave")

    fill(range(1, members), tasks // members, templates)
    sql(f"CREATE ROLE newcomer LOGIN PASSWORD '{os.environ['PGPASSWORD']}' IN ROLE backstory_member")
    report("mean task, bytes", sql("SELECT avg(octet_length(body))::int FROM backstory.items"))
    report("database", sql("SELECT pg_size_pretty(pg_total_relation_size('backstory.items'))"))
    report("load average", os.getloadavg()[0])
    before = machine.cpu_seconds()
    report("catching up, s", seconds(lambda: machine.team("join", url.format("newcomer"))))
    report("catching up, the service's CPU, s", machine.cpu_seconds() - before)
    report("tasks", json.loads(machine.run("backstory", "status", "--json"))["tasks"])
    report("peak memory", next(line for line in machine.service("status").splitlines() if "VmHWM" in line))
    report("disk", machine.run("du", "-sh", str(machine.state)).split()[0])
    report("hooks with all tasks, ms", machine.hook_milliseconds())

    sql("CREATE EXTENSION pg_stat_statements; SELECT pg_stat_statements_reset()")
    report("idle sync, s", statistics.median(seconds(lambda: machine.team("sync")) for _ in range(10)))
    statements = "SELECT calls, round(mean_exec_time::numeric, 2) FROM pg_stat_statements"
    report("statements of 10 idle syncs, calls|ms", sql(f"{statements} WHERE userid = 'newcomer'::regrole").split())

    sql("UPDATE backstory.items SET digest = 1, first_kept = NULL WHERE id = '000000000001'")
    report("sync of one changed task from each member, s", seconds(lambda: machine.team("sync")))
    nothing = "(kind, repository, time_ms, digest, body) = (NULL, NULL, NULL, NULL, NULL)"
    sql(f"UPDATE backstory.items SET {nothing} WHERE id = '000000000002'")
    report("sync of one withdrawal from each member, s", seconds(lambda: machine.team("sync")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--members", type=int, default=50)
    parser.add_argument("--tasks", type=int, default=200_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="bs") as root:
        machine = Machine(Path(root).resolve())
        try:
            measure(machine, arguments.members, arguments.tasks)
        finally:
            machine.run("backstory", "service", "stop")


if __name__ == "__main__":
    main()
