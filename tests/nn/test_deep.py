"""The tunable baselines against PyG's unaltered layers and dense formulas."""

import oracle
import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close
from torch_geometric import nn as pyg

from gnan_lib.datasets.node import simple_edges
from gnan_lib.nn import baselines, deep
from gnan_lib.spectral.gather import SparseRows

N = 40
EDGES = simple_edges(oracle.messy_graph(N, 150, 0), N)
LINKS = torch.zeros(N, N).index_put((*EDGES,), torch.tensor(1.0))
_SCALE = (LINKS.sum(1) + 1).rsqrt()
GCN = _SCALE[:, None] * (LINKS + torch.eye(N)) * _SCALE
MEAN = LINKS / LINKS.sum(1, keepdim=True).clamp(min=1)


def test_the_convolution_is_the_matrix_product():
    x, weight = torch.randn(2100, 33, requires_grad=True), torch.randn(33, 7, requires_grad=True)
    fast = deep.for_products(x)
    assert fast is not x
    products = fast @ weight, x @ weight
    assert_close(*products, atol=1e-4, rtol=1e-4)
    gradients = (torch.autograd.grad(p.square().mean(), (x, weight)) for p in products)
    assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("residual", [False, True])
@pytest.mark.parametrize("norm", deep.NORMS)
@pytest.mark.parametrize("kind", ["mlp", "gcn", "graphsage"])
def test_a_stack_matches_the_dense_formula(kind, norm, residual):
    options = {"hidden": 6, "layers": 3, "dropout": 0, "input_dropout": 0, "norm": norm}
    if kind == "gcn":
        model = deep.deep_gcn(9, 3, residual, **options)
    else:
        make = baselines.LinearLayer if kind == "mlp" else baselines.SAGELayer
        model = deep.Stack(make, 9, 3, residual=residual, **options)
    h = x = torch.rand(N, 9) * (torch.rand(N, 9) < 0.5)
    for depth, layer in enumerate(model.layers):
        if kind == "gcn":
            conv = layer.conv if residual else layer
            out = (
                GCN @ h @ conv.weight + conv.conv.bias + (h @ layer.skip.weight if residual else 0)
            )
        elif kind == "mlp":
            out = h @ layer.weight + layer.bias
        else:
            out = MEAN @ h @ layer.neighbours.weight + layer.neighbours.bias + h @ layer.own.weight
        if residual and depth and kind != "gcn":
            out = out + h
        if norm != "none":
            variance, mean = torch.var_mean(out, int(norm == "layer"), correction=0, keepdim=True)
            out = (out - mean) / (variance + 1e-5).sqrt()
        h = out.relu()
    expected = functional.linear(h, model.classifier.weight.T, model.classifier.bias)
    assert_close(model(SparseRows.of(x), EDGES), expected, atol=1e-4, rtol=1e-4)


def test_gpr_gnn_starts_as_appnp_and_learns_any_polynomial():
    x, propagation = torch.randn(N, 3), deep.GeneralisedPageRank(4, 0.2, 0.0)
    assert_close(propagation(x, EDGES), pyg.APPNP(4, 0.2)(x, EDGES))
    torch.nn.init.normal_(propagation.weights)
    expected = sum(w * GCN.matrix_power(k) @ x for k, w in enumerate(propagation.weights))
    assert_close(propagation(x, EDGES), expected)


@pytest.mark.parametrize("directed", [False, True])
def test_the_gcn_reads_weights_in_any_unit_and_direction(directed):
    kept = torch.rand(N, N) < 0.7 if directed else 1
    noise = torch.rand(N, N)
    matrix = LINKS * (noise + noise.T) * kept
    edge_index, x = matrix.nonzero().T.flip(0), torch.randn(N, 9)
    options = {"hidden": 6, "layers": 1, "dropout": 0, "input_dropout": 0, "norm": "none"}
    model = deep.deep_gcn(9, 3, False, directed, 0.75, **options)
    weights, weight = matrix[matrix > 0], model.layers[0].weight
    matrix = matrix / weights.mean() + torch.eye(N) * (not directed)
    step = (matrix / (matrix.sum(1, keepdim=True) * matrix.sum(0)).sqrt()).nan_to_num()
    out = step @ x @ weight[:, :6]
    out = 0.25 * out + 0.75 * step.T @ x @ weight[:, 6:] if directed else out
    assert_close(model(x, edge_index, 50 * weights), model.classifier(out.relu()))
