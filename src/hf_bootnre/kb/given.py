"""What the user knows already: seeds and facts, as their decisions amend them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import polars as pl

from hf_bootnre.corpus.matching import fold, may_recase, nearest
from hf_bootnre.messages import InputError, log

from .decisions import ENTITY_COLUMNS, FACT_COLUMNS, Decision

MAX_LISTED = 10  # Missing seeds in a message. The report lists them all.


@dataclass(frozen=True)
class Given:
    """
    seeds, rejected_names: `name, category`.
    facts, rejected_facts: `head, relation, tail`.
    categories, relations: Those that the user's own tables name. Each end of a relation may become a category.
    """

    seeds: pl.DataFrame
    facts: pl.DataFrame
    rejected_names: pl.DataFrame
    rejected_facts: pl.DataFrame
    categories: list[str]
    relations: list[str]

    def roles(self) -> pl.DataFrame:
        """`name, role` for each end of each fact."""
        ends = [self.facts.select(name=end, role=pl.col("relation") + f" {end}") for end in ("head", "tail")]
        return pl.concat(ends).unique(maintain_order=True)

    def unified(self) -> Given:
        """The same, with one spelling for names that would match the same text. One in mixed case is preferred."""
        tables = [self.seeds, self.facts, self.rejected_names, self.rejected_facts]
        columns = pl.selectors.by_name("name", "head", "tail", require_all=False)
        names = {name for table in tables for column in table.select(columns) for name in column}
        firsts: dict[str, str] = {}
        spellings = {}
        for name in sorted(names, key=lambda name: (name.isupper(), name.islower(), name)):
            first = firsts.setdefault(fold(name), name)
            spellings[name] = first if may_recase(name, first) else name
        respelt = (table.with_columns(columns.replace(spellings)).unique(maintain_order=True) for table in tables)
        seeds, facts, rejected_names, rejected_facts = respelt
        return Given(seeds, facts, rejected_names, rejected_facts, self.categories, self.relations)

    def names(self) -> pl.Series:
        """The distinct names in the seeds and the facts."""
        return pl.concat([self.seeds["name"], self.roles()["name"]]).unique(maintain_order=True)


def apply_decisions(seeds: pl.DataFrame | None, facts: pl.DataFrame | None, decisions: pl.DataFrame) -> Given:
    """Accepted rows join the seeds and facts. A decision overrules a seed or a fact that it contradicts."""

    relations = [] if facts is None else facts["relation"].unique().to_list()
    categories = [] if seeds is None else seeds["category"].unique().to_list()
    categories += [f"{relation} {end}" for relation in relations for end in ("head", "tail")]
    # A label is spelt as in the user's own tables.
    for column, labels in {"category": categories, "relation": relations}.items():
        spellings = {fold(label): label for label in labels}
        decisions = decisions.with_columns(
            pl.Series(column, [spellings.get(fold(label), label) for label in decisions[column]], pl.String)
        )

    def amended(table: pl.DataFrame | None, columns: list[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
        rows = decisions.filter(pl.col(columns[0]) != "")
        accepted, rejected = (rows.filter(decision=verdict).select(columns) for verdict in ("accept", "reject"))
        overruled = {_folded(row) for row in rejected.iter_rows()}
        identity = 1 if columns == ENTITY_COLUMNS else 3  # A name has one category.
        welcomed = {_folded(row)[:identity] for row in accepted.iter_rows()}
        own = [] if table is None else table.select(columns).rows()
        kept = [row for row in own if _folded(row) not in overruled and _folded(row)[:identity] not in welcomed]
        return pl.DataFrame(kept + accepted.rows(), rejected.schema, orient="row"), rejected

    (seeds, rejected_names), (facts, rejected_facts) = amended(seeds, ENTITY_COLUMNS), amended(facts, FACT_COLUMNS)
    return Given(seeds, facts, rejected_names, rejected_facts, categories, relations)


def _folded(row: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(fold, row))


def report_missing_seeds(seeds: pl.DataFrame, is_found: pl.Series, names: Iterable[str]) -> dict[str, Any]:
    """Say how many seeds the input holds, and return that for the summary. A category must keep a seed.

    names: The input's names, among which to look for what a missing seed might have meant.
    """
    missing = seeds.filter(~is_found)
    log.info(f"Found {len(seeds) - len(missing):,} of {len(seeds):,} seeds.")
    empty = missing.join(seeds.filter(is_found), "category", "anti")
    names = list(names) if len(missing) else []

    def listed(table: pl.DataFrame) -> str:
        def hint(name: str) -> str:
            return f" (nearest: {', '.join(near)})" if (near := nearest(name, names)) else ""

        more = f"; and {len(table) - MAX_LISTED:,} more" if len(table) > MAX_LISTED else ""
        return "; ".join(f"{name!r}{hint(name)}" for name in table["name"].head(MAX_LISTED)) + more

    if len(empty):
        raise InputError(
            f"No seed of {', '.join(map(repr, empty['category'].unique(maintain_order=True)))} occurs in the input: "
            f"{listed(empty)}. Give seeds that it holds, or remove the category."
        )
    if len(missing):
        log.warning(f"These seeds are not in the input: {listed(missing)}.")
    return {"given": len(seeds), "found": len(seeds) - len(missing), "missing": missing["name"].to_list()}


def report_unknown_decisions(
    decisions: pl.DataFrame, names: Iterable[str], categories: Iterable[str], relations: Iterable[str] = ()
) -> list[str]:
    """Warn of each decision that names something other than these, and return the warnings."""
    known = {"name": set(map(fold, names)), "category": set(map(fold, categories))}
    known |= {"head": known["name"], "relation": set(map(fold, relations)), "tail": known["name"]}
    warnings = []
    for row in map(Decision._make, decisions.iter_rows()):
        for column, values in known.items():
            if (value := getattr(row, column)) and fold(value) not in values:
                added = " The row adds it." * (row.decision == "accept" and column in {"category", "relation"})
                warnings.append(f"{row.source}, row {row.row}: the {column} {value!r} is not in the input.{added}")
                log.warning(warnings[-1])
                break
    return warnings
