import json
import pickle
import random

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_networkx

from gnan_lib import fit
from gnan_lib.datasets.generated import block_model
from gnan_lib.datasets.node import MASKS
from gnan_lib.training.fit import METHODS, load
from gnan_lib.training.node import train
from gnan_lib.training.problem import Problem, build_model
from gnan_lib.training.runtime import repeatable

CPU = torch.device("cpu")


def quick(data, method="gnan-k", **options):
    return fit(data, method, **{"max_epochs": 5, "device": "cpu", **options})


@pytest.fixture
def data():
    return block_model(60, features=4, signal=5, splits=3)


def without(data, *names):
    return Data(**{name: value for name, value in data if name not in names})


def test_it_learns_and_predicts_the_unlabelled(data):
    truth = data.y.clone()
    data.y[:10] = -1
    fitted = quick(data, max_epochs=60, split=2)
    test = data.test_mask[:, 2] & (data.y >= 0)
    correct = fitted.predictions == truth
    assert fitted.metrics["test_accuracy"] == float(correct[test].double().mean()) > 0.8
    assert correct[:10].sum() >= 8
    torch.testing.assert_close(fitted.probabilities.sum(1), torch.ones(60))


@pytest.mark.parametrize("features", ["signed", "binary", "counts"])
@pytest.mark.parametrize("method", ["gnan-k", "gnan-plus"])
def test_it_is_the_protocol_of_the_study(data, features, method):
    counts = torch.poisson(torch.full((60, 130), 0.02))
    data.x = {"signed": data.x, "binary": (data.x > 1).float(), "counts": counts}[features]
    fitted = quick(data, method, split=1, seed=3)
    with repeatable(3, CPU, threads=1):
        problem = Problem.of(data, 1, CPU, row_norm=2 if method == "gnan-plus" else 1)
        trained = train(build_model(method, fitted.settings, problem), problem, fitted.settings)
    assert torch.equal(fitted.probabilities, trained.logits.softmax(1))


def test_the_callers_data_and_generators_are_untouched(data):
    data = without(data, "val_mask")
    before = data.clone()
    states = torch.get_rng_state(), random.getstate(), np.random.get_state()[1].copy()
    with torch.no_grad():
        first = quick(data)
    assert torch.equal(torch.get_rng_state(), states[0])
    assert random.getstate() == states[1]
    assert (np.random.get_state()[1] == states[2]).all()
    assert set(data.keys()) == set(before.keys())
    assert all(torch.equal(value, before[name]) for name, value in data)
    assert torch.equal(quick(data).probabilities, first.probabilities)
    assert not torch.equal(quick(data, seed=1).probabilities, first.probabilities)


def test_test_labels_do_not_steer_training(data):
    first = quick(data)
    data.y[data.test_mask[:, 0]] ^= 1
    assert torch.equal(quick(data).probabilities, first.probabilities)


@pytest.mark.parametrize("given", [(), MASKS[:1], MASKS[2:], MASKS[:2], MASKS[::2]])
def test_missing_masks_are_drawn_from_the_spare_nodes(data, given):
    data.y[:6] = -1
    for name in MASKS:
        data[name] = data[name][:, 0].to(torch.uint8) if name in given else None
    problem = quick(data, "mlp").problem
    parts = dict(zip(MASKS, (problem.train, problem.val, problem.test), strict=True))
    assert torch.cat(list(parts.values())).sort().values.tolist() == list(range(6, 60))
    assert all(map(len, parts.values()))
    assert all(parts[n].tolist() == [i for i in range(6, 60) if data[n][i]] for n in given)


def test_validation_comes_out_of_training_if_no_node_is_spare(data):
    test = data.test_mask[:, 0]
    problem = quick(without(data, *MASKS).update({"train_mask": ~test, "test_mask": test})).problem
    assert len(problem.val) > 5
    assert sorted([*problem.train, *problem.val]) == (~test).nonzero().flatten().tolist()


def test_networkx_gives_what_pyg_gives(data):
    data.y[5] = -1
    graph = to_networkx(data, node_attrs=["x", "y", *MASKS])
    assert torch.equal(quick(graph, split=1).probabilities, quick(data, split=1).probabilities)


def test_named_nodes_text_labels_and_no_features(tmp_path):
    graph = nx.relabel_nodes(nx.karate_club_graph(), "member {}".format)
    del graph.nodes["member 32"]["club"]
    fitted = quick(graph, "gcn", label="club", max_epochs=50)
    assert fitted.labels["member 32"] == "Officer"
    fitted.save(tmp_path)
    assert load(tmp_path, graph, device="cpu").labels == fitted.labels
    with pytest.raises(ValueError, match="same nodes"):
        load(tmp_path, nx.path_graph(34))
    with pytest.raises(ValueError, match="label="):
        quick(graph)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"head": 2}, "Unknown setting of gnan-k 'head'"),
        ({}, {"method": "mlp", "k": 2}, "Unknown setting of mlp 'k'"),
        ({}, {"method": "geom-gcn"}, "Unknown method"),
        ({}, {"max_epochs": 0}, "max_epochs must be a whole number"),
        ({}, {"dropout": 2}, "dropout must be a number from 0 to 1"),
        ({}, {"method": "gnan-plus", "norm": 1}, "norm must be one of none, layer, batch"),
        ({}, {"method": "gnan-plus", "evenness": 2}, "evenness must be a number from 0 to 1"),
        ({}, {"split": 3}, "no split 3: this graph has 0 to 2"),
        ({"y": torch.ones(60)}, {}, "every other label is 1"),
        ({"y": torch.arange(60) / 2}, {}, "Node 1: y is 0.5"),
        ({"y": torch.zeros(60, 2)}, {}, "one class a node"),
        ({"x": torch.arange(60.0).sub(7).reciprocal()}, {}, r"Node 7: the feature x\[0\] is inf"),
        ({"val_mask": torch.ones(60)}, {}, "must not overlap"),
        ({"val_mask": torch.zeros(60)}, {}, "left to validate"),
        ({"train_mask": torch.arange(20)}, {}, "must hold True or False"),
        ({"edge_index": torch.tensor([[0], [60]])}, {}, "there are 60"),
    ],
)
def test_bad_input_is_named(data, change, options, message):
    with pytest.raises(ValueError, match=message):
        quick(data.update(change), **options)


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_model_gives_the_same_probabilities(data, method, tmp_path):
    fitted = quick(data, method, max_epochs=np.int64(2))
    fitted.save(tmp_path)
    loaded = load(tmp_path, without(data, "y", *MASKS), device="cpu")
    torch.testing.assert_close(loaded.probabilities, fitted.probabilities)
    assert loaded.metrics == fitted.metrics


def test_another_graph_is_scaled_and_aligned_as_in_training(tmp_path):
    graph = nx.empty_graph(30)
    for node in graph:
        graph.add_node(node, size=node**2, team="abc"[node % 3], label="xy"[node > 14])
    fitted = quick(graph, "mlp")
    fitted.save(tmp_path)
    kept = [29, 28, 26, 25]  # Other means, no team a, and the rest in another order.
    other = nx.Graph()
    other.add_nodes_from((node, dict(reversed(graph.nodes[node].items()))) for node in kept)
    loaded = load(tmp_path, other, device="cpu")
    torch.testing.assert_close(loaded.probabilities, fitted.probabilities[kept])
    with pytest.raises(ValueError, match="'size' is missing"):
        load(tmp_path, other, features="team")


def test_loading_executes_nothing_and_refuses_other_formats(data, tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    quick(data, "mlp").save(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(pickle.dumps(Touch()))
    saved = json.loads((tmp_path / "model.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps({**saved, "format": 1}))  # No checksum.
    with pytest.raises(ValueError, match="Cannot load"):
        load(tmp_path, data)
    assert not (tmp_path / "ran").exists()
    (tmp_path / "model.json").write_text(json.dumps({**saved, "format": 3}))
    with pytest.raises(ValueError, match="format 3"):
        load(tmp_path, data)


def test_weights_from_another_fit_or_with_a_zeroed_tail_are_refused(data, tmp_path):
    for seed in (0, 1):
        quick(data, "mlp", seed=seed).save(tmp_path / str(seed))
    own, other = (tmp_path / name / "model.safetensors" for name in "01")
    for weights in (own.read_bytes()[:-8] + bytes(8), other.read_bytes()):
        own.write_bytes(weights)
        with pytest.raises(ValueError, match="checksum"):
            load(tmp_path / "0", data)


@pytest.mark.parametrize("name", ["model.json", "model.safetensors"])
def test_saving_replaces_only_an_earlier_model(data, tmp_path, name):
    (tmp_path / name).write_text('{"format": "mine"}')
    with pytest.raises(FileExistsError, match=name):
        quick(data, "mlp").save(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"format": "mine"}']


@pytest.mark.cuda
@pytest.mark.parametrize("dropped", [(), ("x",)])
def test_a_model_from_the_gpu_loads_on_the_cpu(data, dropped, tmp_path):
    data = without(data, *dropped).cuda()
    fitted = quick(data, "gcn", device="cuda")
    fitted.save(tmp_path)
    loaded = load(tmp_path, data, device="cpu")
    torch.testing.assert_close(loaded.probabilities, fitted.probabilities, atol=1e-4, rtol=0)
    assert quick(data, device="cuda").problem.edge_index.is_cuda
