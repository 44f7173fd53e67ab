"""Applying a knowledge base's models to new documents."""

from pathlib import Path

from hf_bootnre.corpus.documents import Corpus
from hf_bootnre.messages import InputError
from hf_bootnre.output import check_output

from .finder import Finder
from .knowledge_base import RESULT_FILES, KnowledgeBase
from .merging import merge_findings
from .partitions import PARTITION_SIZE, open_partitions


def extract(
    kb: KnowledgeBase | str | Path,
    corpus: Corpus,
    *,
    out: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    partition_size: int = PARTITION_SIZE,
) -> KnowledgeBase:
    """Find names and facts in `corpus` without training, and save them in `out` if that is given.

    kb: A knowledge base, its folder or its Hub id. The result has its models and decisions, but none of its rows.
    The other arguments are as in `build`.
    """
    if out is not None:
        if isinstance(kb, str | Path) and Path(kb).resolve() == Path(out).resolve():
            raise InputError(f"The result would replace the knowledge base in {out}. Choose another folder for --out.")
        check_output(out, RESULT_FILES)
    source = KnowledgeBase.from_pretrained(kb) if isinstance(kb, str | Path) else kb
    if "lexicon" not in source.state:
        raise InputError("This result came from a graph, so it cannot read text. Give one that was built from text.")
    with open_partitions(corpus, out, partition_size, workers, scheduler) as partitions:
        finder = Finder(dict(source.models), source.state)
        tables, counts = merge_findings(partitions.map(finder, finder.identity(), "Reading documents"))
        if "facts" in tables:
            tables["facts"] = tables["facts"].drop("plain_score")
        kept = {key: source.summary[key] for key in ("recipe", "seed", "encoder", "relations") if key in source.summary}
        summary = {"command": "extract", "cut_off": source.cut_off} | kept | counts
        result = KnowledgeBase(**tables, summary=summary, models=finder.models, state=source.state)
        if out is not None:
            result.save_pretrained(out)
    return result
