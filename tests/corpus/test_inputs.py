import pytest

from hf_bootnre.corpus.inputs import read_facts, read_seeds
from hf_bootnre.messages import InputError


def test_seeds_as_a_dict_of_categories_or_of_columns():
    expected = [("Oslo", "city"), ("Lima", "city"), ("Peru", "country")]
    assert read_seeds({"city": ["Oslo", "Lima"], "country": "Peru"}).drop("row").rows() == expected
    columns = {"name": ["Oslo", "Lima", "Peru"], "category": ["city", "city", "country"]}
    assert read_seeds(columns).drop("row").rows() == expected


def test_a_seed_in_two_categories_is_named_with_both_rows(tmp_path):
    (path := tmp_path / "seeds.csv").write_text("name,category\nNew York,city\nOslo,city\nnew_york,state\n")
    with pytest.raises(InputError, match=r"seeds.csv.*'new_york'.*'city' \(row 2\).*'state' \(row 4\)"):
        read_seeds(path)


def test_a_label_typed_in_several_ways_is_one_label(caplog):
    facts = read_facts([("Oslo", "capital of", "Norway"), ("Lima", "Capital_Of.", "Peru")])
    assert facts["relation"].to_list() == ["capital of", "capital of"]
    assert "'Capital_Of.' is read as 'capital of'" in caplog.text


def test_skipped_rows_are_counted_with_their_reasons(caplog):
    facts = read_facts([("a", "r", "b"), ("a", "r", ""), ("a", "r", "b"), ("c", "r", None), ("NA", "r", "007")])
    assert facts.rows() == [("a", "r", "b", 1), ("NA", "r", "007", 5)]
    assert "no tail: 2 (row 2, row 4)" in caplog.text
    assert "repeated rows skipped: 1 (row 3)" in caplog.text


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "facts has no complete row"),
        ([("a", "", "b")], "facts has no complete row"),
        ([("a", "b")], "row 1 .* must hold head, relation, tail"),
        ([("a", "r", "b" * 1001)], "row 1: the tail is over 1,000 characters"),
    ],
)
def test_unusable_facts_are_refused(rows, message):
    with pytest.raises(InputError, match=message):
        read_facts(rows)
