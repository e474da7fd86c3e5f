"""One layer's attention on one graph: how it aggregates values, and how to look at it."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from gnan_lib.kernels import jit
from gnan_lib.kernels import threshold as threshold_kernels
from gnan_lib.kernels import topk as topk_kernels
from gnan_lib.spectral.basis import Basis, Block, hops
from gnan_lib.spectral.dropout import dropout
from gnan_lib.spectral.gather import pad_lanes, weighted_gather
from gnan_lib.spectral.topk import Choice

STORED_WEIGHTS = 2**27
"""Tensor code keeps this many attention weights for the backward pass; beyond, it recomputes."""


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


def _sparse(indices: Tensor, weights: Tensor, heads: int, nodes: int) -> Tensor:
    shape = (heads, nodes, nodes)
    return torch.sparse_coo_tensor(indices, weights, shape, check_invariants=False).coalesce()


class _ChosenWeights(torch.autograd.Function):
    """The softmax that selection already computed, with its gradient for the coefficients."""

    @staticmethod
    def forward(ctx: Any, coefficients: Tensor, weights: Tensor, terms: Tensor) -> Tensor:
        weights = jit.empty(*weights.shape, like=weights).copy_(weights)
        ctx.save_for_backward(weights, terms)
        return weights

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        weights, terms = ctx.saved_tensors
        if jit.compiled(terms) and not torch.is_grad_enabled():
            arrays = map(jit.array, (weights, grad, terms))
            parts = jit.spread(topk_kernels.backward, jit.threads(terms.numel() >> 20), *arrays)
            return torch.from_numpy(sum(parts[1:], parts[0])).to(grad.dtype), None, None
        pull = weights * (grad - (weights * grad).sum(-1, keepdim=True))
        return (pull.transpose(0, 1)[..., None] * terms).sum((1, 2)), None, None


class TopKAttention:
    """A softmax over each node's k places (GNAN-K). Dropout acts on places."""

    def __init__(self, choice: Choice, coefficients: Tensor) -> None:
        self.choice = choice
        self.weights = _ChosenWeights.apply(coefficients, choice.weights, choice.terms)

    def aggregate(self, values: Tensor, drop: float) -> Tensor:
        nodes, heads, k = self.weights.shape
        offsets = torch.arange(0, nodes * heads * k + 1, k, dtype=torch.int32, device=values.device)
        weights = dropout(self.weights, drop).flatten()
        table = self.choice.ties.after(values) if self.choice.ties else values
        sums = weighted_gather(table, self.choice.nodes.flatten(), offsets, weights)
        return sums.unflatten(0, (nodes, heads))

    def matrix(self, rows: Tensor | None = None) -> Tensor:
        (nodes, heads, _), ties = self.weights.shape, self.choice.ties
        wanted = only_rows(rows, nodes, self.weights.device)[:, None, None]
        shared = self.choice.nodes >= nodes
        alone = wanted & ~shared & (self.choice.values != -torch.inf)
        row, head, _ = alone.nonzero().T
        indices, weights = torch.stack([head, row, self.choice.nodes[alone]]), self.weights[alone]
        if ties:
            row, head = shared[..., -1].nonzero().T
            each = (self.weights * shared).sum(2)[row, head] / ties.sizes()
            group, column = ties.members(wanted.flatten()[row])
            indices = torch.cat([indices, torch.stack([head[group], row[group], column])], 1)
            weights = torch.cat([weights, each[group]])
        return _sparse(indices, weights, heads, nodes)

    def summary(self) -> Summary:
        shares = self.weights
        nodes, heads, _ = shares.shape
        distance = hops(self.choice.terms, 3).transpose(0, 1)
        mass = [(shares * (distance == d)).sum((0, 2)) for d in range(self.choice.terms.size(3))]
        shared = self.choice.nodes >= nodes
        pairs = ((self.choice.values != -torch.inf) & ~shared).sum(2)
        if self.choice.ties:
            pairs[shared[..., -1]] += self.choice.ties.sizes()
        density = pairs.sum(0) / nodes**2
        return Summary(torch.stack(mass, 1) / nodes, self.weights.new_zeros(heads), density)


class KeptWavelets:
    """ψ under one filter, kept by the first pass for later ones if that saves reading the basis."""

    array: Any = None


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
            jit.empty(room, like=values).numpy() if kept.array is None else kept.array,
            kept.array is not None and room > 0,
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
        kept.array = job.wavelets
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


def softmax_over(values: Tensor, kept: Tensor) -> tuple[Tensor, Tensor]:
    """Weights along the last axis, and the rows with nothing kept, whose weights mean nothing."""
    return values.where(kept, torch.finfo(values.dtype).min).softmax(-1), ~kept.any(-1)


def graph_means(values: Tensor, batch: Tensor | None) -> Tensor:
    """For each node, the mean of ``values`` over its own graph: what uniform attention gives."""
    if batch is None:
        return values.mean(0, keepdim=True)
    sizes = torch.bincount(batch)
    sums = values.new_zeros(len(sizes), values.size(1)).index_add(0, batch, values)
    return (sums / sizes.clamp(min=1)[:, None])[batch]


@dataclass(frozen=True)
class ThresholdAttention:
    """A softmax over every pair with ψ > threshold (GNAN-T). Weights exist a block at a time."""

    basis: Basis
    coefficients: Tensor
    threshold: float
    batch: Tensor | None
    kept: KeptWavelets

    def _weights(self, block: Block) -> tuple[Tensor, Tensor, Tensor]:
        with torch.autocast(block.terms.device.type, enabled=False):
            # `@` would copy the whole block, to fold the batch into one product.
            values = torch.bmm(self.coefficients.expand(len(block.rows), -1, -1), block.terms)
        kept = values > self.threshold
        if self.threshold < 0:
            kept &= (block.terms != 0).any(1, keepdim=True)
        return *softmax_over(values, kept), kept

    def _aggregate_part(self, index: int, values: Tensor, drop: float) -> tuple[Tensor, Tensor]:
        block = self.basis.part(index)
        weights, empty, _ = self._weights(block)
        first = self.basis.graph.start[self.basis.parts[index][0]]
        return dropout(weights, drop) @ values[first : first + len(block.columns)], empty

    def aggregate(self, values: Tensor, drop: float) -> Tensor:
        basis, dtype = self.basis, values.dtype
        values = values.to(basis.dtype)
        if jit.compiled(values):
            out, empty = _ThresholdKernels.apply(self.coefficients, values, self, drop)
        else:
            recompute = torch.is_grad_enabled() and (
                basis.pairs * len(self.coefficients) > STORED_WEIGHTS
                or basis.pairs * (basis.order + 1) > basis.budget
            )
            ordered = values[basis.nodes]
            parts = [
                checkpoint(self._aggregate_part, index, ordered, drop, use_reentrant=False)
                if recompute
                else self._aggregate_part(index, ordered, drop)
                for index in range(len(basis.parts))
            ]
            out, empty = (torch.cat(pieces)[basis.positions] for pieces in zip(*parts, strict=True))
        return torch.where(empty[..., None], graph_means(values, self.batch)[:, None], out).to(
            dtype
        )

    def matrix(self, rows: Tensor | None = None) -> Tensor:
        basis = self.basis
        wanted = only_rows(rows, basis.num_nodes, basis.device)[basis.nodes].cpu().numpy()
        batch = torch.zeros_like(basis.nodes) if self.batch is None else self.batch
        members, sizes = batch.argsort(stable=True), torch.bincount(batch)
        indices, weights = [members.new_empty(3, 0)], [self.coefficients.new_empty(0)]
        for block in map(basis.block, basis.split(wanted.nonzero()[0])):
            dense, empty, kept = self._weights(block)
            row, head, column = kept.nonzero().T
            indices.append(torch.stack([head, block.rows[row], block.columns[column]]))
            weights.append(dense[kept])
            row, head = empty.nonzero().T  # These attend to every node of their own graph.
            graph = batch[block.rows[row]]
            owner = torch.repeat_interleave(sizes[graph])
            shift = sizes.cumsum(0)[graph] - sizes[graph].cumsum(0)
            column = members[torch.arange(len(owner), device=owner.device) + shift[owner]]
            indices.append(torch.stack([head[owner], block.rows[row[owner]], column]))
            weights.append(sizes[graph[owner]].to(dense.dtype).reciprocal())
        heads = len(self.coefficients)
        return _sparse(torch.cat(indices, 1), torch.cat(weights), heads, basis.num_nodes)

    def summary(self) -> Summary:
        """For a single graph."""
        basis, heads = self.basis, len(self.coefficients)
        mass = self.coefficients.new_zeros(heads, basis.order + 1)
        uniform, pairs = mass.new_zeros(heads), mass.new_zeros(heads)
        for block in map(basis.block, basis.parts):
            weights, empty, kept = self._weights(block)
            distance = hops(block.terms, 1)[:, None]
            at_hop = distance == torch.arange(basis.order + 1, device=basis.device)[:, None]
            mass += ((weights * kept) @ at_hop.to(mass.dtype).mT).sum(0)
            uniform += empty.sum(0)
            pairs += kept.sum((0, 2))
        nodes = basis.num_nodes
        return Summary(mass / nodes, uniform / nodes, pairs / nodes**2 + uniform / nodes)
