#!/usr/bin/env python3
"""Fit the weights of task boundaries, and report precision and recall on histories that each fit has not seen.

    backstory export | cargo run -q -p backstory-projector --example boundary_evidence | tests/bench/fit_boundaries.py

The export must hold the histories that boundaries.tsv names. Its rows are a history, the id of a prompt's block, and 1
if that prompt starts a new task; the labels are model-labelled. `--write` replaces the weights that the product uses.
"""

import argparse
import json
import math
import sys
from dataclasses import dataclass
from pathlib import Path

LABELS = Path(__file__).with_name("boundaries.tsv")
WEIGHTS = Path(__file__).parents[2] / "projector/src/tasks/boundaries/weights.json"
ROUNDS = 1500
STEP = 1.5
PENALTY = 0.15
# Few prompts start a task, and two jobs under one title mislead more than one job under two.
COST_OF_A_MISS = 2.5

Weights = dict[str, float]


@dataclass
class Case:
    history: str
    starts_task: bool
    settled: bool | None
    signs: dict[str, float]

    def odds(self, weights: Weights) -> float:
        return sum(weights[name] * strength for name, strength in self.signs.items() if strength)

    def answer(self, weights: Weights) -> bool:
        return self.odds(weights) >= 0 if self.settled is None else self.settled


def read_cases() -> list[Case]:
    evidence = {row["id"]: row for row in map(json.loads, sys.stdin)}
    labels = [line.split("\t") for line in LABELS.read_text().splitlines()]
    if missing := sorted({history for history, block, _ in labels if block not in evidence}):
        sys.exit(f"the export lacks labelled prompts of {', '.join(missing)}: index those histories first")
    return [
        Case(history, label == "1", evidence[block]["settled"], dict(evidence[block]["signs"]))
        for history, block, label in labels
    ]


def fit(cases: list[Case]) -> Weights:
    """Logistic regression with a ridge penalty, by gradient descent."""
    weighed = [case for case in cases if case.settled is None]
    weights = dict.fromkeys(cases[0].signs, 0.0)
    for _ in range(ROUNDS):
        slopes = {name: PENALTY * weight for name, weight in weights.items()}
        for case in weighed:
            error = 1 / (1 + math.exp(-case.odds(weights))) - case.starts_task
            error *= COST_OF_A_MISS if case.starts_task else 1
            for name, strength in case.signs.items():
                slopes[name] += error * strength
        weights = {name: weight - STEP * slopes[name] / len(weighed) for name, weight in weights.items()}
    return {name: round(weight, 2) for name, weight in weights.items()}


def report(title: str, answers: list[tuple[bool, bool]]) -> None:
    right = sum(found and wanted for found, wanted in answers)
    found, wanted = (sum(column) for column in zip(*answers, strict=True))
    scores = f"precision {right / found:.2f}, recall {right / wanted:.2f}, F1 {2 * right / (found + wanted):.2f}"
    print(f"{title}: {len(answers)} prompts, {scores}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    cases = read_cases()
    in_use = json.loads(WEIGHTS.read_text())
    report("the weights in use", [(case.answer(in_use), case.starts_task) for case in cases])
    held_out = []
    for history in sorted({case.history for case in cases}):
        weights = fit([case for case in cases if case.history != history])
        held_out += [(case.answer(weights), case.starts_task) for case in cases if case.history == history]
    report("each history by a fit on the others", held_out)
    if options.write:
        WEIGHTS.write_text(json.dumps(fit(cases), indent=2) + "\n")


if __name__ == "__main__":
    main()
