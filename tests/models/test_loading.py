import ast
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from tiny_models import FAMILIES, inputs, predict, task
from transformers import AutoConfig, AutoModel, AutoTokenizer, pipeline

import hf_bootnre

# Every way in, for each folder or Hub id, where the package cannot be imported. The copy that it saves must be as good.
WITHOUT_THE_PACKAGE = """
import json, sys
sys.modules["hf_bootnre"] = None
from transformers import AutoModel, pipeline

results = []
for source, task, inputs in json.load(sys.stdin):
    AutoModel.from_pretrained(source, trust_remote_code=True).save_pretrained(f"copy-{len(results)}")
    runs = [pipeline(task, model=source, trust_remote_code=True)]
    runs += [pipeline(model=f"copy-{len(results)}", trust_remote_code=True)]
    results.append([[run(each) for each in inputs] for run in runs])
print(json.dumps(results))
"""


def edit_config(folder, **changes):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | changes))


def read_weights(folder):
    return {name: weight.clone() for name, weight in load_file(folder / "model.safetensors").items()}


def edit_weights(folder, change):
    weights = read_weights(folder)
    change(weights, max(weights))
    save_file(weights, folder / "model.safetensors", {"format": "pt"})


def pickle_weights(folder):
    torch.save(read_weights(folder), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()


DAMAGE = {
    "newer": (lambda folder: edit_config(folder, format_version=2, id2label=7), "format 2.*Upgrade"),
    "no version": (lambda folder: edit_config(folder, format_version=None), "config.json is damaged"),
    "bad setting": (lambda folder: edit_config(folder, tokenizers=3), "config.json is damaged"),
    "no config": (lambda folder: (folder / "config.json").unlink(), "config.json"),
    "cut config": (lambda folder: os.truncate(folder / "config.json", 50), "config.json"),
    "no weights": (lambda folder: (folder / "model.safetensors").unlink(), "model.safetensors"),
    "pickle": (pickle_weights, "model.safetensors"),
    "cut weights": (lambda folder: os.truncate(folder / "model.safetensors", 9000), "weights of .* are damaged"),
    "lost weight": (lambda folder: edit_weights(folder, dict.pop), "1 missing"),
    "extra weight": (lambda folder: edit_weights(folder, lambda w, _: w.update(more=torch.ones(1))), "1 unexpected"),
    "wrong shape": (
        lambda folder: edit_weights(folder, lambda weights, name: weights.update({name: torch.ones(1, 7)})),
        "1 of another shape",
    ),
    "no tokenizer": (lambda folder: (folder / "tokenizer.json").unlink(), "tokenizer of .* is missing or damaged"),
    "cut tokenizer": (lambda folder: os.truncate(folder / "tokenizer.json", 500), "tokenizer of .* missing or damaged"),
}


def test_auto_classes_and_pipeline_use_the_installed_code_without_asking(saved, monkeypatch):
    model, folder = saved
    monkeypatch.setattr("builtins.input", lambda _: pytest.fail("prompted for remote code"))
    for code in folder.glob("*.py"):
        code.write_text("raise SystemExit('the code in the folder ran')")
    assert type(AutoConfig.from_pretrained(folder)) is type(model.config)
    assert type(AutoModel.from_pretrained(folder)) is type(model)
    assert AutoTokenizer.from_pretrained(folder)("Oslo is in Norway.") == model.tokenizer("Oslo is in Norway.")
    for trust in [None, True]:
        assert pipeline(task(model), model=folder, trust_remote_code=trust)(inputs(model)) == predict(model)


def test_the_package_never_trusts_remote_code_for_the_user():
    calls = (
        node
        for path in Path(hf_bootnre.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.keyword) and node.arg == "trust_remote_code"
    )
    assert {ast.unparse(call.value) for call in calls} <= {"False"}


def test_a_moved_folder_needs_no_other_file_and_names_no_path(tiny_model, tiny_encoder, tmp_path):
    for family in FAMILIES:
        encoder = shutil.copytree(tiny_encoder, tmp_path / "private-encoder")
        model = tiny_model(f"{family}/default", encoder=str(encoder))
        model.save_pretrained(tmp_path / "private-model")
        shutil.rmtree(encoder)
        moved = (tmp_path / "private-model").rename(tmp_path / family)
        loaded = AutoModel.from_pretrained(moved)
        assert predict(loaded) == predict(model)
        loaded.save_pretrained(tmp_path / "again")
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".py", ".safetensors"}
    assert not [path for path in files if tmp_path.name.encode() in path.read_bytes()]


def test_a_pipeline_saves_a_folder_that_loads_as_the_models_own(saved, tmp_path):
    model, _ = saved
    pipeline(task(model), model=model).save_pretrained(tmp_path / "outer" / "inner")
    loaded = AutoModel.from_pretrained(tmp_path / "outer", subfolder="inner")
    assert predict(loaded) == predict(model)
    assert loaded.card == model.card


def test_both_models_predict_where_the_package_is_absent(tiny_model, hub, tmp_path):
    models = [tiny_model(f"{family}/{recipe}") for family in FAMILIES for recipe in ["default", "paper"]]
    sources = ["user/first", "second", "third", "user/fourth"]
    for model, source in zip(models, sources, strict=True):
        if "/" in source:
            model.push_to_hub(source)
        else:
            model.save_pretrained(tmp_path / source)
    jobs = [(source, task(model), inputs(model)) for model, source in zip(models, sources, strict=True)]
    command = [sys.executable, "-c", WITHOUT_THE_PACKAGE]
    done = subprocess.run(command, input=json.dumps(jobs), capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [[predict(model)] * 2 for model in models]


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_or_newer_folder_is_refused(saved, damage):
    model, folder = saved
    spoil, message = DAMAGE[damage]
    spoil(folder)
    for loader in [type(model), AutoModel]:
        with pytest.raises((OSError, ValueError), match=message):
            loader.from_pretrained(folder)


def test_a_model_of_another_kind_is_refused(saved, tiny_encoder):
    with pytest.raises(ValueError, match="describes a 'bert' model"):
        type(saved[0]).from_pretrained(tiny_encoder)


def test_a_second_tokenizer_is_kept_apart_and_is_missed_when_lost(tiny_model, tmp_path):
    model = tiny_model("bootstrapnet/default")
    model.context_tokenizer.add_tokens(["Oslo"])
    model.save_pretrained(tmp_path)
    loaded = AutoModel.from_pretrained(tmp_path)
    assert loaded.context_tokenizer.tokenize("Oslo") == ["Oslo"] != loaded.tokenizer.tokenize("Oslo")
    shutil.rmtree(tmp_path / "context_tokenizer")
    with pytest.raises(OSError, match="context_tokenizer"):
        AutoModel.from_pretrained(tmp_path)
