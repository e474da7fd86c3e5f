"""What layers remember about the graph that they last saw.

Threads may share all of it. A call holds its own graph from start to end, and whatever is stored is
stored whole, so the worst that a race can do is to compute something twice.
"""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar
from weakref import WeakValueDictionary, ref

import torch
from torch import Tensor

from gnan_lib.kernels import jit

T = TypeVar("T")


class _Copy:
    """A tensor as it was, to tell whether another equals it."""

    def __init__(self, tensor: Tensor | None) -> None:
        self.content = None if tensor is None else tensor.clone()
        self._seen: tuple[ref[Tensor], int] | None = None

    def equals(self, other: Tensor | None) -> bool:
        """By content, since a tensor can be edited in place and its address can be reused.

        That would wait for a device. There, a tensor that was found equal stays so for as long as
        PyTorch counts no edit to it.
        """
        own, seen = self.content, self._seen
        if own is None or other is None:
            return own is other
        counted = not (jit.on_host(other) or other.is_inference())
        if counted and seen and seen[0]() is other and seen[1] == other._version:
            return True
        equal = (own.device, own.dtype) == (other.device, other.dtype) and torch.equal(own, other)
        if equal and counted:
            self._seen = ref(other), other._version
        return equal


class KnownGraph:
    """A graph, and whatever has been derived from it alone."""

    def __init__(self, edge_index: Tensor, num_nodes: int, edge_weight: Tensor | None) -> None:
        self._edges, self._weights = _Copy(edge_index), _Copy(edge_weight)
        assert self._edges.content is not None
        self.edge_index, self.edge_weight = self._edges.content, self._weights.content
        self.num_nodes = num_nodes
        self._derived: dict[Hashable, Any] = {}

    def matches(self, edge_index: Tensor, num_nodes: int, edge_weight: Tensor | None) -> bool:
        return (
            num_nodes == self.num_nodes
            and self._edges.equals(edge_index)
            and self._weights.equals(edge_weight)
        )

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        """Something that depends on the graph and ``key`` alone."""
        if key not in self._derived:
            self._derived.setdefault(key, _reusable(make))
        found: T = self._derived[key]
        return found


_IN_USE: WeakValueDictionary[int, KnownGraph] = WeakValueDictionary()


class GraphCache:
    """Holds one graph and a layer's last selection. Copies and pickles start empty.

    Layers on the same graph share its basis, which is freed when the last of them moves on.
    """

    def __init__(self) -> None:
        self._graph: KnownGraph | None = None
        self._last: tuple[Hashable, Tensor, Any] | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return GraphCache, ()

    def on(
        self, edge_index: Tensor, num_nodes: int, edge_weight: Tensor | None = None
    ) -> KnownGraph:
        """This graph, which replaces the one that was held."""
        given = edge_index, num_nodes, edge_weight
        if (held := self._graph) and held.matches(*given):
            return held
        self._graph = self._last = held = None
        others = (reference() for reference in _IN_USE.valuerefs())
        graph = next((other for other in others if other and other.matches(*given)), None)
        self._graph = graph = graph or _reusable(lambda: KnownGraph(*given))
        _IN_USE[id(graph)] = graph
        return graph

    def latest(self, key: Hashable, argument: Tensor, compute: Callable[[Tensor], T]) -> T:
        """``compute(argument)``, reused if the last call had the same key and an equal argument.

        A validation pass and the next training step have the same filter, and so one selection.
        The key must tell one graph from another.
        """
        last = self._last
        if not (last and last[0] == key and torch.equal(last[1], argument)):
            self._last = last = None  # Free it before making the next.
            given = argument.detach()
            self._last = last = key, given, _reusable(lambda: compute(given))
        found: T = last[2]
        return found


def _reusable(make: Callable[[], T]) -> T:
    """Tensors made in inference mode could not be used in a later training step."""
    with torch.inference_mode(False), torch.no_grad():
        return make()
