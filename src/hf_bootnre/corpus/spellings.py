"""Telling when two spellings are one name: case, plurals, and abbreviations that a document defines."""

import polars as pl


def entity_key(name: pl.Expr) -> pl.Expr:
    """What spellings of one name share. It ignores spaces, hyphens, a plural's ending, and case but in acronyms."""
    last_word_is_plain = name.str.contains(r"(^|[\s_-])\p{Ll}+$")
    singular = name.str.replace(r"(\p{Ll}{2})ies$", "${1}y").str.replace(r"(\p{L}{2}[\p{Ll}--[sui]])s$", "${1}")
    bare = pl.when(last_word_is_plain).then(singular).otherwise(name.str.replace(r"^(\p{Lu}{2,})s$", "${1}"))
    bare = bare.str.replace_all(r"[\s_\p{Pd}]", "").str.replace_all("’", "'")
    return pl.when(bare.str.contains(r"^\p{Lu}{2,4}$")).then(bare).otherwise(bare.str.to_lowercase())


def find_definitions(words: pl.DataFrame) -> pl.DataFrame:
    """Find "long form (LF)", after Schwartz and Hearst (2003), as `first, last` (the long form's words) and `short`."""
    word, texts = pl.col("word"), words["word"].to_list()
    spaced, opens = words["spaced"].to_list(), words["opens"].to_list()
    found = []
    for bracket in words.select(pl.arg_where((word == "(") & ~pl.col("opens"))).to_series():
        inside = texts[bracket + 1 : bracket + 6]
        size = next((n for n, text in enumerate(inside) if text in ");,"), 0)
        short = "".join(inside[:size])
        if not 2 <= len(short) <= 10 or short == short.lower() or any(spaced[bracket + 2 : bracket + 1 + size]):
            continue
        letters = [letter for letter in short.lower() if letter.isalnum()]
        for first in range(bracket - 1, max(-1, bracket - 2 * len(letters) - 3), -1):
            long = "".join(texts[first:bracket]).lower()
            remaining = iter(long)
            if long[0] == letters[0] and len(long) > len(short) + 1 and all(letter in remaining for letter in letters):
                found.append((first, bracket - 1, short))
                break
            if opens[first]:
                break
    return pl.DataFrame(found, {"first": pl.Int64, "last": pl.Int64, "short": pl.String}, orient="row")
