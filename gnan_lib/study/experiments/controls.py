"""Experiments of our own that ask whether GNAN's spectral attention does the work."""

from collections.abc import Sequence

from gnan_lib.choices import Names, check_choice, names
from gnan_lib.datasets.table import UNPINNED
from gnan_lib.methods import NODE_METHODS
from gnan_lib.study.experiments.gnan import band_ablation, node_classification
from gnan_lib.study.experiments.node_settings import (
    GNANS,
    SMALL,
    WEBKB,
    node_runs,
    run_count,
    settings_for,
)
from gnan_lib.study.spec import Cell, RunSpec
from gnan_lib.study.superseded import epoch_limit

CONTROLS = ("self", "heat", "frozen", "rewired", "without-low", "without-high")
HOMOPHILIES = (0.0, 0.15, 0.3, 0.5, 0.7, 0.85, 1.0)


def _plan(profile: str, graphs: Names | None, runs: int | None) -> dict[str, int]:
    """Runs by graph: ten on the small ones, three on the others."""
    chosen = names(graphs or (["texas"] if profile == "quick" else [*WEBKB, "chameleon", "cora"]))
    return {
        graph: run_count(runs, profile, published=10 if graph in SMALL else 3) for graph in chosen
    }


def controls(
    profile: str = "published",
    graphs: Names | None = None,
    kinds: Names = CONTROLS,
    runs: int | None = None,
) -> list[Cell]:
    """Table 2's GNANs, and GNAN-K under each control."""
    cells = []
    for graph, count in _plan(profile, graphs, runs).items():
        cells += node_classification(profile, [graph], GNANS, count)
        for kind in names(kinds):
            check_choice("control", kind, CONTROLS)
            settings = {"model": settings_for("gnan-k", graph, profile), "control": kind}
            cells.append(
                Cell(graph, kind, node_runs("gnan-k", graph, settings, count, "node-control"))
            )
    return cells


def halves_at_test_time(
    profile: str = "published", graphs: Names | None = None, runs: int | None = None
) -> list[Cell]:
    """The paper's ablation of GNAN-K, to set beside retraining. Figure 4 has WebKB's already."""
    return [
        cell
        for graph, count in _plan(profile, graphs, runs).items()
        for bands in [None if graph in WEBKB else [[0, 1], [1, 2]]]
        for cell in band_ablation(profile, [graph], ["gnan-k"], bands, count)
        if cell.method == "gnan-k 2"
    ]


def homophily_sweep(
    profile: str = "published", homophilies: Sequence[float] = HOMOPHILIES, runs: int | None = None
) -> list[Cell]:
    """Default GNAN-K, GCN and MLP on generated graphs. A cell's data set is its homophily."""
    seeds = range(run_count(runs, profile, quick=1, published=5))
    epochs = epoch_limit("generated", profile)
    cells = []
    for homophily in homophilies:
        for method in ("gnan-k", "gcn", "mlp"):
            row = NODE_METHODS[method]
            model = {**row.defaults, "max_epochs": epochs, "patience": 100}
            settings = {"model": model, "graph": {"nodes": 600, "homophily": homophily}}
            shared = "node-block-model", "generated", UNPINNED, method, row.revision
            specs = tuple(RunSpec(*shared, settings, 0, seed) for seed in seeds)
            cells.append(Cell(f"{homophily:g}", method, specs))
    return cells


EXPERIMENTS = {
    "controls": controls,
    "controls-halves": halves_at_test_time,
    "controls-homophily": homophily_sweep,
}
