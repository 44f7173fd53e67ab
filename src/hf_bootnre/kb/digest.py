"""The few lines about a result that a command prints."""

import textwrap
from pathlib import Path

import polars as pl

from .knowledge_base import KnowledgeBase

N_SHOWN = 10


def describe_result(kb: KnowledgeBase, out: str | Path) -> str:
    """The best new names of each category, the best new facts with a passage for each, and where the rest is."""
    names = kb.entities.to_polars().filter(pl.col("iteration") > 0)
    lines = [
        f"{category}: {len(rows):,} new, such as {'; '.join(rows['name'].head(N_SHOWN))}"
        for (category,), rows in sorted(names.partition_by("category", as_dict=True).items())
    ] or ["No new name was found."]
    if kb.facts is not None:
        facts = kb.facts.to_polars().filter(~pl.col("known"))
        lines += ["", f"New facts: {len(facts):,}. The best:" if len(facts) else "No new fact was found."]
        for fact in facts.head(N_SHOWN).iter_rows(named=True):
            lines.append("  {score:.2f}  {head} | {relation} | {tail}".format_map(fact))
            lines.append(f"        {textwrap.shorten(fact['evidence'], 300, placeholder=' …')}")
    return "\n".join([*lines, "", f"Open {Path(out, 'report.html')} to read and review the result."])
