"""Whole training runs."""

import json
import os
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
import torch
from accelerate import Accelerator
from relations.toy_bags import toy_rows
from safetensors.torch import load_file
from torch.testing import assert_close

from hf_bootnre.messages import InputError
from hf_bootnre.relations import RECIPES, evaluate, predict, run, train
from hf_bootnre.relations.batches import grouped_batches
from hf_bootnre.training import Checkpoint

SCRIPTS = Path(__file__).parents[2] / "scripts"


def test_both_stages_see_each_sentence_once_an_epoch_and_learn(toy_vectors):
    rows = toy_rows(30)
    result = train(rows, recipe="paper", epochs=20, word_vectors=toy_vectors)
    assert result.summary["sentences_seen"] == 2 * 20 * len(rows)
    assert result.summary["chosen"]["stage"] == 2
    assert evaluate(result.model, toy_rows(30, seed=1))["auc"] > 0.95


def test_the_best_epoch_on_held_out_pairs_is_kept(toy_vectors, monkeypatch):
    scores, weights, fit = iter([0.2, 0.9, 0.5]), [], run.fit

    def fit_with_scripted_scores(model, *args, **options):
        def validate():
            weights.append(model.relations.weight.detach().clone())
            return next(scores)

        return fit(model, *args, **options | {"validate": validate})

    monkeypatch.setattr(run, "fit", fit_with_scripted_scores)
    result = train(toy_rows(210), recipe="fast", epochs=3, word_vectors=toy_vectors)
    assert (result.summary["held_out_bags"], result.summary["chosen"]["epoch"]) == (21, 2)
    assert result.summary["sentences_seen"] <= 3 * (result.summary["sentences"] - 21)
    assert [torch.equal(result.model.relations.weight, each) for each in weights] == [False, True, False]


def test_two_relations_of_one_pair_and_the_direction_are_learnt(toy_vectors):
    rows = toy_rows(30)
    rows += [row | {"relation": "in"} for row in rows if row["relation"] == "capital"]
    rows += [row | {"head": row["tail"], "tail": row["head"], "relation": "NA"} for row in rows]
    model = train(rows, recipe="fast", word_vectors=toy_vectors).model
    text = "Oslo is the capital of Norway"
    facts = predict(model, [("Oslo", "Norway", text), ("Norway", "Oslo", text)])
    assert sorted(zip(facts["head"], facts["relation"], strict=True)) == [("Oslo", "capital"), ("Oslo", "in")]


def test_a_file_without_na_and_a_label_without_examples_get_notes(toy_vectors):
    rows = [row for row in toy_rows(9) if row["relation"] != "NA"]
    rows.append({"head": "Oslo", "relation": "twin", "tail": "Lima", "text": "neither name"})
    summary = train(rows, recipe="paper", epochs=1, word_vectors=toy_vectors).summary
    assert "No pair is labelled NA" in summary["notes"][0]
    assert "no usable example of twin" in summary["notes"][1]
    assert summary["chosen"]["loss"] < 10


def test_a_saved_model_goes_on_training_with_a_new_relation(toy_model, tmp_path):
    toy_model.save_pretrained(tmp_path / "first")
    rows = [row | {"relation": row["relation"].replace("NA", "apart")} for row in toy_rows(12, seed=2)]
    summary = train(rows, tmp_path / "second", init_from=tmp_path / "first", epochs=1).summary
    assert (summary["recipe"], summary["labels"]) == ("fast", ["NA", "born", "capital", "apart"])
    result = evaluate(tmp_path / "second", toy_rows(60))
    assert (result["shared_pairs"], result["relations"]["born"]["auc"]) == (60, pytest.approx(1))


def test_a_missing_token_stops_a_run_before_it_trains_and_a_pushed_model_loads(hub, toy_vectors, monkeypatch):
    settings = {"recipe": "fast", "epochs": 1, "word_vectors": toy_vectors, "push_to_hub": "someone/relations"}
    with monkeypatch.context() as patch:
        patch.delenv("HF_TOKEN")
        patch.setattr(run, "fit", None)
        with pytest.raises(InputError, match="token"):
            train(toy_rows(9), **settings)
    model = train(toy_rows(9), **settings).model
    assert evaluate("someone/relations", toy_rows(9))["curve"] == evaluate(model, toy_rows(9))["curve"]


def test_groups_hold_one_label_and_every_bag_goes_to_one_process():
    labels = torch.arange(47) % 3
    parts = [batch.part(index, 3) for batch in grouped_batches(labels, 5, 4) for index in range(3)]
    assert sorted(torch.cat([part.bags for part in parts]).tolist()) == list(range(47))
    groups = [
        labels[group].tolist()
        for part in parts
        if len(part.bags)
        for group in part.bags.split(part.group_sizes.tolist())
    ]
    assert all(len(set(group)) == 1 and len(group) <= (5 if group[0] else 1) for group in groups)


@pytest.mark.parametrize(("recipe", "last_save"), [("paper", 2), ("paper", 3), ("paper", 5), ("default", 1)])
def test_an_interrupted_run_ends_with_the_same_weights(recipe, last_save, tiny_encoder, tmp_path, monkeypatch):
    rows, settings = toy_rows(210), {"recipe": recipe, "epochs": 3 if recipe == "paper" else 2, "encoder": tiny_encoder}
    unbroken, saves, save = train(rows, **settings), [], Checkpoint.save

    def save_and_stop(self, **state):
        save(self, **state)
        saves.append(self.path)
        if len(saves) == last_save:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        train(rows, tmp_path / "model", **settings)
    with pytest.raises(InputError, match="other data or settings"):
        train(rows[3:], tmp_path / "model", **settings, resume=True)
    resumed = train(rows, tmp_path / "model", **settings, resume=True)
    assert_close(resumed.model.state_dict(), unbroken.model.state_dict(), rtol=0, atol=0)
    assert resumed.summary["sentences_seen"] == unbroken.summary["sentences_seen"]
    assert (len(saves), saves[0].exists()) == (unbroken.summary["epochs"], False)


def test_accumulated_passes_give_the_same_weights(toy_vectors):
    recipe = replace(RECIPES["paper"], model={**RECIPES["paper"].model, "dropout": 0})
    settings = {"recipe": recipe, "epochs": 2, "word_vectors": toy_vectors}
    try:
        split = train(toy_rows(53), **settings, accelerator=Accelerator(gradient_accumulation_steps=3))
    finally:
        Accelerator(gradient_accumulation_steps=1)  # The setting is shared by the whole process.
    assert_close(split.model.state_dict(), train(toy_rows(53), **settings).model.state_dict())


def test_two_processes_give_the_one_process_model(tiny_encoder, tmp_path):
    pl.DataFrame(toy_rows(41)).write_csv(tmp_path / "bags.csv")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    command = [sys.executable, SCRIPTS / "train_relations.py", tmp_path / "bags.csv", "--out", tmp_path / "two"]
    command += ["--encoder", tiny_encoder, "--epochs", "2"]
    shared = {"ACCELERATE_USE_CPU": "true", "WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    shared |= {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "OMP_NUM_THREADS": "1"}
    processes = [
        subprocess.Popen(command, env=os.environ | shared | {"RANK": rank, "LOCAL_RANK": rank}, stdout=subprocess.PIPE)
        for rank in "01"
    ]
    try:
        one = train(tmp_path / "bags.csv", encoder=tiny_encoder, epochs=2)
        summary = json.loads(processes[0].communicate(timeout=300)[0].splitlines()[-1])
        assert b"sentences_seen" not in processes[1].communicate(timeout=60)[0]
    finally:
        for process in processes:
            process.kill()
    assert summary["sentences_seen"] == one.summary["sentences_seen"]
    assert summary["chosen"]["loss"] == pytest.approx(one.summary["chosen"]["loss"], rel=1e-4)
    assert_close(load_file(tmp_path / "two/model.safetensors"), dict(one.model.state_dict()), atol=2e-4, rtol=0)
