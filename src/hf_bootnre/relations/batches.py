"""The bags of each training step, drawn with torch's global generator."""

from dataclasses import dataclass
from itertools import batched

import torch
from torch import Tensor


@dataclass(frozen=True)
class Batch:
    """Indices of bags, `(n_bags,)`, and for inter-bag attention the sizes of their consecutive groups."""

    bags: Tensor
    group_sizes: Tensor | None = None

    def part(self, index: int, n_parts: int) -> Batch:
        """One of `n_parts` even shares, which splits no group. Only the first is sure not to be empty."""
        if self.group_sizes is None:
            return Batch(self.bags.tensor_split(n_parts)[index])
        shares = self.group_sizes.tensor_split(n_parts)
        return Batch(self.bags.split([int(share.sum()) for share in shares])[index], shares[index])


def plain_batches(n_bags: int, batch_size: int) -> list[Batch]:
    """Every bag once, in random order. The batches differ in size by one at most, so no step rests on a few bags."""
    return [Batch(bags) for bags in torch.randperm(n_bags).tensor_split(-(-n_bags // batch_size))]


def draw_groups(labels: Tensor, group_size: int) -> list[Tensor]:
    """Tie bags with the same label into random groups, in random order. A label's last group may be smaller."""
    order = torch.randperm(len(labels))
    order = order[labels[order].argsort(stable=True)]
    groups = [
        group for same in order.split(labels.bincount().tolist()) if len(same) for group in same.split(group_size)
    ]
    return [groups[index] for index in torch.randperm(len(groups)).tolist()]


def grouped_batches(labels: Tensor, group_size: int, batch_size: int) -> list[Batch]:
    """Every bag once, `batch_size` groups a step. NA bags (label 0) fill a group's place but each stands alone."""
    batches = []
    for groups in batched(draw_groups(labels, group_size), batch_size, strict=False):
        sizes = [size for group in groups for size in ([len(group)] if labels[group[0]] else [1] * len(group))]
        batches.append(Batch(torch.cat(groups), torch.tensor(sizes)))
    return batches
