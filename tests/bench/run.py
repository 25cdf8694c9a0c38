#!/usr/bin/env python3
"""Measure the `backstory` on PATH beside `rg` and the peers on PATH, and print Markdown tables. Needs Linux."""

import argparse
import os
import socket
import sys
import tempfile
from pathlib import Path

import front_ends
import growth
import histories
import meaning
import needles
import speed
from speed import Figures

# The peer that each figure is held against, the most that it may be as a ratio to that peer, and else to rg.
GOALS: dict[str, tuple[str, str, float, float | None]] = {
    "First index": ("memex", "First index", 0.5, 22),
    "Search by words": ("memex", "Search by words", 0.5, 0.08),
    "Search, whole questions": ("memex", "Search, whole questions", 0.5, None),
    "Hybrid search": ("memex", "Search by words", 1.4, 0.22),
    "Usage report": ("agentsview", "Usage report", 0.02, 0.15),
    "Session-start hook": ("deja", "Session-start hook", 0.26, 0.05),
    "Prompt hook": ("deja", "Prompt hook", 0.03, 0.28),
    "Tool hook, shell": ("deja", "Tool hook, shell", 0.34, 0.04),
    "Tool hook, edit": ("deja", "Tool hook, edit", 0.34, 0.04),
    "Peak memory": ("memex", "Peak memory", 1, None),
    "Disk": ("memex", "Disk", 1, None),
}
LIMITS = {"New line until found": 150, "Idle memory": 45, "Idle CPU": 0.1, "Peak memory, with vectors": 300}


def show(name: str, value: float | None) -> str:
    if value is None:
        return ""
    if name.startswith("Idle CPU"):
        return f"{value:.2f}% of a core"
    if "memory" in name or name.startswith("Disk"):
        return f"{value:.0f} MB" if value >= 10 else f"{value:.2f} MB"
    return f"{value / 1000:.2f} s" if value >= 1000 else f"{value:.1f} ms"


def goal(name: str, ours: float, peers: dict[str, Figures]) -> str:
    if limit := LIMITS.get(name.removesuffix(", after vectors")):
        return f"{show(name, limit)}: {'met' if ours <= limit else 'MISSED'}"
    if name not in GOALS:
        return ""
    peer, figure, ratio, to_rg = GOALS[name]
    if peer not in peers:
        if to_rg is None:
            return ""
        peer, figure, ratio = "rg", "", to_rg
    measured = ours / peers[peer][figure]
    return f"{measured:.2f} of {peer}, goal {ratio}: {'met' if measured <= ratio else 'MISSED'}"


def table(headings: list[str], rows: list[list[str]]) -> None:
    for row in [headings, ["---"] * len(headings), *rows]:
        print("| " + " | ".join(row) + " |")
    print(flush=True)


def compare(history: Path, arguments: argparse.Namespace) -> None:
    ours = speed.words_only(history, arguments.runs, arguments.idle)
    ours |= speed.with_vectors(history, arguments.idle) if arguments.vectors else {}
    peers = speed.peers(history, arguments.runs)
    print(f"rg -c worktree: {show('', peers['rg'][''])}\n")
    rows = []
    for name, value in ours.items():
        others = ", ".join(f"{peer} {show(name, figures[name])}" for peer, figures in peers.items() if name in figures)
        rows.append([name, show(name, value), others, goal(name, value, peers)])
    table(["", "backstory", "Peers", "Goal"], rows)


def scale(history: Path, arguments: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        sizes = [
            histories.one_session(history, Path(scratch, "one")),
            history,
            histories.multiply(history, Path(scratch, "ten"), 10),
        ]
        columns = [speed.words_only(size, arguments.runs, arguments.idle) for size in sizes]
        others = [front_ends.measure(size) for size in sizes]
    rows = [
        [
            name,
            *(show(name, column[name]) for column in columns),
            f"{columns[2][name] / max(columns[1][name], 0.01):.1f}",
        ]
        for name in columns[0]
    ]
    table(["", "One session", "The history", "Ten times", "Growth"], rows)
    rows = [[name, *(" / ".join(show("", time) for time in column[name]) for column in others)] for name in others[0]]
    table(["Warm / just started", "One session", "The history", "Ten times"], rows)


def giant(history: Path, _: argparse.Namespace) -> None:
    rows = []
    for megabytes in (125, 250, 500):
        with tempfile.TemporaryDirectory() as scratch:
            figures = speed.first_index(histories.one_giant(history, Path(scratch), megabytes * 10**6), 1)
        rows.append([f"{megabytes} MB", *(show(name, value) for name, value in figures.items())])
    table(["One transcript of", "First index", "CPU time", "Peak memory"], rows)


def grow(history: Path, _: argparse.Namespace) -> None:
    rows = []
    for name, cases in growth.measure(history).items():
        values = list(cases.values())
        shown = ", ".join(f"{case}: {show(name, value)}" for case, value in cases.items())
        rows.append([name, shown, f"{values[1] / values[0]:.1f}" if len(values) > 1 else ""])
    table(["", "Measured", "Growth"], rows)


def find(history: Path, _: argparse.Namespace) -> None:
    table(
        ["A word in only one", "Found"],
        [[kind, f"{found} of {tried}"] for kind, (found, tried) in needles.check(history).items()],
    )


def by_meaning(history: Path, _: argparse.Namespace) -> None:
    rows = [[mode, *map(str, counts)] for mode, counts in meaning.paraphrases(history).items()]
    table(["A task from its paraphrase", "First", "In the first five", "Of"], rows)
    figures = meaning.graph(history)
    table(["The graph", ""], [[name, f"{value:.5g}"] for name, value in figures.items()])


if __name__ == "__main__":
    parts = {"peers": compare, "scale": scale, "giant": giant, "growth": grow, "needles": find, "meaning": by_meaning}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("history", type=Path, help="a copy of a CLAUDE_CONFIG_DIR: a folder with projects/ in it")
    parser.add_argument("--part", choices=parts, action="append", help="default: peers")
    parser.add_argument(
        "--vectors", action="store_true", help="also embed, which takes minutes; needs the model on disk"
    )
    parser.add_argument("--runs", type=int, default=3, help="of the first index")
    parser.add_argument("--idle", type=int, default=60, help="seconds for which the idle service is watched")
    given = parser.parse_args()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        # Peers look for updates and prices, which is neither wanted nor part of their time.
        os.execvp(
            "unshare", ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, *sys.argv]
        )
    for part in given.part or ["peers"]:
        parts[part](given.history.resolve(), given)
