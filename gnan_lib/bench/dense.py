"""What the node benchmarks race against: our models in dense PyTorch, and PyG's GAT."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import GATConv

from gnan_lib.nn.gnan import GNAN
from gnan_lib.spectral.gather import SparseRows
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


class SparseGAT(nn.Module):
    """:class:`PlainGAT`, with its first dropout and product done on the non-zeros of ``x``."""

    def __init__(self, x: Tensor, classes: int) -> None:
        super().__init__()
        self.plain, self.rows = PlainGAT(x.size(1), classes).to(x), SparseRows.of(x)
        self.weight = nn.Parameter(self.plain.first.lin.weight.detach().T.contiguous())
        self.plain.first.lin = nn.Identity()

    def forward(self, x: Tensor, edge_index: Tensor) -> Any:
        rows = self.rows
        values = functional.dropout(rows.values, 0.6, self.training)
        x = functional.embedding_bag(
            rows.columns, self.weight, rows.offsets[:-1], mode="sum", per_sample_weights=values
        )
        return self.plain.after_dropout(x, edge_index)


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
