"""The runs behind the GNAN paper's tables and figures."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from gnan_lib.choices import Names, check_choice, check_counts, names, whole_number
from gnan_lib.datasets.fingerprint import pinned
from gnan_lib.datasets.table import NODE_SETS
from gnan_lib.study.experiments.node_settings import (
    CITATION,
    GNANS,
    GRAPHS,
    METHODS,
    TWO_HOP,
    WEBKB,
    adjustable,
    alternatives,
    listed_settings,
    node_runs,
    run_count,
    settings_for,
)
from gnan_lib.study.spec import Cell, RunSpec, Table
from gnan_lib.study.superseded import WAITING

Changes = Mapping[str, Any] | None

K_VALUES = (1, 2, 5, 10, 20, 50, 100)
THRESHOLDS = (1e-9, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1, 10)
BAND_STEPS = (1.0, 0.5, 0.25)
_FEWER_RUNS = {("pubmed", "gnan-t"): 3, ("pubmed", TWO_HOP): 0}
_FEWER_HEAD_RUNS = {("published", "pubmed", "gnan-k"): 1, ("published", "pubmed", "gnan-t"): 0}
_THRESHOLD_RUNS = {"cora": 3, "citeseer": 3, "chameleon": 3, "pubmed": 0}
PAPER_NODE = 269
"""The node of CiteSeer that the paper's Figure 1 shows."""


def _graphs(
    given: Names | None, profile: str, usual: Sequence[str], quick: Sequence[str]
) -> list[str]:
    """The reader's graphs, or else the profile's."""
    return names(given or (quick if profile == "quick" else usual))


def graph_statistics(profile: str = "published", graphs: Names | None = None) -> list[Cell]:
    """Table 1."""
    cells = []
    for graph in names(graphs or GRAPHS):
        check_choice("graph", graph, NODE_SETS)
        spec = RunSpec("node-statistics", graph, pinned("node", graph), "statistics", 1, {})
        cells.append(Cell(graph, "statistics", (spec,)))
    return cells


def node_classification(
    profile: str = "published",
    graphs: Names | None = None,
    methods: Names | None = None,
    runs: int | None = None,
    settings: Changes = None,
) -> list[Cell]:
    """Tables 2 and 3. Each of ``settings`` changes the methods that have such a setting."""
    methods = names(methods or METHODS)
    own = {method: adjustable(method) for method in methods}
    changes = {name: value for name, value in (settings or {}).items() if value is not None}
    for name in changes:
        check_choice("setting of these methods", name, sorted(set().union(*own.values())))
    cells = []
    for graph in _graphs(graphs, profile, GRAPHS, WEBKB):
        for method in methods:
            mine = {name: value for name, value in changes.items() if name in own[method]}
            count = run_count(runs, profile, published=_FEWER_RUNS.get((graph, method), 10))
            chosen = settings_for(method, graph, profile, mine)
            specs = node_runs(method, graph, chosen, count) if count else ()
            cells.append(Cell(graph, method, specs))
    return cells


def choices(
    profile: str = "published", graphs: Names | None = None, methods: Names | None = None
) -> list[Cell]:
    """Every option that was compared on validation data. A row's label is ``method option``.

    On Chameleon, the published profile compares all but GNAN's on the first three splits.
    """
    return [
        replace(cell, method=f"{method} {', '.join(f'{k} {v}' for k, v in option.items())}")
        for graph in _graphs(graphs, profile, GRAPHS, ["texas"])
        for method in names(methods or METHODS)
        for option in alternatives(method, graph)
        for few in [graph == "chameleon" and method not in GNANS and profile == "published"]
        for cell in node_classification(profile, [graph], [method], 3 if few else None, option)
    ]


def threshold_choices(
    profile: str = "published", graphs: Names | None = None, runs: int | None = None
) -> list[Cell]:
    """GNAN-T at its listed rate, and at each t from 1e-2 to 1e-9, which is a row's label.

    Table 2 takes the t with the best mean validation accuracy, and then chooses its rate.
    """
    return [
        Cell(graph, f"{threshold:g}", node_runs("gnan-t", graph, settings, count))
        for graph in _graphs(graphs, profile, GRAPHS, ["texas"])
        for count in [run_count(runs, profile, published=_THRESHOLD_RUNS.get(graph, 10))]
        for threshold in (1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9)
        for settings in [listed_settings("gnan-t", graph, profile) | {"threshold": threshold}]
    ]


def homophily_bins(
    profile: str = "published", graphs: Names | None = None, methods: Names | None = None
) -> list[Cell]:
    """Figure 2: the runs of Table 2 that share one set of test nodes, and those nodes' β_v."""
    chosen = _graphs(graphs, profile, ["citeseer", "pubmed"], ["texas"])
    runs = [
        replace(cell, runs=tuple(run for run in cell.runs if run.split == 0))
        for cell in node_classification(profile, chosen, methods)
    ]
    return [*graph_statistics(profile, chosen), *runs]


def sparsity(
    profile: str = "published",
    graphs: Names | None = None,
    k_values: Sequence[int] = K_VALUES,
    thresholds: Sequence[float] = THRESHOLDS,
    epochs: int | None = None,
    runs: int | None = None,
) -> list[Cell]:
    """Figure 3: timed runs for each k and each threshold, five in the paper profile or else one."""
    count = whole_number("runs", runs, 5 if profile == "paper" else 1)
    epochs = whole_number("epochs", epochs, {"quick": 20, "paper": 500}.get(profile, 100))
    points = [("gnan-k", "k", k) for k in k_values]
    cells = []
    for graph in _graphs(graphs, profile, ["chameleon", "cora"], ["texas"]):
        for method, name, value in [*points, *(("gnan-t", "threshold", t) for t in thresholds)]:
            changes = {name: value, "max_epochs": epochs, "patience": epochs}
            settings = settings_for(method, graph, "published", changes)
            specs = node_runs(method, graph, settings, count, "node-density")
            cells.append(Cell(graph, f"{method} {value}", specs))
    return cells


def _probe(
    task: str, method: str, graph: str, model: Mapping[str, Any], count: int, **options: Any
) -> tuple[RunSpec, ...]:
    check_choice("model", method, GNANS)
    return node_runs(method, graph, {"model": model, **options}, count, task)


def even_bands(steps: Sequence[float] = BAND_STEPS) -> list[list[float]]:
    """The spectrum, 0 to 2, cut into bands of each width."""
    if not all(0.01 <= step <= 2 for step in steps):
        raise ValueError(f"A band's width must lie between 0.01 and 2, not {list(steps)}.")
    return [
        [round(index * step, 8), min(round((index + 1) * step, 8), 2)]
        for step in steps
        for index in range(int(-(-2 // step)))
    ]


def _one_layer(method: str, graph: str, profile: str, divisor: int = 100) -> dict[str, Any]:
    """Changes for a one-layer model. Validation chose this divisor on every WebKB graph."""
    decay = settings_for(method, graph, profile)["weight_decay"]
    return {"layers": 1, "weight_decay": round(decay / divisor, 9)}


def one_layer_choices(
    profile: str = "published", graphs: Names | None = None, methods: Names = GNANS
) -> list[Cell]:
    """The weight decays compared for Figure 4's one-layer models, which are linear like SGC."""
    cells = []
    for graph in _graphs(graphs, profile, WEBKB, ["texas"]):
        for method in names(methods):
            for divisor in (1, 10, 100):
                changes = _one_layer(method, graph, profile, divisor)
                (cell,) = node_classification(profile, [graph], [method], settings=changes)
                cells.append(replace(cell, method=f"{method} {changes['weight_decay']}"))
    return cells


def band_ablation(
    profile: str = "published",
    graphs: Names | None = None,
    methods: Names = GNANS,
    bands: Sequence[Sequence[float]] | None = None,
    runs: int | None = None,
) -> list[Cell]:
    """Figures 4 and 5. A row's label is ``method layers``."""
    bands = bands or even_bands()
    if not all(len(band) == 2 and 0 <= band[0] < band[1] <= 2 for band in bands):
        raise ValueError(f"Each band must be [low, high] with 0 <= low < high <= 2, not {bands}.")
    count = run_count(runs, profile)
    return [
        Cell(
            graph,
            f"{method} {layers}",
            _probe("node-bands", method, graph, model, count, bands=bands),
        )
        for graph in _graphs(graphs, profile, WEBKB, WEBKB)
        for method in names(methods)
        for layers, changes in {2: None, 1: _one_layer(method, graph, profile)}.items()
        for model in [settings_for(method, graph, profile, changes)]
    ]


def many_heads(method: str, graph: str, profile: str, heads: int | None = None) -> dict[str, Any]:
    """Table 4's model: Table 2's, with the heads and width of the authors' weights, or 12 × 16."""
    shape = {"heads": 12, "hidden": 16}
    if graph in CITATION and not (profile == "published" and graph in WAITING):
        shape = {name: settings_for(TWO_HOP, graph, profile)[name] for name in shape}
    shape["heads"] = whole_number("heads", heads, shape["heads"])
    return settings_for(method, graph, profile, shape)


def head_ablation(
    profile: str = "published",
    graphs: Names | None = None,
    methods: Names = GNANS,
    heads: int | None = None,
    runs: int | None = None,
) -> list[Cell]:
    """Table 4. On PubMed, the published profile has one run of GNAN-K and none of GNAN-T."""
    cells = []
    for graph in _graphs(graphs, profile, CITATION, ["texas"]):
        for method in names(methods):
            count = run_count(runs, profile, quick=1)
            if runs is None:
                count = _FEWER_HEAD_RUNS.get((profile, graph, method), count)
            model = many_heads(method, graph, profile, heads)
            specs = _probe("node-heads", method, graph, model, count) if count else ()
            cells.append(Cell(graph, method, specs))
    return cells


def ego_network(
    profile: str = "published",
    graph: str | None = None,
    node: int | None = None,
    radius: int = 3,
    methods: Names = GNANS,
) -> list[Cell]:
    """Figure 1, from Table 4's models, whose many heads show the most variety."""
    (graph,) = _graphs(graph, profile, ["citeseer"], ["texas"])
    check_counts(radius=radius)
    if node is None:
        node = PAPER_NODE if graph == "citeseer" else 0
    return [
        Cell(graph, method, _probe("node-ego", method, graph, model, 1, node=node, radius=radius))
        for method in names(methods)
        for model in [many_heads(method, graph, profile)]
    ]


def candidate_sizes(
    profile: str = "published",
    graphs: Names | None = None,
    sizes: Sequence[int] = (16, 32, 64, 128, 256),
    runs: int | None = None,
) -> list[Cell]:
    """GNAN-K with ``candidates=M``, labelled by M, and the same runs of the exact model."""
    count = run_count(runs, profile, quick=1, published=3)
    cells = []
    for graph in _graphs(graphs, profile, ["cora", "chameleon", "pubmed"], ["texas"]):
        cells += node_classification(profile, [graph], ["gnan-k"], count)
        for size in sizes:
            model = settings_for("gnan-k", graph, profile, {"candidates": size})
            cells.append(
                Cell(graph, str(size), _probe("node-candidates", "gnan-k", graph, model, count))
            )
    return cells


TABLES = (
    Table(
        "gnan-2", node_classification, {"micro-f1": "test_accuracy"}, printed_as={TWO_HOP: "gnan-t"}
    ),
    Table(
        "gnan-3", node_classification, {"macro-f1": "test_macro_f1"}, printed_as={TWO_HOP: "gnan-t"}
    ),
)
EXPERIMENTS = {
    "gnan-datasets": graph_statistics,
    "gnan-tables": node_classification,
    "gnan-choices": choices,
    "gnan-thresholds": threshold_choices,
    "gnan-sparsity": sparsity,
    "gnan-bands": band_ablation,
    "gnan-one-layer": one_layer_choices,
    "gnan-heads": head_ablation,
    "gnan-ego": ego_network,
    "gnan-candidates": candidate_sizes,
}
