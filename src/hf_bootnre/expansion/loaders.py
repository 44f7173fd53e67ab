"""Graphs from elsewhere: the BootstrapNet paper's two, as Zupon et al. (2019) published them, and CoNLL files."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl
lazy from datasets import Dataset, DatasetDict

from hf_bootnre.corpus.candidates import GAP, context_patterns
from hf_bootnre.corpus.files import read_lines
from hf_bootnre.messages import InputError, log
from hf_bootnre.output import cache_folder, download

GRAPHS_URL = (
    "https://raw.githubusercontent.com/clulab/releases/fc81886f3a909c67361b02a5a47974dafd74ee6e"
    "/naacl-spnlp2019-emboot/emboot/data"
)
KEY_FILE = "entity_label_counts_emboot.filtered.txt"
EDGE_SCHEMA = pl.Schema({"entity": pl.String, "pattern": pl.String, "count": pl.Int64})
TAG = re.compile(r"O|[BIESLU](-\S+)?")  # IOB1, IOB2, BIOES and BILOU.

type Edge = tuple[str, str, int]


def _parse_lines[T](path: Path, parse: Callable[[list[str]], T], skip: int = 0) -> list[T]:
    rows = []
    for number, line in islice(enumerate(read_lines(path), 1), skip, None):
        try:
            if line.strip():
                rows.append(parse(line.rstrip("\n").split("\t")))
        except ValueError, LookupError:
            raise InputError(
                f"{path}, line {number} is not as published. Delete the file and fetch it again."
            ) from None
    if not rows:
        raise InputError(f"{path} is empty. Delete the file and fetch it again.")
    return rows


def _mention_edges(mentions: Path) -> list[Edge]:
    """A row is one mention: its label, which is not looked at, its name and its patterns."""
    rows = _parse_lines(mentions, lambda cells: [(cells[1], pattern) for pattern in cells[2:]])
    return [(*edge, count) for edge, count in Counter(edge for row in rows for edge in row).items()]


def _lexicon_edges(counts: Path, entity_file: Path, pattern_file: Path, word_file: Path) -> list[Edge]:
    """Rows of ids. Each lexicon opens with its size, and a pattern is itself a row of word ids."""
    entities, words = (dict(_parse_lines(file, lambda row: (row[0], row[1]), 1)) for file in (entity_file, word_file))
    words["@"] = GAP
    patterns = dict(_parse_lines(pattern_file, lambda row: (row[0], " ".join(words[i] for i in row[1].split())), 1))

    def edge(cells: list[str]) -> Edge:
        entity, pattern, count = cells[0].split()
        return entities[entity], patterns[pattern], int(count)

    return _parse_lines(counts, edge)


@dataclass(frozen=True)
class PublishedGraph:
    """Where a graph's files lie, and how those of its edges are read."""

    folder: str
    seed_file: str
    edge_files: list[str]
    read_edges: Callable[..., list[Edge]]


GRAPHS = {
    "conll": PublishedGraph(
        "CONLL", "SeedSet.conll.emnlp2017.json", ["training_data_with_labels_emboot.filtered.txt"], _mention_edges
    ),
    "ontonotes": PublishedGraph(
        "Ontonotes",
        "SeedSet.ontonotes.json",
        ["entityId.patternId.counts.filtered", "entity.lexicon.filtered", "patterns.lexicon.filtered", "word.lexicon"],
        _lexicon_edges,
    ),
}


def load_graph(name: str, folder: str | os.PathLike[str] | None = None, *, key: bool = True) -> DatasetDict:
    """Load "conll" or "ontonotes" as `edges` (entity, pattern, count), `seeds` and `key` (both name, category).

    folder: holds the published files, itself or in `CONLL/` and `Ontonotes/`. Without it they are downloaded, once.
    key: False leaves the answer key out; its file is then neither fetched nor opened.
    """
    if name not in GRAPHS:
        raise InputError(f"There is no graph called {name!r}. Choose {' or '.join(GRAPHS)}.")
    graph = GRAPHS[name]
    files = _find_files(graph, [*graph.edge_files, graph.seed_file, *([KEY_FILE] if key else [])], folder)
    edges = graph.read_edges(*(files[file] for file in graph.edge_files))
    tables = {"edges": pl.DataFrame(edges, EDGE_SCHEMA, orient="row")}
    seeds, entities = _read_seeds(files[graph.seed_file]), set(tables["edges"]["entity"])
    if absent := [seed for seed, _ in seeds if seed not in entities]:
        log.info("Left out the published seeds that are not in the %s graph: %s.", name, ", ".join(absent))
    named = {"seeds": [(seed, category) for seed, category in seeds if seed in entities]}
    if key:
        named["key"] = sorted(set(_parse_lines(files[KEY_FILE], lambda row: (row[1], row[2]))))
    tables |= {part: pl.DataFrame(rows, ["name", "category"], orient="row") for part, rows in named.items()}
    return DatasetDict({part: Dataset.from_polars(table) for part, table in tables.items()})


def _find_files(graph: PublishedGraph, names: list[str], given: str | os.PathLike[str] | None) -> dict[str, Path]:
    url = f"{GRAPHS_URL}/{graph.folder}"
    folder = cache_folder("graphs", graph.folder) if given is None else Path(given).expanduser()
    if (folder / graph.folder).is_dir():
        folder /= graph.folder
    cause = ""
    if given is None:
        try:
            for name in names:
                download(f"{url}/{name}", folder / name)
        except InputError as error:
            cause = f"{error}\n"
    if missing := [name for name in names if not (folder / name).is_file()]:
        raise InputError(f"{cause}The graph needs these files of {url}/ in {folder}: {', '.join(missing)}.")
    return {name: folder / name for name in names}


def _read_seeds(path: Path) -> list[tuple[str, str]]:
    text = "".join(read_lines(path))
    try:
        return [(name, category) for category, names in json.loads(text).items() for name in names]
    except ValueError, TypeError, AttributeError:
        raise InputError(f"{path} is not as published. Delete the file and fetch it again.") from None


def is_conll(path: str | os.PathLike[str]) -> bool:
    """Whether this is a file with a word on each line and a tag such as `B-LOC` or `O` in the last column."""
    if not Path(path).is_file():
        return False
    try:
        tagged = [_is_tagged(cells) for _, cells in islice(_conll_rows(Path(path)), 500) if cells]
    except InputError:  # It is not text; the reader of documents says what is wrong with it, if anything.
        return False
    return 2 * sum(tagged) > len(tagged)  # Not all, so that `read_conll` gets to name a bad line.


def read_conll(path: str | os.PathLike[str]) -> pl.DataFrame:
    """The graph of a CoNLL-format file, gzipped or not, as sorted `entity, pattern, count`, with `mentions`.

    The first column holds words, and the last IOB1, IOB2, BIOES or BILOU tags, which are used only to find spans.
    A span that fills its sentence has the bare gap as its pattern, so that it remains a candidate.
    """
    words: list[str] = []
    sentences: list[int] = []
    spans: list[list[int]] = []
    sentence, open_type = 0, None
    for number, cells in _conll_rows(Path(path)):
        if not cells:
            sentence, open_type = sentence + 1, None
            continue
        if not _is_tagged(cells):
            raise InputError(
                f"{path}, line {number}: expected a word first and a tag such as B-LOC or O last, "
                f"but found {' '.join(cells)[:80]!r}. Correct or remove the line."
            )
        place, _, kind = cells[-1].partition("-")
        if place in "IEL" and kind == open_type:
            spans[-1][1] = len(words)
        elif place != "O":
            spans.append([len(words), len(words)])
        open_type = kind if place in "BI" else None
        words.append(cells[0])
        sentences.append(sentence)
    if not spans:
        raise InputError(f"{path} tags no name. Tag the candidates (B-X, I-X), or give the text without columns.")

    mentions = pl.DataFrame(
        [(first, last, " ".join(words[first : last + 1])) for first, last in spans],
        ["first", "last", "entity"],
        orient="row",
    )
    linked = context_patterns(pl.DataFrame({"word": words, "sentence": sentences}), mentions)
    alone = mentions.join(linked, on="first", how="anti").with_columns(pattern=pl.lit(GAP))
    edges = pl.concat([linked, alone]).group_by("entity", "pattern").len("count")
    edges = edges.join(mentions.group_by("entity").len("mentions"), "entity")
    return edges.cast({"count": pl.Int64, "mentions": pl.Int64}).sort("entity", "pattern")


def _conll_rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each line's number and cells; a break between sentences has none."""
    for number, line in enumerate(read_lines(path), 1):
        cells = line.split()
        if not line.startswith("#") or _is_tagged(cells):  # "#" opens a comment, unless it is itself a word.
            yield number, [] if line.startswith("-DOCSTART-") else cells


def _is_tagged(cells: list[str]) -> bool:
    return len(cells) > 1 and TAG.fullmatch(cells[-1]) is not None
