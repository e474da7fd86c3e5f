"""A reader's edges as they were given, with their direction and weights."""

from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gnan_lib.datasets.cells import Where


class Links(NamedTuple):
    """Sorted, without loops, and with the weights of an edge's repeats added up.

    Attributes:
        direction: ``none`` if every edge has an equal one back. ``sorted`` if every edge follows
            the order of the nodes or their ids, as where an undirected graph is listed one way:
            that order can give away the labels, and says nothing of a new node.
    """

    edge_index: Tensor
    weights: Tensor | None
    direction: Literal["none", "sorted", "given"]

    @classmethod
    def of(cls, edge_index: Tensor, weights: np.ndarray | None, ids: Sequence[Hashable]) -> "Links":
        """From edges between positions in ``ids``."""
        source, target = edge_index.cpu().numpy()
        kept, shape = source != target, (len(ids), len(ids))
        values = np.ones(len(kept), bool) if weights is None else weights.astype(float)
        matrix = sp.csr_array((values[kept], (source[kept], target[kept])), shape)
        ends = np.stack(matrix.tocoo().coords)
        names = [str(node) for node in ids]
        orders = [np.arange(len(ids)), np.array(names), np.array([n.zfill(24) for n in names])]
        direction: Literal["none", "sorted", "given"] = "given"
        if not (matrix != matrix.T).nnz:
            direction = "none"
        elif any(len(np.unique(np.less(*order[ends]))) == 1 for order in orders):
            direction = "sorted"
        summed = None if weights is None else torch.from_numpy(matrix.data)
        return cls(torch.from_numpy(ends).long(), summed, direction)


def fault_in(weights: np.ndarray, where: Where) -> str:
    """What keeps these numbers from being weights, or nothing."""
    for edge in np.flatnonzero(~((weights >= 0) & (weights < np.inf)))[:1].tolist():
        found = "missing or no number" if np.isnan(weights[edge]) else f"{weights[edge]:g}"
        return f"{where(edge)}: the weight is {found}, but must be a finite number from 0 up."
    return ""


def usable(weights: np.ndarray | None, where: Where) -> tuple[np.ndarray | None, list[str]]:
    """Weights that were found and not asked for: themselves, or else a note on why not."""
    fault = "" if weights is None else fault_in(weights, where)
    return (None, [f"{fault} All weights were left out."]) if fault else (weights, [])
