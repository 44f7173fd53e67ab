"""A knowledge base in the formats of other tools (docs/review.md)."""

import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

lazy import networkx as nx
lazy import polars as pl
lazy import rdflib

from hf_bootnre.messages import InputError, log
from hf_bootnre.output import staged_file, staged_folder
lazy from hf_bootnre.kb.decisions import FACT_COLUMNS
lazy from hf_bootnre.kb.knowledge_base import KnowledgeBase

IRI = "urn:hf-bootnre:"
USUAL_CUT_OFF = 0.5
NA_SHARE = 0.2  # Of the cut-off. A pair that merely misses it would make a poor example of "no relation".
NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")


class Selection(NamedTuple):
    """The rows to export. `entities` has one row for each name in `facts`, whatever its score."""

    entities: pl.DataFrame
    facts: pl.DataFrame
    evidence: pl.DataFrame
    """For all facts of the knowledge base, heaviest first."""
    unrelated: pl.DataFrame
    """head, tail: the pairs for which every relation scores very low."""


def export(kb: KnowledgeBase | str | Path, format: str, out: str | Path, *, min_score: float | None = None) -> None:
    """Write the rows that were given or score at least `min_score` to the file `out` (for neo4j, the folder).

    kb: a knowledge base, its folder or its Hub id. format: jsonl, turtle, graphml, neo4j or opennre.
    min_score: By default the cut-off that the build suggested, or else 0.5.
    """
    if format not in FORMATS:
        raise InputError(f"{format!r} is not an export format. Choose one of {', '.join(FORMATS)}.")
    if min_score is not None and not 0 <= min_score <= 1:
        raise InputError(f"The minimum score must lie between 0 and 1, not {min_score}.")
    source = KnowledgeBase.from_pretrained(kb) if isinstance(kb, str | Path) else kb
    tables, cut_off = source.tables(), source.cut_off or USUAL_CUT_OFF
    min_score = cut_off if min_score is None else min_score
    if format == "opennre" and "evidence" not in tables:
        raise InputError("This result has no evidence to make bags from. Export a result of `build` or `extract`.")

    selection = _select(tables, min_score, na_below=min(min_score, NA_SHARE * cut_off))
    main = "facts" if "facts" in tables else "entities"
    write = _write_entities_jsonl if (format, main) == ("jsonl", "entities") else FORMATS[format]
    with staged_folder(out) if format == "neo4j" else staged_file(out) as path:
        write(selection, path)
    log.info(
        f"Exported {len(getattr(selection, main)):,} of {len(tables[main]):,} {main} to {out}: "
        f"those that were given or score {min_score:g} or more (--min-score)."
    )


def _select(tables: dict[str, pl.DataFrame], min_score: float, na_below: float) -> Selection:
    triple = dict.fromkeys(FACT_COLUMNS, pl.String)
    all_facts = tables.get("facts", pl.DataFrame(schema=triple | {"score": pl.Float64, "known": pl.Boolean}))
    evidence = tables.get("evidence", pl.DataFrame(schema=triple | {"weight": pl.Float64}))
    score = pl.col("score")
    facts = all_facts.filter(pl.col("known") | (score >= min_score))
    names = pl.concat([facts["head"], facts["tail"]]).alias("name")
    entities = tables["entities"].filter(
        (pl.col("iteration") == 0) | (score >= min_score) | pl.col("name").is_in(names.implode())
    )
    entities = pl.concat([entities, names.to_frame()], how="diagonal").unique("name", keep="first", maintain_order=True)
    is_unlikely = ~pl.col("known") & (score < na_below)
    unrelated = all_facts.filter(is_unlikely.all().over("head", "tail")).select("head", "tail")
    return Selection(entities, facts, evidence.sort("weight", descending=True, maintain_order=True), unrelated)


def _write_lines(records: Iterable[dict[str, Any]], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        # Unescaped, because OpenNRE reads lines as Python, where an escaped emoji becomes two characters.
        file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def _write_entities_jsonl(selection: Selection, path: Path) -> None:
    _write_lines(selection.entities.iter_rows(named=True), path)


def _write_jsonl(selection: Selection, path: Path) -> None:
    passages = selection.evidence.group_by(FACT_COLUMNS).agg(evidence=pl.struct(pl.exclude(FACT_COLUMNS)))
    names, categories = selection.entities["name"], selection.entities["category"]
    facts = selection.facts.drop("evidence", strict=False).with_columns(
        pl.col("head", "tail").replace_strict(names, categories).name.suffix("_category")
    )
    facts = facts.join(passages, on=FACT_COLUMNS, how="left", maintain_order="left")
    _write_lines((fact | {"evidence": fact["evidence"] or []} for fact in facts.iter_rows(named=True)), path)


def _write_opennre(selection: Selection, path: Path) -> None:
    related = selection.facts.select(FACT_COLUMNS).join(
        selection.evidence, on=FACT_COLUMNS, maintain_order="left_right"
    )
    unrelated = selection.evidence.join(selection.unrelated, on=["head", "tail"], how="semi", maintain_order="left")
    rows = pl.concat([related, unrelated.with_columns(relation=pl.lit("NA"))], how="diagonal").drop("weight")

    def place(row: dict[str, Any], role: str) -> dict[str, Any]:
        start, end = row[f"{role}_start"], row[f"{role}_end"]
        return {"id": row[role], "name": row["text"][start:end], "pos": [start, end]}

    records = (
        {"text": row["text"], "h": place(row, "head"), "t": place(row, "tail"), "relation": row["relation"]}
        for row in rows.unique(maintain_order=True).iter_rows(named=True)
    )
    _write_lines(records, path)


def _write_turtle(selection: Selection, path: Path) -> None:
    """rdflib writes each term. Its serializer for whole graphs would take minutes over a large result."""
    prefixes = rdflib.Graph(bind_namespaces="core").namespace_manager
    prefixes.bind("kb", IRI)
    prefixes.bind("skos", rdflib.SKOS)

    def iri(kind: str, *names: str) -> str:
        return f"<{IRI}{kind}:{':'.join(quote(name, safe='') for name in names)}>"

    def literal(value: object) -> str:
        return rdflib.Literal(value).n3(prefixes)

    def values(row: dict[str, Any], *columns: str) -> list[str]:
        return [f"kb:{column} {literal(row[column])}" for column in columns if row[column] is not None]

    with path.open("w", encoding="utf-8", newline="\n") as file:

        def describe(subject: str, *properties: str) -> None:
            file.write(f"\n{subject} {' ;\n    '.join(properties)} .\n")

        file.writelines(f"@prefix {prefix}: {namespace.n3()} .\n" for prefix, namespace in prefixes.namespaces())
        for labels in [selection.entities["category"], selection.facts["relation"]]:
            for label in labels.drop_nulls().unique().sort():
                describe(iri(labels.name, label), f"rdfs:label {literal(label)}")
        for entity in selection.entities.iter_rows(named=True):
            name, category = entity["name"], entity["category"]
            spellings = set((entity["spellings"] or "").split("|")) - {"", *name.split("|")}
            describe(
                iri("entity", name),
                *([f"a {iri('category', category)}"] if category else []),
                f"rdfs:label {literal(name)}",
                *(f"skos:altLabel {literal(spelling)}" for spelling in sorted(spellings)),
                *values(entity, "score", "iteration", "mentions"),
            )
        for fact in selection.facts.iter_rows(named=True):
            names = [fact[column] for column in FACT_COLUMNS]
            head, relation, tail = map(iri, ["entity", "relation", "entity"], names, strict=True)
            describe(head, f"{relation} {tail}")
            roles = [f"rdf:subject {head}", f"rdf:predicate {relation}", f"rdf:object {tail}"]
            measures = values(fact, "score", "known", "passages", "evidence")
            describe(iri("fact", *names), "a rdf:Statement", *roles, *measures)


def _write_graphml(selection: Selection, path: Path) -> None:
    def attributes(row: dict[str, Any]) -> dict[str, Any]:
        return {
            column: NOT_IN_XML.sub(lambda match: f"\\u{ord(match[0]):04x}", value) if isinstance(value, str) else value
            for column, value in row.items()
            if value is not None
        }

    graph = nx.MultiDiGraph()
    for entity in map(attributes, selection.entities.iter_rows(named=True)):
        graph.add_node(entity.pop("name"), **entity)
    for index, fact in enumerate(map(attributes, selection.facts.iter_rows(named=True))):
        graph.add_edge(fact.pop("head"), fact.pop("tail"), key=f"e{index}", **fact)
    with path.open("wb") as file:
        nx.write_graphml(graph, file)


def _write_neo4j(selection: Selection, folder: Path) -> None:
    """For `neo4j-admin database import`. No formula guard: the importer would keep it as part of the name."""
    # A semicolon parts labels.
    labels = pl.concat_str(
        pl.lit("Entity"), pl.col("category").str.replace_all(";", ","), separator=";", ignore_nulls=True
    )
    typed = {"score": "score:float", "iteration": "iteration:int", "mentions": "mentions:int", "known": "known:boolean"}
    typed |= {
        "passages": "passages:int",
        "name": "name:ID",
        "head": ":START_ID",
        "relation": ":TYPE",
        "tail": ":END_ID",
    }
    nodes = selection.entities.with_columns(labels.alias(":LABEL"))
    for name, frame in {"nodes.csv": nodes, "relationships.csv": selection.facts}.items():
        frame.rename(typed, strict=False).write_csv(folder / name)


FORMATS: dict[str, Callable[[Selection, Path], None]] = {
    "jsonl": _write_jsonl,
    "turtle": _write_turtle,
    "graphml": _write_graphml,
    "neo4j": _write_neo4j,
    "opennre": _write_opennre,
}
