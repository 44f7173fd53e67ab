"""The graph encoder written the plain way, with a matrix of entities by patterns. The benchmark uses it too."""

import torch
from torch import nn
from torch.nn import functional


def dense_hop(hop, nodes, others, linked):
    scores = hop.query(nodes) @ hop.key(others).T * hop.query.out_features**-0.5
    message = (scores.masked_fill(~linked, -1e30).softmax(1) * linked) @ others  # A node without edges gets zeros.
    inner = hop.own(nodes) + hop.neighbours(message)
    return inner.tanh() if hop.output is None else nodes + hop.share * message + hop.output(functional.gelu(inner))


class DenseEncoder(nn.Module):
    """Shares the weights of `encoder`."""

    def __init__(self, encoder):
        super().__init__()
        self.encoder = encoder

    def forward(self, entities, patterns, edges, n_wanted=None):
        linked = torch.zeros(len(entities), len(patterns), dtype=torch.bool)
        linked[*edges] = True
        for to_patterns, to_entities in zip(self.encoder.to_patterns, self.encoder.to_entities, strict=True):
            patterns = dense_hop(to_patterns, patterns, entities, linked.T)
            entities = dense_hop(to_entities, entities, patterns, linked)
        return functional.normalize(entities[:n_wanted], dim=1), patterns
