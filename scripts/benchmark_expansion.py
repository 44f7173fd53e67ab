"""BootstrapNet's cost in CPU seconds on one thread.

python scripts/benchmark_expansion.py epoch --word-vectors glove.6B.50d.txt
python scripts/benchmark_expansion.py scale --entities 100000 300000 1000000

epoch: the `paper` recipe's epochs on CoNLL, with the edge list and with the dense reference of the tests.
scale: all of `hf-bootnre expand --recipe fast`, from a CSV file to the saved result, on made-up graphs with five
edges an entity. Each size runs in a process of its own, so that its peak memory is its own.
"""

import os

os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "RAYON_NUM_THREADS", "POLARS_MAX_THREADS"], "1")
os.environ["CUDA_VISIBLE_DEVICES"] = ""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from hf_bootnre.expansion.recipes import RECIPES
lazy from hf_bootnre.expansion.loaders import load_graph
lazy from hf_bootnre.expansion.run import embed_graph
lazy from hf_bootnre.expansion.sources import read_graph
lazy from hf_bootnre.expansion.trainer import fit, new_model
lazy from hf_bootnre.kb.decisions import read_decisions
lazy from hf_bootnre.kb.graph_seeds import guide_graph

sys.path.append(str(Path(__file__).parents[1] / "tests"))
lazy from expansion.dense_reference import DenseEncoder

N_CATEGORIES, EDGES_PER_ENTITY = 4, 5


def time_epochs(options: argparse.Namespace) -> None:
    data, recipe = load_graph("conll", options.graph_folder, key=False), RECIPES["paper"]
    graph, model = read_graph(data["edges"]).graph, new_model(recipe, word_vectors=options.word_vectors)
    nodes = embed_graph(model, graph, model.read_graph(graph), recipe)
    _, guidance, _ = guide_graph(graph.names, data["seeds"].to_polars(), read_decisions(None), [10] * 20)

    def seconds(steps: tuple[int, int]) -> float:
        started = time.process_time()
        fit(model, nodes, guidance, replace(recipe, pretraining=steps, rounds=0))
        return time.process_time() - started

    def per_epoch(teacher: int, decoder: int) -> float:
        return (seconds((teacher, decoder)) - seconds((0, 0))) / (teacher + decoder)  # Less the setting up.

    seconds((1, 1))
    sparse, decoder = per_epoch(30, 0), per_epoch(0, 30)
    model.encoder = DenseEncoder(model.encoder)
    dense = per_epoch(2, 0)
    print("| Epoch | CPU seconds |\n|---|---|")
    print(f"| Teacher, edge list | {sparse:.3f} |\n| Teacher, dense | {dense:.1f} ({dense / sparse:.0f} times) |")
    print(f"| Decoder | {decoder:.3f} |")


def write_graph(n_entities: int, folder: Path) -> int:
    """Four in five edges go to a pattern of the entity's category, and a few patterns have very many edges."""
    rng, n_patterns = np.random.default_rng(0), n_entities // N_CATEGORIES
    syllables = pl.Series([consonant + vowel for consonant in "bcdfghjklmnpqrstvwxz" for vowel in "aeiou"])
    digits = rng.choice(100**4, n_entities, replace=False)
    parts = [syllables.gather(digits // 100**place % 100) for place in range(4)]
    names = (parts[0] + parts[1] + " " + parts[2] + parts[3]).str.to_titlecase()
    entities = np.arange(n_entities).repeat(EDGES_PER_ENTITY)
    categories = np.where(rng.random(len(entities)) < 0.8, entities, rng.integers(N_CATEGORIES, size=len(entities)))
    ranks = np.sort(n_patterns * rng.random((n_entities, EDGES_PER_ENTITY)) ** 3).astype(int)
    ranks += np.arange(EDGES_PER_ENTITY)  # So that an entity's patterns are distinct.
    patterns = pl.Series(ranks.ravel() * N_CATEGORIES + categories % N_CATEGORIES).cast(pl.String)
    edges = pl.DataFrame({"entity": names.gather(entities), "pattern": "near " + patterns + " @ENTITY", "count": 1})
    edges.write_csv(folder / "edges.csv")
    seeds = pl.DataFrame({"name": names[: 10 * N_CATEGORIES], "category": list(range(N_CATEGORIES)) * 10})
    seeds.write_csv(folder / "seeds.csv")
    return len(edges)


def time_sizes(options: argparse.Namespace) -> None:
    print("| Entities | Edges | Picks | CPU seconds | Peak memory |\n|---|---|---|---|---|")
    for n_entities in options.entities:
        with TemporaryDirectory() as temporary:
            folder = Path(temporary)
            n_edges = write_graph(n_entities, folder)
            command = [sys.executable, "-c", "from hf_bootnre.cli import main; main()", "expand", folder / "edges.csv"]
            command += ["--seeds", folder / "seeds.csv", "--out", folder / "out", "--recipe", "fast"]
            quiet = [(os.POSIX_SPAWN_DUP2, 2, 1)]
            _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ, file_actions=quiet), 0)
            if status:
                sys.exit(f"The run on {n_entities:,} entities failed.")
            picks = (pl.read_parquet(folder / "out/data/entities.parquet")["iteration"] > 0).sum()
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
        seconds = usage.ru_utime + usage.ru_stime
        print(f"| {n_entities:,} | {n_edges:,} | {picks:,} | {seconds:.0f} | {peak:.1f} GB |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=["epoch", "scale"])
    parser.add_argument("--graph-folder", help="CoNLL's published files, in place of a download")
    parser.add_argument("--word-vectors", help="50-wide GloVe or word2vec text")
    parser.add_argument("--entities", type=int, nargs="+", default=[100_000, 300_000, 1_000_000])
    options = parser.parse_args()
    (time_epochs if options.benchmark == "epoch" else time_sizes)(options)


if __name__ == "__main__":
    main()
