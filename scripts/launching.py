"""What both training scripts share: their options, and the accelerator that they make from them."""

import argparse
import json
import logging
import sys
from collections.abc import Callable, Iterable
from typing import Any

from accelerate import Accelerator

from hf_bootnre.messages import InputError, log


def launch(
    parser: argparse.ArgumentParser, project: str, recipes: Iterable[str], run: Callable[..., dict[str, Any]]
) -> None:
    """Add the common options to `parser`, call `run` with them and an accelerator, and print what it returns."""
    parser.add_argument("--out", required=True, help="the folder for the result")
    parser.add_argument("--recipe", default="default", choices=list(recipes))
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
    accelerator.init_trackers(project, {"recipe": options["recipe"], "seed": options["seed"]})
    try:
        summary = run(**options, accelerator=accelerator)
    except InputError as error:
        sys.exit(str(error))
    accelerator.print(json.dumps(summary))
    accelerator.end_training()
