"""Sentences gathered into bags, one for each pair of names."""

import hashlib
from dataclasses import dataclass
from itertools import batched

import polars as pl
import torch
from torch import Tensor

from hf_bootnre.corpus.tables import Table, describe
from hf_bootnre.messages import InputError, log
from hf_bootnre.models.bag_inputs import OFFSETS
from hf_bootnre.models.configuration_bagre import NA

from .formats import read_records

NA_SPELLINGS = ["na", "n/a", "none", "no_relation", "no relation", "no-relation", "norelation"]
PAIR = ["head_id", "tail_id"]
_TEXT_COLUMNS = [*PAIR, "head", "tail", "relation", "text"]


@dataclass(frozen=True)
class Bags:
    """Bags in an order that depends on neither the order nor the repeats of the rows that they came from.

    pairs: `head_id, tail_id, head, tail, relations`, a row for each bag. NA is an empty list of relations.
        A pair whose rows were all skipped is still here, so that its facts count as missed.
    sentences: `bag, row, text, head_start, head_end, tail_start, tail_end`, distinct, bag after bag.
    skipped: How many rows were left out, by reason.
    """

    name: str
    n_rows: int
    pairs: pl.DataFrame
    sentences: pl.DataFrame
    skipped: dict[str, int]

    def relations(self) -> list[str]:
        """The relations that occur, sorted, without NA."""
        return self.pairs["relations"].explode().drop_nulls().unique().sort().to_list()

    def truth(self, labels: list[str]) -> Tensor:
        """Which of `labels` hold for each bag, `(n_bags, n_labels)`. NA holds where no relation does."""
        relations = pl.col("relations").list
        columns = [(relations.len() == 0 if label == NA else relations.contains(label)) for label in labels]
        named = (column.alias(str(index)) for index, column in enumerate(columns))
        return torch.tensor(self.pairs.select(named).to_numpy(order="c"))

    def digests(self) -> Tensor:
        """A number for each pair, `(n_bags,)`, that is the same wherever its ids are."""
        keys = (f"{head}\t{tail}".encode() for head, tail in self.pairs.select(PAIR).iter_rows())
        return torch.tensor([int.from_bytes(hashlib.sha256(key).digest()[:8], signed=True) for key in keys])


def read_bags(source: Table, labelled: bool = True) -> Bags:
    """Read a file or data in memory, in any of the formats. If `labelled`, every row must have a relation."""
    name = describe(source, "the bags")
    schema = {"row": pl.Int64} | dict.fromkeys(_TEXT_COLUMNS, pl.String) | dict.fromkeys(OFFSETS, pl.Int64)
    parts = []
    for records in batched(read_records(source, name, labelled), 50_000, strict=False):
        *columns, spans = zip(*records, strict=True)
        offsets = zip(*(each or (None,) * 4 for each in spans), strict=True)
        parts.append(pl.DataFrame(dict(zip(schema, [*columns, *offsets], strict=True)), schema))
    if not parts:
        raise InputError(f"{name} holds no rows. Give it a row for each sentence: head, relation, tail, text.")
    rows = pl.concat(parts)
    n_rows = rows["row"].n_unique()

    skipped: dict[str, int] = {}
    named = (pl.col("head") != "") & (pl.col("tail") != "")
    report_skipped(skipped, name, "the head or the tail is empty", rows.filter(~named)["row"])
    rows = rows.filter(named).with_columns(
        pl.coalesce(pl.col(f"{end}_id").replace("", None), end) for end in ("head", "tail")
    )
    if labelled and len(unlabelled := rows.filter(pl.col("relation") == "")):
        raise InputError(f"{name}, row {unlabelled['row'][0]} has no relation. Write NA for a pair that has none.")
    located = pl.col("head_start").is_not_null()
    report_skipped(skipped, name, "the text does not hold both names", rows.filter(~located)["row"])

    facts = rows.filter(~pl.col("relation").str.to_lowercase().is_in([*NA_SPELLINGS, ""]))
    facts = facts.select(*PAIR, "relation").unique().sort("relation").group_by(PAIR).agg(relations="relation")
    names = (
        rows.select(*PAIR, "head", "tail").sort(*PAIR, "head", "tail").unique(PAIR, keep="first", maintain_order=True)
    )
    pairs = names.join(facts, on=PAIR, how="left", maintain_order="left")
    pairs = pairs.with_columns(pl.col("relations").fill_null([]))
    sentences = (
        rows.filter(located)
        .join(pairs.select(PAIR).with_row_index("bag"), on=PAIR)
        .group_by("bag", "text", *OFFSETS)
        .agg(pl.min("row"))
        .sort("bag", "text", *OFFSETS)
    )
    if not len(sentences):
        raise InputError(f"No row of {name} has both of its names in its text. Spell the names as the text does.")
    return Bags(name, n_rows, pairs, sentences, skipped)


def report_skipped(skipped: dict[str, int], name: str, reason: str, rows: pl.Series) -> None:
    """Warn of these rows, if there are any, and count them in `skipped`."""
    if len(rows := rows.unique().sort()):
        skipped[reason] = len(rows)
        places = ", ".join(map(str, rows.head(10))) + (", ..." if len(rows) > 10 else "")
        log.warning(f"{name}: skipped {len(rows):,} row(s) where {reason} ({places}).")
