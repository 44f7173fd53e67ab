"""Train BootstrapNet under `accelerate launch`, with several processes, mixed precision or trackers.

accelerate launch scripts/train_expansion.py edges.csv --seeds seeds.csv --out entities
"""

import argparse
from typing import Any

from launching import launch

from hf_bootnre import expand
from hf_bootnre.expansion import RECIPES


def run(**options: Any) -> dict[str, Any]:
    result = expand(**options)
    return result.summary | {"entities": len(result.entities)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", help="a corpus, a CoNLL-format file, a table of edges, or conll or ontonotes")
    parser.add_argument("--seeds", help="a table name,category; conll and ontonotes bring their own")
    parser.add_argument("--iterations", type=int, help="default: while there are plausible candidates")
    parser.add_argument("--per-iteration", type=int, help="the most picks of a category in an iteration")
    parser.add_argument("--decisions", help="accepted and rejected names")
    launch(parser, "expansion", RECIPES, run)
