"""Time each feature through each interface, on a tenth of the input and on all of it.

python scripts/benchmark_interfaces.py --corpus corpus.jsonl --seeds seeds.csv --facts facts.csv --bags train.tsv

Every row is one new process, with an empty cache of encoder states. The Python row also times the call alone, so the
rest of its time is start-up. Items are documents, or rows of the bags' file.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import polars as pl

from hf_bootnre.corpus.documents import read_documents

PROGRAMS = Path(sys.executable).parent
CALL = """
import json, sys, time, hf_bootnre
function, (arguments, options) = getattr(hf_bootnre, sys.argv[1]), json.loads(sys.argv[2])
started = time.perf_counter()
function(*arguments, **options)
print(time.perf_counter() - started)
"""
PIPELINE = """
import sys, time, transformers, hf_bootnre.models
from hf_bootnre.relations import load_bags
classify = transformers.pipeline("bag-relation-classification", model=sys.argv[1])
(bags,) = load_bags(sys.argv[2]).values()
bags = bags.select_columns(["head", "tail", "sentences"]).to_list()
started = time.perf_counter()
classify(bags)
print(time.perf_counter() - started)
"""


class Usage(NamedTuple):
    """Of one process. The peak memory is that of the largest among it and its children."""

    seconds: float
    cpu_seconds: float
    gigabytes: float
    output: str


def measure(command: list[object]) -> Usage:
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile("w+") as output:
        started, environment = time.perf_counter(), os.environ | {"HF_ASSETS_CACHE": cache, "TQDM_DISABLE": "1"}
        process = subprocess.Popen(list(map(str, command)), stdout=output, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"Failed: {command}")
        output.seek(0)
        seconds = time.perf_counter() - started
        return Usage(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20, output.read())


def commands(feature: str, arguments: list[str], options: dict[str, str]) -> dict[str, list[object]]:
    flags = [f"--{name}={value}" for name, value in options.items()]
    found: dict[str, list[object]] = {
        "python": [sys.executable, "-c", CALL, feature, json.dumps([arguments, options])],
        "command": [PROGRAMS / "hf-bootnre", feature, *arguments, *flags],
    }
    if script := {"train": "train_relations.py", "expand": "train_expansion.py"}.get(feature):
        found["accelerate"] = [PROGRAMS / "accelerate", "launch", Path(__file__).with_name(script), *arguments, *flags]
    if feature == "predict":
        found["pipeline"] = [sys.executable, "-c", PIPELINE, arguments[0], Path(arguments[1]).parent]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("corpus", "seeds", "facts", "bags"):
        parser.add_argument(f"--{name}", required=True)
    parser.add_argument("--recipes", nargs="+", default=["default", "fast"])
    parser.add_argument("--interfaces", nargs="+", default=["python", "command", "accelerate", "pipeline"])
    given = parser.parse_args()
    documents = pl.concat(read_documents(given.corpus)).rename({"document": "id"})
    lines = Path(given.bags).read_bytes().splitlines(keepends=True)

    print("| Feature | Recipe | Interface | Items | Seconds | Call alone | Items a second | GB |\n" + "|---" * 8 + "|")
    for recipe in given.recipes:
        for step in (10, 1):
            with tempfile.TemporaryDirectory() as folder:
                corpus, bags = f"{folder}/corpus.parquet", Path(folder, "bags", "train" + Path(given.bags).suffix)
                documents.gather_every(step).write_parquet(corpus)
                bags.parent.mkdir()
                bags.write_bytes(b"".join(lines[::step]))
                trained = {"recipe": recipe, "seeds": given.seeds}
                features = {
                    "build": ([corpus], trained | {"facts": given.facts}),
                    "extract": ([f"{folder}/build", corpus], {}),
                    "expand": ([corpus], trained),
                    "export": ([f"{folder}/build"], {"format": "turtle"}),
                    "train": ([str(bags)], {"recipe": recipe}),
                    "predict": ([f"{folder}/train", str(bags)], {}),
                }
                for feature, (arguments, options) in features.items():
                    items = len(lines[::step] if str(bags) in arguments else documents.gather_every(step))
                    options["out"] = f"{folder}/{feature}"
                    for interface, command in commands(feature, arguments, options).items():
                        if interface in given.interfaces:
                            seconds, _, memory, output = measure(command)
                            call = f"{float(output):.1f}" if interface in {"python", "pipeline"} else ""
                            cells = feature, recipe, interface, items, f"{seconds:.1f}", call, f"{items / seconds:.1f}"
                            print("|", " | ".join(map(str, cells)), f"| {memory:.2f} |", flush=True)


if __name__ == "__main__":
    main()
