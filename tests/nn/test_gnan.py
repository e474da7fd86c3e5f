import copy
import io

import networkx as nx
import oracle
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from oracle import edges_of
from torch.testing import assert_close
from torch_geometric.data import Batch, Data

from gnan_lib import GNAN, GNANConv
from gnan_lib.kernels import jit
from gnan_lib.nn.gnan import attend
from gnan_lib.spectral import basis, blocks, topk
from gnan_lib.spectral.attention import TopKAttention
from gnan_lib.spectral.filters import HeatFilter
from gnan_lib.spectral.threshold import Sieve, ThresholdAttention

RULES = [{"k": 4}, {"threshold": 1e-3}]


@pytest.fixture(params=["roomy", "tight"])
def memory(request, monkeypatch):
    """With tight limits, small graphs take the paths that PubMed does."""
    if request.param == "tight":
        monkeypatch.setattr(basis.Basis, "budget", 0)
        monkeypatch.setattr(topk, "CPU_CACHE_BYTES", 30_000)
        monkeypatch.setattr(topk, "SHORTLIST", 1)
        monkeypatch.setattr(basis, "BLOCK_ENTRIES", {"cpu": 640, "gpu": 640})
        monkeypatch.setattr(blocks, "STORED_WEIGHTS", 0)


def layer(heads=3, order=5, **options):
    return GNANConv(6, 5, heads, order, filter=oracle.Wiggle(heads), **options).double()


def check_against_dense(conv, edge_index, n, device="cpu", batch=None):
    x = torch.randn(n, conv.in_channels, dtype=torch.float64, requires_grad=True)
    ours = copy.deepcopy(conv).to(device)
    graph = edge_index.to(device), None if batch is None else batch.to(device)
    with torch.no_grad():  # Another filter first, so that the call under test uses the shortlist.
        other = copy.deepcopy(ours)
        next(other.filter.parameters()).add_(0.1)
        other(x.to(device), *graph)
    out = ours(x.to(device), *graph).cpu()
    weights = ours.attention(graph[0], n, graph[1]).to_dense().cpu()
    dense = oracle.attention(conv, edge_index, n, batch)
    assert_close(weights, dense)
    expected = oracle.output(conv, x, dense)
    assert_close(out, expected)
    probe = torch.randn_like(out)
    assert_close(
        torch.autograd.grad(out, [x, *ours.parameters()], probe),
        torch.autograd.grad(expected, [x, *conv.parameters()], probe),
        check_device=False,
    )


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=20)
@given(
    n=st.integers(1, 90),
    degree=st.floats(0, 5),
    order=st.sampled_from([1, 2, 5, 12, None]),
    rule=st.sampled_from(
        [{"k": 1}, {"k": 4}, {"k": 19}, {"k": 200}, *({"threshold": t} for t in (1e-6, 0.4, -0.01))]
    ),
    concat=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_outputs_and_gradients_match_dense(device, memory, n, degree, order, rule, concat, seed):
    torch.manual_seed(seed)
    conv = layer(order=order, concat=concat, **rule)
    check_against_dense(conv, oracle.messy_graph(n, int(n * degree), seed), n, device)


@pytest.mark.parametrize("rule", RULES)
def test_mlp_filter_and_wide_outputs_match_dense(device, rule):
    conv = GNANConv(6, 37, heads=2, order=8, **rule).double()
    check_against_dense(conv, oracle.messy_graph(70, 200, 1), 70, device)


@pytest.mark.parametrize("rule", RULES)
def test_float32_agrees_with_float64(device, rule):
    conv, edge_index = layer(**rule).to(device), oracle.messy_graph(60, 400, 2).to(device)
    x = torch.randn(60, 6, device=device)
    exact = conv(x.double(), edge_index)
    assert_close(conv.float()(x, edge_index), exact.float(), atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_lists_that_grow_and_run_out_change_no_bit_of_a_choice_or_gradient(monkeypatch, dtype):
    monkeypatch.setattr(topk, "SHORTLIST", 16)
    monkeypatch.setattr(topk, "CPU_CACHE_BYTES", 1_500_000 * dtype.itemsize)
    graph = basis.Basis(edges_of(nx.barabasi_albert_graph(600, 2, seed=0)), 600, 8, dtype)
    listed, spilled, values = topk.Selector(graph, 5), [], torch.randn(600, 3, dtype=dtype)
    for trial in range(24):
        series = torch.randn(2, 9) / torch.arange(1, 10) ** (3 - trial // 6)
        if trial % 3 == 0:  # As under a filter that bends near λ = 0.
            series = series.abs() * (-1) ** torch.arange(9)
        coefficients, outcomes = series.to(dtype).requires_grad_(), []
        for selector in (topk.Selector(graph, 5), listed):
            (choice,) = selector(coefficients)
            out = TopKAttention(choice, coefficients).aggregate(values, 0)
            outcomes.append([out, *torch.autograd.grad(out.square().sum(), coefficients)])
        assert_close(*outcomes, rtol=0, atol=0)
        spilled.append(choice.sources[2].sum())
    assert 0 in spilled
    assert any(0 < count < 600 for count in spilled)


def test_a_choice_outlives_the_growth_of_its_lists(monkeypatch):
    monkeypatch.setattr(topk, "SHORTLIST", 16)
    graph = basis.Basis(edges_of(nx.barabasi_albert_graph(300, 2, seed=0)), 300, 8, torch.float32)
    selector, smooth = topk.Selector(graph, 2), 0.1 ** torch.arange(9.0)[None]
    (early,) = selector(smooth, training=True)
    counts = selector.shortlist.counts.copy()
    selector(torch.randn(4, 9))
    assert (selector.shortlist.counts > counts).any()
    assert torch.equal(early.terms, topk.Selector(graph, 2)(smooth)[0].terms)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("small", [0, 300])
def test_training_follows_the_dense_trajectory(monkeypatch, rule, small):
    """Validation and the next step share work, which must never outlive the filter it came from."""
    monkeypatch.setattr(jit, "SMALL", small)
    edge_index, x = oracle.messy_graph(50, 400, 8), torch.randn(50, 6).double()
    ours = layer(heads=2, order=7, **rule)
    dense = copy.deepcopy(ours)
    optimiser = torch.optim.SGD([*ours.parameters(), *dense.parameters()], 0.1)
    for _ in range(4):
        expected = oracle.output(dense, x, oracle.attention(dense, edge_index, 50))
        with torch.no_grad():
            assert_close(ours(x, edge_index), expected)
        (ours(x, edge_index).square().mean() + expected.square().mean()).backward()
        optimiser.step()
        optimiser.zero_grad()


def test_long_rows_match_dense(device):
    edge_index = edges_of(nx.barabasi_albert_graph(300, 2, seed=0))
    conv = layer(order=9, k=3)
    expected = oracle.attention(conv, edge_index, 300).topk(3).values
    weights = conv.to(device).attention(edge_index.to(device), 300).to_dense()
    assert_close(weights.topk(3).values.cpu(), expected)


def test_a_flat_filter_attends_to_the_node_itself_without_longer_lists(monkeypatch):
    monkeypatch.setattr(topk, "SHORTLIST", 32)
    edge_index = edges_of(nx.random_regular_graph(4, 200, seed=0))
    selector = topk.Selector(basis.Basis(edge_index, 200, 8, torch.float32), 3)
    for _ in range(2):
        (choice,) = selector(flat := torch.eye(1, 9))
        assert torch.equal(TopKAttention(choice, flat).matrix().to_dense()[0], torch.eye(200))
    assert 0 < selector.shortlist.counts.max() <= 36


@pytest.mark.parametrize(
    "graph",
    [nx.star_graph(70), nx.balanced_tree(3, 3), nx.windmill_graph(20, 3), nx.cycle_graph(9)],
)
@pytest.mark.parametrize("order", [5, None])
def test_tied_nodes_share_their_places_as_in_the_dense_formula(device, graph, order):
    check_against_dense(layer(order=order, k=4), edges_of(graph), len(graph), device)


def test_nodes_beyond_the_order_are_not_attended(device):
    conv = layer(order=2, k=10).to(device)
    weights = conv.attention(edges_of(nx.path_graph(12)).to(device), 12).to_dense()
    assert weights[0, 5].nonzero().flatten().tolist() == [3, 4, 5, 6, 7]


@pytest.mark.parametrize("graph", [nx.cycle_graph(6), nx.complete_graph(3)])
def test_chebyshev_agrees_with_eigendecomposition(graph):
    chebyshev, eigen = (
        GNANConv(1, 1, 2, order, k=9, filter=HeatFilter([0.5, 2])).double() for order in (20, None)
    )
    arguments = edges_of(graph), len(graph)
    assert_close(chebyshev.attention(*arguments).to_dense(), eigen.attention(*arguments).to_dense())


@pytest.mark.parametrize("rule", [*RULES, {"threshold": 1.5}, {"k": 3, "candidates": 8}])
def test_batch_equals_one_by_one(device, rule):
    conv = layer(**rule).to(device)
    graphs = [
        Data(torch.randn(n, 6).double(), oracle.messy_graph(n, 3 * n, n)).to(device)
        for n in (1, 9, 40, 3)
    ]
    batch = Batch.from_data_list(graphs)
    separately = torch.cat([conv(graph.x, graph.edge_index) for graph in graphs])
    assert_close(conv(batch.x, batch.edge_index, batch.batch), separately)


@pytest.mark.parametrize("order", [5, None])
def test_rows_with_nothing_above_the_threshold_attend_to_their_own_graph(device, order):
    edge_index = torch.tensor([[0, 1, 4], [1, 2, 5]])
    batch = torch.tensor([0, 0, 0, 0, 1, 1, 1])
    check_against_dense(layer(order=order, threshold=99), edge_index, 7, device, batch)


@pytest.mark.parametrize("rule", RULES)
def test_next_graph_gets_its_own_answer_even_if_edited_in_place(rule):
    conv, x = layer(**rule), torch.randn(30, 6).double()
    edge_index = oracle.messy_graph(30, 90, 0)
    before = conv(x, edge_index)
    edge_index.numpy()[1, :10] = 29
    after = conv(x, edge_index)
    assert not torch.allclose(before, after)
    assert_close(after, copy.deepcopy(conv)(x, edge_index.flip(1)))
    assert conv(torch.randn(31, 6).double(), edge_index).shape == (31, 15)


@pytest.mark.parametrize("rule", RULES)
def test_state_survives_copying_and_saving(rule):
    x, edge_index = torch.randn(30, 6), oracle.messy_graph(30, 90, 0)
    model, other = GNAN(6, 4, 3, **rule), GNAN(6, 4, 3, **rule)
    expected, keys = model(x, edge_index), set(model.state_dict())
    assert not torch.allclose(other(x, edge_index), expected)
    other.load_state_dict(model.state_dict())
    file = io.BytesIO()
    torch.save(model, file)
    file.seek(0)
    for twin in (other, copy.deepcopy(model), torch.load(file, weights_only=False)):
        assert torch.equal(twin(x, edge_index), expected)
    assert keys == {name for name, _ in model.named_parameters()}


@pytest.mark.parametrize("rule", RULES)
def test_it_runs_inside_a_compiled_model(rule):
    model, inputs = GNAN(6, 4, 3, **rule), (torch.randn(30, 6), oracle.messy_graph(30, 90, 0))
    assert torch.equal(torch.compile(model, backend="eager")(*inputs), model(*inputs))


def test_reset_parameters_redraws_everything_but_the_last_bias():
    model = GNAN(6, 4, 3)
    before = copy.deepcopy(model.state_dict())
    model.reset_parameters()
    same = [name for name, value in model.state_dict().items() if torch.equal(value, before[name])]
    assert same == ["convs.0.filter.4.bias", "convs.1.filter.4.bias"]
    assert model.convs[0].filter[4].bias.tolist() == [1] * 4


@pytest.mark.parametrize("rule", RULES)
def test_network_is_two_layers_with_elu(device, rule):
    model = GNAN(6, 4, 3, heads=2, order=6, **rule).double().to(device)
    x, edge_index = (
        torch.randn(40, 6).double().to(device),
        oracle.messy_graph(40, 300, 3).to(device),
    )
    elu = torch.nn.functional.elu
    first, last = model.convs
    assert_close(model(x, edge_index), elu(last(elu(first(x, edge_index)), edge_index)))


@pytest.mark.parametrize(("hidden", "k"), [(4, 3), (37, 19)])
def test_the_fused_network_has_the_gradients_of_its_layers_called_in_turn(hidden, k):
    model = GNAN(6, hidden, 5, heads=3, order=6, k=k).double()
    x, edge_index = torch.randn(80, 6).double(), edges_of(nx.barabasi_albert_graph(80, 1, seed=0))
    elu, (first, last), probe = torch.nn.functional.elu, model.convs, torch.randn(80, 5).double()
    fused, plain = model(x, edge_index), elu(last(elu(first(x, edge_index)), edge_index))
    assert_close(*(torch.autograd.grad(out, model.parameters(), probe) for out in (fused, plain)))


def test_dropout_in_the_kernels_has_right_first_and_second_gradients():
    model = GNAN(4, 3, 2, heads=2, order=4, k=3, dropout=0.3).double()
    for conv in model.convs:
        conv.filter = oracle.Wiggle(conv.heads).double()
    edge_index = edges_of(nx.barabasi_albert_graph(25, 1, seed=0))
    inputs = torch.randn(25, 4).double().requires_grad_(), *model.parameters()

    def logits(x, *_):
        torch.manual_seed(1)
        return model(x, edge_index)

    assert not torch.allclose(logits(*inputs), model(inputs[0], edge_index))
    assert torch.autograd.gradcheck(logits, inputs, fast_mode=True)
    plain, again = (
        torch.autograd.grad(logits(*inputs).sum(), inputs, create_graph=twice)
        for twice in (False, True)
    )
    assert_close(plain, again)
    assert torch.autograd.gradgradcheck(logits, inputs, fast_mode=True)


@pytest.mark.parametrize("rule", RULES)
def test_training_works_after_inference_mode_and_under_autocast(device, rule):
    model = GNAN(6, 4, 3, **rule).to(device)
    x, edge_index = torch.randn(30, 6, device=device), oracle.messy_graph(30, 90, 5).to(device)
    with torch.inference_mode():
        expected = model(x, edge_index)
    with torch.autocast(device, torch.bfloat16):
        out = model(x, edge_index)
    out.sum().backward()
    assert_close(out.float(), expected, atol=0.05, rtol=0.05)
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@pytest.mark.parametrize("rule", RULES)
def test_attention_dropout_is_unbiased_and_its_gradient_uses_the_same_mask(device, memory, rule):
    conv, edge_index = layer(**rule).to(device), oracle.messy_graph(20, 80, 4).to(device)
    values = torch.randn(20, 2, dtype=torch.float64, device=device, requires_grad=True)
    with torch.no_grad():
        (weights,) = attend([conv], edge_index, 20)
        draws = torch.stack([weights.aggregate(values, 0.3) for _ in range(300)])
        error = (draws.mean(0) - weights.aggregate(values, 0.0)).abs()
    assert draws.std(0).mean() > 0.05
    assert (error <= 5 * draws.std(0) / 300**0.5 + 1e-9).all()

    def seeded(values, rate):
        torch.manual_seed(1)
        return attend([conv], edge_index, 20)[0].aggregate(values, 0.3)

    inputs = values, conv.filter.rate
    assert torch.autograd.gradcheck(seeded, inputs, fast_mode=True, nondet_tol=1e-10, eps=1e-7)


@pytest.mark.parametrize("rule", [*RULES, {"threshold": 1.0}])
def test_summary_matches_the_matrix(device, rule):
    edge_index = oracle.messy_graph(50, 120, 6)
    (weights,) = attend([layer(**rule).to(device)], edge_index.to(device), 50)
    dense, distance = weights.matrix().to_dense().cpu(), oracle.distances(edge_index, 50)
    by_hop, uniform, density = (part.cpu().double() for part in weights.summary())
    spread = (dense > 0).all(2, keepdim=True)
    expected = [(dense * ~spread * (distance == hop)).sum((1, 2)) / 50 for hop in range(6)]
    assert_close(by_hop, torch.stack(expected, 1))
    assert_close(uniform, spread.double().mean((1, 2)))
    assert_close(density, (dense > 0).double().mean((1, 2)))


def test_sparse_features_give_the_dense_result():
    conv, edge_index = GNANConv(300, 5).double(), oracle.messy_graph(30, 90, 0)
    x = torch.randn(30, 300).double() * (torch.rand(30, 300) < 0.05)
    results = [conv(each, edge_index) for each in (x.clone().requires_grad_(), x, x.to_sparse())]
    grads = [torch.autograd.grad(out.square().sum(), conv.weight) for out in results]
    for out, grad in zip(results[1:], grads[1:], strict=True):
        assert_close(out, results[0])
        assert_close(grad, grads[0])


@pytest.mark.parametrize("rule", RULES)
def test_graphs_without_edges_or_nodes(rule):
    conv, nothing = GNANConv(6, 5, heads=2, **rule), torch.empty(2, 0, dtype=torch.long)
    x = torch.randn(3, 6)
    assert_close(conv(x, nothing), (x @ conv.weight).repeat(1, 2))
    assert conv(x[:0], nothing).shape == (0, 10)


def test_candidates_that_cover_the_graph_are_exact(device):
    check_against_dense(layer(k=4, candidates=64), oracle.messy_graph(60, 150, 7), 60, device)


def test_candidates_are_fixed_and_use_their_subgraphs_terms(device):
    edge_index = edges_of(nx.barabasi_albert_graph(150, 3, seed=1))
    convs = [layer(heads=1, order=12, k=12, candidates=12).to(device) for _ in range(2)]
    first, second = (
        conv.attention(edge_index.to(device), 150).to_dense()[0].cpu() for conv in convs
    )
    assert torch.equal(first > 0, second > 0)
    assert (first > 0).sum(1).tolist() == [12] * 150
    shifted = oracle.laplacian(edge_index, 150) - torch.eye(150)
    series = convs[0].coefficients()[0].detach().cpu()
    for node in range(150):
        members = first[node].nonzero().flatten()
        values, vectors = torch.linalg.eigh(shifted[members][:, members])
        response = torch.cos(values.acos()[:, None] * torch.arange(13)) @ series
        psi = (vectors * response @ vectors.T)[members.tolist().index(node)]
        assert_close(first[node, members], psi.softmax(0))


@pytest.mark.parametrize("rule", RULES)
def test_a_huge_component_is_refused_with_advice(rule):
    n = basis.MAX_COMPONENT + 1
    path = torch.stack([torch.arange(n - 1), torch.arange(1, n)])
    with pytest.raises(ValueError, match="candidates=64"):
        GNANConv(1, 1, **rule)(torch.ones(n, 1), path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 3, "threshold": 0.1}, "not both"),
        ({"k": 0}, "k must be"),
        ({"order": 2.5}, "order must be"),
        ({"heads": 0}, "heads must be"),
        ({"dropout": 1.5}, "dropout"),
        ({"threshold": 0.1, "candidates": 8}, "top-k"),
        ({"k": 9, "candidates": 8}, "too few"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        GNANConv(4, 4, **options)


def test_bad_inputs_are_named():
    conv, x, edge_index = GNANConv(4, 4), torch.ones(3, 4), torch.tensor([[0, 1], [1, 2]])
    for arguments, message in [
        ((x, edge_index + 1), "there are 3"),
        ((x, edge_index - 1), "nodes -1"),
        ((x, edge_index.float()), "integers"),
        ((x, edge_index[:1]), r"\[2, E\]"),
        ((x[:, :2], edge_index), r"\[N, 4\]"),
        ((x, edge_index, torch.zeros(2).long()), "batch"),
    ]:
        with pytest.raises(ValueError, match=message):
            conv(*arguments)
    with pytest.raises(ValueError, match="one column a head"):
        GNANConv(4, 4, heads=2, filter=HeatFilter([1]))(x, edge_index)


@pytest.mark.parametrize("budget", [400_000, 10**8])
def test_column_lists_that_stop_early_or_run_out_lose_no_pair(monkeypatch, budget):
    monkeypatch.setattr(basis.Basis, "budget", budget)
    edge_index = edges_of(nx.powerlaw_cluster_graph(400, 2, 0.3, seed=0))
    graph, values = basis.Basis(edge_index, 400, 8, torch.float64), torch.randn(400, 3).double()
    early = mixed = 0
    for trial, threshold in enumerate(torch.logspace(-4, -1, 16).tolist()):
        series = torch.randn(5, 9).double() / torch.arange(1, 10) ** 3
        if trial % 2:  # As under a filter that bends near λ = 0.
            series = series.abs() * (-1) ** torch.arange(9)
        sieve, outcomes = Sieve(graph, series.requires_grad_(), threshold), []
        for small in (0, 400):  # The kernels, then dense tensor code.
            monkeypatch.setattr(jit, "SMALL", small)
            attention = ThresholdAttention(graph, series, None, sieve, slice(None))
            out = attention.aggregate(values, 0)
            outcomes.append([out, *torch.autograd.grad(out.square().sum(), series)])
        assert_close(*outcomes)
        scanned = attention.passing.scanned
        early += ((scanned >= 0) & (scanned < graph.column_lists.counts)).any()
        mixed += 0 < (scanned < 0).mean() < 1
    assert early > 3
    assert bool(mixed) == (budget < 10**8)


def test_a_thresholds_dropout_and_gradients_do_not_depend_on_the_room_for_weights(monkeypatch):
    edge_index, x = oracle.messy_graph(200, 700, 3), torch.randn(200, 6).double()
    conv, outcomes = layer(threshold=1e-4, dropout=0.4), []
    for room in (10**8, 0):
        each = copy.deepcopy(conv)
        (attention,) = attend([each], edge_index, 200)
        assert attention.basis.column_lists.counts.all()
        attention.basis.budget = room
        torch.manual_seed(0)
        out = each(x, edge_index)
        assert (attention.passing.spans[..., 0] < 0).all() == (not room)
        outcomes.append([out, *torch.autograd.grad(out.square().sum(), [*each.parameters()])])
    assert_close(*outcomes, rtol=0, atol=0)
