"""Giving the names in the known facts a category. A role is one end of one relation."""

import polars as pl
import torch
from torch import Tensor
from torch.nn import functional

from hf_bootnre.models.segments import segment_mean, segment_sum

from .reading import tensor

PURE_SHARE = 0.75  # A role whose names fall into one category at this rate is taken to be of that category.
LEAST_RESEMBLANCE = 0.5  # The cosine between a role's mean and a lone category's, for the role to be of that kind.
SHARED_NAMES = 0.3  # Or the share of its names that are in the category already.


def assign_categories(features: Tensor, seeds: pl.DataFrame, roles: pl.DataFrame) -> pl.DataFrame:
    """Return `node, category` for every node of `seeds` (`node, category`) and of `roles` (`node, role`).

    features: `(n_nodes, width)`, centred on the corpus.
    """
    roles = roles.unique().sort("role", "node")
    seeds = pl.concat([seeds, _stray_roles(features, seeds, roles)]).unique("node", keep="first", maintain_order=True)
    free = roles.join(seeds, "node", "anti")
    if free.is_empty():
        return seeds
    labels = seeds["category"].unique(maintain_order=True)
    nodes, index = torch.cat([tensor(seeds["node"]), tensor(roles["node"])]).unique(return_inverse=True)
    seed_rows, rows, role = index[: len(seeds)], index[len(seeds) :], tensor(roles["role"].rle_id().cast(pl.Int64))
    vectors = functional.pad(functional.normalize(features[nodes], dim=1), (0, 1), value=0.3)
    given = torch.zeros(len(nodes), len(labels))
    given[seed_rows, tensor(seeds["category"].replace_strict(labels, range(len(labels)), return_dtype=pl.Int64))] = 1

    # A few seeds cannot type a rare name, but they can type a role as a whole. Its names then teach the rest.
    examples = given
    for _ in range(6):
        scores = vectors @ _ridge(vectors, examples / examples.sum(0) / len(labels))
        votes = segment_mean(functional.one_hot(scores.argmax(1), len(labels)).float()[rows], role, int(role.max()) + 1)
        pure = (votes >= PURE_SHARE) / role.bincount()[:, None].sqrt()
        examples = 0.2 * given + segment_sum(pure[role], rows, len(nodes)) * (1 - given.sum(1, keepdim=True))
    chosen = (scores + 0.1 * segment_mean((votes + 0.02).log()[role], rows, len(nodes))).argmax(1)
    typed = pl.DataFrame({"node": nodes.numpy(), "category": labels.gather(chosen.numpy())})
    return pl.concat([seeds, typed.join(seeds, "node", "anti", maintain_order="left")])


def _ridge(vectors: Tensor, targets: Tensor) -> Tensor:
    """Least squares, in which each row counts as much as its targets sum to."""
    moments = (vectors * targets.sum(1, keepdim=True)).T @ vectors
    return torch.linalg.solve(moments + 0.003 * torch.eye(len(moments)), vectors.T @ targets)


def _stray_roles(features: Tensor, seeds: pl.DataFrame, roles: pl.DataFrame) -> pl.DataFrame:
    """With fewer than two seeded categories there is nothing to choose between, so roles found their own.

    Largest first, a role that neither resembles the seeds nor shares names with a category becomes one.
    """

    def direction(nodes: pl.Series) -> Tensor:
        return functional.normalize(functional.normalize(features[tensor(nodes)], dim=1).mean(0), dim=0)

    founded = [seeds.clear()]
    if seeds["category"].n_unique() < 2:
        known = [seeds["node"]] if len(seeds) else []
        for group in sorted(roles.partition_by("role"), key=len, reverse=True):
            nodes = group["node"]
            shares = any(nodes.is_in(other.implode()).sum() > SHARED_NAMES * len(nodes) for other in known)
            if not shares and not (len(seeds) and direction(nodes) @ direction(seeds["node"]) > LEAST_RESEMBLANCE):
                known.append(nodes)
                founded.append(group.select("node", category="role"))
    return pl.concat(founded)
