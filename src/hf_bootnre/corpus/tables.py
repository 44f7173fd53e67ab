"""One reader for every table: seeds, facts, decisions, graphs, bags and corpora."""

import datetime
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import batched
from pathlib import Path
from typing import Any

lazy import polars as pl
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from hf_bootnre.corpus.files import file_type, open_bytes, read_json
from hf_bootnre.corpus.sheets import column_key, missing_columns, read_delimited, read_workbook
from hf_bootnre.messages import InputError

type Table = str | os.PathLike[str] | Iterable[Any] | pl.DataFrame
"""A path, or a `datasets.Dataset`, a pandas or polars frame, a dict of columns, or a list of dicts or of tuples."""

JSON_TYPES = {".jsonl", ".ndjson", ".json"}
WORKBOOK_TYPES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
TABLE_TYPES = JSON_TYPES | WORKBOOK_TYPES | {".csv", ".tsv", ".parquet"}

_GUARDED_FORMULA = re.compile(r"'+[=+\-@]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def describe(source: object, name: str) -> str:
    """What messages call a source: its path, or `name` for data in memory."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else name


def read_table(source: Table, required: Sequence[str], optional: Sequence[str] = (), *, name: str) -> pl.DataFrame:
    """Read the given columns as stripped NFC strings, plus `row`, the number that the user's editor shows.

    An empty cell or an absent optional column gives "". Rows with nothing in any of the columns are left out.
    """
    schema: dict[str, Any] = dict.fromkeys([*required, *optional], pl.String) | {"row": pl.Int64}
    rows = ((*cells, row) for row, cells in stream_table(source, required, optional, name=name) if any(cells))
    parts = [pl.DataFrame(part, schema, orient="row") for part in batched(rows, 50_000, strict=False)]
    return pl.concat(parts, rechunk=True) if parts else pl.DataFrame(schema=schema)


def stream_table(
    source: Table, required: Sequence[str], optional: Sequence[str] = (), *, name: str, verbatim: Sequence[str] = ()
) -> Iterator[tuple[int, list[str]]]:
    """Like `read_table`, but one (row, cells) at a time, in bounded memory.

    verbatim: columns to leave unstripped and unnormalised, because offsets point into them.
    """
    label, columns = describe(source, name), [*required, *optional]
    records: Iterable[tuple[int, Any]]
    guarded = False
    if not isinstance(source, str | os.PathLike):
        records = enumerate(_rows_in_memory(source, label, required, columns), 1)
    elif (kind := file_type(path := Path(source).expanduser())) in JSON_TYPES:
        records = read_json(path)
    elif kind == ".parquet":
        records = enumerate(_parquet_rows(path, required, columns), 1)
    else:
        records = (read_workbook if kind in WORKBOOK_TYPES else read_delimited)(path, required, columns)
        guarded = True

    headings: tuple[Any, ...] | None = None
    places: list[Any] = []
    for row, record in records:
        if isinstance(record, Mapping):
            if headings != tuple(record):
                keys = {column_key(heading): heading for heading in record}
                # Writers of JSON leave out empty fields, so only the first record must be complete.
                if headings is None and not all(column in keys for column in required):
                    raise missing_columns(f"{label}, row {row}", required, record)
                headings, places = tuple(record), [keys.get(column) for column in columns]
            values = [record.get(place) for place in places]
        else:
            values = [record] if isinstance(record, str) or record is None else record
            if not isinstance(values, list | tuple) or not len(required) <= len(values) <= len(columns):
                raise InputError(f"{label}, row {row} is {record!r:.80}. Each row must hold {', '.join(required)}.")
            values = [*values, *[None] * (len(columns) - len(values))]
        cells = [_text(value, label, row, column) for value, column in zip(values, columns, strict=True)]
        cells = [cell if column in verbatim else _tidy(cell) for cell, column in zip(cells, columns, strict=True)]
        yield row, [cell[1:] if _GUARDED_FORMULA.match(cell) else cell for cell in cells] if guarded else cells


def _select(headings: Iterable[Any], label: str, required: Sequence[str], columns: Sequence[str]) -> list[Any]:
    if not set(map(column_key, headings)).issuperset(required):
        raise missing_columns(label, required, headings)
    return [heading for heading in headings if column_key(heading) in columns]


def _parquet_rows(path: Path, required: Sequence[str], columns: Sequence[str]) -> Iterator[dict[str, Any]]:
    with open_bytes(path) as file:
        try:
            table = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            wanted = _select(table.schema_arrow.names, str(path), required, columns)
            for batch in table.iter_batches(256, columns=wanted, use_threads=False):
                yield from batch.to_pylist()
        except pa.ArrowException as error:
            raise InputError(f"{path} cannot be read as Parquet ({error}). Write it again.") from None


def _rows_in_memory(source: Any, label: str, required: Sequence[str], columns: Sequence[str]) -> Iterator[Any]:
    # Frames and datasets are known by their methods, which spares importing their libraries.
    if isinstance(source, Mapping):
        wanted = _select(source, label, required, columns)
        if any(isinstance(source[key], str) for key in wanted) or len({len(source[key]) for key in wanted}) > 1:
            raise InputError(f"The columns of {label} must be lists of the same length.")
        yield from (dict(zip(wanted, row, strict=True)) for row in zip(*(source[key] for key in wanted), strict=True))
    elif hasattr(source, "iter_rows"):
        yield from source.select(_select(source.columns, label, required, columns)).iter_rows(named=True)
    elif hasattr(source, "itertuples"):
        frame = source[_select(source.columns, label, required, columns)].astype(object)
        yield from frame.where(frame.notna(), None).to_dict("records")
    elif getattr(source, "features", None):
        dataset = source.select_columns(_select(source.features, label, required, columns)).with_format("arrow")
        classes = {key: feature.names for key, feature in dataset.features.items() if hasattr(feature, "int2str")}
        for batch in dataset.iter(256):
            for row in batch.to_pylist():
                yield row | {key: dict(enumerate(names)).get(row[key]) for key, names in classes.items()}
    elif isinstance(source, Iterable):
        yield from source
    else:
        raise InputError(f"{label} must be a path, a dataset, a data frame or a list, not {type(source).__name__}.")


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", cell).strip().strip("\ufeff\u200b").strip()


def _text(value: object, label: str, row: int, column: str) -> str:
    """A cell as the user sees it: a spreadsheet's 1984 is not "1984.0"."""
    match value:
        case str():
            # JSON can hold half an emoji, which no other library accepts.
            return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float():
            return "" if value != value else str(value).removesuffix(".0")
        case datetime.datetime():
            return str(value).removesuffix(" 00:00:00")
        case list() | tuple() | dict() | bytes() | os.PathLike():
            raise InputError(f"{label}, row {row}: {column!r} must be text, not {value!r:.60}. Give one string.")
    return str(value)
