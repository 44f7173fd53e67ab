"""Fitting the projection of raw features to a graph. It needs no seed, and has a closed form."""

import torch
from torch import Tensor
from torch.nn import functional

from hf_bootnre.models.node_features import NodeFeatures
from hf_bootnre.models.segments import segment_starts

from .recipes import Recipe

SAMPLE = 20_000  # Rows enough to estimate a covariance.


@torch.no_grad()
def fit_projection(features: NodeFeatures, raw: Tensor, edges: Tensor, recipe: Recipe) -> None:
    """Set the projection to each block's principal components, aligned with the graph if the recipe says so.

    raw: `(n_entities, raw width)`.
    """
    sample = raw[:: 1 + len(raw) // SAMPLE].float()
    mean = sample.mean(0)
    *blocks, numbers = (sample - mean).split([*features.widths, len(features.usual_numbers)], dim=1)
    if recipe.block_sizes:
        parts = [principal_components(*pair, recipe.whitening) for pair in zip(blocks, recipe.block_sizes, strict=True)]
    else:
        parts = [torch.eye(block.shape[1], device=raw.device) for block in blocks]
    weight = torch.block_diag(*parts, torch.diag(1 / (numbers.square().mean(0).sqrt() + 0.1)))
    features.usual_numbers.copy_(mean[sum(features.widths) :])
    features.projection.load_state_dict({"weight": weight.T, "bias": -mean @ weight})
    if recipe.alignment and edges.numel():
        weight = weight @ _alignment(features(raw), edges, recipe.alignment)
        features.projection.load_state_dict({"weight": weight.T, "bias": -mean @ weight})


def principal_components(rows: Tensor, n: int, whitening: float) -> Tensor:
    """The top `n` directions of centred `rows`, as columns that give numbers with a mean square of 1."""
    variances, directions = torch.linalg.eigh(rows.T @ rows / len(rows))
    variances, directions = variances.flip(0)[:n].clamp(min=0), directions.flip(1)[:, :n]
    scales = (variances + 0.01 * variances.mean() + 1e-12) ** (-whitening / 2)
    scales *= variances > 1e-6 * variances[0]  # Few rows span few directions, and rounding would choose the others.
    scales *= directions.gather(0, directions.abs().argmax(0, keepdim=True))[0].sign()  # As it would their signs.
    return directions * scales / ((variances * scales**2).mean().sqrt() + 1e-12)


def _alignment(rows: Tensor, edges: Tensor, power: float) -> Tensor:
    """A square map that stretches the directions in which an entity resembles others with the same patterns.

    What an entity shares with those is its kind. What it does not share, such as its topic, is what leads
    bootstrapping astray. This is the aim of the graph loss (Eq. 8), met by canonical correlation.
    """
    entities, patterns = edges[:, edges[1].argsort(stable=True)]
    n_entities, n_patterns = patterns.bincount(), entities.bincount(minlength=len(rows))
    weights = 1 / ((n_entities[patterns] + 1) * (n_patterns[entities] + 1))

    def sums(per_edge: Tensor) -> Tensor:
        return functional.embedding_bag(
            entities, rows, segment_starts(n_entities), mode="sum", per_sample_weights=per_edge
        )

    own = entities.bincount(weights, len(rows))[:, None].to(rows.dtype)
    shared = (sums(weights).T @ sums(torch.ones_like(weights)) - rows.T @ (own * rows)) / len(rows)
    variances, directions = torch.linalg.eigh(rows.T @ rows / len(rows))
    white = directions / (variances.clamp(min=0) + 0.5 * variances.mean() + 1e-12).sqrt()
    agreement, rotation = torch.linalg.eigh(white.T @ (shared + shared.T) @ white / 2)
    # The floor keeps a graph with few shared patterns from losing the features that it has.
    return white @ rotation * (agreement.clamp(min=0) + 10 / len(rows)) ** power
