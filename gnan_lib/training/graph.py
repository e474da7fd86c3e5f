"""Train a graph classifier on one split, and test the epoch that validated best."""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor
from torch_geometric.utils import degree

from gnan_lib.datasets import tu
from gnan_lib.errors import StudyError
from gnan_lib.nn.graph_collection import GraphCollection
from gnan_lib.nn.graph_engines import Engine, fastest_engine
from gnan_lib.nn.graph_network import GraphClassifier
from gnan_lib.study.spec import Outcome, RunSpec

EVALUATION_BATCH = 512


@dataclass(frozen=True)
class Trained:
    """An engine whose model is back at its best epoch, in evaluation mode."""

    engine: Engine
    split: tu.Split
    validation_correct: list[int]
    best_epoch: int


def train_epoch(
    engine: Engine, optimizer: torch.optim.Optimizer, graphs: Tensor, batch_size: int
) -> None:
    """One pass over these graphs, in this order."""
    engine.model.train()
    for batch in graphs.split(batch_size):
        engine.backward(batch)
        optimizer.step()


def predict(engine: Engine, graphs: Tensor) -> Tensor:
    """The class of each of these graphs, on the CPU."""
    engine.model.eval()
    logits = torch.cat([engine.logits(batch) for batch in graphs.split(EVALUATION_BATCH)]).cpu()
    if not logits.isfinite().all():
        raise StudyError("Training diverged: the logits are not finite. Lower the learning rate.")
    return logits.argmax(dim=1)


def train(spec: RunSpec, graphs: GraphCollection, device: torch.device) -> Trained:
    """Adam until ``epochs``, or until validation accuracy has not risen for ``patience`` epochs."""
    settings = spec.settings
    split = tu.split_graphs(len(graphs), spec.split)
    classes = int(graphs.labels.max()) + 1
    model = GraphClassifier(graphs.x.size(1), classes, spec.method, settings["ratio"]).to(device)
    engine = fastest_engine(model, graphs.to(device))
    optimizer = torch.optim.Adam(model.parameters(), settings["lr"], fused=True)
    # A generator of its own, so that under one seed every method sees the same batches.
    shuffle = torch.Generator().manual_seed(spec.seed)
    history: list[int] = []
    for epoch in range(1, settings["epochs"] + 1):
        order = split.train[torch.randperm(len(split.train), generator=shuffle)]
        train_epoch(engine, optimizer, order, settings["batch_size"])
        correct = int((predict(engine, split.validation) == graphs.labels[split.validation]).sum())
        if correct > max(history, default=-1):
            best_epoch, best_state = epoch, copy.deepcopy(model.state_dict())
        history.append(correct)
        if epoch - best_epoch >= settings.get("patience", settings["epochs"]):
            break
    model.load_state_dict(best_state)
    return Trained(engine, split, history, best_epoch)


@torch.no_grad()
def _block_statistics(engine: Engine, graphs: Tensor) -> dict[str, list[float]]:
    """By block: the mean gate, and the mean total variation of attention from uniform."""
    gates, distances = [], []
    for ((_, payer), alpha), pooled in engine.model.blocks(*engine.collection.batch(graphs)):
        neighbours = degree(payer)
        distance = (alpha[:, 0] - 1 / neighbours[payer]).abs().sum() / (2 * len(neighbours))
        distances.append(round(float(distance), 4))
        gates.append(round(float(pooled[-1].mean()), 4))
    return {"mean_gate": gates, "attention_from_uniform": distances}


def run(spec: RunSpec, device: torch.device) -> Outcome:
    """Test and validation accuracy; predictions are in the order of the split's test graphs."""
    graphs = tu.load(spec.dataset)
    trained = train(spec, graphs, device)
    split = trained.split
    predictions = predict(trained.engine, split.test)
    return Outcome(
        metrics={
            "test_accuracy": float((predictions == graphs.labels[split.test]).double().mean()),
            "validation_accuracy": max(trained.validation_correct) / len(split.validation),
        },
        details={
            "best_epoch": trained.best_epoch,
            "split_sizes": [len(part) for part in split],
            "validation_correct": trained.validation_correct,
            "test_predictions": predictions.tolist(),
            **_block_statistics(trained.engine, split.validation),
        },
    )
