"""Ranked facts from a model and bags."""

import os

import polars as pl
import torch
from datasets import Dataset

from hf_bootnre.corpus.tables import Table
from hf_bootnre.messages import InputError, log
from hf_bootnre.models.configuration_bagre import NA
from hf_bootnre.output import as_dataset, check_output_file, staged_file, write_csv

from .bags import read_bags
from .loaders import resolve
from .packed_bags import ModelSource, PackedBags, load_model


def predict(
    model: ModelSource, bags: Table, out: str | os.PathLike[str] | None = None, min_score: float = 0.5
) -> Dataset:
    """Score every relation for every pair, and return the facts of at least `min_score`, best first.

    The columns are `head_id, tail_id, head, relation, tail, score`. With `out`, they are also written as CSV.
    `bags` need no labels; `nyt10` and `nyt10m` name those test sets.
    """
    if not 0 <= min_score <= 1:
        raise InputError(f"Scores lie between 0 and 1, so --min-score cannot be {min_score}.")
    if out is not None:
        check_output_file(out)
        if isinstance(bags, str | os.PathLike) and os.path.realpath(bags) == os.path.realpath(out):
            raise InputError(f"{out} is the file of bags itself. Choose another --out.")
    model = load_model(model)
    data = read_bags(resolve(bags, "test"), labelled=False)
    packed = PackedBags.pack(data, model)
    scores, labels = packed.score(model), model.config.labels

    bag, label = ((scores >= min_score) & torch.tensor([name != NA for name in labels])).nonzero().unbind(1)
    ranked, order = scores[bag, label].sort(descending=True, stable=True)
    facts = data.pairs.drop("relations")[packed.pairs[bag[order]].numpy()].with_columns(
        relation=pl.Series(labels).gather(label[order].numpy()), score=ranked.float().numpy()
    )
    facts = facts.select("head_id", "tail_id", "head", "relation", "tail", "score")
    log.info(f"Scored {len(scores):,} pairs; {len(facts):,} facts have a score of at least {min_score}.")
    if out is not None:
        with staged_file(out) as path:
            write_csv(facts, path)
    return as_dataset(facts)
