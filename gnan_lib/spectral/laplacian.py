"""The normalised Laplacian of an edge list, arranged by connected component."""

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse import csgraph
from torch import Tensor

from gnan_lib.kernels.basis import ShiftedLaplacian

COLOUR_ROUNDS = 4


def undirected(
    edge_index: Tensor, num_nodes: int, edge_weight: Tensor | None = None
) -> sp.csr_array:
    """The adjacency matrix: edges go both ways and self-loops drop.

    An edge that is listed more than once, in either direction, gets the mean of its weights.
    """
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
    distinct, shape = edges[0] != edges[1], (num_nodes, num_nodes)
    pairs = tuple(np.hstack([edges[:, distinct], edges[::-1, distinct]]))
    adjacency = sp.csr_array((np.ones(len(pairs[0])), pairs), shape)
    if edge_weight is None:
        adjacency.data[:] = 1
        return adjacency
    weights = edge_weight.detach().cpu().double().numpy()
    if weights.shape != distinct.shape:
        raise ValueError(
            f"edge_weight must have shape [{len(distinct)}], not {list(weights.shape)}."
        )
    if not ((weights >= 0) & (weights < np.inf)).all():
        raise ValueError("Edge weights must be finite and not negative.")
    sums = sp.csr_array((np.tile(weights[distinct], 2), pairs), shape)
    adjacency.data = sums.data / adjacency.data
    adjacency.eliminate_zeros()
    return adjacency


def _scrambled(labels: np.ndarray) -> np.ndarray:
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        labels = (labels ^ labels >> np.uint64(29)) * np.uint64(multiplier)
    return labels


def _around(adjacency: sp.csr_array, labels: np.ndarray) -> np.ndarray:
    """A hash of each node's neighbours' labels and edge weights, whatever their order."""
    weights = adjacency.data.astype(np.float32).view(np.uint32)
    sums = np.zeros(adjacency.nnz + 1, np.uint64)
    np.cumsum(_scrambled(labels[adjacency.indices] + weights), out=sums[1:])
    return np.diff(sums[adjacency.indptr])


def _arranged(adjacency: sp.csr_array, component: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The node at each position, and each position's colour: a hash of its surroundings.

    Positions go by component, so that work on a node spans only its own, and then by degree, which
    makes the kernels' loops predictable. Nodes of one colour follow a breadth-first search, twins
    together. That lays a hub's leaves, or a tree's cousins, side by side, where they form runs.
    """
    count, degree = len(component), np.diff(adjacency.indptr)
    colour = np.zeros(count, np.uint64)
    for _ in range(COLOUR_ROUNDS):
        colour = _scrambled(colour) + _around(adjacency, colour)
    # One search covers every component, from an extra node that is joined to each one's hub.
    by_degree = np.lexsort((degree, component))
    hubs = by_degree[np.bincount(component).cumsum() - 1]
    columns, offsets = np.append(adjacency.indices, hubs), np.append(adjacency.indptr, 0)
    offsets[-1] = len(columns)
    joined = sp.csr_array((np.ones(len(columns)), columns, offsets), (count + 1, count + 1))
    order, parent = csgraph.breadth_first_order(joined, count)
    twins = _around(adjacency, _scrambled(np.arange(count, dtype=np.uint64)))
    nodes = np.lexsort((twins, order.argsort()[parent[:count]], colour, degree, component))
    return nodes, colour[nodes]


def shifted_laplacian(
    edge_index: Tensor, num_nodes: int, dtype: torch.dtype, edge_weight: Tensor | None = None
) -> ShiftedLaplacian:
    """Build it from any edge list, as :func:`undirected` reads one."""
    adjacency = undirected(edge_index, num_nodes, edge_weight)
    _, component = csgraph.connected_components(adjacency, directed=False)
    nodes, colour = _arranged(adjacency, component)
    adjacency = adjacency[nodes][:, nodes].sorted_indices()
    degree = adjacency.sum(1)
    ends = np.repeat(degree, np.diff(adjacency.indptr)) * degree[adjacency.indices]
    sizes = np.bincount(component)
    stop = np.repeat(sizes.cumsum(), sizes)
    changes = np.flatnonzero((colour[1:] != colour[:-1]) | (stop[1:] != stop[:-1])) + 1
    changes = np.append(changes, num_nodes)
    return ShiftedLaplacian(
        offsets=adjacency.indptr.astype(np.int64),
        columns=adjacency.indices.astype(np.int32),
        weights=torch.from_numpy(-adjacency.data / np.sqrt(ends)).to(dtype).numpy(),
        nodes=nodes,
        start=stop - np.repeat(sizes, sizes),
        stop=stop,
        alike=np.repeat(changes, np.diff(changes, prepend=0)),
    )


def neighbourly_order(graph: ShiftedLaplacian) -> np.ndarray:
    """All positions, by component, and within one along a tree of its strongest edges."""
    shape, firsts = (len(graph.nodes),) * 2, np.unique(graph.start)
    bridges = sp.csr_array((np.ones(len(firsts) - 1), (firsts[:-1], firsts[1:])), shape)
    joined = sp.csr_array((graph.weights, graph.columns, graph.offsets), shape) + bridges
    joined.indices, joined.indptr = joined.indices.astype(np.int32), joined.indptr.astype(np.int32)
    order, _ = csgraph.depth_first_order(csgraph.minimum_spanning_tree(joined), 0, directed=False)
    grouped: np.ndarray = order[graph.start[order].argsort(stable=True)].astype(np.int64)
    return grouped


def dense_laplacian(
    edge_index: Tensor, num_nodes: int, edge_weight: Tensor | None = None
) -> Tensor:
    """L = I − D^-½ A D^-½ in float64, with 1 on the diagonal for an isolated node."""
    adjacency = torch.from_numpy(undirected(edge_index, num_nodes, edge_weight).toarray())
    scale = adjacency.sum(1).rsqrt().nan_to_num(posinf=0)
    return torch.eye(num_nodes, dtype=torch.float64) - scale[:, None] * adjacency * scale
