"""The shortcuts of reading a corpus, against the plain way to do the same."""

import polars as pl
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_bootnre.corpus.candidates import spell
from hf_bootnre.corpus.words import split_words
from hf_bootnre.encoders import load_encoder, load_word_vectors
from hf_bootnre.kb.reading import tokenize_by_runs
from hf_bootnre.models.segments import span_means
from hf_bootnre.models.text_features import tokenize

QUICK = settings(max_examples=40, derandomize=True, deadline=None)
PIECES = [
    "the",
    "capital",
    "Oslo",
    "U.S.",
    "'s",
    "3.5",
    "-",
    "北京",
    "e\u0301",
    "İ",
    "😀",
    " ",
    " ",
    "  ",
    "\t",
    "\xa0",
]
SENTENCES = st.lists(st.lists(st.sampled_from(PIECES), min_size=1).map("".join).map(str.strip).filter(bool), min_size=1)


@pytest.fixture(scope="module", params=["pieces", "words"])
def tokenizer(request, tiny_encoder, tiny_vectors):
    return (load_encoder(tiny_encoder) if request.param == "pieces" else load_word_vectors(tiny_vectors))[0]


@QUICK
@given(SENTENCES)
def test_distinct_runs_give_the_tokens_of_whole_sentences(tokenizer, sentences):
    quick, plain = tokenize_by_runs(tokenizer, pl.Series(sentences)), tokenize(tokenizer, sentences)
    torch.testing.assert_close(vars(quick), vars(plain))


@QUICK
@given(SENTENCES)
def test_a_span_is_spelt_as_in_its_sentence(sentences):
    words = split_words(pl.Series(sentences)).with_columns(row=pl.int_range(pl.len()))
    spans = words.join(words, "sentence").filter((pl.col("row_right") - pl.col("row")).is_between(0, 3))
    places = spans.select("sentence", "start", "end_right").iter_rows()
    expected = [" ".join(sentences[sentence][start:end].split()) for sentence, start, end in places]
    assert spell(words, spans["row"], spans["row_right"]).to_list() == expected


def test_groups_of_spans_give_the_mean_of_their_means():
    rows = torch.randn(20, 4, generator=torch.Generator().manual_seed(0))
    starts, ends, groups = (
        torch.tensor([0, 3, 3, 9, 19, 5]),
        torch.tensor([4, 3, 8, 10, 20, 5]),
        torch.tensor([3, 2, 1]),
    )
    expected = torch.stack([part.mean(0) for part in span_means(rows, starts, ends).split(groups.tolist())])
    torch.testing.assert_close(span_means(rows, starts, ends, groups), expected)


@pytest.mark.parametrize("kept", [0, 0.02, 1])
def test_a_projection_with_empty_rows_equals_the_full_product(tiny_model, kept):
    features = tiny_model("bootstrapnet/default").features
    weight = features.projection.weight.data.normal_()
    weight *= torch.rand_like(weight) < kept
    raw = torch.randn(5, weight.shape[1])
    expected = torch.nn.functional.rms_norm(features.projection(raw), weight.shape[:1], eps=1e-8)
    torch.testing.assert_close(features(raw), expected, atol=1e-4, rtol=1e-4)
