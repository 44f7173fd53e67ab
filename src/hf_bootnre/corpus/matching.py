"""Finding given names in text."""

from collections.abc import Iterable
from itertools import chain

import numpy as np
from ahocorasick_rs import AhoCorasick
from numpy.typing import NDArray
lazy import polars as pl
lazy from rapidfuzz import fuzz, process

from hf_bootnre.corpus.folding import FoldedText, fold

__all__ = ["Matcher", "fold", "may_recase", "nearest"]

_BATCH_CHARACTERS = 100_000  # Small enough for the arrays to stay in the processor's cache.


class Matcher:
    """Finds names as whole words, whatever their case, spacing or quote style. Where names overlap, the longest wins.

    Short names in capitals are taken as acronyms: `US` matches only `US`, and `AIDS` does not match `aids`.
    `exact_case`, for all names or as one flag for each, allows no difference in case at all.
    Of names that differ only in case, a match goes to the one spelt as in the text, or else to the first.
    No match crosses a line break.
    """

    def __init__(self, names: Iterable[str], *, exact_case: bool | Iterable[bool] = False) -> None:
        self.names = list(names)
        self._exact = [exact_case] * len(self.names) if isinstance(exact_case, bool) else list(exact_case)
        # A line break ends each name, and takes with it the space that would close the name.
        keys = FoldedText("".join(name.replace("\n", " ") + "\n" for name in self.names)).text.split("\n")[:-1]
        groups: dict[str, list[int]] = {}
        for index, (key, _) in enumerate(zip(keys, self._exact, strict=True)):
            if key.strip():
                groups.setdefault(key, []).append(index)
        self._automaton = AhoCorasick(list(groups))
        self._groups = list(groups.values())
        self._only_name = np.array([self._name_in_any_case(group) for group in self._groups], np.intp)
        self._chosen: dict[str, int] = {}

    def find(self, text: str) -> list[tuple[int, int, int]]:
        """The matches in one text as (index of the name, start, end), from left to right."""
        return [(name, start, end) for name, start, end in self._find(text).tolist()]

    def find_all(self, texts: Iterable[str]) -> pl.DataFrame:
        """The matches in many texts, in order: doc (index of the text), name (index), start and end, all Int64."""
        parts, batch, size, first = [], [], 0, 0
        for text in texts:
            batch.append(text)
            size += len(text) + 1
            if size >= _BATCH_CHARACTERS:
                parts.append(self._find_batch(batch, first))
                batch, size, first = [], 0, first + len(batch)
        parts.append(self._find_batch(batch, first))
        return pl.DataFrame(dict(zip(("doc", "name", "start", "end"), np.concatenate(parts, axis=1), strict=True)))

    def _find_batch(self, texts: list[str], first: int) -> NDArray[np.int64]:
        names, starts, ends = self._find("\n".join(texts)).T
        offsets = np.cumsum([0, *(len(text) + 1 for text in texts)])
        docs = np.searchsorted(offsets, starts, side="right") - 1
        return np.stack([docs + first, names, starts - offsets[docs], ends - offsets[docs]]).astype(np.int64)

    def _find(self, text: str) -> NDArray[np.intp]:
        """`(n_matches, 3)`: name, start, end."""
        folded = FoldedText(text)
        hits = self._automaton.find_matches_as_indexes(folded.text, overlapping=True)
        groups, starts, ends = np.fromiter(chain.from_iterable(hits), np.intp, 3 * len(hits)).reshape(-1, 3).T
        # Each hit has a space at both ends.
        starts, ends = folded.original_offsets(starts + 1), folded.original_offsets(ends - 2) + 1
        names = self._only_name[groups]
        unsure = np.flatnonzero(names < 0)
        names[unsure] = [
            self._choose(group, text[start:end])
            for group, start, end in zip(*(column[unsure].tolist() for column in (groups, starts, ends)), strict=True)
        ]
        return _longest(np.stack([names, starts, ends], axis=1)[names >= 0], len(text))

    def _name_in_any_case(self, group: list[int]) -> int:
        """The group's only name, or -1 if the text's case has a say."""
        index = group[0]
        return -1 if len(group) > 1 or self._exact[index] or _acronym_length(self.names[index]) else index

    def _choose(self, group: int, spelling: str) -> int:
        """Which name of the group a spelling in the text stands for, or -1."""
        if (chosen := self._chosen.get(spelling)) is None:
            indexes, cased = self._groups[group], fold(spelling, keep_case=True)
            same = (index for index in indexes if fold(self.names[index], keep_case=True) == cased)
            alike = (index for index in indexes if not self._exact[index] and may_recase(self.names[index], cased))
            chosen = self._chosen[spelling] = next(chain(same, alike), -1)
        return chosen


def _acronym_length(name: str) -> int:
    """The length of a name that is one word of up to four capitals; 0 for any other name."""
    word = fold(name, keep_case=True) if name.isupper() else ""
    return len(word) if len(word) <= 4 and word.isalpha() else 0


def may_recase(name: str, spelling: str) -> bool:
    """Whether `name` matches a `spelling` that differs from it in case."""
    # `Who` may open a sentence, so `WHO` allows no other case. Four capitals are as often a name, like `OSLO`.
    length = _acronym_length(name)
    return length == 0 or (length == 4 and not spelling.islower())


def _longest(matches: NDArray[np.intp], text_length: int) -> NDArray[np.intp]:
    """Settle overlaps for the longer match, then the earlier one, and sort by start."""
    matches = matches[np.argsort(matches[:, 1], kind="stable")]
    _, starts, ends = matches.T
    clashes = np.zeros(len(matches), bool)
    clashes[1:] = starts[1:] < np.maximum.accumulate(ends)[:-1]
    clashes[:-1] |= starts[1:] < ends[:-1]
    order = np.flatnonzero(clashes)
    order = order[np.argsort(starts[order] - ends[order], kind="stable")]
    taken, winners = bytearray(text_length), []
    for index, start, end in zip(order.tolist(), starts[order].tolist(), ends[order].tolist(), strict=True):
        # What is already placed is at least as long, so it cannot lie strictly inside this match.
        if not (taken[start] or taken[end - 1]):
            taken[start:end] = b"\1" * (end - start)
            winners.append(index)
    clashes[winners] = False
    return matches[~clashes]


def nearest(name: str, names: Iterable[str], n: int = 3) -> list[str]:
    """Up to `n` of `names` that are spelt most like `name`, closest first, to suggest in messages."""
    found = process.extract(name, list(names), scorer=fuzz.ratio, processor=str.casefold, limit=n, score_cutoff=65)
    return [match for match, _, _ in found]
