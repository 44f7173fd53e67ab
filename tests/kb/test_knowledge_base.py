import json
import shutil
import subprocess
import sys

import polars as pl
import pytest
import torch
from datasets import load_dataset
from huggingface_hub import DatasetCard
from small_kb import SUMMARY, awkward_kb, make_kb

from hf_bootnre.corpus.tables import read_table
from hf_bootnre.kb.knowledge_base import KnowledgeBase
from hf_bootnre.messages import InputError

STATE = {"vectors": pl.DataFrame({"name": ["a"], "vector": pl.Series([[0.1, 2.0]], dtype=pl.List(pl.Float32))})}


@pytest.fixture
def folder(tiny_model, tmp_path):
    make_kb(models={"relations": tiny_model("bagre/fast")}, state=STATE).save_pretrained(tmp_path / "kb")
    return tmp_path / "kb"


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_tables_summary_and_state_come_back_exactly(tmp_path):
    kb = awkward_kb()
    kb.state = STATE
    kb.save_pretrained(tmp_path / "kb [1]")
    loaded = KnowledgeBase.from_pretrained(tmp_path / "kb [1]")
    assert all(loaded.tables()[name].equals(table) for name, table in kb.tables().items())
    assert loaded.summary == kb.summary
    assert loaded.state["vectors"].equals(STATE["vectors"])
    assert repr(loaded) == "KnowledgeBase(entities: 13, facts: 12, evidence: 12)"


def test_the_csv_files_guard_formulas_and_read_back(tmp_path):
    (kb := awkward_kb()).save_pretrained(tmp_path)
    assert "\n'=SUM(A1),'=SUM(A1),挪威,0.9,false,1," in (tmp_path / "facts.csv").read_text(encoding="utf-8")
    assert read_table(tmp_path / "facts.csv", ["head"], name="facts")["head"].to_list() == list(kb.facts["head"])


def test_a_filtered_table_is_saved_as_filtered(tmp_path):
    kb = make_kb()
    kb.facts = kb.facts.filter(lambda fact: fact["score"] > 0.8)
    kb.save_pretrained(tmp_path)
    assert list(KnowledgeBase.from_pretrained(tmp_path).facts["head"]) == ["Lima", "Bogotá"]


def test_a_result_without_facts_replaces_one_with_them(folder):
    (folder / "decisions.csv").write_text("mine")
    KnowledgeBase(make_kb().entities).save_pretrained(folder)
    names = {"README.md", "data", "decisions.csv", "entities.csv", "kb.json", "report.html"}
    assert {path.name for path in folder.glob("[!.]*")} == names
    loaded = KnowledgeBase.from_pretrained(folder)
    assert (loaded.facts, loaded.evidence, dict(loaded.models)) == (None, None, {})


def test_an_opened_knowledge_base_saves_again_whole(folder, tmp_path):
    before = contents(folder)
    kb = KnowledgeBase.from_pretrained(folder)
    for out in [folder, tmp_path / "copy"]:
        kb.save_pretrained(out)
        assert contents(out) == before


def test_a_model_that_was_changed_is_saved_as_changed(folder):
    kb = KnowledgeBase.from_pretrained(folder)
    stale = KnowledgeBase.from_pretrained(folder)
    torch.nn.init.constant_(next(kb.models["relations"].parameters()), 7)
    kb.save_pretrained(folder)
    assert (next(KnowledgeBase.from_pretrained(folder).models["relations"].parameters()) == 7).all()
    with pytest.raises(InputError, match="replaced after it was opened"):
        stale.models["relations"]


def test_opening_saving_and_exporting_do_not_import_torch(folder, tmp_path):
    script = """
import sys
from hf_bootnre.kb.knowledge_base import KnowledgeBase
kb = KnowledgeBase.from_pretrained(sys.argv[1])
kb.save_pretrained("copy")
kb.export("jsonl", "facts.jsonl")
assert "relations" in kb.models and not {"torch", "transformers"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script, folder], cwd=tmp_path, check=True)


def test_the_card_describes_the_run_and_makes_the_folder_a_dataset(tmp_path):
    awkward_kb().save_pretrained(tmp_path)
    card = DatasetCard.load(tmp_path / "README.md").text
    for text in ["is about 62%", "| Sentences | 1,200 |", "8 of 20", "| Format version | 1 |", "some/encoder"]:
        assert text in card
    assert r"| \<i\>a\|b\</i\> | 0 | 12 |" in card
    assert load_dataset(str(tmp_path), split="train").to_list() == awkward_kb().facts.to_list()
    assert "head_start" in load_dataset(str(tmp_path), "evidence", split="train").column_names


def test_no_local_path_is_saved(tiny_model, tiny_encoder, tmp_path, tmp_path_factory):
    kb = make_kb(summary=SUMMARY | {"encoder": tiny_encoder}, models={"relations": tiny_model("bagre/default")})
    kb.save_pretrained(tmp_path)
    assert not [name for name, data in contents(tmp_path).items() if bytes(tmp_path_factory.getbasetemp()) in data]


def test_a_newer_format_asks_for_an_upgrade(folder):
    (folder / "kb.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match=r"format version 2.*Upgrade"):
        KnowledgeBase.from_pretrained(folder)


@pytest.mark.parametrize("name", ["kb.json", "data/facts.parquet", "state/vectors.parquet"])
def test_a_file_cut_short_or_missing_is_explained(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:40])
    with pytest.raises(InputError, match=f"is damaged.*{name}"):
        KnowledgeBase.from_pretrained(folder)
    (folder / name).unlink()
    with pytest.raises(InputError, match=name):
        KnowledgeBase.from_pretrained(folder)


def test_a_missing_model_is_explained_when_it_is_needed(folder, tmp_path):
    shutil.rmtree(folder / "models")
    with pytest.raises(InputError, match="models/relations is missing"):
        KnowledgeBase.from_pretrained(folder).save_pretrained(tmp_path / "copy")
    assert not (tmp_path / "copy").exists()


@pytest.mark.parametrize("source", ["my-kb", "./no/such/folder", "user/absent"])
def test_a_source_that_is_nowhere_is_explained(hub, source):
    with pytest.raises(InputError, match=f"no knowledge base at {source}"):
        KnowledgeBase.from_pretrained(source)
