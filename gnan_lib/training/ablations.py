"""Test-time ablations of a trained GNAN's first layer: without some heads, or without a band."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gnan_lib.nn.gnan import GNANConv
from gnan_lib.spectral.attention import Attention
from gnan_lib.spectral.basis import Basis
from gnan_lib.spectral.eigen import DenseAttention, Spectrum
from gnan_lib.spectral.filters import chebyshev_response


def in_band(frequencies: Tensor, low: float, high: float, closed: str = "left") -> Tensor:
    """Which eigenvalues, rounded to 1e-8, lie in [low, high), or in (low, high] if closed right.

    The ends of the spectrum, 0 and 2, always belong to the band that touches them.
    """
    values = frequencies.round(decimals=8)
    if closed == "left":
        return (values >= low) & ((values < high) | (high >= 2))
    if closed == "right":
        return ((values > low) | (low <= 0)) & (values <= high)
    raise ValueError(f"closed must be 'left' or 'right', not {closed!r}.")


class BandAblation:
    """A layer's Ψ, in float64, with its trained polynomial's response zeroed on some eigenvalues.

    This acts in the eigenbasis because the order + 1 sample points can miss a band altogether.
    """

    def __init__(self, layer: GNANConv, edge_index: Tensor, nodes: int) -> None:
        self.layer, self.spectrum = layer, Spectrum(edge_index, nodes)
        coefficients = layer.coefficients().detach().double()
        self.response = chebyshev_response(coefficients, self.spectrum.frequencies)
        basis = Basis(edge_index, nodes, coefficients.size(1) - 1, torch.float64)
        self.reachable = torch.zeros_like(self.spectrum.connected)
        for block in map(basis.block, basis.parts):
            self.reachable[block.rows[:, None], block.columns] = ~block.beyond[:, 0]

    def wavelets(self, removed: Tensor) -> Tensor:
        """Ψ without the eigenvalues that the ``[N, 1]`` mask marks."""
        return self.spectrum.wavelets(self.response * ~removed)

    def attention(self, removed: Tensor) -> DenseAttention:
        """A filter with a gap is no polynomial, so it reaches its whole component."""
        allowed = self.spectrum.connected if removed.any() else self.reachable
        return DenseAttention(self.wavelets(removed), allowed, self.layer.k, self.layer.threshold)


@dataclass(frozen=True)
class OnlyHeads:
    """An attention whose other heads' weights are zero; ``kept`` is a mask over heads."""

    attention: Attention
    kept: Tensor

    def aggregate(self, values: Tensor, drop: float) -> Tensor:
        return self.attention.aggregate(values, drop) * self.kept[:, None]

    def matrix(self, rows: Tensor | None = None) -> Tensor:
        return self.attention.matrix(rows) * self.kept[:, None, None]
