"""Each fast baseline against PyG's unaltered layers, on dense features, with the same weights."""

import oracle
import pytest
import torch
from torch.testing import assert_close
from torch_geometric import nn as pyg

from gnan_lib.datasets.node import simple_edges
from gnan_lib.nn import baselines, sampled
from gnan_lib.spectral.gather import SparseRows

N, F, OUT = 40, 12, 5
EDGES = simple_edges(oracle.messy_graph(N, 150, 0), N)


@pytest.fixture
def x():
    return torch.rand(N, F) * (torch.rand(N, F) < 0.4)


def gcn():
    ours = baselines.GCNLayer(F, OUT)
    return ours, pyg.GCNConv(F, OUT), lambda: {"lin.weight": ours.weight.T, "bias": ours.conv.bias}


def gat():
    ours = baselines.GATLayer(F, OUT, 3, True, 0.0)
    return (
        ours,
        pyg.GATConv(F, OUT, 3),
        lambda: {"lin.weight": ours.weight.T, **dict(ours.conv.named_parameters())},
    )


def sage():
    ours = baselines.SAGELayer(F, OUT)
    return (
        ours,
        pyg.SAGEConv(F, OUT),
        lambda: {
            "lin_l.weight": ours.neighbours.weight.T,
            "lin_l.bias": ours.neighbours.bias,
            "lin_r.weight": ours.own.weight.T,
        },
    )


def chebyshev():
    ours = baselines.ChebyshevLayer(F, OUT, 3)
    return (
        ours,
        pyg.ChebConv(F, OUT, 3),
        lambda: {
            "bias": ours.conv.bias,
            **{f"lins.{k}.weight": block.T for k, block in enumerate(ours.weight.chunk(3, 1))},
        },
    )


def arma():
    ours = baselines.ARMALayer(F, OUT, num_stacks=2)
    return ours, pyg.ARMAConv(F, OUT, 2), lambda: dict(ours.conv.named_parameters())


def sgc():
    ours = baselines.SGC(F, OUT, 3)
    return (
        ours,
        pyg.SGConv(F, OUT, 3),
        lambda: {"lin.weight": ours.linear.weight.T, "lin.bias": ours.linear.bias},
    )


@pytest.mark.parametrize("sparse", [True, False])
@pytest.mark.parametrize("make", [gcn, gat, sage, chebyshev, arma, sgc])
def test_layer_equals_pygs(make, sparse, x):
    ours, theirs, weights = make()
    for parameter in ours.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    for _ in range(2):  # The second call reuses the edge layout.
        out = ours(SparseRows.of(x) if sparse else x, EDGES)
    expected = torch.func.functional_call(theirs, weights(), (x, EDGES), strict=True)
    assert_close(out, expected)
    ours_grad, expected_grad = (
        torch.autograd.grad(y.square().sum(), list(ours.parameters()), materialize_grads=True)
        for y in (out, expected)
    )
    assert_close(ours_grad, expected_grad, atol=1e-3, rtol=1e-4)


def test_appnp_equals_pygs(x):
    model = baselines.appnp(F, OUT, 8, 0.5, hops=10, teleport=0.1).eval()
    expected = pyg.APPNP(10, 0.1)(model.second(model.first(x).relu()), EDGES)
    assert_close(model(SparseRows.of(x), EDGES), expected)


def test_arma_drops_sparse_skip_inputs_only_in_training(x):
    layer, rows = baselines.ARMALayer(F, OUT, dropout=0.75), SparseRows.of(x)
    assert not torch.equal(layer(rows, EDGES), layer(rows, EDGES))
    assert_close(layer.eval()(rows, EDGES), layer(x, EDGES))


def test_geom_layer_sums_each_edge_type_with_its_own_map(x):
    pairs = torch.randint(N, (2, 120)).unique(dim=1)
    types = torch.randint(8, pairs.shape[1:])
    typed = {(u, v): t for (u, v), t in zip(pairs.T.tolist(), types.tolist(), strict=True)}
    typed |= {(node, node): 8 for node in range(N)}
    degree = [sum(v == node for _, v in typed) for node in range(N)]
    layer = baselines.GeomLayer(F, OUT, baselines.relation_matrix(pairs, types, N), concat=True)
    expected = torch.zeros(N, 9, OUT)
    for (u, v), t in typed.items():
        expected[v, t] += x[u] @ layer.weight.chunk(9, 1)[t] / (degree[u] * degree[v]) ** 0.5
    assert_close(layer(x, EDGES), expected.flatten(1))
    layer.concat = False
    assert_close(layer(x, EDGES), expected.mean(1))


def assert_unbiased(draw, expected, draws=1500):
    with torch.no_grad():
        samples = torch.stack([draw() for _ in range(draws)])
    assert samples.std(0).mean() > 0.1 * expected.abs().mean(), "nothing was sampled"
    assert ((samples.mean(0) - expected).abs() < 4.5 * samples.std(0) / draws**0.5 + 1e-6).all()


def dense_gcn_matrix():
    adjacency = torch.eye(N).index_put(tuple(EDGES), torch.tensor(1.0))
    scale = adjacency.sum(1).rsqrt()
    return scale[:, None] * adjacency * scale


def test_fastgcn_samples_without_bias_and_evaluates_exactly(x, monkeypatch):
    model = sampled.FastGCN(x, EDGES, OUT, hidden=6, samples=8, batch=10)
    matrix, nodes = dense_gcn_matrix(), torch.tensor([3, 1, 20, 39])
    expected = matrix @ (matrix @ x @ model.first).relu() @ model.second
    assert_close(model(x, EDGES), expected)
    monkeypatch.setattr(sampled.functional, "cross_entropy", lambda logits, labels: logits)
    assert_unbiased(lambda: model.batch_loss(x, nodes, None), expected[nodes])


def test_asgcn_samples_a_layer_without_bias_and_evaluates_exactly(x):
    model = sampled.ASGCN(x, EDGES, OUT, 0.5, hidden=6, samples=8, batch=10)
    own, other = (x @ model.scorers).T
    matrix, nodes = (
        dense_gcn_matrix() * (1 + (own[:, None] + other).relu()),
        torch.tensor([3, 1, 20]),
    )
    assert_close(model(x, EDGES), matrix @ (matrix @ x @ model.first).relu() @ model.second)

    def draw():
        sample, chosen, _ = model.sample_layer(SparseRows.of(x), nodes)
        return sample.estimate @ x[chosen]

    assert_unbiased(draw, matrix[nodes] @ x)


def test_asgcns_variance_penalty_trains_the_sampler(x):
    model = sampled.ASGCN(x, EDGES, OUT, 0.0, hidden=6, samples=8, batch=10)
    results = []
    for model.penalty in (0.0, 0.5):
        torch.manual_seed(1)
        loss = model.batch_loss(x, torch.arange(10), torch.zeros(10).long())
        results.append((loss, *torch.autograd.grad(loss, model.scorers)))
    assert results[1][0] > results[0][0]
    assert not torch.allclose(results[0][1], results[1][1])
