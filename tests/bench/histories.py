"""Larger and smaller histories, made from a real one."""

import itertools
import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

UUID_TAIL = re.compile(rb"-[0-9a-f]([0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12})")
WORD_ENDS = (b"tion ", b"ing ", b"er ", b"ed ", b"t(", b"e(")
COPY_MARKS = b"0123567abcdef"


def transcripts(history: Path) -> list[Path]:
    return sorted(history.glob("projects/**/*.jsonl"))


def rows(transcript: Path) -> Iterator[dict[str, Any]]:
    for line in transcript.read_bytes().splitlines():
        try:
            yield json.loads(line)
        except ValueError:
            continue


def distinct(data: bytes, copy: int) -> bytes:
    """The same rows with other ids, another user, and other words."""
    letters = b"q" + bytes([ord("a") + copy % 26])
    data = UUID_TAIL.sub(b"-%c\\1" % COPY_MARKS[copy % len(COPY_MARKS)], data)
    for prefix in (b'"msg_', b'"toolu_', b"/Users/", b"/home/", b"-Users-", b"-home-"):
        data = data.replace(prefix, prefix + letters)
    for end in WORD_ENDS:
        data = data.replace(end, end[:-1] + letters + end[-1:])
    return data


def multiply(history: Path, target: Path, times: int) -> Path:
    """`history` itself, and beside it `times - 1` distinct copies."""
    shutil.copytree(history / "projects", target / "projects")
    for copy, source in itertools.product(range(times - 1), transcripts(history)):
        path = target / distinct(bytes(source.relative_to(history)), copy).decode()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(distinct(source.read_bytes(), copy))
    return target


def one_session(history: Path, target: Path) -> Path:
    """The session of median size."""
    by_size = sorted(transcripts(history), key=lambda path: path.stat().st_size)
    source = by_size[len(by_size) // 2]
    path = target / source.relative_to(history)
    path.parent.mkdir(parents=True)
    shutil.copy(source, path)
    return target


def one_giant(history: Path, target: Path, size: int) -> Path:
    """A single transcript of `size` bytes."""
    path = target / "projects/-giant/00000000-0000-4000-8000-000000000000.jsonl"
    path.parent.mkdir(parents=True)
    with path.open("wb") as giant:
        for copy, source in itertools.product(range(len(COPY_MARKS)), transcripts(history)):
            if giant.tell() < size:
                giant.write(distinct(source.read_bytes(), copy).rstrip(b"\n") + b"\n")
    return target
