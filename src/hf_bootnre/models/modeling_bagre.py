"""Relation classification of bags of sentences, with the intra-bag and inter-bag attention of Ye and Ling (2019).

Equation numbers are the paper's. As `o_k = r_k · Σ_j α_kj s_j + d_k = Σ_j α_kj e_kj + d_k`, a bag's scores need only
its sentences' scores `e`. The bag vectors `b` are built for inter-bag attention alone.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import initialization
from transformers.utils import ModelOutput

from .configuration_bagre import BagREConfig
from .convolution_encoder import ConvolutionEncoder
from .pretrained import BootNREModel
from .segments import segment_index, segment_softmax, segment_starts, segment_sum
from .transformer_encoder import TransformerEncoder


@dataclass
class BagREOutput(ModelOutput):
    """
    loss: The mean over bags, if labels were given.
    logits: `(n_bags, n_relations)`. The bags of a group share theirs.
    scores: `(n_bags, n_relations)`, probabilities.
    weights: `(n_sentences, n_relations)`, each sentence's share of its bag (α).
    bag_weights: `(n_bags, n_relations)`, each bag's share of its group (β), if groups were given.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    scores: Tensor | None = None
    weights: Tensor | None = None
    bag_weights: Tensor | None = None


class FoldedLinear(nn.Module):
    """One linear layer for each fold."""

    def __init__(self, n_folds: int, n_inputs: int, n_outputs: int):
        super().__init__()
        self.weight = nn.Parameter(torch.empty(n_folds, n_outputs, n_inputs))
        self.bias = nn.Parameter(torch.empty(n_folds, n_outputs))

    def project(self, rows: Tensor) -> Tensor:
        """Map `(n_rows, n_folds or 1, n_inputs)` to `(n_rows, n_folds, n_outputs)`, without the bias."""
        if rows.shape[1] == 1:
            return functional.linear(rows[:, 0], self.weight.flatten(0, 1)).unflatten(1, self.bias.shape)
        return torch.einsum("nfi,foi->nfo", rows, self.weight)


class BagREForRelationClassification(BootNREModel):
    """Scores each relation for a pair of names, from all the sentences that hold both."""

    config: BagREConfig
    _supports_sdpa = True

    def __init__(self, config: BagREConfig):
        super().__init__(config)
        is_transformer = config.sentence_encoder == "transformer"
        self.encoder = TransformerEncoder(config) if is_transformer else ConvolutionEncoder(config)
        width = self.encoder.width + config.pair_features
        self.hidden = FoldedLinear(config.num_folds, width, config.hidden_size) if config.hidden_size else None
        self.relations = FoldedLinear(config.num_folds, config.hidden_size or width, len(config.labels))
        # Digests of the training pairs' ids, by which an evaluation knows the test pairs that are not new.
        self.trained_pairs = nn.Buffer(torch.zeros(config.num_trained_pairs, dtype=torch.long))
        self.post_init()
        self.encoder.freeze(config.trained_layers)

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, FoldedLinear | nn.Conv1d):
            bound = (module.weight[0, 0] if isinstance(module, FoldedLinear) else module.weight[0]).numel() ** -0.5
            initialization.uniform_(module.weight, -bound, bound)
            initialization.zeros_(module.get_parameter("bias"))
        elif isinstance(module, nn.Embedding):
            initialization.normal_(module.weight, std=1.0)

    def forward(
        self,
        *,
        bag_sizes: Tensor,
        input_ids: Tensor | None = None,
        sentence_sizes: Tensor | None = None,
        spans: Tensor | None = None,
        pooled: Tensor | None = None,
        pair_features: Tensor | None = None,
        folds: Tensor | None = None,
        group_sizes: Tensor | None = None,
        labels: Tensor | None = None,
        label_weights: Tensor | None = None,
    ) -> BagREOutput:
        """Score bags. Tokens are packed sentence after sentence, and sentences bag after bag, without padding.

        bag_sizes: `(n_bags,)`, each at least 1, summing to `n_sentences`.
        input_ids: `(n_tokens,)`.
        sentence_sizes: `(n_sentences,)`, each at least 1, summing to `n_tokens`.
        spans: `(n_sentences, 4)`, the head's start and end and the tail's, in tokens of their own sentence.
        pooled: `(n_sentences, encoder.width)`, the encoder's output, in place of the three above.
        pair_features: `(n_sentences, config.pair_features)`; zeros if absent.
        folds: `(n_bags,)`. A bag teaches every copy of the weights but its own fold's, and is scored by that one.
            With -1, or without `folds`, it teaches all and is scored by their mean.
        group_sizes: `(n_groups,)`, summing to `n_bags`: runs of bags with one label, for inter-bag attention.
        labels: `(n_bags,)` relation ids; with `config.multi_label` also `(n_bags, n_relations)`, from 0 to 1.
        label_weights: The weight of each label in the loss: `(n_bags,)`, or with `config.multi_label` like the logits.
        """
        if pooled is None:
            pooled = self.encoder(input_ids, sentence_sizes, spans)
        bag, n_bags = segment_index(bag_sizes), len(bag_sizes)
        vectors = self._sentence_vectors(pooled, pair_features)
        matches = values = self._match(vectors)  # Eq. 3
        if self.training and self.config.dropout:
            # One mask for a bag's sentences is dropout on its vectors b, which need not be built.
            values = self._match(vectors * _dropout_mask(vectors, n_bags, self.config.dropout).index_select(0, bag))
        weights = segment_softmax(matches, bag, n_bags)  # Eq. 2
        by_label = self.config.attention == "label" and self.training and labels is not None
        if by_label and labels is not None:
            weights = weights.gather(2, labels[bag, None, None]).expand_as(weights)
        logits = segment_sum(weights * values, bag, n_bags)

        bag_weights = None
        if group_sizes is not None:
            queries = weights[:, 0, :1] if by_label else weights[:, 0]
            bags = _weighted_sums(vectors[:, 0].to(queries.dtype), queries, bag_sizes)  # Eq. 1
            grouped, bag_weights = _attend_across_bags(bags, logits[:, 0], group_sizes)
            logits = grouped[:, None]
        logits = logits + self.relations.bias  # Eq. 8

        output = self._output(logits, weights, matches, bag_sizes, folds)
        loss = None if labels is None else self._loss(logits, labels, label_weights, folds)
        return BagREOutput(loss=loss, **output, bag_weights=bag_weights)

    def score_sentences(self, pooled: Tensor, pair_features: Tensor | None = None) -> Tensor:
        """Match the encoder's rows with each relation (Eq. 3), giving `(n_sentences, n_folds, n_relations)`.

        Sentences are independent up to here, so a huge bag can be scored in parts and then given to `attend`.
        """
        return self._match(self._sentence_vectors(pooled, pair_features))

    def attend(self, matches: Tensor, bag_sizes: Tensor, folds: Tensor | None = None) -> BagREOutput:
        """Score bags from the output of `score_sentences`, as `forward` does outside training."""
        if (n_bags := bag_sizes.shape[0]) == 1:  # A third of the operations, for callers that send one bag at a time.
            weights = matches.softmax(0)
            logits = (weights * matches).sum(0, keepdim=True)
        else:
            weights = segment_softmax(matches, bag := segment_index(bag_sizes), n_bags)
            logits = segment_sum(weights * matches, bag, n_bags)
        return self._output(logits + self.relations.bias, weights, matches, bag_sizes, folds)

    def _sentence_vectors(self, pooled: Tensor, pair_features: Tensor | None) -> Tensor:
        """The vectors s: `(n_sentences, n_folds, width)`, or `(n_sentences, 1, width)` if the folds share them."""
        rows = pooled.to(self.relations.weight.dtype)
        if self.hidden is not None and self.training and self.config.input_dropout:
            rows = rows * _dropout_mask(rows, len(rows), self.config.input_dropout)
        if self.config.pair_features:
            absent = rows.new_zeros(len(rows), self.config.pair_features)
            rows = torch.cat([rows, absent if pair_features is None else pair_features.to(rows.dtype)], 1)
        if self.hidden is None:
            return rows[:, None]
        return functional.gelu(self.hidden.project(rows[:, None]) + self.hidden.bias)

    def _match(self, vectors: Tensor) -> Tensor:
        return self.relations.project(vectors).to(self.relations.weight.dtype)  # Mixed precision ends here.

    def _output(
        self, logits: Tensor, weights: Tensor, matches: Tensor, bag_sizes: Tensor, folds: Tensor | None
    ) -> BagREOutput:
        if logits.shape[1] == 1:
            logits, weights = logits.squeeze(1), weights.squeeze(1)
        elif folds is None:
            logits, weights = logits.mean(1), weights.mean(1)
        else:
            shares = (self._own_folds(folds) | (folds < 0)[:, None]).to(logits.dtype)
            shares = (shares / shares.sum(1, keepdim=True))[..., None]
            logits, weights = (logits * shares).sum(1), (weights * shares.repeat_interleave(bag_sizes, 0)).sum(1)
        if self.config.multi_label:
            scores = logits.sigmoid()
        elif self.config.attention == "label" and not self.training:
            # Lin et al. (2016): classify each relation's bag vector, and read that relation's probability.
            by_query = _weighted_sums(matches[:, 0], weights, bag_sizes) + self.relations.bias
            scores = by_query.softmax(2).diagonal(dim1=1, dim2=2)
        else:
            scores = logits.softmax(1)  # Eq. 9
        return BagREOutput(logits=logits, scores=scores, weights=weights)

    def _own_folds(self, folds: Tensor) -> Tensor:
        return folds[:, None] == torch.arange(self.config.num_folds, device=folds.device)

    def _loss(self, logits: Tensor, labels: Tensor, label_weights: Tensor | None, folds: Tensor | None) -> Tensor:
        n_bags, n_folds, n_relations = logits.shape
        if self.config.multi_label:
            targets = functional.one_hot(labels, n_relations) if labels.dim() == 1 else labels
            targets = targets.to(logits.dtype)[:, None].expand_as(logits)
            losses = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        else:
            losses = -logits.log_softmax(2).gather(2, labels[:, None, None].expand(-1, n_folds, 1))  # Eq. 10
        if label_weights is not None:
            losses = losses * label_weights.view(n_bags, 1, -1)
        if n_folds > 1 and folds is not None:
            losses = losses * ~self._own_folds(folds)[..., None]
        return losses.sum(2).mean()


def _dropout_mask(like: Tensor, n_rows: int, rate: float) -> Tensor:
    return like.new_empty(n_rows, *like.shape[1:]).uniform_().ge_(rate).div_(1 - rate)


def _weighted_sums(rows: Tensor, weights: Tensor, bag_sizes: Tensor) -> Tensor:
    """Sum each bag's `rows`, `(n_sentences, width)`, by each column of `weights`: `(n_bags, n_columns, width)`."""
    n_sentences, n_columns = weights.shape
    columns, sentences = (torch.arange(n, device=rows.device) for n in (n_columns, n_sentences))
    offsets = (columns[:, None] * n_sentences + segment_starts(bag_sizes)).flatten()
    sums = functional.embedding_bag(
        sentences.repeat(n_columns), rows, offsets, mode="sum", per_sample_weights=weights.T.flatten()
    )
    return sums.view(n_columns, len(bag_sizes), -1).transpose(0, 1)


def _attend_across_bags(bags: Tensor, logits: Tensor, group_sizes: Tensor) -> tuple[Tensor, Tensor]:
    """Give each bag its group's logits (before the bias) and its weight β, both `(n_bags, n_relations)`.

    bags: `(n_bags, n_relations or 1, width)`, the vectors b.
    logits: `(n_bags, n_relations)`, the products `r_k · b_k`. A bag that is alone in its group keeps them.
    """
    group, n_groups = segment_index(group_sizes), len(group_sizes)
    lengths = bags.norm(dim=2).clamp(min=1e-12)
    units = bags / lengths[..., None]
    others = segment_sum(units, group, n_groups).index_select(0, group) - units
    bag_weights = segment_softmax((units * others).sum(2), group, n_groups)  # Eq. 5 to 7
    logits = (logits / lengths).where((group_sizes > 1)[group, None], logits)
    return segment_sum(bag_weights * logits, group, n_groups)[group], bag_weights.expand_as(logits)  # Eq. 4
