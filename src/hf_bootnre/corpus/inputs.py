"""The user's seeds and known facts."""

from collections.abc import Iterable, Mapping, Sequence

lazy import polars as pl

from hf_bootnre.corpus.files import Notes
from hf_bootnre.corpus.matching import fold
from hf_bootnre.corpus.sheets import column_key
from hf_bootnre.corpus.tables import Table, describe, read_table
from hf_bootnre.messages import InputError

MAX_NAME_CHARACTERS = 1_000


def read_seeds(source: Table | Mapping[str, Iterable[str]]) -> pl.DataFrame:
    """Read a table `name,category`, or `{category: [names]}`, as the columns name, category and row."""
    if isinstance(source, Mapping) and not {"name", "category"} <= set(map(column_key, source)):
        groups = {category: [names] if isinstance(names, str) else list(names) for category, names in source.items()}
        source = [(name, category) for category, names in groups.items() for name in names or [""]]
    seeds = _read(source, ["name", "category"], label_column="category", name="seeds")
    first: dict[str, tuple[str, int]] = {}
    for name, category, row in seeds.iter_rows():
        other, other_row = first.setdefault(fold(name), (category, row))
        if other != category:
            raise InputError(
                f"{describe(source, 'seeds')}: the seed {name!r} is in two categories, {other!r} (row {other_row}) "
                f"and {category!r} (row {row}). Keep one of them."
            )
    return seeds


def read_facts(source: Table) -> pl.DataFrame:
    """Read a table `head,relation,tail` as the columns head, relation, tail and row."""
    return _read(source, ["head", "relation", "tail"], label_column="relation", name="facts")


def _read(source: Table, columns: Sequence[str], *, label_column: str, name: str) -> pl.DataFrame:
    """The complete, distinct rows. Each label (category or relation) is spelt as in its first row."""
    table, label = read_table(source, columns, name=name), describe(source, name)
    notes = Notes(label)
    spellings: dict[str, str] = {}
    kept: dict[tuple[str, ...], int] = {}
    for *values, row in table.iter_rows():
        cells = {column: " ".join(value.split()) for column, value in zip(columns, values, strict=True)}
        if long := [column for column, cell in cells.items() if len(cell) > MAX_NAME_CHARACTERS]:
            raise InputError(
                f"{label}, row {row}: the {long[0]} is over {MAX_NAME_CHARACTERS:,} characters long. "
                "Give one name in each cell, and check the quote marks."
            )
        if empty := [column for column, cell in cells.items() if not fold(cell)]:
            notes.add(f"rows skipped for having no {' or '.join(empty)}", f"row {row}")
            continue
        spelling = spellings.setdefault(fold(cells[label_column]).rstrip("."), cells[label_column])
        if spelling != cells[label_column]:
            notes.add(f"rows whose {label_column} {cells[label_column]!r} is read as {spelling!r}", f"row {row}")
            cells[label_column] = spelling
        if kept.setdefault(tuple(cells.values()), row) != row:
            notes.add("repeated rows skipped", f"row {row}")
    notes.report()
    if not kept:
        raise InputError(f"{label} has no complete row. Add rows that give {', '.join(columns)}.")
    return pl.DataFrame([(*cells, row) for cells, row in kept.items()], table.schema, orient="row")
