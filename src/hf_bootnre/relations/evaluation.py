"""Scoring a model on labelled bags."""

import os
from collections import Counter
from typing import Any

import polars as pl
import torch

from hf_bootnre.corpus.tables import Table
from hf_bootnre.messages import InputError, log
from hf_bootnre.models.configuration_bagre import NA

from .bags import read_bags
from .loaders import resolve
from .packed_bags import ModelSource, PackedBags, load_model
from .ranking import Ranking, report
lazy from .metrics import check_plot, plot_curves


def evaluate(model: ModelSource, bags: Table, plot: str | os.PathLike[str] | None = None) -> dict[str, Any]:
    """Rank every relation for every pair of `bags`, and measure the ranking against their labels.

    The result has what `metrics.HeldOutRanking` returns, and:
        sentences: P@N with `one`, `two` and `all` sentences of each pair that has more than one.
        unknown_relations: How many facts have each relation that the model lacks. They count as missed.
        shared_pairs, without_shared_pairs: How many pairs the model trained on, and if any, the scores of the rest.

    plot: A PNG, SVG or PDF file for the precision-recall curve. `nyt10` and `nyt10m` name those test sets.
    """
    if plot is not None:
        check_plot(plot)
    model = load_model(model)
    data = read_bags(resolve(bags, "test"))
    n_facts = _count_facts(data.pairs)
    if not n_facts:
        raise InputError(f"Every row of {data.name} is NA, so there is no fact to find. Add pairs with a relation.")
    columns = [index for index, label in enumerate(model.config.labels) if label != NA]
    relations = [model.config.labels[index] for index in columns]
    if unknown := {relation: count for relation, count in sorted(n_facts.items()) if relation not in relations}:
        log.warning(f"The model lacks {', '.join(unknown)}, whose {sum(unknown.values()):,} fact(s) count as missed.")

    packed = PackedBags.pack(data, model)
    matches = packed.match(model)
    scores, truth = packed.score(model, matches)[:, columns], data.truth([NA, *relations])[packed.pairs, 1:]
    result = report(scores.numpy(), truth.numpy(), relations, n_facts)
    result |= {"rows": data.n_rows, "pairs": len(data.pairs), "skipped": data.skipped, "unknown_relations": unknown}

    several = (packed.sizes > 1).nonzero()[:, 0]
    result["sentences"] = {}
    for name, size in {"one": 1, "two": 2, "all": len(packed.members)}.items():
        sample = packed.select(several).sample(size, torch.Generator().manual_seed(0))
        sampled = sample.score(model, matches)[:, columns] if len(several) else scores[several]
        result["sentences"][name] = Ranking.of(sampled, truth[several]).precisions()

    is_new = ~torch.isin(data.digests(), model.trained_pairs.cpu())
    result |= {"shared_pairs": int((~is_new).sum()), "without_shared_pairs": None}
    if result["shared_pairs"]:
        log.warning(f"The model trained on {result['shared_pairs']:,} of these pairs: see without_shared_pairs.")
        new, n_new_facts = is_new[packed.pairs], _count_facts(data.pairs.filter(is_new.numpy())).total()
        result["without_shared_pairs"] = Ranking.of(scores[new], truth[new], n_new_facts).summary()

    result["curve"] = result.pop("curve")  # The longest part is printed last.
    if plot is not None:
        plot_curves({f"AUC {result['auc']:.3f}": result["curve"]}, plot)
    return result


def _count_facts(pairs: pl.DataFrame) -> Counter[str]:
    return Counter(pairs["relations"].explode().drop_nulls())
