"""A quick pass over the whole corpus: which seeds and facts it holds, and on which documents to train."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from hf_bootnre.corpus.matching import Matcher
from hf_bootnre.corpus.words import split_words
from hf_bootnre.messages import InputError, log

from .given import Given, report_missing_seeds, report_unknown_decisions
from .partitions import Partitions, Tables
from .reading import digest

DOCUMENTS_PER_ROW = 3  # Of a seed or a fact, to be sure of in the sample.
CHOSEN_SHARE = 0.7  # Of the sample, at most. The rest is drawn at random, to show what the corpus is usually like.


@dataclass(frozen=True)
class Survey:
    """`sample` has the documents to train on, which have left the partitions. `summary` has the match counts."""

    sample: pl.DataFrame
    summary: dict[str, Any]


def survey(partitions: Partitions, given: Given, decisions: pl.DataFrame, sample_size: int) -> Survey:
    """Report what was matched. Raises InputError if a category has no seed in the corpus, or no fact is there."""
    decided = pl.concat(decisions[column] for column in ("name", "head", "tail")).unique(maintain_order=True)
    identity = digest(given.seeds.rows(), given.facts.rows(), decided.to_list())
    parts = partitions.map(partial(_match, given, decided), identity, "Matching names")
    sizes, hits, seen = (pl.concat(part[name] for part in parts).collect() for name in ("sizes", "hits", "decided"))
    sample = partitions.take(_choose(sizes, _first_few(hits), sample_size))
    if len(sample) < len(sizes):
        log.info(f"Training on {len(sample):,} of {len(sizes):,} documents, and then reading the others.")

    def is_found(table: pl.DataFrame, is_fact: bool) -> pl.Series:
        return pl.int_range(len(table), eager=True).is_in(hits.filter(is_fact=is_fact)["row"].implode())

    summary: dict[str, Any] = {
        "notes": report_unknown_decisions(decisions, seen["name"], given.categories, given.relations)
    }
    if len(given.seeds):
        found = is_found(given.seeds, False)
        summary["seeds"] = report_missing_seeds(given.seeds, found, () if found.all() else _phrases(sample))
    if len(given.facts):
        missing = given.facts.filter(~is_found(given.facts, True))
        counts = {"given": len(given.facts), "found": len(given.facts) - len(missing)}
        summary["known_facts"] = counts | {"missing": [list(row) for row in missing.iter_rows()]}
        message = "Found {found:,} of {given:,} known facts, with both names in one document.".format_map(counts)
        if not counts["found"]:
            raise InputError(f"{message} Give facts that the text states, with their names spelt as they are there.")
        log.info(message)
    return Survey(sample, summary)


def _match(given: Given, decided: pl.Series, documents: pl.DataFrame) -> Tables:
    names = given.names()
    found = Matcher(names.to_list()).find_all(documents["text"]).unique(["doc", "name"])
    found = pl.DataFrame({"document": documents["document"].gather(found["doc"]), "name": names.gather(found["name"])})
    seeds = given.seeds.with_columns(row=pl.int_range(pl.len()), is_fact=False).join(found, "name")
    facts = given.facts.with_columns(row=pl.int_range(pl.len()), is_fact=True)
    facts = facts.join(found.rename({"name": "head"}), "head")
    facts = facts.join(found.rename({"name": "tail"}), ["document", "tail"], "semi")
    return {
        "decided": _present(decided, documents["text"]).to_frame("name"),
        "hits": _first_few(pl.concat(table.select("is_fact", "row", "document") for table in (seeds, facts))),
        "sizes": documents.select("document", size=pl.col("text").str.len_bytes().cast(pl.Int64)),
    }


def _present(names: pl.Series, texts: pl.Series) -> pl.Series:
    """Those of `names` that occur, even if only inside a longer one, which the matcher would prefer."""
    if names.is_empty() or (found := Matcher(names.to_list()).find_all(texts)["name"].unique()).is_empty():
        return names.clear()
    seen = names.gather(found)
    return pl.concat([seen, _present(names.filter(~names.is_in(seen.implode())), texts)])


def _first_few(hits: pl.DataFrame) -> pl.DataFrame:
    place = pl.int_range(pl.len()).over("is_fact", "row")
    return hits.sort(pl.col("document").hash()).with_columns(place=place).filter(pl.col("place") < DOCUMENTS_PER_ROW)


def _choose(sizes: pl.DataFrame, hits: pl.DataFrame, budget: int) -> pl.Series:
    """The documents to train on: first one for each seed and each fact, then a second, and so on."""
    before = pl.col("size").cum_sum() - pl.col("size")
    ranked = hits.sort("place", "is_fact", maintain_order=True).unique("document", keep="first", maintain_order=True)
    ranked = ranked.join(sizes, "document", maintain_order="left")
    # Seeds and facts have a share each, so that long lists of one cannot crowd out the other.
    chosen = ranked.filter(before.over("is_fact") < CHOSEN_SHARE * budget / 2).select(sizes.columns)
    others = sizes.join(chosen, "document", "anti").sort(pl.col("document").hash(1))
    return pl.concat([chosen, others]).filter(before < budget)["document"]


def _phrases(documents: pl.DataFrame) -> pl.Series:
    """Runs of up to three words."""
    words = split_words(documents["text"]).select(word=pl.when(pl.col("word").str.contains(r"\w")).then("word"))
    runs = (pl.concat_str([pl.col("word").shift(-n) for n in range(size)], separator=" ") for size in (1, 2, 3))
    return pl.concat(words.select(run).to_series().drop_nulls().unique().sort() for run in runs)
