"""Turning lines as people have them into clean paragraphs."""

import unicodedata
from collections.abc import Iterable, Iterator
from itertools import pairwise

import regex

from hf_bootnre.corpus.folding import UNSPACED

_CHUNK_CHARACTERS = 100_000
_MAX_WRAP_WIDTH = 200
_MIN_WRAP_WIDTH = 20

# Terminal colour codes, control characters, soft hyphens and spaces of no width.
_INVISIBLE = regex.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\x7f\u00ad\u200b\ufeff]")
_STOP = r"""(?:[.!?。！？…][ ]?["”’»“')\]」』）]*)"""
_ENDS_SENTENCE = regex.compile(rf"(?r){_STOP}$")
_HAS_SENTENCE_END = regex.compile(rf"{_STOP}(?:\s|$)|。")
_LIST_ITEM = regex.compile(r"(?:[-*•◦▪|]|#+|\d{1,2}[.)])\s")
_UNSPACED = regex.compile(rf"(?!\p{{Hangul}}){UNSPACED}|[\u3000-\u303f\uff01-\uff1f]")
_WORD = regex.compile(r"\p{L}+")
_BROKEN_WORD = regex.compile(r"(?r)\p{L}*[\p{L}\d][-‐]$")


def read_paragraphs(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Stream (number of the first line, paragraph), in NFC, with single spaces and with hard wraps joined."""
    chunk: list[str] = []
    first, size = 1, 0
    for line in lines:
        chunk.append(_clean(line))
        size += len(line)
        # Wrapping is judged chunk by chunk. Wait for a blank line to end one, but not for ever.
        patience = 1 if not chunk[-1] else 2 if size > _CHUNK_CHARACTERS and _ends_sentence(chunk[-1]) else 3
        if size > patience * _CHUNK_CHARACTERS:
            yield from _unwrap(chunk, first)
            chunk, first, size = [], first + len(chunk), 0
    yield from _unwrap(chunk, first)


def _clean(line: str) -> str:
    if not line.isprintable():
        line = _INVISIBLE.sub("", regex.sub(r"\u00ad(?=\s*$)", "-", line) if "\u00ad" in line else line)
    elif "  " not in line:
        return unicodedata.normalize("NFC", line.strip())
    return unicodedata.normalize("NFC", " ".join(line.split()))


def _ends_sentence(line: str) -> bool:
    return bool(_ENDS_SENTENCE.match(line))


def _unwrap(lines: list[str], first: int) -> Iterator[tuple[int, str]]:
    width = _wrap_width(lines)
    words: set[str] = set()
    parts: list[str] = []
    start = first
    for number, (line, following) in enumerate(pairwise([*lines, ""]), first):
        if not line:
            continue
        if not parts:
            start = number
        if not following or not _continues(line, following, width):
            yield start, "".join([*parts, line])
            parts = []
        elif broken := _BROKEN_WORD.match(line):
            # `hyper-` and `tension` make one word if the text has that word elsewhere; `drug-induced` keeps its hyphen.
            words = words or set(_WORD.findall(" ".join(lines).lower()))
            rest = _WORD.match(following)
            parts.append(line[:-1] if rest and (broken[0][:-1] + rest[0]).lower() in words else line)
        else:
            parts.append(line if _UNSPACED.match(line[-1]) and _UNSPACED.match(following[0]) else line + " ")


def _wrap_width(lines: list[str]) -> int | None:
    """The width at which the lines were wrapped, or None if they look like a list, or one paragraph each."""
    breaks = [(line, following) for line, following in pairwise(lines) if line and following]
    if not breaks:
        return None
    # Not the very longest line: an address or a table can stick out.
    width = sorted(max(map(len, pair)) for pair in breaks)[len(breaks) * 8 // 10]
    if not _MIN_WRAP_WIDTH <= width * (2 if _UNSPACED.match(breaks[0][0][-1]) else 1) <= _MAX_WRAP_WIDTH:
        return None
    in_mid_sentence = sum(_is_full(line, following, width) and not _ends_sentence(line) for line, following in breaks)
    is_prose = sum(bool(_HAS_SENTENCE_END.search(line)) for line in lines) >= len(breaks) / 20
    return width if is_prose and in_mid_sentence >= len(breaks) / 2 else None


def _is_full(line: str, following: str, width: int) -> bool:
    """Whether the next word would hardly have fitted. The slack allows for proportional fonts."""
    word = 1 if _UNSPACED.match(following) else len(following.partition(" ")[0])
    return len(line) + 1 + word > 0.8 * width


def _continues(line: str, following: str, width: int | None) -> bool:
    if _LIST_ITEM.match(following) and (width is None or _LIST_ITEM.match(line) or line[-1] in ".:"):
        return False
    if width is not None and _is_full(line, following, width):
        return True
    # Ragged lines, such as `...is the capital` and `of Norway.`; not a list of words, nor text that is all lower case.
    in_prose = line.count(" ") >= 2 and (width is not None or not line.islower() or _ends_sentence(following))
    return following[0].islower() and len(line) <= _MAX_WRAP_WIDTH and in_prose and not _ends_sentence(line)
