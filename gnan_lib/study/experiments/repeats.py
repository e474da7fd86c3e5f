"""Repeats of single runs that a claim needs an interval for."""

from dataclasses import replace

from gnan_lib.choices import Names, whole_number
from gnan_lib.study.experiments.gnan import sparsity
from gnan_lib.study.experiments.node_settings import node_runs
from gnan_lib.study.spec import Cell

SPARSE, DENSE = 10, 100


def sparse_and_dense(
    profile: str = "published", graphs: Names | None = None, runs: int | None = None
) -> list[Cell]:
    """Two of Figure 3's values of k, over seeds and splits. The first run is the figure's own."""
    count = whole_number("runs", runs, 10 if profile == "paper" else 1)
    return [
        replace(cell, runs=node_runs(run.method, run.dataset, {**run.settings}, count, run.task))
        for cell in sparsity(profile, graphs, (SPARSE, DENSE), (), runs=1)
        for run in cell.runs
    ]


EXPERIMENTS = {"gnan-sparsity-repeats": sparse_and_dense}
