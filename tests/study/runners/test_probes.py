import oracle
import pytest
import torch
from torch.testing import assert_close

from gnan_lib import GNANConv, paths
from gnan_lib.datasets.generated import block_model
from gnan_lib.nn.gnan import attend
from gnan_lib.study.execute import execute
from gnan_lib.study.experiments import authors, gnan
from gnan_lib.training import node
from gnan_lib.training.ablations import BandAblation, OnlyHeads, in_band

EDGES = oracle.messy_graph(40, 110, 2)


@pytest.mark.parametrize("rule", [{"k": 5}, {"threshold": 1e-6}])
def test_an_empty_band_changes_nothing_and_any_other_changes_the_wavelets(rule):
    layer = GNANConv(3, 3, 2, order=3, filter=oracle.Wiggle(2), **rule).double()
    ablation = BandAblation(layer, EDGES, 40)
    frequencies = ablation.spectrum.frequencies
    nothing = torch.zeros_like(frequencies, dtype=torch.bool)
    assert_close(ablation.wavelets(nothing), oracle.wavelets(layer, EDGES, 40))
    intact = layer.attention(EDGES, 40).to_dense().sort().values
    assert_close(ablation.attention(nothing).matrix().to_dense().sort().values, intact)
    for low, high in gnan.even_bands([0.25]):
        removed = in_band(frequencies, low, high)
        change = ablation.wavelets(removed) - ablation.wavelets(nothing)
        assert (change.abs().max() > 1e-3) == removed.any()
        assert (
            ablation.wavelets(removed) @ ablation.spectrum.vectors * removed.T
        ).abs().max() < 1e-9


@pytest.mark.parametrize(("closed", "home"), [("left", [0, 2, 2, 3]), ("right", [0, 1, 1, 3])])
def test_bands_partition_the_spectrum_despite_rounding(closed, home):
    values = torch.tensor([0, 1 - 1e-12, 1 + 1e-12, 2], dtype=torch.float64)
    masks = torch.stack([in_band(values, *band, closed) for band in gnan.even_bands([0.5])])
    assert masks.sum(0).tolist() == [1] * 4
    assert masks.int().argmax(0).tolist() == home


def test_dropped_heads_contribute_nothing():
    layer, x = GNANConv(3, 2, heads=3), torch.randn(40, 3)
    only = OnlyHeads(*attend([layer], EDGES, 40), torch.tensor([False, True, False]))
    assert_close(
        layer(x, EDGES, attention=only), layer(x, EDGES) * torch.tensor([0, 0, 1, 1, 0, 0])
    )
    assert_close(only.matrix().to_dense().sum(2).mean(1), torch.tensor([0.0, 1, 0]))


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    return request.param


@pytest.fixture
def problem(tmp_path, monkeypatch, device):
    """A generated graph in place of whichever one a run names."""
    monkeypatch.setattr(paths, "runs_dir", lambda: tmp_path)
    problem = node.Problem.of(block_model(80, signal=3), 0, torch.device(device))
    monkeypatch.setattr("gnan_lib.study.runners.node._problem", lambda *arguments: problem)
    return problem


def test_distance_from_exact_attention_vanishes_once_candidates_cover_the_graph(problem, device):
    _, few, all_of_them = gnan.candidate_sizes("quick", sizes=[13, 80])
    assert max(execute(few.runs[0], device).details["total_variation"]) > 1e-3
    assert max(execute(all_of_them.runs[0], device).details["total_variation"]) < 1e-3


@pytest.fixture
def trainings(monkeypatch):
    done, train = [], node.train
    monkeypatch.setattr(node, "train", lambda *arguments: done.append(train(*arguments)))
    return done


def test_probes_share_one_trained_model(problem, trainings, device):
    cells = [
        *gnan.head_ablation("quick", methods="gnan-k"),
        *gnan.ego_network("quick", node=3, radius=2, methods="gnan-k"),
        *gnan.ego_network("quick", node=4, methods="gnan-k"),
    ]
    heads, ego, _ = (execute(cell.runs[0], device) for cell in cells)
    assert len(trainings) == 1
    assert heads.metrics == ego.metrics
    assert len(heads.details["keep_one"]) == len(heads.details["drop_one"]) == 12
    distance = oracle.distances(problem.edge_index, 80)[3]
    assert sorted(ego.details["nodes"]) == (distance <= 2).nonzero().flatten().tolist()
    assert [sum(head) for head in ego.details["by_hop"]] == pytest.approx([1] * 13, abs=0.01)


def test_the_two_hop_models_probes_share_one_training_too(problem, trainings, device):
    ego, _, heads, *_ = authors.retrained_figures("quick", node=3, radius=2)
    ego, heads = (execute(cell.runs[0], device) for cell in (ego, heads))
    assert len(trainings) == 1
    assert len(heads.details["keep_one"]) == 14
    assert ego.details["nodes"][0] == 3
    assert [head[3] for head in ego.details["by_hop"]] == [0] * 15


def test_a_sweep_afresh_retrains_a_cached_model_but_only_once(problem, trainings, device):
    runs = [gnan.ego_network("quick", node=n, methods="gnan-k")[0].runs[0] for n in (3, 4)]
    before = execute(runs[0], device)
    for count, name in enumerate(["first", "second"], 2):
        after, _ = (execute(run, device, afresh=name) for run in runs)
        assert len(trainings) == count
    cached = execute(runs[0], device)
    assert len(trainings) == 3
    assert before.details == after.details == cached.details
