"""How much of a reader's edges a method is given: their direction, their weights, or neither."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from gnan_lib.datasets.own import Graph
from gnan_lib.methods import NODE_METHODS
from gnan_lib.nn.evidence import Labelled
from gnan_lib.spectral.laplacian import undirected
from gnan_lib.training.inputs import Unfamiliar
from gnan_lib.training.problem import Problem

WORDS = {"directed": "direction", "weighted": "weights"}


def offered(graph: Graph) -> list[str]:
    """The settings among ``WORDS`` for which this graph has something."""
    has = {
        "directed": graph.links.direction == "given",
        "weighted": graph.links.weights is not None,
    }
    return [name for name in WORDS if has[name]]


def edge_settings(
    method: str, settings: Mapping[str, Any], graph: Graph, problem: Problem
) -> dict[str, Any]:
    """Unless the caller chose: any weights, and direction if it bears on the labels."""
    takes = NODE_METHODS[method].optional
    open_ = [name for name in offered(graph) if name in takes and name not in settings]
    found = {**settings, "weighted": True} if "weighted" in open_ else {**settings}
    known = Labelled(problem.x, problem.train, problem.labels[problem.train])
    weights = graph.links.weights if found.get("weighted") else None
    if "directed" in open_ and known.direction_matters(graph.links.edge_index, weights):
        found["directed"] = True
    return found


def with_edges(problem: Problem, graph: Graph, settings: Mapping[str, Any]) -> Problem:
    """The problem of the plain graph, with as much more of its edges as the settings ask for."""
    (listed, weights, direction), device = graph.links, problem.edge_index.device
    if not listed.numel():
        return problem
    if settings.get("directed"):
        problem = replace(problem, edge_index=listed.to(device))
        if direction == "none":
            warnings.warn(
                "The model reads the edges' direction, but every edge here goes both ways.",
                Unfamiliar,
                stacklevel=3,
            )
    if not settings.get("weighted"):
        return problem
    if weights is None:
        raise ValueError(
            "The model reads edge weights, and this graph has none that it can use. Give them as "
            "edge_weight, as the edge attribute 'weight', or as a column that --weight names. "
            + " ".join(note for note in graph.notes if "weight" in note)
        )
    if not settings.get("directed"):
        matrix = undirected(listed, problem.nodes, weights)
        weights = torch.from_numpy(np.asarray(matrix[tuple(graph.edge_index.numpy())]))
    return replace(problem, edge_weight=weights.float().to(device))
