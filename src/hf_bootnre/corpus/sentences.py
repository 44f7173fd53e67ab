"""Splitting documents into sentences."""

import re
from collections.abc import Iterator

import sentencex
lazy import polars as pl

MAX_SENTENCE_CHARACTERS = 1_000

# sentencex never splits between two quote marks or brackets, so one stray mark would glue many sentences together.
_QUOTES = re.compile(r"""["“”„«»‹›‘’'`「」『』]""")
_BRACKETS = re.compile(r"[()\[\]（）《》]")
_SUSPICIOUS_CHARACTERS = 400
_CLOSING = re.compile(r"""[.!?。！？]["“”«»‹›‘’'」』)\]）》]*(?=\s)|[。！？][”’」』）》]*""")
_CUTS = [re.compile(rf"(?s).*{cut}") for cut in (r"(?:[.!?]\s|[。！？])", r"(?:[;:]\s|；)", r"(?:,\s|[，、])", r"\s")]


def split_sentences(documents: pl.DataFrame) -> pl.DataFrame:
    """The sentences of a partition, in order: doc (its row in the partition), start and end, all Int64.

    Each is stripped, lies within one paragraph, and is at most 1,000 characters long. Only whitespace is left out.
    """
    rows = [(doc, start, end) for doc, text in enumerate(documents["text"]) for start, end in sentence_spans(text)]
    return pl.DataFrame(rows, dict.fromkeys(("doc", "start", "end"), pl.Int64), orient="row")


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """The (start, end) of each sentence of one text."""
    for paragraph in re.finditer(r"[^\n]+", text):
        # Blocks keep the splitter's time linear, however long the paragraph.
        for block in cut(text, *paragraph.span(), 10 * MAX_SENTENCE_CHARACTERS):
            for span in _split(text, *block, _QUOTES):
                for piece in _split(text, *span, _QUOTES, _BRACKETS) if span[1] - span[0] > 400 else [span]:
                    yield from cut(text, *piece, MAX_SENTENCE_CHARACTERS)


def cut(text: str, start: int, end: int, limit: int) -> Iterator[tuple[int, int]]:
    """Cut a span into stripped spans of at most `limit` characters, at the strongest punctuation near each limit."""
    while start < end:
        stop = end
        if end - start > limit:
            matches = (pattern.match(text, start + limit // 2, start + limit) for pattern in _CUTS)
            stop = next((match.end() for match in matches if match), start + limit)
        if piece := text[start:stop].lstrip():
            yield stop - len(piece), stop - len(piece) + len(piece.rstrip())
        start = stop


def _split(text: str, start: int, end: int, *hidden: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    visible = text[start:end]
    for marks in hidden:
        visible = marks.sub(" ", visible)
    offset = start
    for sentence in sentencex.get_sentence_boundaries("en", visible)[:-1]:
        stop = offset + sentence["start_index"] + len(sentence["text"].rstrip())
        if closing := _CLOSING.match(text, max(stop - 1, 0), end):
            stop = closing.end()
        if stop > start:
            yield start, stop
            start = stop
    yield start, end
