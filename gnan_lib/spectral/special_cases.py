"""Appendix D: other methods' operators, as spectral filters. All are dense and in float64."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor


def filtered(adjacency: Tensor, response: Callable[[Tensor], Tensor]) -> Tensor:
    """U g(Λ) Uᵀ for the normalised Laplacian of a dense adjacency matrix, loops and all."""
    scale = adjacency.sum(1).rsqrt()
    laplacian = torch.eye(len(adjacency)) - scale[:, None] * adjacency * scale
    frequencies, vectors = torch.linalg.eigh(laplacian)
    operator: Tensor = vectors * response(frequencies) @ vectors.T
    return operator


def gcn_operator(adjacency: Tensor) -> Tensor:
    """g(λ) = 1 − λ on the graph with a loop added at every node."""
    return filtered(adjacency + torch.eye(len(adjacency)), lambda frequency: 1 - frequency)


def polynomial_operator(adjacency: Tensor, coefficients: Sequence[float]) -> Tensor:
    """g(λ) = Σ θ_k λ^k."""
    return filtered(
        adjacency, lambda f: torch.stack([c * f**k for k, c in enumerate(coefficients)]).sum(0)
    )


def gat_mask(adjacency: Tensor) -> Tensor:
    """Equation 11: D^½ U (I − Λ) Uᵀ D^½, which is the adjacency matrix."""
    root = adjacency.sum(1).sqrt()
    return root[:, None] * filtered(adjacency, lambda frequency: 1 - frequency) * root


def deepwalk_matrix(
    adjacency: Tensor, window: int, negatives: int = 1, *, as_printed: bool = False
) -> Tensor:
    """The argument of Equation 14's logarithm, with g(λ) = Σ (1 − λ)^r over the window.

    Args:
        as_printed: End in D^½ as the paper does, where Equation 13 implies D^-½.
    """
    degree = adjacency.sum(1)
    walks = filtered(
        adjacency, lambda f: torch.stack([(1 - f) ** r for r in range(1, window + 1)]).sum(0)
    )
    last = degree.sqrt() if as_printed else degree.rsqrt()
    return degree.sum() / (window * negatives) * degree.rsqrt()[:, None] * walks * last
