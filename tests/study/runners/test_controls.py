import torch
from torch.testing import assert_close

from gnan_lib import GNAN
from gnan_lib.datasets.generated import block_model
from gnan_lib.study.execute import execute
from gnan_lib.study.experiments.controls import controls
from gnan_lib.study.runners import node as runner
from gnan_lib.study.runners.controls import WithoutBand, rewired
from gnan_lib.training import node
from gnan_lib.training.ablations import BandAblation, in_band
from gnan_lib.training.problem import Problem

PROBLEM = Problem.of(block_model(70, degree=2.5), 0, torch.device("cpu"), dtype=torch.float64)


def test_rewiring_keeps_every_degree_and_few_edges():
    before = block_model(200).edge_index
    after = rewired(before, 200, seed=0)
    assert torch.equal(after[0].bincount(), before[0].bincount())
    assert len(
        set(map(tuple, after.T.tolist())) & set(map(tuple, before.T.tolist()))
    ) < 0.1 * after.size(1)


def test_retraining_removes_the_same_band_as_the_test_time_ablation():
    model = GNAN(16, 4, 2, heads=2, order=5, k=4).double()
    ablation = BandAblation(model.layers[0], PROBLEM.edge_index, 70)
    psi = ablation.wavelets(in_band(ablation.spectrum.frequencies, 1, 2))
    expected = psi.masked_fill(~ablation.spectrum.connected, -torch.inf).topk(4).values
    selector = WithoutBand(model, PROBLEM, 1, 2).selector
    (choice,) = selector(model.layers[0].coefficients().detach())
    values = choice.values.transpose(0, 1).sort(descending=True).values
    filled = values.isfinite() & (expected.abs() > 1e-12)  # A tie at zero is left out.
    assert filled.double().mean() > 0.8
    assert_close(values[filled], expected[filled])


def test_each_control_takes_away_what_it_says(monkeypatch):
    monkeypatch.setattr(
        runner,
        "_problem",
        lambda *_: Problem.of(block_model(60), 0, torch.device("cpu")),
    )
    untrained, train = [], node.train

    def remember(model, problem, settings):
        untrained.append(node.describe_layers(model, problem)[0]["coefficients"])
        return train(model, problem, {**settings, "max_epochs": 5})

    monkeypatch.setattr(runner, "train", remember)
    cells = [c for c in controls("quick", kinds="self,heat,frozen") if c.method != "gnan-t"]
    free, alone, heat, frozen = (execute(c.runs[0], "cpu").details["layers"][0] for c in cells)
    assert [head[0] for head in alone["by_hop"]] == [1, 1]
    assert heat["coefficients"] == untrained[2] != untrained[0]
    assert frozen["coefficients"] == untrained[0] != free["coefficients"]
