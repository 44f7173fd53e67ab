"""The CNN and piecewise CNN sentence encoders of Zeng et al. (2014, 2015), on packed tokens.

The convolution is linear in its static inputs, so it is done as table look-ups: each distinct word is projected once
for each of a window's three slots, and each distance to a name once for a whole window. A token's output is then the
sum of five rows. Only a piece's winning token has a gradient, so the backward pass touches no other.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .configuration_bagre import BagREConfig
from .segments import segment_index, segment_starts

WINDOW = 3
TOKENS_PER_PASS = {"cpu": 2048}  # Small passes stay in the processor's cache; other devices take far more.


class ConvolutionEncoder(nn.Module):
    """Turns each sentence into one row of `width`.

    A token's distance to a name is 0 within the name. Beyond a sentence's ends lie words of all zeros. The three
    pieces end after the first name, after the second, and with the sentence; an empty piece gives zeros.
    """

    def __init__(self, config: BagREConfig):
        super().__init__()
        self.max_distance, self.num_filters = config.max_distance, config.num_filters
        self.n_pieces = 3 if config.sentence_encoder == "pcnn" else 1
        self.width = self.n_pieces * config.num_filters
        self.words = nn.Embedding(config.vocab_size, config.word_size)
        self.head_distances = nn.Embedding(2 * config.max_distance + 1, config.distance_size)
        self.tail_distances = nn.Embedding(2 * config.max_distance + 1, config.distance_size)
        self.convolution = nn.Conv1d(config.word_size + 2 * config.distance_size, config.num_filters, WINDOW)

    def freeze(self, trained_layers: int) -> None:
        """Fix the word vectors if `trained_layers` is 0."""
        self.words.requires_grad_(trained_layers > 0)

    def forward(self, input_ids: Tensor, sentence_sizes: Tensor, spans: Tensor) -> Tensor:
        """Encode packed sentences, as `BagREForRelationClassification.forward` describes them."""
        distance_size = self.head_distances.embedding_dim
        word_filters, *distance_filters = self.convolution.weight.split(
            [self.words.embedding_dim, distance_size, distance_size], dim=1
        )
        piece_sizes = self._piece_sizes(sentence_sizes, spans).flatten()
        with torch.autocast(input_ids.device.type, enabled=False):  # Rounding would make ties of the maxima.
            highest = _PiecewiseMaximum.apply(
                *self._look_up_words(word_filters, input_ids, sentence_sizes),
                *self._look_up_distances(distance_filters, sentence_sizes, spans),
                piece_sizes,
            )
        pooled = (highest + self.convolution.bias).tanh() * (piece_sizes > 0)[:, None]
        return pooled.view(len(sentence_sizes), self.width)

    def _piece_sizes(self, sentence_sizes: Tensor, spans: Tensor) -> Tensor:
        if self.n_pieces == 1:
            return sentence_sizes
        first, second = spans[:, 1::2].aminmax(dim=1)
        first = second.where(spans[:, ::2].amax(1) < first, first)  # Names that overlap stay in one piece.
        return torch.stack([first, second - first, sentence_sizes - second], 1)

    def _look_up_words(self, filters: Tensor, input_ids: Tensor, sentence_sizes: Tensor) -> tuple[Tensor, Tensor]:
        """A table, `(n_rows, n_filters)`, and each token's three rows in it, `(n_tokens, 3)`."""
        distinct, words = input_ids.unique(return_inverse=True)
        vectors = functional.pad(self.words(distinct), (0, 0, 0, 1))
        table = (vectors @ filters.permute(1, 2, 0).flatten(1)).view(-1, self.num_filters)
        before, after, ends = words.roll(1), words.roll(-1), sentence_sizes.cumsum(0)
        before[ends - sentence_sizes] = after[ends - 1] = len(distinct)
        return table, torch.stack([before * WINDOW, words * WINDOW + 1, after * WINDOW + 2], 1)

    def _look_up_distances(self, filters: list[Tensor], sentence_sizes: Tensor, spans: Tensor) -> tuple[Tensor, Tensor]:
        """A table, `(n_rows, n_filters)`, and each token's rows in it for the head and the tail, `(n_tokens, 2)`."""
        reach, device = self.max_distance + 1, spans.device
        # Outside a name, a token's distance gives its neighbours'. Within, it may be its first token, its last or both.
        outside = torch.arange(-reach, reach + 1, device=device)[:, None] + torch.arange(-1, 2, device=device)
        within = torch.tensor([[0, 0, 0], [-1, 0, 0], [0, 0, 1], [-1, 0, 1]], device=device)
        windows = torch.cat([outside, within]).clamp(-self.max_distance, self.max_distance) + self.max_distance

        sentence = segment_index(sentence_sizes)
        places = torch.arange(len(sentence), device=device)
        spans = (spans + segment_starts(sentence_sizes)[:, None]).T
        tables, rows = [], []
        for name, embedding in enumerate((self.head_distances, self.tail_distances)):
            tables.append(embedding(windows).flatten(1) @ filters[name].permute(2, 1, 0).flatten(0, 1))
            to_first = places - spans[2 * name].index_select(0, sentence)
            to_last = places - (spans[2 * name + 1] - 1).index_select(0, sentence)
            distance = to_first.clamp(-reach, 0) + to_last.clamp(0, reach)
            row = (distance + reach).where(distance != 0, len(outside) + (to_first == 0) + 2 * (to_last == 0))
            rows.append(row + name * len(windows))
        return torch.cat(tables), torch.stack(rows, 1)


class _PiecewiseMaximum(torch.autograd.Function):
    """Sum each token's rows of two tables, and take the maximum over each piece, `(n_pieces, n_filters)`."""

    @staticmethod
    def forward(
        context: Any, words: Tensor, word_rows: Tensor, distances: Tensor, distance_rows: Tensor, sizes: Tensor
    ) -> Tensor:
        trains = any(context.needs_input_grad)
        highest = words.new_zeros(len(sizes), words.shape[1])
        winners = torch.zeros_like(highest, dtype=torch.long) if trains else None
        piece_of_token, starts = segment_index(sizes), segment_starts(sizes)
        passes = starts // TOKENS_PER_PASS.get(words.device.type, 2**18)
        first_piece = first_token = 0
        for pass_sizes in sizes.split(passes.unique_consecutive(return_counts=True)[1].tolist()):
            pieces = slice(first_piece, first_piece := first_piece + len(pass_sizes))
            tokens = slice(first_token, first_token := first_token + int(pass_sizes.sum()))
            outputs = functional.embedding_bag(word_rows[tokens], words.detach(), mode="sum")
            outputs += functional.embedding_bag(distance_rows[tokens], distances.detach(), mode="sum")
            piece = piece_of_token[tokens] - pieces.start
            spread = piece[:, None].expand_as(outputs)
            highest[pieces].scatter_reduce_(0, spread, outputs, "amax", include_self=False)
            if winners is not None:
                # torch's arg-max kernels are not vectorised, so take the maximum of the winners' places instead.
                places = torch.arange(len(outputs), dtype=outputs.dtype, device=outputs.device)
                outputs.eq_(highest[pieces].index_select(0, piece)).mul_(places[:, None])
                winners[pieces] = torch.zeros_like(highest[pieces]).scatter_reduce_(0, spread, outputs, "amax")
                winners[pieces] += tokens.start
        if winners is not None:
            context.save_for_backward(winners.clamp_(max=len(word_rows) - 1), word_rows, distance_rows)
            context.shapes = words.shape, distances.shape
        return highest

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor, None, None]:
        # The caller zeroes the output of empty pieces, so no gradient reaches their arbitrary winners.
        winners, *all_rows = context.saved_tensors
        tables = [gradient.new_zeros(shape) for shape in context.shapes]
        filters = torch.arange(gradient.shape[1], device=gradient.device)
        for table, rows in zip(tables, all_rows, strict=True):
            for slot in (rows.T * len(filters)).contiguous():
                cells = slot.index_select(0, winners.flatten()).view_as(winners).add_(filters)
                table.view(-1).scatter_add_(0, cells.flatten(), gradient.flatten())  # Quickest in one dimension.
        return tables[0], None, tables[1], None, None
