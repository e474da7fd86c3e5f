import doctest
import math
from fractions import Fraction

import networkx as nx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.nn import GATConv, GATv2Conv, TopKPooling
from torch_geometric.nn.inits import reset
from torch_geometric.utils import from_networkx, to_dense_adj

from gnan_lib import SelfAttentionPooling
from gnan_lib.methods import GRAPH_METHODS
from gnan_lib.nn import graph_pooling
from gnan_lib.nn.graph_network import GraphClassifier
from gnan_lib.nn.graph_pooling import (
    ConvolutionPooling,
    ProjectionPooling,
    RandomPooling,
    UniformAttentionPooling,
    received_attention,
)
from gnan_lib.nn.graph_selection import Graphs, select_nodes

NO_EDGES = torch.empty(2, 0, dtype=torch.long)


def edges_of(graph):
    return from_networkx(nx.Graph(graph.edges)).edge_index


def attended(conv=GATConv, nodes=12, **options):
    edge_index = edges_of(nx.connected_watts_strogatz_graph(nodes, 4, 0.5, seed=1))
    layer = conv(5, 8, concat=False, **options)
    x, attention = layer(torch.randn(nodes, 5), edge_index, return_attention_weights=True)
    return layer, x, edge_index, attention


def selected(score, batch, ratio):
    return select_nodes(score, score.abs(), Graphs(score[:, None], NO_EDGES, None, batch), ratio)


def dense(attention):
    """Entry (i, j) is what i pays to j."""
    index, alpha = attention
    return to_dense_adj(index, edge_attr=alpha.mean(1))[0].T


@pytest.mark.parametrize("conv", [GATConv, GATv2Conv])
@pytest.mark.parametrize("iterations", [1, 2, 3])
@pytest.mark.parametrize("training", [True, False])
def test_score_is_the_dense_formula(conv, iterations, training):
    _, x, edge_index, attention = attended(conv, heads=3)
    pool = SelfAttentionPooling(8, 0.5, iterations).train(training)
    alpha = dense(attention)
    torch.testing.assert_close(alpha.sum(1), torch.ones(12))
    score = x @ pool.weight / pool.weight.norm() + alpha.matrix_power(iterations).sum(0)
    best, kept = score.topk(6)
    pooled, _, _, _, perm, gate = pool(x, edge_index, attention=attention)
    assert torch.equal(perm, kept)
    torch.testing.assert_close((pooled, gate), (x[kept] * best.tanh()[:, None], best.tanh()))


def test_gpool_returns_what_topkpooling_does():
    _, x, edge_index, _ = attended()
    ours, theirs = ProjectionPooling(8, 0.8), TopKPooling(8, 0.8)
    theirs.select.weight.data = ours.weight.data[None]
    inputs = (x, edge_index, torch.rand(edge_index.size(1), 2), torch.randint(3, (12,)))
    torch.testing.assert_close(ours(*inputs), theirs(*inputs))


def test_the_hub_of_a_star_wins():
    edge_index = edges_of(nx.relabel_nodes(nx.star_graph(6), {0: "hub"}))
    hub = edge_index[0].mode().values
    x, attention = GATConv(2, 4)(torch.ones(7, 2), edge_index, return_attention_weights=True)
    assert SelfAttentionPooling(4, 0.1)(x, edge_index, attention=attention)[4] == hub
    assert received_attention(attention, 7)[hub].item() == pytest.approx(6 / 2 + 1 / 7)


@pytest.mark.parametrize("iterations", [1, 2])
def test_received_attention_sums_to_the_node_count_under_dropout(iterations):
    layer, x, edge_index, attention = attended(dropout=0.7, heads=2)
    assert (attention[1] == 0).any()
    pool = SelfAttentionPooling(8, iterations=iterations)
    assert pool.centrality(attention, 12).sum().item() == pytest.approx(12)
    pool(x, edge_index, attention=attention)[0].sum().backward()
    assert layer.att_src.grad.isfinite().all()


def test_gradients_reach_the_attention_through_the_score_alone():
    layer, x, edge_index, attention = attended()
    SelfAttentionPooling(8)(x.detach(), edge_index, attention=attention)[0].sum().backward()
    assert layer.att_src.grad.abs().max() > 1e-4


@pytest.mark.parametrize("seed", range(8))
def test_sagpool_never_reverses_its_ranking(seed):
    torch.manual_seed(seed)
    pool = ConvolutionPooling(1, 0.5)
    x = torch.tensor([[3.0], [1.0], [2.0], [0.0]]) / pool.conv.lin.weight.detach()
    *_, perm, gate = pool(x, NO_EDGES)
    assert perm.tolist() == [0, 2]
    torch.testing.assert_close(gate, torch.tensor([3.0, 2.0]).tanh())


def test_ranking_survives_a_saturated_gate():
    pool = ProjectionPooling(1, 0.5)
    pool.weight.data.fill_(1)
    assert pool(torch.tensor([[20.0], [50.0], [30.0], [40.0]]), NO_EDGES)[4].tolist() == [1, 3]


def test_controls():
    _, x, edge_index, attention = attended()
    offset, uniform = ProjectionPooling(8, offset=1.0), UniformAttentionPooling(8)
    projection = x @ offset.weight / offset.weight.norm()
    torch.testing.assert_close(offset.score(x, edge_index, None), projection + 1)
    loops = to_dense_adj(edge_index)[0] + torch.eye(12)
    torch.testing.assert_close(uniform.centrality(attention, 12), (loops.T / loops.sum(1)).sum(1))
    draws = [RandomPooling(8, 0.5).eval()(x, edge_index) for _ in range(20)]
    assert all(torch.equal(pooled, x[perm]) for pooled, *_, perm, _ in draws)
    assert len(torch.cat([draw[4] for draw in draws]).unique()) == 12


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(-2, 2)), max_size=40),
    st.sampled_from(["0.1", "0.55", "0.8", "1"]),
)
def test_selection_is_a_sort_within_each_graph(nodes, ratio):
    expected = []
    for graph in range(4):
        members = sorted((node for node in nodes if node[0] == graph), reverse=True)
        expected += members[: math.ceil(Fraction(ratio) * len(members))]
    batch, score = torch.tensor(nodes, dtype=torch.long).view(-1, 2).T
    kept = selected(score.float(), batch, float(ratio)).tolist()
    assert [nodes[node] for node in kept] == expected
    assert len(set(kept)) == len(kept)


@pytest.mark.parametrize(("ratio", "kept"), [(0.55, 55), (1.0, 100), (1e-9, 1), (2 / 3, 67)])
def test_kept_count(ratio, kept):
    assert len(selected(torch.rand(100), torch.zeros(100, dtype=torch.long), ratio)) == kept


def test_iterating_reaches_undamped_pagerank():
    attention = attended()[3]
    ranks = nx.pagerank(nx.DiGraph(dense(attention).detach().numpy()), 1, tol=1e-9, max_iter=999)
    centrality = received_attention(attention, 12, iterations=200) / 12
    assert centrality.tolist() == pytest.approx([ranks[node] for node in range(12)], rel=1e-4)


@pytest.mark.parametrize(
    "options", [{"ratio": 0}, {"ratio": 2}, {"ratio": math.nan}, {"iterations": 0}, {"flow": "up"}]
)
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        SelfAttentionPooling(8, **options)


def test_bad_inputs_are_named():
    _, x, edge_index, attention = attended()
    pool = SelfAttentionPooling(8)
    for missing in (None, attention[1]):
        with pytest.raises(TypeError, match="return_attention_weights"):
            pool(x, edge_index, attention=missing)
    with pytest.raises(ValueError, match="self-loops"):
        pool(x, edge_index, attention=(edge_index, attention[1]))
    with pytest.raises(ValueError, match=r"\[nodes, 8\]"):
        pool(x[:, :3], edge_index, attention=attention)
    with pytest.raises(ValueError, match="one graph a node"):
        pool(x, edge_index, batch=torch.zeros(3), attention=attention)


@pytest.mark.parametrize("node", [-1, 12])
def test_a_node_that_is_not_there_is_refused(node):
    _, x, edge_index, (index, alpha) = attended()
    pool = SelfAttentionPooling(8)
    with pytest.raises(ValueError, match=f"edge_index names node {node}"):
        pool(x, edge_index.index_fill(1, torch.tensor(0), node), attention=(index, alpha))
    with pytest.raises(ValueError, match=f"attention names node {node}"):
        pool.centrality((index.index_fill(1, torch.tensor(0), node), alpha), 12)
    with pytest.raises(ValueError, match="counts graphs from 0"):
        pool(x, edge_index, batch=torch.full((12,), -1), attention=(index, alpha))
    with pytest.raises(ValueError, match="one an edge"):
        pool(x, edge_index, alpha, attention=(index, alpha))


def test_attention_from_another_graph_is_refused():
    _, x, edge_index, attention = attended()
    pool = SelfAttentionPooling(8)
    for edges, other in ((11 - edge_index, attention), (edge_index, attended(nodes=9)[3])):
        with pytest.raises(ValueError, match="another graph"):
            pool(x, edges, attention=other)


@pytest.mark.parametrize("loops", [True, False])
def test_attention_may_list_the_same_edges_in_any_order(loops):
    edge_index = torch.randint(12, (2, 40))
    conv, pool = GATConv(5, 8, add_self_loops=loops), SelfAttentionPooling(8)
    x, attention = conv(torch.randn(12, 5), edge_index, return_attention_weights=True)
    kept = (pool(x, edges, attention=attention)[4] for edges in (edge_index, edge_index.flip(1)))
    assert torch.equal(*kept)


@pytest.mark.parametrize("pooling", [SelfAttentionPooling, UniformAttentionPooling])
@pytest.mark.parametrize("dropout", [0.0, 0.3])
def test_the_other_flow_is_right_if_named_and_refused_if_not(pooling, dropout):
    x, edge_index, results = torch.randn(30, 5), torch.randint(30, (2, 90)), []
    for flow, edges in (("source_to_target", edge_index), ("target_to_source", edge_index.flip(0))):
        torch.manual_seed(1)
        conv, pool = GATConv(5, 4, heads=2, dropout=dropout, flow=flow), pooling(8, flow=flow)
        h, attention = conv(x, edges, return_attention_weights=True)
        results.append(pool(h, edges, attention=attention)[0])
        wrong = pooling(8, flow="_".join(reversed(flow.split("_"))))
        with pytest.raises(ValueError, match=f"Give the pooling flow='{flow}'"):
            wrong(h, edges, attention=attention)
    torch.testing.assert_close(*results)


def test_second_derivatives_are_right():
    layer, _, edge_index, _ = attended()
    layer, pool = layer.double(), SelfAttentionPooling(8, iterations=2).double()

    def pooled(x, weight):
        h, attention = layer(x, edge_index, return_attention_weights=True)
        given = {"attention": attention}
        return torch.func.functional_call(pool, {"weight": weight}, (h, edge_index), given)[0]

    x = torch.randn(12, 5, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradgradcheck(pooled, (x, pool.weight), fast_mode=True)


@pytest.mark.parametrize("pooling", GRAPH_METHODS)
def test_reset_leaves_no_weight_behind(pooling):
    model = GraphClassifier(3, 2, pooling)
    for module in (model, model.pools[0]):
        for parameter in module.parameters():
            parameter.data.fill_(7)
        reset(module)
        assert all((parameter != 7).all() for parameter in module.parameters())


def test_docstring_example():
    outcome = doctest.testmod(graph_pooling)
    assert outcome.attempted
    assert not outcome.failed
