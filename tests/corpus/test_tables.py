import datetime
import gzip
import json

import datasets
import openpyxl
import polars as pl
import pytest

from hf_bootnre.corpus import files
from hf_bootnre.corpus.tables import read_table, stream_table
from hf_bootnre.messages import InputError

ROWS = [("Zürich", "city"), ("Washington, D.C.", "city"), ("NA", "null"), ("007", "agent")]
CLEAN = 'name,category\nZürich,city\n"Washington, D.C.",city\nNA,null\n007,agent\n'
SEMICOLONS = "name;category\n" + "".join(f"{name};{category}\n" for name, category in ROWS)
RECORDS = [{"Name": name, "note": 1, "CATEGORY": category} for name, category in ROWS]


def read(source):
    return read_table(source, ["name", "category"], name="seeds")


def save(folder, content, name="seeds.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize(
    ("name", "content"),
    {
        "clean.csv": CLEAN,
        "semicolons.csv": SEMICOLONS,
        "tabs.txt": SEMICOLONS.replace(";", "\t"),
        "excel.CSV": "\ufeffsep=;\r\n" + SEMICOLONS.replace("\n", "\r\n"),
        "mac.csv": CLEAN.replace("\n", "\r").rstrip(),
        "title.csv": '"My seeds, by name\n\n' + CLEAN,
        "empty-rows.csv": CLEAN.replace("\n", "\n\n,\n \n"),
        "spaces.csv": SEMICOLONS.replace(";", "\u00a0; ").replace("name", " Name"),
        "trailing-delimiters.csv": CLEAN.replace("\n", ",,\n"),
        "reordered.csv": "n;CATEGORY;Name\n" + "".join(f"1;{category};{name}\n" for name, category in ROWS),
        "decomposed.csv": CLEAN.replace("ü", "u\u0308"),
        "joined.csv": CLEAN.replace("NA,", "\ufeffname,category\nNA,"),
        "packed.csv.gz": gzip.compress(CLEAN.encode(), mtime=0),
        "lines.jsonl": "\n\n".join(map(json.dumps, RECORDS)),
        "array.json": json.dumps(RECORDS, indent=2),
    }.items(),
    ids=lambda value: value if len(value) < 30 else "",
)
def test_files_as_people_save_them(tmp_path, name, content):
    assert read(save(tmp_path, content, name)).drop("row").rows() == ROWS


@pytest.mark.parametrize(
    "make",
    [
        list,
        iter,
        pl.DataFrame,
        datasets.Dataset.from_list,
        lambda records: datasets.Dataset.from_list(records).to_iterable_dataset(),
        lambda records: datasets.Dataset.from_list(records).class_encode_column("CATEGORY"),
        lambda records: pl.DataFrame(records).to_pandas(),
        lambda records: pl.DataFrame(records).to_dict(as_series=False),
        lambda _: ROWS,
    ],
)
def test_tables_in_memory(make):
    assert read(make(RECORDS)).rows() == [(*cells, row) for row, cells in enumerate(ROWS, 1)]


def test_parquet_and_pandas_give_missing_cells_as_empty_and_numbers_as_typed(tmp_path):
    frame = pl.DataFrame({"name": [1984, None], "category": [None, "book"]})
    frame.write_parquet(tmp_path / "seeds.parquet")
    for source in (tmp_path / "seeds.parquet", frame.to_pandas()):
        assert read(source).rows() == [("1984", "", 1), ("", "book", 2)]


def test_workbook_with_a_cover_sheet_a_title_and_merged_cells(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["About this file"])
    sheet = workbook.create_sheet("Seeds")
    for row in [[], [None, "My seeds"], [None, "Category", "Name"], [None, "book", 1984], [None, None, "007"]]:
        sheet.append(row)
    sheet.append([None, "day", datetime.date(2001, 2, 3)])
    sheet.merge_cells("B4:B5")
    workbook.save(tmp_path / "seeds.xlsx")
    assert read(tmp_path / "seeds.xlsx").rows() == [("1984", "book", 4), ("007", "book", 5), ("2001-02-03", "day", 6)]


def test_rows_are_numbered_as_in_an_editor(tmp_path):
    path = save(tmp_path, 'Title\nname,category\n\n"two\nlines",a\nOslo,b\n')
    assert read(path)["row"].to_list() == [4, 6]


def test_one_column_keeps_its_commas_and_optional_columns_come_empty(tmp_path):
    table = read_table(save(tmp_path, 'text\nOslo, Norway; a city\n"Lima, Peru"\n'), ["text"], ["id"], name="corpus")
    assert table.rows() == [("Oslo, Norway; a city", "", 2), ("Lima, Peru", "", 3)]


def test_a_verbatim_column_keeps_its_offsets():
    rows = stream_table([(" e\u0301 ", " e\u0301 ")], ["text", "head"], name="bags", verbatim=["text"])
    assert list(rows) == [(1, [" e\u0301 ", "é"])]


def test_a_header_alone_gives_an_empty_table(tmp_path):
    table = read(save(tmp_path, "name,category\n"))
    assert (table.height, table.columns) == (0, ["name", "category", "row"])


def test_only_spreadsheet_formats_lose_the_formula_guard(tmp_path):
    assert read(save(tmp_path, "name,category\n'=A1,'tis\n")).row(0)[:2] == ("=A1", "'tis")
    assert read([("'=A1", "x")]).item(0, "name") == "'=A1"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", CLEAN.encode("cp1252"), "line 2 is not UTF-8"),
        ("a.csv", CLEAN.encode("utf-16"), "line 1 is not UTF-8"),
        ("a.csv", CLEAN.encode("utf-16-le"), "line 1 is not UTF-8"),
        ("a.csv", "", "no column 'name' or 'category'. It is empty"),
        ("a.csv", "name;type\nOslo;city\n", "no column 'category'. Found: name, type"),
        ("a.csv", "name,category,Name\na,b,c\n", "2 columns named 'name'"),
        ("a.csv", "name,category\nOslo,city\nWashington, D.C.,city\n", "row 3 has 3 cells"),
        ("a.csv", "name,category,note\nOslo,city,\nWashington, D.C.,city,\n", "row 3 has 4 cells"),
        ("a.csv", 'name,category\n"Oslo,city\nLima,city\n', "row 2: a cell opens with a quote"),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-12], "not a whole gzip file"),
        ("a.xlsx", CLEAN, "cannot be read as a workbook"),
        ("a.parquet", CLEAN, "cannot be read as Parquet"),
        ("a.jsonl", '{"name": "a", "category": "b"}\n__import__("os").abort()\n', "line 2 is not valid JSON"),
        ("a.jsonl", '{"name": ["a", "b"], "category": "c"}', "row 1: 'name' must be text"),
        ("a.jsonl", "42", "row 1 is 42"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_errors_name_the_file_and_the_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(save(tmp_path, content, name))


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="cannot be read"):
        read(tmp_path)


def test_a_row_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_ROW_CHARACTERS", 20)
    with pytest.raises(InputError, match="line 3 is over 20 characters"):
        read(save(tmp_path, CLEAN))
