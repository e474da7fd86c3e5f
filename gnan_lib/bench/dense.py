"""What the node benchmarks race against: our models in plain PyTorch, and PyG's GAT."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import GATConv

from gnan_lib.kernels.two_hop import CAP
from gnan_lib.nn.gnan import GNAN
from gnan_lib.nn.two_hop import TwoHopGNAN
from gnan_lib.spectral.gather import Features, SparseRows
from gnan_lib.spectral.laplacian import dense_laplacian


def _basis(edge_index: Tensor, nodes: int, order: int, like: Tensor) -> Tensor:
    identity = torch.eye(nodes).to(like)
    shifted = dense_laplacian(edge_index, nodes).to(identity) - identity
    basis, operator = identity.new_empty(order + 1, nodes, nodes), shifted.to_sparse()
    basis[0], basis[1] = identity, shifted
    for term in range(2, order + 1):
        basis[term] = 2 * (operator @ basis[term - 1]) - basis[term - 2]
    return basis


class DenseGNAN(nn.Module):
    """``model``'s function from a cached ``[order + 1, N, N]`` basis, a whole Ψ a head."""

    def __init__(self, model: GNAN, edge_index: Tensor, nodes: int) -> None:
        super().__init__()
        self.model, first = model, model.layers[0]
        self.basis = _basis(edge_index, nodes, first.order or 1, first.weight)
        self.beyond = (self.basis == 0).all(0)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        for layer in self.model.layers:
            wavelets = torch.tensordot(layer.coefficients(), self.basis, 1)
            if layer.threshold is not None:
                dropped = wavelets <= layer.threshold
            else:
                top = (
                    wavelets.detach()
                    .masked_fill(self.beyond, -torch.inf)
                    .topk(layer.k or 1)
                    .indices
                )
                dropped = (
                    torch.ones_like(wavelets, dtype=torch.bool).scatter_(2, top, False)
                    | self.beyond
                )
            weights = wavelets.masked_fill(dropped, -1e30).softmax(2)
            values = functional.dropout(x, layer.dropout, self.training) @ layer.weight
            heads = functional.dropout(weights, layer.dropout, self.training) @ values
            x = functional.elu(heads.transpose(0, 1).flatten(1))
        return x


def _bags(rows: SparseRows, values: Tensor, table: Tensor) -> Tensor:
    """The product of a table and a sparse matrix with these values, by PyTorch's fastest way."""
    return functional.embedding_bag(
        rows.columns, table, rows.offsets[:-1], mode="sum", per_sample_weights=values
    )


class SparseTwoHop(nn.Module):
    """``model``'s function on its own list of pairs, with sparse features where it has them."""

    def __init__(self, model: TwoHopGNAN, x: Features, edge_index: Tensor) -> None:
        super().__init__()
        self.model, self.x, self.pairs = model, x, model.attend(edge_index, x.shape[0])[0].pairs

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        model, pairs, rate = self.model, self.pairs, self.model.dropout * self.training
        within = SparseRows(pairs.offsets, pairs.columns, pairs.terms, (len(x), len(x)))
        for layer in model.layers:
            if layer is model.first and isinstance(rows := self.x, SparseRows):
                values = _bags(rows, functional.dropout(rows.values, rate), layer.weight)
            else:
                values = functional.dropout(x, rate) @ layer.weight
            psi = len(x) ** 0.5 * model.mix(layer).T @ pairs.terms.T
            sizes = psi.clamp(max=CAP).exp() * (psi >= 0)
            sums = sizes.new_zeros(layer.heads, len(x)).index_add(1, pairs.rows, sizes)
            weights = sizes / sums.clamp(min=1).index_select(1, pairs.rows)
            weights = functional.dropout(weights, rate * pairs.density)
            x = functional.elu(torch.cat([_bags(within, head, values) for head in weights], 1))
        return functional.elu(x)


class SparseGAT(nn.Module):
    """:class:`PlainGAT`, with its first dropout and product done on the non-zeros of ``x``."""

    def __init__(self, x: Tensor, classes: int) -> None:
        super().__init__()
        self.plain, self.rows = PlainGAT(x.size(1), classes).to(x), SparseRows.of(x)
        self.weight = nn.Parameter(self.plain.first.lin.weight.detach().T.contiguous())
        self.plain.first.lin = nn.Identity()

    def forward(self, x: Tensor, edge_index: Tensor) -> Any:
        values = functional.dropout(self.rows.values, 0.6, self.training)
        return self.plain.after_dropout(_bags(self.rows, values, self.weight), edge_index)


class PlainGAT(nn.Module):
    """The network of PyG's GAT example: eight heads of eight, and dropout 0.6 throughout."""

    def __init__(self, inputs: int, classes: int) -> None:
        super().__init__()
        self.first = GATConv(inputs, 8, heads=8, dropout=0.6)
        self.second = GATConv(64, classes, dropout=0.6)

    def forward(self, x: Tensor, edge_index: Tensor) -> Any:
        return self.after_dropout(functional.dropout(x, 0.6, self.training), edge_index)

    def after_dropout(self, x: Tensor, edge_index: Tensor) -> Any:
        x = functional.elu(self.first(x, edge_index))
        return self.second(functional.dropout(x, 0.6, self.training), edge_index)
