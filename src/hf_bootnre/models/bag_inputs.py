"""From sentences with two names to the packed tensors that the bag model reads."""

import sys
from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np
import torch
from tokenizers import Tokenizer, models
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from .configuration_bagre import BagREConfig
from .name_spans import PairSpans, as_offset, check_span, find_pair
from .segments import segment_ranges

type Sentence = tuple[str, int, int, int, int]  # A text, and the characters of its head and its tail.

OFFSETS = ("head_start", "head_end", "tail_start", "tail_end")
MARKERS = ("@", "@", "#", "#")  # Before and after the head, before and after the tail.
ID_BYTES = 4
MAX_WORDS = 500_000  # Bounds the memory of a packer that lives long.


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


class SentencePacker:
    """Tokenises sentences for one model. It remembers each distinct word's tokens, which is far quicker."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, config: BagREConfig):
        backend = tokenizer.backend_tokenizer
        backend.no_truncation()
        backend.no_padding()
        self.words = _WordTokens(backend)
        self.markers = [self.words[marker] if config.entity_markers else b"" for marker in MARKERS]
        self.opening, self.closing = (
            _special_tokens(backend) if config.sentence_encoder == "transformer" else (b"", b"")
        )
        self.max_length, self.context = config.max_length - len(self.opening + self.closing) // ID_BYTES, config.context
        # A sentence of up to this length, as most are, needs no window.
        self.uncut_bytes = 0 if self.opening or self.closing else min(self.max_length, self.context) * ID_BYTES

    def __call__(self, sentences: Iterable[Sentence]) -> PackedSentences:
        """Pack sentences. A long one is cut to a window around both names; if none holds both, it gets the size 0."""
        ids, numbers = bytearray(), array("q")
        for sentence in sentences:
            tokens, spans = self._cut(*self._tokenize(*sentence))
            numbers.extend((len(ids) // ID_BYTES, len(tokens) // ID_BYTES, *spans))
            ids += tokens
        table = np.frombuffer(numbers, np.int64).reshape(-1, 6)
        columns = np.frombuffer(ids, np.int32), table[:, 0].copy(), table[:, 1].copy(), table[:, 2:].copy()
        return PackedSentences(*map(torch.from_numpy, columns))

    def _tokenize(self, text: str, a: int, b: int, c: int, d: int) -> tuple[bytes, list[int]]:
        """Tokenising the parts between the four offsets one by one shows where the names' tokens are."""
        text, word = text.replace("_", " "), self.words.__getitem__
        tokens, spans, done = b"", [0] * 4, 0
        for offset, opens, edge in sorted([(a, True, 0), (b, False, 1), (c, True, 2), (d, False, 3)]):
            tokens += b"".join(map(word, text[done:offset].split()))
            marked = tokens + self.markers[edge]
            spans[edge] = len(tokens if opens else marked) // ID_BYTES
            tokens, done = marked, offset
        return tokens + b"".join(map(word, text[done:].split())), spans

    def _cut(self, tokens: bytes, spans: list[int]) -> tuple[bytes, list[int]]:
        if 0 < len(tokens) <= self.uncut_bytes:
            return tokens, spans
        first, last = min(spans), max(spans)
        room = self.max_length - (last - first)
        if room < 0 or not tokens:
            return b"", spans
        after = min(len(tokens) // ID_BYTES - last, self.context)
        before = min(first, self.context, max(room // 2, room - after))
        start, end = first - before, last + min(after, room - before)
        shift = len(self.opening) // ID_BYTES - start
        return self.opening + tokens[start * ID_BYTES : end * ID_BYTES] + self.closing, [at + shift for at in spans]


def pack_bags(
    tokenizer: PreTrainedTokenizerBase, config: BagREConfig, bags: Sequence[Mapping[str, Any]]
) -> dict[str, Tensor]:
    """The model's arguments for bags in the pipeline's format, all of whose sentences must be readable."""
    located = [(bag, *locate(bag["head"], bag["tail"], sentence)) for bag in bags for sentence in bag["sentences"]]
    if absent := next(((bag, text) for bag, text, spans in located if spans is None), None):
        raise ValueError(f"{absent[1]!r} does not hold both {absent[0]['head']!r} and {absent[0]['tail']!r}.")
    packed = SentencePacker(tokenizer, config)((text, *spans) for _, text, spans in located if spans)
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
    if all(offset in (None, "") or offset != offset for offset in offsets):  # pandas has NaN for an empty cell.
        return locate(head, tail, sentence["text"])
    try:
        head_start, head_end, tail_start, tail_end = map(as_offset, offsets)
    except ValueError:
        names = ", ".join(OFFSETS)
        raise ValueError(f"The offsets are {offsets}. Give {names} as whole numbers, or none of them.") from None
    check_span(sentence["text"], head, head_start, head_end)
    check_span(sentence["text"], tail, tail_start, tail_end)
    return sentence["text"], (head_start, head_end, tail_start, tail_end)


class _WordTokens(dict[str, bytes]):
    """Each word's token ids, as the bytes of int32s, which join quickly. A word is tokenised when it is first met."""

    __slots__ = ("backend", "model")

    def __init__(self, backend: Tokenizer):
        self.backend = backend
        # With these two kinds of model, a plain word can skip the tokenizer's other steps, which cost ten times more.
        self.model = backend.model if isinstance(backend.model, models.WordLevel | models.WordPiece) else None

    def __missing__(self, word: str) -> bytes:
        if self.model is None or not (word.isascii() and word.isalpha() and word.islower()):
            # The space tells tokenizers such as RoBERTa's that a word starts here.
            tokens = _as_bytes(self.backend.encode(normalize("NFC", f" {word}"), add_special_tokens=False).ids)
        elif (token := self.model.token_to_id(word)) is not None:
            tokens = token.to_bytes(ID_BYTES, sys.byteorder)
        else:
            tokens = _as_bytes([piece.id for piece in self.model.tokenize(word)])
        if len(self) >= MAX_WORDS:
            self.clear()
        self[word] = tokens
        return tokens


def _as_bytes(ids: list[int]) -> bytes:
    return array("i", ids).tobytes()


def _special_tokens(backend: Tokenizer) -> tuple[bytes, bytes]:
    """The ids that the tokenizer puts before and after a text."""
    encoding = backend.encode("a")
    words = [place for place, word in enumerate(encoding.word_ids) if word is not None]
    return _as_bytes(encoding.ids[: words[0]]), _as_bytes(encoding.ids[words[-1] + 1 :])
