"""Named settings for a build. A recipe has one set of values for all data."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from hf_bootnre.encoders import DEFAULT_ENCODER
from hf_bootnre.expansion.recipes import Recipe as NameRecipe
from hf_bootnre.relations.recipes import Recipe as FactRecipe

ENCODER_LAYERS = 4  # Higher layers blur a word into its sentence, which makes names harder to delimit.


@dataclass(frozen=True)
class Recipe:
    """Change one with `dataclasses.replace(RECIPES[name], ...)`.

    names, facts: How to make and train BootstrapNet and the bag model. They share the encoder of `names`.
        The `min_steps` of `facts` count for each relation.
    reach: The most sentences from one name of a fact to the other.
    bag_size: The most passages of one pair in one document.
    sample_size: The models train on about this many bytes of a larger corpus.
    """

    name: str
    names: NameRecipe
    facts: FactRecipe
    reach: int = 10
    bag_size: int = 3
    sample_size: int = 2_500_000


_NAMES = NameRecipe(
    name="default",
    encoder=(DEFAULT_ENCODER, ENCODER_LAYERS),
    model={
        "reads_name": False,
        "context_pieces": ["name", "first", "last", "before", "after"],
        "entity_numbers": 42,
        "num_layers": 1,
        "residual": True,
        "neighbour_share": 0,
        "scale": 8,
        "background": True,
        "min_score": 0.1,
    },
    block_sizes=(96, 32, 128, 64, 64),
    whitening=0.5,
    pretraining=(150, 20),
    rounds=2,
    per_round=(30, 10),
    learning_rates=(1e-3, 1e-2, 2e-3),
    noise=1,
    unlabelled_weight=3,
    negative_weight=2,
    batch_size=800,
    fanout=2,
)
_ABOVE_ENCODER = {"trained_layers": 0, "hidden_size": 48, "num_folds": 6, "multi_label": True, "dropout": 0.0}
_PIECES = ["head", "tail", "between", "passage", "before_head", "after_head", "before_tail", "after_tail"]
_FACTS = FactRecipe(
    name="default",
    encoder_layers=ENCODER_LAYERS,
    model=_ABOVE_ENCODER | {"sentence_encoder": "transformer", "pooled_pieces": _PIECES, "input_dropout": 0.7},
    learning_rate=4e-3,
    epochs=8,
    min_steps=60,
    batch_size=128,
)


def _static(name: str, features: Literal["static", "words"]) -> Recipe:
    convolution = _ABOVE_ENCODER | {"sentence_encoder": "pcnn", "num_filters": 64, "input_dropout": 0.3}
    shared: dict[str, Any] = {"name": name, "features": features, "static_width": 96}
    names = replace(_NAMES, **shared, model={**_NAMES.model, "inner_size": 64}, block_sizes=(48, 16, 64, 24, 24))
    return Recipe(name, names, replace(_FACTS, **shared, model=convolution), reach=1)


RECIPES = {
    recipe.name: recipe
    for recipe in [Recipe("default", _NAMES, _FACTS), _static("fast", "static"), _static("paper", "words")]
}
