import logging

import pytest
from small_kb import make_kb

from hf_bootnre.kb.decisions import read_decisions
from hf_bootnre.messages import InputError

HEADER = "decision,name,category,head,relation,tail"


@pytest.fixture
def file(tmp_path):
    def write(*lines, header=HEADER):
        (path := tmp_path / "decisions.csv").write_text("\n".join([header, *lines]), encoding="utf-8")
        return path

    return write


def test_rows_are_read_with_their_place_and_without_repeats(file):
    decisions = read_decisions(file("Accept,Oslo,city,,,", "reject,,,'=x,in,Peru", "accept,Oslo,city,,,"))
    assert decisions.rows() == [
        ("reject", "", "", "=x", "in", "Peru", 3, "decisions.csv"),
        ("accept", "Oslo", "city", "", "", "", 4, "decisions.csv"),
    ]


def test_no_decisions_give_an_empty_table_with_the_same_columns(file, tmp_path):
    full = read_decisions([{"decision": "accept", "name": "Oslo", "category": "city"}])
    for empty in [read_decisions(None), read_decisions(file(), earlier=tmp_path / "not-yet")]:
        assert empty.equals(full.clear())


def test_facts_csv_with_a_partly_filled_decision_column_is_enough(file, caplog):
    caplog.set_level(logging.INFO)
    path = file("Lima,in,Peru,0.9,accept", "Oslo,in,Peru,0.5,", header="head,relation,tail,score,decision")
    assert read_decisions(path)["head"].to_list() == ["Lima"]
    assert "skipped 1 of 2 rows" in caplog.text


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["maybe,Oslo,city,,,"], "row 2: 'maybe' is not a decision"),
        (["accept,Oslo,city,,,", "accept,Lima,,,,"], "row 3 fills name. Fill either"),
        (["accept,Oslo,city,Oslo,in,Norway"], "row 2 fills name, category, head"),
        (["reject,,,Oslo,in,"], "row 2 fills head, relation. Fill either"),
        (["accept,New York,city,,,", "reject,new_york,city,,,"], "row 2 accepts 'New York' as city, but row 3 rejects"),
        (["accept,Georgia,state,,,", "accept,Georgia,country,,,"], "row 2 .* as state, but row 3 .* as country"),
        (["reject,,,Oslo,in,Peru", "accept,,,OSLO,in,Peru"], r"row 2 rejects \(Oslo, in, Peru\), but row 3 accepts"),
    ],
)
def test_bad_and_contradictory_rows_are_named(file, lines, message):
    with pytest.raises(InputError, match=rf"decisions\.csv.*{message}"):
        read_decisions(file(*lines))


def test_other_categories_and_directions_are_no_contradiction(file):
    lines = ["reject,Peru,city,,,", "accept,Peru,country,,,", "accept,,,Lima,in,Peru", "reject,,,Peru,in,Lima"]
    assert len(read_decisions(file(*lines))) == 4


def test_earlier_decisions_are_kept_unless_overruled(file, tmp_path):
    first = file("reject,,,Lima,in,Peru", "reject,Oslo,country,,,", "accept,Georgia,state,,,")
    make_kb(state={"decisions": read_decisions(first)}).save_pretrained(tmp_path / "kb")
    assert len(read_decisions(None, tmp_path / "kb")) == 3

    merged = read_decisions(file("accept,,,LIMA,in,Peru", "accept,Georgia,country,,,"), tmp_path / "kb")
    assert merged.select("decision", "name", "category", "head", "source").rows() == [
        ("reject", "Oslo", "country", "", "earlier decisions.csv"),
        ("accept", "", "", "LIMA", "decisions.csv"),
        ("accept", "Georgia", "country", "", "decisions.csv"),
    ]


def test_damaged_earlier_decisions_are_not_dropped_silently(file, tmp_path):
    make_kb(state={"decisions": read_decisions(file("reject,Oslo,country,,,"))}).save_pretrained(tmp_path / "kb")
    (tmp_path / "kb/state/decisions.parquet").write_bytes(b"PAR1")
    with pytest.raises(InputError, match=r"earlier decisions in .* cannot be read"):
        read_decisions(None, tmp_path / "kb")
