"""Giving the names in the known facts a category. A role is one end of one relation.

A few seeds cannot type a rare name, but they can type a role as a whole, and its names then teach the rest.
"""

from collections.abc import Sequence

import polars as pl
import torch
from torch import Tensor
from torch.nn import functional

from hf_bootnre.expansion.projection import principal_components

from .reading import tensor

PURE_SHARE = 0.75  # A role whose names fall into one category at this rate is taken to be of that category.
SURE_MARGIN = 0.5  # By which a name's category must lead the next, on a scale where a seed's leads by about 1.
LEAST_RESEMBLANCE = 0.5  # The cosine between a role's mean and a lone category's, for the role to be of that kind.
SHARED_NAMES = 0.3  # Or the share of its names that are in the category already.


def assign_categories(raw: Tensor, widths: Sequence[int], seeds: pl.DataFrame, roles: pl.DataFrame) -> pl.DataFrame:
    """Return `node, category, sure` for every node of `seeds` (`node, category`) and of `roles` (`node, role`).

    raw: `(n_nodes, raw width)`, blocks of `widths` with the name's own first, and then numbers.
    """
    roles = roles.unique().sort("role", "node")
    seeds = pl.concat([seeds, _stray_roles(raw[:, : widths[0]], seeds, roles)])
    seeds = seeds.unique("node", keep="first", maintain_order=True).with_columns(sure=True)
    if roles.join(seeds, "node", "anti").is_empty():
        return seeds
    nodes, rows = torch.cat([tensor(seeds["node"]), tensor(roles["node"])]).unique(return_inverse=True)

    def table(rows: Tensor, labels: pl.Series) -> Tensor:
        columns = tensor(labels.rank("dense").cast(pl.Int64)) - 1
        return torch.zeros(len(nodes), labels.n_unique()).index_put_((rows, columns), torch.tensor(1.0))

    given, members = table(rows[: len(seeds)], seeds["category"]), table(rows[len(seeds) :], roles["role"])
    vectors = _vectors(raw[nodes].float(), widths)
    # Names that are nearly all of one kind would lie around their mean and be split, so the centre leans to the seeds.
    vectors = functional.normalize(vectors - 0.3 * functional.normalize(given, p=1, dim=0).mean(1) @ vectors, dim=1)
    scores = _refine(vectors, given, members, _cluster(vectors, given, members))
    close = scores > scores.amax(1, keepdim=True) - SURE_MARGIN
    category = seeds["category"].unique().sort().gather(scores.argmax(1).numpy())
    typed = pl.DataFrame({"node": nodes.numpy(), "category": category, "sure": (close.sum(1) == 1).numpy()})
    return pl.concat([seeds, typed.join(seeds, "node", "anti", maintain_order="left")])


def _vectors(raw: Tensor, widths: Sequence[int]) -> Tensor:
    """Unit vectors along the directions in which these names differ from each other, and not from other words."""
    *blocks, numbers = (raw - raw.mean(0)).split([*widths, raw.shape[1] - sum(widths)], 1)
    parts = [block @ principal_components(block, 32, 0.5) for block in blocks]
    return functional.normalize(torch.cat([*parts, numbers / (numbers.square().mean(0).sqrt() + 0.1)], 1), dim=1)


def _cluster(vectors: Tensor, given: Tensor, members: Tensor) -> Tensor:
    """Soft k-means from the seeds, in which a name leans to the categories of its roles. Returns `(n_names,)`.

    given, members: `(n_names, n_categories)` and `(n_names, n_roles)`, ones and zeros.
    """
    is_seed, anchors = given.any(1, keepdim=True), functional.normalize(given.T @ vectors, dim=1)
    weights = (members / members.sum(0).sqrt()).amax(1, keepdim=True)  # Or a large role would decide everything.
    centres, leanings = anchors, torch.zeros_like(given)
    for _ in range(5):
        for _ in range(3):
            shares = (4 * vectors @ centres.T + leanings).softmax(1)
            leanings = _over_roles(members, functional.normalize(members.T @ shares + 0.3, p=1, dim=1).log())
        means = functional.normalize((given.where(is_seed, shares) * weights).T @ vectors, dim=1)
        centres = functional.normalize(0.8 * means + 0.2 * anchors, dim=1)
    return shares.argmax(1)


def _refine(vectors: Tensor, given: Tensor, members: Tensor, chosen: Tensor) -> Tensor:
    """Scores, `(n_names, n_categories)`, from a classifier that learns from the seeds and the pure roles."""
    vectors, sizes = functional.pad(vectors, (0, 1), value=0.3), members.sum(0)[:, None]
    for _ in range(3):
        votes = members.T @ functional.one_hot(chosen, given.shape[1]).float() / sizes
        examples = (0.2 * given).where(given.any(1, keepdim=True), members @ ((votes >= PURE_SHARE) / sizes.sqrt()))
        examples = examples / examples.sum(0) / given.shape[1]
        moments = (vectors * examples.sum(1, keepdim=True)).T @ vectors
        scores = vectors @ torch.linalg.solve(moments + 0.003 * torch.eye(len(moments)), vectors.T @ examples)
        scores += 0.2 * _over_roles(members, (votes + 0.02).log())
        chosen = scores.argmax(1)
    return scores


def _over_roles(members: Tensor, rows: Tensor) -> Tensor:
    return functional.normalize(members, p=1, dim=1) @ rows


def _stray_roles(features: Tensor, seeds: pl.DataFrame, roles: pl.DataFrame) -> pl.DataFrame:
    """With fewer than two seeded categories there is nothing to choose between, so roles found their own.

    Largest first, a role that neither resembles the seeds nor shares names with a category becomes one.
    """
    centre = features[:: 1 + len(features) // 5000].float().mean(0)

    def direction(nodes: pl.Series) -> Tensor:
        return functional.normalize(functional.normalize(features[tensor(nodes)] - centre, dim=1).mean(0), dim=0)

    founded = [seeds.clear()]
    seeds = seeds.join(roles, left_on="category", right_on="role", how="anti")  # Those were accepted in a review.
    if seeds["category"].n_unique() < 2:
        known = [seeds["node"]] if len(seeds) else []
        for group in sorted(roles.partition_by("role"), key=len, reverse=True):
            nodes = group["node"]
            shares = any(nodes.is_in(other.implode()).sum() > SHARED_NAMES * len(nodes) for other in known)
            if not shares and not (len(seeds) and direction(nodes) @ direction(seeds["node"]) > LEAST_RESEMBLANCE):
                known.append(nodes)
                founded.append(group.select("node", category="role"))
    return pl.concat(founded)
