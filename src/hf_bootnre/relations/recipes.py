"""Named settings for training the bag model. A recipe has one set of values for all data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal


@dataclass(frozen=True)
class Recipe:
    """How to make and train a model. Change one with `dataclasses.replace(RECIPES[name], ...)`.

    features: `transformer`; `static` for its input embeddings alone; `words` for GloVe or word2vec.
    encoder_layers: How many of the transformer's first layers are kept; all by default.
    static_width: How many principal components of `static` vectors are kept; all by default.
    model: Settings of `BagREConfig`.
    schedule: `linear` warms up for a tenth of a stage and falls to 0; `thirds` falls to a tenth after each third.
    encoder_learning_rate: For the layers of a transformer.
    epochs, min_steps: A stage runs `epochs` passes, or more if a small file would give fewer than `min_steps` steps.
    batch_size: Bags in each step, over all processes and accumulated passes together.
    max_sentences: A larger bag gives a new sample of this size in each epoch. Prediction reads all sentences.
    word_dropout: The share of tokens that each epoch hides.
    average_weights: Whether an epoch's checkpoint is the mean of the weights over its steps.
    group_*: The same for the second stage, which a model with `group_size` above 1 has. Its batches count groups.
    held_out: The share of pairs that is kept from training, to choose the checkpoint.
    """

    name: str = "custom"
    features: Literal["transformer", "static", "words"] = "transformer"
    encoder_layers: int | None = None
    static_width: int | None = None
    model: Mapping[str, Any] = field(default_factory=dict)
    optimizer: Literal["adamw", "sgd"] = "adamw"
    schedule: Literal["linear", "thirds"] = "linear"
    learning_rate: float = 1e-3
    encoder_learning_rate: float = 1e-4
    weight_decay: float = 0.0
    max_gradient_norm: float = 5.0
    epochs: int = 3
    min_steps: int = 0
    batch_size: int = 16
    max_sentences: int = 500
    word_dropout: float = 0.0
    average_weights: bool = False
    group_epochs: int = 6
    group_learning_rate: float = 1e-3
    group_batch_size: int = 10
    held_out: float = 0.1


def _variant(encoder: str, attention: str, groups: bool) -> Recipe:
    """One row of Table 3 of Ye and Ling (2019), with the settings of their Table 2, which are the config's defaults."""
    return Recipe(
        name=f"{encoder}-att-{attention}{'-bag-att' if groups else ''}",
        features="words",
        model={
            "sentence_encoder": encoder,
            "attention": {"bl": "label", "ra": "relation-aware"}[attention],
            "group_size": 5 if groups else 1,
        },
        optimizer="sgd",
        schedule="thirds",
        learning_rate=0.1,
        epochs=51,  # The paper's 300,000 steps are about this many passes over NYT10.
        batch_size=50,
    )


_VARIANTS = [
    _variant(encoder, attention, groups)
    for encoder in ("cnn", "pcnn")
    for attention in ("bl", "ra")
    for groups in (False, True)
]
_DEFAULT = Recipe(
    name="default",
    model={
        "sentence_encoder": "transformer",
        "trained_layers": 6,
        "entity_markers": True,
        "context": 24,
        "multi_label": True,
        "dropout": 0.0,
    },
    epochs=4,
    min_steps=60,
    max_sentences=4,
    word_dropout=0.1,
    average_weights=True,
)
_FAST = Recipe(
    name="fast",
    features="static",
    model={"sentence_encoder": "pcnn", "trained_layers": 0, "multi_label": True},
    learning_rate=2e-3,
    epochs=10,
    min_steps=100,
    max_sentences=16,
    word_dropout=0.2,
    average_weights=True,
)
RECIPES = {recipe.name: recipe for recipe in [_DEFAULT, _FAST, replace(_VARIANTS[-1], name="paper"), *_VARIANTS]}
