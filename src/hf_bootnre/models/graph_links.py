"""The two sparse products of graph attention. Each is the other's derivative, so neither keeps a row per edge."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .segments import segment_starts

EDGES_PER_PASS = {"cpu": 4096}  # Small passes stay in the processor's cache; other devices take a million.


class Links:
    """One direction of a graph's edges, sorted by the node that they reach."""

    def __init__(self, targets: Tensor, sources: Tensor, n_targets: int):
        self.targets, self.order = targets.sort(stable=True)
        self.sources = sources[self.order]
        self.starts = segment_starts(targets.bincount(minlength=n_targets))
        self._reversed: Links | None = None

    def dots(self, nodes: Tensor, others: Tensor) -> Tensor:
        """For each edge, its target's row of `nodes` times its source's row of `others`, `(n_edges,)`."""
        return _Dots.apply(nodes, others, self)

    def sums(self, weights: Tensor, others: Tensor) -> Tensor:
        """For each target, its sources' rows of `others`, summed by the edges' `weights`, `(n_targets, width)`."""
        return _Sums.apply(weights, others, self)

    def sums_back(self, weights: Tensor, nodes: Tensor, n_sources: int) -> Tensor:
        """`sums` in the other direction, `(n_sources, width)`."""
        self._reversed = self._reversed or Links(self.sources, self.targets, n_sources)
        return self._reversed.sums(weights[self._reversed.order], nodes)


class _Dots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, nodes: Tensor, others: Tensor, links: Links) -> Tensor:
        ctx.save_for_backward(nodes, others)
        ctx.links, size = links, EDGES_PER_PASS.get(nodes.device.type, 2**20)
        passes = zip(links.targets.split(size), links.sources.split(size), strict=True)
        return torch.cat([nodes.index_select(0, to).mul_(others.index_select(0, by)).sum(1) for to, by in passes])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        nodes, others = ctx.saved_tensors
        return ctx.links.sums(gradient, others), ctx.links.sums_back(gradient, nodes, len(others)), None


class _Sums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weights: Tensor, others: Tensor, links: Links) -> Tensor:
        ctx.save_for_backward(weights, others)
        ctx.links = links
        rows, weights = others.detach().contiguous(), weights.detach().contiguous()  # Only these take the fast kernel.
        return functional.embedding_bag(links.sources, rows, links.starts, mode="sum", per_sample_weights=weights)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, None]:
        weights, others = ctx.saved_tensors
        of_others = ctx.links.sums_back(weights, gradient, len(others)) if ctx.needs_input_grad[1] else None
        return ctx.links.dots(gradient, others), of_others, None
