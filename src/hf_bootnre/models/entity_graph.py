"""The bipartite graph of entities and the patterns around them, as an edge list."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

GAP = "@ENTITY"  # Stands for the entity in a pattern.


@dataclass(frozen=True)
class EntityGraph:
    """
    edges: `(2, n_edges)`, an entity's number above a pattern's. An entity may have no edge.
    counts: `(n_edges,)`, how often each pair was seen.
    """

    names: list[str]
    patterns: list[str]
    edges: Tensor
    counts: Tensor

    @classmethod
    def from_edges(
        cls, entities: Iterable[str], patterns: Iterable[str], counts: Sequence[float] | None = None
    ) -> Self:
        """Number the nodes in sorted order, so that the order of rows cannot matter."""
        (names, rows), (texts, columns) = _numbered(entities), _numbered(patterns)
        return cls.from_numbers(names, texts, rows, columns, None if counts is None else torch.tensor(counts))

    @classmethod
    def from_numbers(
        cls, names: list[str], patterns: list[str], rows: Tensor, columns: Tensor, counts: Tensor | None
    ) -> Self:
        """Sort the edges from `names[rows]` to `patterns[columns]`, and sum repeated ones."""
        keys, edge = (rows * len(patterns) + columns).unique(return_inverse=True)
        edges = torch.stack([keys // len(patterns), keys % len(patterns)])
        return cls(names, patterns, edges, edge.bincount(counts).float())

    def contexts(self) -> list[tuple[str, str]]:
        """For each entity, the longest text that its patterns put before it, and the longest after it."""
        parts = [pattern.partition(GAP) if GAP in pattern else ("", "", "") for pattern in self.patterns]
        entities, patterns = self.edges
        sides = []
        for side in (0, 2):
            n_words = torch.tensor([len(part[side].split()) for part in parts], dtype=torch.long)
            merit = n_words[patterns] + self.counts / (1 + self.counts)  # The count decides among the longest.
            order = merit.argsort(stable=True)
            best = dict(zip(entities[order].tolist(), patterns[order].tolist(), strict=True))
            sides.append([parts[best[entity]][side] if entity in best else "" for entity in range(len(self.names))])
        return list(zip(*sides, strict=True))


def _numbered(texts: Iterable[str]) -> tuple[list[str], Tensor]:
    texts = list(texts)
    distinct = sorted(set(texts))
    numbers = {text: number for number, text in enumerate(distinct)}
    return distinct, torch.tensor([numbers[text] for text in texts], dtype=torch.long)
