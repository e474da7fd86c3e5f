"""Spectral filters, which map ``[S, 1]`` to ``[S, heads]``, and their Chebyshev coefficients."""

import math
from collections.abc import Callable, Sequence
from functools import cache

import torch
from numpy.polynomial import Chebyshev
from torch import Tensor, nn


class MLPFilter(nn.Sequential):
    """g(λ) for every head from one 1–32–32–heads network with a ReLU after each layer (Eq. 3)."""

    def __init__(self, heads: int) -> None:
        super().__init__(
            nn.Linear(1, 32),
            nn.ReLU(),
            nn.Linear(32, 32),
            nn.ReLU(),
            nn.Linear(32, heads),
            nn.ReLU(),
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """PyTorch's defaults, except that the last bias is 1, so that no head starts dead."""
        layers = [layer for layer in self if isinstance(layer, nn.Linear)]
        for layer in layers:
            layer.reset_parameters()
        nn.init.ones_(layers[-1].bias)


class HeatFilter(nn.Module):
    """The fixed heat kernel g(λ) = exp(−sλ), with one scale s a head."""

    scales: Tensor

    def __init__(self, scales: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("scales", torch.tensor([float(scale) for scale in scales]))

    def forward(self, frequencies: Tensor) -> Tensor:
        return torch.exp(-frequencies * self.scales)


class BumpFilter(nn.Module):
    """One head that passes the frequencies around ``peak``: a fixed Gaussian bump."""

    def __init__(self, peak: float, width: float = 0.5, height: float = 1.0) -> None:
        super().__init__()
        self.peak, self.width, self.height = peak, width, height

    def forward(self, frequencies: Tensor) -> Tensor:
        return self.height * torch.exp(-(((frequencies - self.peak) / self.width) ** 2))


def walk_coefficients(order: int) -> Tensor:
    """Row j holds the Chebyshev coefficients of Â^j = (I − L)^j, for j from 0 to ``order``."""
    rows = torch.zeros(order + 1, order + 1)
    for steps, row in enumerate(rows):
        row[: steps + 1] = torch.from_numpy((Chebyshev([0, -1]) ** steps).coef)
    return rows


@cache
@torch.inference_mode(False)
def _quadrature(order: int, dtype: torch.dtype, device: torch.device) -> tuple[Tensor, Tensor]:
    """Equation 9 at S = order + 1: the sample frequencies, and the map to c_1 .. c_order."""
    angles = math.pi * (torch.arange(order + 1, dtype=torch.float64) + 0.5) / (order + 1)
    transform = 2 / (order + 1) * torch.cos(angles[:, None] * torch.arange(1, order + 1))
    return (angles.cos() + 1)[:, None].to(dtype).to(device), transform.to(dtype).to(device)


def chebyshev_coefficients(
    response: Callable[[Tensor], Tensor],
    order: int,
    dtype: torch.dtype = torch.float64,
    device: torch.device | str = "cpu",
) -> Tensor:
    """``[heads, order + 1]`` numbers c with g(λ) ≈ Σ c_i T_i(λ − 1) (Equations 8 and 9).

    Column 0 holds the paper's c_0 / 2, so a row is a series as ``numpy.polynomial`` writes one.
    """
    frequencies, transform = _quadrature(order, dtype, torch.device(device))
    samples = response(frequencies.clone()).T
    # A constant adds nothing to c_1 onwards; taking it out first keeps its rounding error out too.
    varying = (samples - samples[:, :1]) @ transform
    return torch.cat([samples.mean(1, keepdim=True), varying], dim=1)


def without_noise(coefficients: Tensor) -> Tensor:
    """With zeros for the coefficients that are mere rounding; their gradients stay as they are.

    Under a straight or flat filter, top-k would otherwise fill up with nodes that noise chose.
    """
    sizes = coefficients.detach().abs()
    noise = sizes <= torch.finfo(sizes.dtype).eps * sizes.sum(1, keepdim=True)
    return coefficients - coefficients.detach() * noise


def chebyshev_response(coefficients: Tensor, frequencies: Tensor) -> Tensor:
    """The polynomial that a layer really applies: ``[S, 1]`` frequencies to ``[S, heads]``."""
    orders = torch.arange(coefficients.size(1), device=coefficients.device)
    return torch.cos(torch.acos((frequencies - 1).clamp(-1, 1)) * orders) @ coefficients.T
