"""Build from a task's folder with several seeds or with parts left out, and score each result.

python scripts/benchmark_kb.py TASK --scorer score_kb.py [--facts facts-25.csv] [--seeds 3] [--variant NAME ...]

TASK holds corpus.jsonl, seeds.csv and facts.csv. The scorer is any program that takes TASK and a result's folder and
prints a JSON object of numbers; only it reads the answer key.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

import hf_bootnre
from hf_bootnre.kb.recipes import RECIPES

DEFAULT = RECIPES["default"]


def names_with(**settings: Any) -> dict[str, Any]:
    return {"recipe": replace(DEFAULT, names=replace(DEFAULT.names, model={**DEFAULT.names.model, **settings}))}


VARIANTS: dict[str, dict[str, Any]] = {
    "default": {},
    "no-expansion": names_with(min_score=2),
    "no-graph-encoder": names_with(num_layers=0),
    "no-decoder": names_with(recurrent=False),
    "no-self-training": {"recipe": replace(DEFAULT, names=replace(DEFAULT.names, rounds=0))},
    "no-bag-attention": {"recipe": replace(DEFAULT, bag_size=1)},
    "one-sentence": {"recipe": replace(DEFAULT, reach=0)},
    "fast": {"recipe": "fast"},
    "larger-encoder": {"encoder": "sentence-transformers/all-mpnet-base-v2"},
    "no-seeds": {"seeds": None},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", type=Path)
    parser.add_argument("--scorer", required=True)
    parser.add_argument("--facts", default="facts.csv", help="the known facts' file in TASK")
    parser.add_argument("--keep-facts", type=int, metavar="N", help="use a random N known facts of each relation")
    parser.add_argument("--seeds", type=int, default=1, help="how many random seeds to average over")
    parser.add_argument("--variant", nargs="+", default=["default"], choices=VARIANTS)
    options = parser.parse_args()

    known = pl.read_csv(options.task / options.facts, infer_schema=False)
    for variant in options.variant:
        rows = []
        for seed in range(options.seeds):
            facts = known
            if n := options.keep_facts:
                facts = pl.concat(part.sample(min(n, len(part)), seed=seed) for part in known.partition_by("relation"))
            arguments = {"seeds": options.task / "seeds.csv", "facts": facts, "seed": seed} | VARIANTS[variant]
            with tempfile.TemporaryDirectory() as out:
                started = time.process_time()
                hf_bootnre.build(options.task / "corpus.jsonl", out=out, **arguments)
                seconds = time.process_time() - started
                scores = subprocess.check_output([sys.executable, options.scorer, options.task, out])
            rows.append(json.loads(scores) | {"cpu_seconds": round(seconds)})
            print(variant, seed, rows[-1], file=sys.stderr, flush=True)
        means = pl.DataFrame(rows).select(pl.all().mean().round(3)).row(0, named=True)
        print(json.dumps({"variant": variant, **means}), flush=True)


if __name__ == "__main__":
    main()
