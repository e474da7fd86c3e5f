"""What the training labels say about a graph: permutation tests of its features and edges."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn import functional

from gnan_lib.spectral import walks
from gnan_lib.spectral.gather import Features

SHUFFLES = 32
CLEAR = 5
"""The evidence from which direction or weights are read. Chance gives it about once in 100."""
POWERS = (0, 0.5, 1, -1)
"""To which weights may be raised: amounts can have a long tail, and distances run the other way."""
_ROOM = 2**22
"""Shuffles share a pass as long as its tensors stay below this many numbers."""


@dataclass(frozen=True)
class Labelled:
    """A graph's features, its training nodes, and their classes."""

    x: Features
    nodes: Tensor
    labels: Tensor

    @property
    def like(self) -> Tensor:
        """A tensor with the features' device and precision."""
        return self.x if isinstance(self.x, Tensor) else self.x.values

    @torch.enable_grad()
    def evidence(self, view: Callable[[Tensor], Tensor] = lambda x: x) -> Tensor:
        """For each view Z of ``x``, by how many deviations ‖ZᵀY‖² exceeds that of shuffled labels.

        Y holds the centred one-hot labels, so the statistic grows with the distances between the
        classes' mean rows. Z is never formed: ZᵀY is a gradient, and costs one backward pass. The
        shuffles are always the same, and draw nothing from PyTorch's generator.

        Args:
            view: A linear map from ``[N, C]`` to ``[N, C]`` or ``[N, views, C]``.
        """
        like, (count, width) = self.like, self.x.shape
        classes = functional.one_hot(self.labels).to(like)
        classes -= classes.mean(0)
        generator = torch.Generator().manual_seed(0)
        orders = (torch.randperm(len(classes), generator=generator) for _ in range(SHUFFLES))
        targets = [classes, classes.abs(), *(classes[order] for order in orders)]
        at_once, parts = max(1, _ROOM // (max(count, width) * classes.size(1))), []
        for first in range(0, len(targets), at_once):
            some = torch.cat(targets[first : first + at_once], 1)
            probe = like.new_zeros(width, some.size(1), requires_grad=True)
            views = view(self.x @ probe)[self.nodes].view(len(some), -1, some.size(1)).unbind(1)
            products = (torch.autograd.grad(z, probe, some, retain_graph=True)[0] for z in views)
            sums = torch.stack([product.cpu().double().square().sum(0) for product in products])
            parts.append(sums.unflatten(1, (-1, classes.size(1))).sum(2))
        sizes = torch.cat(parts, 1)
        spread, mean = torch.std_mean(sizes[:, 2:], dim=1)
        # Where shuffling changes nothing, as for constant features, the spread is rounding error.
        spread += 1e-5 * mean + 1e-9 * sizes[:, 1]
        return ((sizes[:, 0] - mean) / spread).nan_to_num(0)

    def _is_clear(self, contrast: sp.csr_array, column: np.ndarray) -> bool:
        """Whether ``contrast @ x`` bears on the labels, or else a number a node does."""
        alone = Labelled(self.like.new_tensor(column)[:, None], self.nodes, self.labels)
        view = walks.as_rows(contrast, self.like).__matmul__
        return bool(self.evidence(view) > CLEAR or alone.evidence() > CLEAR)

    def direction_matters(self, edge_index: Tensor, edge_weight: Tensor | None) -> bool:
        """Whether the classes differ in how a node's sources differ from its targets.

        Edges that were turned at random fail this test, however much the neighbours say.
        """
        for weights in [None] if edge_weight is None else [None, edge_weight]:
            matrix = walks.adjacency(edge_index, self.x.shape[0], weights, directed=True)
            contrast = walks.shares(matrix - matrix.T, of=matrix + matrix.T)
            if contrast.nnz and self._is_clear(contrast, contrast.sum(1)):
                return True
        return False

    def best_power(self, matrix: sp.csr_array, directed: bool) -> float | None:
        """Which of ``POWERS`` of the weights says most; None if they say no more than the edges."""
        if not matrix.nnz or np.allclose(matrix.data, matrix.data[0], atol=0):
            return None

        def matter(side: sp.csr_array) -> bool:
            roots, ones = walks.to_power(side, 0.5), walks.to_power(side, 0)
            heft = np.log(walks.mean_weights(side))
            contrast = walks.shares(roots, of=roots) - walks.shares(ones, of=ones)
            return self._is_clear(contrast, np.nan_to_num(heft - np.nanmean(heft)))

        def strength(power: float) -> float:
            heads = walks.Heads.of(walks.to_power(matrix, power), directed, self.like)
            return float(self.evidence(heads).max())

        sides = [matrix, matrix.T.tocsr()] if directed else [matrix]
        return max(POWERS, key=strength) if any(map(matter, sides)) else None

    def homophily(self, matrix: sp.csr_array) -> float:
        """How far edges between training nodes stay in a class, from 0 by chance to 1 for always.

        About a standard error is taken off, so that a few edges prove nothing.
        """
        nodes = self.nodes.cpu().numpy()
        among, classes = matrix[nodes][:, nodes], functional.one_hot(self.labels).cpu().numpy()
        if not among.nnz:
            return 0.0
        pairs = classes.T @ (among @ classes) / among.sum()
        chance = np.square(pairs.sum(0)).sum()
        return float((pairs.trace() - chance) / max(1 - chance, 1e-9) - among.nnz**-0.5)
