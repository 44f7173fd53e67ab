import gzip
import json
import os
import subprocess
import sys
import textwrap

import datasets
import docx
import polars as pl
import pypdf
import pytest
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from hf_bootnre.corpus.documents import read_documents
from hf_bootnre.messages import InputError
from hf_bootnre.output import staged_folder

TEXTS = [
    "Oslo, the capital of Norway, lies at the head of a long fjord. Ships sail from there to Copenhagen and to Kiel "
    "every day of the year, and the University of Oslo has a campus near the Royal Palace.",
    "Zürich is the largest city of Switzerland. It is not the capital, since the Federal Assembly meets in Bern.",
]


def read(source):
    return dict(pl.concat(read_documents(source)).iter_rows())


def texts(source):
    return list(read(source).values())


def write_pdf(path, *pages):
    writer = pypdf.PdfWriter()
    font = DictionaryObject(
        {NameObject(key): NameObject(value) for key, value in [("/Subtype", "/Type1"), ("/BaseFont", "/Helvetica")]}
    )
    for lines in pages:
        page = writer.add_blank_page(600, 800)
        page[NameObject("/Resources")] = DictionaryObject(
            {NameObject("/Font"): DictionaryObject({NameObject("/F"): font})}
        )
        content = ContentStream(None, writer)
        content.set_data(f"BT /F 10 Tf 14 TL 50 700 Td {' '.join(f'({line}) Tj T*' for line in lines)} ET".encode())
        page.replace_contents(content)
    writer.write(path)


def test_every_form_of_a_corpus_gives_the_same_text(tmp_path):
    frame = pl.DataFrame({"Text": TEXTS})
    dataset = datasets.Dataset.from_dict({"text": TEXTS})
    frame.write_csv(tmp_path / "a.csv", separator=";")
    frame.write_parquet(tmp_path / "a.parquet")
    (tmp_path / "a.parquet.gz").write_bytes(gzip.compress((tmp_path / "a.parquet").read_bytes()))
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(frame.write_ndjson().encode()))
    (tmp_path / "a.json").write_text(json.dumps(TEXTS))
    (tmp_path / "lines.txt").write_text("\n".join(TEXTS))
    (tmp_path / "wrapped.txt").write_text("\n\n".join(textwrap.fill(text, 40) for text in TEXTS), newline="\r\n")
    dataset.save_to_disk(tmp_path / "saved")
    splits = datasets.DatasetDict(train=dataset.select([0]), test=dataset.select([1]))
    for source in [*tmp_path.iterdir(), TEXTS, iter(TEXTS), dict(enumerate(TEXTS)), frame, dataset, splits]:
        assert texts(source) == TEXTS, source


def test_a_text_file_names_its_documents_by_line(tmp_path):
    (tmp_path / "a.txt").write_text("One.\nTwo.\n\nThree.\n")
    assert read(tmp_path / "a.txt") == {"a.txt:1": "One.", "a.txt:2": "Two.", "a.txt:4": "Three."}


def test_a_folder_is_read_recursively_and_what_is_left_out_is_reported(tmp_path, caplog):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    (tmp_path / "sub" / "b.TXT").write_text(TEXTS[1])
    (tmp_path / "a.md").write_text("# Oslo\n\nIt is **in** [Norway](https://example.org).\n\n- One\n- Two\n")
    (tmp_path / "c.jsonl").write_text('{"text": "Lima is in Peru."}')
    (tmp_path / "seeds.csv").write_text("name,category\nOslo,city\n")
    for name in ("photo.jpg", ".DS_Store", "broken.pdf", "broken.docx"):
        (tmp_path / name).write_bytes(b"\xff\x00")
    write_pdf(tmp_path / "scan.pdf", [])
    with staged_folder(tmp_path / "result") as result:
        (result / "README.md").write_text("An earlier result.")
    assert read(tmp_path) == {
        "a.md": "Oslo\nIt is in Norway.\nOne\nTwo",
        "c.jsonl:1": "Lima is in Peru.",
        "sub/b.TXT": TEXTS[1],
    }
    for note in ["other types skipped: 1 (photo.jpg)", "column: 1 (seeds.csv)", "2 (broken.docx, broken.pdf)"]:
        assert note in caplog.text
    assert "OCR first: 1 (scan.pdf)" in caplog.text


def test_pdf_word_and_html(tmp_path):
    lines = textwrap.wrap(TEXTS[0], 60)
    write_pdf(tmp_path / "a.pdf", lines[:2], lines[2:])
    word = docx.Document()
    word.add_heading("Cities")
    word.add_paragraph("Ber").add_run("gen is wet.").bold = True
    word.add_table(1, 1).cell(0, 0).text = "In a table."
    word.save(tmp_path / "b.docx")
    (tmp_path / "c.html").write_text(
        "<meta charset=latin1><style>p {}</style><nav>Home</nav><h1>Zürich</h1><!-- note --><p>Lima &amp; "
        "<b>C</b>usco\nare in Peru.<p>Two<br>lines<script>alert(1)</script><table><tr><td>A<td>B</table>",
        encoding="latin1",
    )
    assert read(tmp_path) == {
        "a.pdf": TEXTS[0],
        "b.docx": "Cities\nBergen is wet.\nIn a table.",
        "c.html": "Zürich\nLima & Cusco are in Peru.\nTwo\nlines\nA B",
    }


def test_without_the_extra_the_error_says_what_to_install(tmp_path):
    write_pdf(tmp_path / "a.pdf", ["Oslo"])
    code = "import sys; sys.modules['pypdf'] = None; from hf_bootnre.corpus.documents import *; [*read_documents('.')]"
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert 'pip install ".[documents]"' in run.stderr


@pytest.mark.parametrize("width", [30, 45, 72, 120])
def test_hard_wraps_are_joined_and_paragraphs_kept(width):
    assert texts(["Cities\n" + "\n\n".join(textwrap.fill(text, width) for text in TEXTS)]) == [
        "\n".join(["Cities", *TEXTS])
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Oslo is the capital\nof Norway.", "Oslo is the capital of Norway."),
        ("The largest city is New\nYork.", "The largest city is New York."),
        (
            "It treats hypertension. Hyper-\ntension is often seen as drug-\ninduced.",
            "It treats hypertension. Hypertension is often seen as drug-induced.",
        ),
        ("奥斯陆是挪威的首都。利马是秘\n鲁的首都。", "奥斯陆是挪威的首都。利马是秘鲁的首都。"),
        (" Zu\u0308rich\u00a0 is\tbe\u00adauti\u200bful \x1b[1m“now”\ud83d", "Zürich is beautiful “now”\ufffd"),
    ],
    ids=ascii,
)
def test_text_is_cleaned(text, expected):
    assert texts([text]) == [expected]


@pytest.mark.parametrize(
    "text",
    [
        "Oslo is the capital of Norway.\nLima is the capital of Peru.\np53 is a protein of the cell.",
        "Storm closes the port of Bergen\nLima elects a new mayor today\nRome opens its third metro line",
        "storm closes the port of bergen\nlima elects a new mayor today\nrome opens its third metro line",
        "A Study of Ships in the Port of Oslo\n" + TEXTS[1],
        "New York\nLos Angeles\naspirin\nheparin",
        "The drugs on trial were these:\n- aspirin, taken twice a day\n- heparin, given once a week.",
    ],
)
def test_lines_that_were_not_wrapped_stay_apart(text):
    assert texts([text]) == [text]


def test_blank_and_repeated_documents_and_ids(caplog):
    rows = [
        ("a", "One."),
        ("b", " \n"),
        ("c", None),
        ("d", " One. "),
        ("a", "Two."),
        ("a#2", "Three."),
        (None, "Four."),
    ]
    documents = read([{"id": given, "text": text} for given, text in rows])
    assert documents == {"a": "One.", "a#2": "Two.", "a#2#2": "Three.", "7": "Four."}
    for note in ["blank documents skipped: 2 (b, c)", "repeated documents skipped: 1 (d)", "repeated ids"]:
        assert note in caplog.text


def test_a_huge_document_is_cut_at_sentence_ends():
    text = " ".join(f"Town {number} lies on a river." for number in range(10_000))
    parts = read([{"id": "book", "text": text}])
    assert list(parts) == ["book", "book#2", "book#3"]
    assert all(len(part) <= 100_000 and part.endswith("river.") for part in parts.values())
    assert " ".join(parts.values()) == text


def test_partitions_are_read_only_when_asked_for():
    source = (f"Document {number:05}." for number in range(10_000))
    partitions = read_documents(source, partition_size=150)
    assert next(partitions).height == 10
    assert len(list(source)) > 9_900


@pytest.mark.parametrize(
    ("source", "message"),
    [([], "is empty"), ([" "], "is empty"), ([{"body": "Oslo"}], "no column 'text'. Found: body"), (5, "not int")],
)
def test_a_corpus_without_text_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        read(source)


@pytest.mark.parametrize(
    "typo", ["", "corpsu", "data/corpsu", "dta/corpus.jsonl.gz", "./a/b", "a/b/c", "A text. " * 99], ids=len
)
def test_a_mistyped_path_is_not_taken_for_a_hub_dataset(tmp_path, monkeypatch, typo):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    with pytest.raises(InputError, match="does not exist"):
        read(typo)


def test_a_hub_dataset_is_read_with_all_its_splits(tmp_path, monkeypatch):
    for split, text in zip(["train", "test"], TEXTS, strict=True):
        (tmp_path / f"{split}.jsonl").write_text(json.dumps({"text": text}))
    with pytest.raises(InputError, match="could not be loaded as a Hub dataset"):
        read("someone/cities")
    load = datasets.load_dataset
    monkeypatch.setattr(datasets, "load_dataset", lambda name: load({"someone/cities": os.fspath(tmp_path)}[name]))
    assert read("someone/cities") == {"train:1": TEXTS[0], "test:1": TEXTS[1]}
