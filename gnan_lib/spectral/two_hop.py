"""Attention among the pairs within two hops, from a mix of three fixed sparse matrices."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import psutil
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional

from gnan_lib.kernels import jit, two_hop
from gnan_lib.spectral.attention import Summary
from gnan_lib.spectral.dropout import dropout
from gnan_lib.spectral.gather import pad_lanes, weighted_gather
from gnan_lib.spectral.laplacian import undirected

BYTES_A_PAIR = 64
WORK_A_THREAD = 2**23
"""Multiplications that it takes to repay waking a thread."""


def directed_walk(edge_index: Tensor, num_nodes: int) -> sp.csr_array:
    """Â = D^-½ A D^-½ with the edges as given: row u of A marks u's targets, loops included.

    Degrees are column sums, and a zero degree scales by zero, so a node that nothing links to
    loses its own links too. Repeated edges merge.
    """
    undirected(edge_index, num_nodes)  # It refuses a malformed list.
    sources, targets = edge_index.cpu().numpy()
    walk = sp.csr_array((np.ones(len(sources)), (sources, targets)), shape=(num_nodes, num_nodes))
    degree = np.bincount(walk.indices, minlength=num_nodes)
    scale = (degree > 0) / np.sqrt(degree.clip(min=1))
    walk.data = np.repeat(scale, np.diff(walk.indptr)) * scale[walk.indices]
    walk.eliminate_zeros()
    return walk


class Pairs(NamedTuple):
    """The non-zeros of I + Â + Â², row by row. ``terms``, ``[pairs, 3]``, has each one's share."""

    offsets: Tensor
    rows: Tensor
    columns: Tensor
    terms: Tensor

    @classmethod
    def of(cls, edge_index: Tensor, num_nodes: int, dtype: torch.dtype) -> "Pairs":
        walk = directed_walk(edge_index, num_nodes)
        most = ((walk != 0) @ (np.diff(walk.indptr) + 1.0)).clip(max=num_nodes).sum()
        if most * BYTES_A_PAIR > psutil.virtual_memory().total:
            raise ValueError(
                f"This graph has up to {most:,.0f} pairs within two hops, which will not fit in "
                "memory. GNAN with candidates=M takes linear room."
            )
        powers = [sp.eye_array(num_nodes, format="csr"), walk, (walk @ walk).sorted_indices()]
        reach = powers[0] + powers[1] + powers[2]
        rows, columns = reach.tocoo().coords
        terms = np.zeros((reach.nnz, 3))
        if reach.nnz:  # SciPy answers an empty index with a sparse array.
            terms = np.stack([power[rows, columns] for power in powers], 1)
        indices = (torch.from_numpy(each).long() for each in (reach.indptr, rows, columns))
        tensors = *indices, torch.from_numpy(terms).to(dtype)
        return cls(*(tensor.to(edge_index.device) for tensor in tensors))

    @property
    def nodes(self) -> int:
        return len(self.offsets) - 1

    @property
    def density(self) -> float:
        """Their share of all pairs."""
        return len(self.rows) / max(self.nodes, 1) ** 2


def _room(job: two_hop.Job) -> tuple[int, two_hop.Room]:
    """A number of threads, and their scratch space."""
    threads = jit.threads(len(job.columns) * job.product[0].size // WORK_A_THREAD)
    like = torch.from_numpy(job.mix)
    by_pair = np.diff(job.offsets).max(initial=0), job.mix.shape[1]
    shapes = by_pair, by_pair, job.product.shape[1:]
    return threads, two_hop.Room(*(jit.empty(threads, *s, like=like).numpy() for s in shapes))


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        mix: Tensor,
        values: Tensor,
        product: Tensor,
        attention: "TwoHopAttention",
        rates: tuple[float, float],
    ) -> Tensor:
        pairs, (outputs, heads, width) = attention.pairs, product.shape
        pads = 0, -width % two_hop.WIDE, 0, -heads % two_hop.BLOCK, 0, -outputs % two_hop.BLOCK
        padded = pad_lanes(mix), functional.pad(values, pads[:2]), functional.pad(product, pads)
        arrays = map(jit.array, (pairs.offsets, pairs.columns, pairs.terms, *padded))
        seeds = (jit.seed(), jit.seed()) if any(rates) else (0, 0)
        keeps = 1.0 - rates[0], 1.0 - rates[1]
        job = two_hop.Job._make([*arrays, float(attention.threshold), seeds, keeps])
        out = values.new_empty(len(values), len(job.product))
        threads, room = _room(job)
        jit.spread(two_hop.forward, threads, job, room, out.numpy())
        ctx.job, ctx.shape = job, product.shape
        return out[:, :outputs].contiguous()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        job, (outputs, heads, width) = ctx.job, ctx.shape
        threads, room = _room(job)
        sums = [grad.new_zeros(threads, *each.shape) for each in (job.mix, job.values, job.product)]
        jit.spread(two_hop.backward, threads, job, room, jit.array(grad), (*map(jit.array, sums),))
        mix, values, product = (each.sum(0) if threads > 1 else each[0] for each in sums)
        return mix[:, :heads], values[:, :width], product[:outputs, :heads, :width], None, None


@dataclass(frozen=True)
class TwoHopAttention:
    """A softmax over the pairs with ψ ≥ ``threshold``, where Ψ = m₀I + m₁Â + m₂Â².

    exp(ψ) is capped at 9e15, and a row with nothing kept is zero. ``mix`` is m, ``[3, heads]``.
    """

    pairs: Pairs
    mix: Tensor
    threshold: float = 0.0

    def weights(self) -> Tensor:
        """``[heads, pairs]``."""
        pairs = self.pairs
        with torch.autocast(self.mix.device.type, enabled=False):
            psi = self.mix.T @ pairs.terms.T
        sizes = psi.clamp(max=two_hop.CAP).exp() * (psi.detach() >= self.threshold)
        sums = sizes.new_zeros(len(sizes), pairs.nodes).index_add(1, pairs.rows, sizes)
        # Whatever is kept has a size of at least 1, so the floor touches only empty rows.
        return sizes * sums.clamp(min=1).reciprocal().index_select(1, pairs.rows)

    def aggregate(self, values: Tensor, drop: float) -> Tensor:
        pairs, weights = self.pairs, dropout(self.weights(), drop, self.pairs.nodes)
        sums = [weighted_gather(values, pairs.columns, pairs.offsets, head) for head in weights]
        return torch.stack(sums, 1)

    @property
    def fusable(self) -> bool:
        """Whether :meth:`fused` applies. The rest of this class can mix any number of terms."""
        return jit.compiled(self.mix, self.pairs.nodes) and len(self.mix) == 3

    def fused(self, values: Tensor, product: Tensor, rates: tuple[float, float]) -> Tensor:
        """``dropout(elu(aggregate(values, rates[0])), rates[1]) @ product``, in one CPU kernel."""
        if len(values) != self.pairs.nodes:
            raise ValueError(f"x has {len(values)} rows, but the graph {self.pairs.nodes} nodes.")
        by_head = product.T.unflatten(1, (self.mix.size(1), values.size(1)))
        out: Tensor = _Fused.apply(self.mix, values, by_head, self, rates)
        return out

    def matrix(self) -> Tensor:
        weights, pairs = self.weights(), self.pairs
        head, pair = weights.nonzero().T
        indices = torch.stack([head, pairs.rows[pair], pairs.columns[pair]])
        shape = len(weights), pairs.nodes, pairs.nodes
        return torch.sparse_coo_tensor(
            indices, weights[head, pair], shape, is_coalesced=True, check_invariants=False
        )

    def summary(self) -> Summary:
        """Mass at 0, 1 and 2 hops. It falls short of 1 by the share of empty rows."""
        weights, nodes = self.weights(), self.pairs.nodes
        hops = functional.one_hot((self.pairs.terms > 0).byte().argmax(1), 3).to(weights)
        density = weights.count_nonzero(1) / nodes**2
        return Summary(weights @ hops / nodes, torch.zeros_like(density), density)
