import json
import logging
import subprocess
import sys

import polars as pl
import pytest
from kb.checks import DOCUMENTS, TRIPLE, check_result, scores

from hf_bootnre import KnowledgeBase, predict
from hf_bootnre.kb.demo import EXAMPLE
from hf_bootnre.kb.finder import Finder
from hf_bootnre.messages import InputError

FACTS = pl.read_csv(EXAMPLE / "facts.csv")
SEEDS = pl.read_csv(EXAMPLE / "seeds.csv")

WITHOUT_THE_PACKAGE = """
import json, sys
sys.modules["hf_bootnre"] = None
from transformers import pipeline

classify, expand = (pipeline(model=f"{sys.argv[1]}/models/{name}", trust_remote_code=True) for name in sys.argv[2:])
edges = [[name, pattern] for name in ("Oslo", "Lima", "Rome", "Cairo") for pattern in ("in @ENTITY", "@ENTITY is")]
print(json.dumps([
    classify({"head": "Lima", "tail": "Peru", "sentences": ["Lima is the capital of Peru."]}),
    expand({"edges": edges, "seeds": {"city": ["Oslo"]}}),
]))
"""


def decisions(*rows):
    columns = {3: ["decision", "name", "category"], 4: ["decision", *TRIPLE]}
    blank = dict.fromkeys(["name", "category", *TRIPLE], "")
    return [blank | dict(zip(columns[len(row)], row, strict=True)) for row in rows]


def test_a_build_holds_what_was_given_and_more_with_evidence(built):
    kb = KnowledgeBase.from_pretrained(built)
    check_result(kb, DOCUMENTS)
    entities, facts, _ = kb.tables().values()
    assert set(facts.filter("known").select(TRIPLE).rows()) == set(FACTS.rows())
    assert set(SEEDS.rows()) <= set(entities.filter(iteration=0)["name", "category"].rows())
    assert not facts["known"].all()
    assert (entities["iteration"] > 0).any()
    assert kb.summary["known_facts"] == {"given": len(FACTS), "found": len(FACTS), "missing": []}
    assert kb.summary["estimate"]["held_out"] == len(FACTS)


def test_the_same_input_and_seed_give_the_same_result_whatever_the_cache_holds(built, quick_build):
    first = KnowledgeBase.from_pretrained(built)
    for name, table in quick_build().tables().items():
        assert table.equals(first.tables()[name])
    assert scores(quick_build(seed=1)) != scores(first)


def test_both_models_load_where_the_package_cannot_be_imported(built, tmp_path):
    command = [sys.executable, "-c", WITHOUT_THE_PACKAGE, built, "relations", "expansion"]
    relations, names = json.loads(subprocess.run(command, stdout=subprocess.PIPE, cwd=tmp_path, check=True).stdout)
    assert {row["label"] for row in relations} == set(FACTS["relation"])
    assert set() < {row["name"] for row in names} <= {"Lima", "Rome", "Cairo"}


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"corpus": ["", " "]}, "is empty"),
        ({"corpus": [{"body": "Oslo is in Norway."}]}, "text"),
        ({"facts": FACTS.drop("tail")}, "tail"),
        ({"facts": [("Gotham", "capital_of", "Atlantis")]}, "Found 0 of 1 known facts"),
        ({"facts": [("Oslo", "in", "OSLO"), ("Oslo", "NA", "Norway")]}, "Every known fact is skipped"),
        ({"seeds": {"city": ["Oslo"], "person": ["Marie Curry"]}}, "No seed of 'person'.*nearest: Marie Curie"),
        ({"seeds": {"city": ["Oslo"], "country": ["oslo"]}}, "'oslo' is in two categories"),
        ({"workers": 2, "scheduler": "tcp://127.0.0.1:1"}, "either --workers"),
    ],
)
def test_bad_input_is_refused_before_the_encoder_is_even_loaded(quick_build, tmp_path, inputs, message):
    with pytest.raises(InputError, match=message):
        quick_build(out=tmp_path / "kb", encoder=tmp_path / "absent", **inputs)
    assert not list(tmp_path.iterdir())


def test_a_file_of_the_users_is_never_replaced(quick_build, tmp_path):
    FACTS.write_csv(tmp_path / "facts.csv")
    with pytest.raises(InputError, match=r"facts\.csv"):
        quick_build(facts=tmp_path / "facts.csv", out=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["facts.csv"]


def test_names_match_however_they_are_typed_and_what_is_missing_is_reported(quick_build, caplog):
    seeds = SEEDS.with_columns(pl.col("name").str.to_lowercase().str.replace_all(" ", "_")).rows()
    facts = [*FACTS.rows(), ("Gotham", "capital_of", "Peru"), ("Gotham", "twin_of", "Oslo")]
    with caplog.at_level(logging.INFO, "hf_bootnre"):
        kb = quick_build(seeds=[*seeds, ("Warsow", "city")], facts=facts)
    assert f"Found {len(FACTS)} of {len(facts)} known facts" in caplog.text
    assert "'Warsow' (nearest: Warsaw" in caplog.text
    assert kb.summary["seeds"]["missing"] == ["Warsow"]
    assert "twin_of, so it was not learnt" in " ".join(kb.summary["notes"])
    assert set(SEEDS.rows()) <= set(kb.tables()["entities"].filter(iteration=0)["name", "category"].rows())


@pytest.mark.parametrize("seeds", [None, {"city": ["Oslo", "Paris"]}])
def test_without_enough_seeds_the_relations_give_the_categories(quick_build, seeds):
    kb = quick_build(seeds=seeds, facts=FACTS.filter(relation="born_in"))
    check_result(kb)
    assert "born_in head" in kb.entities["category"] or seeds
    assert set(kb.entities["category"]) <= {"born_in head", "born_in tail", *(seeds or ())}


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_static_vectors_build_too(quick_build, tiny_vectors, recipe):
    features = {"encoder": None, "word_vectors": tiny_vectors} if recipe == "paper" else {}
    kb = quick_build(recipe=recipe, **features)
    check_result(kb, DOCUMENTS)
    assert kb.models["relations"].config.sentence_encoder == "pcnn"
    assert not all(kb.facts["known"])


def test_spellings_of_a_fact_make_one_row_with_all_its_evidence(quick_build):
    texts = [f"In trial {n}, acetylsalicylic acid (ASA) was used. ASA caused ulcers in {n} people." for n in range(5)]
    texts += [f"Acetylsalicylic acid gave patient {n} an ulcer." for n in range(5)]
    seeds = {"drug": ["acetylsalicylic acid"], "harm": ["ulcer"]}
    kb = quick_build(texts, seeds=seeds, facts=[("acetylsalicylic acid", "causes", "ulcer")])
    check_result(kb)
    (fact,) = kb.tables()["facts"].filter("known").select(TRIPLE).rows()
    evidence = kb.tables()["evidence"].filter(**dict(zip(TRIPLE, fact, strict=True)))
    assert evidence["document"].n_unique() == 10
    assert "ASA caused ulcers in 0 people." in evidence["text"]
    assert evidence["weight"].sum() == pytest.approx(1)


def test_given_names_are_not_lost_inside_longer_candidates(quick_build):
    kb = quick_build(DOCUMENTS[:8], seeds={"person": ["Marie Curie"], "city": ["Warsaw", "Ulm", "Salzburg"]})
    assert sum(kb.facts["known"]) == kb.summary["known_facts"]["found"] > 1
    assert {"Marie Curie", "Warsaw", "Ulm", "Salzburg"} <= set(kb.entities["name"])


def test_a_symmetric_relation_is_known_in_both_directions(quick_build):
    pairs = [("Norway", "Sweden"), ("Sweden", "Norway"), ("Peru", "Chile"), ("Chile", "Peru"), ("Spain", "France")]
    texts = [f"{head} borders {tail}." for head, tail in pairs]
    kb = quick_build(texts, seeds={"country": ["Peru"]}, facts=[(head, "borders", tail) for head, tail in pairs])
    assert ("France", "Spain") in kb.tables()["facts"].filter("known")["head", "tail"].rows()


def test_decisions_overrule_and_are_kept_by_the_next_build(built, quick_build, tmp_path):
    entities, facts, _ = KnowledgeBase.from_pretrained(built).tables().values()
    given = entities.filter(iteration=0)["name"].implode()
    new = facts.filter(~pl.col("known"), pl.col("head").is_in(given), pl.col("tail").is_in(given))
    refused, welcomed = new.select(TRIPLE).rows()[:2]
    dropped, added = entities.filter(pl.col("iteration") > 0)["name", "category"].rows()[:2]
    rows = [("reject", *refused), ("accept", *welcomed), ("reject", *FACTS.row(0)), ("reject", *dropped)]
    rows += [("accept", *added), ("reject", "Gotham", "city"), ("reject", "Oslo", "twin_of", "Paris")]

    for each in (decisions(*rows), None):
        kb = quick_build(out=tmp_path, decisions=each)
        entities, facts, _ = kb.tables().values()
        assert not {refused, FACTS.row(0)} & scores(kb).keys()
        assert welcomed in facts.filter("known").select(TRIPLE).rows()
        assert dropped not in entities["name", "category"].rows()
        assert added in entities.filter(iteration=0)["name", "category"].rows()
        notes = " ".join(kb.summary["notes"])
        assert "row 5" not in notes
        assert "row 6: the name 'Gotham'" in notes
        assert "row 7: the relation 'twin_of'" in notes


def test_a_corpus_larger_than_the_sample_is_read_in_full(quick_build):
    kb = quick_build(sample_size=12_000, partition_size=6_000)
    check_result(kb, DOCUMENTS)
    assert kb.summary["documents"] == len(DOCUMENTS)
    assert set(kb.tables()["facts"].filter("known").select(TRIPLE).rows()) == set(FACTS.rows())


def test_a_list_of_five_thousand_names_costs_linear_work(quick_build):
    names = [f"Z{n}x" for n in range(5000)]
    texts = [*(document["text"] for document in DOCUMENTS), ", ".join(names) + "."]
    seeds = [*SEEDS.rows(), *((name, ["city", "country"][n % 2]) for n, name in enumerate(names))]
    kb = quick_build(texts, seeds=seeds, facts=FACTS.filter(relation="capital_of"))
    assert set(names) <= set(kb.entities["name"])
    assert len(kb.facts) < 100 * len(names)


def test_predict_points_from_a_knowledge_base_to_its_model(built):
    with pytest.raises(InputError, match="is a knowledge base"):
        predict(built, [("Lima", "Peru", "Lima is in Peru.")])
    assert len(predict(built / "models/relations", [("Lima", "Peru", "Lima is in Peru.")], min_score=0))


def test_an_accepted_fact_is_known_but_not_taken_as_part_of_the_table(quick_build):
    accepted = ("Dublin", "capital_of", "Ireland")
    kb = quick_build(decisions=pl.DataFrame([("accept", *accepted)], ["decision", *TRIPLE], orient="row"))
    assert accepted in kb.tables()["facts"].filter("known").select(TRIPLE).rows()
    listed = Finder(dict(kb.models), kb.state).listed_facts()
    assert set(kb.state["facts"].rows()) - set(listed.rows()) == {("dublin", "capital_of", "ireland")}
