"""Train the bag model under `accelerate launch`, with several processes, mixed precision or trackers.

accelerate launch scripts/train_relations.py nyt10 --out model --recipe paper
"""

import argparse

from launching import launch

from hf_bootnre.relations import RECIPES, train

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bags", help="a file or folder of bags, or nyt10 or nyt10m")
    parser.add_argument("--epochs", type=int, help="exactly this many passes in each stage")
    launch(parser, "relations", RECIPES, lambda **options: train(**options).summary)
