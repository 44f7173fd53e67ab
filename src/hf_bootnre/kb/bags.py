"""The bag model's view of passages. A bag is one pair of entities in one document."""

import polars as pl
import torch
from torch import Tensor

from hf_bootnre.models.modeling_bagre import BagREForRelationClassification
from hf_bootnre.models.segments import segment_index, segment_ranges, segment_starts
from hf_bootnre.models.transformer_encoder import TransformerEncoder, pool_spans

from .passages import NUMBERS
from .reading import States, tensor

PASSAGES_PER_PASS = 2048


class Bags:
    """
    passages: As `find_passages` gives them.
    pairs: A row for each bag: `head, tail, doc`, the names' categories, and `certainty`, the product of their scores.
    sizes, folds: `(n_bags,)`. A pair has the same fold in every document and in both directions.
    numbers: `(n_passages, n_numbers)`.
    """

    def __init__(self, model: BagREForRelationClassification, passages: pl.DataFrame, states: States):
        self.model, self.passages, self.states = model, passages, states
        self.pairs = passages.group_by("head", "tail", "doc", maintain_order=True).agg(
            pl.first("head_category", "tail_category"),
            certainty=(pl.col("head_certainty") * pl.col("tail_certainty")).max(),
            size=pl.len(),
        )
        self.sizes = tensor(self.pairs["size"].cast(pl.Int64))
        self.starts = segment_starts(self.sizes)
        folds = (self.pairs["head"].hash() ^ self.pairs["tail"].hash()) % model.config.num_folds
        self.folds = tensor(folds.cast(pl.Int64))
        self.numbers = tensor(passages.select(f"^{NUMBERS}.*$"))

        words = tensor(passages.select("head_first", "head_last", "tail_first", "tail_last"))
        self.spans = states.words[words, torch.tensor([0, 1, 0, 1])]
        earlier, later = tensor(passages.select("head_sentence", "tail_sentence")).sort(1).values.unbind(1)
        self.bounds = torch.stack([states.sentences[earlier, 0], states.sentences[later, 1]], 1)

    def rows(self, bags: Tensor) -> Tensor:
        """The passages of these bags."""
        return segment_ranges(self.starts[bags], self.sizes[bags])

    def text_inputs(self, rows: Tensor) -> dict[str, Tensor]:
        """The model's arguments for the text of these passages. A transformer has read it already."""
        bounds, spans = self.bounds[rows], self.spans[rows]
        if isinstance(self.model.encoder, TransformerEncoder):
            return {"pooled": pool_spans(self.states.tokens, bounds, spans, self.model.encoder.pieces).float()}
        starts, sizes = bounds[:, 0], bounds[:, 1] - bounds[:, 0]
        input_ids = self.states.ids[segment_ranges(starts, sizes)]
        return {"input_ids": input_ids, "sentence_sizes": sizes, "spans": spans - starts[:, None]}

    @torch.no_grad()
    def score(self, usual_numbers: Tensor, *, by_fold: bool) -> tuple[Tensor, Tensor]:
        """Each bag's scores, `(n_bags, n_relations)`, and each passage's attention, `(n_passages, n_relations)`.

        by_fold: Whether a pair is scored by the weights that did not train on it, or else by all.
        """
        model, device, matches = self.model, self.model.device, []
        for rows in torch.arange(len(self.passages)).split(PASSAGES_PER_PASS):
            inputs = {name: values.to(device) for name, values in self.text_inputs(rows).items()}
            pooled = inputs["pooled"] if "pooled" in inputs else model.encoder(**inputs)
            matches.append(model.score_sentences(pooled, (self.numbers[rows] - usual_numbers).to(device)))
        output = model.attend(torch.cat(matches), self.sizes.to(device), self.folds.to(device) if by_fold else None)
        return output["scores"].cpu(), output["weights"].cpu()

    def of_passages(self) -> Tensor:
        """The bag of each passage, `(n_passages,)`."""
        return segment_index(self.sizes)
