"""Operations on rows that are packed in one tensor, with an index that says to which segment each belongs."""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag


def segment_index(sizes: Tensor) -> Tensor:
    """The segment of each row, `(n_rows,)`, for consecutive segments of `sizes`, `(n_segments,)`."""
    return torch.repeat_interleave(sizes)


def segment_starts(sizes: Tensor) -> Tensor:
    """The first row of each of the consecutive segments of `sizes`, `(n_segments,)`."""
    return sizes.cumsum(0) - sizes


def segment_ranges(starts: Tensor, sizes: Tensor) -> Tensor:
    """The numbers `start, ..., start + size - 1` of each segment, joined into `(sizes.sum(),)`."""
    shifts = (starts - segment_starts(sizes)).repeat_interleave(sizes)
    return shifts + torch.arange(len(shifts), device=shifts.device)


def segment_sum(rows: Tensor, index: Tensor, n_segments: int) -> Tensor:
    """Sum `rows`, `(n_rows, ...)`, into `(n_segments, ...)`. `index` may be in any order; empty segments give 0."""
    return rows.new_zeros(n_segments, *rows.shape[1:]).index_add_(0, index, rows)


def segment_mean(rows: Tensor, index: Tensor, n_segments: int) -> Tensor:
    """Average `rows`, `(n_rows, width)`, into `(n_segments, width)`. Empty segments give 0."""
    return segment_sum(rows, index, n_segments) / index.bincount(minlength=n_segments).clamp(min=1)[:, None]


def segment_softmax(scores: Tensor, index: Tensor, n_segments: int) -> Tensor:
    """Softmax over the rows of each segment. `scores` and the result are `(n_rows, ...)`."""
    spread = index.view(-1, *[1] * (scores.dim() - 1)).expand_as(scores)
    highest = scores.new_zeros(n_segments, *scores.shape[1:])
    highest.scatter_reduce_(0, spread, scores.detach(), "amax", include_self=False)
    powers = (scores - highest.index_select(0, index)).exp()
    return powers / segment_sum(powers, index, n_segments).index_select(0, index)


def span_means(rows: Tensor, starts: Tensor, ends: Tensor, group_sizes: Tensor | None = None) -> Tensor:
    """Average `rows[start:end]` for each span, into `(n_spans, width)`. Spans may overlap; empty ones give 0.

    group_sizes: `(n_groups,)`. The means of so many consecutive spans are averaged in turn, into `(n_groups, width)`.
    """
    sizes = (ends - starts).clamp(min=0)
    places, offsets = segment_ranges(starts, sizes), segment_starts(sizes)
    if group_sizes is None:
        return embedding_bag(places, rows, offsets, mode="mean")
    shares = (1 / (sizes * group_sizes.repeat_interleave(group_sizes))).repeat_interleave(sizes).to(rows)
    return embedding_bag(places, rows, offsets[segment_starts(group_sizes)], mode="sum", per_sample_weights=shares)
