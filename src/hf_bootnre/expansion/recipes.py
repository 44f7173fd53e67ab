"""Named settings for training BootstrapNet. A recipe has one set of values for all data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal


@dataclass(frozen=True)
class Recipe:
    """How to make and train a model. Change one with `dataclasses.replace(RECIPES[name], ...)`.

    features: `transformer`; `static` for its input embeddings alone; `words` for GloVe or word2vec; `random`.
    encoder, context_encoder: Hub ids, each with the number of its layers to use. `--encoder` replaces both.
    static_width: How many principal components of `static` vectors are kept; all by default.
    model: Settings of `BootstrapNetConfig`.
    block_sizes: How many principal components of each block of raw features are kept; none for the raw features.
    whitening: From 0, which leaves the components their variances, to 1, which evens them out.
    alignment: How much the directions in which entities agree with their neighbours are stretched; 0 for not at all.
    pretraining, rounds, per_round: Algorithm 1's schedule. Steps are (teacher's, decoder's).
    teaching: The most picks of a category that teach the teacher. The share of them that does so grows by rounds.
    pick_weight: The weight of all a category's picks together, when its seeds together have 1.
    graph_weight: 1 - γ in Eq. 9, the share of the graph loss.
    noise: The deviation of noise on the features when there are 50 seeds. It falls as they grow in number.
    unlabelled_weight, negative_weight: Of random entities and of known negatives, as examples of the background.
    batch_size: Entities of each kind in a teacher's step, with `fanout` neighbours of each node around them.
    whole_graph: A graph with at most this many edges is not sampled.
    shortlist, probes: The decoder trains on the teacher's best entities, and on some random ones in every iteration.
    """

    name: str = "custom"
    features: Literal["transformer", "static", "words", "random"] = "transformer"
    encoder: tuple[str, int | None] = ("sentence-transformers/all-MiniLM-L6-v2", None)
    context_encoder: tuple[str, int | None] | None = None
    static_width: int | None = None
    model: Mapping[str, Any] = field(default_factory=dict)
    block_sizes: tuple[int, ...] = ()
    whitening: float = 0.0
    alignment: float = 0.0
    pretraining: tuple[int, int] = (30, 20)
    rounds: int = 6
    per_round: tuple[int, int] = (30, 20)
    learning_rates: tuple[float, float, float] = (2e-5, 1e-2, 2e-3)  # Of the encoder, the classifier and the decoder.
    weight_decay: float = 0.0
    teaching: int = 200
    pick_weight: float = 1.0
    graph_weight: float = 0.0
    noise: float = 0.5
    unlabelled_weight: float = 0.02
    negative_weight: float = 0.1
    batch_size: int = 256
    fanout: int = 4
    whole_graph: int = 0
    shortlist: int = 4000
    probes: int = 128


_RESIDUAL = {"num_layers": 1, "residual": True, "scale": 6, "background": True, "min_score": 0.45, "min_cosine": 0}
_DEFAULT = Recipe(
    name="default",
    encoder=("sentence-transformers/all-mpnet-base-v2", None),
    context_encoder=("google-bert/bert-base-cased", 9),
    model=_RESIDUAL | {"context_pieces": ["name"]},
    block_sizes=(128, 128),
    alignment=0.35,
)
_PAPER = Recipe(
    name="paper",
    features="words",
    model={"num_layers": 3, "neighbour_share": 0.4},
    block_sizes=(50,),
    whitening=0.5,
    pretraining=(200, 250),
    rounds=10,
    per_round=(50, 50),
    learning_rates=(1e-4, 1e-3, 2e-5),
    graph_weight=0.25,
    noise=0,
    whole_graph=500_000,
    probes=0,
)
_ABLATIONS: dict[str, dict[str, Any]] = {
    "no-encoder": {"num_layers": 0},
    "1-layer": {"num_layers": 1},
    "no-decoder": {"recurrent": False},
    "neither": {"num_layers": 0, "recurrent": False},
}
RECIPES = {
    recipe.name: recipe
    for recipe in [
        _DEFAULT,
        Recipe(name="fast", features="static", model=_RESIDUAL, block_sizes=(128,), alignment=0.35),
        _PAPER,
        *(replace(_PAPER, name=f"paper-{name}", model={**_PAPER.model, **each}) for name, each in _ABLATIONS.items()),
        replace(_PAPER, name="paper-random", features="random"),
    ]
}
