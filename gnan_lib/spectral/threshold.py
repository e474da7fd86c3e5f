"""GNAN-T: a softmax over every pair whose ψ exceeds a threshold."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gnan_lib.kernels import jit
from gnan_lib.kernels import threshold as kernels
from gnan_lib.kernels.shortlist import reaches
from gnan_lib.kernels.simd import LANES
from gnan_lib.spectral.attention import Summary
from gnan_lib.spectral.basis import Basis, Block, lane_widths
from gnan_lib.spectral.blocks import BlockAttention, softmax_over
from gnan_lib.spectral.gather import pad_lanes


@dataclass(frozen=True)
class Sieve:
    """A threshold on all layers' filters, which the kernels apply in one pass when first asked."""

    basis: Basis
    coefficients: Tensor
    threshold: float

    @cached_property
    def _passing(self) -> kernels.Passing:
        basis, given, heads = self.basis, jit.array(self.coefficients), len(self.coefficients)
        widths = lane_widths(basis.graph, basis.column_lists.rows)
        room = min(heads * int(widths.sum()), basis.budget // (LANES + 3))
        passing = kernels.Passing(
            basis.graph,
            basis.column_lists,
            int(widths.max()),
            given,
            float(self.threshold),
            np.empty_like(widths),
            np.empty((heads, len(widths), 2), np.int64),
            np.empty((room, 3), np.int32),
            jit.empty(room * LANES, like=self.coefficients).numpy(),
            np.empty((heads, basis.num_nodes), bool),
        )
        jit.spread(kernels.choose, jit.threads(len(widths)), passing, reaches(given))
        return passing

    def passing(self, heads: slice) -> kernels.Passing:
        """What passes under some of the heads."""
        whole = self._passing
        names = "coefficients", "spans", "empty"
        return whole._replace(**{name: getattr(whole, name)[heads] for name in names})


class _Sums(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, coefficients: Tensor, values: Tensor, attention: "ThresholdAttention", drop: float
    ) -> Tensor:
        ctx.basis, ctx.passing = basis, passing = attention.basis, attention.passing
        ctx.job = jit.array(pad_lanes(values[basis.nodes])), jit.seed() if drop else 0, 1.0 - drop
        out = jit.empty(len(values), len(coefficients), values.size(1), like=values)
        threads = jit.threads(len(passing.scanned))
        jit.spread(kernels.forward, threads, passing, ctx.job, out.numpy())
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None, None]:
        if torch.is_grad_enabled():
            raise RuntimeError(
                "Attention by threshold has no second-order gradients on a CPU, so it cannot be "
                "differentiated with create_graph=True. Top-k attention can."
            )
        passing, job = ctx.passing, ctx.job
        threads = jit.threads(len(passing.scanned))
        values = grad.new_zeros(threads, *job[0].shape)
        coefficients = torch.zeros(threads, *passing.coefficients.shape, dtype=torch.float64)
        sums = values.numpy(), coefficients.numpy()
        jit.spread(kernels.backward, threads, passing, job, jit.array(grad), sums)
        value_grad = values.sum(0)[ctx.basis.positions, : grad.size(2)]
        return coefficients.sum(0).to(grad.dtype), value_grad, None, None


@dataclass(frozen=True)
class ThresholdAttention(BlockAttention):
    """A node with nothing above the threshold attends uniformly to its own graph.

    Attributes:
        heads: Which of the sieve's are this layer's.
    """

    sieve: Sieve
    heads: slice

    @property
    def passing(self) -> kernels.Passing:
        return self.sieve.passing(self.heads)

    def _weigh(
        self, values: Tensor, block: Block, part: int | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        kept = values > self.sieve.threshold
        if self.sieve.threshold < 0:
            kept &= ~block.beyond
        return *softmax_over(values, kept), kept

    def _sums(self, values: Tensor, drop: float) -> tuple[Tensor, Tensor]:
        if not jit.compiled(values, len(values)):
            return super()._sums(values, drop)
        empty = torch.from_numpy(self.passing.empty).T
        return _Sums.apply(self.coefficients, values, self, drop), empty

    def summary(self) -> Summary:
        nodes = self.basis.num_nodes
        if not jit.compiled(self.coefficients, nodes):
            return super().summary()
        passing = self.passing
        sums = sum(jit.spread(kernels.summarise, jit.threads(len(passing.scanned)), passing))
        means, uniform = (
            torch.from_numpy(each).to(self.coefficients)
            for each in (sums / nodes, passing.empty.mean(1))
        )
        return Summary(means[:, :-1], uniform, means[:, -1] / nodes + uniform)
