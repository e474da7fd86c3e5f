"""A training epoch of the graph classifier, beside the same network in plain PyG."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import TopKPooling, global_max_pool, global_mean_pool

from gnan_lib.bench.timing import race
from gnan_lib.datasets import tu
from gnan_lib.nn.graph_collection import GraphCollection
from gnan_lib.nn.graph_engines import Engine, TensorEngine, fastest_engine
from gnan_lib.nn.graph_network import WIDTH, GraphClassifier
from gnan_lib.study.experiments.graph import BATCH_SIZE, LEARNING_RATE
from gnan_lib.training.graph import train_epoch

ROUNDS = {"proteins": 5, "nci1": 5, "dd": 3}
RIVAL = "PyG GATConv + TopKPooling"


class PlainNetwork(nn.Module):
    """``GATConv``, ``TopKPooling`` and PyG's readouts, taking over a gPool classifier's weights."""

    def __init__(self, model: GraphClassifier) -> None:
        super().__init__()
        self.convs, self.head = model.convs, model.head
        self.pools = nn.ModuleList()
        for ours in model.pools:
            pool = TopKPooling(WIDTH, model.ratio)
            pool.select.weight = nn.Parameter(ours.get_parameter("weight").detach()[None])
            self.pools.append(pool)

    def forward(self, data: Batch) -> Tensor:
        x, edge_index, batch = data.x, data.edge_index, data.batch
        readouts = []
        for conv, pool in zip(self.convs, self.pools, strict=True):
            x, edge_index, _, batch, _, _ = pool(
                conv(x, edge_index).relu(), edge_index, None, batch
            )
            readouts.append(torch.cat([global_max_pool(x, batch), global_mean_pool(x, batch)], 1))
        return self.head(sum(readouts))


def _plain_epoch(
    model: GraphClassifier, graphs: GraphCollection, train: Tensor, device: torch.device
) -> Callable[[], None]:
    network = PlainNetwork(model)
    optimizer = torch.optim.Adam(network.parameters(), LEARNING_RATE)
    dataset = [Data(*graphs.batch(graph)[:2], y=graphs.labels[graph]) for graph in train.split(1)]
    loader = DataLoader(dataset, BATCH_SIZE, shuffle=True)

    def epoch() -> None:
        for data in loader:
            data = data.to(device)
            optimizer.zero_grad()
            functional.cross_entropy(network(data), data.y).backward()
            optimizer.step()

    return epoch


def _our_epoch(engine: Engine, train: Tensor) -> Callable[[], None]:
    optimizer = torch.optim.Adam(engine.model.parameters(), LEARNING_RATE, fused=True)
    return lambda: train_epoch(engine, optimizer, train[torch.randperm(len(train))], BATCH_SIZE)


def _model(graphs: GraphCollection, device: torch.device, pooling: str) -> GraphClassifier:
    torch.manual_seed(0)
    return GraphClassifier(graphs.x.size(1), int(graphs.labels.max()) + 1, pooling).to(device)


def measure(device: torch.device, rounds: dict[str, int] = ROUNDS) -> list[dict[str, Any]]:
    """Median seconds an epoch. On a CPU, PyG may use every core; the kernel uses one."""
    rows = []
    for dataset, count in rounds.items():
        graphs = tu.load(dataset)
        train = tu.split_graphs(len(graphs), 0).train
        model, resident = partial(_model, graphs, device), graphs.to(device)
        rivals = {
            RIVAL: _plain_epoch(model("gpool"), graphs, train, device),
            "gnan-lib, gPool": _our_epoch(fastest_engine(model("gpool"), resident), train),
            "gnan-lib, Self-Attention Pooling": _our_epoch(
                fastest_engine(model("self-attention"), resident), train
            ),
        }
        if device.type == "cpu":
            engine = TensorEngine(model("gpool"), resident)
            rivals["gnan-lib, gPool without the kernel"] = _our_epoch(engine, train)
        times = race(rivals, device, count)
        rows += [
            {
                "work": f"training epoch, {dataset.upper()}",
                "implementation": name,
                "seconds": seconds,
                "speed_up": times[RIVAL] / seconds,
            }
            for name, seconds in times.items()
        ]
    return rows
