"""The CNN and piecewise CNN sentence encoders of Zeng et al. (2014, 2015), on packed tokens.

The convolution is linear in its static inputs, so a CPU does it as table look-ups: each distinct word is projected once
for each of a window's three slots, and each distance to a name once for a whole window. A token's output is then the
sum of five rows. Only a piece's winning token has a gradient, so the backward pass touches no other. On a GPU, and for
a few tokens, the tables cost more than they save, and the convolution is one matrix product.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from .configuration_bagre import BagREConfig
from .segments import segment_index, segment_starts

WINDOW = 3
SLOTS = np.arange(WINDOW) - 1
MIN_TOKENS_FOR_TABLES = 700
WORDS_PER_PASS, TOKENS_PER_PASS = 256, 2048  # Small passes stay in the processor's cache.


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
        sizes, edges = sentence_sizes.numpy(force=True), spans.numpy(force=True)  # NumPy is quicker on few numbers.
        piece_sizes = torch.from_numpy(self._piece_sizes(sizes, edges)).to(input_ids.device)
        if input_ids.is_cpu and sizes.sum() >= MIN_TOKENS_FOR_TABLES:
            highest = self._look_up(input_ids, sentence_sizes, spans, piece_sizes)
        else:
            highest = self._multiply(input_ids, sizes, edges, piece_sizes)
        return (highest + self.convolution.bias).mul_(piece_sizes.bool().unsqueeze(1)).tanh_().view(-1, self.width)

    def _piece_sizes(self, sizes: np.ndarray, spans: np.ndarray) -> np.ndarray:
        if self.n_pieces == 1:
            return sizes
        head_start, head_end, tail_start, tail_end = spans.T
        first, second = np.minimum(head_end, tail_end), np.maximum(head_end, tail_end)
        first = np.where(np.maximum(head_start, tail_start) < first, second, first)  # Overlapping names share a piece.
        return np.array([first, second - first, sizes - second]).T.flatten()

    def _multiply(self, input_ids: Tensor, sizes: np.ndarray, spans: np.ndarray, piece_sizes: Tensor) -> Tensor:
        """Each piece's highest output, `(n_pieces, n_filters)`, without the bias."""
        limit, slots = self.max_distance, np.arange(input_ids.shape[0])[:, None] + SLOTS
        places = slots - (sizes.cumsum() - sizes).repeat(sizes)[:, None]
        first, end = spans.repeat(sizes, 0).reshape(-1, 2, 2, 1).transpose(2, 1, 0, 3)
        distances = np.minimum(places - first, 0) + np.maximum(places - end + 1, 0)
        is_real = (places >= 0) & (places < sizes.repeat(sizes)[:, None])
        rows = np.array([slots * is_real, is_real, *distances.clip(-limit, limit) + limit])
        tokens, real, head, tail = torch.from_numpy(rows).to(input_ids.device).unbind()

        words = self.words(input_ids.take(tokens)) * real.unsqueeze(2)
        windows = torch.cat([words, self.head_distances(head), self.tail_distances(tail)], 2)
        outputs = functional.linear(windows.mT.flatten(1), self.convolution.weight.flatten(1))
        piece = segment_index(piece_sizes).unsqueeze(1).expand_as(outputs)
        highest = outputs.new_zeros(piece_sizes.shape[0], self.num_filters)
        return highest.scatter_reduce_(0, piece, outputs, "amax", include_self=False)

    @torch.autocast("cpu", enabled=False)  # Rounding would make ties of the maxima.
    def _look_up(self, input_ids: Tensor, sentence_sizes: Tensor, spans: Tensor, piece_sizes: Tensor) -> Tensor:
        """The same as `_multiply`."""
        distance_size = self.head_distances.embedding_dim
        word_filters, *distance_filters = self.convolution.weight.split(
            [self.words.embedding_dim, distance_size, distance_size], dim=1
        )
        words, word_rows = self._look_up_words(input_ids, sentence_sizes)
        distances, distance_rows = self._look_up_distances(distance_filters, sentence_sizes, spans)
        rows = torch.stack([*word_rows, *(row + WINDOW * len(words) for row in distance_rows)], 1)
        word_filters = word_filters.permute(1, 2, 0).flatten(1)
        return _PiecewiseMaximum.apply(words, word_filters, distances, rows, piece_sizes, torch.is_grad_enabled())

    def _look_up_words(self, input_ids: Tensor, sentence_sizes: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The distinct words' vectors, and for each slot each token's row, `(n_tokens,)`, in their projections."""
        present = torch.zeros_like(self.words.weight[:, 0], dtype=torch.bool).index_fill_(0, input_ids, True)
        distinct = present.nonzero()[:, 0]  # Quicker than the sort in `unique`.
        places = torch.empty_like(present, dtype=torch.long)
        places[distinct] = WINDOW * torch.arange(len(distinct))
        rows = places.index_select(0, input_ids)
        before, after, ends = rows.roll(1), rows.roll(-1), sentence_sizes.cumsum(0)
        before[ends - sentence_sizes] = after[ends - 1] = WINDOW * len(distinct)
        return functional.pad(self.words(distinct), (0, 0, 0, 1)), [before, rows + 1, after + 2]

    def _look_up_distances(
        self, filters: list[Tensor], sentence_sizes: Tensor, spans: Tensor
    ) -> tuple[Tensor, list[Tensor]]:
        """A table, `(n_rows, n_filters)`, and each token's row in it, `(n_tokens,)`, for the head and for the tail."""
        reach = self.max_distance + 1
        # Outside a name, a token's distance gives its neighbours'. Within, it may be its first token, its last or both.
        outside = torch.arange(-reach, reach + 1)[:, None] + torch.arange(-1, 2)
        within = torch.tensor([[0, 0, 0], [-1, 0, 0], [0, 0, 1], [-1, 0, 1]])
        windows = torch.cat([outside, within]).clamp(-self.max_distance, self.max_distance) + self.max_distance

        sentence = segment_index(sentence_sizes)
        places = torch.arange(len(sentence))
        spans = (spans + segment_starts(sentence_sizes)[:, None]).T
        tables, rows = [], []
        for name, embedding in enumerate((self.head_distances, self.tail_distances)):
            tables.append(embedding(windows).flatten(1) @ filters[name].permute(2, 1, 0).flatten(0, 1))
            to_first = places - spans[2 * name].index_select(0, sentence)
            to_last = places - (spans[2 * name + 1] - 1).index_select(0, sentence)
            distance = to_first.clamp(-reach, 0) + to_last.clamp(0, reach)
            row = (distance + reach).where(distance != 0, len(outside) + (to_first == 0) + 2 * (to_last == 0))
            rows.append(row + name * len(windows))
        return torch.cat(tables), rows


class _PiecewiseMaximum(torch.autograd.Function):
    """Sum each token's five `rows` of a table, and take the maximum over each piece, `(n_pieces, n_filters)`.

    The table holds `words @ filters`, three rows a word, and then `distances`.
    """

    @staticmethod
    def forward(
        context: Any, words: Tensor, filters: Tensor, distances: Tensor, rows: Tensor, sizes: Tensor, trains: bool
    ) -> Tensor:
        n_word_rows, n_filters = WINDOW * len(words), distances.shape[1]
        table = words.new_empty(n_word_rows + len(distances), n_filters)
        projections = table[:n_word_rows].view(len(words), -1)
        for some, out in zip(words.split(WORDS_PER_PASS), projections.split(WORDS_PER_PASS), strict=True):
            torch.mm(some, filters, out=out)
        table[n_word_rows:] = distances

        highest = table.new_zeros(len(sizes), n_filters)
        winners = torch.zeros_like(highest, dtype=torch.long) if trains else None
        piece_of_token = segment_index(sizes)
        passes = segment_starts(sizes) // TOKENS_PER_PASS
        first_piece = first_token = 0
        for pass_sizes in sizes.split(passes.unique_consecutive(return_counts=True)[1].tolist()):
            pieces = slice(first_piece, first_piece := first_piece + len(pass_sizes))
            tokens = slice(first_token, first_token := first_token + int(pass_sizes.sum()))
            outputs = functional.embedding_bag(rows[tokens], table, mode="sum")
            piece = piece_of_token[tokens] - pieces.start
            spread = piece[:, None].expand_as(outputs)
            highest[pieces].scatter_reduce_(0, spread, outputs, "amax", include_self=False)
            if winners is not None:
                # torch's arg-max kernels are not vectorised, so take the maximum of the winners' places instead.
                places = torch.arange(len(outputs), dtype=torch.float32)
                marks = outputs.eq_(highest[pieces].index_select(0, piece)).float().mul_(places[:, None])
                winners[pieces] = marks.new_zeros(len(pass_sizes), n_filters).scatter_reduce_(0, spread, marks, "amax")
                winners[pieces] += tokens.start
        if winners is not None:
            context.save_for_backward(words, filters, rows, winners.clamp_(max=len(rows) - 1))
            context.table_shape = table.shape
        return highest

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        # The caller zeroes the output of empty pieces, so no gradient reaches their arbitrary winners.
        words, filters, rows, winners = context.saved_tensors
        table, columns = gradient.new_zeros(context.table_shape), torch.arange(gradient.shape[1])
        for slot in (rows.T * len(columns)).contiguous():
            cells = slot.index_select(0, winners.flatten()).view_as(winners).add_(columns)
            table.view(-1).scatter_add_(0, cells.flatten(), gradient.flatten())  # Quickest in one dimension.
        projections, distances = table[: WINDOW * len(words)].view(len(words), -1), table[WINDOW * len(words) :]
        for_words = projections @ filters.T if context.needs_input_grad[0] else None
        return for_words, words.T @ projections, distances, None, None, None
