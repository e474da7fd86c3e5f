"""``dropout(elu(hidden)) @ product`` for one node, so that no ``[N, hidden]`` array is needed.

``product`` is ``[outputs rounded up to BLOCK, ...]``, with each output laid out as ``hidden`` is.
"""

from typing import Any

from gnan_lib.kernels import jit
from gnan_lib.kernels.simd import LANES, chance, exp, fma, load, splat, store, total, where

BLOCK = 4
"""Outputs that are summed side by side."""


@jit.lean
def dropped(vector: Any, seed: int, place: int, keep: float) -> Any:
    """As ``rows.drop`` does to the vector at this flat offset."""
    if keep == 1:
        return vector
    return where(chance(seed, place // LANES, keep), vector * (1 / keep), 0)


@jit.lean
def forward(hidden: Any, product: Any, seed: int, keep: float, row: int, out: Any) -> None:
    """Fill ``out[row]``."""
    size = hidden.size
    for at in range(0, size, LANES):
        sums = load(hidden, at)
        active = where(sums > 0, sums, exp(sums) - 1)
        store(hidden, at, dropped(active, seed, row * size + at, keep))
    for output in range(0, len(product), BLOCK):
        a = b = c = d = splat(hidden, 0)
        for at in range(0, size, LANES):
            active, of = load(hidden, at), output * size + at
            a = fma(active, load(product, of), a)
            b = fma(active, load(product, of + size), b)
            c = fma(active, load(product, of + 2 * size), c)
            d = fma(active, load(product, of + 3 * size), d)
        for step, vector in enumerate((a, b, c, d)):
            out[row, output + step] = total(vector)


@jit.lean
def backward(
    hidden: Any, product: Any, seed: int, keep: float, row: int, grad: Any, product_grad: Any
) -> None:
    """Replace ``hidden`` by its gradient, and add to that of the product."""
    size, zero = hidden.size, splat(hidden, 0)
    for at in range(0, size, LANES):
        sums = load(hidden, at)
        scale = dropped(zero + 1, seed, row * size + at, keep)
        slope = exp(where(sums > 0, zero, sums))
        active, pull = where(sums > 0, sums, slope - 1) * scale, zero
        for output in range(grad.shape[1]):
            of = output * size + at
            pull = fma(load(product, of), grad[row, output], pull)
            store(product_grad, of, fma(active, grad[row, output], load(product_grad, of)))
        store(hidden, at, pull * slope * scale)
