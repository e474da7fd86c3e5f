"""Seeded graphs that need no download."""

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from gnan_lib.datasets.node import MASKS, simple_edges
from gnan_lib.datasets.splits import stratified_masks


def block_model(
    nodes: int = 400,
    homophily: float = 0.1,
    *,
    classes: int = 2,
    degree: float = 8,
    features: int = 16,
    signal: float = 1.0,
    splits: int = 1,
    seed: int = 0,
) -> Data:
    """A contextual block model: Gaussian features around a class mean, and edges by class.

    Args:
        homophily: The chance that an edge joins two nodes of one class.
        signal: The distance between class means, in standard deviations of the noise.
    """
    if not 0 <= homophily <= 1:
        raise ValueError(f"homophily must lie between 0 and 1, not {homophily}.")
    if not 2 <= classes <= min(features, nodes // 5):
        raise ValueError("Use at least two classes, with a feature and five nodes for each.")
    random = np.random.default_rng(seed)
    labels = np.arange(nodes) % classes
    source = random.integers(nodes, size=round(nodes * degree / 2))
    other = random.integers(1, classes, len(source)) * (random.random(len(source)) >= homophily)
    target = (
        random.integers(nodes // classes, size=len(source)) * classes + (source + other) % classes
    )
    x = random.normal(size=(nodes, features)) + signal / 2**0.5 * np.eye(classes, features)[labels]
    edge_index = simple_edges(torch.from_numpy(np.stack([source, target])), nodes)
    y = torch.from_numpy(labels)
    masks = dict(zip(MASKS, stratified_masks(y, splits), strict=True))
    return Data(torch.from_numpy(x).float(), edge_index, y=y, **masks)


def hub_edges(nodes: int, degree: float = 8, seed: int = 0) -> Tensor:
    """Edges whose degrees follow a power law with exponent 2.5, so hubs grow with the graph."""
    random = np.random.default_rng(seed)
    ends = (nodes * random.random((2, round(nodes * degree / 2))) ** 3).astype(np.int64)
    return simple_edges(torch.from_numpy(random.permutation(nodes)[ends]), nodes)
