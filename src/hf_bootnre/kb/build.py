"""From plain text, seeds and known facts to a knowledge base."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import polars as pl

from hf_bootnre.corpus.documents import Corpus
from hf_bootnre.corpus.files import Notes
from hf_bootnre.corpus.inputs import read_facts, read_seeds
from hf_bootnre.corpus.matching import fold
from hf_bootnre.corpus.tables import Table
from hf_bootnre.messages import InputError, log
from hf_bootnre.output import check_output
from hf_bootnre.relations.bags import NA_SPELLINGS
from hf_bootnre.training import choose_recipe, start_run

from .decisions import read_decisions
from .estimate import estimate
from .given import apply_decisions
from .knowledge_base import RESULT_FILES, KnowledgeBase
from .learning import Learner, Start
from .merging import merge_findings
from .partitions import PARTITION_SIZE, open_partitions
from .recipes import RECIPES, Recipe
from .survey import survey

FEW_FACTS = 10  # Of one relation.


def build(
    corpus: Corpus,
    *,
    facts: Table,
    seeds: Table | Mapping[str, Iterable[str]] | None = None,
    out: str | Path | None = None,
    decisions: Table | None = None,
    recipe: str | Recipe = "default",
    seed: int = 0,
    encoder: str | Path | None = None,
    word_vectors: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    partition_size: int = PARTITION_SIZE,
) -> KnowledgeBase:
    """Find more names like the `seeds` and more facts like the known `facts`, and save them in `out` if that is given.

    corpus: A folder of documents, a text file, a table with a `text` column, a Hub dataset's id, or a list of strings.
    facts: A table `head,relation,tail`, as a file or in memory.
    seeds: A table `name,category`, or `{category: [names]}`. Without seeds, categories come from the relations.
    decisions: Accepted and rejected rows. Those that an earlier result in `out` applied are applied again.
    workers, scheduler: A number of local Dask workers, or a cluster's address, for a corpus larger than the sample.
    partition_size: The bytes of text that are read at a time.
    """
    start = Start(choose_recipe(recipe, RECIPES), seed, encoder, word_vectors)
    if out is not None:
        check_output(out, RESULT_FILES)
    decided = read_decisions(decisions, earlier=out)
    given = apply_decisions(None if seeds is None else read_seeds(seeds), _usable(read_facts(facts)), decided).unified()
    if given.facts.is_empty():
        raise InputError("Every known fact is skipped or rejected. Give some facts that are true.")
    with open_partitions(corpus, out, partition_size, workers, scheduler) as partitions:
        surveyed = survey(partitions, given, decided, start.recipe.sample_size)
        learner = Learner(start, surveyed.sample, given, start_run(None, seed))
        learner.learn_names()
        learner.learn_facts(decided)
        tables, counts = merge_findings(learner.read_all(partitions))
        finder, found = learner.finder, tables["facts"]
        summary = {"command": "build", **start.describe(), **surveyed.summary, **counts}
        summary |= {
            "relations": finder.describe_relations(),
            "estimate": estimate(found.with_columns(score="plain_score")),
        }
        summary["notes"] += _advice(given.facts, found, finder.models["relations"].config.labels)
        tables["facts"] = found.drop("plain_score")
        kb = KnowledgeBase(**tables, summary=summary, models=finder.models, state=finder.state)
        if out is not None:
            kb.save_pretrained(out)
    return kb


def _usable(facts: pl.DataFrame) -> pl.DataFrame:
    notes, kept = Notes("The known facts"), []
    for head, relation, tail, row in facts.iter_rows():
        if relation.lower() in NA_SPELLINGS:
            notes.add("rows skipped for stating no relation (reject a false fact with --decisions)", f"row {row}")
        elif fold(head) == fold(tail):
            notes.add("rows skipped for having the same head and tail", f"row {row}")
        else:
            kept.append(row)
    notes.report()
    return facts.filter(pl.col("row").is_in(kept))


def _advice(given: pl.DataFrame, found: pl.DataFrame, learnt: list[str]) -> list[str]:
    notes = []
    for relation in given["relation"].unique().sort():
        count = len(found.filter("known", relation=relation))
        if relation not in learnt:
            notes.append(f"No passage holds a known fact of {relation}, so it was not learnt. Add some that do occur.")
        elif count < FEW_FACTS:
            notes.append(f"Known facts of {relation} in the text: only {count}. A dozen or more teach it better.")
    for note in notes:
        log.warning(note)
    return notes
