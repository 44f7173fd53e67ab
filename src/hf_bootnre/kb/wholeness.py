"""Evidence that a run of words is a whole name, and not a piece of one or two names together."""

import polars as pl
import torch
from torch import Tensor

from hf_bootnre.models.segments import segment_mean

from .candidates import Candidates
from .reading import Text, tensor

SPLIT_PENALTY = 0.8
RARITY_PENALTY = 0.15
MAX_CERTAINTY = 0.95  # Of a name that the user did not give.


def find_modifiers(text: Text, spans: pl.DataFrame, *, capital: bool = False) -> tuple[pl.Series, pl.Series]:
    """Whether the word before each span, and the word after it, is neither a mark nor a common word.

    capital: Whether that word must also have a capital.
    """
    words = text.words
    counts = ~words["mark"] & ~words["common"] & (words["capital"] | (not capital))
    before, after = counts.shift() & ~words["opens"], counts.shift(-1) & ~words["closes"]
    return before.gather(spans["first"]), after.gather(spans["last"])


def count_shapes(text: Text, candidates: Candidates, given: pl.DataFrame) -> pl.DataFrame:
    """`category, shape, typical`: how usual each shape is among `given` (`node, category`), the usual one having 1."""
    counts = given.join(_describe(text, candidates), "node").group_by("category", "shape").len()
    every = given.select("category").unique().join(pl.DataFrame({"shape": range(4)}), how="cross")
    # A category in lower case has the odd name with a capital, far more often than the other way round.
    is_titled = pl.col("shape").top_k_by("len", 1).first().over("category") == 3
    counts = every.join(counts, every.columns, "left").fill_null(0).sort(every.columns)
    counts = counts.with_columns(pl.col("len") + pl.when(is_titled).then(0.05).otherwise(2))
    return counts.select(*every.columns, typical=pl.col("len") / pl.col("len").max().over("category")).sort(pl.all())


def weigh_names(text: Text, candidates: Candidates, found: pl.DataFrame, shapes: pl.DataFrame) -> pl.DataFrame:
    """Shift the odds of `found` (`node, category, score`) by what a name's occurrences show together.

    A word such as "syndrome" is the most typical of its category, and yet no name: it seldom stands free. A run of
    words is also doubtful if it occurs only once, or if its capitals are unlike those of the given names.
    """
    score, free, total = pl.col("score"), pl.col("free"), pl.col("len")
    usual = ((score * free / total).sum() + 1) / (score.sum() + 2)
    odds = score * ((free + usual) / (total + 1) / usual) ** 2 * total.clip(1, 3).sqrt() * pl.col("typical")
    described = found.join(_describe(text, candidates), "node", maintain_order="left")
    described = described.join(shapes, ["category", "shape"], maintain_order="left")
    return described.with_columns(score=odds / (odds + (1 - score))).select(found.columns)


def _describe(text: Text, candidates: Candidates) -> pl.DataFrame:
    """For each `node`: `len` occurrences, of which `free` have no modifier, and `shape`, which ends have capitals."""
    spans, capital = candidates.spans, text.words["capital"].cast(pl.Int64)
    shape = 2 * capital.gather(spans["first"]) + capital.gather(spans["last"])
    by_capital, by_any = (pl.any_horizontal(find_modifiers(text, spans, capital=flag)) for flag in (True, False))
    spans = spans.with_columns(shape=shape, free=~pl.when(shape == 3).then(by_capital).otherwise(by_any))
    return spans.group_by("node").agg(pl.len(), pl.sum("free"), pl.first("shape"))


def weigh_splits(text: Text, spans: pl.DataFrame) -> pl.DataFrame:
    """Lower the `score` of spans such as "Oslo and Bergen", which a common word or a comma parts into two names."""
    links = (text.words["common"] | (text.words["word"] == ",")).arg_true().cast(pl.Int64)
    scored = spans.select("first", "last", "score").drop_nulls()
    left = scored.filter((pl.col("last") + 1).is_in(links.implode()))
    both = left.join(scored, left_on=pl.col("last") + 2, right_on="first", coalesce=False)
    splits = both.group_by("first", last="last_right").agg(split=(pl.col("score") * pl.col("score_right")).max())
    joined = spans.join(splits, ["first", "last"], "left", maintain_order="left")
    split = pl.when(pl.col("iteration") > 0).then("split").fill_null(0)
    return joined.with_columns(score=pl.col("score") * (1 - SPLIT_PENALTY * split)).drop("split")


def respect_given(text: Text, spans: pl.DataFrame) -> pl.DataFrame:
    """Take the score from spans that cut a given name, or that add words without capitals to one with them."""
    first, last, capital = pl.col("first"), pl.col("last"), pl.lit(text.words["capital"])
    is_titled, word = capital.gather(first) & capital.gather(last), pl.int_ranges(first, last + 1)
    given = spans.filter(pl.col("given").is_not_null()).select(start=first, stop=last, titled=is_titled, word=word)
    found = spans.filter(pl.col("iteration") > 0).select(first, last, word=word)
    clashes = found.explode("word").join(given.explode("word"), "word")
    clashes = clashes.filter((first > pl.col("start")) | (last < pl.col("stop")) | (pl.col("titled") & ~is_titled))
    marked = spans.join(
        clashes.select(first, last, clash=True).unique(), ["first", "last"], "left", maintain_order="left"
    )
    return marked.with_columns(score=pl.when(pl.col("clash").is_null()).then("score")).drop("clash")


def describe_wholeness(text: Text, spans: pl.DataFrame, mentions: pl.DataFrame) -> pl.DataFrame:
    """Add to the `mentions` that were chosen among `spans`:

    certainty: The score, less the chance that a longer span around it is the name, and a little if it is new or rare.
    whole: The share of this spelling's occurrences that were chosen.
    modified, modifies: From `find_modifiers`.
    """
    first, last = pl.col("first"), pl.col("last")
    longer = spans.drop_nulls("score").filter(last > first)
    covers = longer.select(size=last - first, stop=last, rival="score", first=pl.int_ranges(first, last + 1))
    around = mentions.select(first, last).join(covers.explode("first"), "first")
    around = around.filter(pl.col("stop") >= last, pl.col("size") > last - first).group_by("first").agg(pl.max("rival"))
    score = pl.col("score") * pl.when(pl.col("iteration") > 0).then(MAX_CERTAINTY).otherwise(1)
    rarity = RARITY_PENALTY / pl.len().over("key")
    modified, modifies = find_modifiers(text, mentions)
    return (
        mentions.join(around, "first", "left", maintain_order="left")
        .join(spans.group_by("node").len(), "node", maintain_order="left")
        .select(
            *mentions.columns,
            certainty=score * (1 - pl.col("rival").fill_null(0)) * (1 - rarity),
            whole=(pl.len().over("node") + 1) / (pl.col("len") + 1),
            modified=modified,
            modifies=modifies,
        )
    )


def likely_negatives(text: Text, candidates: Candidates, is_seed: Tensor) -> Tensor:
    """The nodes that occur only as a piece of a seed or as a seed with more words: what a whole name is not."""
    first, last, node = tensor(candidates.spans).unbind(1)

    def covered(starts: Tensor, stops: Tensor) -> Tensor:
        length = len(text.words) + 1
        return (starts.bincount(minlength=length) - stops.bincount(minlength=length)).cumsum(0) > 0

    def always(flags: Tensor) -> Tensor:
        return ((segment_mean(flags[:, None].float(), node, len(is_seed))[:, 0] > 0.9) & ~is_seed).nonzero()[:, 0]

    seed = is_seed[node]
    continues = covered(first[seed] + 1, last[seed] + 1)
    before = torch.nn.functional.pad(covered(first[seed], last[seed] + 1).cumsum(0), (1, 0))
    cut, touching = always(continues[first] | continues[last + 1]), always(before[last + 1] > before[first])
    # Pieces are the rarer kind and the surer one.
    return torch.cat([cut.repeat(max(1, len(touching) // max(1, 2 * len(cut)))), touching])
