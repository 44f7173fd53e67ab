"""Choose the rows that the page holds, and fill its template."""

import hashlib
import json
from pathlib import Path
from typing import Any

import polars as pl

from hf_bootnre.kb.card import count_rows, fill_template
from hf_bootnre.kb.decisions import ENTITY_COLUMNS, FACT_COLUMNS

FOLDER = Path(__file__).parent
SCRIPTS = ["dom.js", "decisions.js", "list.js", "plots.js", "facts.js", "entities.js", "main.js"]

# These keep the page to a size that a browser opens at once. The page says when it leaves something out.
MAX_ROWS = 100_000
MAX_PASSAGES_PER_FACT = 20
MAX_PASSAGE_CHARACTERS = 25_000_000
PASSAGE_OVERHEAD = 50  # About what a passage's offsets, weight and document take, in characters.


def render_report(tables: dict[str, pl.DataFrame], summary: dict[str, Any], decisions: pl.DataFrame | None) -> str:
    """The page for `KnowledgeBase.tables()`. `decisions` are those that the build has already applied."""
    entities = _best(tables["entities"]).sort("iteration", maintain_order=True)
    parts = {"entities": entities.select("name", "category", "score", "iteration", "mentions", "spellings", "patterns")}
    if "facts" in tables:
        facts = _best(tables["facts"])
        parts["facts"] = facts.select(*FACT_COLUMNS, "score", "known", "passages")
        if "evidence" in tables:
            parts["passages"], parts["texts"] = _choose_passages(facts, tables["evidence"])
    if decisions is not None:
        parts["applied"] = decisions.select("decision", *ENTITY_COLUMNS, *FACT_COLUMNS)
    estimate = summary.get("estimate") or {}
    if estimate.get("curve"):
        parts["curve"] = pl.DataFrame(estimate["curve"], strict=False).sort("score")

    floats = pl.selectors.float().cast(pl.Float64).fill_nan(None).round(4)
    columns = {name: frame.with_columns(floats).to_dict(as_series=False) for name, frame in parts.items()}
    # Without any "<", no text can close the script element that holds it.
    data = json.dumps(columns, ensure_ascii=False, separators=(",", ":")).replace("<", r"\u003c")
    cut_off = estimate.get("cut_off")
    return fill_template(
        FOLDER / "template.html",
        summary=summary,
        sizes={name: len(table) for name, table in tables.items()},
        max_rows=MAX_ROWS,
        counts=count_rows(tables, cut_off),
        data=data,
        # All pages opened from disk may share one browser store, so each keeps its decisions under its own key.
        digest=hashlib.sha256(data.encode()).hexdigest()[:16],
        style=(FOLDER / "style.css").read_text(encoding="utf-8"),
        script="\n".join((FOLDER / name).read_text(encoding="utf-8") for name in SCRIPTS),
    )


def _best(table: pl.DataFrame) -> pl.DataFrame:
    return table.sort("score", descending=True, nulls_last=True, maintain_order=True).head(MAX_ROWS)


def _choose_passages(facts: pl.DataFrame, evidence: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each fact's passages, heaviest first, and their distinct texts. Facts and texts are named by row number."""
    length = pl.col("text").str.len_chars().cast(pl.Int64)
    passages = (
        evidence.join(facts.select(FACT_COLUMNS).with_row_index("fact"), on=FACT_COLUMNS, maintain_order="left")
        .sort("fact", "weight", descending=[False, True], maintain_order=True)
        .with_columns(place=pl.int_range(pl.len()).over("fact"))
        .filter(pl.col("place") < MAX_PASSAGES_PER_FACT)
        # Where room is short, the tenth passage of the best fact is worth as much as the first of the tenth best.
        .sort((pl.col("fact") + 1) * (pl.col("place") + 1), maintain_order=True)
        .filter((length * pl.col("text").is_first_distinct() + PASSAGE_OVERHEAD).cum_sum() <= MAX_PASSAGE_CHARACTERS)
    )
    passages_by_number = passages.select(
        "fact",
        "document",
        "head_start",
        "head_end",
        "tail_start",
        "tail_end",
        "weight",
        pl.col("text").rank("dense") - 1,
    )
    return passages_by_number, passages.select(pl.col("text").unique().sort())
