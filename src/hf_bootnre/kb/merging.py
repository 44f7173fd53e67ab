"""From the findings of all partitions to the tables of a result (docs/output.md)."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from .decisions import FACT_COLUMNS
from .finder import best_patterns
from .partitions import Tables

type Findings = Mapping[str, pl.DataFrame | pl.LazyFrame]

OFFSETS = ["head_start", "head_end", "tail_start", "tail_end"]
MIN_NAME_SCORE = 0.05
PRIOR_FACTS = 30  # A share that rests on fewer facts leans to the overall one.


def merge_findings(parts: Sequence[Findings]) -> tuple[Tables, dict[str, Any]]:
    """`entities`, with `facts` and `evidence` if there is any, and what the summary says of their size.

    `facts` has one more column, `plain_score`: before `_discount`, which only new facts get.
    """
    found = {name: pl.concat([part[name].lazy() for part in parts], how="vertical_relaxed") for name in parts[0]}
    entities = _entities(found["spellings"], found["patterns"]).collect()
    tables, kept = {}, pl.col("score") >= MIN_NAME_SCORE
    if "evidence" in found:
        tables = _facts(found["evidence"], entities)
        kept |= pl.col("name").is_in(pl.concat(tables["facts"]["head", "tail"].get_columns()).implode())
    tables = {"entities": entities.filter(kept).drop("key")} | tables
    return tables, found["counts"].sum().collect().row(0, named=True)


def _entities(spellings: pl.LazyFrame, patterns: pl.LazyFrame) -> pl.LazyFrame:
    def by_frequency(column: str, weight: pl.Expr) -> pl.LazyFrame:
        totals = spellings.group_by("key", column).agg(total=weight.sum())
        ranked = totals.sort("total", column, descending=[True, False])
        return ranked.group_by("key", maintain_order=True).agg(column)

    # What the user gave outweighs what was found.
    votes = pl.col("mentions") * pl.when(pl.col("iteration") == 0).then(1e9).otherwise("score")
    categories = by_frequency("category", votes).with_columns(pl.col("category").list.first())
    best = spellings.join(categories, ["key", "category"]).group_by("key", "category")
    return (
        best.agg(pl.max("score").cast(pl.Float64), pl.min("iteration").cast(pl.Int64))
        .join(spellings.group_by("key").agg(pl.col("mentions").cast(pl.Int64).sum()), "key")
        .join(by_frequency("full_name", votes), "key")
        .join(by_frequency("name", pl.col("mentions")), "key")
        .join(best_patterns(patterns).group_by("key").agg("pattern"), "key", "left")
        .select(
            "key",
            name=pl.col("full_name").list.first(),
            category="category",
            score="score",
            iteration="iteration",
            mentions="mentions",
            spellings=pl.col("name").list.join("|"),
            patterns=pl.col("pattern").list.join("|").fill_null(""),
        )
        .sort("score", "mentions", "name", descending=[True, True, False])
    )


def _facts(evidence: pl.LazyFrame, entities: pl.DataFrame) -> Tables:
    """A fact scores as its best document does. Most documents that hold two names do not state what joins them."""
    plain, known = pl.col("score").cast(pl.Float64), pl.col("known").any().over(FACT_COLUMNS)
    weight = pl.col("weight") * (plain + 1e-9)
    passages = (
        evidence.with_columns(discount=_discount())
        .with_columns(pl.col("head", "tail").replace_strict(entities["key"], entities["name"]))
        .with_columns(
            weight=weight / weight.sum().over(FACT_COLUMNS),
            plain_score=plain.max().over(FACT_COLUMNS),
            score=(plain * pl.when(known).then(1.0).otherwise("discount")).max().over(FACT_COLUMNS),
            known=known,
        )
        .sort("score", *FACT_COLUMNS, "weight", descending=[True, False, False, False, True], maintain_order=True)
        .collect()
    )
    facts = passages.group_by(FACT_COLUMNS, maintain_order=True).agg(
        pl.first("score", "known"),
        passages=pl.len().cast(pl.Int64),
        evidence=pl.first("text"),
        plain_score=pl.first("plain_score"),
    )
    return {"facts": facts, "evidence": passages.select(*FACT_COLUMNS, "document", "text", *OFFSETS, "weight")}


def _discount() -> pl.Expr:
    """For each passage, how much it counts against its fact that the user listed others from the same document.

    If the table lists most of the likely facts of such documents, one that it lacks is less likely to be true.
    If it is no more complete there than elsewhere, this is 1.
    """
    once, known = pl.struct(*FACT_COLUMNS, "document").is_first_distinct(), pl.col("listed")
    covered = (known & once).sum().over("document") > known
    likely = once * pl.col("score").cast(pl.Float64) ** 4
    overall = (likely * known).sum() / (likely.sum() + 1)

    def listed(where: pl.Expr) -> pl.Expr:
        return ((likely * known * where).sum() + PRIOR_FACTS * overall) / ((likely * where).sum() + PRIOR_FACTS)

    return pl.when(covered).then(((1 - listed(covered)) / (1 - listed(~covered))).clip(0, 1)).otherwise(1).round(4)
