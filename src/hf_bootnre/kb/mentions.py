"""From scored candidates to mentions: which of overlapping spans is the name, and which entity it stands for."""

import polars as pl

from hf_bootnre.corpus.spellings import entity_key, find_definitions

from .reading import Text
from .wholeness import describe_wholeness, weigh_splits

LENGTH_BONUS = 0.4  # A span with one more word wins an overlap if its score is at least exp(-0.4) of the other's.


def find_mentions(text: Text, spans: pl.DataFrame) -> pl.DataFrame:
    """Choose among `spans` (`first, last, node, name, key, given, category, score, iteration`), and link them in documents.

    A span that is no name has no score; it can still be chosen as the abbreviation of one.
    Returns mentions in the text's order, with `doc` and `sentence`. `key` is now that of the entity's fullest
    spelling in the document, which is `full_name`.
    """
    spans = _placed(text, weigh_splits(text, spans)).with_columns(own_key="key", full_name="name")
    definitions = _placed(text, find_definitions(text.words)).with_columns(own_key=entity_key(pl.col("short")))
    long_forms = (
        _without_overlaps(spans)
        .join(definitions.select("last", "own_key"), "last", suffix="_short")
        .with_columns(own_key="own_key_short")
        .sort("first")
    )
    # An abbreviation is whatever its document defines it as, even if that is no name.
    defined = spans.join(definitions.unique(["doc", "own_key"]), ["doc", "own_key"], "left", maintain_order="left")
    is_undefined = defined["short"].is_null() | spans["given"].is_not_null()
    mentions = _without_overlaps(_link(spans.with_columns(score=pl.when(is_undefined).then("score")), long_forms))
    return describe_wholeness(text, spans, _link(mentions, _short_forms(text, mentions)))


def _placed(text: Text, spans: pl.DataFrame) -> pl.DataFrame:
    sentence = text.words["sentence"].gather(spans["first"])
    return spans.with_columns(sentence=sentence, doc=text.sentences["doc"].gather(sentence))


def _without_overlaps(spans: pl.DataFrame) -> pl.DataFrame:
    merit = pl.col("score").log() + LENGTH_BONUS * (pl.col("last") - pl.col("first"))
    ranked = spans.drop_nulls("score").sort(merit, "first", descending=[True, False])
    taken: set[int] = set()
    kept = []
    for row, (first, last) in enumerate(ranked.select("first", "last").iter_rows()):
        if taken.isdisjoint(words := range(first, last + 1)):
            taken.update(words)
            kept.append(row)
    return ranked[kept].sort("first")


def _short_forms(text: Text, mentions: pl.DataFrame) -> pl.DataFrame:
    """The last words of capitalised names, as in "Marie Curie ... Curie", unless those mostly stand on their own."""
    capital = text.words["capital"]
    n_common = text.words["common"].cum_sum()
    first, last = mentions["first"], mentions["last"]
    unbroken = n_common.gather(first) == n_common.gather(last)  # "University of Bergen" is not "Bergen".
    longer = mentions.filter(last > first, capital.gather(first), capital.gather(last), unbroken)
    longer = longer.with_columns(own_key=entity_key(pl.lit(text.words["word"].gather(longer["last"]))))
    longer = longer.filter(pl.col("key").n_unique().over("doc", "own_key") == 1)
    alone = mentions.filter(pl.col("first") == pl.col("last")).select("doc", "own_key", "category").unique()
    explained = alone.join(longer, ["doc", "own_key"], "semi").group_by("own_key").len("explained")
    dependent = (
        alone.group_by("own_key").len().join(explained, "own_key").filter(pl.col("explained") * 2 > pl.col("len"))
    )
    return longer.join(dependent, "own_key", "semi").join(alone, ["doc", "own_key", "category"], "semi").sort("first")


def _link(mentions: pl.DataFrame, targets: pl.DataFrame) -> pl.DataFrame:
    """Give the mentions that match a target's `doc` and `own_key` that target's identity."""
    targets = targets.unique(["doc", "own_key"], keep="first", maintain_order=True)
    targets = targets.select("doc", "own_key", *(shared := ["key", "category", "score", "iteration", "full_name"]))
    joined = mentions.join(targets, ["doc", "own_key"], "left", suffix="_target", maintain_order="left")
    taken = {name: pl.coalesce(f"{name}_target", name) for name in shared}
    return joined.with_columns(**taken).select(mentions.columns)
