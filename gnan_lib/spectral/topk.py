"""Which k nodes each node attends to (Equation 6), exactly, without an N × N array for any head.

Rows choose from their shortlists (see ``kernels.shortlist``). A row whose list cannot make its
choice certain is scored in full, and once that has cost as much as a list of twice the length
would, it gets one.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
import torch
from torch import Tensor

from gnan_lib.kernels import candidates, jit, shortlist, topk
from gnan_lib.kernels.shortlist import Filters, Shortlist
from gnan_lib.kernels.simd import LANES
from gnan_lib.kernels.topk import ENTRY, FIRST, LENGTH, NODE, Places
from gnan_lib.spectral.basis import CPU_CACHE_BYTES, Basis, lane_widths
from gnan_lib.spectral.ties import RELATIVE, zero_sizes

SHORTLIST = 1024
"""The entries that a row's first list has room for, beside its neighbours."""
_WIDTH_AN_ENTRY = 16
"""Or it has room for this share of its component, which adds little to the cost of a pass."""
_PAIRS_AN_ENTRY = 3
"""Listing an entry costs about as much as scoring this many pairs."""


@dataclass(frozen=True)
class Choice:
    """One layer's places, as the kernels left them on the CPU; see ``kernels.topk``.

    Attributes:
        ties: The table of tied runs. It covers the heads of all layers; ``spans`` are this one's.
        sources: Where the entries' terms are.
    """

    basis: Basis
    coefficients: Tensor
    k: int
    places: Places
    spans: np.ndarray
    ties: np.ndarray
    sources: tuple[np.ndarray, np.ndarray, np.ndarray]

    @cached_property
    def tied(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """This layer's tied runs: each one's head, its row of the table, and its group's size."""
        head, node = np.nonzero(self.spans[..., 1])
        begin, end = self.spans[head, node].T
        runs = self.ties[consecutive(begin, end - begin)]
        group = np.repeat(np.arange(len(head)), end - begin)
        return head[group], runs, np.bincount(group, runs[:, LENGTH])[group]

    def _terms_at(self, nodes: np.ndarray, entries: np.ndarray) -> np.ndarray:
        *lists, spilled = self.sources
        terms = np.zeros((*entries.shape, self.basis.order + 1), lists[0].dtype)
        for temporary, tiles in enumerate(lists):
            mine = (spilled[nodes] == temporary) & (entries >= 0)
            terms[mine] = tiles[entries[mine] // LANES, :, entries[mine] % LANES]
        return terms

    @cached_property
    def filled(self) -> Tensor:
        """Which of the ``[heads, N, k]`` places are not spare."""
        return torch.from_numpy(
            (self.places.positions[..., : self.k] >= 0) | (self.spans[..., 1:] > 0)
        )

    @cached_property
    def terms(self) -> Tensor:
        """The basis at those places, ``[heads, N, k, order + 1]``; in a tie, the group's mean."""
        _, positions, entries = (array[..., : self.k] for array in self.places)
        terms = self._terms_at(np.arange(self.basis.num_nodes)[:, None], entries)
        terms[(entries < 0) & (positions >= 0), 0] = 1  # Nodes that were left with themselves.
        (head, runs, members), means = self.tied, np.zeros_like(terms[:, :, 0], float)
        shares = (
            self._terms_at(runs[:, NODE], runs[:, ENTRY]) * (runs[:, LENGTH] / members)[:, None]
        )
        np.add.at(means, (head, runs[:, NODE]), shares)
        np.copyto(terms, means[:, :, None], where=(positions < 0)[..., None])
        return torch.from_numpy(terms)

    @property
    def values(self) -> Tensor:
        """ψ, ``[N, heads, k]``, and −inf in a spare place."""
        values = (self.terms @ self.coefficients[:, None, :, None])[..., 0]
        return values.where(self.filled, -torch.inf).transpose(0, 1)

    @property
    def weights(self) -> Tensor:
        """Their softmax, alike in shape. It is a view of what the kernels read."""
        return torch.from_numpy(self.places.weights)[..., : self.k].transpose(0, 1)

    def pairs(self, weights: Tensor, wanted: np.ndarray) -> tuple[Tensor, Tensor]:
        """From the places' weights, the ``wanted`` nodes' ``[head, node, other]`` and weights."""
        positions, node_at = self.places.positions, self.basis.graph.nodes
        alone = np.nonzero((positions >= 0) & wanted[:, None])
        head, runs, members = (part[wanted[self.tied[1][:, NODE]]] for part in self.tied)
        run = np.repeat(np.arange(len(runs)), runs[:, LENGTH])
        owners = head[run], runs[run, NODE]
        others = np.concatenate([positions[alone], consecutive(runs[:, FIRST], runs[:, LENGTH])])
        indices = np.vstack([np.hstack([alone[:2], owners]), node_at[others]])
        shared = (weights * torch.from_numpy(positions < 0)).sum(2)[owners]
        each = shared / torch.from_numpy(members[run]).to(shared)
        return torch.from_numpy(indices), torch.cat([weights[alone], each])


def consecutive(firsts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Each first, the next number, and so on for its length, all in one array."""
    numbers: np.ndarray = np.repeat(firsts + lengths - lengths.cumsum(), lengths)
    return numbers + np.arange(len(numbers))


def candidate_list(basis: Basis, limit: int) -> Shortlist:
    """Each node's candidates and their terms."""
    limit = min(limit, basis.largest)
    listed = Shortlist.fixed(basis.graph, basis.order, limit)
    jit.spread(candidates.expand, jit.threads(basis.num_nodes // 256), basis.graph, limit, listed)
    return listed


def _tiles(entries: np.ndarray) -> np.ndarray:
    return -(-entries // LANES)


class Selector:
    """Top-k selection on one graph, by the CPU's kernels. The choice never depends on past calls.

    Args:
        among: The only pairs to choose from, with their terms. By default, all within reach.
    """

    def __init__(self, basis: Basis, k: int, among: Shortlist | None = None) -> None:
        self.basis, self.k, graph = basis, min(k, basis.largest), basis.graph
        self._widths, self._lock = graph.stop - graph.start, threading.Lock()
        self._free, self._calls, self._scored, tiles = 0, 0, np.zeros_like(self._widths), 0
        if among is None:
            basis.require_exact()
            tile_bytes = LANES * ((basis.order + 1) * basis.dtype.itemsize + 7)
            tiles = min(CPU_CACHE_BYTES // tile_bytes, 2 * int(_tiles(self._widths).sum()))
        affordable = tiles * LANES * 2 // 3 // max(basis.num_nodes, 1)
        usual = np.maximum(self._widths // _WIDTH_AN_ENTRY, max(SHORTLIST, 8 * self.k))
        self._rooms = np.minimum(usual, max(affordable, 2 * self.k)) + np.diff(graph.offsets)
        """The room of each row's next list."""
        self.shortlist = among or Shortlist.empty(graph, basis.order, tiles)

    def __call__(
        self, coefficients: Tensor, layers: Sequence[int] = (), training: bool = False
    ) -> list[Choice]:
        """Choose for ``[heads, order + 1]`` coefficients; ``layers`` counts each one's heads.

        The first lists are made when ``training``, or at the second call: one does not repay them.
        """
        basis, heads, coefficients = self.basis, len(coefficients), coefficients.detach().cpu()
        given = jit.array(coefficients)
        relative = given.dtype.type(RELATIVE[coefficients.dtype])
        filters = Filters(given, shortlist.reaches(given), zero_sizes(given), relative, self.k)
        shape, whole = (heads, basis.num_nodes, self.k + -self.k % LANES), torch.empty(0).int()
        places = Places(*(jit.empty(*shape, like=a).numpy() for a in (coefficients, whole, whole)))
        found: list[np.ndarray] = []

        def scan(rows: np.ndarray, listed: Shortlist) -> np.ndarray:
            threads, node_at = jit.threads(len(rows) // 256), basis.graph.nodes
            results = jit.spread(topk.scan, threads, node_at, rows, listed, filters, places)
            found.extend(ties for ties, _ in results)
            return np.sort(np.concatenate([unsure for _, unsure in results]))

        with self._lock:
            unsure = scan(np.arange(basis.num_nodes), self.shortlist)
            self._scored[unsure] += self._widths[unsure]
            self._calls += 1
            worthwhile = self._scored[unsure] >= _PAIRS_AN_ENTRY * self._rooms[unsure] * bool(
                self._free
            )
            if (training or self._calls > 1) and len(
                longer := self._lengthen(unsure[worthwhile], filters)
            ):
                unsure = np.union1d(np.setdiff1d(unsure, longer), scan(longer, self.shortlist))
        spilled, spill = np.zeros(basis.num_nodes, bool), self.shortlist
        if len(unsure):
            spilled[basis.graph.nodes[unsure]] = True
            scan(unsure, spill := self._contenders(unsure, filters))

        ties, spans = np.concatenate(found), np.empty((heads, basis.num_nodes, 2), np.int32)
        topk.find_groups(ties, spans)
        sources = self.shortlist.terms, spill.terms, spilled
        return [
            Choice(
                basis,
                coefficients[own],
                self.k,
                Places(*(a[own] for a in places)),
                spans[own],
                ties,
                sources,
            )
            for own in (slice(*ends) for ends in pairwise([0, *accumulate(layers or [heads])]))
        ]

    def _fill(
        self, rows: np.ndarray, rooms: np.ndarray, filters: Filters, listed: Shortlist, first: int
    ) -> int:
        widths = lane_widths(self.basis.graph, rows)
        threads = jit.threads(len(widths))
        shares = np.bincount(np.arange(len(rows)) // LANES % threads, _tiles(rooms)).astype(int)
        job = self.basis.graph, rows, rooms, widths.max(), filters, first + shares.cumsum() - shares
        return int(jit.spread(shortlist.fill, threads, *job, listed)[-1])

    def _lengthen(self, rows: np.ndarray, filters: Filters) -> np.ndarray:
        """Give these rows longer lists while memory lasts, and return those that got one.

        Their old lists stay, since a choice that awaits its backward pass may point into them.
        """
        rooms = np.minimum(self._rooms[rows], self._widths[rows])
        fits = self._free + _tiles(rooms).cumsum() <= len(self.shortlist.terms)
        if len(rows := rows[fits]):
            no_heads = filters._replace(coefficients=filters.coefficients[:0])
            self._free = self._fill(rows, rooms[fits], no_heads, self.shortlist, self._free)
            self._rooms[rows], self._scored[rows] = 2 * rooms[fits], 0
        return rows

    def _contenders(self, rows: np.ndarray, filters: Filters) -> Shortlist:
        """A list for these filters alone, from scoring every pair of these rows."""
        rooms = np.full(len(rows), 2 * self.k * (len(filters.coefficients) + 1))
        while True:
            rooms = np.minimum(rooms, self._widths[rows])
            listed = Shortlist.empty(self.basis.graph, self.basis.order, int(_tiles(rooms).sum()))
            self._fill(rows, rooms, filters, listed, 0)
            if listed.complete[rows].all():
                return listed
            rooms = np.where(listed.complete[rows], rooms, self._widths[rows])  # A large tie.
