"""Is a word that stands in only one block found, in every kind of block, and deep in long results?"""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from box import box
from histories import rows, transcripts

WORD = re.compile(r"\w+")
PER_KIND = 20
DEEP = 10_000


def strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (list, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def blocks(row: dict[str, Any]) -> Iterator[tuple[str, str]]:
    nested = row.get("data", {}).get("message") if row.get("type") == "progress" else None
    row = nested if isinstance(nested, dict) else row
    content = row.get("message", {}).get("content") or []
    for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
        if block["type"] == "text":
            typed = not (nested or row.get("isMeta") or row.get("isCompactSummary") or block["text"].startswith("<"))
            yield "reply" if row["type"] == "assistant" else "prompt" if typed else "other", block["text"]
        elif block["type"] == "thinking":
            yield "thinking", block["thinking"]
        elif block["type"] == "tool_use":
            yield "tool_input", "\n".join(strings(block["input"]))
        elif block["type"] == "tool_result":
            parts = block.get("content") or ""
            yield "tool_result", parts if isinstance(parts, str) else "\n".join(part.get("text", "") for part in parts)


def check(history: Path) -> dict[str, tuple[int, int]]:
    """For each kind, how many of its sampled words are in one of the first ten hits, and how many were tried."""
    holders: Counter[str] = Counter()
    places: dict[str, str] = {}
    for transcript in transcripts(history):
        for kind, text in (block for row in rows(transcript) for block in blocks(row)):
            deep = set(WORD.findall(text[DEEP:].lower())[1:]) - set(WORD.findall(text[: DEEP + 100].lower()))
            words = set(WORD.findall(text.lower()))
            holders.update(words)
            places |= {word: "deep in a result" if kind == "tool_result" and word in deep else kind for word in words}
    needles: dict[str, list[str]] = defaultdict(list)
    for word, count in sorted(holders.items()):
        if count == 1 and 6 <= len(word) <= 30 and word.isalpha() and places[word] != "other":
            needles[places[word]].append(word)
    with box(history, BACKSTORY_VECTORS_ENABLED="false") as here:
        here.run("backstory", "index")
        samples = {kind: random.Random(1).sample(words, min(PER_KIND, len(words))) for kind, words in needles.items()}
        return {
            kind: (
                sum(any(word in hit["text"].lower() for hit in here.json("search", word)) for word in words),
                len(words),
            )
            for kind, words in sorted(samples.items())
        }
