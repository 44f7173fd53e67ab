"""Tables 3 to 5 and Figures 2 and 3 of Ye and Ling (2019), from any bags, as mean and deviation over seeds.

python scripts/relation_tables.py nyt10 nyt10 --seeds 10 --out tables
"""

import argparse
import json
import statistics
import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product
from multiprocessing import get_context
from typing import Any

import numpy as np
import torch

from hf_bootnre.messages import InputError
from hf_bootnre.output import check_output, staged_folder
from hf_bootnre.relations import RECIPES, evaluate, train
from hf_bootnre.relations.metrics import plot_curves
from hf_bootnre.relations.ranking import CUT_OFFS

FIGURES = {"figure2.png": "CNN", "figure3.png": "PCNN"}


def run_pair(options: argparse.Namespace, run: tuple[int, str, str]) -> dict[str, dict[str, Any]]:
    """The test results of a variant without BAG_ATT, and of the one with it, which takes over its first stage."""
    seed, encoder, attention = run
    name, title = f"{encoder}-att-{attention}", f"{encoder}+att_{attention}".upper()
    first, second = RECIPES[name], replace(RECIPES[f"{name}-bag-att"], epochs=0, min_steps=0)
    if options.epochs:
        first, second = replace(first, epochs=options.epochs, min_steps=0), replace(second, group_epochs=options.epochs)
    model = train(options.train, recipe=first, seed=seed, word_vectors=options.word_vectors).model
    results = {title: evaluate(model, options.test)}
    model.config.group_size = second.model["group_size"]
    model = train(options.train, recipe=second, seed=seed, init_from=model).model
    results[f"{title}+BAG_ATT"] = evaluate(model, options.test)
    print(*(f"{name}, seed {seed}: AUC {each['auc']:.3f}" for name, each in results.items()), sep="\n", file=sys.stderr)
    return results


def run_variants(options: argparse.Namespace) -> dict[str, list[dict[str, Any]]]:
    """Each variant's results, one for each seed."""
    runs, work = product(range(options.seeds), ("cnn", "pcnn"), ("bl", "ra")), partial(run_pair, options)
    if options.jobs == 1:
        pairs = list(map(work, runs))
    else:
        threads = max(torch.get_num_threads() // options.jobs, 1)
        with ProcessPoolExecutor(options.jobs, get_context("spawn"), torch.set_num_threads, (threads,)) as pool:
            pairs = list(pool.map(work, runs))
    return {name: [each[name] for each in pairs if name in each] for pair in pairs[:4] for name in pair}


def spread(values: Iterable[float | None], scale: int = 1, digits: int = 3) -> str:
    numbers = [value * scale for value in values if value is not None]
    if len(numbers) < 2:
        return f"{numbers[0]:.{digits}f}" if numbers else "–"
    return f"{statistics.mean(numbers):.{digits}f} ± {statistics.stdev(numbers):.{digits}f}"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]]
    return "\n".join([f"## {title}", "", *lines, ""])


def tables(results: dict[str, list[dict[str, Any]]]) -> str:
    def areas(key: str) -> list[list[str]]:
        return [[name, spread(run[key] for run in runs)] for name, runs in results.items()]

    precisions = []
    for (name, runs), sentences in product(results.items(), ("one", "two", "all")):
        columns = [[run["sentences"][sentences][f"p@{n}"] for run in runs] for n in CUT_OFFS]
        means = [statistics.mean(run) for run in zip(*columns, strict=True) if None not in run]
        precisions.append([name, sentences, *(spread(column, 100, 1) for column in [*columns, means])])
    header = ["Model", "Sentences", *(f"P@{n}" for n in CUT_OFFS), "Mean"]
    return "\n".join(
        [
            table("Table 3: AUC of the whole curve", ["Model", "AUC"], areas("auc")),
            table("Table 4: P@N (%) of the pairs with more than one sentence", header, precisions),
            table("Table 5: AUC of the top 2,000", ["Model", "AUC"], areas("auc@2000")),
        ]
    )


def mean_curve(runs: list[dict[str, Any]]) -> dict[str, list[float]]:
    curves = [run["curve"] for run in runs]
    recall = np.linspace(0, min(curve["recall"][-1] for curve in curves), 101)[1:]
    precision = np.mean([np.interp(recall, curve["recall"], curve["precision"]) for curve in curves], axis=0)
    return {"recall": recall.tolist(), "precision": precision.tolist()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train", help="a file or folder of bags, or nyt10 or nyt10m")
    parser.add_argument("test", help="the same, to score on")
    parser.add_argument("--out", required=True, help="the folder for the tables, the figures and each run's numbers")
    parser.add_argument("--seeds", type=int, default=10, help="how many runs of each variant")
    parser.add_argument("--jobs", type=int, default=1, help="how many runs at a time, each in its own process")
    parser.add_argument("--epochs", type=int, help="exactly this many passes in each stage")
    parser.add_argument("--word-vectors", help="GloVe or word2vec text")
    options = parser.parse_args()
    if min(options.seeds, options.jobs) < 1:
        parser.error("--seeds and --jobs must be at least 1")

    check_output(options.out, ["tables.md", "runs.json", *FIGURES])
    results = run_variants(options)
    with staged_folder(options.out) as folder:
        (folder / "tables.md").write_text(tables(results), encoding="utf-8")
        (folder / "runs.json").write_text(json.dumps(results), encoding="utf-8")
        for file, encoder in FIGURES.items():
            curves = {name: mean_curve(runs) for name, runs in results.items() if name.startswith(encoder)}
            plot_curves(curves, folder / file)
    print(tables(results))


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(str(error))
