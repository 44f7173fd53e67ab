"""Pairs of mentions, each with the stretch of text that holds both and some numbers about their place in it."""

import polars as pl

from .reading import Text

WINDOW = 40  # A mention is paired with this many of the next ones, so a list of names costs linear time.
LEAST_JOINT_SCORE = 0.05
# Negation is grammar, the same in any domain, and too rare beside known facts to be learnt from them.
NEGATIONS = (
    "not", "never", "neither", "nor", "no", "cannot", "t", "nicht", "nie", "kein", "keine", "keinen", "pas",
    "jamais", "nunca", "不", "没", "未",
)  # fmt: skip
NUMBERS = "n_"  # The prefix of the columns that the bag model reads.


def find_passages(
    text: Text, mentions: pl.DataFrame, relations: pl.DataFrame, reach: int, bag_size: int
) -> pl.DataFrame:
    """The closest passages of each pair in each document, sorted by `head, tail, doc`.

    relations: Has `head_category, tail_category`, the pairs of categories that some relation joins.
    reach, bag_size: As in the recipe.
    Returns `doc`, `negated`, the numbers, and for `head` and `tail` their key and `_first, _last, _sentence,
    _category, _score, _certainty`.
    """
    kinds = relations.select("head_category", "tail_category").unique()
    categories = sorted({*kinds["head_category"], *kinds["tail_category"]})
    mentions = _with_numbers(mentions.filter(pl.col("category").is_in(categories)), categories)
    row, entity, kind = (
        pl.int_range(pl.len()),
        pl.col("key").rank("dense"),
        pl.col("category").cast(pl.Enum(categories)),
    )
    slim = mentions.select("doc", "sentence", "first", "last", "score", row=row, entity=entity, category=kind)
    heads, tails = (slim.lazy().select(pl.all().name.prefix(f"{end}_")) for end in ("head", "tail"))
    sentence = pl.col("head_sentence")
    start = pl.max_horizontal(sentence.search_sorted(sentence - reach), row - WINDOW)
    stop = pl.min_horizontal(sentence.search_sorted(sentence + reach, "right"), row + WINDOW + 1)

    pair = "doc", "head", "tail"
    place = pl.int_range(pl.len()).over(pair)
    found = (
        heads.with_columns(tail_row=pl.int_ranges(start, stop))
        .explode("tail_row")
        .join(tails, "tail_row")
        .filter(
            pl.col("head_doc") == pl.col("tail_doc"),
            pl.col("head_entity") != pl.col("tail_entity"),
            pl.col("head_score") * pl.col("tail_score") >= LEAST_JOINT_SCORE,
        )
        .select(
            "head_row",
            "tail_row",
            "head_category",
            "tail_category",
            doc="head_doc",
            head="head_entity",
            tail="tail_entity",
            sentence=pl.min_horizontal(sentence, "tail_sentence"),
            gap=(sentence - pl.col("tail_sentence")).abs(),
            distance=pl.max_horizontal(
                pl.col("tail_first") - pl.col("head_last"), pl.col("head_first") - pl.col("tail_last")
            ),
        )
        .join(kinds.cast(pl.Enum(categories)).lazy(), kinds.columns, "semi")
        .sort("gap", "distance", "head_row", "tail_row")
        .unique([*pair, "sentence", "gap"], keep="first", maintain_order=True)
        .with_columns(together=(pl.col("gap") == 0).sum().over(pair))
        .filter((place == 0) | ((pl.col("gap") == 0) & (place < bag_size)))
        .collect()
    )
    ends = [_as_end(end, mentions[found[f"{end}_row"]]) for end in ("head", "tail")]
    gap, between = pl.col("gap"), (pl.col("head_row") - pl.col("tail_row")).abs()
    shared = found.select(
        "doc",
        n_same_sentence=gap == 0,
        n_gap=gap.log1p(),
        n_distance=pl.col("distance").log() - 2,
        n_adjacent=pl.col("distance") <= 3,
        n_between=between.log(),
        n_head_first=pl.col("head_row") < pl.col("tail_row"),
        n_together=pl.col("together").log1p(),
    )
    passages = pl.concat([shared, *ends], how="horizontal").with_columns(pl.col(f"^{NUMBERS}.*$").cast(pl.Float32))
    return passages.with_columns(negated=_negated(text, passages)).sort("head", "tail", "doc", maintain_order=True)


def with_text(text: Text, passages: pl.DataFrame) -> pl.DataFrame:
    """`document, text, head_start, head_end, tail_start, tail_end` for each passage. Offsets count into `text`."""
    sentences, ends = text.sentences, pl.col("head_sentence", "tail_sentence")
    opening, closing = passages.select(opening=pl.min_horizontal(ends), closing=pl.max_horizontal(ends))
    start, end = sentences["start"].gather(opening), sentences["end"].gather(closing)
    documents = text.documents["text"].to_list()
    texts = [documents[doc][a:b] for doc, a, b in zip(passages["doc"], start, end, strict=True)]
    table = {"document": text.documents["document"].gather(passages["doc"]), "text": pl.Series(texts, dtype=pl.String)}
    for name in ("head", "tail"):
        shift = sentences["start"].gather(passages[f"{name}_sentence"]) - start
        table[f"{name}_start"] = text.words["start"].gather(passages[f"{name}_first"]) + shift
        table[f"{name}_end"] = text.words["end"].gather(passages[f"{name}_last"]) + shift
    return pl.DataFrame(table)


def _as_end(end: str, mentions: pl.DataFrame) -> pl.DataFrame:
    numbers = pl.selectors.starts_with(NUMBERS)
    others = ~numbers - pl.selectors.by_name("doc", "key")
    return mentions.select(pl.col("key").alias(end), others.name.prefix(f"{end}_"), numbers.name.suffix(f"_{end}"))


def _with_numbers(mentions: pl.DataFrame, categories: list[str]) -> pl.DataFrame:
    """How prominent each mention's entity is in its document. A name's score is left out: given names all have 1."""
    entity, rivals = ("doc", "key"), ("doc", "category")
    place = pl.col("sentence") - pl.col("sentence").min().over("doc")
    last_word = pl.col("full_name").str.to_lowercase().str.extract(r"(\w+)\W*$")
    length = pl.col("full_name").str.len_chars()
    return (
        mentions.with_columns(place=place, count=pl.len().over(entity), last_word=last_word)
        .with_columns(debut=pl.col("place").min().over(entity), first_word=pl.col("first").min().over(entity))
        .select(
            "doc", "key", "first", "last", "sentence", "category", "score", "certainty",
            n_count=pl.col("count").log(),
            n_dominance=pl.col("count") / pl.col("count").max().over(rivals),
            n_rivals=pl.col("key").n_unique().over(rivals).log() - 1,
            n_order=pl.col("first_word").rank("dense").over(rivals).log(),
            n_opens=pl.col("first_word") == pl.col("first").min().over("doc"),
            n_in_opening=pl.col("debut") == 0,
            n_here_opening=pl.col("place") == 0,
            n_in_closing=pl.col("place").max().over(entity) >= pl.col("place").max().over("doc") - 1,
            n_whole=pl.col("whole") * 2,
            n_modified=pl.col("modified"),
            n_modifies=pl.col("modifies"),
            n_often_modified=pl.col("modified").mean().over(entity),
            n_length=length.log(),
            n_vaguer=length < length.max().over("doc", "last_word"),
            **{f"n_category_{index}": pl.col("category") == name for index, name in enumerate(categories)},
        )
    )  # fmt: skip


def _negated(text: Text, passages: pl.DataFrame) -> pl.Series:
    """Whether both names share a sentence, with a negation between them or just before, and no comma after it."""
    row, word = pl.int_range(pl.len()), pl.col("word")
    contracted = (word != "t") | word.shift().is_in(["'", "’"])
    cue = pl.col("lower").is_in(NEGATIONS) & contracted & word.shift(-1).ne_missing("only")
    ends_clause = pl.col("opens") | word.is_in([",", ";", "，", "；"])
    last_cue, last_break = text.words.select(
        cue=pl.when(cue & ~pl.col("capital")).then(row).forward_fill().fill_null(-9),
        stop=pl.when(ends_clause).then(row).forward_fill(),
    )
    ends = pl.col("head_first", "tail_first")
    earlier, later = passages.select(earlier=pl.min_horizontal(ends), later=pl.max_horizontal(ends))
    cues = last_cue.gather(later)
    same_sentence = passages["head_sentence"] == passages["tail_sentence"]
    return same_sentence & (cues >= earlier - 2) & (cues >= last_break.gather(later))
