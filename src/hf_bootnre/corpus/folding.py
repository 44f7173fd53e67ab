"""The form in which names are compared, for one name and, with offsets, for much text at once."""

import unicodedata
from functools import cache

import numpy as np
import regex
from numpy.typing import NDArray

# Scripts in which a name can begin or end at any character. Korean has spaces, but joins particles to its names.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー]"

_UNSEEN, _INVISIBLE, _SPACE, _ALONE, _LETTER, _MARK = range(6)
_KINDS = {
    _SPACE: regex.compile(r"[^\S\n]|[_\u200b\x1c-\x1f]"),
    _INVISIBLE: regex.compile(r"[\p{Cf}\p{Variation_Selector}]"),
    _MARK: regex.compile(r"[\p{M}\u1160-\u11ff]"),
    _LETTER: regex.compile(rf"(?!{UNSPACED})[\p{{L}}\p{{Nd}}\p{{Nl}}]"),
}
_PLAIN = (
    dict.fromkeys("‘’‚‛ʼ`´′‹›", "'")
    | dict.fromkeys("“”„‟«»″", '"')
    | dict.fromkeys("‐‑‒–—−", "-")
    | {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # Full-width ASCII.
)
_MAX_FOLDED = 4  # The most code points that one character decomposes into.

# Indexed by code point, and filled as characters turn up: filling all of Unicode would take seconds.
_kinds = np.zeros(0x110000, np.uint8)
_sizes = np.zeros(0x110000, np.uint8)
_folded = np.zeros((_MAX_FOLDED, 0x110000), np.uint32)


@cache
def _character(character: str, keep_case: bool = False) -> tuple[int, str]:
    """A character's kind, and what it folds to."""
    character = _PLAIN.get(character, character)
    kind = next((kind for kind, pattern in _KINDS.items() if pattern.match(character)), _ALONE)
    if kind in (_SPACE, _INVISIBLE):
        return kind, ""
    if "\ud800" <= character <= "\udfff":
        return kind, "\ufffd"
    if not keep_case:
        character = character.replace("İ", "i").replace("ı", "i").casefold()
    return kind, unicodedata.normalize("NFD", character)


def fold(name: str, *, keep_case: bool = False) -> str:
    """The key that spellings share if they differ only in case, `_`, spacing, or style of quotes, dashes and accents.

    Only spaces between two words stay: ` NEW_YORK ` gives `new york`, and `A - Teens` gives `a-teens`.
    """
    parts, last, gap = [], _SPACE, False
    for character in unicodedata.normalize("NFC", name).replace("\n", " "):
        kind, folded = _character(character, keep_case)
        if kind == _SPACE:
            gap = True
        elif kind != _INVISIBLE:
            parts.append(" " + folded if gap and (last == kind == _LETTER or kind == _MARK) else folded)
            last, gap = last if kind == _MARK and not gap else kind, False
    return unicodedata.normalize("NFC", "".join(parts).lstrip().replace("i\u0307", "i"))


class FoldedText:
    """`text` is the folded input with one space around every word and symbol, so that ` us ` is not in ` busy `."""

    def __init__(self, original: str) -> None:
        codes = np.frombuffer(original.encode("utf-32-le", "surrogatepass"), np.uint32).astype(np.intp)
        for code in np.unique(codes[_kinds[codes] == _UNSEEN]).tolist():
            kind, folded = _character(chr(code))
            _folded[: len(folded), code] = [ord(character) for character in folded]
            _sizes[code], _kinds[code] = len(folded), kind

        visible = np.flatnonzero(_kinds[codes] != _INVISIBLE)
        codes = codes[visible]
        kinds, sizes = _kinds[codes], _sizes[codes]
        marks = np.flatnonzero(kinds == _MARK)
        before = np.concatenate([np.full(1, _SPACE, np.uint8), kinds])
        opens = kinds == _ALONE
        if len(marks):
            opens[marks] = before[marks] == _SPACE
            # A decomposed or lower-cased İ is an i with a dot that must go.
            sizes[marks[(codes[marks] == 0x307) & (codes[marks - 1] | 0x20 == ord("i")) & (marks > 0)]] = 0
            # What follows a mark follows the character that bears the mark.
            before = before[np.maximum.accumulate(np.where(before == _MARK, 0, np.arange(len(before))))]
        opens |= (kinds == _LETTER) & (before[:-1] != _LETTER)

        ends = np.cumsum(sizes + opens, dtype=np.intp)
        spaced = np.full(int(ends[-1]) + 1 if len(ends) else 1, ord(" "), np.uint32)
        for place in range(sizes.max(initial=0)):
            long_enough = np.flatnonzero(sizes > place)
            spaced[ends[long_enough] - sizes[long_enough] + place] = _folded[place][codes[long_enough]]
        self.text = spaced.tobytes().decode("utf-32-le")
        self._visible, self._ends = visible, ends

    def original_offsets(self, offsets: NDArray[np.intp]) -> NDArray[np.intp]:
        """For each offset into `text`, the offset of the character that it came from."""
        return self._visible[np.searchsorted(self._ends, offsets, side="right")]
