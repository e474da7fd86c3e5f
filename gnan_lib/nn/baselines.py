"""The full-batch baselines: PyG's layers, made fast on one fixed graph with sparse features.

Two changes leave their results as they are. The first linear map is applied up front, where it
can skip zeros, and PyG's layer gets the projected features. And messages are summed by one
weighted gather instead of through a tensor with a row an edge.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric import nn as pyg
from torch_geometric.nn.inits import reset

from gnan_lib.spectral.dropout import dropout as drop
from gnan_lib.spectral.gather import Features, SparseRows, drop_features


def glorot(inputs: int, outputs: int, copies: int = 1) -> nn.Parameter:
    """``copies`` independent ``[inputs, outputs]`` matrices, side by side."""
    blocks = [nn.init.xavier_uniform_(torch.empty(inputs, outputs)) for _ in range(copies)]
    return nn.Parameter(torch.cat(blocks, dim=1))


class GlorotModule(nn.Module):
    """A module whose own parameters all come from :func:`glorot`, each in ``copies`` parts."""

    copies = 1

    def reset_parameters(self) -> None:
        for weight in self.parameters(recurse=False):
            for block in weight.detach().chunk(self.copies, dim=1):
                nn.init.xavier_uniform_(block)
        for child in self.children():
            reset(child)


class _Columns(nn.Module):
    """Stands in for a linear map of PyG's that was applied up front: these columns are its part."""

    def __init__(self, first: int = 0, stop: int | None = None) -> None:
        super().__init__()
        self.span = slice(first, stop)

    def reset_parameters(self) -> None:
        pass

    def forward(self, x: Tensor) -> Tensor:
        return x if self.span == slice(0, None) else x[:, self.span]


class _FusedSum:
    """Stands in for ``MessagePassing.propagate`` where the edges are the same on every call."""

    def __init__(self, mean: bool) -> None:
        self.mean = mean
        self.layout: tuple[Tensor, SparseRows] | None = None

    def __call__(self, edge_index: Tensor, x: Any, size: None = None, **weight: Any) -> Tensor:
        x = x[0] if isinstance(x, tuple) else x
        weights = next(iter(weight.values()), None)
        if weights is not None and weights.dim() == 2:  # GAT: [E, heads] and [N, heads, F].
            return self._sum(edge_index, weights, x.flatten(0, 1)).view(x.shape)
        by_node = x.movedim(-2, 0)  # ARMA puts its stacks first.
        weights = x.new_ones(edge_index.size(1)) if weights is None else weights
        sums = self._sum(edge_index, weights[:, None], by_node.flatten(1))
        return sums.view(by_node.shape).movedim(0, -2)

    def _sum(self, edge_index: Tensor, weights: Tensor, table: Tensor) -> Tensor:
        if self.layout is None:
            heads = torch.arange(weights.size(1), device=table.device)
            source, target = (edge_index[..., None] * len(heads) + heads).flatten(1)
            order = target.argsort(stable=True)
            sizes = torch.bincount(target, minlength=len(table))
            scale = (1 / sizes[target[order]] if self.mean else torch.ones_like(order)).to(table)
            offsets = functional.pad(sizes.cumsum(0), (1, 0))
            self.layout = order, SparseRows(offsets, source[order], scale, (len(table), len(table)))
        order, edges = self.layout
        values = weights.flatten().index_select(0, order) * edges.values
        return SparseRows(edges.offsets, edges.columns, values, edges.shape) @ table


def fused(conv: Any, *, projected: tuple[str, ...] = ()) -> Any:
    """A PyG layer with the fused sum, and without the linear maps named in ``projected``."""
    conv.propagate = _FusedSum(mean=conv.aggr == "mean")
    for name in projected:
        setattr(conv, name, _Columns())
    return conv


class GCNLayer(GlorotModule):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = glorot(inputs, outputs)
        self.conv = fused(pyg.GCNConv(outputs, outputs, cached=True), projected=("lin",))

    def forward(self, x: Features, edge_index: Tensor, edge_weight: Tensor | None = None) -> Any:
        return self.conv(x @ self.weight, edge_index, edge_weight)


class GATLayer(GlorotModule):
    def __init__(self, inputs: int, outputs: int, heads: int, concat: bool, dropout: float) -> None:
        super().__init__()
        self.weight = glorot(inputs, heads * outputs)
        conv = pyg.GATConv(heads * outputs, outputs, heads, concat, dropout=dropout)
        self.conv = fused(conv, projected=("lin",))

    def forward(self, x: Features, edge_index: Tensor) -> Any:
        return self.conv(x @ self.weight, edge_index)


class LinearLayer(nn.Module):
    """``nn.Linear``, with its initialisation, on dense or sparse rows. It ignores the edges."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        template = nn.Linear(inputs, outputs)
        self.weight, self.bias = (
            nn.Parameter(template.weight.detach().T.contiguous()),
            template.bias,
        )

    def reset_parameters(self) -> None:
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -(len(self.weight) ** -0.5), len(self.weight) ** -0.5)

    def forward(self, x: Features, edge_index: Tensor | None = None) -> Tensor:
        return x @ self.weight + self.bias


class SAGELayer(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.neighbours, self.own = LinearLayer(inputs, outputs), LinearLayer(inputs, outputs)
        self.conv = fused(pyg.SAGEConv(outputs, outputs), projected=("lin_l", "lin_r"))

    def forward(self, x: Features, edge_index: Tensor) -> Any:
        both = x @ torch.cat([self.neighbours.weight, self.own.weight], dim=1)
        return self.conv(both.chunk(2, dim=1), edge_index) + self.neighbours.bias


class ChebyshevLayer(GlorotModule):
    """Σ T_k(L) x W_k, as T_k(L) applied to all the x W side by side, keeping the k-th."""

    def __init__(self, inputs: int, outputs: int, terms: int) -> None:
        super().__init__()
        self.weight, self.copies = glorot(inputs, outputs, terms), terms
        self.conv = fused(pyg.ChebConv(outputs, outputs, terms))
        self.conv.lins = nn.ModuleList(
            _Columns(k * outputs, (k + 1) * outputs) for k in range(terms)
        )

    def forward(self, x: Features, edge_index: Tensor) -> Any:
        return self.conv(x @ self.weight, edge_index)


class _Stacked:
    """Sparse rows that answer the four things that ``ARMAConv`` asks of its input."""

    def __init__(self, rows: SparseRows) -> None:
        self.rows, self.dtype = rows, rows.values.dtype

    def size(self, dim: int) -> int:
        return self.rows.shape[dim]

    def unsqueeze(self, dim: int) -> "_Stacked":
        return self

    def __matmul__(self, stacks: Tensor) -> Tensor:
        products = self.rows @ stacks.transpose(0, 1).flatten(1)
        return products.unflatten(1, (len(stacks), -1)).transpose(0, 1)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is not functional.dropout:
            return NotImplemented
        return cls(args[0].rows.dropout(kwargs["p"] * kwargs["training"]))


class ARMALayer(nn.Module):
    def __init__(self, inputs: int, outputs: int, **options: Any) -> None:
        super().__init__()
        self.conv = fused(pyg.ARMAConv(inputs, outputs, **options))

    def forward(self, x: Features, edge_index: Tensor) -> Any:
        return self.conv(_Stacked(x) if isinstance(x, SparseRows) else x, edge_index)


class GeomLayer(GlorotModule):
    """Nine edge types, each with its own linear map and its own sum (Pei et al., 2020)."""

    copies = 9

    def __init__(self, inputs: int, outputs: int, relations: SparseRows, concat: bool) -> None:
        super().__init__()
        self.weight, self.relations, self.concat = glorot(inputs, outputs, 9), relations, concat

    def forward(self, x: Features, edge_index: Tensor) -> Tensor:
        nodes = x.shape[0]
        sums = (self.relations @ (x @ self.weight).view(nodes * 9, -1)).view(nodes, 9, -1)
        return sums.flatten(1) if self.concat else sums.mean(1)


def relation_matrix(pairs: Tensor, types: Tensor, nodes: int) -> SparseRows:
    """``[9N, 9N]``: entry (9v + t, 9u + t) carries u to v by type t. Type 8 is the node itself."""
    loops, distinct = torch.arange(nodes, device=pairs.device), pairs[0] != pairs[1]
    source, target = torch.cat([pairs[:, distinct], loops.expand(2, -1)], dim=1)
    types = torch.cat([types[distinct], torch.full_like(loops, 8)])
    scale = torch.bincount(target).float().rsqrt()
    indices, size = torch.stack([9 * target + types, 9 * source + types]), (9 * nodes, 9 * nodes)
    weights = scale[source] * scale[target]
    return SparseRows.of(torch.sparse_coo_tensor(indices, weights, size, check_invariants=True))


class TwoLayers(nn.Module):
    """Layer, activation, dropout, layer, and perhaps a propagation without weights."""

    def __init__(
        self,
        first: nn.Module,
        second: nn.Module,
        dropout: float,
        *,
        drop_inputs: bool = False,
        activation: Callable[[Tensor], Tensor] = functional.relu,
        then: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.first, self.second, self.then = first, second, then
        self.dropout, self.drop_inputs, self.activation = dropout, drop_inputs, activation

    def forward(self, x: Features, edge_index: Tensor) -> Any:
        rate = self.dropout * self.training
        hidden = self.first(drop_features(x, rate * self.drop_inputs), edge_index)
        logits = self.second(drop(self.activation(hidden), rate), edge_index)
        return self.then(logits, edge_index) if self.then else logits


class SGC(nn.Module):
    def __init__(self, inputs: int, classes: int, hops: int) -> None:
        super().__init__()
        self.linear = LinearLayer(inputs, classes)
        self.conv = fused(pyg.SGConv(classes, classes, hops), projected=("lin",))

    def forward(self, x: Features, edge_index: Tensor) -> Any:
        return self.conv(x @ self.linear.weight, edge_index) + self.linear.bias


def gcn(inputs: int, classes: int, hidden: int, dropout: float) -> nn.Module:
    return TwoLayers(GCNLayer(inputs, hidden), GCNLayer(hidden, classes), dropout)


def graphsage(inputs: int, classes: int, hidden: int, dropout: float) -> nn.Module:
    return TwoLayers(SAGELayer(inputs, hidden), SAGELayer(hidden, classes), dropout)


def chebyshev(inputs: int, classes: int, hidden: int, dropout: float, terms: int) -> nn.Module:
    first, second = ChebyshevLayer(inputs, hidden, terms), ChebyshevLayer(hidden, classes, terms)
    return TwoLayers(first, second, dropout)


def gat(
    inputs: int, classes: int, hidden: int, dropout: float, heads: int, output_heads: int
) -> nn.Module:
    first = GATLayer(inputs, hidden, heads, True, dropout)
    second = GATLayer(heads * hidden, classes, output_heads, False, dropout)
    return TwoLayers(first, second, dropout, drop_inputs=True, activation=functional.elu)


def arma(
    inputs: int, classes: int, hidden: int, dropout: float, stacks: int, skip_dropout: float
) -> nn.Module:
    """Each stack is one step deep, so there are no weights to share between steps."""
    first = ARMALayer(inputs, hidden, num_stacks=stacks, dropout=skip_dropout)
    second = ARMALayer(hidden, classes, num_stacks=stacks, dropout=skip_dropout, act=None)
    return TwoLayers(first, second, dropout)


def mlp(
    inputs: int, classes: int, hidden: int, dropout: float, then: nn.Module | None = None
) -> nn.Module:
    first, second = LinearLayer(inputs, hidden), LinearLayer(hidden, classes)
    return TwoLayers(first, second, dropout, drop_inputs=True, then=then)


def appnp(
    inputs: int, classes: int, hidden: int, dropout: float, hops: int, teleport: float
) -> nn.Module:
    return mlp(inputs, classes, hidden, dropout, fused(pyg.APPNP(hops, teleport, cached=True)))


def geom_gcn(
    inputs: int, classes: int, hidden: int, dropout: float, relations: SparseRows
) -> nn.Module:
    first = GeomLayer(inputs, hidden, relations, concat=True)
    second = GeomLayer(9 * hidden, classes, relations, concat=False)
    return TwoLayers(first, second, dropout, drop_inputs=True)
