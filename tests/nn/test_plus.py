"""GNAN+ against dense formulas, and its calibration on graphs whose answer is known."""

import copy

import networkx as nx
import oracle
import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from gnan_lib import GNANPlus
from gnan_lib.datasets.generated import block_model
from gnan_lib.nn import evidence
from gnan_lib.nn.evidence import Labelled
from gnan_lib.nn.ingredients import INGREDIENTS
from gnan_lib.nn.plus import Reading
from gnan_lib.spectral import walks


def mean_listed(edge_index, weights, n):
    """Row v: the mean weight of each edge into v."""
    sums, counts = torch.zeros(2, n, n, dtype=torch.float64)
    for (source, target), weight in zip(edge_index.T.tolist(), weights, strict=True):
        sums[target, source] += weight
        counts[target, source] += 1
    return (sums / counts).nan_to_num().fill_diagonal_(0)


def normalised(matrix):
    return (matrix / (matrix.sum(1, keepdim=True) * matrix.sum(0)).sqrt()).nan_to_num()


def mean_edge(matrix):
    return matrix.sum(1) / (matrix > 0).sum(1)


def dense_model(model, x, edge_index, weights, norm="none"):
    """The book's equations: the logits, and the first layer's two matrices."""
    n, without, (directed, weighted, power, smoothing) = len(x), model.without, model.reading
    weights = weights if weighted else torch.ones_like(weights)
    given = mean_listed(torch.cat([edge_index, edge_index.flip(0)], 1), weights.repeat(2), n)
    both = given.pow(power).where(given > 0, 0)
    step, listed = normalised(both), mean_listed(edge_index, weights, n)
    edge, absent = mean_edge(listed + listed.T).nan_to_num(1), torch.full([n], torch.nan)
    lean = (listed.sum(1) + edge) / (listed.sum(0) + edge) if directed else absent
    returns = [step.matrix_power(steps).diag() + 1e-3 for steps in (2, 3)]
    heft = mean_edge(given) if weighted else absent
    shapes = torch.stack([(both > 0).sum(1) + 1, step.sum(1) + 0.1, *returns, lean, heft], 1).log()
    shapes = ((shapes - model.standard[1]) / model.standard[0]).nan_to_num()
    heads, last_steps = [step, (step @ step).fill_diagonal_(0)], [step, step]
    if directed:
        step = normalised(listed.pow(power).where(listed > 0, 0))
        heads = last_steps = [step, step.T]
    first = [
        gain * head / last.norm(dim=1, keepdim=True).clamp(min=1e-30) ** model.evenness
        for gain, head, last in zip(model.gains[2:4] * model.boosts, heads, last_steps, strict=True)
    ]
    later = [gain * head for gain, head in zip(model.gains[4:], heads, strict=True)]
    for depth in range(len(model.norms)):
        conv = model.convs[depth if without == "shared-weights" else min(depth, 1)]
        out = torch.cat([head @ x @ conv.weight for head in (later if depth else first)], 1)
        if without != "own-path":
            out = out + (x @ conv.own.weight + conv.own.bias) * (1 if depth else model.gains[0])
        if depth == 0 and without != "signature":
            out = out + model.gains[1] * shapes @ model.from_signature / 2
        if depth and without != "residuals":
            out = out + x
        if norm == "layer" and without != "normalisation":
            out = functional.layer_norm(out, out.shape[1:], *model.norms[depth].parameters())
        x = out.relu()
    smoother = smoothing * normalised(both + mean_edge(both).nan_to_num(1).diag())
    series = sum((1 - smoothing) * smoother.matrix_power(k) for k in range(model.order))
    logits = x @ model.classifier.weight + model.classifier.bias
    return (series + smoother.matrix_power(model.order)) @ logits, torch.stack(first)


@pytest.mark.parametrize(
    ("without", "reading"),
    [
        *((without, Reading(False, False, 0, 0.4)) for without in (None, *INGREDIENTS)),
        *((None, Reading(d, True, power, 0.3)) for d in (False, True) for power in (0, 1, -1)),
        (None, Reading(True, False, 0, 0)),
    ],
)
def test_outputs_and_gradients_match_dense(device, monkeypatch, without, reading):
    monkeypatch.setattr(walks, "_ROWS_AT_ONCE", 7)
    edge_index, x = oracle.messy_graph(30, 120, 0), torch.randn(30, 5, dtype=torch.float64)
    weights = torch.rand(edge_index.size(1), dtype=torch.float64) + 0.1
    model = GNANPlus(5, 6, 3, layers=3, norm="layer", evenness=0.7, without=without).double()
    model.reading = reading
    for tensor in (model.gains, model.boosts, model.standard):
        tensor *= 0.5 + torch.rand_like(tensor)
    for tensor in (model.standard[1], model.from_signature.data):
        tensor.normal_()
    theirs, graph = copy.deepcopy(model), (edge_index.to(device), weights.to(device))
    logits = model.to(device)(x.to(device), *graph).cpu()
    expected, first = dense_model(theirs, x, edge_index, weights, "layer")
    assert_close(logits, expected)
    assert first[1].any() == (without != "two-hops")
    rows = torch.tensor([7, 2], device=device)
    assert_close(model.head_weights(graph[0], 30, rows, graph[1]).cpu(), first[:, [7, 2]])
    (logits.sin().sum() + expected.sin().sum()).backward()
    for pair in zip(model.parameters(), theirs.parameters(), strict=True):
        assert_close(*((0 * p if p.grad is None else p.grad).cpu() for p in pair))


def test_a_hub_costs_no_more_than_its_edges():
    edge_index = oracle.edges_of(nx.wheel_graph(20_000))  # Its square has 400 million entries.
    shapes = walks.shape_around(walks.adjacency(edge_index, 20_000, None, directed=False))
    assert torch.tensor(shapes[0, 3]).exp() - 1e-3 == pytest.approx(2 / 9)


@pytest.mark.parametrize("room", [2**22, 5000])
def test_evidence_is_the_permutation_score_of_the_class_means(monkeypatch, room):
    monkeypatch.setattr(evidence, "_ROOM", room)
    labels, x = torch.arange(300) % 3, torch.randn(400, 20, dtype=torch.float64)
    x[:300, :3] += 0.8 * functional.one_hot(labels)
    mixing = torch.stack([torch.eye(400), torch.randn(400, 400)], 1).double()
    found = Labelled(x, torch.arange(300), labels).evidence(lambda values: mixing @ values)
    centred, draws = functional.one_hot(labels).double() - 1 / 3, torch.Generator().manual_seed(0)
    orders = [torch.arange(300), *(torch.randperm(300, generator=draws) for _ in range(32))]
    views = (mixing @ x)[:300]
    sizes = torch.stack(
        [torch.einsum("nvf,nc->vfc", views, centred[o]).square().sum((1, 2)) for o in orders]
    )
    assert_close(found, (sizes[0] - sizes[1:].mean(0)) / sizes[1:].std(0), rtol=1e-3, atol=1e-3)
    assert found[0] > 4 > abs(found[1])


def test_constant_features_are_no_evidence():
    nodes = torch.arange(999)
    assert abs(Labelled(torch.ones(999, 4) / 3, nodes, nodes // 333).evidence()) < 0.1


def calibrated(data, device="cpu", **options):
    model, data = GNANPlus(data.x.size(1), 8, 2, **options).to(device), data.to(device)
    nodes = data.train_mask[:, 0].nonzero().flatten()
    model.calibrate(data.x, data.edge_index, nodes, data.y[nodes], data.edge_weight)
    return model


def test_calibration_trusts_edges_only_where_they_bear_on_the_labels(device):
    unlike, idle, alike = (
        calibrated(block_model(600, homophily, features=100, signal=2), device)
        for homophily in (0.0, 0.5, 0.9)
    )
    assert idle.gains[0] == unlike.gains[2:].max() == 1
    assert idle.gains[1:].max() < 0.2
    assert unlike.reading.smoothing == idle.reading.smoothing == 0
    assert alike.reading.smoothing == pytest.approx(0.77, abs=0.05)
    assert alike.gains[2:].max() == pytest.approx(1 - alike.reading.smoothing)


def test_no_path_is_damped_much_where_labels_are_plentiful():
    data = block_model(2000, 0.5, features=2, signal=3)
    assert 0.8 < calibrated(data).gains.min() < 0.85
    assert calibrated(data, without="gains").gains.min() == 1


def test_on_a_dense_graph_the_heads_pass_on_as_much_as_the_nodes_own_path():
    data = block_model(400, 0.5, degree=100)
    weights = calibrated(data, without="gains").head_weights(
        data.edge_index, 400, torch.arange(400)
    )
    assert_close(
        (weights @ data.x).norm(dim=(1, 2)) / data.x.norm(), torch.ones(2), atol=0.2, rtol=0
    )


def test_direction_and_weights_that_say_nothing_change_nothing():
    plain = block_model(300, 0.8)
    once = plain.edge_index[:, plain.edge_index[0] < plain.edge_index[1]]
    noisy = plain.clone()
    noisy.edge_index = once.where(torch.rand(once.size(1)) < 0.5, once.flip(0))
    noisy.edge_weight, logits = torch.rand(once.size(1)).exp(), []
    for data in (plain, noisy):
        torch.manual_seed(0)
        logits.append(calibrated(data, dropout=0.5)(data.x, data.edge_index, data.edge_weight))
    assert torch.equal(*logits)


@pytest.mark.parametrize(("alike", "powers"), [(5.0, (0.5, 1)), (0.2, (-1, 1))])
def test_weights_that_say_something_are_read_in_any_unit(alike, powers):
    data = block_model(600, 0.5, signal=2)
    data.edge_weight = torch.where(torch.eq(*data.y[data.edge_index]), alike, 1)
    model = calibrated(data)
    assert model.reading.weighted
    assert model.reading.power in powers
    graph = data.x, data.edge_index
    assert_close(model(*graph, 1000 * data.edge_weight), model(*graph, data.edge_weight))
    assert not torch.allclose(model(*graph), model(*graph, data.edge_weight), atol=1e-3)


def test_calibration_takes_a_mask_and_wants_a_label_a_node():
    data = block_model(100)
    model, mask = GNANPlus(16, 8, 2), data.train_mask[:, 0]
    model.calibrate(data.x, data.edge_index, mask, data.y[mask])
    assert torch.equal(model.gains, calibrated(data).gains)
    with pytest.raises(ValueError, match="There are 48 nodes, and labels has shape"):
        model.calibrate(data.x, data.edge_index, mask, data.y)


def test_a_regular_graph_has_no_signature_to_speak_of():
    data, ring = block_model(60), torch.stack([torch.arange(60), torch.arange(1, 61) % 60])
    model = calibrated(data.update({"edge_index": ring}))
    before = model(data.x, ring)
    torch.nn.init.normal_(model.from_signature)
    assert_close(model(data.x, ring), before, atol=1e-3, rtol=0)


@pytest.mark.parametrize("directed", [None, True])
def test_a_graph_without_edges_is_classified_by_its_features(directed):
    data, none = block_model(20), torch.zeros(2, 0, dtype=torch.long)
    model = calibrated(data.update({"edge_index": none}), directed=directed)
    assert_close(model(data.x, none)[:1], model(data.x[:1], none))


def test_it_trains_under_autocast():
    data = block_model(50, 0.9)
    model = calibrated(data, norm="batch")
    with torch.autocast("cpu", torch.bfloat16):
        logits = model(data.x, data.edge_index)
    logits.float().square().sum().backward()
    assert model.convs[0].weight.grad.abs().sum() > 0
    assert_close(logits.float(), model(data.x, data.edge_index), atol=0.1, rtol=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hidden_channels": 7}, "cannot share a width of 7"),
        ({"norm": "group"}, "Unknown norm 'group'"),
        ({"without": "edges"}, "Unknown ingredient 'edges'"),
        ({"layers": 0}, "layers must be a whole number"),
        ({"order": None}, "order must be a whole number"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        GNANPlus(**{"in_channels": 4, "hidden_channels": 8, "out_channels": 2, **options})
