"""Delimited text and spreadsheets: finding the header, and reading the rows below it as records."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

lazy import python_calamine

from hf_bootnre.corpus.files import MAX_ROW_CHARACTERS, Notes, file_type, open_bytes, read_lines
from hf_bootnre.messages import InputError, log

type Rows = Iterable[tuple[int, Sequence[Any]]]
type Records = Iterator[tuple[int, dict[str, Any]]]

HEADER_WITHIN_ROWS = 50
# `read_lines` lets no NUL through, so this delimiter leaves each line in one cell.
_ONE_COLUMN = "\0"


class MissingColumnsError(InputError):
    """A table lacks a column that it needs."""


def column_key(heading: object) -> str:
    """The form in which headings are compared: `Head ID ` gives `head_id`."""
    return "_".join(str(heading).strip("\ufeff\u200b#").lower().replace("-", " ").split())


def missing_columns(source: str, required: Sequence[str], found: Iterable[object]) -> MissingColumnsError:
    """The error for a table whose headings, `found`, lack some of the `required` columns."""
    headings = [str(heading).strip() for heading in found if str(heading).strip()]
    missing = [column for column in required if column not in map(column_key, headings)]
    seen = f"Found: {', '.join(headings)[:200]}" if headings else "It is empty"
    return MissingColumnsError(
        f"{source} has no column {' or '.join(map(repr, missing))}. {seen}. "
        f"The header (in JSON, the keys) must name: {', '.join(required)}."
    )


def read_delimited(path: Path, required: Sequence[str], columns: Sequence[str]) -> Records:
    """Stream a CSV file, with whichever delimiter reveals a header that has the `required` columns."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    lines = read_lines(path)
    top = list(islice(lines, HEADER_WITHIN_ROWS))
    # Line by line, so that a stray quote mark in a title cannot swallow the header.
    headers = [
        (number, next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True)), delimiter)
        for number, line in enumerate(top, 1)
        for delimiter in (_ONE_COLUMN, ",", ";", "\t", "|")
    ]
    number, header, delimiter = max(headers, key=lambda h: _fit(h[1], required, columns), default=(0, [], ","))
    if not _fit(header, required, columns)[0]:
        raise missing_columns(str(path), required, header)
    rows = _split_cells(path, chain(top[number:], lines), delimiter, number + 1)
    return _records(str(path), header, rows, required, columns, loose_cells=False)


def read_workbook(path: Path, required: Sequence[str], columns: Sequence[str]) -> Records:
    """Read the first sheet of an Excel or OpenDocument workbook that has the `required` columns."""
    with open_bytes(path) as file:
        try:
            workbook = python_calamine.CalamineWorkbook.from_filelike(file)
            sheets = {
                name: _cells(workbook.get_sheet_by_name(name, load_merged_cells=file_type(path) != ".ods"))
                for name in workbook.sheet_names
            }
        except python_calamine.CalamineError as error:
            raise InputError(f"{path} cannot be read as a workbook ({error}). Save it again as .xlsx.") from None
    headers = {
        name: max(rows[:HEADER_WITHIN_ROWS], key=lambda row: _fit(row, required, columns), default=[])
        for name, rows in sheets.items()
    }
    usable = [name for name, header in headers.items() if _fit(header, required, columns)[0]]
    if not usable:
        raise missing_columns(str(path), required, max(headers.values(), key=lambda row: _fit(row, required, columns)))
    name, *others = usable
    if others:
        log.warning(f"{path}: only the sheet {name!r} is read, not {', '.join(map(repr, others))}.")
    above = sheets[name].index(headers[name]) + 1
    return _records(
        str(path), headers[name], enumerate(sheets[name][above:], above + 1), required, columns, loose_cells=True
    )


def _fit(cells: Sequence[Any], required: Sequence[str], columns: Sequence[str]) -> tuple[bool, int, bool]:
    """How much a row looks like the header. If none will do, the error quotes one that has several cells."""
    keys = {column_key(cell) for cell in cells if len(str(cell)) < 100} - {""}
    return keys.issuperset(required), len(keys.intersection(columns)), len(keys) > 1 and not keys.issuperset(required)


def _cells(sheet: python_calamine.CalamineSheet) -> list[list[Any]]:
    """A sheet's rows. A cell that is merged downwards gives its value to each row that it covers."""
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            with suppress(IndexError):  # An empty merged range can lie outside the filled area.
                row[left] = rows[top][left]
    return rows


def _split_cells(path: Path, lines: Iterable[str], delimiter: str, first_line: int) -> Rows:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = first_line
    try:
        for cells in reader:
            yield number, cells
            number = first_line + reader.line_num
    except csv.Error:
        raise InputError(
            f"{path}, row {number}: a cell opens with a quote mark and does not end with one. "
            'Put the whole cell in quotes and double those inside it: """Weird Al"" Yankovic".'
        ) from None


def _records(
    source: str,
    header: Sequence[Any],
    rows: Rows,
    required: Sequence[str],
    columns: Sequence[str],
    *,
    loose_cells: bool,
) -> Records:
    keys = [column_key(cell) for cell in header]
    for column in columns:
        if keys.count(column) > 1:
            raise InputError(
                f"{source} has {keys.count(column)} columns named {column!r}. Rename or remove the others."
            )
    places = {column: keys.index(column) for column in columns if column in keys}
    width = max(index for index, key in enumerate(keys) if key) + 1

    notes, usual = Notes(source), 0
    for number, cells in rows:
        usual = usual or max(len(cells), len(keys))
        # An unquoted delimiter shifts the cells. If the last column is one that is often empty, only their count tells.
        shifted = any(cells[width - 1 :]) and len(cells) > usual and keys[width - 1] not in required
        if not loose_cells and len(cells) > len(keys) and (shifted or any(map(str.strip, cells[width:]))):
            raise InputError(
                f"{source}, row {number} has {len(cells)} cells, but the header has {len(keys)}. "
                "Put quotes around a cell that holds the delimiter."
            )
        record = {column: cells[place] if place < len(cells) else "" for column, place in places.items()}
        if cells == header:
            notes.add("repeats of the header skipped", f"row {number}")
        elif any(cell != "" for cell in cells):
            yield number, record
    notes.report()
