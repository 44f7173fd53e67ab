import gzip
import zipfile

import pytest
import torch

from hf_bootnre import encoders
from hf_bootnre.encoders import load_encoder, load_static_vectors, load_word_vectors
from hf_bootnre.messages import InputError

GLOVE = "oslo 1 2\n's 3 4\nu.s. 5 6\n"


def vectors_of(text, tokenizer, table):
    return table[tokenizer(text)["input_ids"]].tolist()


@pytest.mark.parametrize("header", ["", "3 2\n"])
def test_glove_and_word2vec_text_give_vectors_and_zeros_for_unknown_words(header, tmp_path):
    (tmp_path / "vectors.gz").write_bytes(gzip.compress((header + GLOVE).encode()))
    assert vectors_of("Oslo's new_U.S.", *load_word_vectors(tmp_path / "vectors.gz")) == [
        [1, 2],
        [3, 4],
        [0, 0],
        [5, 6],
    ]


def test_cased_vectors_keep_their_case(tmp_path):
    (tmp_path / "vectors.txt").write_text("US 1 2\nus 3 4\n")
    assert vectors_of("us US", *load_word_vectors(tmp_path / "vectors.txt")) == [[3, 4], [1, 2]]


def test_glove_is_read_from_its_archive(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "glove.zip", "w") as archive:
        archive.writestr("glove.6B.50d.txt", GLOVE)
    monkeypatch.setattr(encoders, "hf_hub_download", lambda *_: str(tmp_path / "glove.zip"))
    assert vectors_of("oslo", *load_word_vectors()) == [[1, 2]]


@pytest.mark.parametrize(
    ("content", "message"), [(b"a 1 2\nb 3\n", "row 2"), (b"1 2\na \xff\x00", "row 2"), (b"", "no word")]
)
def test_bad_vectors_are_refused(content, message, tmp_path):
    (tmp_path / "vectors.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_word_vectors(tmp_path / "vectors.txt")


def test_being_offline_names_the_option_to_use():
    with pytest.raises(InputError, match="--word-vectors"):
        load_word_vectors()
    with pytest.raises(InputError, match="--encoder"):
        load_encoder("nobody/nothing")


def test_an_encoder_can_be_cut_to_its_first_layers(tiny_encoder):
    whole, cut, ids = load_encoder(tiny_encoder)[1], load_encoder(tiny_encoder, 1)[1], torch.tensor([[2, 9, 3]])
    torch.testing.assert_close(cut(ids).last_hidden_state, whole(ids, output_hidden_states=True).hidden_states[1])
    assert torch.equal(load_static_vectors(tiny_encoder)[1], whole.embeddings.word_embeddings.weight)
