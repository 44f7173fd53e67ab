"""Settings of the bag-level relation classifier."""

from typing import Any, Literal

from huggingface_hub.dataclasses import strict
from transformers import AutoConfig, PreTrainedConfig
from transformers.configuration_utils import SubConfigSpec

from .pretrained import BootNREConfig

NA = "NA"  # The label of a pair without a relation.


@strict
class BagREConfig(BootNREConfig):
    """Every variant of the model is a choice of these settings. `id2label` names the relations.

    Text
        max_length: The most tokens read of a sentence. Longer ones are cut to a window around both names.
        context: The most tokens read before the first name and after the last.
        entity_markers: Whether `@` is put around the head and `#` around the tail.
    Sentence encoder
        sentence_encoder: `cnn` and `pcnn` read static vectors; `transformer` is described by `encoder_config`.
        trained_layers: How many of the transformer's top layers train. With 0, static vectors stay fixed too.
        pooled_pieces: The parts of a sentence over which the transformer's states are averaged.
        vocab_size, word_size, max_distance, distance_size, num_filters: The shape of the convolution's weights.
    Above the encoder
        pair_features: How many numbers may come with each sentence.
        hidden_size: The width of a layer between the encoder and the attention; 0 for none.
        num_folds: How many copies of these weights there are, each blind to one fold of the training bags.
        attention: `relation-aware` (ATT_RA) trains with each relation as a query, `label` (ATT_BL) with the bag's own.
        group_size: How many bags share inter-bag attention (BAG_ATT) in the second training stage; 1 for no such stage.
        multi_label: One sigmoid for each relation, in place of a softmax over them.
        dropout, input_dropout: On a bag's vector, and on the input of the hidden layer.
    Filled by training
        recipe: The name of the recipe.
        num_trained_pairs: The length of the model's `trained_pairs`.
    """

    model_type = "bagre"
    sub_configs_defaults = {  # noqa: RUF012
        "encoder_config": SubConfigSpec(AutoConfig, model_type="bert", optional=True)
    }

    max_length: int = 510
    context: int = 510
    entity_markers: bool = False

    sentence_encoder: Literal["cnn", "pcnn", "transformer"] = "pcnn"
    encoder_config: dict[str, Any] | PreTrainedConfig | None = None
    trained_layers: int = 1
    pooled_pieces: list[str] | None = None
    vocab_size: int = 1
    word_size: int = 50
    max_distance: int = 30
    distance_size: int = 5
    num_filters: int = 230

    pair_features: int = 0
    hidden_size: int = 0
    num_folds: int = 1
    attention: Literal["relation-aware", "label"] = "relation-aware"
    group_size: int = 1
    multi_label: bool = False
    dropout: float | int = 0.5
    input_dropout: float | int = 0.0

    recipe: str | None = None
    num_trained_pairs: int = 0

    @property
    def labels(self) -> list[str]:
        """The relations, in the order of the model's scores."""
        return [label for _, label in sorted((self.id2label or {}).items())]

    def validate_variant(self) -> None:
        """Refuse settings that do not go together."""
        if (self.sentence_encoder == "transformer") != (self.encoder_config is not None):
            raise ValueError('Give encoder_config with sentence_encoder="transformer", and only then.')
        if (self.attention == "label" or self.group_size > 1) and (self.multi_label or self.num_folds > 1):
            raise ValueError("Attention by label and groups of bags need multi_label=False and num_folds=1.")
