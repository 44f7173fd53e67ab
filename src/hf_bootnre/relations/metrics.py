"""Held-out evaluation as a metric of the `evaluate` library, and its plot."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Features, List, Value
from evaluate import Metric, MetricInfo
lazy from matplotlib.figure import Figure

from hf_bootnre.messages import InputError
from hf_bootnre.output import check_output_file, staged_file

from .bags import NA_SPELLINGS
from .ranking import report

PLOT_TYPES = (".png", ".svg", ".pdf")


class HeldOutRanking(Metric):
    """Ranks every relation but NA for every bag, and measures precision and recall along that ranking.

    Args:
        predictions: each bag's scores, one for each label.
        references: each bag's true relations. One that is not among the labels counts as missed.
        labels: the relations' names, in the order of the scores.

    Returns:
        auc, auc@2000: average precision, over the whole ranking and over its top 2,000.
        p@100, p@200, p@300: precision at the top. With fewer `candidates`, that of them all.
        best_f1, best_f1_score: the highest F1, and the lowest score that it accepts.
        relations: `facts`, `auc` and the best F1 of each relation.
        curve: `score`, `precision` and `recall` at up to 100 points.
    """

    def _info(self) -> MetricInfo:
        return MetricInfo(
            description="Held-out evaluation of bag-level relation extraction.",
            citation="Mintz, Bills, Snow and Jurafsky (2009): Distant supervision for relation extraction.",
            inputs_description=HeldOutRanking.__doc__,
            features=Features(predictions=List(Value("float64")), references=List(Value("string"))),
        )

    def _compute(
        self, predictions: Sequence[Sequence[float]], references: Sequence[Sequence[str]], labels: Sequence[str]
    ) -> dict[str, Any]:
        if any(len(scores) != len(labels) for scores in predictions):
            raise InputError(f"Each bag needs {len(labels)} scores, one for each label.")
        columns = [index for index, label in enumerate(labels) if label.lower() not in NA_SPELLINGS]
        relations = [labels[index] for index in columns]
        facts = [{name for name in names if name.lower() not in NA_SPELLINGS} for names in references]
        truth = np.array([[relation in names for relation in relations] for names in facts], dtype=bool)
        n_facts = Counter(name for names in facts for name in names)
        return report(np.array(list(predictions))[:, columns], truth, relations, n_facts)


def check_plot(path: str | os.PathLike[str]) -> None:
    """Refuse, before any work is done, a path that `plot_curves` cannot write."""
    if Path(path).suffix.lower() not in PLOT_TYPES:
        raise InputError(f"Cannot draw {path}. End its name with one of {', '.join(PLOT_TYPES)}.")
    check_output_file(path)


def plot_curves(curves: Mapping[str, Mapping[str, Sequence[float]]], path: str | os.PathLike[str]) -> None:
    """Draw precision against recall for each named `curve` of a result."""
    check_plot(path)
    figure = Figure(figsize=(6, 4.5), layout="constrained")
    axes = figure.subplots()
    for name, curve in curves.items():
        axes.plot(curve["recall"], curve["precision"], label=name)
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    with staged_file(path) as staged:
        figure.savefig(staged, dpi=150)
