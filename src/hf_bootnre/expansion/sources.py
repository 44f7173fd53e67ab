"""Telling a graph from raw text, and reading a graph in any of its forms."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from hf_bootnre.corpus.files import Notes, file_type
from hf_bootnre.corpus.sheets import MissingColumnsError
from hf_bootnre.corpus.tables import TABLE_TYPES, Table, describe, read_table, stream_table
from hf_bootnre.messages import InputError
from hf_bootnre.models.entity_graph import EntityGraph

from .loaders import GRAPHS, is_conll, load_graph, read_conll

COLUMNS = ["entity", "pattern"]


@dataclass(frozen=True)
class GraphSource:
    """A graph and what came with it.

    mentions: How often each of the graph's names occurs. A table tells only the sum of its counts.
    seeds: Those that were published with it.
    """

    graph: EntityGraph
    mentions: pl.Series
    seeds: Table | None = None


def read_graph(source: Table) -> GraphSource | None:
    """Read "conll", "ontonotes", a table `entity,pattern,count` or a CoNLL-format file. Raw text gives None."""
    seeds, path = None, Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    if isinstance(source, str) and source in GRAPHS and not Path(source).exists():
        published = load_graph(source, key=False)
        edges, seeds = published["edges"].to_polars(), published["seeds"]
    elif _is_edge_table(source):
        edges = _read_edges(source)
    elif path and is_conll(path):
        edges = read_conll(path)
    else:
        if path and path.is_file() and file_type(path) in TABLE_TYPES and not _has_columns(path, ["text"]):
            raise InputError(
                f"{source} is neither a graph nor a corpus. Its header (in JSON, the keys) must name "
                "`entity` and `pattern`, with `count` if you have it, or else `text`."
            )
        return None
    mentions = pl.max("mentions") if "mentions" in edges.columns else pl.sum("count").round().cast(pl.Int64)
    return GraphSource(_numbered(edges), edges.group_by("entity").agg(n=mentions).sort("entity")["n"], seeds)


def _numbered(edges: pl.DataFrame) -> EntityGraph:
    """What `EntityGraph.from_edges` gives, without a Python string for every cell."""
    names, patterns = (edges[column].unique().sort().to_list() for column in COLUMNS)
    rows, columns = ((edges[column].rank("dense").cast(pl.Int64) - 1).to_torch() for column in COLUMNS)
    return EntityGraph.from_numbers(names, patterns, rows, columns, edges["count"].cast(pl.Float64).to_torch())


def _is_edge_table(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        try:
            return os.path.isfile(path) and _has_columns(path, COLUMNS)  # noqa: PTH113 (it takes a name of any length)
        except InputError:
            if file_type(path) in TABLE_TYPES:
                raise
            return False  # Such as a PDF file.
    if isinstance(source, Sequence) and source and not isinstance(source[0], Mapping):
        return isinstance(source[0], list | tuple)
    return _has_columns(source, COLUMNS)


def _has_columns(source: Table, columns: list[str]) -> bool:
    try:
        with closing(stream_table(source, columns, name="the source")) as rows:  # type: ignore[type-var]
            next(rows, None)
    except MissingColumnsError:
        return False
    return True


def _read_edges(source: Table) -> pl.DataFrame:
    label, table = describe(source, "the graph"), read_table(source, COLUMNS, ["count"], name="the graph")
    count = pl.col("count").replace("", "1").cast(pl.Float64, strict=False)
    is_ambiguous = pl.col("count").str.contains(r"^[1-9][0-9]{0,2}\.[0-9]{3}$")  # A thousand and more, in German.
    for row, cell in table.filter(is_ambiguous | ~count.is_between(0, 1e12).fill_null(False))["row", "count"].rows():
        raise InputError(f"{label}, row {row}: the count is {cell!r}. Give a whole number in plain digits, or none.")
    table = table.with_columns(count)
    notes = Notes(label)
    for reason, unusable in {
        "rows skipped for having no entity or no pattern": (pl.col("entity") == "") | (pl.col("pattern") == ""),
        "rows skipped for a count of 0": pl.col("count") == 0,
    }.items():
        for row in table.filter(unusable)["row"]:
            notes.add(reason, f"row {row}")
        table = table.filter(~unusable)
    notes.report()
    if table.is_empty():
        raise InputError(f"{label} has no edge. Add rows that give an entity and a pattern.")
    return table
