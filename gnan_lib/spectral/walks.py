"""GNAN+'s fixed sparse operators, and what they say about the graph around each node.

An adjacency matrix here has a row for each node, which holds the weights of the edges into it.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gnan_lib.spectral.gather import SparseRows
from gnan_lib.spectral.laplacian import undirected

_ROWS_AT_ONCE = 2048


def adjacency(
    edge_index: Tensor, num_nodes: int, edge_weight: Tensor | None, directed: bool
) -> sp.csr_array:
    """As :func:`undirected`; if ``directed``, an edge leads from row 0 to row 1 only."""
    both_ways = undirected(edge_index, num_nodes, edge_weight)  # This checks the input.
    if not directed:
        return both_ways
    distinct = edge_index[0] != edge_index[1]
    # Giving the targets numbers of their own keeps an edge apart from its reverse.
    ends = edge_index[:, distinct].long() + edge_index.new_tensor([[0], [num_nodes]])
    weights = None if edge_weight is None else edge_weight[distinct]
    return undirected(ends, 2 * num_nodes, weights)[num_nodes:, :num_nodes]


def to_power(matrix: sp.csr_array, power: float) -> sp.csr_array:
    """Each entry that is not zero, to this power."""
    return sp.csr_array((matrix.data**power, matrix.indices, matrix.indptr), matrix.shape)


def _inverse(sizes: np.ndarray, power: float) -> np.ndarray:
    return np.where(sizes > 0, sizes, 1) ** -power


def normalised(matrix: sp.csr_array) -> sp.csr_array:
    """Â: each entry over the root of its row's sum times its column's."""
    rows, columns = (sp.diags_array(_inverse(matrix.sum(axis), 0.5)) for axis in (1, 0))
    return rows @ matrix @ columns


def shares(matrix: sp.csr_array, of: sp.csr_array) -> sp.csr_array:
    """Each row over the sum of that row in ``of``."""
    return sp.diags_array(_inverse(of.sum(1), 1)) @ matrix


def mean_weights(matrix: sp.csr_array) -> np.ndarray:
    """Of each row's edges; NaN for a row with none."""
    counts = np.diff(matrix.indptr)
    return matrix.sum(1) / np.where(counts, counts, np.nan)  # type: ignore[no-any-return]


def as_rows(matrix: sp.csr_array, like: Tensor) -> SparseRows:
    """On the device and in the precision of ``like``."""
    matrix = sp.csr_array(matrix).sorted_indices()
    offsets, columns = (torch.from_numpy(part).long() for part in (matrix.indptr, matrix.indices))
    values = torch.from_numpy(matrix.data).to(like.dtype).to(like.device)
    return SparseRows(offsets.to(like.device), columns.to(like.device), values, matrix.shape)


@dataclass(frozen=True)
class Heads:
    """Two linear maps over the nodes.

    They are Â, and Â² without its diagonal, which is never formed, so hubs cost only their edges.
    On a directed graph they are Â and its transpose: a node's sources, and its targets.

    Attributes:
        returns: The diagonal of Â², ``[N, 1]``; None on a directed graph.
        lengths: ``[N, 2, 1]``, of the rows of each head's last step; 1 for an empty row.
    """

    first: SparseRows
    second: SparseRows
    returns: Tensor | None
    lengths: Tensor

    @classmethod
    def of(cls, matrix: sp.csr_array, directed: bool, like: Tensor) -> "Heads":
        step = normalised(matrix)
        squares = np.stack([(step * step).sum(axis) for axis in (1, 0)], 1)[..., None]
        lengths, returns = (like.new_tensor(a) for a in (_inverse(squares, -0.5), squares[:, 0]))
        first = as_rows(step, like)
        if directed:
            return cls(first, as_rows(step.T, like), None, lengths)
        return cls(first, first, returns, lengths)

    def __call__(self, values: Tensor) -> Tensor:
        """``[N, F]`` to ``[N, 2, F]``."""
        near = self.first @ values
        if self.returns is None:
            return torch.stack([near, self.second @ values], 1)
        return torch.stack([near, (self.second @ near).addcmul_(self.returns, values, value=-1)], 1)


def with_loops(matrix: sp.csr_array) -> sp.csr_array:
    """A node's loop weighs as much as its mean edge, so that the weights' unit does not matter."""
    return matrix + sp.diags_array(np.nan_to_num(mean_weights(matrix), nan=1))


def _triangles(step: sp.csr_array) -> np.ndarray:
    """diag Â³. Turning each edge towards its end of higher degree leaves hubs few paths."""
    order = np.diff(step.indptr).argsort(kind="stable")
    up = sp.triu(step[order][:, order], format="csr")
    down, sums = up.T.tocsr(), np.zeros(len(order))
    for first in range(0, len(order), _ROWS_AT_ONCE):
        span = slice(first, first + _ROWS_AT_ONCE)
        closed = (up[span] @ up) * up[span]  # At a triangle's lowest and highest corner.
        sums += closed.sum(0)
        sums[span] += closed.sum(1) + ((down[span] @ up) * up[span]).sum(1)
    return 2 * sums[order.argsort()]  # type: ignore[no-any-return]


def shape_around(matrix: sp.csr_array) -> np.ndarray:
    """``[N, 4]`` logarithms: of the degree, of Â's row sum, and of diag Â² and diag Â³.

    The diagonals are the chances that a random walk is back after two and three steps. Small
    offsets keep zeros finite.
    """
    step = normalised(matrix)
    columns = np.diff(matrix.indptr), step.sum(1), (step * step).sum(1), _triangles(step)
    return np.log(np.stack(columns, 1) + np.array([1, 0.1, 1e-3, 1e-3]))


def lean(matrix: sp.csr_array) -> np.ndarray:
    """The logarithm of what comes into a node over what leaves it, each with one more edge."""
    edge = np.nan_to_num(mean_weights(matrix + matrix.T), nan=1)
    return np.log((matrix.sum(1) + edge) / (matrix.sum(0) + edge))  # type: ignore[no-any-return]
