"""Whole training runs on a graph."""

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
from expansion.toy_graph import EDGES, SEEDS, TRUTH, brief, write_vectors
from safetensors.torch import load_file
from torch.testing import assert_close

from hf_bootnre import expand
from hf_bootnre.expansion import RECIPES, trainer
from hf_bootnre.expansion.teacher import Teacher
from hf_bootnre.messages import InputError
from hf_bootnre.output import cache_folder
from hf_bootnre.training import Checkpoint

SCRIPT = Path(__file__).parents[2] / "scripts/train_expansion.py"
QUOTAS = {"iterations": 3, "per_iteration": 2}


@pytest.fixture(scope="module")
def vectors(tmp_path_factory):
    return write_vectors(tmp_path_factory.mktemp("vectors") / "vectors.txt")


def weights(result):
    return dict(result.models["expansion"].state_dict())


@pytest.mark.parametrize("name", [name for name in RECIPES if name != "paper-random"])
def test_every_recipe_finds_the_categories_and_trains_all_its_parts(name, vectors):
    result = expand(EDGES, SEEDS, recipe=brief(name), word_vectors=vectors, **QUOTAS)
    assert dict(zip(result.entities["name"], result.entities["category"], strict=True)) == TRUTH
    before = weights(expand(EDGES, SEEDS, recipe=brief(name, pretraining=(0, 0), rounds=0), word_vectors=vectors))
    changed = {key.split(".")[0] for key, weight in weights(result).items() if not torch.equal(weight, before[key])}
    assert changed == {key.split(".")[0] for key in before} - {"features"}


def test_random_vectors_replace_the_given_ones(vectors):
    tables = [
        weights(expand(EDGES, SEEDS, recipe=brief(name, rounds=0), word_vectors=vectors))["features.encoder.weight"]
        for name in ("paper", "paper-random")
    ]
    assert abs(torch.cosine_similarity(*(table.flatten() for table in tables), dim=0)) < 0.2


def test_the_decoders_picks_teach_the_teacher(vectors, monkeypatch):
    taught, forward = [], Teacher.forward

    def spy(self, nodes, rows, labels, *others):
        taught.append({sorted(TRUTH)[row]: list(SEEDS)[label] for row, label in zip(rows, labels, strict=True)})
        return forward(self, nodes, rows, labels, *others)

    monkeypatch.setattr(Teacher, "forward", spy)
    expand(EDGES, SEEDS, recipe=brief("paper"), word_vectors=vectors, **QUOTAS)
    assert taught[0] == {name: category for category, names in SEEDS.items() for name in names}
    assert taught[-1] == TRUTH


def test_the_random_seed_decides_the_result_and_the_order_of_rows_does_not(vectors):
    def run(edges, seed):
        return weights(expand(edges, SEEDS, recipe=brief("fast"), word_vectors=vectors, seed=seed))

    first = run(EDGES, 1)
    assert_close(run(EDGES[::-1], 1), first, rtol=0, atol=0)
    assert not torch.equal(run(EDGES, 2)["decoder.weight_ih"], first["decoder.weight_ih"])


@pytest.mark.parametrize(("name", "last_save"), [("paper", 1), ("fast", 2), ("paper-neither", 3)])
def test_an_interrupted_run_ends_with_the_same_weights(name, last_save, vectors, tmp_path, monkeypatch):
    settings = {"recipe": brief(name), "word_vectors": vectors}
    unbroken, saves, save = expand(EDGES, SEEDS, **settings), [], Checkpoint.save

    def save_and_stop(self, **state):
        save(self, **state)
        saves.append(self.path)
        if len(saves) == last_save:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        expand(EDGES, SEEDS, out=tmp_path, **settings)
    with pytest.raises(InputError, match="other data or settings"):
        expand(EDGES[1:], SEEDS, out=tmp_path, resume=True, **settings)
    resumed = expand(EDGES, SEEDS, out=tmp_path, resume=True, **settings)
    assert_close(weights(resumed), weights(unbroken), rtol=0, atol=0)
    assert (len(saves), saves[0].exists()) == (3, False)


def test_accumulated_passes_give_the_same_weights(vectors):
    settings = {"recipe": brief("fast", noise=0, fanout=30), "word_vectors": vectors}  # Each pass draws its own noise.
    try:
        split = expand(EDGES, SEEDS, **settings, accelerator=Accelerator(gradient_accumulation_steps=3))
    finally:
        Accelerator(gradient_accumulation_steps=1)  # The setting is shared by the whole process.
    assert_close(weights(split), weights(expand(EDGES, SEEDS, **settings)), atol=2e-4, rtol=0)


def script_arguments(folder, *options):
    pl.DataFrame(EDGES, ["entity", "pattern", "count"], orient="row").write_csv(folder / "edges.csv")
    pl.DataFrame({"category": list(SEEDS), "name": list(SEEDS.values())}).explode("name").write_csv(
        folder / "seeds.csv"
    )
    return [folder / "edges.csv", "--seeds", folder / "seeds.csv", "--out", folder / "out", *options]


def brief_script(*lines):
    """A command that runs the script with short schedules, after these lines."""
    start = ["import runpy", "from expansion.toy_graph import RECIPES, brief"]
    start += ["RECIPES.update({name: brief(name) for name in RECIPES})", *lines]
    start += [f"runpy.run_path({str(SCRIPT)!r}, run_name='__main__')"]
    return [
        sys.executable,
        "-c",
        "\n".join([f"import sys; sys.path += {[str(Path(__file__).parents[1]), str(SCRIPT.parent)]}", *start]),
    ]


def test_a_killed_run_resumes_to_the_same_weights(vectors, tmp_path):
    kill = "from hf_bootnre.expansion.trainer import _Run; step = _Run.train_teacher; import os"
    kill += "\n_Run.train_teacher = lambda run, steps, picks: os._exit(9) if picks == 200 else step(run, steps, picks)"
    arguments = script_arguments(tmp_path, "--recipe", "fast", "--word-vectors", vectors)
    before = set(cache_folder("checkpoints").iterdir())
    assert subprocess.run([*brief_script(kill), *arguments], timeout=300, check=False).returncode == 9
    assert set(cache_folder("checkpoints").iterdir()) - before
    assert not (tmp_path / "out").exists()

    settings = {"recipe": brief("fast"), "word_vectors": vectors}
    unbroken = expand(EDGES, SEEDS, **settings)
    with pytest.MonkeyPatch.context() as patch:
        rounds = []
        patch.setattr(trainer, "progress", lambda steps, _: rounds.extend(steps) or steps)
        resumed = expand(EDGES, SEEDS, out=tmp_path / "out", resume=True, **settings)
    assert rounds == [2]
    assert_close(weights(resumed), weights(unbroken), rtol=0, atol=0)


def test_two_processes_share_the_names_and_give_the_one_process_model(tiny_encoder, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    spy = "from hf_bootnre.models import BootstrapNetForSetExpansion as Model; read = Model.read_entities"
    spy += (
        "\nModel.read_entities = lambda model, names, around: print('read', len(names)) or read(model, names, around)"
    )
    # On ten patterns, the alignment has many equally good bases, and rounding picks one.
    unaligned = "from dataclasses import replace; RECIPES['default'] = replace(RECIPES['default'], alignment=0)"
    recipe = replace(brief("default"), alignment=0)
    command = [*brief_script(spy, unaligned), *script_arguments(tmp_path, "--encoder", tiny_encoder)]
    with (tmp_path / "edges.csv").open("a") as file:
        print("Odd One,about @ENTITY,1", file=file)
    shared = {"ACCELERATE_USE_CPU": "true", "WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    shared |= {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "OMP_NUM_THREADS": "1"}
    processes = [
        subprocess.Popen(command, env=os.environ | shared | {"RANK": rank, "LOCAL_RANK": rank}, stdout=subprocess.PIPE)
        for rank in "01"
    ]
    try:
        passes = Accelerator(gradient_accumulation_steps=2)  # A pass draws the same sample and noise as a process.
        one = expand(tmp_path / "edges.csv", SEEDS, recipe=recipe, encoder=tiny_encoder, accelerator=passes)
        first, second = (process.communicate(timeout=300)[0].decode().splitlines() for process in processes)
    finally:
        Accelerator(gradient_accumulation_steps=1)
        for process in processes:
            process.kill()
    assert [process.wait() for process in processes] == [0, 0]
    assert ("read 13" in first, second[-1]) == (True, "read 12")
    assert json.loads(first[-1])["entities"] == len(one.entities)
    two = pl.read_csv(tmp_path / "out/entities.csv")
    assert dict(two["name", "score"].rows()) == pytest.approx(
        dict(one.tables()["entities"]["name", "score"].rows()), abs=1e-3
    )
    # Where a gradient is zero but for rounding, Adam still takes a step, so single weights may differ by that much.
    saved = load_file(tmp_path / "out/models/expansion/model.safetensors")
    assert max((saved[name] - weight).abs().mean() for name, weight in weights(one).items() if weight.numel()) < 1e-4
