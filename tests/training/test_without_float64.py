"""Apple's GPUs have no float64. CPU tensors that claim to be on one stand in for them."""

import pytest
import torch
from torch.overrides import TorchFunctionMode

from gnan_lib.datasets.generated import block_model
from gnan_lib.datasets.node import node_homophily
from gnan_lib.datasets.objects import as_graph
from gnan_lib.nn.evidence import Labelled
from gnan_lib.training import node
from gnan_lib.training.inputs import Inputs
from gnan_lib.training.problem import Problem
from gnan_lib.training.runtime import resolve_device

MPS = torch.device("mps")


class OnMps(torch.Tensor):
    device, is_mps = MPS, True


class Mps(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        devices = [torch.device(a) for a in args[1:] if isinstance(a, str | torch.device)]
        if func is torch.Tensor.cpu or (func is torch.Tensor.to and devices):
            dtype = next((a for a in args if isinstance(a, torch.dtype)), args[0].dtype)
            result = args[0].to(dtype).as_subclass(OnMps if MPS in devices else torch.Tensor)
        else:
            result = func(*args, **(kwargs or {}))
        if isinstance(result, OnMps) and result.dtype == torch.float64:
            raise TypeError("MPS has no float64")
        return result


@pytest.fixture
def data():
    return block_model(60, signal=3)


def test_the_stand_in_refuses_float64():
    with Mps(), pytest.raises(TypeError, match="no float64"):
        torch.ones(2).to(MPS).double()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_features_are_scaled_and_predictions_scored(data, dtype):
    data.x = data.x.to(dtype)
    on_cpu = Problem.of(data, 0, torch.device("cpu"))
    with Mps():
        problem = Problem.of(data, 0, MPS)
        assert problem.x.is_mps
        assert node.accuracy(problem.x, problem) == node.accuracy(on_cpu.x, on_cpu)
    assert torch.equal(problem.x, on_cpu.x)


def test_a_users_features_are_scaled(data):
    graph = as_graph(data.update({"x": data.x.double()}))
    inputs = Inputs.of(graph, data.train_mask[:, 0])
    with Mps():
        x = inputs(graph, MPS, 1)
    assert x.is_mps
    assert torch.equal(x, Problem.of(data, 0, torch.device("cpu")).x)


def test_homophily_is_measured(data):
    with Mps():
        found = node_homophily(data.edge_index.to(MPS), data.y.to(MPS))
    expected = node_homophily(data.edge_index, data.y)
    assert found.tolist() == pytest.approx(expected.tolist(), nan_ok=True)


def test_evidence_is_weighed(data, monkeypatch):
    def weigh(device):
        return Labelled(data.x.to(device), torch.arange(60), data.y.to(device)).evidence()

    expected, gradient = weigh("cpu"), torch.autograd.grad
    monkeypatch.setattr(
        torch.autograd, "grad", lambda *a, **k: [gradient(*a, **k)[0].as_subclass(OnMps)]
    )
    with Mps():
        found = weigh(MPS)
    assert found.tolist() == expected.tolist()


@pytest.mark.skipif(torch.mps.is_available(), reason="needs a machine without an Apple GPU")
def test_an_absent_apple_gpu_is_named():
    with pytest.raises(ValueError, match="finds no device 'mps'"):
        resolve_device("mps")
