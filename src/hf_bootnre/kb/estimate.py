"""How good the scores are, judged by the known facts. Each was scored by weights that did not train on it."""

from typing import Any

import polars as pl

LEAST_FACTS = 10
THRESHOLDS = [step / 20 for step in range(1, 20)]


def estimate(facts: pl.DataFrame) -> dict[str, Any] | None:
    """The summary's `estimate`, from `head, relation, score, known`; None if too few known facts are among them.

    Precision is measured where the known facts are most nearly complete: on the heads that they cover.
    """
    facts = facts.with_columns(covered=pl.col("known").any().over("head", "relation"))
    if (n_known := int(facts["known"].sum())) < LEAST_FACTS:
        return None
    curve = []
    for threshold in THRESHOLDS:
        above = facts.filter(pl.col("score") >= threshold)
        if hits := int(above["known"].sum()):
            precision = hits / int(above["covered"].sum())
            curve.append(
                {"score": threshold, "precision": precision, "recall": hits / n_known, "facts": len(above) - hits}
            )
    if not curve:
        return None
    best = max(curve, key=lambda point: 1 / (1 / point["precision"] + 1 / point["recall"]))
    chosen = {"cut_off": best["score"], "precision": best["precision"], "recall": best["recall"]}
    return {"held_out": n_known, **chosen, "curve": curve}
