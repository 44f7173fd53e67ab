"""Held-out evaluation: all candidate facts in one ranking, and the precision and recall along it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

CUT_OFFS = (100, 200, 300)
TOP = 2000
CURVE_POINTS = 100


@dataclass(frozen=True)
class Ranking:
    """Candidates, best first. `found` counts the true ones so far. `n_facts` includes facts that are no candidate."""

    scores: np.ndarray
    found: np.ndarray
    n_facts: int

    @classmethod
    def of(cls, scores: ArrayLike, truth: ArrayLike, n_facts: int | None = None) -> Self:
        """Rank `scores`; `truth` has the same shape. Equal scores come in a fixed random order."""
        scores, truth = np.ravel(scores), np.ravel(truth)
        order = np.random.default_rng(0).permutation(len(scores))
        order = order[np.argsort(-scores[order], kind="stable")]
        return cls(scores[order], truth[order].cumsum(), int(truth.sum()) if n_facts is None else n_facts)

    def curve(self, top: int | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Score, precision and recall at each distinct score of the `top` candidates."""
        scores = self.scores[:top]
        last = np.flatnonzero(np.diff(scores, append=-np.inf))
        return scores[last], self.found[last] / (last + 1), self.found[last] / max(self.n_facts, 1)

    def points(self) -> dict[str, list[float]]:
        """The curve where its recall first reaches each hundredth of its last value."""
        scores, precision, recall = self.curve()
        targets = np.linspace(0, recall[-1], CURVE_POINTS + 1)[1:] if len(recall) else recall
        kept = np.unique(recall.searchsorted(targets))
        columns = {"score": scores, "precision": precision, "recall": recall}
        return {name: column[kept].astype(float).round(4).tolist() for name, column in columns.items()}

    def auc(self, top: int | None = None) -> float:
        """The area under the curve, as average precision."""
        _, precision, recall = self.curve(top)
        return float(precision @ np.diff(recall, prepend=0))

    def precisions(self) -> dict[str, float | None]:
        """P@N. With fewer than N candidates it is the precision of them all."""
        counts = {n: min(n, len(self.found)) for n in CUT_OFFS}
        result = {f"p@{n}": float(self.found[count - 1] / count) if count else None for n, count in counts.items()}
        return {"candidates": len(self.found), **result}

    def best_f1(self) -> dict[str, float | None]:
        """The highest F1 along the curve, and the lowest score that it accepts."""
        scores, precision, recall = self.curve()
        if not len(scores):
            return {"best_f1": 0.0, "best_f1_score": None}
        f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
        return {"best_f1": float(f1.max()), "best_f1_score": float(scores[f1.argmax()])}

    def summary(self) -> dict[str, float | None]:
        """All the numbers above."""
        areas = {"auc": self.auc(), f"auc@{TOP}": self.auc(TOP)}
        return areas | self.precisions() | self.best_f1() | {"facts": self.n_facts}


def report(
    scores: np.ndarray, truth: np.ndarray, relations: Sequence[str], n_facts: Mapping[str, int]
) -> dict[str, Any]:
    """The summary of one ranking of everything, with its `curve`, and of each of the `relations` on its own.

    scores, truth: `(n_bags, n_relations)`, without NA.
    n_facts: How many facts each relation has. Those that have no score, for any reason, count as missed.
    """
    ranking = Ranking.of(scores, truth, sum(n_facts.values()))
    table = {}
    for relation, count in sorted(n_facts.items()):
        column = [index for index, name in enumerate(relations) if name == relation]
        own = Ranking.of(scores[:, column], truth[:, column], count)
        table[relation] = {"facts": count, "auc": own.auc(), **own.best_f1()}
    return ranking.summary() | {"relations": table, "curve": ranking.points()}
