"""One partition of a corpus, split into sentences, words and tokens, and read once by the encoder."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import polars as pl
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from hf_bootnre.corpus.sentences import split_sentences
from hf_bootnre.corpus.words import split_words
from hf_bootnre.messages import progress
from hf_bootnre.models.segments import segment_index, segment_ranges, segment_starts, segment_sum
from hf_bootnre.models.text_features import Tokens, token_states, tokenize
from hf_bootnre.output import cache_folder, staged_file

SENTENCES_PER_CHUNK = 1024
CACHE_BYTES = 2 * 2**30


@dataclass(frozen=True)
class Text:
    """
    documents: `document, text`.
    sentences: `doc` (a row of `documents`), `start, end` (characters of that document) and `text`.
    words: As `split_words` gives them, and later `describe_words`.
    """

    documents: pl.DataFrame
    sentences: pl.DataFrame
    words: pl.DataFrame


@dataclass(frozen=True)
class States:
    """
    ids, tokens: `(n_tokens,)` and `(n_tokens, width)` in half precision, sentence after sentence.
    words, sentences: `(n_words, 2)` and `(n_sentences, 2)`, the start and end of each among the tokens.
    """

    ids: Tensor
    tokens: Tensor
    words: Tensor
    sentences: Tensor


def tensor(values: pl.Series | pl.DataFrame) -> Tensor:
    """A column or a table of numbers as a tensor."""
    return torch.from_numpy(values.to_numpy(writable=True)).contiguous()


def split_text(documents: pl.DataFrame) -> Text:
    """Split a partition of documents."""
    sentences, texts = split_sentences(documents), documents["text"].to_list()
    sentences = sentences.with_columns(
        text=pl.Series([texts[doc][start:end] for doc, start, end in sentences.iter_rows()], dtype=pl.String)
    )
    return Text(documents, sentences, split_words(sentences["text"]))


@torch.no_grad()
def encode_text(text: Text, tokenizer: Any, encoder: Any, *, keep: bool = False) -> States:
    """Run the encoder over every sentence. With `keep`, a transformer's states are cached for the next build."""
    tokens = tokenize_by_runs(tokenizer, text.sentences["text"])
    words = torch.stack(tokens.locate(*(tensor(text.words[name]) for name in ("sentence", "start", "end"))), 1)
    ends = tokens.sizes.cumsum(0)
    sentences = torch.stack([ends - tokens.sizes, ends], 1)
    if isinstance(encoder, torch.nn.Embedding):
        return States(tokens.ids, encoder.weight.half().cpu().index_select(0, tokens.ids), words, sentences)
    weights = digest(*encoder.state_dict().values(), encoder.config.num_attention_heads) if keep else ""

    def chunks() -> Iterator[Tensor]:
        device, all_sizes = next(encoder.parameters()).device, tokens.sizes.split(SENTENCES_PER_CHUNK)
        pairs = zip(tokens.ids.split([int(sizes.sum()) for sizes in all_sizes]), all_sizes, strict=True)
        for ids, sizes in progress(pairs, "Reading sentences", len(all_sizes)):
            name = digest(weights, ids, sizes) if keep else None
            if name is None or (states := _recall(name)) is None:
                states = token_states(encoder, ids.to(device), sizes.to(device)).half().cpu()
                if name:
                    _remember(name, states)
            yield states

    return States(tokens.ids, torch.cat(list(chunks())), words, sentences)


def tokenize_by_runs(tokenizer: Any, sentences: pl.Series) -> Tokens:
    """The same as `tokenize`, and quicker: no token spans a space, so each distinct run of text is tokenised once."""
    runs = sentences.str.extract_all(r"\s*\S+").to_frame("run").with_columns(sentence=pl.int_range(pl.len()))
    length = pl.col("run").str.len_chars().cast(pl.Int64)
    runs = runs.explode("run").drop_nulls().with_columns(offset=(length.cum_sum() - length))
    runs = runs.with_columns(pl.col("offset") - pl.col("offset").first().over("sentence"))
    distinct = runs["run"].unique()
    known = tokenize(tokenizer, distinct.to_list(), special=False)
    number = tensor(
        runs["run"].replace_strict(distinct, pl.int_range(len(distinct), eager=True), return_dtype=pl.Int64)
    )
    sizes = known.sizes[number]
    rows, run = segment_ranges(segment_starts(known.sizes)[number], sizes), segment_index(sizes)
    inner = segment_sum(sizes, tensor(runs["sentence"]), len(sentences))

    frame = tokenize(tokenizer, [""]).ids  # The special tokens, of which the first opens a text and the rest close it.
    sizes = inner + len(frame)
    places = segment_ranges(segment_starts(sizes) + min(len(frame), 1), inner)
    ids, offsets = torch.full((int(sizes.sum()),), -1), torch.zeros(int(sizes.sum()), 2, dtype=torch.long)
    ids[places], offsets[places] = known.ids[rows], known.offsets[rows] + tensor(runs["offset"])[run, None]
    ids[ids < 0] = frame.repeat(len(sentences))
    return Tokens(ids, sizes, offsets)


def digest(*parts: object) -> str:
    """A name for these tensors and plain values."""
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(part.cpu().contiguous().numpy().data if isinstance(part, Tensor) else repr(part).encode())
    return hashed.hexdigest()[:32]


def _recall(name: str) -> Tensor | None:
    with suppress(OSError, SafetensorError):
        path = cache_folder("states") / name
        states = load_file(path)["states"]
        path.touch()
        return states
    return None


def _remember(name: str, states: Tensor) -> None:
    """Keep `states`, and drop the files used longest ago. The cache only saves time, so its failures stop nothing."""
    with suppress(OSError, SafetensorError):
        folder = cache_folder("states")
        with staged_file(folder / name) as path:
            save_file({"states": states}, path)
        total = 0
        for path in sorted(folder.iterdir(), key=lambda path: -path.stat().st_mtime):
            if (total := total + path.stat().st_size) > CACHE_BYTES:
                path.unlink()
