"""Bags tokenised for one model: to score them, and to train on them."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from hf_bootnre.messages import InputError
from hf_bootnre.models.bag_inputs import OFFSETS, PackedSentences, SentencePacker
from hf_bootnre.models.modeling_bagre import BagREForRelationClassification
from hf_bootnre.models.pipeline_bagre import match_sentences
from hf_bootnre.models.segments import segment_index, segment_ranges, segment_starts

from .bags import Bags, report_skipped
from .recipes import Recipe

type ModelSource = BagREForRelationClassification | str | os.PathLike[str]

SENTENCES_PER_PASS = 16_384


def load_model(source: ModelSource) -> BagREForRelationClassification:
    """The model in a folder or on the Hub, on the GPU if there is one, or else the model that was given."""
    if isinstance(source, BagREForRelationClassification):
        return source
    if (inner := Path(source, "models", "relations")).is_dir():
        raise InputError(f"{source} is a knowledge base. Give it to `extract`, or name its relation model, {inner}.")
    try:
        model = BagREForRelationClassification.from_pretrained(source)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load a relation model from {source}: {error}") from error
    return model.to(torch.accelerator.current_accelerator(check_available=True) or "cpu")


@dataclass(frozen=True)
class PackedBags:
    """Some bags, none of them empty.

    pairs: `(n_bags,)`, each bag's row in `Bags.pairs`.
    members: `(n_sentences,)`, the bags' sentences, bag after bag, as indices into `sentences` and `Bags.sentences`.
    sizes: `(n_bags,)`.
    """

    sentences: PackedSentences
    pairs: Tensor
    members: Tensor
    sizes: Tensor

    @classmethod
    def pack(cls, bags: Bags, model: BagREForRelationClassification) -> Self:
        """Tokenise all bags. Sentences that the model cannot read are reported, and counted in `bags.skipped`."""
        if model.tokenizer is None:
            raise InputError("The model has no tokenizer. Load it with from_pretrained, or set model.tokenizer.")
        sentences = SentencePacker(model.tokenizer, model.config)(bags.sentences.select("text", *OFFSETS).iter_rows())
        reason = f"no window of {model.config.max_length} tokens holds both names"
        report_skipped(bags.skipped, bags.name, reason, bags.sentences["row"].filter((sentences.sizes == 0).numpy()))
        members = sentences.sizes.nonzero()[:, 0]
        if not len(members):
            raise InputError(f"In every row of {bags.name}, {reason}. Give shorter passages.")
        bag_of_sentence = torch.tensor(bags.sentences["bag"].to_numpy(), dtype=torch.long)
        pairs, sizes = bag_of_sentence[members].unique_consecutive(return_counts=True)
        return cls(sentences, pairs, members, sizes)

    def select(self, bags: Tensor) -> PackedBags:
        """The bags with these indices."""
        members = self.members[segment_ranges(segment_starts(self.sizes)[bags], self.sizes[bags])]
        return PackedBags(self.sentences, self.pairs[bags], members, self.sizes[bags])

    def sample(self, max_sentences: int, generator: torch.Generator | None = None) -> PackedBags:
        """The same bags, with `max_sentences` drawn at random from each larger one."""
        if not (self.sizes > max_sentences).any():
            return self
        order = (segment_index(self.sizes) + torch.rand(len(self.members), generator=generator).double()).argsort()
        sizes = self.sizes.clamp(max=max_sentences)
        members = self.members[order[segment_ranges(segment_starts(self.sizes), sizes)]]
        return PackedBags(self.sentences, self.pairs, members, sizes)

    def inputs(self) -> dict[str, Tensor]:
        """The model's arguments for all these bags at once."""
        return self.sentences.select(self.members) | {"bag_sizes": self.sizes}

    def match(self, model: BagREForRelationClassification) -> Tensor:
        """`model.score_sentences` of the members, at their places among all sentences. Memory is otherwise bounded."""
        was_training = model.training
        matches = model.relations.bias.new_zeros(len(self.sentences.sizes), *model.relations.bias.shape)
        done = 0
        for some in match_sentences(model.eval(), self.sentences, self.members):
            matches[self.members[done : (done := done + len(some))]] = some
        model.train(was_training)
        return matches

    @torch.no_grad()
    def score(self, model: BagREForRelationClassification, matches: Tensor | None = None) -> Tensor:
        """Each bag's probabilities, `(n_bags, n_labels)`. `matches` may come from `match` on bags that hold these."""
        matches = self.match(model) if matches is None else matches
        outputs = (model.attend(matches[members], sizes.to(model.device)) for members, sizes in self._passes())
        return torch.cat([output["scores"] for output in outputs]).cpu()

    def _passes(self) -> Iterator[tuple[Tensor, Tensor]]:
        passes = segment_starts(self.sizes) // SENTENCES_PER_PASS
        sizes = self.sizes.split(passes.unique_consecutive(return_counts=True)[1].tolist())
        return zip(self.members.split([int(some.sum()) for some in sizes]), sizes, strict=True)


class TrainingBags:
    """Bags and their labels, as `fit` takes them. Each epoch has its own sample of sentences and hides other words.

    Both are drawn once an epoch, so a bag reads the same whichever process gets it.
    """

    def __init__(self, bags: PackedBags, labels: Tensor, recipe: Recipe, hidden_word: int):
        self.bags, self.labels, self.recipe, self.hidden_word = bags, labels, recipe, hidden_word
        self.set_epoch(0)

    def set_epoch(self, epoch: int) -> None:
        """Draw the sentences and the hidden words."""
        self.sample, self.sentences = self.bags.sample(self.recipe.max_sentences), self.bags.sentences
        self.starts = segment_starts(self.sample.sizes)
        if self.recipe.word_dropout:
            ids, members = self.sentences.ids, self.sample.members
            hidden = torch.rand(len(ids)) < self.recipe.word_dropout
            # The edges of sentences and of names stay: that is where the special tokens and the markers are.
            spans, ends = self.sentences.spans[members], self.sentences.sizes[members, None]
            edges = torch.cat([0 * ends, spans[:, ::2].minimum(ends - 1), (spans[:, 1::2] - 1).relu(), ends - 1], 1)
            hidden[self.sentences.starts[members, None] + edges] = False
            self.sentences = replace(self.sentences, ids=ids.masked_fill(hidden, self.hidden_word))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, bags: Tensor) -> dict[str, Tensor]:
        sizes = self.sample.sizes[bags]
        members = self.sample.members[segment_ranges(self.starts[bags], sizes)]
        return self.sentences.select(members) | {"bag_sizes": sizes, "labels": self.labels[bags]}
