"""A sentence encoder that averages a transformer's token states around the two names."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .configuration_bagre import BagREConfig
from .segments import segment_starts, span_means
from .text_features import new_transformer, token_states

DEFAULT_PIECES = ("head", "tail", "between", "passage")
NEIGHBOURS = 3  # How many tokens count as just before or just after a name.


def pool_spans(states: Tensor, bounds: Tensor, spans: Tensor, pieces: Sequence[str]) -> Tensor:
    """Average `states` over the named pieces of each passage, into `(n_sentences, len(pieces) * width)`.

    states: `(n_tokens, width)`.
    bounds: `(n_sentences, 2)`, each passage's start and end among `states`. Passages may overlap.
    spans: `(n_sentences, 4)`, the head's start and end and the tail's, among `states` too.
    """
    start, end = bounds.unbind(1)
    head_start, head_end, tail_start, tail_end = spans.unbind(1)
    ranges = {
        "head": (head_start, head_end),
        "tail": (tail_start, tail_end),
        "between": (head_end.minimum(tail_end), head_start.maximum(tail_start)),
        "passage": (start, end),
        "before_head": ((head_start - NEIGHBOURS).maximum(start), head_start),
        "after_head": (head_end, (head_end + NEIGHBOURS).minimum(end)),
        "before_tail": ((tail_start - NEIGHBOURS).maximum(start), tail_start),
        "after_tail": (tail_end, (tail_end + NEIGHBOURS).minimum(end)),
    }
    starts, ends = (torch.stack([ranges[piece][side] for piece in pieces], 1).flatten() for side in (0, 1))
    return span_means(states, starts, ends).view(len(spans), len(pieces) * states.shape[1])


class TransformerEncoder(nn.Module):
    """Turns each sentence into one row of `width`."""

    def __init__(self, config: BagREConfig):
        super().__init__()
        self.transformer = new_transformer(config.encoder_config)
        self.pieces = config.pooled_pieces or DEFAULT_PIECES
        self.width = len(self.pieces) * self.transformer.config.hidden_size

    def freeze(self, trained_layers: int) -> None:
        """Fix all weights but those of the top `trained_layers` layers."""
        self.transformer.requires_grad_(False)
        stacks = (module for module in self.transformer.modules() if isinstance(module, nn.ModuleList))
        if trained_layers:
            next(stacks)[-trained_layers:].requires_grad_(True)

    def forward(self, input_ids: Tensor, sentence_sizes: Tensor, spans: Tensor) -> Tensor:
        """Encode packed sentences, as `BagREForRelationClassification.forward` describes them."""
        if self.transformer.training:
            self.transformer.eval()  # Its own dropout is slow on a CPU, and would disturb the layers that are fixed.
        states = token_states(self.transformer, input_ids, sentence_sizes)
        starts = segment_starts(sentence_sizes)
        bounds = torch.stack([starts, starts + sentence_sizes], 1)
        return pool_spans(states, bounds, spans + starts[:, None], self.pieces)
