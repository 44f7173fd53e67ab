"""The trained models with all that they need to read more documents."""

from dataclasses import dataclass
from typing import Any

import polars as pl
from accelerate import PartialState

from hf_bootnre.corpus.spellings import entity_key
from hf_bootnre.corpus.words import describe_words

from .bags import Bags
from .candidates import Candidates, find_candidates, match_names
from .decisions import FACT_COLUMNS
from .mentions import find_mentions
from .names import recognise_names
from .partitions import Tables
from .passages import find_passages, with_text
from .reading import States, Text, digest, encode_text, split_text, tensor
from .relations import add_aliases, mirror
from .supervision import match_facts

MIN_SCORE = 0.01  # Of a fact that is kept.
NEGATION_PENALTY = 0.8
N_PATTERNS = 5
SPELLING = ["key", "name", "full_name", "category", "score", "iteration"]  # One way to write and judge an entity.


@dataclass
class Finder:
    """
    models: "expansion", and "relations" unless only names are wanted.
    state: What a knowledge base saves beside its models. A `key` stands for an entity, whatever its spelling.
        lexicon: From `learn_lexicon`.
        given: `name, key, category`, the user's names.
        names: `name, category, score, iteration`, the spellings that training found.
        categories: `category, state`, the decoder's last states. The background's category is null.
        shapes: From `count_shapes`.
        rejected_names: `key, category`.
        relations: From `describe_relations`.
        facts, rejected_facts: `head, relation, tail`, as keys.
        decisions: As `read_decisions` gives them.
        passages: One row: the recipe's `reach` and `bag_size`, and the `usual_numbers`.
    by_fold: Whether the documents may hold pairs that the bag model trained on.
    """

    models: dict[str, Any]
    state: Tables
    by_fold: bool = False

    def __call__(self, documents: pl.DataFrame) -> Tables:
        """What `findings` says of new documents."""
        for model in self.models.values():
            model.to(PartialState().device)
        text, states, candidates = self.read(split_text(documents))
        new = recognise_names(self.models["expansion"], text, states, candidates, self.state)
        new = new.with_columns(iteration=(self.state["names"]["iteration"].max() or 0) + pl.lit(1))
        # Training saw a name in more places than these documents show, so its verdict comes first.
        nodes = candidates.names.with_columns(node=pl.int_range(pl.len()))
        given = nodes.join(self.state["given"].select("category", given="name"), "given")
        verdicts = [given.with_columns(score=1.0, iteration=0), nodes.join(self.state["names"], "name"), new]
        found = pl.concat((table.select(new.columns) for table in verdicts), how="vertical_relaxed")
        mentions = self.mentions(text, candidates, found.unique("node", keep="first"))
        bags = self.bags(text, states, mentions) if "relations" in self.models else None
        return self.findings(text, candidates, mentions, bags)

    def identity(self) -> str:
        """Differs between any two finders that could give different results."""
        weights = (weight for model in self.models.values() for weight in model.state_dict().values())
        return digest(*weights, *(table.write_json() for table in self.state.values()), self.by_fold)

    def describe_relations(self) -> dict[str, dict[str, list[str]]]:
        """The categories at the ends of each relation, for the summary."""
        heads, tails = (pl.col(f"{end}_category").unique().sort() for end in ("head", "tail"))
        ends = self.state["relations"].group_by("relation", maintain_order=True).agg(heads=heads, tails=tails)
        return {row.pop("relation"): row for row in ends.to_dicts()}

    def read(self, text: Text, *, keep: bool = False) -> tuple[Text, States, Candidates]:
        """Encode a text and gather its candidate names."""
        model = self.models["expansion"]
        text = Text(text.documents, text.sentences, describe_words(text.words, self.state["lexicon"]))
        # Most candidates are rare phrases, and static vectors cannot tell whether their words belong together.
        in_context = model.config.encoder_config is not None
        candidates = find_candidates(text, match_names(text, self.state["given"]["name"]), rare_phrases=in_context)
        return text, encode_text(text, model.tokenizer, model.features.encoder, keep=keep), candidates

    def mentions(self, text: Text, candidates: Candidates, found: pl.DataFrame) -> pl.DataFrame:
        """The mentions of the candidates that were `found` (`node, category, score, iteration`) to be names."""
        rejected = self.state["rejected_names"]
        nodes = candidates.names.with_columns(node=pl.int_range(pl.len())).join(found, "node", "left")
        nodes = nodes.join(rejected, rejected.columns, "anti").drop("count")
        return find_mentions(text, candidates.spans.join(nodes, "node", maintain_order="left"), candidates.definitions)

    def bags(self, text: Text, states: States, mentions: pl.DataFrame) -> Bags:
        """The pairs that a relation could join."""
        passages = find_passages(
            text, mentions, self.state["relations"], *self.state["passages"]["reach", "bag_size"].row(0)
        )
        return Bags(self.models["relations"], passages, states)

    def listed_facts(self) -> pl.DataFrame:
        """The known facts but those that a review accepted: it says nothing of the other pairs in their documents."""
        accepted = self.state["decisions"].filter(decision="accept").with_columns(entity_key(pl.col("head", "tail")))
        return self.state["facts"].join(pl.concat([accepted, mirror(accepted)]), FACT_COLUMNS, "anti")

    def findings(self, text: Text, candidates: Candidates, mentions: pl.DataFrame, bags: Bags | None) -> Tables:
        """A partition's share of the result, for `merge_findings`."""
        links = pl.DataFrame(candidates.edges.T.numpy(), ["node", "pattern"], orient="row")
        # A pattern speaks for a name as far as the other candidates that it has are names of that category too.
        named = links.with_columns(size=pl.len().over("pattern")).join(
            mentions.select("node", "key", "category", "score").unique("node", maintain_order=True), "node"
        )
        support = pl.col("score").sum().over("pattern", "category") - pl.col("score")
        patterns = named.select(
            "key",
            pattern=pl.lit(candidates.patterns).gather(pl.col("pattern")),
            merit=(support / (pl.col("size") + 5)).round(4),
        )
        tables = {
            "counts": pl.DataFrame({"documents": [len(text.documents)], "sentences": [len(text.sentences)]}),
            "spellings": mentions.group_by(SPELLING, maintain_order=True).len("mentions"),
            "patterns": best_patterns(patterns.lazy()).collect(),
        }
        return tables if bags is None else tables | {"evidence": self._evidence(text, bags, mentions)}

    def _evidence(self, text: Text, bags: Bags, mentions: pl.DataFrame) -> pl.DataFrame:
        """A row for each passage of each fact: `score` is the fact's in that document, and `weight` the passage's."""
        relations, labels = self.state["relations"], pl.Series(bags.model.config.labels)
        scores, weights = bags.score(tensor(self.state["passages"]["usual_numbers"])[0], by_fold=self.by_fold)
        bag = bags.of_passages()
        weights = weights * (1 - NEGATION_PENALTY * tensor(bags.passages["negated"]).float())[:, None]
        affirmed = scores.new_zeros(scores.shape).index_add_(0, bag, weights)
        scores = scores * affirmed * tensor(bags.pairs["certainty"]).float()[:, None]
        scores *= (bags.sizes[:, None] / self.state["passages"]["bag_size"].item()) ** 0.05  # Said again is surer.
        known, listed = (
            match_facts(bags, add_aliases(table, mentions)) for table in (self.state["facts"], self.listed_facts())
        )

        rows, columns = ((scores >= MIN_SCORE) | known)[bag].nonzero().unbind(1)
        facts = bags.passages[rows.numpy()].with_columns(
            relation=labels.gather(columns.numpy()),
            score=pl.Series(scores[bag[rows], columns].numpy()),
            known=pl.Series(known[bag[rows], columns].numpy()),
            listed=pl.Series(listed[bag[rows], columns].numpy()),
            weight=pl.Series((weights / affirmed[bag])[rows, columns].numpy()),
        )
        facts = facts.join(relations, ["relation", "head_category", "tail_category"], "left", maintain_order="left")
        facts = facts.filter(pl.col("known") | pl.col("symmetric").is_not_null())
        rejected = add_aliases(self.state["rejected_facts"], mentions)
        facts = facts.join(rejected, FACT_COLUMNS, "anti", maintain_order="left")
        return facts.select(*FACT_COLUMNS, "score", "known", "listed", "weight").hstack(with_text(text, facts))


def best_patterns(patterns: pl.LazyFrame) -> pl.LazyFrame:
    """The few rows of `key, pattern, merit` that speak most for each entity, best first."""
    return (
        patterns.sort("merit", "pattern", descending=[True, False])
        .unique(["key", "pattern"], keep="first", maintain_order=True)
        .filter(pl.int_range(pl.len()).over("key") < N_PATTERNS)
    )
