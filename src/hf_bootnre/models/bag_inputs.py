"""From sentences with two names to the packed tensors that the bag model reads."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched, count
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer, models
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from .configuration_bagre import BagREConfig
from .name_spans import PairSpans, check_span, find_pair
from .segments import segment_ranges, segment_starts

OFFSETS = ("head_start", "head_end", "tail_start", "tail_end")
MARKERS = ("@", "@", "#", "#")  # Before and after the head, before and after the tail.
SENTENCES_PER_PASS = 20_000


@dataclass(frozen=True)
class PackedSentences:
    """Sentences as tokens, without padding.

    ids: `(n_tokens,)`, int32.
    starts, sizes: `(n_sentences,)`. A sentence that cannot be read has the size 0.
    spans: `(n_sentences, 4)`, the head's start and end and the tail's, in tokens of their own sentence.
    """

    ids: Tensor
    starts: Tensor
    sizes: Tensor
    spans: Tensor

    def select(self, sentences: Tensor) -> dict[str, Tensor]:
        """The encoder's arguments for the sentences with these indices."""
        sizes = self.sizes[sentences]
        ids = self.ids.index_select(0, segment_ranges(self.starts[sentences], sizes))
        return {"input_ids": ids.long(), "sentence_sizes": sizes, "spans": self.spans[sentences]}


def pack_sentences(
    tokenizer: PreTrainedTokenizerBase, config: BagREConfig, sentences: Iterable[tuple[str, int, int, int, int]]
) -> PackedSentences:
    """Tokenise at least one sentence, each given as its text and the characters of its head and its tail.

    A long sentence is cut to a window around both names. If no window holds both, it gets the size 0.
    """
    parts = [_pack(tokenizer, config, some) for some in batched(sentences, SENTENCES_PER_PASS, strict=False)]
    ids, sizes, spans = (torch.cat(column) for column in zip(*parts, strict=True))
    return PackedSentences(ids, segment_starts(sizes), sizes, spans)


def pack_bags(
    tokenizer: PreTrainedTokenizerBase, config: BagREConfig, bags: Sequence[Mapping[str, Any]]
) -> dict[str, Tensor]:
    """The model's arguments for bags in the pipeline's format, all of whose sentences must be readable."""
    located = [(bag, *locate(bag["head"], bag["tail"], sentence)) for bag in bags for sentence in bag["sentences"]]
    if absent := next(((bag, text) for bag, text, spans in located if spans is None), None):
        raise ValueError(f"{absent[1]!r} does not hold both {absent[0]['head']!r} and {absent[0]['tail']!r}.")
    packed = pack_sentences(tokenizer, config, ((text, *spans) for _, text, spans in located if spans))
    if not packed.sizes.all():
        raise ValueError(f"In one sentence, no window of {config.max_length} tokens holds both names. Leave it out.")
    bag_sizes = torch.tensor([len(bag["sentences"]) for bag in bags])
    return packed.select(torch.arange(len(located))) | {"bag_sizes": bag_sizes}


def locate(head: str, tail: str, sentence: str | Mapping[str, Any]) -> tuple[str, PairSpans | None]:
    """The text of a sentence and the characters of both names in it, or `None` for those if a name is absent.

    A sentence is a string, or has the keys `text`, `head_start`, `head_end`, `tail_start` and `tail_end`.
    """
    if isinstance(sentence, str):
        return sentence, find_pair(sentence, head, tail)
    if not isinstance(sentence, Mapping) or not isinstance(sentence.get("text"), str):
        raise ValueError(f"A sentence is a string, or a dict with text, {', '.join(OFFSETS)}; not {sentence!r:.80}.")
    offsets = [sentence.get(key) for key in OFFSETS]
    if all(offset in (None, "") for offset in offsets):
        return locate(head, tail, sentence["text"])
    if not all(str(offset).isdecimal() for offset in offsets):
        raise ValueError(f"The offsets are {offsets}. Give {', '.join(OFFSETS)} as whole numbers, or none of them.")
    head_start, head_end, tail_start, tail_end = (int(str(offset)) for offset in offsets)
    check_span(sentence["text"], head, head_start, head_end)
    check_span(sentence["text"], tail, tail_start, tail_end)
    return sentence["text"], (head_start, head_end, tail_start, tail_end)


def _pack(
    tokenizer: PreTrainedTokenizerBase, config: BagREConfig, sentences: Sequence[tuple[str, int, int, int, int]]
) -> tuple[Tensor, Tensor, Tensor]:
    # Cutting each text at its four offsets gives five parts, whose lengths in tokens locate the names.
    cuts, order = torch.tensor([sentence[1:] for sentence in sentences]).mul(2).add(torch.tensor([1, 0, 1, 0])).sort()
    parts: list[str] = []
    for sentence, (a, b, c, d) in zip(sentences, (cuts // 2).tolist(), strict=True):
        text = sentence[0].replace("_", " ")
        parts += text[:a], text[a:b], text[b:c], text[c:d], text[d:]
    if config.entity_markers:
        for index, edge in enumerate(order.flatten().tolist()):
            before = index + index // 4
            if edge % 2:
                parts[before] = f"{parts[before]} {MARKERS[edge]}"
            else:
                parts[before + 1] = f"{MARKERS[edge]} {parts[before + 1]}"
    ids, part_sizes = _tokenize(tokenizer, parts)
    ends = part_sizes.view(-1, 5).cumsum(1)
    sizes, spans = ends[:, 4], torch.empty_like(order).scatter_(1, order, ends[:, :4])

    opening, closing = _special_tokens(tokenizer) if config.sentence_encoder == "transformer" else ([], [])
    first, last = ends[:, 0], ends[:, 3]
    room = config.max_length - len(opening) - len(closing) - (last - first)
    before, after = first.clamp(max=config.context), (sizes - last).clamp(max=config.context)
    before = before.minimum((room // 2).maximum(room - after))
    start, kept = first - before, before + last - first + after.minimum(room - before)

    readable = (room >= 0) & (kept > 0)
    source = torch.cat([torch.tensor(opening + closing, dtype=ids.dtype), ids])
    each = torch.ones_like(sizes)
    starts = torch.stack([0 * each, segment_starts(sizes) + start + len(opening + closing), len(opening) * each], 1)
    lengths = torch.stack([len(opening) * each, kept, len(closing) * each], 1) * readable[:, None]
    ids = source.index_select(0, segment_ranges(starts.flatten(), lengths.flatten()))
    return ids, lengths.sum(1), spans - start[:, None] + len(opening)


def _tokenize(tokenizer: PreTrainedTokenizerBase, texts: list[str]) -> tuple[Tensor, Tensor]:
    """Packed token ids, and how many each text has. Each distinct word is tokenised once, which is far quicker."""
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    numbered: list[int] = []
    number, word_ends = numbers.__getitem__, []
    for text in texts:
        numbered += map(number, text.split())
        word_ends.append(len(numbered))
    words = torch.from_numpy(np.fromiter(numbered, np.int64, len(numbered)))

    ids, word_starts, word_sizes = _tokenize_words(tokenizer.backend_tokenizer, list(numbers))
    sizes = word_sizes.index_select(0, words)
    token_ends = torch.cat([sizes.new_zeros(1), sizes.cumsum(0)])[torch.from_numpy(np.array([0, *word_ends]))]
    return ids.index_select(0, segment_ranges(word_starts.index_select(0, words), sizes)), token_ends.diff()


def _tokenize_words(backend: Tokenizer, words: list[str]) -> tuple[Tensor, Tensor, Tensor]:
    """Token ids, and where each word's tokens start among them and how many they are."""
    # These two kinds of tokenizer leave a plain word whole if they have it, and a look-up is ten times as quick.
    is_direct = isinstance(backend.model, models.WordLevel | models.WordPiece)
    plain = (is_direct and word.isascii() and word.isalpha() and word.islower() for word in words)
    known = [backend.token_to_id(word) if is_plain else None for word, is_plain in zip(words, plain, strict=True)]
    others = [index for index, token in enumerate(known) if token is None]

    backend.no_truncation()
    backend.no_padding()
    # The space tells tokenizers such as RoBERTa's that a word starts here.
    encoding = backend.encode([f" {words[index]}" for index in others], is_pretokenized=True, add_special_tokens=False)
    counts = np.bincount(np.array(encoding.word_ids, np.int64), minlength=len(others))
    starts, sizes = np.arange(len(words)), np.ones(len(words), np.int64)
    starts[others], sizes[others] = len(words) + counts.cumsum() - counts, counts
    ids = np.array([token or 0 for token in known] + encoding.ids, np.int32)
    return torch.from_numpy(ids), torch.from_numpy(starts), torch.from_numpy(sizes)


def _special_tokens(tokenizer: PreTrainedTokenizerBase) -> tuple[list[int], list[int]]:
    """The ids that the tokenizer puts before and after a text."""
    encoding = tokenizer.backend_tokenizer.encode("a")
    words = [place for place, word in enumerate(encoding.word_ids) if word is not None]
    return encoding.ids[: words[0]], encoding.ids[words[-1] + 1 :]
