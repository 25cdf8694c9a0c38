"""Search by meaning, with the model from the Hugging Face hub."""

import os
from pathlib import Path

from machine import Machine, check, eventually, machine

# Numbers take many tokens, so the last sentence lies beyond what the model reads at once.
LONG_THOUGHT = " ".join(f"{n * 7919}" for n in range(100, 190)) + ". The kitten is sleeping on the warm sofa" * 22


def first(here: Machine, query: str, mode: str) -> str:
    return str(next(iter(here.json("search", "--mode", mode, query)), {"text": ""})["text"])


def cached_bytes(here: Machine) -> int:
    return sum(file.stat().st_size for file in (here.state / "vectors").iterdir())


with machine() as here:
    here.session(("user", "Customers cannot log in after their password has expired"))
    here.session(("user", "Tune the database connection pool"), ("thinking", LONG_THOUGHT))
    here.session(("user", "Make the invoices print in landscape"))
    vectors = here.json("index")["vectors"]
    check("the model is downloaded and every window embedded", vectors["embedded"] == vectors["windows"] == 4, vectors)
    query = "users locked out when credentials are too old"
    check("words alone miss a paraphrase", not first(here, query, "text"))
    check("hybrid search finds it", "Customers" in first(here, query, "hybrid"))
    hits = here.json("search", "--mode", "semantic", "a cat naps on a couch")
    check("the end of a long thought is embedded", hits and hits[0]["kind"] == "thinking", hits)

    before = cached_bytes(here)
    here.json("rebuild")
    here.json("index")
    check("a rebuild embeds nothing again", cached_bytes(here) == before)
    here.json("forget", "--matching", "password has expired", "--yes")
    check(
        "forget removes the cached vector",
        cached_bytes(here) == before * 3 // 4 and "Customers" not in first(here, query, "semantic"),
    )

    folder = next(Path(os.environ["HF_HOME"]).glob("hub/*/snapshots/*"))
    (here.state / "config.toml").write_text(f"[vectors]\nmodel = '{folder}'\ngraph_from = 1\n")
    here.json("index")
    check("a named folder serves too", "invoices" in first(here, "bills sideways on paper", "semantic"))
    eventually("that search has the graph built", lambda: here.json("status")["vectors"]["in_graph"] >= 2)
    check("the graph finds the same", "invoices" in first(here, "bills sideways on paper", "semantic"))
