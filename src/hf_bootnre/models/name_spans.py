"""Where in a sentence the two names of a pair are."""

import re
from itertools import product
from typing import Any
from unicodedata import normalize

type Span = tuple[int, int]
type PairSpans = tuple[int, int, int, int]  # The head's start and end, then the tail's.

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: no space need follow a name.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
_SAME_WORD = re.compile(rf"(?:[^\W{_UNSPACED}]|[\u0300-\u036f]){{2}}")
_PLAIN = str.maketrans("_\u00a0\n\t‘’“”İ", "    ''\"\"I")
MAX_ACRONYM = 4


def find_pair(text: str, head: str, tail: str) -> PairSpans | None:
    """The characters of the closest occurrences of both names as whole words, or `None` if one is absent.

    Exact spellings are preferred. One name is taken from within the other only if it occurs nowhere else.
    """
    heads, tails = _exact(text, head), _exact(text, tail)
    if len(heads) == len(tails) == 1 and (heads[0][1] <= tails[0][0] or tails[0][1] <= heads[0][0]):
        return heads[0] + tails[0]
    pairs = product(heads or _loose(text, head), tails or _loose(text, tail))
    heads_and_tails = (one + other for one, other in pairs)
    return min(heads_and_tails, key=lambda spans: _remoteness(spans, heads, tails), default=None)


def as_offset(value: Any) -> int:
    """A whole number, which a table may have stored as `"4"` or `4.0`. Anything else raises a ValueError."""
    if type(value) is int:
        return value
    if not (number := float(str(value))).is_integer():
        raise ValueError(f"{value!r} is not a whole number.")
    return int(number)


def check_span(text: str, name: str, start: int, end: int) -> None:
    """Raise a ValueError unless these characters of `text` are `name`, or whole words that may stand for it."""
    found = text[start:end]
    if 0 <= start < end <= len(text):
        if found == name or "".join(_words(found)) == "".join(_words(name)):
            return
        # "Obama" may stand for Barack Obama. So may "he", but not in a text that has the name itself.
        is_alias = set(_words(found)) < set(_words(name)) or not _loose(text, name)
        if is_alias and found == found.strip() and (start, end) in _exact(text, found):
            return
    raise ValueError(
        f"The text at [{start}, {end}] is {found!r}, but the name is {name!r}. "
        "Offsets into a text count characters, not tokens, and the end is exclusive."
    )


def _remoteness(spans: PairSpans, heads: list[Span], tails: list[Span]) -> tuple[bool, bool, int]:
    gap = max(spans[0], spans[2]) - min(spans[1], spans[3])
    return gap < 0, _is_within(spans[:2], tails) or _is_within(spans[2:], heads), gap


def _is_within(span: Span, others: list[Span]) -> bool:
    return any(start <= span[0] and span[1] <= end and (start, end) != span for start, end in others)


def _exact(text: str, name: str) -> list[Span]:
    spans, start = [], text.find(name) if name else -1
    while start >= 0:
        end = start + len(name)
        # Most names stand between spaces, which is quicker to see.
        opens = not start or text[start - 1] == " " or not _SAME_WORD.match(text, start - 1)
        if opens and (text[end : end + 1] == " " or not _SAME_WORD.match(text, end - 1)):
            spans.append((start, end))
        start = text.find(name, start + 1)
    return spans


def _loose(text: str, name: str) -> list[Span]:
    """Occurrences that differ in case, in how accents are encoded, or in `_` for a space. `US` is not `us`."""
    spellings = {normalize(form, _fold(name).strip()) for form in ("NFC", "NFD")}
    spans = sorted(span for spelling in spellings for span in _exact(_fold(text), spelling))
    if len(name) > MAX_ACRONYM or not (name.isupper() or name.islower()):
        return spans
    return [(start, end) for start, end in spans if text[start:end].isupper() == name.isupper()]


def _words(text: str) -> list[str]:
    return normalize("NFC", _fold(text)).split()


def _fold(text: str) -> str:
    return text.translate(_PLAIN).lower()  # Without İ, this keeps every offset.
