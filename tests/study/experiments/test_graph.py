from dataclasses import replace

import pytest

from gnan_lib.study.catalog import reported
from gnan_lib.study.experiments import graph


def test_every_method_of_a_set_gets_the_same_splits_and_seeds():
    for profile in ("published", "quick", "paper"):
        draws = {
            (cell.dataset, tuple((run.split, run.seed) for run in cell.runs[:20]))
            for cell in graph.classification(profile)
        }
        assert len(draws) == len(graph.DATASETS)


def test_the_paper_profile_is_twenty_splits_three_times_without_early_stopping():
    for cell in graph.classification("paper"):
        assert len({run.split for run in cell.runs}) == 20
        assert len({run.seed for run in cell.runs}) == 60
        assert cell.runs[0].settings["epochs"] == 200
        assert "patience" not in cell.runs[0].settings


def test_frankenstein_is_left_out_unless_asked_for():
    assert {cell.dataset for cell in graph.classification() if not cell.runs} == {"frankenstein"}
    assert all(cell.runs for cell in graph.classification(datasets="frankenstein"))


def test_keys_are_stable():
    run = graph.classification(datasets="nci1", methods="gpool", patience=50)[0].runs[0]
    assert replace(run, revision=1).key == "8c0767d72f9fdc26"


@pytest.mark.parametrize(("method", "gain"), [(graph.METHODS[2], 1.9), (graph.METHODS[3], 2.1)])
def test_the_reported_table_gives_the_gains_that_the_paper_states(method, gain):
    table = reported("pooling-2")
    gains = [
        table[dataset, method, "accuracy"].mean - table[dataset, "sagpool", "accuracy"].mean
        for dataset in graph.DATASETS
    ]
    assert round(sum(gains) / 5, 1) == gain


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"datasets": ["nci2"]}, "Unknown data set"),
        ({"methods": []}, "Unknown method"),
        ({"splits": 0}, "splits"),
        ({"epochs": 1.5}, "epochs"),
        ({"ratio": 80}, "ratio"),
        ({"lr": "fast"}, "lr"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        graph.classification(**parameters)
