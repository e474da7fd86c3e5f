"""GNAN-T: a softmax over every pair whose ψ exceeds a threshold."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gnan_lib.kernels import jit
from gnan_lib.kernels import threshold as threshold_kernels
from gnan_lib.spectral.basis import Block
from gnan_lib.spectral.blocks import BlockAttention, softmax_over
from gnan_lib.spectral.gather import pad_lanes


class _ThresholdKernels(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, coefficients: Tensor, values: Tensor, attention: "ThresholdAttention", drop: float
    ) -> tuple[Tensor, Tensor]:
        basis, kept, (heads, count) = attention.basis, attention.kept, coefficients.shape
        places, terms = basis.lanes
        room = terms.size // count * heads if 3 * heads <= count else 0
        job = threshold_kernels.Job(
            places,
            terms,
            kept["wavelets"] if kept else jit.empty(room, like=values).numpy(),
            bool(kept) and room > 0,
            jit.array(coefficients),
            jit.array(pad_lanes(values[basis.nodes])),
            float(attention.threshold),
            jit.seed() if drop else 0,
            1.0 - drop,
        )
        out = values.new_empty(len(values), heads, values.size(1))
        empty = torch.empty(out.shape[:2], dtype=torch.bool)
        threads = jit.threads(len(places) - 1)
        jit.spread(threshold_kernels.forward, threads, basis.graph, job, out.numpy(), empty.numpy())
        kept["wavelets"] = job.wavelets
        ctx.basis, ctx.job = basis, job._replace(known=room > 0)
        ctx.mark_non_differentiable(empty)
        return out, empty

    @staticmethod
    def backward(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor, Tensor, None, None]:
        if torch.is_grad_enabled():
            raise RuntimeError(
                "Attention by threshold has no second-order gradients on a CPU, so it cannot be "
                "differentiated with create_graph=True. Top-k attention can."
            )
        basis, job = ctx.basis, ctx.job
        threads = jit.threads(len(job.places) - 1)
        values = grad.new_zeros(threads, *job.values.shape)
        coefficients = torch.zeros(threads, *job.coefficients.shape, dtype=torch.float64)
        sums = values.numpy(), coefficients.numpy()
        jit.spread(threshold_kernels.backward, threads, basis.graph, job, jit.array(grad), sums)
        value_grad = values.sum(0)[basis.positions, : grad.size(2)]
        return coefficients.sum(0).to(grad.dtype), value_grad, None, None


@dataclass(frozen=True)
class ThresholdAttention(BlockAttention):
    """A node with nothing above the threshold attends uniformly to its own graph."""

    threshold: float

    def _weigh(
        self, values: Tensor, block: Block, part: int | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        kept = values > self.threshold
        if self.threshold < 0:
            kept &= ~block.beyond
        return *softmax_over(values, kept), kept

    def _sums(self, values: Tensor, drop: float) -> tuple[Tensor, Tensor]:
        if jit.compiled(values, len(values)):
            return _ThresholdKernels.apply(self.coefficients, values, self, drop)  # type: ignore[no-any-return]
        return super()._sums(values, drop)
