"""Finding the user's seeds and decisions among the names of a graph."""

from collections.abc import Sequence
from typing import Any

import polars as pl
import torch

from hf_bootnre.corpus.matching import Matcher, fold
from hf_bootnre.expansion.trainer import Guidance
from hf_bootnre.messages import InputError

from .given import apply_decisions, report_missing_seeds, report_unknown_decisions


def guide_graph(
    names: list[str], seeds: pl.DataFrame, decisions: pl.DataFrame, quotas: Sequence[int]
) -> tuple[list[str], Guidance, dict[str, Any]]:
    """Return the categories, the guidance that numbers them, and the `seeds` and `notes` of the summary."""
    categories = seeds["category"].unique(maintain_order=True).to_list()
    numbers = {fold(category): number for number, category in enumerate(categories)}
    places = _find(names, {*seeds["name"], *decisions["name"]} - {""})
    notes = report_unknown_decisions(decisions, places, categories)
    usable = [name in places and fold(category) in numbers for name, category in decisions["name", "category"].rows()]
    given = apply_decisions(seeds, None, decisions.filter(pl.Series(usable, dtype=pl.Boolean)))

    # A graph keeps "Peru" and "PERU" apart, so each spelling of a seed stands, unless a decision overruled it.
    standing = {(fold(name), fold(category)) for name, category in given.seeds.iter_rows()}
    rows = {
        name: categories[numbers[fold(category)]]
        for name, category in [*seeds["name", "category"].rows(), *given.seeds.rows()]
        if (fold(name), fold(category)) in standing
    }
    if emptied := [category for category in categories if category not in rows.values()]:
        raise InputError(
            f"The decisions leave {', '.join(map(repr, emptied))} without a seed. "
            "Add another seed, or remove the category."
        )
    seeds = pl.DataFrame({"name": list(rows), "category": list(rows.values())})
    summary = report_missing_seeds(seeds, pl.Series([name in places for name in rows]), names)

    labels = torch.full((len(names),), -1)
    for name, category in rows.items():
        labels[places.get(name, [])] = numbers[fold(category)]
    barred = torch.zeros(len(names), len(categories), dtype=torch.bool)
    for name, category in given.rejected_names.iter_rows():
        barred[places[name], numbers[fold(category)]] = True
    guidance = Guidance(labels, quotas, barred, barred.all(1).nonzero()[:, 0]) if barred.any() else None
    return categories, guidance or Guidance(labels, quotas), {"seeds": summary, "notes": notes}


def _find(names: list[str], wanted: set[str]) -> dict[str, list[int]]:
    """The places of those `wanted` that occur: the name spelt just so, or else all that match it as in text."""
    places = {name: [place] for place, name in enumerate(names) if name in wanted}
    if others := sorted(wanted - places.keys()):
        for place, other, *_ in Matcher(others).find_all(names).iter_rows():
            if fold(names[place]) == fold(others[other]):
                places.setdefault(others[other], []).append(place)
        # Of spellings that differ only in case, the matcher reports one.
        found = {fold(other): places[other] for other in others if other in places}
        places |= {other: found[fold(other)] for other in others if other not in places and fold(other) in found}
    return places
