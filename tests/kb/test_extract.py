import logging
import os
import signal

import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from kb.checks import DOCUMENTS, check_result, scores

from hf_bootnre import KnowledgeBase, expand, extract
from hf_bootnre.kb.finder import Finder
from hf_bootnre.messages import InputError

SMALL = {"partition_size": 6_000}


@pytest.fixture(scope="module")
def expected(built):
    return extract(built, DOCUMENTS, **SMALL)


def assert_same(kb, expected):
    assert sorted(kb.entities["name"]) == sorted(expected.entities["name"])
    assert scores(kb) == pytest.approx(scores(expected), abs=1e-3)


def test_extract_finds_names_that_the_build_never_saw_and_changes_no_weight(built, tmp_path):
    renamed = [{"id": each["id"], "text": each["text"].replace("a", "o")} for each in DOCUMENTS]
    kb = extract(built, renamed, out=tmp_path)
    check_result(kb, renamed)
    original = " ".join(each["text"] for each in DOCUMENTS)
    assert any(name not in original for name in kb.facts["head"])
    for weights in built.glob("models/*/model.safetensors"):
        assert weights.read_bytes() == (tmp_path / weights.relative_to(built)).read_bytes()


@pytest.mark.parametrize("text", ["Oslo", "and of the", "?!", "😀", "Nothing here is a name."])
def test_a_text_without_pairs_gives_an_empty_result(built, tmp_path, text):
    extract(built, [text], out=tmp_path)
    kb = KnowledgeBase.from_pretrained(tmp_path)
    check_result(kb)
    assert kb.summary["sentences"] == 1


def test_a_result_cannot_replace_its_knowledge_base(built):
    with pytest.raises(InputError, match="would replace"):
        extract(built, DOCUMENTS, out=built)


def test_an_expansion_of_text_keeps_its_quotas_and_reads_more_text(tiny_encoder):
    seeds = {"city": ["Oslo", "Paris", "Vienna"], "country": ["Norway", "France", "Egypt"]}
    kb = expand(DOCUMENTS, seeds, iterations=2, per_iteration=3, encoder=tiny_encoder, recipe="fast")
    counts = kb.tables()["entities"].group_by("category", "iteration").len()
    assert sorted(counts.rows()) == [(category, iteration, 3) for category in seeds for iteration in range(3)]
    assert "Oslo" in extract(kb, ["She flew to Oslo."]).entities["name"]
    again = expand(DOCUMENTS, {"river": ["Danube", "Nile"]}, model=kb)
    assert set(again.entities["category"]) == {"river"}


def test_an_interrupted_run_resumes_from_its_finished_partitions(built, expected, tmp_path, monkeypatch, caplog):
    read, calls = Finder.__call__, []

    def interrupted(finder, documents):
        calls.append(documents["document"][0])
        if len(calls) == 3:
            raise KeyboardInterrupt
        return read(finder, documents)

    monkeypatch.setattr(Finder, "__call__", interrupted)
    with pytest.raises(KeyboardInterrupt):
        extract(built, DOCUMENTS, out=tmp_path / "kb", **SMALL)
    assert not list(tmp_path.iterdir())
    with caplog.at_level(logging.INFO, "hf_bootnre"):
        assert_same(extract(built, DOCUMENTS, out=tmp_path / "kb", **SMALL), expected)
    assert "an earlier run finished 2 of" in caplog.text
    assert len(calls) == len(set(calls)) + 1


def test_local_workers_give_the_same_result(built, expected):
    assert_same(extract(built, DOCUMENTS, workers=2, **SMALL), expected)


def test_a_worker_killed_in_mid_run_changes_nothing(built, expected, tmp_path):
    killed = tmp_path / "killed"

    class KillOnce(WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if finish == "memory" and not killed.exists():
                killed.touch()
                os.kill(os.getpid(), signal.SIGKILL)

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        client.register_plugin(KillOnce())
        assert_same(extract(built, DOCUMENTS, scheduler=cluster.scheduler_address, **SMALL), expected)
    assert killed.exists()
