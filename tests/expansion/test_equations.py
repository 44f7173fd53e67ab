"""The network against plain references."""

import pytest
import torch
from expansion.dense_reference import DenseEncoder
from torch.nn import functional
from torch.testing import assert_close

from hf_bootnre.expansion.teacher import Neighbourhoods, Nodes
from hf_bootnre.models import BootstrapNetConfig, BootstrapNetForSetExpansion, graph_encoder, graph_links
from hf_bootnre.models.entity_graph import EntityGraph


def network(trained=True, **settings):
    torch.manual_seed(0)
    config = BootstrapNetConfig(hidden_size=6, attention_size=4, inner_size=5, **settings)
    model = BootstrapNetForSetExpansion(config).double()
    for weight in model.parameters() if trained else ():
        torch.nn.init.normal_(weight, std=0.6)
    return model


def random_nodes():
    """Edges come in no order. The last entity and the last pattern have none."""
    torch.manual_seed(1)
    edges = (torch.rand(11, 8) < 0.3).nonzero().T
    entities, patterns = (torch.randn(n, 6, dtype=torch.float64, requires_grad=True) for n in (12, 9))
    return Nodes(entities, patterns, edges[:, torch.randperm(edges.shape[1])])


@pytest.mark.parametrize("n_wanted", [None, 4])
@pytest.mark.parametrize("residual", [False, True])
@pytest.mark.parametrize("num_layers", [1, 3])
def test_the_edge_list_matches_a_dense_matrix_in_values_and_gradients(num_layers, residual, n_wanted, monkeypatch):
    monkeypatch.setitem(graph_links.EDGES_PER_PASS, "cpu", 7)
    monkeypatch.setattr(graph_encoder, "ROWS_PER_PASS", 5)
    encoder, nodes = network(num_layers=num_layers, residual=residual).encoder, random_nodes()

    def values_and_gradients(module):
        entities, patterns = module(**vars(nodes), n_wanted=n_wanted)
        loss = (3 * entities).sin().sum() + patterns.cos().sum()
        return entities, patterns, torch.autograd.grad(loss, [nodes.entities, nodes.patterns, *encoder.parameters()])

    assert_close(values_and_gradients(encoder), values_and_gradients(DenseEncoder(encoder)))
    with torch.no_grad():
        assert_close(encoder(**vars(nodes), n_wanted=n_wanted), DenseEncoder(encoder)(**vars(nodes), n_wanted=n_wanted))


@pytest.mark.parametrize("residual", [False, True])
def test_mixed_precision_gives_nearly_the_same_gradients(residual):
    encoder, nodes = network(num_layers=1, residual=residual).encoder.float(), random_nodes()

    def gradient(mixed):
        with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
            entities, _ = encoder(nodes.entities.float(), nodes.patterns.float(), nodes.edges)
        return torch.autograd.grad(entities.sin().sum(), nodes.entities)[0]

    assert 0 < (gradient(True) - gradient(False)).norm() < 0.1 * gradient(False).norm()


def test_an_untrained_layer_of_the_paper_averages_neighbours():
    encoder, nodes = network(trained=False, num_layers=1, neighbour_share=3).encoder, random_nodes()
    linked = torch.zeros(12, 9, dtype=torch.float64).index_put_(tuple(nodes.edges), torch.tensor(1.0).double())
    patterns = ((nodes.patterns + functional.normalize(linked.T, 1) @ nodes.entities) / 2).tanh()
    entities = ((nodes.entities + 3 * functional.normalize(linked, 1) @ patterns) / 4).tanh()
    assert_close(encoder(**vars(nodes)), (functional.normalize(entities), patterns))


def test_a_neighbourhood_with_every_neighbour_gives_the_whole_graphs_vectors():
    encoder, nodes, centres = network(num_layers=2).encoder, random_nodes(), torch.tensor([7, 11, 2, 7])
    whole = encoder(**vars(nodes))[0][centres]
    part, rows = Neighbourhoods(nodes, 2, fanout=20).around(centres)
    assert_close(encoder(**vars(part))[0][rows], whole)
    assert Neighbourhoods(nodes, 2, fanout=1).around(centres)[0].edges.shape[1] < part.edges.shape[1]


@pytest.mark.parametrize("recurrent", [True, False])
def test_the_decoder_matches_a_loop_over_entities(recurrent):
    model, vectors = network(recurrent=recurrent), functional.normalize(torch.randn(14, 6, dtype=torch.float64))
    seeds, targets = torch.tensor([0, 0, 1] + [-1] * 11), torch.rand(14, 2, dtype=torch.float64).softmax(1)
    state, last, free, picks, losses = torch.zeros(2, 6).double(), [[0, 1], [2]], set(range(3, 14)), [], []
    for iteration in (1, 2, 3):
        inputs = torch.stack([vectors[group].sum(0) / max(1, len(group)) for group in last])
        if recurrent or iteration == 1:
            state = model.decoder(inputs, state) if recurrent else inputs
        g = 0.5 + 0.5 * functional.cosine_similarity(vectors[:, None], state, dim=2)
        last = [sorted((e for e in free if g[e].argmax() == c), key=lambda e: -g[e, c])[:2] for c in (0, 1)]
        picks += [(entity, category, iteration) for category in (0, 1) for entity in last[category]]
        free -= {*last[0], *last[1]}
        losses += [-targets[e] @ (g[e] / g[e].sum()).log() for e in [*last[0], *last[1], 0, 1, 2]]

    found = model.decode(vectors, seeds, [2, 2, 2], targets=targets)
    assert torch.stack([found.entities, found.categories, found.iterations], 1).tolist() == list(map(list, picks))
    assert_close(found.loss, torch.stack(losses).mean())


def test_a_name_in_a_headline_is_also_read_in_plain_case(tiny_model):
    model = tiny_model("bootstrapnet/default")
    raw = model.read_graph(EntityGraph.from_edges(["BERGEN", "NATO"], ["FLOOD IN @ENTITY", "in @ENTITY"]))
    contexts = [("FLOOD IN ", ""), ("flood in ", ""), ("in ", "")]
    shouted, plain, acronym = model.read_entities(["BERGEN", "Bergen", "NATO"], contexts)
    assert not torch.allclose(shouted, plain, atol=0.01)
    assert_close(raw, torch.stack([(shouted + plain) / 2, acronym]), atol=1e-5, rtol=0)
