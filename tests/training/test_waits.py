"""A GPU's epochs never wait for the host. Its code runs here on CPU tensors, under observation."""

from collections import Counter
from dataclasses import replace
from itertools import islice

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from gnan_lib.bench.node import RIVAL_TURNS, race_training
from gnan_lib.datasets.generated import block_model
from gnan_lib.kernels import jit
from gnan_lib.methods import NODE_METHODS
from gnan_lib.spectral.gather import SparseRows
from gnan_lib.training import node
from gnan_lib.training.problem import Problem, build_model

CASES = {
    "top-k": ("gnan-k", {}),
    "candidates": ("gnan-k", {"candidates": 16}),
    "threshold": ("gnan-t", {}),
    "two hops": ("gnan-2hop", {}),
    "plus": ("gnan-plus", {}),
    "plus, directed": ("gnan-plus", {"directed": True}),
}


class Operators(TorchDispatchMode):
    """Counts what PyTorch marks as needing a tensor's values, and notes every result's shape."""

    def __init__(self):
        super().__init__()
        self.waits, self.shapes = Counter(), []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*operator.tags}
        if operator.overloadpacket in (torch.ops.aten.index, torch.ops.aten.index_put_):
            waits = any(index is not None and index.dtype == torch.bool for index in args[1])
        if waits:
            self.waits[str(operator)] += 1
        out = operator(*args, **(kwargs or {}))
        self.shapes.append((operator, getattr(out, "shape", None)))
        return out


class Transfers(TorchFunctionMode):
    def __init__(self, waits):
        super().__init__()
        self.waits = waits

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function.__name__ in ("tolist", "numpy", "cpu", "__array__", "new_tensor", "as_tensor"):
            self.waits[function.__name__] += 1
        return function(*args, **(kwargs or {}))


def training(method, changes, sparse=False):
    problem = Problem.of(block_model(60), 0, torch.device("cpu"))
    if sparse:
        problem = replace(problem, x=SparseRows.of(problem.x.relu()))
    settings = {**NODE_METHODS[method].defaults, **changes}
    torch.manual_seed(0)
    return build_model(method, settings, problem), problem, settings


def observed(epochs, count):
    with Operators() as seen, Transfers(seen.waits):
        list(islice(epochs, count))
    return seen


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_ten_epochs_wait_once_and_keep_their_shapes(monkeypatch, case, sparse):
    monkeypatch.setattr(jit, "on_host", lambda tensor: False)
    epochs = node.epochs(*training(*CASES[case], sparse))
    list(islice(epochs, node.AHEAD))
    first, second = observed(epochs, node.AHEAD), observed(epochs, node.AHEAD)
    assert first.waits == {"tolist": 1}
    assert first.shapes == second.shapes


def test_the_count_sees_the_waits_of_the_cpus_code():
    epochs = node.epochs(*training("gnan-k", {}))
    next(epochs)
    waits = observed(epochs, 3).waits
    assert waits["tolist"] == 3
    assert waits["aten.equal.default"] >= 6


def test_running_ahead_reports_the_same_epoch_and_weights(monkeypatch):
    def trained():
        return node.train(
            *training("mlp", {"dropout": 0, "lr": 0.3, "patience": 4, "max_epochs": 200})
        )

    expected = trained()
    monkeypatch.setattr(jit, "on_host", lambda tensor: False)
    found = trained()
    assert len(found.history) % node.AHEAD
    assert (found.best_epoch, found.history) == (expected.best_epoch, expected.history)
    torch.testing.assert_close(found.model.state_dict(), expected.model.state_dict())


def test_a_benchmarks_turn_on_a_device_trains_one_epoch(monkeypatch):
    monkeypatch.setattr(jit, "on_host", lambda tensor: False)
    _, problem, settings = training("gnan-k", {})
    steps, adam = [], node._adam

    def counted(*arguments):
        optimiser = adam(*arguments)
        optimiser.register_step_post_hook(lambda stepped, *_: steps.append(stepped))
        return optimiser

    monkeypatch.setattr(node, "_adam", counted)
    race_training("exact", problem, "gnan-k", settings, 6, "gat")
    assert sorted(Counter(steps).values()) == [1 + RIVAL_TURNS, 6]


def test_a_graph_edited_on_its_device_is_noticed(monkeypatch):
    monkeypatch.setattr(jit, "on_host", lambda tensor: False)
    model, problem, _ = training("gnan-k", {"dropout": 0})
    before = [model(problem.x, problem.edge_index) for _ in range(3)][-1]
    problem.edge_index[1, :40] = 0
    after = model(problem.x, problem.edge_index)
    assert not torch.allclose(before, after)
    torch.testing.assert_close(after, model(problem.x, problem.edge_index.flip(1)))
