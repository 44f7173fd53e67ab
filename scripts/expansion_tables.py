"""Table 2 and Figures 3 to 5 of the BootstrapNet paper (Yan et al., 2020), beside baselines. It needs scikit-learn.

python scripts/expansion_tables.py --out tables --word-vectors glove.6B.50d.txt --workers 2

Every method runs 20 iterations of 10 from the published seeds. Each run's scores are kept under --out and not measured
again, so an interrupted call goes on where it stopped. Delete the folder after a change to the code.
"""

import argparse
import json
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import mean
from typing import Any

import expansion_baselines as baselines
import numpy as np
import polars as pl
import torch
from accelerate import Accelerator
from matplotlib.figure import Figure

from hf_bootnre import expand
from hf_bootnre.expansion import RECIPES, evaluate, load_graph
from hf_bootnre.expansion.loaders import GRAPHS
from hf_bootnre.expansion.metrics import plot_precision
from hf_bootnre.expansion.run import embed_graph, read_names
from hf_bootnre.expansion.sources import read_graph
from hf_bootnre.expansion.trainer import new_model
from hf_bootnre.messages import InputError
from hf_bootnre.models.entity_graph import EntityGraph
from hf_bootnre.output import staged_file

type Results = dict[tuple[str, str], list[dict[str, Any]]]  # By graph and method, the scores of each random seed.

N_SEEDS = {"conll": 3, "ontonotes": 1}
FIGURES = {  # For each curve, its method.
    "figure-3": {name: name for name in ["default", "fast", "paper", "label-propagation", "pattern-bootstrapping"]},
    "figure-4": {
        "BootstrapNet": "paper",
        "-Encoder": "paper-no-encoder",
        "-Decoder": "paper-no-decoder",
        "-Encoder&Decoder": "paper-neither",
    },
    "figure-5": {"3 layers": "paper", "1 layer": "paper-1-layer", "0 layers": "paper-no-encoder"},
}


def self_training(graph: EntityGraph, seeds: np.ndarray) -> baselines.Picks:
    """On the very features that the `default` recipe's graph encoder gets."""
    accelerator, recipe = Accelerator(), RECIPES["default"]
    model = new_model(recipe).to(accelerator.device)
    nodes = embed_graph(model, graph, read_names(model, graph, accelerator), recipe)
    return baselines.self_training(nodes.entities.cpu().numpy(), seeds)


BASELINES = {
    "self-training": self_training,
    "label-propagation": baselines.label_propagation,
    "pattern-bootstrapping": baselines.pattern_bootstrapping,
}


def run_baseline(method: str, edges: Any, seeds: Any) -> pl.DataFrame:
    graph, given = read_graph(edges).graph, dict(zip(seeds["name"], seeds["category"], strict=True))
    categories = sorted(set(given.values()))
    numbers = np.array([categories.index(given[name]) if name in given else -1 for name in graph.names])
    labels, iterations = BASELINES[method](graph, numbers)
    table = pl.DataFrame({"name": graph.names, "category": np.array(categories)[labels], "iteration": iterations})
    return table.filter(labels >= 0)


def measure(run: tuple[str, str, int], options: argparse.Namespace) -> dict[str, Any]:
    name, method, seed = run
    if not (path := options.out / "runs" / f"{name}.{method}.{seed}.json").exists():
        data, started = load_graph(name, options.graph_folder), time.process_time()
        if method in BASELINES:
            entities = run_baseline(method, data["edges"], data["seeds"])
        else:
            vectors = options.word_vectors if method.startswith("paper") else None
            settings = {"recipe": method, "seed": seed, "word_vectors": vectors}
            quotas = {"iterations": baselines.ITERATIONS, "per_iteration": baselines.PER_ITERATION}
            entities = expand(data["edges"], data["seeds"], **settings, **quotas).entities
        seconds = time.process_time() - started
        with staged_file(path) as file:
            file.write_text(json.dumps(evaluate(entities, data["key"]) | {"seconds": seconds}))
        print(f"Measured {path.stem}.", file=sys.stderr)
    return json.loads(path.read_text())


def table(results: Results, graphs: list[str], methods: list[str]) -> str:
    def cell(runs: list[dict[str, Any]], last: int) -> str:
        values, picks = [run[f"p@{last}"] or 0 for run in runs], mean(run[f"picks@{last}"] for run in runs)
        spread = f" ± {np.std(values, ddof=1):.3f}" if len(runs) > 1 else ""
        return f"{mean(values):.3f}{spread} / {picks:,.0f}"

    columns = [(graph, last) for graph in graphs for last in (10, 20)]
    rows = [["Precision / picks", *(f"{graph}, {last} iterations" for graph, last in columns)]]
    rows += [["---"] * len(rows[0])]
    rows += [[method, *(cell(results[graph, method], last) for graph, last in columns)] for method in methods]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def mean_curve(runs: list[dict[str, Any]]) -> dict[str, Any]:
    points = pl.DataFrame([point for run in runs for point in run["curve"]])
    return {"curve": points.group_by("iteration").mean().sort("iteration").to_dicts()}


def draw(results: Results, graphs: list[str], curves: dict[str, str], path: Path) -> None:
    figure = Figure(figsize=(7 * len(graphs), 4.2), layout="constrained")
    for graph, axes in zip(graphs, figure.subplots(1, len(graphs), squeeze=False)[0], strict=True):
        plot_precision({label: mean_curve(results[graph, method]) for label, method in curves.items()}, axes)
        axes.set_title(graph)
    figure.savefig(path, dpi=100)


def main() -> None:
    known = [*RECIPES, *BASELINES]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, required=True, help="the folder for the table and the figures")
    parser.add_argument("--graphs", nargs="+", default=list(GRAPHS), choices=GRAPHS)
    parser.add_argument("--methods", nargs="+", default=known, choices=known)
    parser.add_argument("--graph-folder", help="the graphs' published files, in place of a download")
    parser.add_argument("--word-vectors", help="50-wide GloVe or word2vec text, for the paper's recipes")
    parser.add_argument("--seeds", type=int, help="runs of each recipe; by default 3 on CoNLL and 1 on OntoNotes")
    parser.add_argument("--workers", type=int, default=1, help="runs at a time")
    options = parser.parse_args()

    runs = [
        (graph, method, seed)
        for graph in options.graphs
        for method in options.methods
        for seed in range(1 if method in BASELINES else options.seeds or N_SEEDS[graph])  # Baselines draw no numbers.
    ]
    threads = max(1, os.process_cpu_count() // options.workers)
    results: Results = {}
    with ProcessPoolExecutor(options.workers, get_context("spawn"), torch.set_num_threads, (threads,)) as pool:
        spread = pool.map if options.workers > 1 else map
        for (graph, method, _), scores in zip(runs, spread(partial(measure, options=options), runs), strict=True):
            results.setdefault((graph, method), []).append(scores)

    print(text := table(results, options.graphs, options.methods), end="")
    (options.out / "table.md").write_text(text, encoding="utf-8")
    for name, curves in FIGURES.items():
        if measured := {label: method for label, method in curves.items() if method in options.methods}:
            draw(results, options.graphs, measured, options.out / f"{name}.png")


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(str(error))
