"""Fixtures for all tests. Only a test that asks for `online` reaches the network or the user's own cache."""

import functools
import os
import random
import shutil
import string
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from stand_in_hub import TOKEN, StandInHub

USER_ENVIRONMENT = dict(os.environ)
# The Hugging Face libraries read these when they are imported, and subprocesses inherit them.
HOME = tempfile.mkdtemp(prefix="hf-bootnre-tests-")
HUB = StandInHub()
for name in [name for name in os.environ if name.startswith(("HF_", "HUGGINGFACE_", "HUGGING_FACE_", "TRANSFORMERS_"))]:
    del os.environ[name]
os.environ |= {
    "HF_HOME": HOME,
    "HF_ENDPOINT": HUB.url,
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_XET": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
}

WORDS = "the of and in is a to was by with for on from at capital city born causes river".split()  # noqa: SIM905
CHINESE = "奥斯陆是挪威的首都北京中国法巴黎日本东在市和。，！？"


def pytest_unconfigure():
    shutil.rmtree(HOME, ignore_errors=True)


@pytest.fixture(scope="session")
def shared():
    """The folder of benchmark data and scorers beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the benchmark data in ../shared is absent")
    return folder


@pytest.fixture(scope="session")
def online():
    """The environment for a process that may use the default encoder, which is downloaded if need be."""
    environment = USER_ENVIRONMENT | {"HF_ASSETS_CACHE": f"{HOME}/online"}
    fetch = "import huggingface_hub as h; h.hf_hub_download('sentence-transformers/all-MiniLM-L6-v2', 'config.json')"
    if subprocess.run([sys.executable, "-c", fetch], env=environment, capture_output=True).returncode:
        pytest.skip("the default encoder is not cached, and the Hub cannot be reached")
    return environment


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """The folder, as a string, of a seeded random BERT (2 layers, 32 wide) with a cased WordPiece tokenizer."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    letters = string.ascii_letters + string.digits + "àáâäåçèéêíñóôöøúüßİ"
    pairs = [consonant + vowel for consonant in "bcdfghklmnprstvz" for vowel in "aeiou"]
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *string.punctuation, *CHINESE, *WORDS, *pairs]
    pieces += [f"##{piece}" for piece in [*letters, *pairs]]
    vocabulary = {piece: index for index, piece in enumerate(dict.fromkeys(pieces))}
    config = BertConfig(
        vocab_size=len(vocabulary), hidden_size=32, num_hidden_layers=2, num_attention_heads=2, intermediate_size=64
    )
    folder = tmp_path_factory.mktemp("tiny_encoder")
    BertTokenizer(vocab=vocabulary, do_lower_case=False).save_pretrained(folder)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        BertModel(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def hub(monkeypatch):
    """An empty stand-in Hub on loopback, which this process and its subprocesses are logged in to."""
    import datasets
    import huggingface_hub

    HUB.start()
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.delenv("HF_HUB_OFFLINE")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(datasets.config, "USE_PARQUET_EXPORT", False)  # That would ask another host.
    return HUB


@pytest.fixture(scope="session")
def tiny_vectors(tmp_path_factory):
    """A file, as a string, of seeded random word vectors (16 wide) for the words in `tiny_models`."""
    from tiny_models import VOCABULARY

    rng = random.Random(0)
    path = tmp_path_factory.mktemp("tiny_vectors") / "vectors.txt"
    path.write_text("".join(f"{word} {' '.join(f'{rng.gauss():.4f}' for _ in range(16))}\n" for word in VOCABULARY))
    return str(path)


@pytest.fixture(scope="session")
def tiny_model(tiny_encoder, tiny_vectors):
    """Make an untrained model in evaluation mode from a name in `tiny_models.VARIANTS`, such as "bagre/fast"."""
    from tiny_models import make

    return functools.partial(make, encoder=tiny_encoder, word_vectors=tiny_vectors)


@pytest.fixture(params=["bagre", "bootstrapnet"])
def saved(request, tiny_model, tmp_path):
    """Each family's default model, with a card, and the folder that it has been saved in."""
    from hf_bootnre.cards import model_card

    model = tiny_model(f"{request.param}/default")
    model.card = model_card(model, recipe="default")
    model.save_pretrained(tmp_path / "model")
    return model, tmp_path / "model"
