"""What an earlier release saved must open whole. Never regenerate this fixture: add one for each new format.

It is a build from the demo's text with a tiny random encoder. expected.json has what its models then predicted.
"""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from kb.checks import DOCUMENTS, TRIPLE, check_result
from transformers import pipeline

import hf_bootnre.models
from hf_bootnre import KnowledgeBase


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    shutil.unpack_archive(Path(__file__).with_name("format_1.zip"), folder := tmp_path_factory.mktemp("format_1"))
    return folder


def test_the_knowledge_base_opens_and_reads_more_text(folder):
    kb = KnowledgeBase.from_pretrained(folder / "kb")
    check_result(kb, DOCUMENTS)
    assert kb.tables()["facts"].select(TRIPLE).equals(pl.read_csv(folder / "kb" / "facts.csv").select(TRIPLE))
    assert len(kb.state["decisions"]) == 1
    facts = hf_bootnre.extract(kb, ["Marie Curie was born in Warsaw."]).tables()["facts"]
    assert ("Marie Curie", "born_in", "Warsaw") in facts.filter("known").select(TRIPLE).rows()


@pytest.mark.parametrize("name", ["expansion", "relations"])
def test_the_models_predict_as_they_did(folder, name):
    task, given, expected = json.loads((folder / "expected.json").read_bytes())[name]
    predicted = pipeline(task, model=str(folder / "kb" / "models" / name))(given)
    assert expected
    for row, expected_row in zip(predicted, expected, strict=True):
        assert {key: row[key] for key in expected_row} == pytest.approx(expected_row, abs=1e-4)
