"""Words, and what a corpus itself says about them. This stands in for a tagger and for lists of stop words."""

import polars as pl

from .spellings import entity_key

UNSPACED = r"\p{Han}\p{Hiragana}\p{Thai}"  # Scripts without spaces: each character counts as a word.
WORD = rf"\s*(?:[{UNSPACED}]|[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]+|\S)"
BLOCK = 10  # Sentences that count as one stretch of text.

lower = pl.col("word").str.to_lowercase().alias("lower")


def split_words(texts: pl.Series) -> pl.DataFrame:
    """One row for each word or punctuation mark, in order: `sentence, start, end, word, spaced, opens, closes`.

    Offsets count the sentence's characters. `spaced` says that a space comes before the word.
    """
    padded, reach = pl.col("padded"), pl.col("padded").str.len_chars().cast(pl.Int64).cum_sum()
    opens = pl.col("sentence").diff().ne_missing(0)
    return (
        pl.DataFrame({"padded": texts.str.extract_all(WORD)})
        .with_columns(sentence=pl.int_range(pl.len()))
        .explode("padded")
        .drop_nulls()
        .with_columns(
            word=padded.str.strip_chars_start(),
            end=reach - pl.when(opens).then(reach.shift(fill_value=0)).forward_fill(),
        )
        .select(
            "sentence",
            start=pl.col("end") - pl.col("word").str.len_chars(),
            end="end",
            word="word",
            spaced=padded != pl.col("word"),
            opens=opens,
            closes=opens.shift(-1, fill_value=True),
        )
    )


def learn_lexicon(words: pl.DataFrame, names: pl.Series) -> pl.DataFrame:
    """What the `words` of a corpus and the `names` that the user gave show about each word.

    lower: the word in lower case.
    share: the share of sentences that hold it.
    plain: it is usually written in lower case, so a capital at the start of a sentence means nothing.
    common: it is too widespread to start or end a name, and the given names do not show otherwise.
    joins: given names hold it between other words, so new names may too, as with "of".
    """
    n_sentences = int(words["opens"].sum())
    at_edge = pl.col("opens") | pl.col("closes")
    counts = {"uses": pl.len(), "ends": pl.col("closes").sum(), "inside": at_edge.not_().sum()}
    given = split_words(names).group_by(key=entity_key(lower)).agg(**counts)
    is_lower, share = pl.col("word") == lower, pl.col("sentences") / n_sentences
    # Grammar is spread as chance would spread it, while the words of a topic come in bursts.
    even = pl.col("blocks") > 0.8 * n_sentences / BLOCK * (1 - (1 - share) ** BLOCK)
    # A character serves in many words, names among them, so it takes more to make one common.
    often = pl.when(pl.col("lower").str.contains(f"^[{UNSPACED}]")).then((share > 0.08) & (pl.col("uses") == 0))
    widespread = (pl.col("sentences") >= 5) & often.otherwise((share > 0.08) | ((share > 0.01) & even))
    ends_names = pl.col("ends") > len(names) / 1000
    return (
        words.group_by(lower)
        .agg(
            sentences=pl.col("sentence").n_unique(),
            blocks=(pl.col("sentence") // BLOCK).n_unique(),
            plain=is_lower.sum() * 2 > (is_lower | pl.col("opens").not_()).sum(),
        )
        .with_columns(key=entity_key(pl.col("lower")))
        .join(given, "key", "left")
        .fill_null(0)
        .select(
            "lower",
            "plain",
            share=share,
            common=pl.col("plain") & widespread & ~ends_names & pl.col("lower").str.contains(r"\p{L}"),
            joins=pl.col("inside") >= max(1, len(names) / 200),
        )
        .sort("lower")
    )


def describe_words(words: pl.DataFrame, lexicon: pl.DataFrame) -> pl.DataFrame:
    """Add the lexicon's columns to `words`, with `mark` for punctuation and `capital` for a capital that counts."""
    word = pl.col("word")
    return (
        words.with_columns(lower)
        .join(lexicon, "lower", "left", maintain_order="left")
        .with_columns(pl.col("plain", "common", "joins").fill_null(False), pl.col("share").fill_null(0))
        .with_columns(
            word=pl.when("opens", "plain", word.str.contains(r"^\p{Lu}\p{Ll}*$")).then("lower").otherwise(word)
        )
        .with_columns(mark=word.str.contains(r"^[^\p{L}\p{N}]"), capital=word.str.contains(r"\p{Lu}"))
        .with_columns(common=pl.col("common") & pl.col("capital").not_())
    )
