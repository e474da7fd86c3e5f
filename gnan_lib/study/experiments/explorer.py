"""The runs behind the ego-network explorer."""

from collections.abc import Sequence

from gnan_lib.study.experiments.gnan import EGO_NODE, ego_network
from gnan_lib.study.spec import Cell

EXPLORER_NODES = (EGO_NODE, 55, 61, 75, 76, 96)
"""CiteSeer's first nodes that meet ``EGO_NODE``'s rule and lie over three hops from each other."""


def ego_explorer(
    profile: str = "published", graph: str | None = None, nodes: Sequence[int] | None = None
) -> list[Cell]:
    """Figure 1's GNAN-K from several centres, which share one training. A row is a node."""
    if nodes is None:  # The quick profile's graph is Texas, whose nodes stop at 182.
        usual = profile != "quick" and graph in (None, "citeseer")
        nodes = EXPLORER_NODES if usual else (0, EGO_NODE)
    return [
        Cell(cell.dataset, str(node), cell.runs)
        for node in nodes
        for cell in ego_network(profile, graph, node, methods="gnan-k")
    ]


EXPERIMENTS = {"gnan-ego-explorer": ego_explorer}
