"""BootstrapTeacher: the shared encoder under a classifier, with the batches and losses that train it."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from hf_bootnre.models.graph_encoder import GraphEncoder
from hf_bootnre.models.graph_links import Links
from hf_bootnre.models.segments import segment_index, segment_ranges

GRAPH_LOSS_SCALE = 4.0  # Turns cosines into the logits of Eq. 8.


@dataclass(frozen=True)
class Nodes:
    """A graph as the encoder takes it: `(n_entities, width)`, `(n_patterns, width)` and `(2, n_edges)`."""

    entities: Tensor
    patterns: Tensor
    edges: Tensor


class Teacher(nn.Module):
    """Classifies each entity on its own. With a `scale`, it does so by cosines, so that the decoder can match it."""

    def __init__(self, encoder: GraphEncoder, classes: Tensor, scale: float):
        super().__init__()
        self.encoder, self.scale = encoder, scale
        self.classes = nn.Parameter(functional.normalize(classes, dim=1))

    def classify(self, vectors: Tensor) -> Tensor:
        """The logits of unit `vectors`, `(n_entities, n_classes)`."""
        if self.scale:
            return self.scale * vectors @ functional.normalize(self.classes, dim=1).T
        return vectors.shape[1] ** 0.5 * vectors @ self.classes.T

    def forward(self, nodes: Nodes, rows: Tensor, labels: Tensor, weights: Tensor, graph_weight: float) -> Tensor:
        """Eq. 9, as a loss. `rows`, `labels` and `weights` are `(n_examples,)`; a row is a place among the entities."""
        wanted = None if graph_weight else int(rows.max()) + 1
        entities, patterns = self.encoder(nodes.entities, nodes.patterns, nodes.edges, wanted)
        chosen = entities.index_select(0, rows)  # With plain indexing, threads add up the gradients in any order.
        losses = functional.cross_entropy(self.classify(chosen).float(), labels, reduction="none")
        loss = (1 - graph_weight) * (losses * weights).sum()  # Eq. 7
        if graph_weight and nodes.edges.numel():
            loss = loss + graph_weight * _graph_loss(entities, functional.normalize(patterns, dim=1), nodes.edges)
        return loss


def _graph_loss(entities: Tensor, patterns: Tensor, edges: Tensor) -> Tensor:
    """Eq. 8 on as many edges as there are entities. In a sparse graph a random node is almost surely far away."""

    def any_of(n: int) -> Tensor:
        return torch.randint(n, (len(entities),), device=edges.device)

    entity, pattern = edges[:, any_of(edges.shape[1])]
    anchors = GRAPH_LOSS_SCALE * entities.index_select(0, entity)
    near = patterns.index_select(0, pattern)
    far = [nodes.index_select(0, any_of(len(nodes))) for nodes in (patterns, entities)]
    agreements = [(anchors * near).sum(1), *(-(anchors * others).sum(1) for others in far)]
    return -functional.logsigmoid(torch.stack(agreements)).mean()


class Neighbourhoods:
    """Samples the part of a graph around some entities, so that the cost of a step does not grow with the graph."""

    def __init__(self, nodes: Nodes, n_layers: int, fanout: int):
        self.nodes, self.n_layers, self.fanout = nodes, n_layers, fanout
        entities, patterns = nodes.edges
        self.links = Links(entities, patterns, len(nodes.entities)), Links(patterns, entities, len(nodes.patterns))
        self.degrees = [links.targets.bincount(minlength=len(links.starts)) for links in self.links]

    def around(self, centres: Tensor) -> tuple[Nodes, Tensor]:
        """The subgraph, with the distinct `centres` as its first entities, and the place of each centre in it."""
        centres, rows = centres.unique(return_inverse=True)
        found, frontier = [centres.new_empty(2, 0)], centres
        for hop in range(2 * self.n_layers):
            pairs = self._neighbours(hop % 2, frontier)
            found.append(pairs.flip(0) if hop % 2 else pairs)
            frontier = pairs[1].unique()[: self.fanout**2 * len(centres)]
        entities, patterns = torch.cat(found, 1)
        keys = (entities * len(self.nodes.patterns) + patterns).unique()
        entities, patterns = keys // len(self.nodes.patterns), keys % len(self.nodes.patterns)
        patterns, columns = patterns.unique(return_inverse=True)
        # Shifted below zero, the centres sort first.
        total = len(self.nodes.entities)
        shifted = torch.cat([centres - total, entities - total * torch.isin(entities, centres)])
        entities, places = shifted.unique(return_inverse=True)
        edges = torch.stack([places[len(centres) :], columns])
        return Nodes(self.nodes.entities[entities], self.nodes.patterns[patterns], edges), rows

    def _neighbours(self, side: int, nodes: Tensor) -> Tensor:
        """`(2, n_edges)`: each node above up to `fanout` of its neighbours, evenly spaced from a random start."""
        links, degrees = self.links[side], self.degrees[side][nodes]
        sizes = degrees.clamp(max=self.fanout)
        node, step = segment_index(sizes), segment_ranges(torch.zeros_like(sizes), sizes)
        start = (torch.rand(len(nodes), device=nodes.device) * degrees).long()
        places = (start[node] + step * (degrees // sizes.clamp(min=1))[node]) % degrees[node]
        return torch.stack([nodes[node], links.sources[links.starts[nodes][node] + places]])
