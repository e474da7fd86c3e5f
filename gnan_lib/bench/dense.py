"""What the node benchmark races against: GNAN in dense PyTorch, and PyG's GAT as PyG ships it."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import GATConv

from gnan_lib.nn.gnan import GNAN
from gnan_lib.spectral.laplacian import dense_laplacian


class DenseGNAN(nn.Module):
    """``model``'s function from a cached ``[order + 1, N, N]`` basis, a whole Ψ a head."""

    def __init__(self, model: GNAN, edge_index: Tensor, nodes: int) -> None:
        super().__init__()
        self.model, order = model, model.layers[0].order or 1
        identity = torch.eye(nodes).to(model.layers[0].weight)
        shifted = dense_laplacian(edge_index, nodes).to(identity) - identity
        self.basis, operator = identity.new_empty(order + 1, nodes, nodes), shifted.to_sparse()
        self.basis[0], self.basis[1] = identity, shifted
        for term in range(2, order + 1):
            self.basis[term] = 2 * (operator @ self.basis[term - 1]) - self.basis[term - 2]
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


class PlainGAT(nn.Module):
    """The network of PyG's GAT example: eight heads of eight, and dropout 0.6 throughout."""

    def __init__(self, inputs: int, classes: int) -> None:
        super().__init__()
        self.first = GATConv(inputs, 8, heads=8, dropout=0.6)
        self.second = GATConv(64, classes, dropout=0.6)

    def forward(self, x: Tensor, edge_index: Tensor) -> Any:
        x = functional.elu(self.first(functional.dropout(x, 0.6, self.training), edge_index))
        return self.second(functional.dropout(x, 0.6, self.training), edge_index)
