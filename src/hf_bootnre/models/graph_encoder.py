"""BootstrapEncoder (Eq. 1 to 4 of Yan et al., 2020): graph attention on an edge list."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .configuration_bootstrapnet import BootstrapNetConfig
from .graph_links import Links
from .segments import segment_softmax

ROWS_PER_PASS = 8192


class Hop(nn.Module):
    """Updates one side of the graph from the other."""

    def __init__(self, config: BootstrapNetConfig):
        super().__init__()
        width = config.hidden_size
        inner = config.inner_size if config.residual else width
        self.query, self.key = nn.Linear(width, config.attention_size), nn.Linear(width, config.attention_size)
        self.own, self.neighbours = nn.Linear(width, inner), nn.Linear(width, inner, bias=False)
        self.output = nn.Linear(inner, width) if config.residual else None
        self.share = nn.Parameter(torch.ones(())) if config.residual else None

    @torch.no_grad()
    def start_as_average(self, share: float) -> None:
        """Set the weights so that a node gains `share` times the plain mean of its neighbours."""
        self.query.weight.zero_()
        if self.output is None or self.share is None:
            nn.init.eye_(self.own.weight).mul_(1 / (1 + share))
            nn.init.eye_(self.neighbours.weight).mul_(share / (1 + share))
        else:
            self.output.weight.zero_()
            self.share.fill_(share)

    def attend(self, nodes: Tensor, others: Tensor, links: Links) -> Tensor:
        """The weight of each edge among its target's (Eq. 4), `(n_edges,)`."""
        queries, keys = self.query(nodes).to(others.dtype), self.key(others).to(others.dtype)
        scores = links.dots(queries, keys) * queries.shape[1] ** -0.5
        return segment_softmax(scores, links.targets, len(nodes))

    def forward(self, nodes: Tensor, others: Tensor, links: Links) -> Tensor:
        """Return new `nodes`, `(n_nodes, width)`. No tensor of `(n_edges, width)` is made."""
        message = links.sums(self.attend(nodes, others, links), others)
        if torch.is_grad_enabled():
            return self._update(nodes, message)
        for some, messages in zip(nodes.split(ROWS_PER_PASS), message.split(ROWS_PER_PASS), strict=True):
            messages.copy_(self._update(some, messages))  # In place and in parts, so that a large graph fits.
        return message

    def _update(self, nodes: Tensor, message: Tensor) -> Tensor:
        inner = self.own(nodes) + self.neighbours(message)  # Eq. 1 and 2
        if self.output is None or self.share is None:
            return inner.tanh().to(nodes.dtype)  # Eq. 3
        return nodes + self.share * message + self.output(functional.gelu(inner))


class GraphEncoder(nn.Module):
    """Layers of two hops each: from entities to patterns, and back."""

    def __init__(self, config: BootstrapNetConfig):
        super().__init__()
        self.to_patterns = nn.ModuleList(Hop(config) for _ in range(config.num_layers))
        self.to_entities = nn.ModuleList(Hop(config) for _ in range(config.num_layers))

    def forward(
        self, entities: Tensor, patterns: Tensor, edges: Tensor, n_wanted: int | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return unit vectors for the entities, `(n_wanted, width)`, and vectors for the patterns.

        entities, patterns: `(n_entities, width)` and `(n_patterns, width)`.
        edges: `(2, n_edges)`, an entity's number above a pattern's, in any order.
        n_wanted: Only this many of the first entities are returned. The others just inform them.
        """
        up, down = Links(edges[1], edges[0], len(patterns)), Links(edges[0], edges[1], len(entities))
        for layer, (to_patterns, to_entities) in enumerate(zip(self.to_patterns, self.to_entities, strict=True), 1):
            patterns = to_patterns(patterns, entities, up)
            if layer == len(self.to_entities) and n_wanted is not None:
                entities, edges = entities[:n_wanted], edges[:, edges[0] < n_wanted]
                down = Links(edges[0], edges[1], n_wanted)
            entities = to_entities(entities, patterns, down)
        return functional.normalize(entities[:n_wanted], dim=1), patterns
