"""From text to packed tokens, and from packed tokens to a transformer's states."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModel, PreTrainedModel, PreTrainedTokenizerBase

from .segments import segment_index, segment_ranges, segment_starts

TOKENS_PER_PASS = {"cpu": 1024}  # Small passes stay in the processor's cache; other devices take 16 times as many.


@dataclass(frozen=True)
class Tokens:
    """Texts as tokens, packed text after text without padding.

    ids: `(n_tokens,)`, with the tokenizer's special tokens.
    sizes: `(n_texts,)`, summing to `n_tokens`.
    offsets: `(n_tokens, 2)`, each token's characters in its own text; special tokens have `(0, 0)`.
    """

    ids: Tensor
    sizes: Tensor
    offsets: Tensor

    def locate(self, texts: Tensor, starts: Tensor, ends: Tensor) -> tuple[Tensor, Tensor]:
        """Turn character spans into the spans of packed tokens that overlap them. All are `(n_spans,)`."""
        real = (self.offsets[:, 1] > 0).nonzero()[:, 0]
        # With the text's number in the high bits, one sorted search serves all texts.
        first, last = ((segment_index(self.sizes)[real] << 32) + self.offsets[real, side] for side in (0, 1))
        begin = torch.searchsorted(last, (texts << 32) + starts, right=True)
        stop = torch.searchsorted(first, (texts << 32) + ends)
        real = torch.cat([real, real.new_zeros(1)])
        found = stop > begin
        text_start = segment_starts(self.sizes)[texts]
        return real[begin].where(found, text_start), (real[stop - 1] + 1).where(found, text_start)


def tokenize(tokenizer: PreTrainedTokenizerBase, texts: Sequence[str], *, special: bool = True) -> Tokens:
    """Tokenise whole texts, with or without the tokenizer's `special` tokens. Nothing is cut off."""
    backend = tokenizer.backend_tokenizer
    backend.no_truncation()
    backend.no_padding()
    encodings = backend.encode_batch(texts, add_special_tokens=special)
    ids = np.fromiter(chain.from_iterable(each.ids for each in encodings), np.int64)
    offsets = np.fromiter(chain.from_iterable(chain.from_iterable(each.offsets for each in encodings)), np.int64)
    sizes = torch.tensor([len(each) for each in encodings], dtype=torch.long)
    return Tokens(torch.from_numpy(ids), sizes, torch.from_numpy(offsets).view(-1, 2))


def new_transformer(config: Any) -> PreTrainedModel:
    """An encoder of the shape that `config` describes, without a pooler and without trained weights."""
    transformer = AutoModel.from_config(config, trust_remote_code=False)
    if hasattr(transformer, "pooler"):
        transformer.pooler = None
    return transformer


def token_states(encoder: Any, input_ids: Tensor, sizes: Tensor) -> Tensor:
    """Run a transformer over packed texts, and return its last states, `(n_tokens, width)`, packed alike.

    Texts of like length share a pass, so there is almost no padding. A text that is longer than the
    encoder's reach is read in consecutive pieces. A table of static vectors may stand in for the transformer.
    """
    if isinstance(encoder, torch.nn.Embedding):
        return encoder(input_ids)
    reach = min(getattr(encoder.config, "max_position_embeddings", 512), 512) - 2  # RoBERTa keeps two places back.
    n_pieces = (sizes + reach - 1) // reach
    text, skipped = segment_index(n_pieces), segment_ranges(torch.zeros_like(sizes), n_pieces) * reach
    starts, sizes = segment_starts(sizes)[text] + skipped, (sizes[text] - skipped).clamp(max=reach)

    budget = TOKENS_PER_PASS.get(input_ids.device.type, 16384)
    order = sizes.argsort(descending=True, stable=True)
    states = torch.empty(len(input_ids), encoder.config.hidden_size, device=input_ids.device, dtype=encoder.dtype)
    while len(order):
        longest = int(sizes[order[0]])
        n_texts = budget // longest
        if input_ids.is_cpu:  # There, another pass costs less than padding does.
            n_texts = int((sizes[order[:n_texts]] >= 0.8 * longest).sum())
        batch, order = order[:n_texts], order[n_texts:]
        mask = torch.arange(longest, device=sizes.device) < sizes[batch, None]
        places = segment_ranges(starts[batch], sizes[batch])
        padded = input_ids.new_full(mask.shape, encoder.config.pad_token_id or 0).masked_scatter(
            mask, input_ids[places]
        )
        states[places] = encoder(input_ids=padded, attention_mask=mask).last_hidden_state[mask].to(states.dtype)
    return states
