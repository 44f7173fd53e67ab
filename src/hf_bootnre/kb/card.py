"""A knowledge base's README.md, whose metadata makes its folder a dataset on the Hub."""

import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import polars as pl

LIBRARIES = ["hf-bootnre", "transformers", "torch", "datasets"]


def render_card(tables: dict[str, pl.DataFrame], summary: dict[str, Any], format_version: int) -> str:
    """The card for `KnowledgeBase.tables()`."""
    return fill_template(
        Path(__file__).with_name("card_template.md"),
        summary=summary,
        sizes={name: len(table) for name, table in tables.items()},
        counts=count_rows(tables),
        versions={library: version(library) for library in LIBRARIES},
        format_version=format_version,
    )


def count_rows(tables: dict[str, pl.DataFrame], cut_off: float | None = None) -> dict[str, list[dict[str, Any]]]:
    """By category for "entities" and by relation for "facts": how many rows were given, found, and found `likely`."""
    counts = {}
    for name, label, given in [
        ("entities", "category", pl.col("iteration") == 0),
        ("facts", "relation", pl.col("known")),
    ]:
        if name in tables:
            likely = ~given & (pl.col("score") >= (cut_off or 0))
            groups = (
                tables[name].group_by(label=label).agg(given=given.sum(), found=(~given).sum(), likely=likely.sum())
            )
            counts[name] = groups.sort("label").to_dicts()
    return counts


def fill_template(path: Path, **values: Any) -> str:
    """Render the card or the report. Any key of the summary may be absent, and text in HTML is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(path.parent),
        autoescape=jinja2.select_autoescape(),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.ChainableUndefined,
    )
    environment.filters |= {"markdown": _escape_markdown, "number": "{:,}".format, "percent": "{:.0%}".format}
    return environment.get_template(path.name).render(values)


def _escape_markdown(text: object) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$]|\b_|_\b", r"\\\g<0>", " ".join(str(text).split()))
