import numpy as np
import pytest
from relations.toy_bags import WORDS, toy_rows

from hf_bootnre.relations import train


@pytest.fixture(scope="session")
def toy_vectors(tmp_path_factory):
    path = tmp_path_factory.mktemp("vectors") / "vectors.txt"
    table = np.random.default_rng(0).normal(size=(len(WORDS), 8))
    path.write_text("".join(f"{word} {' '.join(map(str, row))}\n" for word, row in zip(WORDS, table, strict=True)))
    return path


@pytest.fixture(scope="session")
def toy_model(toy_vectors):
    """Trained on `toy_rows(60)`. Tests must not change it."""
    return train(toy_rows(60), recipe="fast", epochs=30, word_vectors=toy_vectors).model
