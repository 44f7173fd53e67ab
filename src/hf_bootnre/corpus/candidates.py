"""Runs of words that might be names, with the patterns around them and a few numbers about their shape.

A span is a row with `first` and `last`: the numbers of its first and last row in a table from `describe_words`.
"""

import polars as pl

from .words import UNSPACED

GAP = "@ENTITY"
BREAKS = r"[\p{Ps}\p{Pe}，。、；：！？“”]"  # Brackets, and the marks of scripts without spaces.
MAX_WORDS = 4  # Of a name in lower case. Capitals mark a name's extent, so with them it may be longer:
MAX_LENGTH = 11  # Words and marks together.


def find_spans(words: pl.DataFrame) -> pl.DataFrame:
    """Every run of words that could be a name, as `first, last`. Most are not: telling which are is the model's job."""
    mark, common, capital, spaced = pl.col("mark"), pl.col("common"), pl.col("capital"), pl.col("spaced")
    tight = mark & ~spaced & ~spaced.shift(-1, fill_value=True) & ~pl.col("word").str.contains(BREAKS)  # As in "5-FU".
    dotted = (pl.col("word") == ".") & ~spaced & capital.shift(fill_value=False)  # As in "St. Louis".
    character = pl.col("word").str.contains(f"^[{UNSPACED}]")  # It counts as half a word.
    link = (mark & ~tight & ~dotted) | common
    counts = words.select(
        edge=~mark & ~common,
        capital=capital | pl.col("word").str.contains(r"^\d"),
        sentence="sentence",
        n_words=(~mark * (1 - character / 2)).cum_sum(),
        n_lettered=pl.col("word").str.contains(r"\p{L}").cum_sum(),
        n_small=(~mark & ~link & ~capital).cum_sum(),
        n_plain=(~mark & ~link & ~capital & ~pl.col("joins") & (pl.col("word").str.len_chars() > 3)).cum_sum(),
        n_links=link.cum_sum(),
        n_breaks=(link & ~pl.col("joins")).cum_sum(),
    ).with_columns(first=pl.int_range(pl.len()))

    def of_length(length: int) -> pl.LazyFrame:
        def at_last(column: str) -> pl.Expr:
            return pl.col(column).shift(1 - length)

        def within(column: str) -> pl.Expr:
            return at_last(column) - pl.col(column).shift(fill_value=0)

        short = (within("n_words") <= MAX_WORDS) & (within("n_links") == 0)
        titled = pl.col("capital") & at_last("capital")
        # Between capitals, "van" and "de la" belong to a name, while a longer word such as "visited" parts two names.
        joined = (within("n_small") <= 2) & (within("n_links") <= 3) & (within("n_plain") == 0)
        whole = pl.col("edge") & at_last("edge") & (pl.col("sentence") == at_last("sentence"))
        return (
            counts.lazy()
            .filter(
                whole, within("n_lettered") > 0, within("n_breaks") == 0, pl.when(titled).then(joined).otherwise(short)
            )
            .select("first", last=pl.col("first") + length - 1)
        )

    return pl.concat([of_length(length) for length in range(1, MAX_LENGTH + 1)]).collect()


def spell(words: pl.DataFrame, first: pl.Series, last: pl.Series) -> pl.Series:
    """The text of each span, without a capital that only opens a sentence."""
    piece = pl.when("spaced").then(" " + pl.col("word")).otherwise("word")
    size, opens = pl.col("piece").str.len_chars().cast(pl.Int64), pl.col("opens")
    pieces = words.select("opens", line=opens.cum_sum() - 1, piece=piece).with_columns(end=size.cum_sum())
    pieces = pieces.with_columns(end=pl.col("end") - pl.when(opens).then(pl.col("end") - size).forward_fill())
    lines = pieces.group_by("line", maintain_order=True).agg(pl.col("piece").str.join())["piece"]
    start = (pieces["end"] - words["word"].str.len_chars()).gather(first)
    return lines.gather(pieces["line"].gather(first)).str.slice(start, pieces["end"].gather(last) - start)


def context_patterns(words: pl.DataFrame, spans: pl.DataFrame, width: int = 4) -> pl.DataFrame:
    """Each span's row once for each `pattern`: 1 to `width` words of its sentence on one side, and `GAP` for itself."""
    word, sentence = pl.col("word"), pl.col("sentence")
    found = []
    for n in range(1, width + 1):
        sides = {"first": ([word.shift(i) for i in range(n, 0, -1)] + [pl.lit(GAP)], n)}
        sides["last"] = ([pl.lit(GAP)] + [word.shift(-i) for i in range(1, n + 1)], -n)
        for end, (parts, reach) in sides.items():
            patterns = words.select(
                pl.when(sentence.shift(reach) == sentence).then(pl.concat_str(parts, separator=" "))
            )
            found.append(spans.with_columns(pattern=patterns.to_series().gather(spans[end])).drop_nulls("pattern"))
    return pl.concat(found)


def shape_numbers(words: pl.DataFrame, spans: pl.DataFrame) -> pl.DataFrame:
    """Numbers that tell a whole name from a piece of one, a row for each span: its edges and their neighbours."""
    word = pl.col("word")
    traits = words.select(
        "capital",
        "mark",
        "common",
        "spaced",
        upper=word.str.contains(r"\p{Lu}.*\p{Lu}"),
        digit=word.str.contains(r"\d"),
        open_class=~pl.col("mark") & ~pl.col("common"),
        frequency=(pl.col("share") * 1000).log1p() / 4,
    ).cast(pl.Float32)
    first, last = spans["first"], spans["last"]
    before = traits.shift() * (1 - words["opens"].cast(pl.Float32))
    after = traits.shift(-1) * (1 - words["closes"].cast(pl.Float32))
    total = traits.select(pl.all().cast(pl.Float64).cum_sum())
    length = last - first + 1
    inside = (total[last] - total[first] + traits[first]) / length
    parts = {
        "before": before[first],
        "first": traits[first],
        "inside": inside,
        "last": traits[last],
        "after": after[last],
    }
    named = [part.select(pl.all().name.prefix(f"{place}_")) for place, part in parts.items()]
    extra = pl.DataFrame({"length": length.log(), "single": length == 1})
    return pl.concat([*named, extra], how="horizontal").fill_null(0).cast(pl.Float32)
