from dataclasses import replace

import pytest

import hf_bootnre
from hf_bootnre.kb.demo import EXAMPLE
from hf_bootnre.kb.recipes import RECIPES


@pytest.fixture(scope="session")
def quick_build(tiny_encoder):
    """`build` with the tiny encoder and a short schedule, by default on the demo's input."""

    def build(corpus=EXAMPLE / "corpus.jsonl", recipe="default", sample_size=10**6, **options):
        usual = RECIPES[recipe]
        names = replace(usual.names, pretraining=(40, 2), rounds=1, per_round=(5, 2), batch_size=128)
        quick = replace(usual, names=names, facts=replace(usual.facts, epochs=2, min_steps=20), sample_size=sample_size)
        inputs = {"seeds": EXAMPLE / "seeds.csv", "facts": EXAMPLE / "facts.csv", "encoder": tiny_encoder}
        return hf_bootnre.build(corpus, recipe=quick, **inputs | options)

    return build


@pytest.fixture(scope="session")
def built(quick_build, tmp_path_factory):
    """The folder of a quick build. Tests must not change it."""
    quick_build(out=(out := tmp_path_factory.mktemp("built") / "kb"))
    return out
