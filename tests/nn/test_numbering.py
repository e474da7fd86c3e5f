"""How the nodes are numbered changes nothing."""

import networkx as nx
import oracle
import pytest
import torch
from oracle import edges_of
from torch.testing import assert_close

from gnan_lib import GNAN, GNANConv, GNANPlus
from gnan_lib.nn.gnan import attend
from gnan_lib.spectral.filters import HeatFilter


def spider(legs):
    graph = nx.star_graph(legs)
    graph.add_edges_from((leg, legs + leg) for leg in range(1, legs + 1))
    return graph


def with_twins(graph):
    graph.add_edges_from([(len(graph) + u, v) for u in range(0, 60, 2) for v in graph[u]])
    return graph


def with_signature(model):
    torch.nn.init.normal_(model.from_signature, std=0.1)
    return model


GRAPHS = {
    "tree": nx.balanced_tree(3, 4),
    "random tree": nx.barabasi_albert_graph(300, 1, seed=0),
    "twins": with_twins(nx.barabasi_albert_graph(120, 3, seed=0)),
    "spider": spider(40),
    "lattice": nx.grid_2d_graph(9, 9),
}
MODELS = {
    "top-k": lambda: GNAN(5, 4, 3, k=6),
    "candidates": lambda: GNAN(5, 4, 3, k=6, candidates=16),
    "eigendecomposition": lambda: GNAN(5, 4, 3, k=6, order=None),
    "threshold": lambda: GNAN(5, 4, 3, threshold=1e-6),
    "wiggle": lambda: GNANConv(5, 4, 3, k=6, filter=oracle.Wiggle(3)),
    "plus": lambda: with_signature(GNANPlus(5, 8, 3)),
    "plus, directed": lambda: with_signature(GNANPlus(5, 8, 3, directed=True)),
}


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize("name", MODELS)
@torch.no_grad()
def test_renumbering_moves_no_logit(device, name, graph):
    model, edge_index = MODELS[name]().to(device).eval(), edges_of(GRAPHS[graph]).to(device)
    x = torch.randn(int(edge_index.max()) + 1, 5, device=device)
    expected = model(x, edge_index)
    for _ in range(2):
        old = torch.randperm(len(x), device=device)
        assert_close(model(x[old], old.argsort()[edge_index]), expected[old], atol=1e-5, rtol=0)


@pytest.mark.parametrize("options", [{}, {"order": None}, {"candidates": 16}])
@pytest.mark.parametrize("height", [0, 3.7])
def test_dead_and_flat_heads_attend_to_the_node_itself(device, options, height):
    conv = GNANConv(1, 1, 2, k=5, **options).to(device)
    torch.nn.init.zeros_(conv.filter[4].weight)
    torch.nn.init.constant_(conv.filter[4].bias, height)
    weights = conv.attention(oracle.messy_graph(40, 90, 0).to(device), 40).to_dense().cpu()
    assert_close(weights, torch.eye(40).repeat(2, 1, 1))


@pytest.mark.parametrize("order", [16, None])
def test_a_straight_filter_attends_to_no_node_beyond_the_neighbours(device, order):
    line = torch.nn.Linear(1, 1)
    line.load_state_dict({"weight": -torch.ones(1, 1), "bias": torch.full([1], 5.3)})
    conv = GNANConv(1, 1, 1, order, k=8, filter=line).to(device)
    weights = conv.attention(edges_of(nx.path_graph(30)).to(device), 30).to_dense()
    assert weights[0, 9].nonzero().flatten().tolist() == [8, 9, 10]


@pytest.mark.parametrize("order", [12, None])
def test_a_hubs_leaves_share_the_places_that_are_left(device, order):
    conv = GNANConv(1, 1, 1, order, k=3, filter=HeatFilter([1.0])).double().to(device)
    edge_index = edges_of(nx.star_graph(40))
    own, leaf = torch.matrix_exp(-oracle.laplacian(edge_index, 41))[0, :2].exp()
    expected = torch.tensor([own, *[leaf * 2 / 40] * 40]) / (own + 2 * leaf)
    assert_close(conv.attention(edge_index.to(device), 41).to_dense()[0, 0].cpu(), expected)


@pytest.mark.parametrize("graph", [nx.star_graph(1500), spider(750), nx.balanced_tree(38, 2)])
def test_a_huge_tied_group_takes_a_few_rows_of_the_table(graph):
    edge_index = torch.randperm(len(graph))[edges_of(graph)]
    conv = GNANConv(1, 1, 1, 4, k=50, filter=HeatFilter([2.0]))
    (attention,) = attend([conv], edge_index, len(graph))
    _, runs, members = attention.choice.tied
    assert members.max() > 700
    assert len(runs) < 3 * len(graph)
    rows, values = torch.arange(5), torch.randn(len(graph), 3)
    expected = attention.matrix(rows).to_dense()[0] @ values
    assert_close(attention.aggregate(values, 0)[rows, 0], expected[rows])
    assert not expected[5:].any()


@pytest.mark.parametrize("options", [{}, {"order": None}, {"threshold": 0.01}])
def test_some_rows_of_the_attention_are_those_of_the_whole(device, options):
    conv, edge_index = GNANConv(1, 1, **options).to(device), edges_of(spider(12)).to(device)
    whole, rows = conv.attention(edge_index, 25).to_dense(), torch.tensor([7, 0], device=device)
    some = conv.attention(edge_index, 25, rows=rows).to_dense()
    assert_close(some[:, rows], whole[:, rows])
    assert_close(some.sum(), whole[:, rows].sum())
