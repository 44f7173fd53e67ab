"""Training a finder on a sample of the corpus: first its names, then its facts."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl
from accelerate import Accelerator

from hf_bootnre.cards import model_card
from hf_bootnre.corpus.spellings import entity_key
from hf_bootnre.corpus.words import learn_lexicon
from hf_bootnre.encoders import GLOVE_REPOSITORY
from hf_bootnre.expansion.trainer import new_model as new_expander
from hf_bootnre.messages import InputError, log
from hf_bootnre.models.modeling_bootstrapnet import BootstrapNetForSetExpansion
from hf_bootnre.relations.trainer import new_model as new_classifier
from hf_bootnre.training import Checkpoint, reseed

from .bags import Bags
from .finder import Finder
from .given import Given
from .merging import Findings
from .names import learn_names
from .partitions import Partitions
from .passages import NUMBERS, find_passages
from .reading import split_text
from .recipes import Recipe
from .relations import add_aliases, describe_relations, mirror
from .supervision import train_on_facts


@dataclass(frozen=True)
class Start:
    """What the models start from. `expander` is a trained one, to be used in place of a new one."""

    recipe: Recipe
    seed: int = 0
    encoder: str | Path | None = None
    word_vectors: str | Path | None = None
    expander: BootstrapNetForSetExpansion | None = None

    def __post_init__(self) -> None:
        if self.word_vectors is not None and (self.encoder is not None or self.recipe.names.features == "transformer"):
            raise InputError("--word-vectors goes with --recipe paper or fast, and without --encoder.")

    def describe(self) -> dict[str, Any]:
        """The summary's account of the settings."""
        if self.expander is not None:
            return {"recipe": self.expander.config.recipe, "seed": self.seed, "encoder": None}
        usual = GLOVE_REPOSITORY if self.recipe.names.features == "words" else self.recipe.names.encoder[0]
        return {
            "recipe": self.recipe.name,
            "seed": self.seed,
            "encoder": str(self.word_vectors or self.encoder or usual),
        }


class Learner:
    """Reads the sample once. `learn_names` and then `learn_facts` fill `finder`."""

    def __init__(self, start: Start, sample: pl.DataFrame, given: Given, accelerator: Accelerator):
        self.start, self.given, self.accelerator = start, given, accelerator
        text, names = split_text(sample), given.names()
        state = {
            "lexicon": learn_lexicon(text.words, names),
            "given": names.to_frame().with_columns(key=entity_key(pl.col("name"))),
            "rejected_names": given.rejected_names.select(key=entity_key(pl.col("name")), category="category"),
        }
        reseed(start.seed)
        model = start.expander or new_expander(start.recipe.names, start.encoder, start.word_vectors)
        self.finder = Finder({"expansion": model.to(accelerator.device)}, state, by_fold=True)
        log.info(f"Reading {len(text.sentences):,} sentences.")
        self.text, self.states, self.candidates = self.finder.read(text, keep=True)
        self.bags: Bags | None = None

    def learn_names(self, *, train: bool = True, checkpoint: Checkpoint | None = None) -> None:
        """Expand the given names."""
        start, state, candidates = self.start, self.finder.state, self.candidates
        log.info(f"Looking for names among {len(candidates.names):,} candidates.")
        found, learnt = learn_names(
            self.finder.models["expansion"],
            self.text,
            self.states,
            candidates,
            self.given,
            start.recipe.names if train else None,
            project=start.expander is None,
            seed=start.seed,
            accelerator=self.accelerator,
            checkpoint=checkpoint,
        )
        state |= learnt
        if train:
            self._write_card("expansion", start.recipe.names, {"candidate names": len(candidates.names)})
        self.mentions = self.finder.mentions(self.text, candidates, found)
        named = found.hstack(candidates.names["name", "key"][found["node"]])
        state["names"] = named.filter(pl.col("iteration") > 0).select("name", "category", "score", "iteration")

        # A name that the sample lacks is what the user says it is, or else what most names in its role are.
        key = entity_key(pl.col("name")).alias("key")
        typed = pl.concat([self.given.seeds.select(key, "category"), named.filter(iteration=0)["key", "category"]])
        roles = self.given.roles().select(key, "role")
        usual = roles.join(typed, "key").group_by("role").agg(pl.col("category").mode().min())
        typed = pl.concat([typed, roles.join(usual, "role", maintain_order="left")["key", "category"]])
        state["given"] = state["given"].join(typed.unique("key", keep="first"), "key", maintain_order="left")

    def learn_facts(self, decisions: pl.DataFrame) -> None:
        """Train the bag model on the pairs of the names that were found."""
        start, recipe, state = self.start, self.start.recipe, self.finder.state
        key, mentions = entity_key(pl.col("head", "tail")), self.mentions
        facts, rejected = (table.with_columns(key) for table in (self.given.facts, self.given.rejected_facts))
        relations = state["relations"] = describe_relations(facts, state["given"])
        symmetric = pl.col("relation").is_in(relations.filter("symmetric")["relation"].implode())
        facts, rejected = (
            add_aliases(pl.concat([table, mirror(table.filter(symmetric))]), mentions) for table in (facts, rejected)
        )
        state["facts"] = facts = facts.join(rejected, facts.columns, "anti", maintain_order="left")
        state |= {"rejected_facts": rejected, "decisions": decisions}

        passages = find_passages(self.text, self.mentions, relations, recipe.reach, recipe.bag_size)
        labels = facts.join(passages, ["head", "tail"], "semi")["relation"].unique().sort().to_list()
        if not labels:
            raise InputError(
                f"No known fact has its names within {recipe.reach} sentences of each other. "
                "Give facts that the text states."
            )
        n_numbers = passages.select(f"^{NUMBERS}.*$").width
        settings = replace(recipe.facts, model={**recipe.facts.model, "pair_features": n_numbers})
        # Relations between the same categories take longer to tell apart than to tell from none.
        settings = replace(settings, min_steps=settings.min_steps * len(labels))
        reseed(start.seed)
        model = self.finder.models["relations"] = new_classifier(settings, labels, start.encoder, start.word_vectors)
        self.bags = Bags(model, passages, self.states)
        log.info(f"Looking for facts among {len(self.bags.pairs):,} pairs of names.")
        usual = train_on_facts(
            self.bags, facts, self.finder.listed_facts(), rejected, settings, start.seed, self.accelerator
        )
        state["passages"] = pl.DataFrame(
            {"reach": [recipe.reach], "bag_size": [recipe.bag_size], "usual_numbers": usual[None].numpy()}
        )
        self._write_card("relations", settings, {"bags": len(self.bags.pairs), "known facts": len(self.given.facts)})

    def read_all(self, partitions: Partitions) -> list[Findings]:
        """The findings of the sample and of the other documents. The learner cannot be used afterwards."""
        own = self.finder.findings(self.text, self.candidates, self.mentions, self.bags)
        del self.text, self.states, self.candidates, self.mentions, self.bags
        return [own, *partitions.map(self.finder, self.finder.identity(), "Reading the other documents")]

    def _write_card(self, name: str, recipe: Any, counts: dict[str, int]) -> None:
        model, described = self.finder.models[name], self.start.describe()
        model.card = model_card(
            model,
            recipe=recipe.name,
            encoders=list(filter(None, [described["encoder"]])),
            settings={key: value for key, value in asdict(recipe).items() if key not in {"name", "encoder"}},
            counts={"sentences": len(self.text.sentences), **counts},
        )
