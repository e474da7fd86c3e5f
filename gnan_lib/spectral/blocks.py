"""Attention in tensor code, for GPUs and small graphs: dense, a block of rows at a time.

Shapes are static, and once the basis is kept, ``aggregate`` never waits for a device.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from gnan_lib.spectral.attention import Summary, only_rows, sparse
from gnan_lib.spectral.basis import Basis, Block, hops
from gnan_lib.spectral.dropout import dropout
from gnan_lib.spectral.ties import RELATIVE, top_shares, zero_sizes

STORED_WEIGHTS = 2**27
"""Tensor code keeps this many attention weights for the backward pass; beyond, it recomputes."""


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
class BlockAttention:
    """What the two rules share."""

    basis: Basis
    coefficients: Tensor
    batch: Tensor | None

    def _weigh(
        self, values: Tensor, block: Block, part: int | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """From ψ: the weights, the rows whose weights mean nothing, and the pairs that count."""
        raise NotImplementedError

    def _weights(self, block: Block, part: int | None = None) -> tuple[Tensor, Tensor, Tensor]:
        with torch.autocast(block.terms.device.type, enabled=False):
            # `@` would copy the whole block, to fold the batch into one product.
            values = torch.bmm(self.coefficients.expand(len(block.rows), -1, -1), block.terms)
            return self._weigh(values, block, part)

    def _part(
        self, index: int, values: Tensor, drop: float, recomputed: bool
    ) -> tuple[Tensor, Tensor]:
        block = self.basis.part(index)
        weights, empty, _ = self._weights(block, None if recomputed else index)
        return dropout(weights, drop) @ values[block.columns], empty

    def _sums(self, values: Tensor, drop: float) -> tuple[Tensor, Tensor]:
        basis = self.basis
        large = not basis.fits or basis.pairs * len(self.coefficients) > STORED_WEIGHTS
        parts = [
            checkpoint(self._part, index, values, drop, large, use_reentrant=False)
            if large and torch.is_grad_enabled()
            else self._part(index, values, drop, large)
            for index in range(len(basis.parts))
        ]
        out, empty = (torch.cat(pieces)[basis.positions] for pieces in zip(*parts, strict=True))
        return out, empty

    def aggregate(self, values: Tensor, drop: float) -> Tensor:
        precise = values.to(self.basis.dtype)
        out, empty = self._sums(precise, drop)
        uniform = graph_means(precise, self.batch)[:, None]
        return torch.where(empty[..., None], uniform, out).to(values.dtype)

    def matrix(self, rows: Tensor | None = None) -> Tensor:
        basis = self.basis
        wanted = only_rows(rows, basis.num_nodes, basis.device)[basis.nodes].cpu().numpy()
        batch = torch.zeros_like(basis.nodes) if self.batch is None else self.batch
        members, sizes = batch.argsort(stable=True), torch.bincount(batch)
        indices, weights = [members.new_empty(3, 0)], [self.coefficients.new_empty(0)]
        for block in map(basis.block, basis.split(wanted.nonzero()[0])):
            dense, empty, kept = self._weights(block)
            row, head, column = kept.nonzero().T
            others = block.columns.expand(len(block.rows), -1)[row, column]
            indices.append(torch.stack([head, block.rows[row], others]))
            weights.append(dense[kept])
            row, head = empty.nonzero().T  # These attend to every node of their own graph.
            graph = batch[block.rows[row]]
            owner = torch.repeat_interleave(sizes[graph])
            shift = sizes.cumsum(0)[graph] - sizes[graph].cumsum(0)
            column = members[torch.arange(len(owner), device=owner.device) + shift[owner]]
            indices.append(torch.stack([head[owner], block.rows[row[owner]], column]))
            weights.append(sizes[graph[owner]].to(dense.dtype).reciprocal())
        heads = len(self.coefficients)
        return sparse(torch.cat(indices, 1), torch.cat(weights), heads, basis.num_nodes)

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


@dataclass(frozen=True)
class DenseTopK(BlockAttention):
    """GNAN-K. It differs from the kernels only in that dropout takes tied nodes one by one.

    Attributes:
        kept: Where a pass leaves what saves the next one work, for as long as the filter lasts.
    """

    kept: dict[Any, Any]
    k: int

    def _weigh(
        self, values: Tensor, block: Block, part: int | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        if (found := self.kept.get(part)) is None:
            with torch.inference_mode(False), torch.no_grad():
                rule = self.k, RELATIVE[values.dtype], zero_sizes(self.coefficients)[:, None]
                shares = top_shares(values, block.beyond, block.terms[:, :1], *rule)
                kept = shares.bool()
                # A CPU takes a slow path for the logarithm of 0.
                found = shares.clamp_(min=1e-30).log_().masked_fill_(~kept, -torch.inf), kept
            if part is not None:
                self.kept[part] = found
        return (values + found[0]).softmax(2), torch.zeros_like(found[1][..., 0]), found[1]

    def aggregate(self, values: Tensor, drop: float) -> Tensor:
        return self._sums(values.to(self.basis.dtype), drop)[0].to(values.dtype)
