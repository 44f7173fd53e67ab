"""`predict`, `evaluate`, the metric and the pipeline."""

import numpy as np
import polars as pl
import pytest
from relations.toy_bags import toy_rows
from sklearn.metrics import average_precision_score, precision_recall_curve

from hf_bootnre.messages import InputError
from hf_bootnre.models import pipeline_bagre
from hf_bootnre.models.pipeline_bagre import BagRelationClassificationPipeline
from hf_bootnre.relations import evaluate, packed_bags, predict
from hf_bootnre.relations.metrics import HeldOutRanking


@pytest.mark.parametrize("digits", [1, 8])  # With one digit, most scores are tied.
def test_the_metric_agrees_with_scikit_learn(digits):
    draw, labels = np.random.default_rng(0), ["a", "no_relation", "b", "c"]
    truth = draw.random((900, 4)) < 0.2
    scores = (draw.random((900, 4)) + 0.3 * truth).round(digits)
    references = [[label for label, holds in zip(labels, row, strict=True) if holds] for row in truth]
    result = HeldOutRanking().compute(predictions=scores.tolist(), references=references, labels=labels)

    assert result["relations"]["b"]["auc"] == pytest.approx(average_precision_score(truth[:, 2], scores[:, 2]))
    truth, scores = truth[:, [0, 2, 3]].ravel(), scores[:, [0, 2, 3]].ravel()
    precision, recall, _ = precision_recall_curve(truth, scores)
    assert result["auc"] == pytest.approx(average_precision_score(truth, scores))
    assert result["best_f1"] == pytest.approx((2 * precision * recall / (precision + recall)).max())
    if digits > 1:
        top = scores.argsort()[::-1][:2000]
        assert result["p@300"] == pytest.approx(truth[top[:300]].mean())
        share = truth[top].sum() / truth.sum()
        assert result["auc@2000"] == pytest.approx(average_precision_score(truth[top], scores[top]) * share)


def test_evaluate_reports_few_candidates_unknown_relations_and_shared_pairs(toy_model, tmp_path):
    new = toy_rows(15, seed=1)
    unknown = {"head": "Oslo", "relation": "twin", "tail": "Lima", "text": "Oslo and Lima"}
    result = evaluate(toy_model, [*new, *toy_rows(4), unknown], plot=tmp_path / "curve.png")
    assert (result["candidates"], result["facts"], result["shared_pairs"]) == (40, 14, 4)
    assert result["p@100"] == pytest.approx(13 / 40)
    assert result["auc"] == pytest.approx(13 / 14)
    assert result["without_shared_pairs"]["auc"] == pytest.approx(10 / 11)
    assert result["unknown_relations"] == {"twin": 1}
    assert result["relations"]["twin"]["auc"] == 0
    assert [part["candidates"] for part in result["sentences"].values()] == [18] * 3
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_evaluate_takes_a_single_sentence_that_was_trained_on(toy_model):
    result = evaluate(toy_model, toy_rows(1))
    assert (result["sentences"]["two"]["p@100"], result["without_shared_pairs"]["candidates"]) == (None, 0)


def test_predict_writes_ranked_facts_with_their_ids_and_no_na(toy_model, tmp_path):
    rows = [
        {"head_id": "007", "tail_id": "NA", "head": "=A1", "tail": "Peru", "text": "=A1 is the capital of Peru"},
        {"head_id": "2", "tail_id": "3", "head": "Lima", "tail": "Oslo", "text": "Lima and a river for Oslo"},
    ]
    facts = predict(toy_model, rows, tmp_path / "facts.csv")
    assert facts.remove_columns("score").to_list() == [
        {"head_id": "007", "tail_id": "NA", "head": "=A1", "relation": "capital", "tail": "Peru"}
    ]
    assert pl.read_csv(tmp_path / "facts.csv", infer_schema=False).row(0)[:3] == ("007", "NA", "'=A1")
    scores = list(predict(toy_model, rows, min_score=0)["score"])
    assert (len(scores), scores) == (4, sorted(scores, reverse=True))
    assert len(predict(toy_model, rows[1:])) == 0


def test_predict_does_not_overwrite_its_input(toy_model, tmp_path):
    pl.DataFrame(toy_rows(3)).write_csv(tmp_path / "bags.csv")
    with pytest.raises(InputError, match="bags itself"):
        predict(toy_model, tmp_path / "bags.csv", tmp_path / "bags.csv")


def test_a_huge_bag_has_the_same_score_whatever_the_size_of_a_pass(toy_model, monkeypatch):
    sentences = [f"Oslo {'was born in' if n % 7 else 'and a'} Lima {n}" for n in range(5_000)]
    bags = [{"head": "Oslo", "tail": "Lima", "sentences": sentences}, *toy_rows(6)]
    whole = predict(toy_model, bags, min_score=0)
    monkeypatch.setitem(pipeline_bagre.TOKENS_PER_PASS, "pcnn", 500)
    monkeypatch.setattr(packed_bags, "SENTENCES_PER_PASS", 3)
    assert list(predict(toy_model, bags, min_score=0)["score"]) == pytest.approx(list(whole["score"]), abs=1e-5)


def test_names_too_far_apart_are_a_counted_skip_and_a_missed_fact(toy_model):
    far = {"head": "Oslo", "relation": "born", "tail": "Lima", "text": "Oslo " + "and " * 850 + "Lima"}
    result = evaluate(toy_model, [*toy_rows(3, seed=1), far])
    assert result["skipped"] == {"no window of 510 tokens holds both names": 1}
    assert result["auc"] == pytest.approx(2 / 3)


def test_the_pipeline_weighs_each_sentence_and_agrees_with_predict(toy_model):
    stating = "Oslo is the capital of Norway"
    bag = {"head": "Oslo", "tail": "Norway", "sentences": ["on Norway with Oslo", stating, "nothing", stating]}
    with pytest.warns(UserWarning, match="Skipped 1"):
        best = BagRelationClassificationPipeline(model=toy_model)(bag)[0]
    fact = predict(toy_model, [bag])[0]
    assert (best["label"], best["score"]) == (fact["relation"], pytest.approx(fact["score"]))
    assert best["weights"][1] == best["weights"][3] > best["weights"][0] > best["weights"][2] == 0
    assert sum(best["weights"]) == pytest.approx(1)


def test_the_pipeline_scores_many_bags_as_it_does_each(toy_model, monkeypatch):
    monkeypatch.setattr(pipeline_bagre, "BAGS_PER_CALL", 2)
    texts = ["Oslo " + "and " * 850 + "Lima", "Oslo was born in Lima", "on Lima with Oslo", "the capital Oslo of Lima"]
    bags = [{"head": "Oslo", "tail": "Lima", "sentences": texts[start:end]} for start, end in [(0, 3), (2, 4), (3, 4)]]
    classify = BagRelationClassificationPipeline(model=toy_model)
    with pytest.warns(UserWarning, match="Skipped 1"):
        apart, *together = [classify(bag) for bag in bags], classify(bags), list(classify(iter(bags)))
    for results in together:
        for ranking, expected in zip(results, apart, strict=True):
            for row, wanted in zip(ranking, expected, strict=True):
                assert row == {key: pytest.approx(value, abs=1e-5) for key, value in wanted.items()}
    assert [ranking[0]["weights"][0] for ranking in apart][::2] == [0, 1]
    assert classify([]) == []
