"""The `bag-relation-classification` pipeline, and the scoring of packed bags that it shares with `predict`."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import batched
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .bag_inputs import PackedSentences, Sentence, SentencePacker, locate
from .configuration_bagre import NA
from .pretrained import BootNREPipeline
from .segments import segment_starts

TOKENS_PER_PASS = {"transformer": 16_384, "cnn": 65_536, "pcnn": 65_536}
BAGS_PER_CALL = 1024


@torch.no_grad()
def match_sentences(model: Any, packed: PackedSentences, sentences: Tensor) -> Iterator[Tensor]:
    """Yield `model.score_sentences` of these sentences, in order, a bounded number of tokens at a time."""
    passes = segment_starts(packed.sizes[sentences]) // TOKENS_PER_PASS[model.config.sentence_encoder]
    for some in sentences.split(passes.unique_consecutive(return_counts=True)[1].tolist()):
        yield _match(model, packed.select(some))


def _match(model: Any, inputs: Mapping[str, Tensor]) -> Tensor:
    device = model.relations.bias.device  # `model.device` searches the modules.
    return model.score_sentences(model.encoder(**{name: tensor.to(device) for name, tensor in inputs.items()}))


class BagRelationClassificationPipeline(BootNREPipeline):
    """Takes a bag, `{"head": ..., "tail": ..., "sentences": [...]}`, or a list of bags.

    A sentence is a string, or a dict of `text` and the character offsets `head_start`, `head_end`, `tail_start` and
    `tail_end`. For each bag it returns a list of `{"label", "score", "weights"}`, best first, cut to `top_k` if that is
    given. `weights` holds each sentence's share in the score. A repeated sentence counts once, and its copies split
    its share. One that cannot be read gets 0, with a warning.
    """

    model: Any

    def _sanitize_parameters(self, top_k: int | None = None) -> tuple[dict[str, Any], ...]:  # type: ignore[override]
        return {}, {}, {} if top_k is None else {"top_k": top_k}

    def __call__(self, inputs: Any, **options: Any) -> Any:  # type: ignore[override]
        """Score one bag, a list of them, or lazily any other iterable. They are batched without a `batch_size`."""
        call = super().__call__
        if isinstance(inputs, Mapping | str) or not isinstance(inputs, Iterable):
            return call({"bags": [inputs]}, **options)[0]
        chunks = batched(inputs, BAGS_PER_CALL, strict=False)
        results = (result for bags in chunks for result in call({"bags": bags}, **options))
        return list(results) if isinstance(inputs, list | tuple) else results

    def get_inference_context(self) -> Any:
        return torch.inference_mode

    @cached_property
    def _pack(self) -> SentencePacker:
        return SentencePacker(self.model.tokenizer, self.model.config)

    def preprocess(self, inputs: dict[str, Any]) -> dict[str, Any]:  # type: ignore[override]
        """Find the names in each sentence, and tokenise each bag's distinct sentences."""
        located = [_locate_all(bag) for bag in inputs["bags"]]
        distinct = [sorted(set(filter(None, sentences))) for sentences in located]
        packed = self._pack(sentence for sentences in distinct for sentence in sentences)
        sizes, places = iter(packed.sizes.tolist()), []
        for bag, given, sentences in zip(inputs["bags"], located, distinct, strict=True):
            numbers = {sentence: n for n, sentence in enumerate(each for each in sentences if next(sizes))}
            places.append([numbers.get(sentence, -1) if sentence else -1 for sentence in given])
            if not numbers or -1 in places[-1]:
                names = f"both {bag['head']!r} and {bag['tail']!r} within {self.model.config.max_length} tokens"
                if not numbers:
                    raise ValueError(f"No sentence of the bag holds {names}. Spell them as the text does.")
                warnings.warn(
                    f"Skipped {places[-1].count(-1)} of the sentences, which do not hold {names}.", stacklevel=1
                )
        return {"packed": packed, "places": places}

    def _forward(self, inputs: dict[str, Any]) -> dict[str, Any]:  # type: ignore[override]
        packed, bag_sizes = inputs["packed"], [max(places) + 1 for places in inputs["places"]]
        if sum(bag_sizes) == len(packed.sizes) and len(packed.ids) <= min(TOKENS_PER_PASS.values()):
            # The usual single bag needs no selecting and no passes, which would be a fifth of its cost.
            whole = {"input_ids": packed.ids.long(), "sentence_sizes": packed.sizes, "spans": packed.spans}
            matches = _match(self.model, whole)
        else:
            matches = torch.cat(list(match_sentences(self.model, packed, packed.sizes.nonzero()[:, 0])))
        output = self.model.attend(matches, torch.tensor(bag_sizes, device=matches.device))
        return {"scores": output.scores, "weights": output.weights.split(bag_sizes), "places": inputs["places"]}

    def postprocess(  # type: ignore[override]
        self, outputs: dict[str, Any], top_k: int | None = None
    ) -> list[list[dict[str, Any]]]:
        """Rank each bag's relations."""
        labels, multi_label, results = self.model.config.labels, self.model.config.multi_label, []
        for row, weights, places in zip(outputs["scores"].tolist(), outputs["weights"], outputs["places"], strict=True):
            scores = dict(zip(labels, row, strict=True))
            if multi_label and NA in labels and len(labels) > 1:
                # Its own sigmoid would attend to any sentence that states nothing, however well another states a fact.
                scores[NA] = 1 - max(score for label, score in scores.items() if label != NA)
            copies = Counter(places)
            shares = np.array([(place >= 0) / copies[place] for place in places])
            columns = (weights.double().numpy()[places].T * shares).tolist()
            ranking = [
                {"label": label, "score": score, "weights": column}
                for (label, score), column in zip(scores.items(), columns, strict=True)
            ]
            results.append(sorted(ranking, key=itemgetter("score"), reverse=True)[:top_k])
        return results


def _locate_all(bag: Any) -> list[Sentence | None]:
    is_bag = isinstance(bag, Mapping) and all(isinstance(bag.get(name), str) for name in ("head", "tail"))
    if not is_bag or not isinstance(bag.get("sentences"), list | tuple):
        raise ValueError('A bag is a dict: {"head": "Oslo", "tail": "Norway", "sentences": ["Oslo is in Norway."]}.')
    located = (locate(bag["head"], bag["tail"], sentence) for sentence in bag["sentences"])
    return [(text, *spans) if spans else None for text, spans in located]
