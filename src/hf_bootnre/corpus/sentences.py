"""Splitting documents into sentences."""

import re
from collections.abc import Iterator

import sentencex
lazy import polars as pl

MAX_SENTENCE_CHARACTERS = 1_000

# sentencex never splits between two quote marks or brackets, so one stray mark would glue many sentences together.
# Quote marks are always hidden from it, and brackets where a sentence comes out suspiciously long.
# So is whitespace outside ASCII, on which it can panic.
_HIDDEN = re.compile(r"""["“”„«»‹›‘’'`「」『』]|[^\S ]""")
_APOSTROPHE = re.compile(r"['’](?<=\w.)(?=\w)")
_BRACKETS = re.compile(r"[()\[\]（）《》]")
_SUSPICIOUS_CHARACTERS = 400
# German needs rules of its own, for dates such as `3. Oktober`. The English rules serve other languages well.
_GERMAN = re.compile(r" (?:und|der|ist|wurde|nicht|eine?) ")
_NEXT_WORD = re.compile(r"\s*(\w*)")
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
            for start, end in _split(text, *block, hide_brackets=False):
                is_long = end - start > _SUSPICIOUS_CHARACTERS
                for span in _split(text, start, end, hide_brackets=True) if is_long else [(start, end)]:
                    yield from cut(text, *span, MAX_SENTENCE_CHARACTERS)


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


def _split(text: str, start: int, end: int, *, hide_brackets: bool) -> Iterator[tuple[int, int]]:
    visible = _HIDDEN.sub(" ", _APOSTROPHE.sub("x", text[start:end]))
    if hide_brackets:
        visible = _BRACKETS.sub(" ", visible)
    language = "de" if len(_GERMAN.findall(visible)) > len(visible) / 300 else "en"
    offset, has_capitals = start, not visible.islower()
    for sentence in sentencex.get_sentence_boundaries(language, visible)[:-1]:
        stop = offset + sentence["start_index"] + len(sentence["text"].rstrip())
        if closing := _CLOSING.match(text, max(stop - 1, 0), end):
            stop = closing.end()
        elif text[stop - 1] in ".!?" and text[stop : stop + 1].isascii():  # As in `mg./kg` or `Yahoo!Answers`.
            continue
        # `"Why?" she asked` and `20 mg. twice a day` go on, whereas `p53` and `mRNA` can open a sentence.
        word = _NEXT_WORD.match(text, stop, end)
        goes_on = has_capitals and word and word[1].isalpha() and word[1].islower()
        if stop > start and not goes_on:
            yield start, stop
            start = stop
    yield start, end
