"""From scored candidates to mentions: which of overlapping spans is the name, and which entity it stands for."""

import polars as pl

from hf_bootnre.corpus.spellings import entity_key
from hf_bootnre.corpus.words import UNSPACED

from .reading import Text
from .wholeness import describe_wholeness, respect_given, weigh_splits

LENGTH_BONUS = 0.4  # A span with one more word wins an overlap if its score is at least exp(-0.4) of the other's.


def find_mentions(text: Text, spans: pl.DataFrame, definitions: pl.DataFrame) -> pl.DataFrame:
    """Choose among overlapping spans, and link the short forms in each document to their full names.

    spans: `first, last, node, name, key, given, category, score, iteration`. One that is no name has no score;
        it can still be chosen as the abbreviation of one.
    Returns mentions in the text's order, with `doc`, `sentence` and what `describe_wholeness` adds. `key` is now that
    of the entity's fullest spelling in the document, which is `full_name`; `own_key` is that of the mention's own.
    """
    spans = _placed(text, respect_given(text, weigh_splits(text, spans))).with_columns(own_key="key", full_name="name")
    defined = _with_definitions(spans, definitions)
    mentions = _without_overlaps(defined, first_served=pl.lit(False))
    # A longer name may hold a given one, but not wherever that occurs.
    lost = pl.col("given").is_not_null() & ~pl.col("node").is_in(mentions["node"].implode())
    if defined.select(lost.any()).item():
        mentions = _without_overlaps(defined, first_served=lost)
    return describe_wholeness(text, spans, _link(mentions, _short_forms(text, mentions)))


def _with_definitions(spans: pl.DataFrame, definitions: pl.DataFrame) -> pl.DataFrame:
    """In "long form (LF)", the long form is whole, so it scores as its best ending does. LF then stands for it."""
    verdict = "category", "score", "iteration"
    definitions = definitions.with_columns(short=entity_key(pl.col("short")))
    endings = spans.drop_nulls("score").select("last", *verdict, start="first").join(definitions, "last")
    endings = endings.filter(pl.col("start") >= pl.col("first")).sort("score", "start", descending=[True, False])
    best = endings.unique("last", keep="first").select("first", "last", *verdict)
    best = best.join(spans.filter(pl.col("given").is_not_null()), ["first", "last"], "anti")
    # It owes its place to a given name, but is not one.
    best = best.with_columns(pl.col("score").clip(upper_bound=0.99), pl.col("iteration").clip(1))
    spans = spans.update(best, on=["first", "last"])

    long_forms = spans.join(definitions, ["first", "last"]).with_columns(own_key="short").sort("first")
    # An abbreviation is whatever its document defines it as, even if that is no name.
    is_defined = pl.struct("doc", "own_key").is_in(long_forms.select(pl.struct("doc", "own_key")).to_series().implode())
    spans = spans.with_columns(score=pl.when(~is_defined | pl.col("given").is_not_null()).then("score"))
    return _link(spans, long_forms.drop_nulls("score"))


def _placed(text: Text, spans: pl.DataFrame) -> pl.DataFrame:
    sentence = text.words["sentence"].gather(spans["first"])
    return spans.with_columns(sentence=sentence, doc=text.sentences["doc"].gather(sentence))


def _without_overlaps(spans: pl.DataFrame, first_served: pl.Expr) -> pl.DataFrame:
    length = (pl.col("last") - pl.col("first")) / (1 + pl.col("name").str.contains(f"[{UNSPACED}]"))
    merit = pl.col("score").log() + LENGTH_BONUS * length + 100 * first_served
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
    # A name that the user gave is an entity of its own, as "Ukraine" is beside "Western Ukraine".
    alone = mentions.filter(pl.col("first") == pl.col("last"), pl.col("given").is_null())
    alone = alone.group_by("doc", "own_key", "category").agg(debut=pl.min("first"))
    longer = longer.join(alone, ["doc", "own_key", "category"]).filter(pl.col("first") < pl.col("debut"))
    uses = alone.group_by("own_key").len()
    mostly = pl.col("doc").n_unique().over("own_key") * 2 > pl.col("len")
    return longer.join(uses, "own_key").filter(mostly).sort("first")


def _link(mentions: pl.DataFrame, targets: pl.DataFrame) -> pl.DataFrame:
    """Give the mentions that match a target's `doc` and `own_key` that target's identity."""
    targets = targets.unique(["doc", "own_key"], keep="first", maintain_order=True)
    targets = targets.select("doc", "own_key", *(shared := ["key", "category", "score", "iteration", "full_name"]))
    joined = mentions.join(targets, ["doc", "own_key"], "left", suffix="_target", maintain_order="left")
    taken = {name: pl.coalesce(f"{name}_target", name) for name in shared}
    return joined.with_columns(**taken).select(mentions.columns)
