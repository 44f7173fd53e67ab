"""Entity set expansion with BootstrapNet (Yan et al., 2020). Equation numbers are the paper's."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedTokenizerBase, initialization
from transformers.utils import ModelOutput

from .configuration_bootstrapnet import BootstrapNetConfig
from .entity_graph import GAP, EntityGraph
from .graph_encoder import GraphEncoder
from .node_features import NodeFeatures
from .pretrained import BootNREModel
from .segments import segment_mean

ITERATIONS = 20
PER_ITERATION = 10
TEXTS_PER_READ = 2048
LONGEST_ACRONYM = 4

type Watcher = Callable[[range, str], Iterable[int]]


@dataclass
class BootstrapNetOutput(ModelOutput):
    """What was picked, iteration after iteration, and in each category after category, best first.

    loss: Eq. 10 as a mean, if targets were given.
    entities, categories, iterations, scores: `(n_picks,)`. Iterations count from 1, and scores run from 0 to 1.
    states: `(n_categories, width)` after the last iteration, with one more row if there is a background.
    """

    loss: Tensor | None = None
    entities: Tensor | None = None
    categories: Tensor | None = None
    iterations: Tensor | None = None
    scores: Tensor | None = None
    states: Tensor | None = None

    def to_dict(self) -> dict[str, Any]:
        """The fields that are present, as numpy arrays."""
        return {name: value.detach().cpu().numpy() for name, value in self.items()}


def plan_quotas(n_entities: int, iterations: int | None = None, per_iteration: int | None = None) -> list[int]:
    """The most picks of a category in each iteration.

    Given either number, quotas are even. Given neither, they grow until they could cover the graph,
    so that it is the lack of plausible candidates that ends the expansion.
    """
    if iterations is not None or per_iteration is not None:
        return [per_iteration or PER_ITERATION] * (iterations or ITERATIONS)
    growth = max(1, n_entities / PER_ITERATION) ** (1 / (ITERATIONS - 1))
    return [round(PER_ITERATION * growth**step) for step in range(ITERATIONS)]


def _calmed(text: str, recase: Callable[[str], str] = str.lower) -> str:
    """Recase `text` if it is all in capitals and too long for an acronym."""
    return recase(text) if text.isupper() and sum(map(str.isalpha, text)) > LONGEST_ACRONYM else text


class BootstrapNetForSetExpansion(BootNREModel):
    """Grows categories from their seeds. The weights fit any graph and any number of categories."""

    config: BootstrapNetConfig
    tokenizer: PreTrainedTokenizerBase
    _supports_sdpa = True

    def __init__(self, config: BootstrapNetConfig):
        super().__init__(config)
        self.features = NodeFeatures(config)
        self.encoder = GraphEncoder(config)
        self.decoder = nn.GRUCell(config.hidden_size, config.hidden_size) if config.recurrent else None
        self.post_init()
        # Not in `_init_weights`, which transformers skips for a module whose weights all belong to its children.
        for hops, share in [(self.encoder.to_patterns, 1), (self.encoder.to_entities, config.neighbour_share)]:
            for hop in hops:
                hop.start_as_average(share)  # type: ignore[operator]

    def _init_weights(self, module: nn.Module) -> None:
        """Start from plain behaviour that training refines: the GRU averages its inputs."""
        if isinstance(module, nn.Linear | nn.Embedding):
            initialization.normal_(module.weight, std=module.weight.shape[1] ** -0.5)
            if isinstance(module, nn.Linear) and module.bias is not None:
                initialization.zeros_(module.bias)
        elif isinstance(module, nn.GRUCell):
            width = module.hidden_size
            candidate, keep = torch.zeros(3, width, width), torch.zeros(3, width)
            candidate[2], keep[1] = torch.eye(width), 4.0
            initialization.copy_(module.weight_ih, candidate.flatten(0, 1))
            initialization.copy_(module.bias_ih, keep.flatten())
            initialization.zeros_(module.weight_hh)
            initialization.zeros_(module.bias_hh)

    @torch.no_grad()
    def read_entities(self, names: Sequence[str], contexts: Sequence[tuple[str, str]]) -> Tensor:
        """The raw features of names, `(n_names, raw width)`, each between the two texts of its context."""
        blocks = [self.features.read_alone(self.tokenizer, names)] if self.config.reads_name else []
        if self.config.context_pieces:
            blocks.append(self.features.read_in_context(self.context_tokenizer or self.tokenizer, names, contexts))
        return torch.cat(blocks, 1)

    def read_graph(
        self, graph: EntityGraph, part: slice = slice(None), watch: Watcher = lambda steps, _: steps
    ) -> Tensor:
        """The raw features of a `part` of a graph's entities. `watch` may show progress."""
        contexts = graph.contexts() if self.config.context_pieces else [("", "")] * len(graph.names)
        names, contexts = graph.names[part], contexts[part]
        raw = torch.empty(len(names), sum(self.features.widths), device=self.device)
        for start in watch(range(0, len(names), TEXTS_PER_READ), "Reading names"):
            rows = slice(start, start + TEXTS_PER_READ)
            raw[rows] = self._read_in_both_cases(names[rows], contexts[rows])
        return raw

    def _read_in_both_cases(self, names: Sequence[str], contexts: Sequence[tuple[str, str]]) -> Tensor:
        """To a cased encoder all names in a headline look alike, so they are averaged with a reading in plain case."""
        raw = self.read_entities(names, contexts)
        plain_names = [_calmed(name, str.title) for name in names]
        plain_contexts = [(_calmed(left), _calmed(right)) for left, right in contexts]
        if rows := [i for i in range(len(names)) if (names[i], contexts[i]) != (plain_names[i], plain_contexts[i])]:
            plain = self.read_entities([plain_names[i] for i in rows], [plain_contexts[i] for i in rows])
            raw[rows] = (raw[rows] + plain) / 2
        return raw

    @torch.no_grad()
    def embed_patterns(self, patterns: Sequence[str]) -> Tensor:
        """The first vectors of patterns, `(n_patterns, width)`.

        Where entities are read in context or hops are residual, they are zeros, which the first hop fills.
        """
        if self.config.context_pieces or self.config.residual or not patterns:
            return torch.zeros((), device=self.device).expand(len(patterns), self.config.hidden_size)
        texts = [pattern.replace(GAP, " ") for pattern in patterns]
        parts = (texts[start : start + TEXTS_PER_READ] for start in range(0, len(texts), TEXTS_PER_READ))
        return torch.cat([self.features(self.features.read_alone(self.tokenizer, part)) for part in parts])

    def forward(
        self,
        *,
        entities: Tensor,
        patterns: Tensor,
        edges: Tensor,
        seeds: Tensor,
        quotas: Sequence[int] | None = None,
        barred: Tensor | None = None,
        targets: Tensor | None = None,
    ) -> BootstrapNetOutput:
        """Encode a graph, as `GraphEncoder.forward` describes it, and `decode` it."""
        vectors, _ = self.encoder(entities, patterns, edges)
        return self.decode(vectors, seeds, plan_quotas(len(vectors)) if quotas is None else quotas, barred, targets)

    def decode(
        self,
        vectors: Tensor,
        seeds: Tensor,
        quotas: Sequence[int],
        barred: Tensor | None = None,
        targets: Tensor | None = None,
        probes: Tensor | None = None,
        centre: Tensor | None = None,
    ) -> BootstrapNetOutput:
        """Expand the seeds, one iteration for each quota.

        vectors: `(n_entities, width)`, of unit length.
        seeds: `(n_entities,)`, a category from 0 up, each at least once, or -1.
        barred: `(n_entities, n_categories)`, true where an entity must not be picked for a category.
        targets: `(n_entities, n_states)`, the teacher's probabilities.
        probes: `(n_probes,)`, entities that count in every iteration's loss beside its picks; else the seeds do.
        centre: `(1, width)`, the mean of all the graph's vectors, if `vectors` are only some. It seeds the background.
        """
        n_categories = int(seeds.max()) + 1
        free, given = seeds < 0, (seeds >= 0).nonzero()[:, 0]
        background = (vectors.mean(0, keepdim=True) if centre is None else centre)[: self.config.background]
        inputs = torch.cat([segment_mean(vectors[given], seeds[given], n_categories), background])
        states, picks, losses = torch.zeros_like(inputs), [], []
        for iteration, quota in enumerate(quotas, 1):
            if self.decoder is not None:
                states = self.decoder(inputs, states)  # Eq. 5
            elif iteration == 1:
                states = inputs
            picked, categories, scores = self._pick(vectors, states, free, barred, quota)
            picks.append((picked, categories, torch.full_like(picked, iteration), scores))
            if targets is not None:
                # Without the seeds, nothing would pull a category back once all its picks are wrong.
                judged = torch.cat([picked, given] if probes is None else [picked, probes])
                losses.append(-(targets[judged] * self.classify(vectors[judged], states)).sum(1))
            if not len(picked):
                break
            free[picked] = False
            inputs = torch.cat([segment_mean(vectors[picked], categories, n_categories), background])
        loss = None if targets is None else torch.cat(losses).sum() / max(1, sum(map(len, losses)))
        entities, categories, iterations, scores = map(torch.cat, zip(*picks, strict=True))
        return BootstrapNetOutput(loss, entities, categories, iterations, scores, states)

    def classify(self, vectors: Tensor, states: Tensor) -> Tensor:
        """The log-probability of each state's category (Eq. 6), `(n_entities, n_states)`."""
        cosines = (functional.normalize(states, dim=1) @ vectors.T).to(vectors.dtype)  # Long rows reduce faster.
        logits = self.config.scale * cosines if self.config.scale else (0.5 + 0.5 * cosines).clamp(min=1e-6).log()
        return logits.log_softmax(0).T

    @torch.no_grad()
    def _pick(
        self, vectors: Tensor, states: Tensor, free: Tensor, barred: Tensor | None, quota: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Give each free entity its likeliest category, and return the best as entities, categories and scores."""
        n_categories = len(states) - self.config.background
        if self.config.scale and len(states) > 1:
            scores = self.classify(vectors, states).T[:n_categories].exp()
        else:  # Eq. 6's shares would favour what is far from the other categories over what is near to this one.
            scores = 0.5 + 0.5 * functional.normalize(states[:n_categories], dim=1) @ vectors.T
        if barred is not None:
            scores = scores.masked_fill(barred.T, -1)
        best, categories = scores.max(0)
        own = free & (categories == torch.arange(n_categories, device=free.device)[:, None])
        best, entities = best.where(own, -1).topk(min(quota, len(vectors)), dim=1)
        plausible = best >= self.config.min_score
        if self.config.min_cosine is not None:
            cosines = vectors[entities] @ functional.normalize(states[:n_categories], dim=1)[:, :, None]
            plausible &= cosines[:, :, 0] >= self.config.min_cosine
        return entities[plausible], plausible.nonzero()[:, 0], best[plausible]
