"""``TwoHopGNAN`` at the authors' widths, against the same model in plain sparse PyTorch."""

import torch

from gnan_lib.bench.node import Row, race_training, warm_up
from gnan_lib.datasets.node import load_graph
from gnan_lib.study.experiments.node_settings import TWO_HOP, settings_for
from gnan_lib.training.problem import Problem

EPOCHS = {"cora": 100, "citeseer": 100, "chameleon": 50, "pubmed": 10}


def measure(device: torch.device) -> list[Row]:
    warm_up(device)
    rows = []
    for graph, length in EPOCHS.items():
        problem = Problem.of(load_graph(graph), 0, device, graph)
        settings = settings_for(TWO_HOP, graph, "published")
        rows += race_training("exact", problem, TWO_HOP, settings, length, "sparse")
    return rows
