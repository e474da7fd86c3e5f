"""Attention by eigendecomposition (Equation 3), for small graphs: dense, with no hop limit."""

import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from gnan_lib.spectral.attention import graph_means, softmax_over
from gnan_lib.spectral.dropout import dropout
from gnan_lib.spectral.laplacian import dense_laplacian, undirected
from gnan_lib.spectral.topk import top_places

MAX_NODES = 5_000


class Spectrum:
    """L = U Λ Uᵀ in float64, and which pairs share a connected component."""

    def __init__(self, edge_index: Tensor, num_nodes: int) -> None:
        if num_nodes > MAX_NODES:
            raise ValueError(
                f"The eigendecomposition route stops at {MAX_NODES:,} nodes, and this graph has "
                f"{num_nodes:,}. Give the layer a Chebyshev order, such as order=16."
            )
        laplacian = dense_laplacian(edge_index, num_nodes).to(edge_index.device)
        frequencies, self.vectors = torch.linalg.eigh(laplacian)
        self.frequencies = frequencies.clamp(0, 2)[:, None]
        _, labels = connected_components(undirected(edge_index, num_nodes), directed=False)
        component = torch.from_numpy(labels).to(edge_index.device)
        self.connected = component[:, None] == component

    def wavelets(self, response: Tensor) -> Tensor:
        """Ψ = U g(Λ) Uᵀ, ``[heads, N, N]``, from the ``[N, heads]`` response at ``frequencies``."""
        wavelets: Tensor = (self.vectors * response.T[:, None].double()) @ self.vectors.T
        return wavelets


class DenseAttention:
    """Attention from a whole Ψ, among the ``allowed`` pairs, by top-k or by threshold."""

    def __init__(
        self,
        wavelets: Tensor,
        allowed: Tensor,
        k: int | None,
        threshold: float | None,
        batch: Tensor | None = None,
    ) -> None:
        # Rounding lets pairs that tie in theory tie here, despite the eigensolver's noise.
        rounded = wavelets.detach().double().round(decimals=12).masked_fill(~allowed, -torch.inf)
        if threshold is not None:
            kept = rounded > threshold
        else:
            nodes = torch.arange(len(allowed), device=allowed.device)
            places = top_places(rounded, nodes, min(k or len(nodes), len(nodes)))
            kept = torch.zeros_like(rounded, dtype=torch.bool).scatter(2, places, True) & allowed
        weights, self.empty = softmax_over(wavelets, kept)
        self.weights, self.batch = weights * kept, batch

    def aggregate(self, values: Tensor, drop: float) -> Tensor:
        sums = dropout(self.weights.to(values.dtype), drop) @ values
        out = torch.where(self.empty[..., None], graph_means(values, self.batch), sums)
        return out.transpose(0, 1)

    def matrix(self) -> Tensor:
        identity = torch.eye(self.weights.size(1)).to(self.weights)
        uniform = graph_means(identity, self.batch)
        return torch.where(self.empty[..., None], uniform, self.weights).to_sparse()
