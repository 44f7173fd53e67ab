"""Train BootstrapNet under `accelerate launch`, with several processes, mixed precision or trackers.

accelerate launch scripts/train_expansion.py edges.csv --seeds seeds.csv --out entities
"""

import argparse
import json
import logging
import sys

from accelerate import Accelerator

from hf_bootnre import expand
from hf_bootnre.expansion import RECIPES
from hf_bootnre.messages import InputError, log


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", help="a corpus, a CoNLL-format file, a table of edges, or conll or ontonotes")
    parser.add_argument("--seeds", help="a table name,category; conll and ontonotes bring their own")
    parser.add_argument("--out", required=True, help="the folder for the entities and the model")
    parser.add_argument("--recipe", default="default", choices=RECIPES)
    parser.add_argument("--iterations", type=int, help="default: while there are plausible candidates")
    parser.add_argument("--per-iteration", type=int, help="the most picks of a category in an iteration")
    parser.add_argument("--decisions", help="accepted and rejected names")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--encoder", help="a transformer's Hub id or folder")
    parser.add_argument("--word-vectors", help="GloVe or word2vec text")
    parser.add_argument("--init-from", metavar="MODEL", help="go on training this model")
    parser.add_argument("--resume", action="store_true", help="go on with an interrupted run")
    parser.add_argument("--push-to-hub", metavar="REPO", help="upload the result, privately")
    parser.add_argument("--mixed-precision", choices=["no", "bf16", "fp16"], help="default: accelerate's own setting")
    parser.add_argument("--gradient-accumulation-steps", type=int, default=1, help="passes that share each batch")
    parser.add_argument("--log-with", metavar="TRACKER", help="one of accelerate's trackers, such as tensorboard")
    parser.add_argument("--logging-dir", default="runs", help="where a tracker writes its files")
    options = vars(parser.parse_args())

    shared = {name: options.pop(name) for name in ("mixed_precision", "gradient_accumulation_steps", "log_with")}
    if shared["gradient_accumulation_steps"] < 1:
        parser.error("--gradient-accumulation-steps must be at least 1")
    accelerator = Accelerator(**shared, project_dir=options.pop("logging_dir"))
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO if accelerator.is_main_process else logging.ERROR)
    accelerator.init_trackers("expansion", {"recipe": options["recipe"], "seed": options["seed"]})
    try:
        result = expand(**options, accelerator=accelerator)
    except InputError as error:
        sys.exit(str(error))
    accelerator.print(json.dumps(result.summary | {"entities": len(result.entities)}))
    accelerator.end_training()


if __name__ == "__main__":
    main()
