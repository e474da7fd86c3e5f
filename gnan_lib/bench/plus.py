"""GNAN+'s epoch with ``fit``'s defaults, beside the tuned GCN's with its own, and a GAT's."""

import torch

from gnan_lib.bench.node import Row, race_training, warm_up
from gnan_lib.datasets.node import load_graph
from gnan_lib.methods import NODE_METHODS
from gnan_lib.training.problem import Problem

PLUS = NODE_METHODS["gnan-plus"].defaults

EPOCHS = 200
GRAPHS = ("texas", "cora", "squirrel-filtered", "actor", "minesweeper", "pubmed", "physics")


def measure(device: torch.device) -> list[Row]:
    warm_up(device)
    rows = []
    for graph in GRAPHS:
        problem = Problem.of(load_graph(graph), 0, device, graph, row_norm=PLUS["row_norm"])
        rows += race_training("exact", problem, "gnan-plus", PLUS, EPOCHS, "gcn gat")
    return rows
