"""The layer's CPU kernels against its tensor code, which the other tests hold to the formulas."""

import math

import networkx as nx
import pytest
import torch
from torch.autograd import forward_ad, grad
from torch_geometric.data import Batch
from torch_geometric.nn import GATConv
from torch_geometric.utils import from_networkx

from gnan_lib import SelfAttentionPooling
from gnan_lib.kernels import graph_ties
from gnan_lib.nn import graph_selection


class InTensors(SelfAttentionPooling):
    """A subclass never takes the kernels."""


def attended(width=37, graphs=24, **options):
    """Trees with two kinds of node, which often tie; interleaved, and numbered with gaps."""
    trees = (nx.random_labeled_tree(1 + 2 * seed % 47, seed=seed) for seed in range(graphs))
    whole = Batch.from_data_list([from_networkx(tree) for tree in trees])
    nodes = torch.randperm(whole.num_nodes)
    edge_index, batch = nodes.argsort()[whole.edge_index], 2 * whole.batch[nodes]
    x = torch.eye(2)[(torch.rand(len(nodes)) < 0.2).long()]
    conv = GATConv(2, width, concat=False, **options)
    x, (index, alpha) = conv(x, edge_index, return_attention_weights=True)
    return x.detach().requires_grad_(), edge_index, batch, (index, alpha.detach().requires_grad_())


def pair(width=37, **options):
    pools = SelfAttentionPooling(width, 0.6, **options), InTensors(width, 0.6, **options)
    pools[1].weight = pools[0].weight
    return pools


@pytest.mark.parametrize(
    ("width", "conv", "layer"),
    [
        (128, {}, {}),
        (37, {"heads": 3}, {}),
        (5, {"dropout": 0.4, "heads": 2}, {}),
        (16, {"add_self_loops": False}, {}),
        (37, {}, {"iterations": 2}),
        (37, {"flow": "target_to_source"}, {"flow": "target_to_source"}),
    ],
)
def test_outputs_are_the_same_to_the_bit_and_gradients_to_rounding(width, conv, layer):
    x, edge_index, batch, attention = attended(width, **conv)
    edge_attr = torch.randint(2, (edge_index.size(1), 2)).float() if width == 16 else None
    pools = pair(width, **layer)
    ours, plain = (pool(x, edge_index, edge_attr, batch, attention=attention) for pool in pools)
    assert ours[0].grad_fn.name() == "PoolBackward" != plain[0].grad_fn.name()
    torch.testing.assert_close(ours, plain, atol=0, rtol=0)
    leaves, given = (
        (x, attention[1], pools[0].weight),
        [torch.randn_like(each) for each in ours[::5]],
    )
    for used in (slice(2), slice(1), slice(1, 2)):
        found = (grad(out[::5][used], leaves, given[used], True) for out in (ours, plain))
        torch.testing.assert_close(*found, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("odd", [math.nan, math.inf, -math.inf])
def test_scores_that_are_not_finite_rank_alike(odd):
    x, edge_index, batch, attention = attended()
    x = x.detach().index_put((torch.arange(0, len(x), 3), torch.tensor(0)), torch.tensor(odd))
    ours, plain = (pool(x, edge_index, batch=batch, attention=attention) for pool in pair())
    torch.testing.assert_close(ours, plain, equal_nan=True)


def test_every_kind_of_derivative_is_the_same():
    x, edge_index, batch, attention = attended()

    def derivatives(pool):
        def pooled(x):
            return pool(x, edge_index, batch=batch, attention=attention)[0].sum(dim=0)[:3]

        leaves = x, attention[1], pool.weight
        first = grad(pooled(x).square().sum(), leaves, create_graph=True)
        second = grad(sum(each.square().mean() for each in first), leaves)
        batched = grad(pooled(x), leaves, torch.eye(3), is_grads_batched=True)
        with forward_ad.dual_level():
            tangent = forward_ad.unpack_dual(pooled(forward_ad.make_dual(x, x.cos()))).tangent
        return first, second, batched, tangent, torch.func.jacrev(pooled)(x)

    torch.testing.assert_close(*map(derivatives, pair()), atol=1e-2, rtol=1e-3)


def test_it_runs_compiled_under_autocast_and_for_inference():
    x, edge_index, batch, attention = attended()
    pool, inputs = pair()[0], {"edge_index": edge_index, "batch": batch, "attention": attention}
    expected = pool(x, **inputs)
    torch.testing.assert_close(torch.compile(pool, backend="eager")(x, **inputs), expected)
    with torch.inference_mode():
        torch.testing.assert_close(pool(x.T.contiguous().T, **inputs)[3], expected[3])
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(pool(x, **inputs)[3], expected[3])
    expected[0].relu_().sum().backward()


def test_the_kernels_refuse_what_the_tensor_code_does():
    x, edge_index, batch, (index, alpha) = attended()
    pool = pair()[0]
    for column in (0, -1):
        for node, message in [(len(x), "names node"), (index[0, column] ^ 1, "another graph")]:
            wrong = index.clone()
            wrong[0, column] = node
            with pytest.raises(ValueError, match=message):
                pool(x, edge_index, batch=batch, attention=(wrong, alpha))
    with pytest.raises(ValueError, match="another graph"):
        pool(x, edge_index[:, :-2], batch=batch, attention=(index, alpha))
    with pytest.raises(ValueError, match="Give the pooling flow='source_to_target'"):
        pair(flow="target_to_source")[0](x, edge_index, batch=batch, attention=(index, alpha))


@pytest.mark.parametrize("weighted", [False, True])
def test_a_small_tie_needs_no_compiler_and_is_settled_alike(weighted, monkeypatch):
    x, edge_index, batch, attention = attended(graphs=14)
    edge_attr = torch.randint(2, edge_index.shape[1:]).float() if weighted else None
    pool, kernel, calls, kept = pair()[0], graph_ties.settle_batch, [], []

    def counted(*arguments):
        calls.append(len(kept))
        kernel(*arguments)

    counted.py_func = kernel.py_func
    monkeypatch.setattr(graph_ties, "settle_batch", counted)
    monkeypatch.setattr(graph_selection, "_interpreter_seconds", 0)
    for _ in range(2):
        kept.append(pool(x, edge_index, edge_attr, batch, attention=attention)[4])
    assert calls == [1]
    assert torch.equal(*kept)
