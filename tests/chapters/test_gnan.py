"""The analysis in the GNAN paper's chapters, on the published records."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from gnan_lib.spectral.filters import HeatFilter
from gnan_lib.study.store import Store


def test_homophily_bins_are_closed_on_the_right_and_zero_joins_the_first(chapter):
    names = chapter("gnan_homophily", graphs="citeseer", methods="mlp").names
    values = np.array([0, 0.1, 0.1111, 0.3, 0.3333, 0.5, 0.5001, np.nan])
    np.testing.assert_equal(names["bin_of"](values), [0, 0, 1, 2, 3, 4, np.nan, np.nan])


def test_bins_in_thirds_hold_every_node_and_give_back_the_accuracy(chapter):
    names = chapter("gnan_homophily", graphs="cora", methods="sgc", bins=3, limit=1.0).names
    assert names["bin_of"](np.array([0.3333, 0.6667, 1])).tolist() == [0, 1, 2]
    recorded = 100 * names["results"].frame.test_accuracy.mean()
    assert names["binned"].sgc.mean() == pytest.approx(recorded, abs=1e-3)


def test_a_polynomial_is_exact_from_its_degree_on_and_the_heat_kernel_converges(chapter):
    error = chapter("gnan_chebyshev", nodes=40, homophilies=[], orders=[1, 2]).names["error"]
    assert error(lambda x: x**3, 2) > 0.01 > 1e-12 > error(lambda x: x**3, 3)
    assert error(HeatFilter([2]), 3) > 1e-3 > 1e-12 > error(HeatFilter([2]), 16)


def test_the_tables_need_neither_a_gnan_nor_a_graph_of_the_papers(chapter):
    page = chapter("gnan_tables", graphs="cornell-2022", methods="mlp", runs=1)
    assert page.names["means"].shape == (1, 1)
    assert page.names["gaps"].empty
    assert "best mean" not in page.text


@pytest.mark.parametrize(
    ("score", "own", "leader", "where"),
    [(0.5, 0.9, "elsewhere: MLP on Texas", "Texas"), (0.8, 0.7, "**1 of 1** graphs.", "no graph")],
)
def test_the_tables_findings_follow_the_records(chapter, score, own, leader, where):
    def record(row, spec):
        layers = [{"by_hop": [[share, 1 - share]], "uniform": [0]} for share in (0.8, own)]
        real = Store().get(spec)
        metrics = {**real.metrics, "test_accuracy": 0.7 if row == "mlp" else score}
        return replace(real, metrics=metrics, details={**real.details, "layers": layers})

    text = chapter("gnan_tables", record, graphs="texas", methods="mlp,gnan-k", runs=1).text
    assert leader in text
    assert f"nearly an MLP, for GNAN-K on {where}." in text


def test_the_band_figures_draw_one_graph_and_one_method(chapter):
    names = chapter("gnan_bands", graphs="texas", methods="gnan-t", closed="right", runs=1).names
    _, panel = names["panels"][0]
    (record,) = names["results"].records(method="gnan-t 2")
    narrowest = record.details["right"]["accuracy"][-8:]
    np.testing.assert_allclose(panel.accuracy, 100 * np.array(narrowest))


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("gnan_homophily", {"bins": 0}, "bins must be a whole number"),
        ("gnan_ego", {"methods": "gnan-t", "heads": [15]}, "Heads count from 1 to 14"),
    ],
)
def test_a_bad_parameter_is_named(chapter, name, parameters, message):
    with pytest.raises(ValueError, match=message):
        chapter(name, **parameters)


def test_appendix_ds_identities_hold_on_another_graph(chapter):
    """The chapter itself asserts each against PyG's layer or a closed form."""
    with torch.enable_grad():  # It turns gradients off.
        page = chapter("gnan_special_cases", nodes=20, theta=[2, 0, 3], window=2)
    assert ", 0 pairs disagree" in page.text
