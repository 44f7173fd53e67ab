"""One way in to both families' metrics."""

import os
from pathlib import Path
from typing import Any

lazy from .corpus.tables import Table
lazy from .expansion.metrics import evaluate as evaluate_expansion
lazy from .kb.knowledge_base import MANIFEST, KnowledgeBase
lazy from .relations.evaluation import evaluate as evaluate_relations


def evaluate(subject: Any, truth: Table, *, plot: str | Path | None = None) -> dict[str, Any]:
    """Score a relation model on labelled bags, or the entities of a result against a key `name,category`.

    subject: A model, its folder or its Hub id; or a `KnowledgeBase`, its folder or its `entities.csv`.
    plot: An image file for the precision curve.
    """
    if isinstance(subject, KnowledgeBase):
        return evaluate_expansion(subject.entities, truth, plot=plot)
    if isinstance(subject, str | os.PathLike) and (Path(subject).is_file() or Path(subject, MANIFEST).is_file()):
        return evaluate_expansion(subject, truth, plot=plot)
    return evaluate_relations(subject, truth, plot)
