"""The formats of bag data, each read as the same flat records."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any

import polars as pl

from hf_bootnre.corpus.files import file_type, open_bytes, read_json, read_lines
from hf_bootnre.corpus.sheets import HEADER_WITHIN_ROWS, column_key
from hf_bootnre.corpus.tables import JSON_TYPES, WORKBOOK_TYPES, Table, stream_table
from hf_bootnre.messages import InputError
from hf_bootnre.models.bag_inputs import OFFSETS, locate
from hf_bootnre.models.name_spans import PairSpans, Span, as_offset, check_span, find_pair

type Record = tuple[int, str, str, str, str, str, str, PairSpans | None]
"""Row, head id, tail id, head, tail, relation, text, and the names' characters if both occur. "" is a missing cell."""

LIN_CELLS = 6
LIN_END = "###END###"
NESTED_KEYS = {"h", "t", "sentences"}
_SURROGATE = re.compile("[\ud800-\udfff]")


def read_records(source: Table, name: str, labelled: bool) -> Iterator[Record]:
    """Read any of the formats, which are told apart by their content. `name` is what messages call the source."""
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if file_type(path) == ".parquet":
            with open_bytes(path) as file:
                if NESTED_KEYS & _parquet_columns(file):
                    return _nested(enumerate(pl.read_parquet(path).iter_rows(named=True), 1), name)
        elif file_type(path) not in WORKBOOK_TYPES:
            top = [line for line in islice(read_lines(path), HEADER_WITHIN_ROWS) if line.strip()]
            if file_type(path) in JSON_TYPES or (top and top[0].lstrip().startswith(("{", "[{"))):
                return _nested(read_json(path), name)
            if not any(map(_is_header, top)) and any(line.count("\t") >= LIN_CELLS - 1 for line in top):
                return _lin(path, name)
        return _table(source, name, labelled)

    if isinstance(source, Mapping) and any(hasattr(split, "features") for split in source.values()):
        raise InputError(f"{name} has the splits {', '.join(source)}. Give one of them, such as bags['train'].")
    columns = getattr(source, "column_names", None) or list(getattr(source, "columns", ()))
    if NESTED_KEYS.intersection(columns):
        return _nested(enumerate(_dicts(source), 1), name)
    if columns or isinstance(source, Mapping) or not isinstance(source, Iterable):
        return _table(source, name, labelled)
    rows = iter(source)
    first = list(islice(rows, 1))
    if first and isinstance(first[0], Mapping):
        return _nested(enumerate(chain(first, rows), 1), name)
    return _table(chain(first, rows), name, labelled or any(isinstance(row, tuple | list) and row[3:] for row in first))


def _parquet_columns(file: Any) -> set[str]:
    try:
        return set(pl.read_parquet_schema(file))
    except pl.exceptions.PolarsError:
        return set()  # The table reader explains the damage.


def _is_header(line: str) -> bool:
    return {"head", "tail"} <= {column_key(cell.strip('" ')) for cell in line.split("\t")}


def _dicts(source: Any) -> Iterator[dict[str, Any]]:
    if hasattr(source, "iter_rows"):
        yield from source.iter_rows(named=True)
    elif hasattr(source, "itertuples"):
        yield from source.to_dict("records")
    else:
        label: Any = (source.features or {}).get("relation")
        for row in source.with_format(None):
            yield row | {"relation": label.int2str(row["relation"])} if hasattr(label, "int2str") else row


def _lin(path: Path, name: str) -> Iterator[Record]:
    for row, line in enumerate(read_lines(path), 1):
        cells = line.partition(LIN_END)[0].split("\t", LIN_CELLS - 1)
        if len(cells) < LIN_CELLS:
            if not line.strip():
                continue
            raise InputError(
                f"{name}, row {row} has {len(cells)} cells where Lin's format has {LIN_CELLS}: "
                "head id, tail id, head, tail, relation and sentence, between tabs. Complete or remove the row."
            )
        head_id, tail_id, head, tail, relation, text = map(str.strip, cells)
        if "rb-" in text:  # The Penn Treebank's spelling of brackets.
            text = text.replace("-lrb- ", "( ").replace(" -rrb-", " )")
        yield row, head_id, tail_id, head, tail, relation, text, find_pair(text, head, tail)


def _table(source: Table, name: str, labelled: bool) -> Iterator[Record]:
    required = ["head", "relation", "tail", "text"] if labelled else ["head", "tail", "text"]
    optional = [column for column in ("relation", "head_id", "tail_id", *OFFSETS) if column not in required]
    rows = stream_table(source, required, optional, name=name, verbatim=["text"])
    return _nested(
        ((row, dict(zip(required + optional, cells, strict=True))) for row, cells in rows if any(cells)), name
    )


def _nested(rows: Iterable[tuple[int, Any]], name: str) -> Iterator[Record]:
    for row, value in rows:
        try:
            if not isinstance(value, dict | Mapping):
                raise ValueError(f"It is {value!r:.60}. Write one object for each sentence or bag.")
            if "head" not in value and "h" not in value:
                value = {column_key(key): item for key, item in value.items()}
            head_id, tail_id, head, tail, sentences = _opennre(value) if "h" in value else _pair(value)
            relations = value.get("anno_relation_list") or value.get("relations", value.get("relation"))
            if relations is None or isinstance(relations, str | int | float):
                relations = [relations]
            for text, spans in sentences or [("", None)]:
                for relation in list(relations) or ["NA"]:
                    yield row, _cell(head_id), _cell(tail_id), head, tail, _cell(relation), text, spans
        except KeyError as error:
            raise InputError(
                f"{name}, row {row} has no {error}. A row holds head, tail and text (or sentences), "
                "or OpenNRE's h, t and text (or token)."
            ) from None
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"{name}, row {row}: {error}") from None


type _Pair = tuple[Any, Any, str, str, list[tuple[str, PairSpans | None]]]


def _pair(row: Mapping[str, Any]) -> _Pair:
    """A row of a plain table, or a whole bag as the pipeline takes it."""
    head, tail = _cell(row["head"]), _cell(row["tail"])
    sentences = row["sentences"] if "sentences" in row else [{**row, "text": row["text"] or ""}]
    if isinstance(sentences, str):
        raise ValueError("`sentences` must be a list.")
    located = [locate(head, tail, sentence) for sentence in sentences]
    return row.get("head_id"), row.get("tail_id"), head, tail, [(_whole(text), spans) for text, spans in located]


def _opennre(row: Mapping[str, Any]) -> _Pair:
    tokens = row.get("token") if row.get("text") is None else None
    text = _whole(row["text"] if tokens is None else " ".join(tokens))
    (head, head_span), (tail, tail_span) = _entity(row["h"], text, tokens), _entity(row["t"], text, tokens)
    spans = head_span + tail_span if head_span and tail_span else find_pair(text, head, tail)
    return row["h"].get("id"), row["t"].get("id"), head, tail, [(text, spans)]


def _entity(entity: Any, text: str, tokens: list[str] | None) -> tuple[str, Span | None]:
    if not isinstance(entity, dict):
        raise ValueError(f'Found {entity!r:.60} where an object such as {{"name": "Oslo", "pos": [0, 4]}} belongs.')
    if (place := entity.get("pos")) is None:
        return _cell(entity["name"]), None
    try:
        start, end = map(as_offset, place)
    except TypeError, ValueError:
        raise ValueError(f"pos is {place!r:.60}. Give a start and an end, as whole numbers.") from None
    if tokens is not None:
        if not 0 <= start < end <= len(tokens):
            raise ValueError(f"pos is {place}, but there are {len(tokens)} tokens. With `token`, it counts tokens.")
        start, end = sum(map(len, tokens[:start])) + start, sum(map(len, tokens[:end])) + end - 1
    name = _cell(entity.get("name")) or text[start:end]
    check_span(text, name, start, end)
    return name, (start, end)


def _cell(value: object) -> str:
    if type(value) is str:
        return value.strip() if value.isascii() else _whole(value.strip())  # The test spares most cells a call.
    if isinstance(value, list | dict):
        raise ValueError(f"Found {value!r:.60} where one name or label belongs.")
    return "" if value is None or value != value else str(value)


def _whole(text: str) -> str:
    """JSON can hold half an emoji, which no other library accepts. Offsets stay as they are."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
