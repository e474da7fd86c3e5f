"""What the GNAN authors' published weights score and show."""

from dataclasses import replace
from typing import Any

from gnan_lib.choices import Names, check_choice, names
from gnan_lib.datasets.fingerprint import pinned
from gnan_lib.methods import THRESHOLD
from gnan_lib.study.experiments.gnan import even_bands, graph_statistics, node_classification
from gnan_lib.study.experiments.node_settings import CITATION, WEBKB, run_count, settings_for
from gnan_lib.study.spec import PROFILES, Cell, RunSpec, Table

METHOD = "gnan-2hop"
REVISION = 1
PAPER_GRAPH, PAPER_NODE = "citeseer", 269
"""The node that the paper's Figure 1 shows."""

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


def ladder(
    profile: str = "published", graphs: Names | None = None, runs: int | None = None
) -> list[Cell]:
    """The two-hop model retrained, then each difference undone in turn, ending at printed GNAN-T.

    A row's label names the last difference that it undoes, and it keeps those before it undone.
    """
    usual = ["texas"] if profile == "quick" else [*WEBKB, "cora"]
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
        (printed,) = node_classification(profile, graph, "gnan-t", count)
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
    "gnan-authors": authors_scores,
    "gnan-authors-figures": authors_figures,
}
