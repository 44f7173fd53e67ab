"""The candidate names of a text, as the nodes of a graph that BootstrapNet can read."""

from dataclasses import dataclass

import polars as pl
import torch
from torch import Tensor

from hf_bootnre.corpus.candidates import context_patterns, find_spans, shape_numbers, spell
from hf_bootnre.corpus.matching import Matcher
from hf_bootnre.corpus.spellings import entity_key, find_definitions
from hf_bootnre.models.node_features import pool_names
from hf_bootnre.models.segments import segment_mean

from .reading import States, Text, tensor

MAX_OCCURRENCES = 12  # Of a name, to describe it by.
PATTERN_WIDTH = 2  # Longer patterns are rarely shared.
NAMES_PER_CHUNK = 1024
MAX_NAMES = 150_000  # This bounds the memory. English text of the sample's size stays below it.


@dataclass(frozen=True)
class Candidates:
    """
    names: `name`, `key`, `count` and `given` (the name as the user wrote it, or null). A row's number is its `node`.
    spans: `first, last` (rows of the text's words) and `node`, for every occurrence.
    sample: Some occurrences of each name, sorted by `node`.
    patterns, edges: Those that link two or more names, and `(2, n_edges)`, a node above a pattern's number.
    definitions: As `find_definitions` gives them.
    """

    names: pl.DataFrame
    spans: pl.DataFrame
    sample: pl.DataFrame
    patterns: pl.Series
    edges: Tensor
    definitions: pl.DataFrame


def match_names(text: Text, names: pl.Series) -> pl.DataFrame:
    """Where `names` occur, as `first, last, given`.

    Any letter case matches, unless a name's capitals matter, as with "Turkey". They do if the text mostly has them,
    for that name or for the given names at large: some people capitalise every cell of a table.
    """
    found = Matcher(names.to_list()).find_all(text.sentences["text"])
    places = tensor(text.words["sentence"] * 2**32 + text.words["start"])
    first, last = (
        torch.searchsorted(places, tensor(found["doc"] * 2**32 + offset), right=True) - 1
        for offset in (found["start"], found["end"] - 1)
    )
    spans = pl.DataFrame({"first": first.numpy(), "last": last.numpy(), "given": names.gather(found["name"])})
    has_capital = spell(text.words, spans["first"], spans["last"]).str.contains(r"\p{Lu}")
    share, titled = pl.col("capital").mean().over("given"), pl.col("given").str.contains(r"\p{Lu}")
    heeded = share.filter(titled & pl.col("given").is_first_distinct()).mean() > 0.7
    proper = titled & ((share > 0.5) | heeded)
    return spans.with_columns(capital=has_capital).filter(pl.col("capital") | ~proper).drop("capital")


def find_candidates(text: Text, given: pl.DataFrame, *, rare_phrases: bool) -> Candidates:
    """Gather the spans that might be names, together with the `given` ones from `match_names`.

    rare_phrases: Whether to keep runs of words that occur once, and that no capitals or abbreviation mark as a name.
    """
    spans = pl.concat([given, find_spans(text.words)], how="diagonal").unique(["first", "last"], keep="first")
    spans = spans.sort("first", "last")
    spans = spans.with_columns(name=spell(text.words, spans["first"], spans["last"]))
    definitions = find_definitions(text.words)
    if not rare_phrases:
        first, last, capital = pl.col("first"), pl.col("last"), pl.lit(text.words["capital"])
        defined = pl.struct(first, last).is_in(definitions.select(first, last).to_struct().implode())
        marked = (capital.gather(first) & capital.gather(last)) | defined | pl.col("given").is_not_null()
        spans = spans.filter((first == last) | pl.col("name").is_duplicated() | marked)
    names = spans.group_by("name", maintain_order=True).agg(pl.col("given").drop_nulls().first(), count=pl.len())
    if len(names) > MAX_NAMES:
        merit = pl.col("given").is_not_null(), pl.col("count"), -pl.col("name").str.len_chars().cast(pl.Int64)
        names = names.top_k(MAX_NAMES, by=[*merit, "name"]).sort("name")
    names = names.with_columns(key=entity_key(pl.coalesce("given", "name")))
    kin = "key", pl.col("name").str.contains(r"\p{Lu}").alias("capital")  # The plural of a given name is given too.
    names = names.with_columns(given=pl.coalesce("given", pl.col("given").drop_nulls().first().over(kin)))
    nodes = names.select("name", node=pl.int_range(pl.len()))
    spans = spans.join(nodes, "name", maintain_order="left").select("first", "last", "node")

    # Evenly spaced, so that a name is seen in many documents.
    place, stride = pl.int_range(pl.len()).over("node"), (pl.len().over("node") - 1) // MAX_OCCURRENCES + 1
    sample = spans.filter(place % stride == 0).sort("node", maintain_order=True)
    links = context_patterns(text.words, sample, PATTERN_WIDTH).group_by("pattern").agg("node")
    links = links.filter(pl.col("node").list.min() < pl.col("node").list.max()).sort("pattern")
    edges = links.select("node", pattern=pl.int_range(pl.len())).explode("node").unique().sort("pattern", "node")
    return Candidates(names, spans, sample, links["pattern"], tensor(edges).T, definitions)


def describe_candidates(text: Text, states: States, candidates: Candidates, pieces: list[str]) -> Tensor:
    """Each name's raw features, `(n_names, raw width)` in half precision: the mean over its sampled occurrences."""
    sample, n_names = candidates.sample, len(candidates.names)
    numbers = tensor(shape_numbers(text.words, sample))
    first, last, node = map(tensor, sample)
    bounds = states.sentences[tensor(text.words["sentence"])[first]]
    spans = torch.stack([states.words[first, 0], states.words[last, 1]], 1)
    width = len(pieces) * states.tokens.shape[1]
    raw = torch.empty(n_names, width + numbers.shape[1], dtype=torch.half)
    raw[:, width:] = segment_mean(numbers, node, n_names)
    stop = 0
    for some, counts in zip(raw.split(NAMES_PER_CHUNK), node.bincount().split(NAMES_PER_CHUNK), strict=True):
        rows = slice(stop, stop := stop + int(counts.sum()))
        some[:, :width] = pool_names(states.tokens, bounds[rows].unbind(1), spans[rows].unbind(1), pieces, counts)
    return raw
