"""Settings of the entity set expander."""

from typing import Any

from huggingface_hub.dataclasses import strict
from transformers import AutoConfig, PreTrainedConfig
from transformers.configuration_utils import SubConfigSpec

from .pretrained import BootNREConfig


@strict
class BootstrapNetConfig(BootNREConfig):
    """Every variant of the model is a choice of these settings. None depends on a graph or on its categories.

    Text features
        encoder_config: A transformer. Without one, tokens are rows of a `(vocab_size, word_size)` table.
        context_encoder_config: A second transformer, which reads the contexts in place of the first.
        reads_name: Whether a name is read on its own.
        context_pieces: The parts of a name in its context whose states are averaged; see `node_features.PIECES`.
        entity_numbers: How many numbers may come with each entity.
        hidden_size: The width to which all of these are projected, and of everything above.
    Encoder
        num_layers: Each is two hops of attention, from entities to patterns and back. 0 is the paper's "-Encoder".
        residual: Whether a hop adds to a node's vector. Otherwise it replaces it, as in Eq. 3.
        neighbour_share: How much of its neighbours' vectors a hop adds to an entity before training.
        attention_size, inner_size: The widths inside a hop.
    Decoder
        recurrent: Whether a GRU updates the categories. Otherwise they stay their seeds' mean: "-Decoder".
        scale: Multiplies cosines to give logits. With 0, probabilities are shares of `0.5 + 0.5 cos`, as in Eq. 6.
        background: Whether "none of these" competes with the categories.
        min_score: The least probability of a plausible candidate.
        min_cosine: Its least cosine with its category. One that is far from the background too can be probable.
    Filled by training
        recipe: The name of the recipe.
    """

    model_type = "bootstrapnet"
    sub_configs_defaults = {  # noqa: RUF012
        name: SubConfigSpec(AutoConfig, model_type="bert", optional=True)
        for name in ("encoder_config", "context_encoder_config")
    }

    encoder_config: dict[str, Any] | PreTrainedConfig | None = None
    context_encoder_config: dict[str, Any] | PreTrainedConfig | None = None
    vocab_size: int = 1
    word_size: int = 50
    reads_name: bool = True
    context_pieces: list[str] | None = None
    entity_numbers: int = 0
    hidden_size: int = 50

    num_layers: int = 3
    residual: bool = False
    neighbour_share: float | int = 1.0
    attention_size: int = 32
    inner_size: int = 128

    recurrent: bool = True
    scale: float | int = 0.0
    background: bool = False
    min_score: float | int = 0.0
    min_cosine: float | int | None = None

    recipe: str | None = None
