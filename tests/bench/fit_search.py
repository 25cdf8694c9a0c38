"""Fit the weights of search's features to questions with known answers, and write them to weights.tsv.

usage: fit_search.py words|with_meaning|talk HISTORY QUESTIONS [HISTORY QUESTIONS ...]

The first argument is the column to fit; `talk` is for histories without tool calls.
HISTORY serves as CLAUDE_CONFIG_DIR. QUESTIONS has a JSON object a line, with `question`, optionally a `weight`, and
either `answer`, a regular expression that a passage matches if it gives the answer, or else its `sessions`.
The `backstory` on PATH supplies the passages and their features. The model is a softmax over each question's passages,
with a penalty on large weights.
"""

import json
import math
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from operator import mul
from pathlib import Path

from box import box

WEIGHTS = Path(__file__).parents[2] / "query/src/search/weights.tsv"
# Questions do not show what these are worth, so they keep the weights that the file gives them.
SET_BY_JUDGEMENT = {"keywords", "reversed", "program_run", "period"}
BLOCKS = 36
PENALTY = 0.004
STEP = 0.1
ROUNDS = 120


@dataclass
class Case:
    weight: float
    # For each passage, its features in the order of the file, and whether it answers.
    rows: list[list[float]]
    answers: list[bool]
    # Answering passages share the target by this power of their odds. Below 1, it is not enough that one ranks high.
    power: float = 0.5


def cases(history: Path, questions: Path, names: list[str], with_meaning: bool) -> Iterator[Case]:
    with box(history, BACKSTORY_VECTORS_ENABLED=str(with_meaning).lower()) as here:
        here.run("backstory", "index")
        for asked in map(json.loads, questions.read_text().splitlines()):
            hits = here.json("search", "--explain", "--limit", str(BLOCKS), "--", asked["question"])
            passages = [passage for hit in hits for passage in hit["passages"]]
            rows = [[passage["features"].get(name, 0.0) for name in names] for passage in passages]
            if "answer" in asked:
                answer = re.compile(asked["answer"], re.IGNORECASE)
                answers, power = [bool(answer.search(" ".join(it["text"].split()))) for it in passages], Case.power
            else:
                answers, power = [hit["session"] in asked["sessions"] for hit in hits for _ in hit["passages"]], 1.0
            if any(answers):
                yield Case(asked.get("weight", 1.0), rows, answers, power)


def slope(case: Case, weights: list[float]) -> list[float]:
    """Of the loss, for each weight."""
    odds = [math.exp(sum(map(mul, row, weights))) for row in case.rows]
    wanted = [it**case.power * answers for it, answers in zip(odds, case.answers, strict=True)]
    all_odds, all_wanted = sum(odds), sum(wanted)
    errors = [has / all_odds - wants / all_wanted for has, wants in zip(odds, wanted, strict=True)]
    return [case.weight * sum(map(mul, errors, column)) for column in zip(*case.rows, strict=True)]


def fit(known: list[Case], fixed: list[float | None]) -> list[float]:
    """By Adam, from zero."""
    weights = [weight or 0.0 for weight in fixed]
    momentum, spread = [0.0] * len(fixed), [0.0] * len(fixed)
    total = sum(case.weight for case in known)
    for done in range(1, ROUNDS + 1):
        for at, slopes in enumerate(zip(*[slope(case, weights) for case in known], strict=True)):
            if fixed[at] is None:
                gradient = sum(slopes) / total + PENALTY * weights[at]
                momentum[at] = 0.8 * momentum[at] + 0.2 * gradient
                spread[at] = 0.99 * spread[at] + 0.01 * gradient**2
                weights[at] -= STEP * momentum[at] / (math.sqrt(spread[at] / (1 - 0.99**done)) + 1e-6)
    return weights


def main(column: str, *paths: str) -> None:
    headings, *table = [line.split("\t") for line in WEIGHTS.read_text().splitlines()]
    at, names = headings.index(column), [row[0] for row in table]
    known = [
        case
        for history, questions in zip(paths[::2], paths[1::2], strict=True)
        for case in cases(Path(history), Path(questions), names, column != "words")
    ]
    weights = fit(known, [float(row[at]) if row[0] in SET_BY_JUDGEMENT else None for row in table])
    for row, weight in zip(table, weights, strict=True):
        row[at] = f"{weight:.2f}"
    WEIGHTS.write_text("".join("\t".join(row) + "\n" for row in [headings, *table]))
    print(f"Fitted to {len(known)} questions whose answer was among their passages.")


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
