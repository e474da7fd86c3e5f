"""A few numbers a node that describe the graph around it, whatever its features."""

import numpy as np
import torch
from torch import Tensor

from gnan_lib.spectral.filters import walk_coefficients
from gnan_lib.spectral.topk import Selector


def signature(selector: Selector) -> Tensor:
    """``[N, order + 1]`` logarithms: of the degree, of Â's row sum, and of diag Â² to diag Â^order.

    Â is D^-½ A D^-½, so the diagonals are the chances that a random walk is back after that many
    steps. They are what a node's wavelets hold at the node itself. Small offsets keep zeros finite.
    """
    basis, graph = selector.basis, selector.basis.graph
    degrees = np.diff(graph.offsets)
    sums = np.bincount(np.repeat(graph.nodes, degrees), -graph.weights, basis.num_nodes)
    powers = walk_coefficients(basis.order).to(basis.device, basis.dtype)
    # Under Ψ = I, each node chooses itself.
    diagonal = selector(powers[:1])[0].terms[0, :, 0].to(powers)
    local = np.stack([degrees[graph.nodes.argsort()] + 1, sums + 0.1], axis=1)
    return torch.cat([torch.from_numpy(local).to(powers), diagonal @ powers[2:].T + 1e-3], 1).log()
