"""One layer's attention on one graph, and that of GNAN-K on the CPU's kernels."""

from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gnan_lib.kernels import jit, onward, places, topk
from gnan_lib.kernels.simd import LANES
from gnan_lib.spectral.basis import hops
from gnan_lib.spectral.dropout import seeded_dropout
from gnan_lib.spectral.gather import pad_lanes
from gnan_lib.spectral.topk import Choice

WORK_A_THREAD = 2**15
"""The places that it takes to repay waking a thread."""


class Attention(Protocol):
    def aggregate(self, values: Tensor, drop: float) -> Tensor:
        """``[N, F]`` to ``[N, heads, F]``, with dropout on the weights."""

    def matrix(self, rows: Tensor | None = None) -> Tensor:
        """Sparse ``[heads, N, N]``, with only these rows filled in; each sums to 1."""


class Summary(NamedTuple):
    """Means over nodes, for each head.

    Attributes:
        by_hop: Attention mass at 0 (the node itself) to ``order`` hops.
        uniform: The share of nodes with nothing above the threshold; with ``by_hop`` it sums to 1.
        density: The share of all pairs that get attention.
    """

    by_hop: Tensor
    uniform: Tensor
    density: Tensor


def only_rows(rows: Tensor | None, nodes: int, device: torch.device) -> Tensor:
    """A mask of these nodes, or of all."""
    mask = torch.zeros(nodes, dtype=torch.bool, device=device)
    mask[slice(None) if rows is None else rows] = True
    return mask


def sparse(indices: Tensor, weights: Tensor, heads: int, nodes: int) -> Tensor:
    """Attention as :meth:`Attention.matrix` gives it."""
    shape = (heads, nodes, nodes)
    return torch.sparse_coo_tensor(indices, weights, shape, check_invariants=False).coalesce()


def _arrays(choice: Choice, weights: Tensor) -> tuple[np.ndarray, ...]:
    return jit.array(weights), *choice.places[1:], choice.spans, choice.ties


class _Softmax(torch.autograd.Function):
    """The weights that selection already computed, with their gradient for the coefficients."""

    @staticmethod
    def forward(ctx: Any, coefficients: Tensor, choice: Choice) -> Tensor:
        weights, ctx.choice = torch.from_numpy(choice.places.weights), choice
        ctx.save_for_backward(weights)
        return weights

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        (weights,), choice = ctx.saved_tensors, ctx.choice
        if torch.is_grad_enabled():  # This gradient will be differentiated in its turn.
            pull = weights * (grad - (weights * grad).sum(-1, keepdim=True))
            return (pull[..., : choice.k, None] * choice.terms).sum((1, 2)), None
        job = _arrays(choice, weights), choice.sources, jit.array(grad)
        parts = jit.spread(topk.backward, jit.threads(grad.numel() // WORK_A_THREAD), *job)
        return torch.from_numpy(sum(parts[1:], parts[0])).to(grad.dtype), None


def _threads(weights: Tensor, values: Tensor) -> int:
    return jit.threads(weights.numel() * (1 + values.size(1) // LANES) // WORK_A_THREAD)


class _Sums(torch.autograd.Function):
    """``[N, heads * width]`` sums; or, given a product, what ``kernels.onward`` makes of them."""

    @staticmethod
    def forward(
        ctx: Any,
        weights: Tensor,
        values: Tensor,
        product: Tensor | None,
        choice: Choice,
        rates: tuple[float, float],
    ) -> Tensor:
        (nodes, width), heads = values.shape, len(weights)
        tree = jit.empty(2 * nodes, width + -width % LANES, like=values).numpy()
        places.grow(jit.array(values), choice.basis.graph.nodes, tree)
        outputs = 0 if product is None else product.size(1)
        padded = np.zeros((outputs + -outputs % onward.BLOCK, heads, tree.shape[1]), tree.dtype)
        if product is not None:
            padded[:outputs, :, :width] = jit.array(product).T.reshape(outputs, heads, width)
        seeds = (jit.seed(), jit.seed()) if any(rates) else (0, 0)
        keeps = 1.0 - rates[0], 1.0 - rates[1]
        ctx.job, ctx.choice = (
            places.Job(_arrays(choice, weights), tree, padded, seeds, keeps),
            choice,
        )
        ctx.save_for_backward(weights, values, product)
        out = jit.empty(nodes, len(padded) or heads * width, like=values)
        jit.spread(places.forward, _threads(weights, values), ctx.job, out.numpy())
        return out[:, :outputs].contiguous() if outputs else out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (weights, values, product), job, choice = ctx.saved_tensors, ctx.job, ctx.choice
        if torch.is_grad_enabled():  # This gradient will be differentiated in its turn.
            inputs = [each for each in ctx.saved_tensors if each is not None and each.requires_grad]
            out = _by_pairs(weights, values, product, choice, job)
            found = iter(torch.autograd.grad(out, inputs, grad, create_graph=True))
            return tuple(next(found) if needed else None for needed in ctx.needs_input_grad)
        # Each thread sums into its own copy of the tree, which pays only if rows recur.
        threads = min(_threads(weights, values), max(1, len(weights) * choice.k // 4))
        weight_grad, value_grad = (jit.empty(*each.shape, like=grad) for each in (weights, values))
        trees = jit.empty(threads, *job.tree.shape, like=grad).numpy()
        products = np.zeros((threads, *job.product.shape), job.product.dtype)
        grads = weight_grad.numpy(), trees, products
        jit.spread(places.backward, threads, job, jit.array(grad), grads)
        places.fell(trees, choice.basis.graph.nodes, value_grad.numpy())
        if product is not None:
            summed = products.sum(0)[: product.size(1), :, : values.size(1)]
            product = torch.from_numpy(summed.reshape(len(summed), -1).T)
        return weight_grad, value_grad, product, None, None


def _by_pairs(
    weights: Tensor, values: Tensor, product: Tensor | None, choice: Choice, job: places.Job
) -> Tensor:
    """``_Sums``, with the same dropout, in operations that can be differentiated again."""
    (nodes, width), heads = values.shape, len(weights)
    draws = list(zip(job.seeds, job.keeps, strict=True))
    (head, node, other), each = choice.pairs(
        seeded_dropout(weights, *draws[0]), np.ones(nodes, bool)
    )
    sums = values.new_zeros(nodes, heads, width)
    sums = sums.index_put((node, head), each[:, None] * values[other], accumulate=True)
    if product is None:
        return sums.flatten(1)
    hidden = seeded_dropout(pad_lanes(functional.elu(sums)), *draws[1])
    return hidden[..., :width].flatten(1) @ product


class TopKAttention:
    """A softmax over each node's k places (GNAN-K). Dropout acts on places.

    The work is done on the CPU, wherever the coefficients and values are.

    Attributes:
        weights: ``[heads, N, k]``, followed by spare places up to a whole number of vectors.
    """

    def __init__(self, choice: Choice, coefficients: Tensor) -> None:
        self.choice = choice
        self.weights: Tensor = _Softmax.apply(coefficients.cpu(), choice)

    def aggregate(self, values: Tensor, drop: float) -> Tensor:
        weights = self.weights
        sums: Tensor = _Sums.apply(weights, values.to(weights), None, self.choice, (drop, 0))
        return sums.unflatten(1, (len(weights), -1)).to(values)

    def fused(self, values: Tensor, product: Tensor, rates: tuple[float, float]) -> Tensor:
        """``dropout(elu(aggregate(values, rates[0])), rates[1]) @ product``, in one kernel."""
        weights = self.weights
        out: Tensor = _Sums.apply(
            weights, values.to(weights), product.to(weights), self.choice, rates
        )
        return out.to(values)

    def matrix(self, rows: Tensor | None = None) -> Tensor:
        (heads, nodes, _), device = self.weights.shape, self.choice.basis.device
        wanted = only_rows(rows, nodes, device).cpu().numpy()
        return sparse(*self.choice.pairs(self.weights, wanted), heads, nodes).to(device)

    def summary(self) -> Summary:
        choice, (heads, nodes, _) = self.choice, self.weights.shape
        shares, distance = self.weights[..., : choice.k], hops(choice.terms, 3)
        mass = [(shares * (distance == d)).sum((1, 2)) for d in range(choice.terms.size(3))]
        head, runs, _ = choice.tied
        pairs = (choice.places.positions >= 0).sum((1, 2)) + np.bincount(
            head, runs[:, topk.LENGTH], heads
        )
        density = torch.from_numpy(pairs / nodes**2).to(shares)
        return Summary(torch.stack(mass, 1) / nodes, shares.new_zeros(heads), density)
