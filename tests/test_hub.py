import json
import runpy
import shutil
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from datasets import load_dataset
from huggingface_hub import HfFileSystem, ModelCard
from stand_in_hub import READ_TOKEN, Repo
from tiny_models import Bags, Graphs, inputs, predict, task
from transformers import AutoModel, pipeline

from hf_bootnre.expansion import RECIPES
from hf_bootnre.hub import check_token, push
from hf_bootnre.kb.knowledge_base import KnowledgeBase
from hf_bootnre.messages import InputError
from hf_bootnre.output import MANIFEST, staged_folder

ENTITIES = pl.DataFrame(
    [("Oslo", "city", 1.0, 0, 1, "Oslo", "@ENTITY is"), ("Norway", "country", 0.9, 1, 1, "Norway", "in @ENTITY")],
    ["name", "category", "score", "iteration", "mentions", "spellings", "patterns"],
    orient="row",
)
FACT = {"head": "Oslo", "relation": "in", "tail": "Norway"}
FACTS = pl.DataFrame([FACT | {"score": 0.8, "known": False, "passages": 1, "evidence": "Oslo is in Norway."}])
SPANS = {"head_start": 0, "head_end": 4, "tail_start": 11, "tail_end": 17}
EVIDENCE = pl.DataFrame([FACT | {"document": "1", "text": "Oslo is in Norway."} | SPANS | {"weight": 1.0}])


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def add_strays(folder, *names):
    for name in ["notes.txt", "analysis.py", ".env", "checkpoints/state.pt", "data/mine.parquet", *names]:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("private")


@pytest.fixture
def knowledge_base(tiny_model):
    models = {"relations": tiny_model("bagre/fast"), "expansion": tiny_model("bootstrapnet/default")}
    return KnowledgeBase(ENTITIES, FACTS, EVIDENCE, models=models, state={"spellings": ENTITIES.select("name")})


def test_a_model_goes_up_privately_and_loads_back_by_id(hub, saved, caplog):
    model, folder = saved
    ours = contents(folder)
    add_strays(folder)
    assert push(folder, "user/model") == f"{hub.url}/user/model"
    assert hub.repos["user/model"] == Repo(private=True, files=ours)
    assert "Not uploaded" in caplog.text
    shutil.rmtree(folder)
    loaded = pipeline(task(model), model="user/model")
    assert loaded(inputs(model)) == predict(model)
    assert loaded.model.card == model.card


def test_a_models_own_push_sends_the_same_files(hub, saved):
    model, folder = saved
    model.push_to_hub("by-model")
    pipeline(task(model), model=model).push_to_hub("by-pipeline")
    model.push_to_hub("open", private=False)
    assert hub.repos["user/by-model"] == hub.repos["user/by-pipeline"] == Repo(private=True, files=contents(folder))
    assert not hub.repos["user/open"].private
    with pytest.raises(ValueError, match="push_to_hub"):
        model.save_pretrained(folder, push_to_hub=True)


def test_shards_replace_the_weights_of_an_earlier_push(hub, saved, tmp_path):
    model, folder = saved
    push(folder, "user/model")
    model.save_pretrained(tmp_path / "shards", max_shard_size="50KB")
    push(tmp_path / "shards", "user/model")
    assert hub.repos["user/model"].files == contents(tmp_path / "shards")
    assert predict(AutoModel.from_pretrained("user/model")) == predict(model)


def test_the_users_own_readme_is_not_taken_for_a_card(hub, tiny_model, tmp_path):
    (tmp_path / "README.md").write_text("private")
    with staged_folder(tmp_path) as folder:
        tiny_model("bagre/fast").save_pretrained(folder)
    push(tmp_path, "user/model")
    assert "README.md" not in hub.repos["user/model"].files


def test_a_knowledge_base_goes_up_as_a_dataset_and_loads_back_by_id(hub, knowledge_base, tmp_path):
    knowledge_base.save_pretrained(tmp_path)
    ours = contents(tmp_path)
    add_strays(tmp_path, "decisions.csv", "models/relations/train.jsonl")
    assert push(tmp_path, "user/kb") == f"{hub.url}/datasets/user/kb"
    assert hub.repos == {"datasets/user/kb": Repo(private=True, files=ours)}
    HfFileSystem.clear_instance_cache()
    assert load_dataset("user/kb", "facts", split="train").to_list() == FACTS.to_dicts()
    loaded = KnowledgeBase.from_pretrained("user/kb")
    assert loaded.evidence.to_list() == EVIDENCE.to_dicts()
    for name, model in knowledge_base.models.items():
        assert predict(loaded.models[name]) == predict(model)


def test_a_new_push_removes_what_is_outdated_and_keeps_the_owners_files(hub, knowledge_base):
    knowledge_base.push_to_hub("user/kb")
    files = hub.repos["datasets/user/kb"].files
    files["LICENSE"] = b"CC0"
    KnowledgeBase(ENTITIES).push_to_hub("user/kb")
    assert files.keys() == {"LICENSE", "README.md", "kb.json", "report.html", "entities.csv", "data/entities.parquet"}


def test_nothing_reaches_a_public_repository_unless_asked(hub, saved):
    model, folder = saved
    hub.repos["user/open"] = Repo(private=False)
    with pytest.raises(InputError, match=r"is public.*--public"):
        push(folder, "user/open")
    with pytest.raises(ValueError, match="is public"):
        model.push_to_hub("user/open")
    assert not hub.repos["user/open"].files
    push(folder, "user/new", public=True)
    assert hub.repos["user/new"] == Repo(private=False, files=contents(folder))


@pytest.mark.parametrize(
    ("token", "message"), [("", "no Hugging Face token"), ("hf_wrong", "refused the token"), (READ_TOKEN, "may write")]
)
def test_a_missing_or_unfit_token_is_explained(hub, monkeypatch, tmp_path, token, message):
    check_token("user/kb")
    KnowledgeBase(ENTITIES).save_pretrained(tmp_path)
    monkeypatch.setenv("HF_TOKEN", token)
    with pytest.raises(InputError, match=message):
        check_token()
    with pytest.raises(InputError, match=message):
        push(tmp_path, "user/kb")
    assert not hub.repos


def test_a_failed_upload_leaves_the_result_whole_and_can_be_repeated(hub, knowledge_base, tmp_path):
    knowledge_base.save_pretrained(tmp_path)
    before = contents(tmp_path)
    hub.fail_commits = True
    with pytest.raises(InputError, match=r"(?s)upload to user/kb failed.*Storage is full"):
        push(tmp_path, "user/kb")
    assert contents(tmp_path) == before
    hub.fail_commits = False
    push(tmp_path, "user/kb")
    assert hub.repos["datasets/user/kb"].files == before


def test_being_offline_is_explained(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_TOKEN", "hf_unused")
    KnowledgeBase(ENTITIES).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="offline"):
        push(tmp_path, "user/kb")


def test_what_cannot_be_pushed_is_refused_before_a_repository_is_made(hub, saved, tiny_encoder, tmp_path):
    _, folder = saved
    with pytest.raises(InputError, match="user/name"):
        push(folder, "not a/valid/name")
    (folder / "tokenizer.json").unlink()
    for place, message in [(folder, "tokenizer.json is missing"), (tiny_encoder, "no model of"), (tmp_path, "neither")]:
        with pytest.raises(InputError, match=message):
            push(place, "user/model")
    assert not hub.repos


@pytest.mark.parametrize(
    ("data", "model", "measure"),
    [
        ("--graph conll --graph-folder .", "bootstrapnet-conll-fast", "p@20"),
        ("--bags toy bags.tsv bags.tsv", "bagre-toy-fast", "auc"),
    ],
    ids=["bootstrapnet", "bagre"],
)
def test_the_reference_script_trains_scores_and_pushes(hub, tiny_encoder, tmp_path, monkeypatch, data, model, measure):
    graph, rows = Graphs.inputs[0], zip(Bags.inputs, Bags.truth, strict=True)
    files = {
        "training_data_with_labels_emboot.filtered.txt": [["-", *edge] for edge in graph["edges"]],
        "entity_label_counts_emboot.filtered.txt": [["1", *row] for row in Graphs.truth.items()],
        "SeedSet.conll.emnlp2017.json": [[json.dumps(graph["seeds"])]],
        "bags.tsv": [[*[bag["head"], bag["tail"]] * 2, label, bag["sentences"][0], "###END###"] for bag, label in rows],
    }
    monkeypatch.chdir(tmp_path)
    for name, lines in files.items():
        Path(name).write_text("".join("\t".join(cells) + "\n" for cells in lines))
    lenient = RECIPES["fast"].model | {"min_score": 0, "min_cosine": None}  # A random encoder finds nothing plausible.
    monkeypatch.setitem(RECIPES, "fast", replace(RECIPES["fast"], model=lenient))
    options = f"{data} --out out --cards cards --recipe fast"
    monkeypatch.setattr("sys.argv", ["script", *options.split(), "--encoder", tiny_encoder, "--push", "user"])
    runpy.run_path(Path(__file__).parents[1] / "scripts/reference_models.py")["main"]()

    pushed = hub.repos[f"user/{model}"].files
    assert pushed["README.md"] == Path(f"cards/{model}.md").read_bytes()
    assert measure in {result.metric_type for result in ModelCard(pushed["README.md"].decode()).data.eval_results}
    for private in [Bags.inputs[1]["sentences"][0], str(tmp_path), tiny_encoder]:
        assert not [file for file, content in pushed.items() if private.encode() in content]
