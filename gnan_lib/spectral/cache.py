"""What layers remember about the graph that they last saw."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar
from weakref import WeakSet

import torch
from torch import Tensor

T = TypeVar("T")


class _Graph:
    def __init__(self, edge_index: Tensor, num_nodes: int) -> None:
        self.edge_index, self.num_nodes = edge_index.clone(), num_nodes
        self.derived: dict[Hashable, Any] = {}

    def matches(self, edge_index: Tensor, num_nodes: int) -> bool:
        """By content, since a tensor can be edited in place and its address can be reused."""
        mine = self.edge_index
        alike = (num_nodes, edge_index.device, edge_index.dtype, edge_index.shape)
        return alike == (self.num_nodes, mine.device, mine.dtype, mine.shape) and torch.equal(
            mine, edge_index
        )


_IN_USE: WeakSet[_Graph] = WeakSet()


class GraphCache:
    """Holds one graph's basis and a layer's last selection. Copies and pickles start empty.

    Layers on the same graph share its basis, which is freed when the last of them moves on.
    """

    def __init__(self) -> None:
        self._graph: _Graph | None = None
        self._last: tuple[Hashable, Tensor, Any] | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return GraphCache, ()

    def visit(self, edge_index: Tensor, num_nodes: int) -> None:
        """Switch to this graph."""
        if self._graph and self._graph.matches(edge_index, num_nodes):
            return
        self._graph = self._last = None
        known = next(
            (graph for graph in list(_IN_USE) if graph.matches(edge_index, num_nodes)), None
        )
        self._graph = known or _reusable(lambda: _Graph(edge_index, num_nodes))
        _IN_USE.add(self._graph)

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        """Something that depends on the graph and ``key`` alone."""
        assert self._graph, "visit() a graph first"
        if key not in self._graph.derived:
            self._graph.derived[key] = _reusable(make)
        found: T = self._graph.derived[key]
        return found

    def latest(self, key: Hashable, argument: Tensor, compute: Callable[[Tensor], T]) -> T:
        """``compute(argument)``, reused if the last call had the same key and an equal argument.

        A validation pass and the next training step have the same filter, and so one selection.
        """
        if not (self._last and self._last[0] == key and torch.equal(self._last[1], argument)):
            self._last = None  # Free it before making the next.
            self._last = key, argument.detach(), _reusable(lambda: compute(argument.detach()))
        found: T = self._last[2]
        return found


def _reusable(make: Callable[[], T]) -> T:
    """Tensors made in inference mode could not be used in a later training step."""
    with torch.inference_mode(False), torch.no_grad():
        return make()
