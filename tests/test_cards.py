import re
from pathlib import Path

from huggingface_hub import ModelCard

from hf_bootnre.cards import model_card, with_scores


def test_the_usage_example_runs(saved):
    model, folder = saved
    model.config.update({"min_score": 0, "min_cosine": None})  # A random encoder finds nothing plausible.
    model.save_pretrained(folder)
    (example,) = re.findall(r"```python\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)
    exec(example.replace('"FOLDER_OR_HUB_ID"', repr(str(folder))), names := {})
    assert names["result"]
    assert all(0 <= row["score"] <= 1 for row in names["result"])


def test_a_card_is_filled_from_the_run(saved):
    card = ModelCard(
        model_card(
            saved[0],
            recipe="fast",
            data="nyt10",
            encoders=["google-bert/bert-base-cased"],
            settings={"learning_rate": 0.25, "seed": 7},
            counts={"training_sentences": 12345},
            scores={"auc": 0.123456, "p@100": None, "f1": float("nan"), "curve": [1, 2]},
            scored_on="NYT10 (test)",
        )
    )
    assert card.data.library_name == "transformers"
    assert card.data.base_model == ["google-bert/bert-base-cased"]
    (result,) = card.data.eval_results
    assert (result.metric_type, result.metric_value) == ("auc", 0.1235)
    assert (result.dataset_name, result.dataset_type) == ("NYT10 (test)", "NYT10-test")
    for row in ["| Recipe | `fast` |", "| Data | `nyt10` |", "| Training sentences | 12,345 |", "| `seed` | `7` |"]:
        assert row in card.text
    assert "@inproceedings" in card.text


def test_a_card_claims_no_score_until_some_are_added(saved):
    card = ModelCard(saved[0].card)
    assert card.data.eval_results is None
    assert "None was measured" in card.text
    card = ModelCard(with_scores(with_scores(saved[0].card, {"auc": 0.5}, "dev"), {"auc": 0.25}, "test"))
    assert [(each.dataset_name, each.metric_value) for each in card.data.eval_results] == [("test", 0.25), ("dev", 0.5)]
    assert re.findall(r"`auc` \| (\S+)", card.text) == ["0.25", "0.5"]
    assert "None was measured" not in card.text


def test_a_card_shows_no_local_path(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("secret/encoder").mkdir(parents=True)
    text = model_card(
        saved[0],
        recipe="default",
        data="secret/train|1.tsv",
        encoders=["secret/encoder", tmp_path / "secret/other"],
        settings={"vectors": f"{tmp_path}/secret/glove.txt", "more": {"files": [tmp_path / "secret/list.txt"]}},
        scores={"auc": 0.5},
        scored_on="secret/test.tsv",
    )
    assert "secret" not in text
    assert r"`train\|1.tsv`" in text
    assert "`encoder`, `other`" in text
    assert ModelCard(text).data.base_model is None
