"""The normalised Laplacian of an edge list, arranged by connected component."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor


def undirected(edge_index: Tensor, num_nodes: int) -> sp.csr_array:
    """The 0/1 adjacency matrix: edges go both ways, duplicates merge and self-loops drop."""
    if edge_index.dim() != 2 or len(edge_index) != 2 or edge_index.is_floating_point():
        raise ValueError(
            f"edge_index must hold integers and have shape [2, E], not {edge_index.dtype} "
            f"{list(edge_index.shape)}."
        )
    edges = edge_index.cpu().numpy()
    if edges.size and not 0 <= edges.min() <= edges.max() < num_nodes:
        raise ValueError(
            f"edge_index names nodes {edges.min()} to {edges.max()}, but there are {num_nodes}."
        )
    edges = edges[:, edges[0] != edges[1]]
    rows, columns = np.hstack([edges, edges[::-1]])
    adjacency = sp.csr_array((np.ones(len(rows)), (rows, columns)), shape=(num_nodes, num_nodes))
    adjacency.data[:] = 1
    return adjacency


class ShiftedLaplacian(NamedTuple):
    """L − I = −D^-½ A D^-½ in compressed rows; an isolated node's row is empty.

    Nodes are renumbered as *positions*: by component, so that work on a node spans only its own
    component, and within one by degree, which makes the kernels' inner loops predictable.

    Attributes:
        nodes: The node at each position.
        start: The first position of each position's component; ``stop`` is one past its last.
    """

    offsets: np.ndarray
    columns: np.ndarray
    weights: np.ndarray
    nodes: np.ndarray
    start: np.ndarray
    stop: np.ndarray


def shifted_laplacian(edge_index: Tensor, num_nodes: int, dtype: torch.dtype) -> ShiftedLaplacian:
    """Build it from any edge list, as :func:`undirected` reads one."""
    adjacency = undirected(edge_index, num_nodes)
    _, component = connected_components(adjacency, directed=False)
    nodes = np.lexsort((np.diff(adjacency.indptr), component))
    adjacency = adjacency[nodes][:, nodes].sorted_indices()
    degree = np.diff(adjacency.indptr).astype(float)
    weights = -1 / np.sqrt(np.repeat(degree, np.diff(adjacency.indptr)) * degree[adjacency.indices])
    sizes = np.bincount(component)
    stop = np.repeat(sizes.cumsum(), sizes)
    return ShiftedLaplacian(
        offsets=adjacency.indptr.astype(np.int64),
        columns=adjacency.indices.astype(np.int32),
        weights=torch.from_numpy(weights).to(dtype).numpy(),
        nodes=nodes,
        start=stop - np.repeat(sizes, sizes),
        stop=stop,
    )


def dense_laplacian(edge_index: Tensor, num_nodes: int) -> Tensor:
    """L = I − D^-½ A D^-½ in float64, with 1 on the diagonal for an isolated node."""
    adjacency = torch.from_numpy(undirected(edge_index, num_nodes).toarray())
    scale = adjacency.sum(1).clamp(min=1).rsqrt()
    return torch.eye(num_nodes, dtype=torch.float64) - scale[:, None] * adjacency * scale
