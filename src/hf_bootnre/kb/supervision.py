"""Training the bag model on known facts. They are incomplete, so a pair without one is only likely to be negative."""

import polars as pl
import torch
from accelerate import Accelerator
from torch import Tensor

from hf_bootnre.models.transformer_encoder import TransformerEncoder
from hf_bootnre.relations.recipes import Recipe
from hf_bootnre.relations.trainer import fit

from .bags import Bags
from .reading import tensor

NEGATIVES_PER_POSITIVE = 4
LEAST_NEGATIVES = 512  # In an epoch.
TEXT_SCALE, AMPLE_FACTS = 0.2, 500  # Of the token states, beside the numbers, once there are this many facts.


def train_on_facts(
    bags: Bags,
    known: pl.DataFrame,
    listed: pl.DataFrame,
    rejected: pl.DataFrame,
    recipe: Recipe,
    seed: int,
    accelerator: Accelerator,
) -> Tensor:
    """Train `bags.model`, and return the usual numbers, `(n_numbers,)`, to be taken off those of a passage.

    listed: Those of the `known` facts that come from the user's table.
    """
    model, examples = bags.model, _Examples(bags, known, listed, rejected)
    fit(model, examples, recipe, seed=seed, accelerator=accelerator)
    if examples.centre is not None and model.hidden is not None:
        # Moved into the weights, the scaling is there for whoever uses the model alone.
        weight = model.hidden.weight.data[..., : len(examples.centre)]
        weight *= examples.scale
        model.hidden.bias.data -= weight @ examples.centre.to(weight.device)
    return examples.usual_numbers


def match_facts(bags: Bags, facts: pl.DataFrame) -> Tensor:
    """Whether each bag's pair has each of the model's relations in `facts`, `(n_bags, n_relations)`."""
    labels = bags.model.config.labels
    number = pl.col("relation").replace_strict(labels, range(len(labels)), default=None, return_dtype=pl.Int64)
    found = bags.pairs.select("head", "tail", bag=pl.int_range(pl.len())).join(facts, ["head", "tail"])
    rows, columns = tensor(found.select("bag", number).drop_nulls()).long().unbind(1)
    return torch.zeros(len(bags.pairs), len(labels), dtype=torch.bool).index_put_((rows, columns), torch.tensor(True))


class _Examples:
    """Each epoch has all the bags with a known or a rejected fact, and a new draw from the others."""

    def __init__(self, bags: Bags, known: pl.DataFrame, listed: pl.DataFrame, rejected: pl.DataFrame):
        self.bags, self.labels = bags, match_facts(bags, known)
        positive, refused = self.labels.any(1), match_facts(bags, rejected).any(1)
        self.sure = self.drawn = (positive | refused).nonzero()[:, 0]
        pairs, in_table = (
            bags.pairs.with_columns(listed=match_facts(bags, listed).any(1).numpy()),
            pl.col("listed").any(),
        )
        # Of a pair's many documents, few state its fact. And a common relation must not drown the rare ones.
        weights = tensor(pairs.select(pl.len().over("head", "tail") ** -0.5))[:, 0].float()
        weights *= (self.labels * (weights @ self.labels.float()) ** -0.4).amax(1)
        self.weights = weights / weights[positive].mean()
        # Whoever listed a fact from this document, let alone of this head, would probably have listed this one too.
        trust = 0.02 + 0.5 * in_table.over("doc") + 0.3 * in_table.over("doc", "head")
        self.chances = tensor(pairs.select(trust * pl.col("certainty").sqrt()))[:, 0] * ~(positive | refused)
        self.n_negatives = max(NEGATIVES_PER_POSITIVE * len(self.sure), LEAST_NEGATIVES) * bool(self.chances.any())
        n_repeats = max(1, self.n_negatives // (NEGATIVES_PER_POSITIVE * len(self.sure)))
        self.sure = self.sure.repeat(n_repeats)

        self.usual_numbers = bags.numbers[bags.starts[positive]].mean(0)
        self.centre = None
        if isinstance(bags.model.encoder, TransformerEncoder):
            pooled = bags.text_inputs(torch.arange(0, len(bags.passages), 1 + len(bags.passages) // 2000))["pooled"]
            n_facts = bags.pairs.filter(positive.numpy()).n_unique(["head", "tail"])
            # A few facts would be learnt by heart from the text, so it starts the fainter the fewer they are.
            self.centre, self.scale = pooled.mean(0), TEXT_SCALE * min(1, n_facts / AMPLE_FACTS) ** 0.3

    def __len__(self) -> int:
        return len(self.sure) + self.n_negatives

    def set_epoch(self, epoch: int) -> None:
        others = [torch.multinomial(self.chances, self.n_negatives, replacement=True)] if self.n_negatives else []
        self.drawn = torch.cat([self.sure, *others])

    def __getitem__(self, places: Tensor) -> dict[str, Tensor]:
        bags, drawn = self.bags, self.drawn[places]
        rows = bags.rows(drawn)
        inputs = bags.text_inputs(rows)
        if self.centre is not None:
            inputs["pooled"] = (inputs["pooled"] - self.centre) * self.scale
        return inputs | {
            "bag_sizes": bags.sizes[drawn],
            "pair_features": bags.numbers[rows] - self.usual_numbers,
            "folds": bags.folds[drawn],
            "labels": self.labels[drawn].float(),
            "label_weights": self.weights[drawn, None].where(self.labels[drawn], 1),
        }
