"""Is a task found from a paraphrase, and does the HNSW graph find what an exact scan does? Both need the model."""

import json
import time
from pathlib import Path

from box import Box, box

# Written by a model for random tasks of the corpora `team` and `recent`, without their words.
PARAPHRASES = [json.loads(line) for line in Path(__file__).with_name("paraphrases.jsonl").read_text().splitlines()]
COMPARED = 10


def paraphrases(history: Path) -> dict[str, tuple[int, int, int]]:
    """For each mode, how often the task's session is first, how often among the first five, and of how many."""
    with box(history) as here:
        here.run("backstory", "index")
        known = {task["session"] for task in here.json("tasks", "--limit", "1000000")}
        cases = [case for case in PARAPHRASES if case["session"] in known]
        found = {}
        for mode in ("text", "hybrid"):
            ranks = []
            for case in cases:
                hits = here.json("search", "--mode", mode, "--limit", "50", case["query"])
                sessions = list(dict.fromkeys(hit["session"] for hit in hits))
                ranks.append(sessions.index(case["session"]) if case["session"] in sessions else len(hits) + 5)
            found[mode] = (sum(rank == 0 for rank in ranks), sum(rank < 5 for rank in ranks), len(cases))
        return found


def nearest(here: Box, queries: list[str]) -> list[set[str]]:
    return [
        {hit["id"] for hit in here.json("search", "--mode", "semantic", "--limit", str(COMPARED), query)}
        for query in queries
    ]


def graph(history: Path) -> dict[str, float]:
    """The share of an exact scan's first hits that the graph gives too, and what the graph takes."""
    with box(history) as here:
        here.run("backstory", "index")
        titles = [task["title"] for task in here.json("tasks", "--limit", "200")]
        queries = [case["query"] for case in PARAPHRASES] + [title for title in titles if title[:1].isalpha()]
        exact = nearest(here, queries)
        here.run("backstory", "service", "stop")
        here.env["BACKSTORY_VECTORS_GRAPH_FROM"] = "1"
        nearest(here, queries[:1])
        memory, cpu, size = here.service_memory("VmRSS"), here.service_cpu_seconds(), -1
        while size < (size := here.json("status")["vectors"]["in_graph"]):
            time.sleep(3)
        figures = {"Vectors": size, "CPU seconds": here.service_cpu_seconds() - cpu}
        figures["MB"] = here.service_memory("VmRSS") - memory
        agreed = sum(len(one & other) for one, other in zip(exact, nearest(here, queries), strict=True))
        return figures | {"Queries": len(queries), "Recall": agreed / sum(map(len, exact))}
