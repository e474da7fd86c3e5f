"""The pages that gather what others measured: speed and the explorers."""

import numpy as np
import pytest

from gnan_lib.site.explore import Explorer
from gnan_lib.study.catalog import published_cells


def explorers(page):
    return [output for output in page.outputs if isinstance(output, Explorer)]


def test_the_speed_chapter_names_its_machine_and_survives_a_single_run(chapter):
    shown = chapter("speed", graphs="cora", sizes=[64], runs=1)
    headline = shown.outputs[0].data
    assert shown.names["fair"].machine in headline
    seconds = shown.names["fair"].rows.query("graph == 'cora'").set_index("implementation").seconds
    assert f"**{seconds['sparse-gat'] / seconds.ours:.1f}×** on Cora" in headline
    assert list(shown.names["points"].M) == [64]


def test_the_results_explorer_has_every_cell_that_gnan_results_prints(chapter):
    tables = [each for each in explorers(chapter("explore_results")) if each.kind == "results"]
    ours = [row for each in tables for row in each.content["cells"] if row["n"]]
    shown = {row["table"] for row in ours}
    assert {"gnan-2", "gnan-3", "gnan-authors", "pooling-1", "pooling-2"} <= shown
    expected = [cell for table in shown for cell in published_cells(table)]
    assert len(ours) == len(expected)
    assert all({name: row[name] for name in expected[0]} in expected for row in ours)


def test_the_papers_layers_give_the_recorded_pooling_weights(chapter):
    page = chapter("explore_attention")
    view = explorers(page)[1].content["views"]["0,8,11"]
    expected = 100 * np.mean(page.names["records"][0].details["attention"], axis=0)
    assert view["plots"][0]["series"][0]["x"] == pytest.approx(expected, abs=0.02)
