"""Attention by eigendecomposition (Equation 3), for small graphs: dense, with no hop limit."""

import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from gnan_lib.spectral.attention import only_rows
from gnan_lib.spectral.basis import widest_float
from gnan_lib.spectral.blocks import graph_means, softmax_over
from gnan_lib.spectral.dropout import dropout
from gnan_lib.spectral.laplacian import dense_laplacian, undirected
from gnan_lib.spectral.ties import RELATIVE, top_shares

MAX_NODES = 5_000


class Spectrum:
    """L = U Λ Uᵀ in float64, and which pairs share a connected component."""

    def __init__(
        self, edge_index: Tensor, num_nodes: int, edge_weight: Tensor | None = None
    ) -> None:
        if num_nodes > MAX_NODES:
            raise ValueError(
                f"The eigendecomposition route stops at {MAX_NODES:,} nodes, and this graph has "
                f"{num_nodes:,}. Give the layer a Chebyshev order, such as order=16."
            )
        device, precision = edge_index.device, widest_float(edge_index.device)
        laplacian = dense_laplacian(edge_index, num_nodes, edge_weight)
        solved = torch.linalg.eigh(
            laplacian.to(device) if precision == torch.float64 else laplacian
        )
        frequencies, self.vectors = (part.to(precision).to(device) for part in solved)
        self.frequencies = frequencies.clamp(0, 2)[:, None]
        adjacency = undirected(edge_index, num_nodes, edge_weight)
        _, labels = connected_components(adjacency, directed=False)
        component = torch.from_numpy(labels).to(edge_index.device)
        self.connected = component[:, None] == component

    def wavelets(self, response: Tensor) -> Tensor:
        """Ψ = U g(Λ) Uᵀ, ``[heads, N, N]``, from the ``[N, heads]`` response at ``frequencies``."""
        wavelets: Tensor = (self.vectors * response.T[:, None].to(self.vectors)) @ self.vectors.T
        return wavelets


class DenseAttention:
    """Attention from a whole Ψ, among the ``allowed`` pairs, by top-k or by threshold.

    Args:
        precision: That of the filter's response, which says what counts as rounding.
    """

    def __init__(
        self,
        wavelets: Tensor,
        allowed: Tensor,
        k: int | None,
        threshold: float | None,
        batch: Tensor | None = None,
        precision: torch.dtype = torch.float64,
    ) -> None:
        values = wavelets.detach()
        if threshold is not None or not values.numel():
            # Rounding lets pairs that are equal in theory be so here, despite the solver's noise.
            shares = ((values.round(decimals=12) > (threshold or 0)) & allowed).to(values.dtype)
        else:
            noise = max(torch.finfo(precision).eps, 1e-13) * values.abs().amax((1, 2), keepdim=True)
            own, rule = torch.eye(len(allowed)).to(values), (RELATIVE[precision], noise + 1e-30)
            shares = top_shares(values, ~allowed, own, k or len(allowed), *rule)
        weights, self.empty = softmax_over(wavelets + shares.log(), shares > 0)
        self.weights, self.batch = weights * (shares > 0), batch

    def aggregate(self, values: Tensor, drop: float) -> Tensor:
        sums = dropout(self.weights.to(values.dtype), drop, len(values)) @ values
        out = torch.where(self.empty[..., None], graph_means(values, self.batch), sums)
        return out.transpose(0, 1)

    def matrix(self, rows: Tensor | None = None) -> Tensor:
        identity = torch.eye(self.weights.size(1)).to(self.weights)
        uniform = graph_means(identity, self.batch)
        wanted = only_rows(rows, len(identity), identity.device)[:, None]
        return (torch.where(self.empty[..., None], uniform, self.weights) * wanted).to_sparse()
