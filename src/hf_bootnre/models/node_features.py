"""The first vectors of a graph's nodes, from frozen pretrained features of their text."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedTokenizerBase

from .configuration_bootstrapnet import BootstrapNetConfig
from .segments import segment_starts, span_means
from .text_features import new_transformer, token_states, tokenize

PIECES = ("name", "first", "last", "before", "after")  # All but the first are one token.
ROWS_PER_PASS = 1024


class NodeFeatures(nn.Module):
    """Reads text into raw rows, made of blocks of `widths`, and projects those to `hidden_size`."""

    def __init__(self, config: BootstrapNetConfig):
        super().__init__()
        self.pieces = config.context_pieces or []
        first, second = config.encoder_config, config.context_encoder_config
        self.encoder = new_transformer(first) if first else nn.Embedding(config.vocab_size, config.word_size)
        self.context_encoder = new_transformer(second) if second else None
        self.widths = [_width(self.encoder)] * config.reads_name
        self.widths += [_width(self.context_encoder or self.encoder)] * len(self.pieces)
        self.projection = nn.Linear(sum(self.widths) + config.entity_numbers, config.hidden_size)
        # Numbers that are not given are taken to be the usual ones.
        self.usual_numbers = nn.Buffer(torch.zeros(config.entity_numbers))

    def read_alone(self, tokenizer: PreTrainedTokenizerBase, texts: Sequence[str]) -> Tensor:
        """The mean state of each text's tokens, `(n_texts, width)`."""
        return _read(self.encoder, tokenizer, texts, [("", "")] * len(texts), ["name"])

    def read_in_context(
        self, tokenizer: PreTrainedTokenizerBase, names: Sequence[str], contexts: Sequence[tuple[str, str]]
    ) -> Tensor:
        """The states of each name between the two texts of its context, `(n_names, n_pieces * width)`."""
        return _read(self.context_encoder or self.encoder, tokenizer, names, contexts, self.pieces)

    def forward(self, raw: Tensor) -> Tensor:
        """Project raw rows to `(n_rows, hidden_size)`, each with a mean square of 1."""
        if raw.shape[1] < self.projection.in_features:
            raw = torch.cat([raw, self.usual_numbers.to(raw).expand(len(raw), -1)], 1)
        sizes, weight = [*self.widths, len(self.usual_numbers)], self.projection.weight
        # Unless the projection is aligned with a graph, each block reaches only a few of its outputs.
        blocks = [(block, _filled_rows(block)) for block in weight.split(sizes, 1)]
        parts = []
        for rows in raw.split(ROWS_PER_PASS):
            part = self.projection.bias.repeat(len(rows), 1)
            for inputs, (block, outputs) in zip(rows.to(weight).split(sizes, 1), blocks, strict=True):
                part[:, outputs] += functional.linear(inputs, block[outputs])
            parts.append(functional.rms_norm(part, part.shape[1:], eps=1e-8))
        return torch.cat(parts)


def pool_names(
    states: Tensor,
    bounds: Sequence[Tensor],
    spans: Sequence[Tensor],
    pieces: Sequence[str],
    counts: Tensor | None = None,
) -> Tensor:
    """Average `states`, `(n_tokens, width)`, over the pieces of each name, into `(n_names, n_pieces * width)`.

    bounds, spans: the starts and ends among `states` of each name's sentence and of the name itself.
    counts: `(n_names,)`, if each name has several consecutive occurrences to average.
    """
    (start, end), (first, stop) = bounds, spans
    ranges = {
        "name": (first, stop),
        "first": (first, stop.minimum(first + 1)),
        "last": (first.maximum(stop - 1), stop),
        "before": (start.maximum(first - 1), first),
        "after": (stop, end.minimum(stop + 1)),
    }
    return torch.cat([span_means(states, *ranges[piece], counts) for piece in pieces], 1)


def _read(
    encoder: nn.Module,
    tokenizer: PreTrainedTokenizerBase,
    names: Sequence[str],
    contexts: Sequence[tuple[str, str]],
    pieces: Sequence[str],
) -> Tensor:
    tokens = tokenize(tokenizer, [left + name + right for name, (left, right) in zip(names, contexts, strict=True)])
    starts = torch.tensor([len(left) for left, _ in contexts], dtype=torch.long)
    ends = starts + torch.tensor([len(name) for name in names], dtype=torch.long)
    device = next(encoder.parameters()).device
    first, stop = (side.to(device) for side in tokens.locate(torch.arange(len(names)), starts, ends))
    sizes = tokens.sizes.to(device)
    states = token_states(encoder, tokens.ids.to(device), sizes)
    return pool_names(states, (segment_starts(sizes), sizes.cumsum(0)), (first, stop), pieces)


def _filled_rows(matrix: Tensor) -> slice:
    filled = matrix.any(1).nonzero()[:, 0].tolist()
    return slice(filled[0], filled[-1] + 1) if filled else slice(0)


def _width(encoder: Any) -> int:
    return encoder.embedding_dim if isinstance(encoder, nn.Embedding) else encoder.config.hidden_size
