"""The Chebyshev basis T_i(L − I) of one graph, made a block of rows at a time.

The basis never changes in training. It is kept if it fits the memory budget, and made again on
every pass if not. Kernels take sixteen rows a block, one a lane; tensor code takes larger blocks.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gnan_lib.kernels import columns as column_kernels
from gnan_lib.kernels import jit
from gnan_lib.kernels.basis import ShiftedLaplacian
from gnan_lib.kernels.shortlist import Shortlist
from gnan_lib.kernels.simd import LANES
from gnan_lib.spectral.gather import weighted_gather
from gnan_lib.spectral.laplacian import neighbourly_order, shifted_laplacian

MAX_COMPONENT = 50_000
"""Exact attention scores every pair within a component, so its cost is quadratic in this."""
CPU_CACHE_BYTES = 2 * 10**9
BLOCK_ENTRIES = {"cpu": 2**20, "gpu": 2**25}
"""Pairs of nodes in one block of tensor code."""


def widest_float(device: torch.device) -> torch.dtype:
    """float64, except on Apple's GPUs, which have none."""
    return torch.float32 if device.type == "mps" else torch.float64


def lane_widths(graph: ShiftedLaplacian, rows: np.ndarray) -> np.ndarray:
    """How many columns each block of sixteen of these sorted positions spans."""
    firsts = np.arange(0, len(rows), LANES)
    lasts = np.minimum(firsts + LANES, len(rows)) - 1
    widths: np.ndarray = graph.stop[rows[lasts]] - graph.start[rows[firsts]]
    return widths


@dataclass(frozen=True)
class Block:
    """``terms[r, i, c]`` is T_i(L − I) between nodes ``rows[r]`` and ``columns[c]``.

    Where each row has columns of its own, they are ``columns[r, c]``.
    """

    rows: Tensor
    columns: Tensor
    terms: Tensor

    @cached_property
    def beyond(self) -> Tensor:
        """The pairs that are out of reach, ``[rows, 1, columns]``."""
        return ~self.terms.any(1, keepdim=True)


def hops(terms: Tensor, dim: int) -> Tensor:
    """The distance between pairs, from their terms along ``dim``; order + 1 if out of reach."""
    return ((terms != 0).cumsum(dim, dtype=torch.int16) == 0).sum(dim)


class Basis:
    """One graph's basis up to ``order``, at one precision, on the device of ``edge_index``."""

    def __init__(
        self,
        edge_index: Tensor,
        num_nodes: int,
        order: int,
        dtype: torch.dtype,
        edge_weight: Tensor | None = None,
    ) -> None:
        self.graph = shifted_laplacian(edge_index, num_nodes, dtype, edge_weight)
        self.num_nodes, self.order = num_nodes, order
        self.dtype, self.device = dtype, edge_index.device
        self.nodes = torch.from_numpy(self.graph.nodes).to(self.device)
        self.positions = self.nodes.argsort()
        self.largest = int((self.graph.stop - self.graph.start).max(initial=1))
        self._kept: dict[int, Block] = {}

    def require_exact(self) -> None:
        """Refuse a graph on which an exact pass would take minutes."""
        if self.largest > MAX_COMPONENT:
            raise ValueError(
                f"This graph has a connected component of {self.largest:,} nodes, and exact "
                f"attention stops at {MAX_COMPONENT:,}. Use top-k attention with candidates=64, "
                "which takes linear time."
            )

    @cached_property
    def budget(self) -> int:
        """How many numbers may be kept between calls."""
        size = CPU_CACHE_BYTES
        if self.device.type == "cuda":
            size = torch.cuda.get_device_properties(self.device).total_memory // 3
            size = min(size, torch.cuda.mem_get_info(self.device)[0] * 2 // 3)
        return size // self.dtype.itemsize

    @cached_property
    def column_lists(self) -> column_kernels.Columns:
        """For thresholds: all columns if they fit the budget, or else each block's largest.

        A block's rows lie near each other, so that they share those columns.
        """
        rows, count = neighbourly_order(self.graph), self.order + 1
        rows = rows[np.lexsort((rows, np.arange(len(rows)) // LANES))]
        widths = entries = lane_widths(self.graph, rows)
        if widths.sum() * count * LANES > self.budget:
            entries = np.minimum(widths, self.budget * 2 // (3 * count * LANES * len(widths)))
        # An entry's leading terms are zero and take no room, so more entries than that may fit.
        firsts = np.append(0, (np.minimum(widths, 2 * entries) + 1).cumsum())
        places, like = np.append(0, entries.cumsum()) * count * LANES, torch.empty(0).to(self.dtype)
        lists = column_kernels.Columns(
            rows,
            firsts,
            np.empty_like(widths),
            np.empty((firsts[-1], 3), np.int32),
            np.empty((firsts[-1], 2), self.graph.weights.dtype),
            places,
            jit.empty(places[-1], like=like).numpy(),
        )
        threads = jit.threads(len(widths))
        jit.spread(column_kernels.fill, threads, self.graph, lists, count, widths.max())
        return lists

    def split(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Sorted positions in runs that each make a block of bounded size."""
        limit = BLOCK_ENTRIES["cpu" if self.device.type == "cpu" else "gpu"]
        while len(rows):
            head = rows[: limit // 64]
            widths = self.graph.stop[head] - self.graph.start[head[0]]
            # Small components share a block only while it stays narrow: their cross terms are zero.
            fits = (widths * np.arange(1, len(head) + 1) <= limit) & (widths <= widths[0] + 1024)
            count = max(1, int(fits.sum()))
            yield rows[:count]
            rows = rows[count:]

    @cached_property
    def parts(self) -> list[np.ndarray]:
        """All positions, split into blocks."""
        return list(self.split(np.arange(self.num_nodes)))

    @cached_property
    def pairs(self) -> int:
        """How many pairs the blocks of :attr:`parts` cover."""
        graph = self.graph
        return sum(len(p) * int(graph.stop[p[-1]] - graph.start[p[0]]) for p in self.parts)

    @property
    def fits(self) -> bool:
        """Whether all the blocks can be kept."""
        return self.pairs * (self.order + 1) <= self.budget

    @cached_property
    def _matrix(self) -> list[Tensor]:
        arrays = (self.graph.offsets, self.graph.columns.astype(np.int64), self.graph.weights)
        return [torch.from_numpy(values).to(self.device) for values in arrays]

    def block(self, rows: np.ndarray) -> Block:
        """Run the recurrence for these sorted positions, rounding as the kernel does."""
        first, stop = self.graph.start[rows[0]], self.graph.stop[rows[-1]]
        begin, end = self.graph.offsets[first], self.graph.offsets[stop]
        offsets, columns, weights = self._matrix
        matrix = columns[begin:end] - first, offsets[first : stop + 1] - begin, weights[begin:end]
        sources = torch.from_numpy(rows).to(self.device)
        own = torch.arange(first, stop, device=self.device)[:, None] == sources
        previous = current = own.to(widest_float(self.device))
        terms = weights.new_empty(len(rows), self.order + 1, stop - first)
        terms[:, 0] = current.T
        for term in range(1, self.order + 1):
            product = weighted_gather(current, *matrix)
            previous, current = current, product if term == 1 else product.mul_(2).sub_(previous)
            terms[:, term] = current.copy_(current.to(self.dtype)).T
        return Block(self.nodes[sources], self.nodes[first:stop], terms)

    def part(self, index: int) -> Block:
        """The block of ``parts[index]``, kept for next time if all of them fit the budget."""
        if index in self._kept:
            return self._kept[index]
        with torch.inference_mode(False), torch.no_grad():
            block = self.block(self.parts[index])
        if self.fits:
            self._kept[index] = block
        return block


class ListedBasis(Basis):
    """For tensor code, a basis in which each row has only the pairs of a fixed shortlist."""

    def __init__(self, whole: Basis, listed: Shortlist) -> None:
        vars(self).update(vars(whole), _kept={})
        self._listed, self._tiles = listed, -(-int(listed.counts.max()) // LANES)
        self.pairs = self.num_nodes * self._tiles * LANES
        self.parts = list(self.split(np.arange(self.num_nodes)))

    def split(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        count = max(1, BLOCK_ENTRIES["cpu"] * 4 // (self._tiles * LANES))
        return (rows[at : at + count] for at in range(0, len(rows), count))

    def block(self, rows: np.ndarray) -> Block:
        first_tile, counts, _, terms, positions, *_ = self._listed
        tiles = np.minimum(first_tile[rows, None] + np.arange(self._tiles), len(terms) - 1)
        listed = np.arange(self._tiles * LANES) < counts[rows, None]
        columns = self.graph.nodes[positions.reshape(-1, LANES)[tiles].reshape(listed.shape)]
        terms = terms[tiles].swapaxes(1, 2).reshape(len(rows), self.order + 1, -1) * listed[:, None]
        arrays = self.graph.nodes[rows], columns, terms
        return Block(*(torch.from_numpy(array).to(self.device) for array in arrays))
