"""`expand` on graphs, through its public interface."""

import gzip
import json
from functools import partial

import polars as pl
import pytest
import torch
from datasets import Dataset
from expansion.toy_graph import EDGES, NAMES, PATTERNS, SEEDS, TRUTH, brief, write_vectors
from huggingface_hub import ModelCard
from torch.testing import assert_close
from transformers import pipeline

import hf_bootnre
from hf_bootnre import KnowledgeBase
from hf_bootnre.expansion import loaders
from hf_bootnre.expansion.sources import read_graph
from hf_bootnre.messages import InputError

TABLE = pl.DataFrame(EDGES, ["entity", "pattern", "count"], orient="row")


@pytest.fixture(scope="module")
def expand(tmp_path_factory):
    vectors = write_vectors(tmp_path_factory.mktemp("vectors") / "vectors.txt")
    return partial(hf_bootnre.expand, recipe=brief("fast"), word_vectors=vectors)


@pytest.fixture(scope="module")
def result(expand, tmp_path_factory):
    """The folder of a finished run."""
    folder = tmp_path_factory.mktemp("expanded")
    TABLE.write_csv(folder / "edges.csv")
    expand(folder / "edges.csv", SEEDS, out=folder / "out", iterations=3, per_iteration=2)
    return folder / "out"


def categories(kb):
    return dict(zip(kb.entities["name"], kb.entities["category"], strict=True))


def given(kb):
    return dict(kb.tables()["entities"].filter(iteration=0)["name", "category"].rows())


def decide(*rows):
    return [dict(zip(["decision", "name", "category"], row, strict=True)) for row in rows]


def test_the_result_holds_entities_best_first_with_their_patterns_and_a_model(result):
    kb = KnowledgeBase.from_pretrained(result)
    table = kb.tables()["entities"]
    assert table.columns == ["name", "category", "score", "iteration", "mentions", "spellings", "patterns"]
    assert categories(kb) == TRUTH
    assert table["score"].is_sorted(descending=True)
    assert 0 < table["score"].min() < table["score"].max() == 1
    assert table.group_by("category", "iteration").len()["len"].to_list() == [2] * 12
    cairo = table.row(by_predicate=pl.col("name") == "Cairo", named=True)
    assert (cairo["mentions"], cairo["spellings"]) == (3, "Cairo")
    assert set(cairo["patterns"].split("|")[:2]) == set(PATTERNS["city"][:2])
    assert kb.summary["seeds"] == {"given": 6, "found": 6, "missing": []}
    card = ModelCard(kb.models["expansion"].card)
    assert "`edges.csv`" in card.text
    assert str(result.parent) not in card.content + json.dumps(kb.summary)


def test_a_saved_model_expands_new_seeds_on_a_new_graph_as_its_pipeline_does(result):
    edges = [[name, f"{category} @ENTITY"] for category in ("river", "poet") for name in NAMES[category][2:]]
    seeds = {"water": ["Volga"], "writer": ["Rumi", "Dante"]}
    kb = hf_bootnre.expand(edges, seeds, model=result)
    renamed = {"river": "water", "poet": "writer"}
    assert categories(kb) == {name: renamed[TRUTH[name]] for name, _ in edges}
    saved = KnowledgeBase.from_pretrained(result).models["expansion"]
    assert_close(kb.models["expansion"].state_dict(), saved.state_dict(), rtol=0, atol=0)
    assert kb.models["expansion"].card == saved.card

    piped = pipeline("entity-set-expansion", model=saved)([{"edges": edges, "seeds": seeds}] * 2, batch_size=2)
    scores = dict(kb.tables()["entities"].filter(pl.col("iteration") > 0)["name", "score"].rows())
    assert {pick["name"]: pick["score"] for pick in piped[1]} == pytest.approx(scores)


def test_a_saved_model_goes_on_training_by_a_recipe_that_suits_it(result, monkeypatch):
    monkeypatch.setitem(hf_bootnre.expansion.RECIPES, "fast", brief("fast"))
    kb = hf_bootnre.expand(EDGES[3:], SEEDS, init_from=result / "models/expansion", recipe="paper")
    before, after = (each.models["expansion"] for each in (KnowledgeBase.from_pretrained(result), kb))
    assert kb.summary["recipe"] == "fast"
    assert torch.equal(before.features.projection.weight, after.features.projection.weight)
    assert 0 < (before.decoder.weight_ih - after.decoder.weight_ih).abs().max() < 0.05


def test_a_category_without_plausible_candidates_stops_growing(expand):
    kb = expand(EDGES, {"city": NAMES["city"][:3]}, iterations=20, per_iteration=10)
    assert set(kb.entities["name"]) == set(NAMES["city"])


def test_categories_may_have_very_different_numbers_of_seeds(expand):
    assert categories(expand(iter(EDGES), SEEDS | {"city": ["Oslo"], "river": NAMES["river"]})) == TRUTH


@pytest.mark.parametrize("form", ["dataset", "pandas", "columns", "records", "parquet", "tsv.gz", "txt"])
def test_every_form_of_a_table_gives_the_same_graph(form, tmp_path):
    TABLE.write_parquet(tmp_path / "edges.parquet")
    TABLE.write_csv(tmp_path / "edges.txt", separator=";")
    (tmp_path / "edges.tsv.gz").write_bytes(gzip.compress(TABLE.write_csv(separator="\t").encode()))
    forms = {"dataset": Dataset.from_polars(TABLE), "pandas": TABLE.to_pandas(), "records": TABLE.to_dicts()}
    forms |= {"columns": TABLE.to_dict(as_series=False)}
    graph = read_graph(forms.get(form, tmp_path / f"edges.{form}")).graph
    rows = zip(*graph.edges.tolist(), graph.counts.tolist(), strict=True)
    assert [(graph.names[entity], graph.patterns[pattern], count) for entity, pattern, count in rows] == sorted(EDGES)


def test_repeated_edges_are_summed_and_unusable_rows_are_reported(caplog):
    data = read_graph([("b", "p", 2), ("b", "p"), ("a", "q", "4E+00"), ("", "p", 1), ("c", "p", 0)])
    assert (data.graph.names, data.graph.counts.tolist(), data.mentions.to_list()) == (["a", "b"], [4, 3], [4, 3])
    assert "no entity or no pattern: 1 (row 4)" in caplog.text
    assert "count of 0: 1 (row 5)" in caplog.text


@pytest.mark.parametrize("source", [["Oslo is a city."], {"a": "Oslo is a city."}, [{"text": "Oslo"}], "owner/corpus"])
def test_raw_text_is_not_taken_for_a_graph(source):
    assert read_graph(source) is None


def test_a_conll_file_gives_its_spans_and_its_labels_do_not_matter(expand, tmp_path):
    def run(label):
        sentences = [
            "".join(f"{word} O\n" for word in left.split())
            + "".join(f"{word} {'I' if place else 'B'}-{label(name)}\n" for place, word in enumerate(name.split()))
            + "".join(f"{word} O\n" for word in right.split())
            for name, pattern, _ in EDGES
            for left, right in [pattern.split("@ENTITY")]
        ]
        (tmp_path / "train.conll").write_text("\n".join(sentences))
        return expand(tmp_path / "train.conll", SEEDS).tables()["entities"]

    table = run(TRUTH.get)
    assert (dict(table["name", "category"].rows()), set(table["mentions"])) == (TRUTH, {3})
    assert table.equals(run(len))


def test_a_named_graph_brings_its_seeds_and_needs_no_key(expand, tmp_path, monkeypatch):
    graph = loaders.GRAPHS["conll"]
    monkeypatch.setattr(loaders, "cache_folder", lambda *_: tmp_path)
    (tmp_path / graph.seed_file).write_text(json.dumps(SEEDS))
    (tmp_path / graph.edge_files[0]).write_text("".join(f"X\t{name}\t{pattern}\n" for name, pattern, _ in EDGES))
    assert categories(expand("conll")) == TRUTH
    assert given(expand("conll", {"verse": ["Rumi"]})) == {"Rumi": "verse"}


def test_seeds_match_other_spellings_and_names_stay_unmerged(expand, caplog):
    edges = EDGES + [(name, "about @ENTITY", 1) for name in ["OSLO", "LIMA", "NILE", "us", "New York Times"]]
    kb = expand(edges, {"city": ["new_york", "Oslo", " lima ", "US", "Bergn"], "river": ["Nile", "NILE"]})
    assert set(given(kb)) == {"New York", "Oslo", "Lima", "LIMA", "Nile", "NILE"}
    assert kb.summary["seeds"] == {"given": 7, "found": 5, "missing": ["US", "Bergn"]}
    assert "'Bergn' (nearest: Bergen" in caplog.text


def test_decisions_add_seeds_bar_names_overrule_seeds_and_are_kept(expand, tmp_path):
    decisions = decide(
        ("accept", "danube", "River"),
        ("reject", "Cairo", "city"),
        ("reject", "Lima", "city"),
        ("accept", "Atlantis", "city"),
        ("accept", "Perth", "town"),
    )
    first = expand(EDGES, SEEDS, decisions=decisions, out=tmp_path)
    assert first.summary["notes"] == [
        "decisions, row 4: the name 'Atlantis' is not in the input.",
        "decisions, row 5: the category 'town' is not in the input. The row adds it.",
    ]
    for kb in (first, expand(EDGES, SEEDS, out=tmp_path)):
        assert given(kb).keys() == {"Oslo", "Nile", "Rhine", "Danube", "Ibsen", "Keats"}
        assert given(kb)["Danube"] == "river"
        assert [categories(kb).get(name) == "city" for name in ("Cairo", "Lima", "Perth")] == [False, False, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": None}, "needs seeds"),
        ({"seeds": {"city": ["Oslo"], "moon": ["Titan"]}}, "No seed of 'moon' occurs"),
        ({"seeds": {"city": ["Oslo"], "river": ["oslo"]}}, "'oslo' is in two categories"),
        ({"seeds": {"city": ["Oslo"]}, "decisions": decide(("reject", "Oslo", "city"))}, "leave 'city' without a seed"),
        ({"source": [("Oslo", "in @ENTITY", "1,200")]}, "row 1: the count is '1,200'"),
        ({"source": [("Oslo", "in @ENTITY", "1.200")]}, "row 1: the count is '1.200'"),
        ({"source": [("Oslo", "in @ENTITY", -1)]}, "row 1: the count is '-1'"),
        ({"source": TABLE.clear()}, "has no edge"),
        ({"recipe": "best"}, "no recipe 'best'"),
        ({"iterations": 0}, "--iterations must be at least 1"),
        ({"model": "a", "init_from": "b"}, "not both"),
        ({"model": "/no/such/model"}, "Cannot load an expansion model"),
        ({"resume": True}, "Resuming needs"),
        ({"push_to_hub": "user/names"}, "no Hugging Face token"),
    ],
)
def test_bad_input_is_refused_before_training(options, message):
    with pytest.raises(InputError, match=message):  # With the real default recipe, going on would fail to download.
        hf_bootnre.expand(**{"source": EDGES, "seeds": SEEDS} | options)


def test_a_table_with_other_columns_is_refused_with_both_choices(tmp_path):
    TABLE.rename({"pattern": "context"}).write_csv(tmp_path / "edges.csv")
    with pytest.raises(InputError, match=r"`entity` and `pattern`.*or else `text`"):
        hf_bootnre.expand(tmp_path / "edges.csv", SEEDS)


def test_the_users_file_in_out_is_refused_before_training(tmp_path):
    (tmp_path / "entities.csv").write_text("mine")
    with pytest.raises(InputError, match=r"entities\.csv"):
        hf_bootnre.expand(EDGES, SEEDS, out=tmp_path)
    assert (tmp_path / "entities.csv").read_text() == "mine"


def test_a_pushed_result_expands_again_by_its_id(expand, hub):
    expand(EDGES, SEEDS, push_to_hub="user/names")
    assert categories(hf_bootnre.expand(EDGES, SEEDS, model="user/names")) == TRUTH
