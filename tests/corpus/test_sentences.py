import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_bootnre.corpus.sentences import split_sentences


def sentences(*texts):
    spans = split_sentences(pl.DataFrame({"text": texts}))
    return [texts[doc][start:end] for doc, start, end in spans.iter_rows()]


@pytest.mark.parametrize(
    "expected",
    [
        ["Dr. J. K. Smith paid $3.50 in St. Louis.", "He left."],
        ['A 12" record was made.', "It sold well.", 'So did the 7" one.'],
        ['He said "Stop.', 'Go home."', '"Why?" she asked.'],
        ["The town is Norway's.", "It is old."],
        ['He sang " Help " in 1965 .', '" Yesterday " came next .'],
        ["Rats got 20 mg./kg. twice a day (see Fig. 2).", "p53 levels rose."],
        ["oslo is in norway.", "lima is in peru."],
        ["Er wurde am 3. Oktober in Köln geboren.", "Sie sagte: „Das ist gut.“", "Dann ging sie."],
    ],
    ids=lambda expected: ascii(expected[0]),
)
def test_sentence_ends(expected):
    assert sentences(" ".join(expected)) == expected


def test_chinese():
    expected = ["奥斯陆是挪威的首都。", "他说：“很好。”", "是吗？"]
    assert sentences("".join(expected)) == expected


def test_paragraphs_and_documents_end_sentences():
    assert sentences("A title\nThe text.", "", "More") == ["A title", "The text.", "More"]


def test_stray_brackets_do_not_glue_a_document_together():
    expected = ["It began (long ago."] + ["Oslo is in Norway."] * 30 + ["It ended)."]
    assert sentences(" ".join(expected)) == expected


def test_a_list_without_a_full_stop_is_cut_between_its_items():
    names = [f"Anna Maria Berg{number}" for number in range(5000)]
    pieces = sentences(", ".join(names))
    assert max(map(len, pieces)) <= 1000
    assert [name for piece in pieces for name in piece.rstrip(",").split(", ")] == names


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.text() | st.text("Ab .!?\"'(\n。”İ🙂\u00a0"), st.sampled_from([1, 300]))
def test_sentences_are_bounded_and_hold_all_the_text_in_order(text, repeats):
    pieces = sentences(text * repeats)
    assert all(0 < len(piece) <= 1000 and piece == piece.strip() and "\n" not in piece for piece in pieces)
    assert "".join("".join(pieces).split()) == "".join((text * repeats).split())
