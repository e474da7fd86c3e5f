"""The graph classifier's epoch beside plain PyG's, and the pooling layer beside ``SAGPooling``."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import (
    GATConv,
    GCNConv,
    SAGPooling,
    TopKPooling,
    global_max_pool,
    global_mean_pool,
)

from gnan_lib.bench.timing import race
from gnan_lib.datasets import tu
from gnan_lib.nn.graph_collection import GraphCollection
from gnan_lib.nn.graph_engines import Engine, TensorEngine, fastest_engine
from gnan_lib.nn.graph_network import WIDTH, GraphClassifier
from gnan_lib.nn.graph_pooling import SelfAttentionPooling
from gnan_lib.study.experiments.graph import BATCH_SIZE, LEARNING_RATE
from gnan_lib.training.graph import train_epoch

ROUNDS = {"proteins": 5, "nci1": 5, "dd": 3}
RIVAL = "PyG GATConv + TopKPooling"
LAYER_BATCHES = {"proteins": (4, 16, BATCH_SIZE, 256), "dd": (4, 16, BATCH_SIZE, 128)}
LAYER = "gnan-lib SelfAttentionPooling"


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


def _layer_rows(device: torch.device, dataset: str, size: int) -> list[dict[str, Any]]:
    """Forward and backward after the first block, where one-hot features tie most often.

    ``speed_up`` is over the faster ``SAGPooling``: with PyG's default scorer, or with its paper's.
    """
    graphs = tu.load(dataset).to(device)
    torch.manual_seed(size)
    conv, batches = GATConv(graphs.x.size(1), WIDTH).to(device), []
    for numbers in torch.randperm(len(graphs)).split(size)[: max(2, 300 // size)][:8]:
        x, edge_index, batch = graphs.batch(numbers)
        with torch.no_grad():
            x, attention = conv(x, edge_index, return_attention_weights=True)
        leaves = x.relu().requires_grad_(), attention[1].requires_grad_()
        batches.append((leaves, edge_index, batch, attention, torch.randn_like(x)))

    def passes(pool: nn.Module) -> None:
        for leaves, edge_index, batch, attention, gradient in batches:
            more = {} if isinstance(pool, SAGPooling) else {"attention": attention}
            pooled = pool(leaves[0], edge_index, batch=batch, **more)[0]
            wanted = (*leaves, *pool.parameters())
            torch.autograd.grad(pooled, wanted, gradient[: len(pooled)], allow_unused=True)

    pools = {
        "PyG SAGPooling": SAGPooling(WIDTH, 0.8),
        "PyG SAGPooling with GCNConv": SAGPooling(WIDTH, 0.8, GCNConv),
        LAYER: SelfAttentionPooling(WIDTH, 0.8),
    }
    nodes = sum(len(batch) for _, _, batch, *_ in batches) // len(batches)
    rivals = {name: partial(passes, pool.to(device)) for name, pool in pools.items()}
    # Small ties are settled in plain Python at first, which a long warm-up uses up.
    times = race(rivals, device, 3 if nodes > 4000 else 9, 1 if nodes > 256 else 15)
    best = min(seconds for name, seconds in times.items() if name != LAYER)
    return [
        {
            "kind": "layer",
            "work": f"{size} graphs of {dataset.upper()}",
            "nodes": nodes,
            "implementation": name,
            "seconds": seconds / len(batches),
            "speed_up": best / seconds,
        }
        for name, seconds in times.items()
    ]


def measure(
    device: torch.device,
    rounds: dict[str, int] = ROUNDS,
    layer_batches: Mapping[str, Sequence[int]] = LAYER_BATCHES,
) -> list[dict[str, Any]]:
    """Median seconds an epoch, then a layer's call. PyG may use every core; the kernels use one."""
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
                "kind": "epoch",
                "work": f"training epoch, {dataset.upper()}",
                "implementation": name,
                "seconds": seconds,
                "speed_up": times[RIVAL] / seconds,
            }
            for name, seconds in times.items()
        ]
    for dataset, sizes in layer_batches.items():
        rows += [row for size in sizes for row in _layer_rows(device, dataset, size)]
    return rows
