import ast
import csv
import json

import networkx as nx
import pytest
import rdflib
from hypothesis import given, settings
from hypothesis import strategies as st
from rdflib import RDF, RDFS, SKOS
from small_kb import AWKWARD_NAMES, FACTS, awkward_kb, make_kb

from hf_bootnre.kb.export import FORMATS, export
from hf_bootnre.kb.knowledge_base import KnowledgeBase
from hf_bootnre.messages import InputError
from hf_bootnre.relations.bags import read_bags

OURS = rdflib.Namespace("urn:hf-bootnre:")


def read_lines(path, parse=json.loads):
    with path.open(encoding="utf-8") as file:
        return [parse(line) for line in file]


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def read_triples(format, path):
    """The (head, relation, tail) of an export, as the format's own library reads them."""
    match format:
        case "jsonl":
            return {(row["head"], row["relation"], row["tail"]) for row in read_lines(path)}
        case "turtle":
            graph = rdflib.Graph().parse(path, format="turtle")
            labels = {node: str(label) for node, label in graph.subject_objects(RDFS.label)}
            return {tuple(labels[term] for term in triple) for triple in graph if set(triple) <= labels.keys()}
        case "graphml":
            return {(head, relation, tail) for head, tail, relation in nx.read_graphml(path).edges(data="relation")}
        case "neo4j":
            rows = read_csv(path / "relationships.csv")
            ends = {row[end] for row in rows for end in (":START_ID", ":END_ID")}
            assert ends <= {row["name:ID"] for row in read_csv(path / "nodes.csv")}
            return {(row[":START_ID"], row[":TYPE"], row[":END_ID"]) for row in rows}
        case "opennre":  # OpenNRE reads each line as Python.
            rows = read_lines(path, ast.literal_eval)
            assert all(row["text"][slice(*row[role]["pos"])] == row[role]["name"] for row in rows for role in "ht")
            return {(row["h"]["id"], row["relation"], row["t"]["id"]) for row in rows if row["relation"] != "NA"}


@pytest.mark.parametrize("format", FORMATS)
def test_awkward_names_are_read_back_unchanged(format, tmp_path):
    awkward_kb().export(format, tmp_path / "out")
    names = AWKWARD_NAMES
    if format == "graphml":  # XML has no way to hold these two.
        names = [name.replace("\x07", r"\u0007").replace("\x1b", r"\u001b") for name in names]
    assert read_triples(format, tmp_path / "out") == {(name, name, "挪威") for name in names}


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(st.text("a \"'\\\n\t,;:.<&%é😀\u2028", min_size=1, max_size=6), min_size=8, max_size=8, unique=True))
def test_any_punctuation_is_read_back_unchanged(tmp_path_factory, names):
    kb, folder = make_kb([(name, name, "b", 0.9, False, [f"b{name}"]) for name in names]), tmp_path_factory.mktemp("x")
    for format in FORMATS:
        kb.export(format, folder / format)
        assert read_triples(format, folder / format) == {(name, name, "b") for name in names}


@pytest.mark.parametrize(("summary", "n_facts"), [({}, 5), ({"estimate": {"cut_off": 0.2}}, 6), ({"cut_off": 0.8}, 3)])
def test_the_minimum_score_is_the_suggested_cut_off(summary, n_facts, tmp_path):
    export(make_kb(summary=summary), "jsonl", tmp_path / "out")
    assert read_triples("jsonl", tmp_path / "out") == {fact[:3] for fact in FACTS[:n_facts]}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(("min_score", "n_facts"), [(0, 7), (0.6, 5), (0.9, 3), (1, 1)])
def test_known_facts_and_those_at_the_minimum_score_are_exported(format, min_score, n_facts, tmp_path):
    export(make_kb(), format, tmp_path / "out", min_score=min_score)
    assert read_triples(format, tmp_path / "out") == {fact[:3] for fact in FACTS[:n_facts]}


@pytest.mark.parametrize("format", FORMATS)
def test_nothing_above_the_minimum_gives_an_empty_export(format, tmp_path):
    export(make_kb(FACTS[1:]), format, tmp_path / "out", min_score=1)
    assert read_triples(format, tmp_path / "out") == set()


@pytest.mark.parametrize("format", ["jsonl", "turtle", "graphml", "neo4j"])
def test_a_known_fact_needs_neither_evidence_nor_rows_for_its_names(format, tmp_path):
    kb = make_kb([*FACTS[:2], ("Rome", "capital_of", "Italy", 1.0, True, [])])
    kb.entities = kb.entities.select(range(4))
    export(kb, format, tmp_path / "out")
    assert ("Rome", "capital_of", "Italy") in read_triples(format, tmp_path / "out")


def test_json_lines_hold_categories_and_all_evidence_heaviest_first(tmp_path):
    make_kb().save_pretrained(tmp_path / "kb")
    export(tmp_path / "kb", "jsonl", tmp_path / "facts.jsonl")
    lima = read_lines(tmp_path / "facts.jsonl")[1]
    assert (lima["head_category"], lima["tail_category"], lima["score"]) == ("city", "country", 0.95)
    assert [(row["document"], row["text"][row["head_start"] : row["head_end"]]) for row in lima["evidence"]] == [
        ("doc-1-0", "Lima"),
        ("doc-1-1", "Lima"),
    ]


def test_turtle_holds_scores_categories_and_spellings(tmp_path):
    make_kb().export("turtle", tmp_path / "kb.ttl")
    graph = rdflib.Graph().parse(tmp_path / "kb.ttl")
    lima = graph.value(predicate=RDFS.label, object=rdflib.Literal("Lima"))
    statement = graph.value(predicate=RDF.subject, object=lima)
    assert [graph.value(statement, OURS[column]).value for column in ["score", "known", "passages"]] == [0.95, False, 2]
    assert str(graph.value(graph.value(lima, RDF.type), RDFS.label)) == "city"
    assert list(graph.objects(lima, SKOS.altLabel)) == [rdflib.Literal("LIMA")]


def test_graphs_keep_the_names_of_exported_facts_and_drop_other_low_ones(tmp_path):
    kb = make_kb([("Lima", "near", "Quito", 0.1, False, ["Lima, Quito"]), *FACTS[1:]])
    kb.export("graphml", tmp_path / "kb.graphml")
    graph = nx.read_graphml(tmp_path / "kb.graphml")
    assert set(graph) == {"Lima", "Peru", "Bogotá", "Colombia", "Cusco"}
    assert (graph.nodes["Lima"]["category"], graph.nodes["Lima"]["score"]) == ("city", 0.1)


def test_bags_are_na_only_where_the_pair_is_very_unlikely(tmp_path):
    make_kb().export("opennre", tmp_path / "bags.jsonl")
    rows = read_lines(tmp_path / "bags.jsonl")
    assert [(row["t"]["id"], row["relation"]) for row in rows if row["h"]["id"] == "Bergen"] == [("Peru", "NA")]


def test_exported_bags_are_read_by_our_own_loader(tmp_path):
    awkward_kb().export("opennre", tmp_path / "bags.jsonl")
    bags = read_bags(tmp_path / "bags.jsonl")
    assert bags.pairs.select("head_id", "relations").rows() == [(name, [name]) for name in sorted(AWKWARD_NAMES)]
    spans = bags.sentences.select("text", "head_start", "head_end").rows()
    assert [text[start:end] for text, start, end in spans] == sorted(AWKWARD_NAMES)


def test_a_result_without_facts_exports_its_entities(tmp_path):
    kb = KnowledgeBase(make_kb().entities)
    for format in ["jsonl", "turtle", "graphml", "neo4j"]:
        kb.export(format, tmp_path / format, min_score=0.92)
    names = {"Oslo", "Norway", "Lima", "Peru"}
    assert {row["name"] for row in read_lines(tmp_path / "jsonl")} == names
    assert set(nx.read_graphml(tmp_path / "graphml")) == names
    assert {row["name:ID"] for row in read_csv(tmp_path / "neo4j/nodes.csv")} == names
    labels = rdflib.Graph().parse(tmp_path / "turtle", format="turtle").objects(predicate=RDFS.label)
    assert set(map(str, labels)) == names | {"city", "country"}
    with pytest.raises(InputError, match="no evidence"):
        kb.export("opennre", tmp_path / "bags")


def test_an_export_never_replaces_a_knowledge_base(tmp_path):
    (kb := make_kb()).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="result of another kind"):
        kb.export("neo4j", tmp_path)
    kb.export("neo4j", tmp_path / "neo4j")
    kb.export("neo4j", tmp_path / "neo4j", min_score=1)
    assert len(read_triples("neo4j", tmp_path / "neo4j")) == 1
    assert len(KnowledgeBase.from_pretrained(tmp_path).facts) == len(FACTS)


@pytest.mark.parametrize(("format", "min_score", "message"), [("rdf", 0.5, "jsonl, turtle"), ("jsonl", 80, "0 and 1")])
def test_bad_options_name_the_choices(format, min_score, message, tmp_path):
    with pytest.raises(InputError, match=message):
        export(make_kb(), format, tmp_path / "out", min_score=min_score)
    assert not list(tmp_path.iterdir())
