"""The `bag-relation-classification` pipeline, and the scoring of packed bags that it shares with `predict`."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

from .bag_inputs import PackedSentences, locate, pack_sentences
from .configuration_bagre import NA
from .pretrained import BootNREPipeline
from .segments import segment_starts

TOKENS_PER_PASS = {"transformer": 16_384, "cnn": 32_768, "pcnn": 32_768}


@torch.no_grad()
def match_sentences(model: Any, packed: PackedSentences, sentences: Tensor) -> Iterator[Tensor]:
    """Yield `model.score_sentences` of these sentences, in order, a bounded number of tokens at a time."""
    passes = segment_starts(packed.sizes[sentences]) // TOKENS_PER_PASS[model.config.sentence_encoder]
    for some in sentences.split(passes.unique_consecutive(return_counts=True)[1].tolist()):
        inputs = {name: tensor.to(model.device) for name, tensor in packed.select(some).items()}
        yield model.score_sentences(model.encoder(**inputs))


class BagRelationClassificationPipeline(BootNREPipeline):
    """Takes a bag, `{"head": ..., "tail": ..., "sentences": [...]}`, or a list of bags.

    A sentence is a string, or a dict of `text` and the character offsets `head_start`, `head_end`, `tail_start` and
    `tail_end`. For each bag it returns a list of `{"label", "score", "weights"}`, best first, cut to `top_k` if that is
    given. `weights` holds each sentence's share in the score. A repeated sentence counts once, and its copies split
    its share. One that cannot be read gets 0, with a warning.
    """

    def _sanitize_parameters(self, top_k: int | None = None) -> tuple[dict[str, Any], ...]:  # type: ignore[override]
        return {}, {}, {} if top_k is None else {"top_k": top_k}

    def __call__(self, inputs: Any, **options: Any) -> Any:  # type: ignore[override]
        """Score one bag or many. `batch_size` is not needed: a bag's sentences are batched by their length."""
        return super().__call__(inputs, **options | {"batch_size": 1})

    def preprocess(self, bag: Mapping[str, Any]) -> dict[str, Any]:  # type: ignore[override]
        """Find the names in each sentence, and tokenise the distinct sentences."""
        is_bag = isinstance(bag, Mapping) and all(isinstance(bag.get(name), str) for name in ("head", "tail"))
        if not is_bag or not isinstance(bag.get("sentences"), list | tuple):
            raise ValueError(
                'A bag is a dict: {"head": "Oslo", "tail": "Norway", "sentences": ["Oslo is in Norway."]}.'
            )
        located = [locate(bag["head"], bag["tail"], sentence) for sentence in bag["sentences"]]
        distinct = sorted({(text, *spans) for text, spans in located if spans})
        names = f"{bag['head']!r} and {bag['tail']!r}"
        if not distinct:
            raise ValueError(f"No sentence of the bag holds both {names}. Spell them as the text does.")
        packed = pack_sentences(self.model.tokenizer, self.model.config, distinct)
        readable = packed.sizes.nonzero()[:, 0]
        window = f"within {self.model.config.max_length} tokens"
        if not len(readable):
            raise ValueError(f"No sentence of the bag holds both {names} {window}.")
        numbers = {distinct[index]: number for number, index in enumerate(readable.tolist())}
        places = [numbers.get((text, *spans), -1) if spans else -1 for text, spans in located]
        if skipped := places.count(-1):
            warnings.warn(f"Skipped {skipped} of the sentences, which do not hold both {names} {window}.", stacklevel=1)
        return {"packed": packed, "readable": readable, "places": torch.tensor(places)}

    def _forward(self, inputs: dict[str, Any]) -> dict[str, Tensor]:  # type: ignore[override]
        matches = torch.cat(list(match_sentences(self.model, inputs["packed"], inputs["readable"].cpu())))
        output = self.model.attend(matches, torch.tensor([len(matches)], device=matches.device))
        return {"scores": output.scores[0], "weights": output.weights, "places": inputs["places"]}

    def postprocess(  # type: ignore[override]
        self, outputs: dict[str, Tensor], top_k: int | None = None
    ) -> list[dict[str, Any]]:
        """Rank the relations."""
        scores, places = outputs["scores"], outputs["places"]
        shares = (places >= 0) / (places + 1).bincount()[places + 1]
        weights = outputs["weights"][places] * shares[:, None]
        labels = self.model.config.labels
        if self.model.config.multi_label and NA in labels and len(labels) > 1:
            # Its own sigmoid would attend to any sentence that states nothing, however well another states a fact.
            is_na = torch.tensor([label == NA for label in labels])
            scores = scores.where(~is_na, 1 - scores[~is_na].max())
        return [
            {"label": labels[label], "score": float(scores[label]), "weights": weights[:, label].tolist()}
            for label in scores.argsort(descending=True, stable=True)[:top_k].tolist()
        ]
