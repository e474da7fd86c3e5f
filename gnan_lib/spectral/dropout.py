"""Dropout that draws sixteen numbers at a time and stores no mask; PyTorch's is serial on a CPU."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from gnan_lib.kernels import jit
from gnan_lib.kernels.rows import drop


class _Dropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, seed: int, keep: float) -> Tensor:
        ctx.draw = seed, keep
        out = jit.empty(*values.shape, like=values)
        flat, threads = jit.array(values).reshape(-1), jit.threads(values.numel() >> 19)
        jit.spread(drop, threads, flat, seed, keep, out.numpy().reshape(-1))
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return _Dropout.apply(grad, *ctx.draw), None, None


def seeded_dropout(values: Tensor, seed: int, keep: float) -> Tensor:
    """The kernels' dropout, which a seed decides."""
    return values if keep == 1 else _Dropout.apply(values, seed, keep)  # type: ignore[no-any-return]


def dropout(values: Tensor, probability: float, nodes: int | None = None) -> Tensor:
    """``torch.nn.functional.dropout`` in training mode; pass 0 when evaluating.

    Args:
        nodes: The graph's size, unless ``values`` has a row a node.
    """
    if not probability:
        return values
    if not 0 < probability < 1 or not jit.on_host(values):
        return functional.dropout(values, probability)
    if not jit.compiled(values, nodes or len(values)):
        # Uniform draws take half the time of PyTorch's Bernoulli ones.
        kept = torch.rand(values.shape).ge_(probability).div_(1 - probability)
        return values * kept.to(values.dtype)
    return seeded_dropout(values, jit.seed(), 1 - probability)
