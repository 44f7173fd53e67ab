import json
import random
import subprocess
import sys

import polars as pl
import pytest

from hf_bootnre.expansion.metrics import ExpansionPrecision, evaluate, plot_precision
from hf_bootnre.messages import InputError
from hf_bootnre.output import write_csv

KEY = [("Oslo", "city"), ("Lima", "city"), ("Jordan", "city"), ("Jordan", "river"), ("Nile", "river"), ("Po", "river")]
ENTITIES = [
    ("Oslo", "city", 0),
    ("Nile", "river", 0),
    ("Lima", "city", 1),
    ("Jordan", "river", 1),
    ("Po", "city", 2),
    ("table", "city", 11),
]


def test_precision_is_cumulative_and_seeds_count_only_as_throughput():
    result = evaluate(ENTITIES, KEY)
    assert result["curve"] == [
        {"iteration": 1, "picks": 2, "throughput": 4, "precision": 1.0},
        {"iteration": 2, "picks": 3, "throughput": 5, "precision": pytest.approx(2 / 3)},
        {"iteration": 11, "picks": 4, "throughput": 6, "precision": 0.5},
    ]
    assert (result["p@10"], result["picks@10"], result["precision"]) == (pytest.approx(2 / 3), 3, 0.5)
    assert {name: part["precision"] for name, part in result["categories"].items()} == {"city": 1 / 3, "river": 1.0}
    assert result["not_in_key"] == 1
    assert json.loads(json.dumps(result)) == result


def test_the_metric_takes_its_rows_in_batches():
    metric = ExpansionPrecision(keep_in_memory=True)
    metric.add_batch(predictions=["city", "city"], references=[[], ["city"]], iterations=[1, 0])
    metric.add(prediction="river", reference=["city", "river"], iterations=2)
    assert [point["precision"] for point in metric.compute()["curve"]] == [0.0, 0.5]


def test_without_picks_there_is_no_precision():
    result = evaluate(ENTITIES[:2], KEY)
    assert (result["precision"], result["picks"], result["curve"]) == (None, 0, [])


def test_a_repeated_name_counts_once_and_an_unknown_category_is_reported(caplog):
    result = evaluate([("Lima", "river", 5), *ENTITIES, ("Mars", "planet", 1)], KEY)
    assert (result["picks"], result["precision"]) == (5, 0.4)
    assert "1 rows repeat" in caplog.text
    assert "planet" in caplog.text


@pytest.mark.parametrize(
    ("entities", "message"),
    [([("Oslo", "city", "first")], "row 1: the iteration is 'first'"), ([("Oslo", "LOC", 1)], "same names in both")],
)
def test_bad_input_is_explained(entities, message):
    with pytest.raises(InputError, match=message):
        evaluate(entities, KEY)


def test_the_plot_shows_precision_against_throughput(tmp_path):
    result = evaluate(ENTITIES, KEY, plot=tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    (line,) = plot_precision({"ours": result}).axes[0].lines
    assert line.get_xydata().tolist() == [[4, 1.0], [5, 2 / 3], [6, 0.5]]
    with pytest.raises(InputError, match=r"\.png"):
        evaluate(ENTITIES, KEY, plot=tmp_path / "plot.csv")


@pytest.mark.parametrize("name", ["conll", "ontonotes"])
def test_scores_agree_with_the_reference_scorer(shared, tmp_path, name):
    graph = shared / "data/graphs" / name
    seeds = pl.read_csv(graph / "seeds.csv")
    pool = pl.read_csv(graph / "key.csv").join(seeds, on="name", how="anti").unique("name", maintain_order=True).rows()
    categories, rng = sorted(set(seeds["category"])), random.Random(0)
    rng.shuffle(pool)
    rows = [(*seed, 0) for seed in seeds.rows()]
    rows += [(pool.pop()[0], category, step) for step in range(1, 23) for category in categories for _ in range(10)]
    write_csv(pl.DataFrame(rows, ["name", "category", "iteration"], orient="row"), tmp_path / "entities.csv")
    command = [sys.executable, shared / "scoring/score_expansion.py", graph, tmp_path / "entities.csv"]
    expected = json.loads(subprocess.check_output(command))
    result = evaluate(tmp_path, graph / "key.csv")
    assert {measure: round(result[measure], 3) for measure in expected} == expected
