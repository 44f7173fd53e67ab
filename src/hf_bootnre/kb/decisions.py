"""A reviewer's decisions: rows accepted or rejected in report.html or in a spreadsheet."""

from pathlib import Path
from typing import NamedTuple

import polars as pl

from hf_bootnre.corpus.matching import fold
from hf_bootnre.corpus.tables import Table, describe, read_table
from hf_bootnre.messages import InputError, log

ENTITY_COLUMNS = ["name", "category"]
FACT_COLUMNS = ["head", "relation", "tail"]
SCHEMA = pl.Schema(
    dict.fromkeys(["decision", *ENTITY_COLUMNS, *FACT_COLUMNS], pl.String) | {"row": pl.Int64, "source": pl.String}
)


class Decision(NamedTuple):
    """One row. It fills the entity columns or the fact columns, and leaves the others empty."""

    decision: str
    name: str
    category: str
    head: str
    relation: str
    tail: str
    row: int
    source: str

    def __str__(self) -> str:
        subject = f"{self.name!r} as {self.category}" if self.name else f"({self.head}, {self.relation}, {self.tail})"
        return f"row {self.row} {self.decision}s {subject}"

    @property
    def subject(self) -> tuple[str, ...]:
        """What is decided on, however it is spelt."""
        return (fold(self.name),) if self.name else (fold(self.head), self.relation, fold(self.tail))

    def contradicts(self, other: Decision) -> bool:
        """For two decisions on one subject. Like a seed, an accepted name has a single category."""
        if self.category == other.category:
            return self.decision != other.decision
        return self.decision == other.decision == "accept"


def read_decisions(source: Table | None, earlier: str | Path | None = None) -> pl.DataFrame:
    """The decisions in `source`, after those kept by the result in the folder `earlier` that they do not overrule.

    Columns: decision ("accept" or "reject"), name, category, head, relation, tail ("" where unused), and for
    messages the row and the source (a file's name without its folder, since the table is saved with the result).
    """
    new = [] if source is None else _read(source)
    by_subject: dict[tuple[str, ...], list[Decision]] = {}
    for decision in new:
        rivals = by_subject.setdefault(decision.subject, [])
        if rival := next(filter(decision.contradicts, rivals), None):
            raise InputError(f"{describe(source, 'decisions')}: {rival}, but {decision}. Delete one of the two rows.")
        rivals.append(decision)

    kept = [old for old in _read_kept(earlier) if not any(map(old.contradicts, by_subject.get(old.subject, [])))]
    decisions = pl.DataFrame(kept + new, SCHEMA, orient="row")
    decisions = decisions.unique(ENTITY_COLUMNS + FACT_COLUMNS, keep="last", maintain_order=True)
    if n_kept := len(set(kept) & set(decisions.iter_rows())):
        log.info(f"Keeping {n_kept:,} of the decisions of the earlier result.")
    return decisions


def _read(source: Table) -> list[Decision]:
    label = describe(source, "decisions")
    table = read_table(source, ["decision"], ENTITY_COLUMNS + FACT_COLUMNS, name="decisions")
    table = table.with_columns(pl.col("decision").str.to_lowercase(), source=pl.lit(Path(label).name))
    # Someone who adds a `decision` column to facts.csv leaves most of it empty.
    if n_blank := (table["decision"] == "").sum():
        log.info(f"{label}: skipped {n_blank:,} of {len(table):,} rows, whose decision is empty.")
    decisions = [Decision(*row) for row in table.filter(pl.col("decision") != "").select(SCHEMA.names()).iter_rows()]
    for decision in decisions:
        if decision.decision not in ("accept", "reject"):
            raise InputError(
                f"{label}, row {decision.row}: {decision.decision!r} is not a decision. Write accept or reject."
            )
        filled = [column for column in ENTITY_COLUMNS + FACT_COLUMNS if getattr(decision, column)]
        if filled not in (ENTITY_COLUMNS, FACT_COLUMNS):
            raise InputError(
                f"{label}, row {decision.row} fills {', '.join(filled) or 'only decision'}. "
                "Fill either name and category, or head, relation and tail."
            )
    return decisions


def _read_kept(folder: str | Path | None) -> list[Decision]:
    if folder is None or not (path := Path(folder, "state", "decisions.parquet")).is_file():
        return []
    try:
        kept = pl.read_parquet(path, columns=SCHEMA.names(), glob=False)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"The earlier decisions in {path} cannot be read ({error}). Delete that file to build without them."
        ) from error
    kept = kept.with_columns(source="earlier " + pl.col("source").str.strip_prefix("earlier "))
    return [Decision(*row) for row in kept.iter_rows()]
