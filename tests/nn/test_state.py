"""Threads, forks, second-order gradients, resets, and the kernels' disk cache."""

import copy
import gc
import multiprocessing
import os
import shutil
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import oracle
import pytest
import torch
from torch.testing import assert_close
from torch_geometric.nn.inits import reset

from gnan_lib import GNAN, GNANConv, GNANPlus, kernels
from gnan_lib.datasets.generated import block_model
from gnan_lib.methods import fit_defaults
from gnan_lib.training.problem import Problem, build_model

MODELS = {
    "top-k": lambda: GNAN(6, 4, 3, k=4),
    "threshold": lambda: GNAN(6, 4, 3, threshold=1e-3),
    "eigendecomposition": lambda: GNAN(6, 4, 3, order=None),
    "plus": lambda: GNANPlus(6, 4, 3),
}


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("small", [0, 300])
def test_threads_that_share_a_model_get_their_own_graphs_answers(
    name, small, two_threads, monkeypatch
):
    monkeypatch.setattr(kernels.jit, "SMALL", small)
    model, x = MODELS[name]().eval(), torch.randn(60, 6)
    graphs = [oracle.messy_graph(60, 200, seed) for seed in range(2)]
    expected = [model(x, graph) for graph in graphs]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(2) as pool:
            outputs = list(pool.map(lambda graph: [model(x, graph) for _ in range(30)], graphs))
    finally:
        sys.setswitchinterval(interval)
    for calls, right in zip(outputs, expected, strict=True):
        assert_close(torch.stack(calls), right.expand(30, -1, -1))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_call_a_layer(two_threads):
    conv, x = GNANConv(64, 64, order=3), torch.randn(900, 64)
    first, second = (oracle.messy_graph(900, 3000, seed) for seed in range(2))
    expected = conv(x, second)
    conv(x, first)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: os._exit(not torch.allclose(conv(x, second), expected, atol=1e-5)),
        daemon=True,
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0


def test_two_threads_give_one_threads_outputs_and_gradients(two_threads):
    model, x = GNAN(6, 128, 3, order=6, dropout=0.3).double(), torch.randn(2100, 6).double()
    edge_index, results = oracle.messy_graph(2100, 5000, 0), []
    for threads in (2, 2, 1):
        torch.set_num_threads(threads)
        torch.manual_seed(0)
        twin = copy.deepcopy(model)
        out = twin(x, edge_index)
        results.append([out, twin, torch.autograd.grad(out.square().sum(), twin.parameters())])
    for out, _, grads in results[:2]:
        assert_close([out, *grads], [results[2][0], *results[2][2]])


def test_threads_let_go_of_their_arrays_at_once(two_threads):
    def held_after_use():
        numbers = torch.arange(2)
        assert kernels.jit.spread(lambda given, i, _: int(given[i]), 2, numbers) == [0, 1]
        return weakref.ref(numbers)

    held_after_use()  # Compiling leaves garbage of its own.
    gc.disable()
    try:
        assert held_after_use()() is None
    finally:
        gc.enable()


def penalty_gradients(out, x, parameters):
    (slope,) = torch.autograd.grad(out.sum(), x, create_graph=True)
    return torch.autograd.grad(slope.square().sum(), parameters)


@pytest.mark.parametrize("order", [5, None])
def test_a_gradient_penalty_reaches_the_filter(device, order):
    if device == "cuda":
        pytest.skip("the oracle runs on a CPU")
    conv = GNANConv(6, 5, 2, order, k=4, filter=oracle.Wiggle(2)).double()
    x, edge_index = torch.randn(40, 6).double().requires_grad_(), oracle.messy_graph(40, 70, 0)
    dense = oracle.output(conv, x, oracle.attention(conv, edge_index, 40))
    parameters = list(conv.parameters())
    expected = penalty_gradients(dense, x, parameters)
    assert all(gradient.abs().max() > 1e-3 for gradient in expected)
    assert_close(penalty_gradients(conv(x, edge_index), x, parameters), expected)

    def squashed(rate, x):
        return conv(x, edge_index).tanh()

    assert torch.autograd.gradgradcheck(squashed, (conv.filter.rate, x), fast_mode=True)


def test_a_gradient_penalty_is_refused_where_it_cannot_be_computed(device):
    conv, x = GNANConv(6, 5, threshold=1e-3).double(), torch.randn(40, 6).double().requires_grad_()
    edge_index, parameters = oracle.messy_graph(40, 70, 0), list(conv.parameters())
    dense = oracle.output(conv, x, oracle.attention(conv, edge_index, 40))
    if kernels.jit.compiled(x, 40):
        with pytest.raises(RuntimeError, match="second-order"):
            penalty_gradients(conv(x, edge_index), x, parameters)
    else:
        ours = penalty_gradients(conv(x, edge_index), x, parameters)
        assert_close(ours, penalty_gradients(dense, x, parameters))


STACK = {"hidden": 4, "layers": 2, "dropout": 0, "input_dropout": 0, "norm": "batch"}
SETTINGS = {
    **fit_defaults(),
    "gnan-plus": {**fit_defaults()["gnan-plus"], "norm": "batch"},
    **{f"deep-{name}": {**STACK, "residual": True} for name in ("mlp", "gcn", "graphsage")},
    "gpr-gnn": {"hidden": 4, "dropout": 0, "hops": 3, "teleport": 0.1, "propagation_dropout": 0},
}


@pytest.mark.parametrize("method", [*SETTINGS, "a filter that cannot reset"])
def test_reset_leaves_nothing_that_was_learned(method):
    if method in SETTINGS:
        model = build_model(
            method, SETTINGS[method], Problem.of(block_model(40), 0, torch.device("cpu"))
        )
    else:
        model = GNANConv(3, 3, 2, filter=oracle.Wiggle(2))
    for tensor in model.state_dict().values():
        tensor.fill_(7)
    reset(model)
    assert [name for name, tensor in model.state_dict().items() if (tensor == 7).any()] == []


def test_a_cached_kernel_follows_an_edit_to_a_file_that_it_calls_into(tmp_path):
    folder = tmp_path / "copied"
    folder.mkdir()
    shutil.copy(Path(kernels.__file__).with_name("jit.py"), folder)
    (tmp_path / "torch.py").write_text("Tensor = object")  # The real one takes seconds to import.
    kernel = "from copied import jit\n{}\n@jit.serial\ndef {}():\n    return {}\n"
    (folder / "outer.py").write_text(
        kernel.format("from copied.inner import inner", "f", "inner()")
    )
    code = "from copied.outer import f; print(f(), sum(f.stats.cache_hits.values()))"

    def result_and_cache_hits(value):
        (folder / "inner.py").write_text(kernel.format("", "inner", value))
        command = [sys.executable, "-B", "-c", code]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout.split()

    assert [*map(result_and_cache_hits, (1, 1, 2))] == [["1", "0"], ["1", "1"], ["2", "0"]]


def test_small_graphs_compile_nothing():
    code = """
import torch
from gnan_lib import GNAN, GNANConv, TwoHopGNAN, fit
from gnan_lib.datasets.generated import block_model
from gnan_lib.kernels import jit

def refuse(*arguments):
    raise SystemExit("A kernel was loaded or compiled.")

jit._FolderCache.load_overload = refuse
data = block_model(jit.SMALL, features=200)
for model in GNANConv(200, 4), GNAN(200, 8, 2, threshold=1e-3), TwoHopGNAN(200, 8, 2, dropout=0.5):
    model(data.x * (data.x > 2), data.edge_index).sum().backward()
for method in "gnan-plus", "gnan-k", "deep-gcn", "mlp":
    fit(data, method, max_epochs=2)
print("done")
GNANConv(1, 1)(torch.ones(jit.SMALL + 1, 1), data.edge_index)
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (result.stdout.split(), result.stderr.splitlines()[-1]) == (
        ["done"],
        "A kernel was loaded or compiled.",
    )
