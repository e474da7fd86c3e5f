"""What the GNAN authors' published weights score and show."""

from dataclasses import replace
from typing import Any

from gnan_lib.choices import Names, check_choice, check_counts, names
from gnan_lib.datasets.fingerprint import pinned
from gnan_lib.methods import THRESHOLD
from gnan_lib.study.experiments.gnan import (
    PAPER_NODE,
    even_bands,
    graph_statistics,
    node_classification,
)
from gnan_lib.study.experiments.node_settings import (
    CITATION,
    GNANS,
    PAPER_GRAPHS,
    WEBKB,
    node_runs,
    run_count,
    settings_for,
)
from gnan_lib.study.spec import PROFILES, Cell, RunSpec, Table

METHOD = "gnan-2hop"
REVISION = 1
PAPER_GRAPH = "citeseer"
_PUBLISHED_HEAD_RUNS = {"cora": 1, "citeseer": 1, "pubmed": 0}
_PUBLISHED_REACH = {"gnan-k": PAPER_GRAPHS, "gnan-t": set(PAPER_GRAPHS) - {"pubmed"}}

_CITATION_WEIGHTS = {
    "cora": ("best_Cora_lt_zero_gpu", 16),
    "citeseer": ("best_Citeseer_lt_zero", 15),
    "pubmed": ("best_PubMed_gpu", 15),
}


def _run(graph: str, probe: str, split: int = 0, **settings: Any) -> RunSpec:
    content = pinned("node", graph)
    return RunSpec("authors", graph, content, METHOD, REVISION, {"probe": probe, **settings}, split)


def _probes(graph: str, probe: str, layers: int = 2, **options: Any) -> tuple[RunSpec, ...]:
    """A run for each file of weights: one on a citation graph, and one a split on WebKB."""
    check_choice("graph with published weights", graph, (*CITATION, *WEBKB))
    if graph in _CITATION_WEIGHTS:
        name, order = _CITATION_WEIGHTS[graph]
        return (_run(graph, probe, weights=f"citation/model/{name}.pkl", order=order, **options),)
    stem = f"webkb/model/best_{graph}_{'dec' if layers == 2 else 'single_dec'}_split"
    return tuple(
        _run(graph, probe, split, weights=f"{stem}_{split}.pkl", order=16, **options)
        for split in range(10)
    )


def authors_scores(profile: str = "published", graphs: Names | None = None) -> list[Cell]:
    """Tables 2 and 3. Nothing is trained, so every profile is the same."""
    check_choice("profile", profile, PROFILES)
    chosen = names(graphs or (*CITATION, *WEBKB))
    return [Cell(graph, METHOD, _probes(graph, "scores")) for graph in chosen]


def authors_figures(
    profile: str = "published", node: int = PAPER_NODE, radius: int = 3
) -> list[Cell]:
    """Figures 1, 2, 4 and 5, Table 4 and the corrected loop. A row's label names its probe."""
    check_choice("profile", profile, PROFILES)
    if not isinstance(node, int) or not isinstance(radius, int) or radius < 2:
        raise ValueError(
            f"Expected a whole node and a radius of 2 or more, not {node!r} and {radius!r}."
        )
    return [
        Cell(PAPER_GRAPH, "ego", _probes(PAPER_GRAPH, "ego", centre=node, radius=radius)),
        *graph_statistics(profile, ["citeseer", "pubmed"]),
        *(Cell(graph, "heads", _probes(graph, "heads")) for graph in CITATION),
        *(Cell(graph, "plotted", (_run(graph, "plotted"),)) for graph in ("citeseer", *WEBKB)),
        *(Cell(graph, "recurrence", _probes(graph, "recurrence")) for graph in WEBKB),
        *(
            Cell(graph, f"bands {layers}", _probes(graph, "bands", layers, bands=even_bands()))
            for graph in WEBKB
            for layers in (2, 1)
        ),
    ]


def retrained_figures(
    profile: str = "published", node: int = PAPER_NODE, radius: int = 3, runs: int | None = None
) -> list[Cell]:
    """Figures 1, 4 and 5 and Table 4 from Table 2's two-hop models, labelled by probe."""
    check_counts(radius=radius)

    def probed(graph: str, label: str, count: int, layers: int = 2, **options: Any) -> Cell:
        model = settings_for(METHOD, graph, profile) | ({"layers": 1} if layers == 1 else {})
        settings = {"probe": label.split()[0], "model": model, **options}
        return Cell(graph, label, node_runs(METHOD, graph, settings, count, "node-two-hop"))

    return [
        probed(PAPER_GRAPH, "ego", 1, centre=node, radius=radius),
        *(
            probed(graph, "heads", run_count(runs, profile, min(count, 1), count))
            for graph, count in _PUBLISHED_HEAD_RUNS.items()
        ),
        *(
            probed(graph, f"bands {layers}", run_count(runs, profile), layers, bands=even_bands())
            for graph in WEBKB
            for layers in (2, 1)
        ),
    ]


def chameleon_trials(profile: str = "published", runs: int | None = None) -> list[Cell]:
    """What was tried where the two-hop model falls far short. A row's label says what changes."""
    trials: dict[str, tuple[str, dict[str, Any]]] = {
        "Table 2's two-hop model": (METHOD, {}),
        "with dropout 0.8": (METHOD, {"dropout": 0.8}),
        "with feature rows of length 1": (METHOD, {"row_norm": 2}),
        "without √N": (METHOD, {"scaled": False}),
        "without √N, and t = 0.01": (METHOD, {"scaled": False, "threshold": 0.01}),
        "undirected": (METHOD, {"undirected": True}),
        "GNAN-T as printed, with t = 0.0003 and a decay of 1e-5": (
            "gnan-t",
            {"threshold": 3e-4, "weight_decay": 1e-5, "lr": 0.01},
        ),
    }
    count = run_count(runs, profile, quick=1, published=2)
    return [
        replace(cell, method=label)
        for label, (method, changes) in trials.items()
        for cell in node_classification(profile, "chameleon", method, count, changes)
    ]


def reach(
    profile: str = "published",
    graphs: Names | None = None,
    methods: Names = GNANS,
    runs: int | None = None,
) -> list[Cell]:
    """Table 2's GNANs, labelled ``method far``, and the same held to order 2, ``method near``."""
    cells = []
    for graph in names(graphs or (["texas"] if profile == "quick" else PAPER_GRAPHS)):
        for method in names(methods):
            check_choice("model", method, GNANS)
            count = run_count(runs, profile, published=10 * (graph in _PUBLISHED_REACH[method]))
            for label, order in {"far": None, "near": 2}.items():
                settings = settings_for(method, graph, profile, {"order": order})
                specs = node_runs(method, graph, settings, count)
                cells.append(Cell(graph, f"{method} {label}", specs))
    return cells


def ladder(
    profile: str = "published", graphs: Names | None = None, runs: int | None = None
) -> list[Cell]:
    """The two-hop model retrained, then each difference undone in turn, ending at printed GNAN-T.

    A row's label names the last difference that it undoes, and it keeps those before it undone.
    """
    usual = {"quick": ["texas"], "paper": PAPER_GRAPHS}.get(profile, [*WEBKB, "cora"])
    cells = []
    for graph in names(graphs or usual):
        count = run_count(runs, profile, published=10 if graph in WEBKB else 3)
        rungs: dict[str, dict[str, Any]] = {
            "none": {},
            "scale": {"scaled": False},
            "direction": {"undirected": True},
            "threshold": {"threshold": THRESHOLD},
            "dropout": {"attention_dropout": settings_for(METHOD, graph, profile)["dropout"]},
        }
        changes: dict[str, Any] = {}
        for label, change in rungs.items():
            changes |= change
            (cell,) = node_classification(profile, graph, METHOD, count, changes)
            cells.append(replace(cell, method=label))
        (printed,) = node_classification(profile, graph, "gnan-t", count, rungs["threshold"])
        cells.append(replace(printed, method="loop"))
    return cells


TABLES = (
    Table(
        "gnan-authors",
        authors_scores,
        {"micro-f1": "test_accuracy", "macro-f1": "test_macro_f1"},
        printed_in=("gnan-2", "gnan-3"),
        printed_as={METHOD: "gnan-t"},
    ),
)
EXPERIMENTS = {
    "gnan-ladder": ladder,
    "gnan-reach": reach,
    "gnan-two-hop-figures": retrained_figures,
    "gnan-two-hop-chameleon": chameleon_trials,
    "gnan-authors": authors_scores,
    "gnan-authors-figures": authors_figures,
}
