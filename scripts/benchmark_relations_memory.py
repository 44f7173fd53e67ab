"""Peak memory of training for one epoch on a file of NYT10's size, made of renamed copies of a smaller one.

python scripts/benchmark_relations_memory.py train.txt --word-vectors glove.6B.50d.txt
"""

import argparse
import json
import resource
import sys
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from hf_bootnre.relations import train


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bags", type=Path, help="a file in Lin's format")
    parser.add_argument("--rows", type=int, default=570_000)
    parser.add_argument("--recipe", default="pcnn-att-ra")
    parser.add_argument("--word-vectors", help="GloVe or word2vec text")
    options = parser.parse_args()

    lines = options.bags.read_text(encoding="utf-8").splitlines()
    with TemporaryDirectory() as temporary:
        with (large := Path(temporary, "bags.txt")).open("w", encoding="utf-8") as file:
            # A new head id on every second row keeps the bags as small and as many as NYT10's.
            file.writelines(f"{n // 2}{line}\n" for n, line in enumerate(islice(cycle(lines), options.rows)))
        settings = {"recipe": options.recipe, "epochs": 1, "word_vectors": options.word_vectors}
        summary = train(large, Path(temporary, "model"), **settings).summary
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    counts = {name: summary[name] for name in ("rows", "sentences", "bags")}
    print(json.dumps(counts | {"peak_gb": round(peak / 1e9, 2)}))


if __name__ == "__main__":
    main()
