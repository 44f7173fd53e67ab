"""What the known facts show about their relations. Names are keys here."""

import polars as pl

LEAST_KIND_SHARE = 0.05  # A relation's rarer pairs of categories are taken for mistakes in typing its names.
LEAST_MIRRORED = 0.3  # The share of a relation's facts that are also known in reverse, for it to be symmetric.


def describe_relations(facts: pl.DataFrame, categories: pl.DataFrame) -> pl.DataFrame:
    """`relation, head_category, tail_category, symmetric`, given the names' `categories` as `key, category`."""
    for end in ("head", "tail"):
        facts = facts.join(categories.unique("key").select(**{end: "key", f"{end}_category": "category"}), end)
    mirrored = facts.join(mirror(facts), ["head", "relation", "tail"], "semi").group_by("relation").len("mirrored")
    share, total = pl.col("len") / pl.col("len").sum().over("relation"), pl.col("len").sum().over("relation")
    return (
        facts.group_by("relation", "head_category", "tail_category")
        .len()
        .join(mirrored, "relation", "left")
        .with_columns(symmetric=pl.col("mirrored").fill_null(0) >= LEAST_MIRRORED * total)
        .filter((share >= LEAST_KIND_SHARE) | (share == share.max().over("relation")))
        .select("relation", "head_category", "tail_category", "symmetric")
        .sort(pl.all())
    )


def mirror(facts: pl.DataFrame) -> pl.DataFrame:
    """The same rows with head and tail exchanged."""
    return facts.with_columns(head="tail", tail="head")


def add_aliases(facts: pl.DataFrame, mentions: pl.DataFrame) -> pl.DataFrame:
    """Repeat a fact about an abbreviation for the full name, as the documents that hold both of its names define it."""
    uses = mentions.select("doc", "own_key", "key").unique()
    heads, tails = (uses.rename({"own_key": end, "key": f"full_{end}"}) for end in ("head", "tail"))
    found = facts.join(heads, "head").join(tails, ["doc", "tail"])
    return (
        pl.concat([facts, found.select(head="full_head", relation="relation", tail="full_tail")])
        .unique()
        .sort(pl.all())
    )
