"""One node's attention over its neighbourhood, for both chapters' Figure 1."""

from dataclasses import dataclass

import networkx as nx
import numpy as np

from gnan_lib.site import theme
from gnan_lib.study.store import Record

CLASS_COLOURS = (*theme.PALETTE, "#B8A900")


@dataclass(frozen=True)
class Ego:
    """A neighbourhood whose first node is its centre, and that node's attention, a row a head.

    The last row is the second layer's single head.
    ``by_hop`` has one bin for each distance up to the radius, and one for everything beyond.
    """

    nodes: list[int]
    labels: list[int]
    edges: list[list[int]]
    attention: np.ndarray
    by_hop: np.ndarray

    @classmethod
    def of(cls, record: Record) -> "Ego":
        facts = record.details
        arrays = np.array(facts["attention"]), np.array(facts["by_hop"])
        return cls(facts["nodes"], facts["labels"], facts["edges"], *arrays)

    def graph(self) -> tuple[nx.Graph, dict[int, np.ndarray]]:
        """The neighbourhood, and where to draw each node."""
        graph = nx.empty_graph(self.nodes)
        graph.add_edges_from(self.edges)
        start = nx.kamada_kawai_layout(graph) if len(graph) <= 300 else None
        return graph, nx.spring_layout(graph, pos=start, iterations=15 if start else 50, seed=0)
