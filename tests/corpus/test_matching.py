import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_bootnre.corpus.matching import Matcher, fold, nearest

quick = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def found(names, text, **options):
    return [text[start:end] for _, start, end in Matcher(names, **options).find(text)]


@pytest.mark.parametrize(
    ("names", "text", "expected"),
    [
        (
            ["Bergen", "University of Bergen"],
            "The University of Bergen is in Bergen",
            ["University of Bergen", "Bergen"],
        ),
        (["New York", "New York City"], "New York Cityscape", ["New York"]),
        (["New York", "York Minster Library"], "New York Minster Library", ["York Minster Library"]),
        (["US"], "BUSY with us. Us, the US", ["US"]),
        (["WHO"], "Who said who? The WHO.", ["WHO"]),
        (["AIDS", "OSLO"], "It aids Oslo against AIDS", ["Oslo", "AIDS"]),
        (["usa", "ASPIRIN"], "aspirin in the USA", ["aspirin", "USA"]),
        (["new_york"], "in New York", ["New York"]),
        ([" NEW YORK "], "in New\u00a0 York, or new_york", ["New\u00a0 York", "new_york"]),
        (["New York"], "New\nYork, NewYork", []),
        (["cisplatin", "Norway", "Oslo"], "cisplatin-induced Norway's (Oslo)", ["cisplatin", "Norway", "Oslo"]),
        (["A-Teens", "People's Party"], "A - Teens and People ’s Party", ["A - Teens", "People ’s Party"]),
        (["奥斯陆", "挪威", "IBM"], "奥斯陆是挪威的首都。IBM公司", ["奥斯陆", "挪威", "IBM"]),
        (["서울", "東京"], "서울은 東京より", ["서울", "東京"]),
        (["Oslo", "istanbul"], "👩‍🔬 İ e\u0301 ❤️Oslo İSTANBUL", ["Oslo", "İSTANBUL"]),
        (["Café", "Cafe"], "Cafe\u0301 Cafe\u0301s", ["Cafe\u0301"]),
        (["GIESSEN", "Köln", "Ulm"], "Gießen, KÖLN, Kölner, Ulmäste", ["Gießen", "KÖLN"]),
        (["IBM", "İzmir".lower()], "か\u3099IBM I\u0307zmir İzmir", ["IBM", "I\u0307zmir", "İzmir"]),
        (["भारत"], "भारतीय भारत", ["भारत"]),
        (["C++", "=SUM(A1)", "B12"], "C++ or =SUM(A1), B123", ["C++", "=SUM(A1)"]),
        (["", " ", "Oslo"], "\ud83d Oslo", ["Oslo"]),
        ([], "Oslo", []),
    ],
    ids=ascii,
)
def test_cases(names, text, expected):
    assert found(names, text) == expected


def test_names_that_differ_in_case_each_get_their_own_spelling():
    matches = Matcher(["US", "us", "Turkey", "turkey"]).find("us US turkey Turkey TURKEY")
    assert [name for name, _, _ in matches] == [1, 0, 3, 2, 2]


def test_exact_case_for_all_names_or_some():
    text = "bath and Bath, aspirin and Aspirin"
    assert found(["Bath", "aspirin"], text, exact_case=True) == ["Bath", "aspirin"]
    assert found(["Bath", "aspirin"], text, exact_case=[True, False]) == ["Bath", "aspirin", "Aspirin"]


def test_a_name_refused_for_its_case_does_not_hide_a_shorter_one():
    assert found(["The Who", "who"], "the who", exact_case=True) == ["who"]


def plain_matches(names, text):
    spans = [
        (index, *match.span(1))
        for index, name in enumerate(names)
        for match in re.finditer(rf"(?=\b({name})\b)", text, re.IGNORECASE)
    ]
    kept = []
    for span in sorted(spans, key=lambda span: (span[1] - span[2], span[1])):
        if all(span[2] <= start or end <= span[1] for _, start, end in kept):
            kept.append(span)
    return sorted(kept, key=lambda span: span[1])


phrases = st.lists(st.sampled_from(["a", "b", "ab", "é"]), min_size=1, max_size=3).map(" ".join)
texts = st.lists(st.sampled_from(["a", "B", "ab", "É", "ba", "🙂", "-"]), max_size=15).map(" ".join)


@quick
@given(st.lists(phrases, unique=True, max_size=8), st.lists(texts, max_size=4))
def test_matches_agree_with_a_plain_search(names, texts):
    expected = [(doc, *match) for doc, text in enumerate(texts) for match in plain_matches(names, text)]
    assert Matcher(names).find_all(texts).rows() == expected


@quick
@given(st.text(), st.text(st.characters(categories=["L", "Nd"]), min_size=1), st.sampled_from(["NFC", "NFD"]))
def test_offsets_slice_out_the_name_after_any_text(before, name, form):
    spelling = unicodedata.normalize(form, name)
    text = f"{before}\n {spelling}."
    assert Matcher([name]).find(text)[-1] == (0, len(before) + 2, len(text) - 1)


spellings = st.text("aAß_ -’'é\u0301挪", min_size=1, max_size=4).filter(lambda name: fold(name) and not name.isupper())


@quick
@given(spellings, spellings)
def test_two_spellings_match_exactly_when_they_fold_alike(name, spelling):
    assert (found([name], spelling) == [spelling.strip(" _")]) == (fold(name) == fold(spelling))


def test_thousands_of_names_in_one_text_and_across_batches():
    names = [f"Name {number}" for number in range(5000)]
    matches = Matcher(names).find_all([", ".join(names)] * 3 + names)
    assert matches["name"].to_list() == list(range(5000)) * 4
    assert matches.row(-1) == (5002, 4999, 0, 9)


def test_fold():
    assert fold(" NEW_YORK ") == fold("New  York") == "new york"
    assert fold("Côte d’Ivoire") == fold("co\u0302te d ' ivoire") == "côte d'ivoire"


def test_nearest_suggests_only_similar_names():
    assert nearest("ASPRIN", ["heparin", "aspirin", "Oslo"], n=3) == ["aspirin"]
