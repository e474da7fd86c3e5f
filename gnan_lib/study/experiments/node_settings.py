"""Each node classifier's settings on each graph, and the runs that a profile asks of them."""

from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import Any

from gnan_lib.choices import check_choice, whole_number
from gnan_lib.datasets.table import NODE_SETS
from gnan_lib.methods import NODE_METHODS, Settings
from gnan_lib.study.spec import PROFILES, RunSpec
from gnan_lib.study.superseded import epoch_limit

CITATION = ("cora", "citeseer", "pubmed")
WEBKB = ("cornell", "texas", "wisconsin")
PAPER_GRAPHS = (*CITATION, *WEBKB, "chameleon")
GRAPHS = (*PAPER_GRAPHS, "cornell-2022")
SMALL = (*WEBKB, "cornell-2022")
GNANS = ("gnan-t", "gnan-k")
BASELINES = (
    "gcn",
    "chebyshev",
    "arma",
    "gat",
    "sgc",
    "graphsage",
    "appnp",
    "fastgcn",
    "asgcn",
    "geom-gcn",
    "mlp",
)
TWO_HOP = "gnan-2hop"
VARIANTS = (TWO_HOP, *GNANS)
METHODS = (*BASELINES, *VARIANTS)
"""The rows of the paper's Tables 2 and 3, and the model that seems to be behind its GNAN-T row."""

# Changes to a method's defaults, which are Cora's.
_BY_GRAPH: dict[tuple[str, str], Settings] = {
    ("chebyshev", "citeseer"): {"terms": 2},
    ("chebyshev", "pubmed"): {"terms": 2},
    ("arma", "citeseer"): {"stacks": 3},
    ("arma", "pubmed"): {"skip_dropout": 0},
    ("gat", "pubmed"): {"lr": 0.01, "weight_decay": 1e-3, "output_heads": 8},
    ("sgc", "citeseer"): {"hops": 2, "weight_decay": 5e-3},
    ("sgc", "pubmed"): {"hops": 2},
    ("geom-gcn", "pubmed"): {"hidden": 64},
    ("geom-gcn", "chameleon"): {"hidden": 48},
    **{("geom-gcn", graph): {"hidden": 32, "weight_decay": 5e-5} for graph in SMALL},
}

# From the run script of the authors' later repository; PubMed's row is our guess.
_GNAN_COLUMNS = ("heads", "hidden", "order", "k", "dropout", "lr", "weight_decay")
_GNAN_ROWS = {
    "texas": (2, 128, 16, 13, 0.1, 0.06, 5e-4),
    "cornell": (6, 32, 16, 17, 0, 0.1, 5e-4),
    "cornell-2022": (6, 32, 16, 17, 0, 0.1, 5e-4),
    "wisconsin": (4, 128, 10, 20, 0, 0.1, 8e-4),
    "chameleon": (12, 88, 8, 6, 0.4, 0.01, 1e-3),
    "cora": (1, 32, 14, 15, 0.1, 0.005, 1e-4),
    "citeseer": (9, 512, 14, 11, 0.2, 0.005, 8e-4),
    "pubmed": (4, 32, 14, 10, 0.1, 0.01, 1e-4),
}
# At a small t, GNAN-T keeps a fifth or more of all pairs, so beyond WebKB it is held to 4 × 32.
_NARROW = {"chameleon": (4, 32), "citeseer": (4, 32), "pubmed": (2, 16)}
_BY_GRAPH |= {
    (method, graph): {
        name: value
        for name, value in zip(_GNAN_COLUMNS, row, strict=True)
        if name in NODE_METHODS[method].defaults
    }
    for method in GNANS
    for graph, row in _GNAN_ROWS.items()
}
for _graph, (_heads, _hidden) in _NARROW.items():
    _BY_GRAPH["gnan-t", _graph] |= {"heads": _heads, "hidden": _hidden}
# The widths of the authors' weights, and the rest from their scripts of October 2020. They
# published nothing for Chameleon, which starts from GNAN-K's.
_TWO_HOP_ROWS = {
    "cornell": (6, 256, 16, 0.3, 0.01, 2e-4),
    "cornell-2022": (6, 256, 16, 0.3, 0.01, 2e-4),
    "texas": (12, 512, 16, 0.3, 0.01, 5e-4),
    "wisconsin": (4, 256, 16, 0.2, 0.01, 8e-4),
    "chameleon": (12, 88, 16, 0.4, 0.01, 1e-3),
    "cora": (12, 56, 16, 0.7, 1e-3, 1e-4),
    "citeseer": (14, 32, 15, 0.62, 2.2e-4, 1e-4),
    "pubmed": (12, 88, 15, 0.62, 2.2e-4, 1e-4),
}
_BY_GRAPH |= {
    (TWO_HOP, graph): dict(zip((c for c in _GNAN_COLUMNS if c != "k"), row, strict=True))
    for graph, row in _TWO_HOP_ROWS.items()
}
_LOOP = {"row_norm": 1, "keep": "both"}
"""The paper's protocol, which every method follows unless its settings say otherwise."""
_NEUTRAL = {"layers": 2, "neighbourhood": "both", **_LOOP}
"""Optional settings' values that change nothing, which keys leave out."""

# What the authors' own script for the WebKB graphs changes, which validation sets against our row.
_SCRIPT_ROWS = {  # The widths of GCN, GAT and Chebyshev, Chebyshev's terms, and APPNP's width.
    "cornell": (64, 8, 128, 1, 64),
    "cornell-2022": (64, 8, 128, 1, 64),
    "texas": (256, 128, 128, 2, 256),
    "wisconsin": (256, 256, 64, 1, 512),
}
_SCRIPTED: dict[tuple[str, str], Settings] = {}
for _graph, (_gcn, _gat, _chebyshev, _terms, _appnp) in _SCRIPT_ROWS.items():
    _SCRIPTED["gcn", _graph] = {"hidden": _gcn}
    _SCRIPTED["gat", _graph] = {"hidden": _gat}
    _SCRIPTED["chebyshev", _graph] = {"hidden": _chebyshev, "terms": _terms}
    _SCRIPTED["arma", _graph] = {"hidden": 512, "dropout": 0.2, "skip_dropout": 0.45}
    _SCRIPTED["appnp", _graph] = {"hidden": _appnp, "hops": 8, "teleport": 0.8}

# The changes that validation sets against the listed settings. Those beyond the script's did best
# in trials on the validation nodes of three splits, in cells that fell short of the paper's.
# Each list ends with the one that did best on record.
_SHORTLISTS = {cell: [changes] for cell, changes in _SCRIPTED.items()}
_SHORTLISTS["arma", "texas"] += [
    {"hidden": 64, "row_norm": 2},
    _SCRIPTED["arma", "texas"] | {"row_norm": 2},
]
_ON_CHAMELEON: dict[str, list[Settings]] = {
    "gcn": [
        {"hidden": 64},
        {"hidden": 64, "weight_decay": 5e-5},
        {"hidden": 64, "weight_decay": 5e-6, "keep": "score"},
    ],
    "chebyshev": [
        {"terms": 2, "hidden": 64, "weight_decay": 5e-5},
        {"terms": 2, "hidden": 64, "weight_decay": 0, "lr": 0.05, "dropout": 0.8, "keep": "score"},
    ],
    "arma": [{"weight_decay": 5e-6}],
    "gat": [{"weight_decay": 5e-6, "lr": 0.02, "dropout": rate} for rate in (0.3, 0.6)],
    "geom-gcn": [
        {"embedding": embedding, "neighbourhood": "graph", "row_norm": 2}
        for embedding in ("MDS", "struc2vec")
    ],
    "mlp": [{"row_norm": 2}],
    TWO_HOP: [{"heads": 4, "hidden": 32, "weight_decay": 1e-6}],
}
_SHORTLISTS |= {(method, "chameleon"): options for method, options in _ON_CHAMELEON.items()}

# The options of `alternatives` with the best mean validation accuracy, or the first of equals,
# and likewise GNAN-T's thresholds. Tests hold them to it.
CHOSEN: dict[tuple[str, str], Settings] = {
    ("gnan-t", "cora"): {"threshold": 1e-3},
    ("gnan-t", "citeseer"): {"threshold": 1e-5},
    ("gnan-t", "cornell"): {"threshold": 1e-3},
    ("gnan-t", "texas"): {"threshold": 1e-3},
    ("gnan-t", "wisconsin"): {"threshold": 1e-7},
    ("gnan-t", "chameleon"): {"threshold": 1e-4, "lr": 0.03},
    ("gnan-t", "cornell-2022"): {"threshold": 1e-5},
    ("gnan-k", "cornell"): {"lr": 0.1},
    ("gnan-k", "texas"): {"lr": 0.06},
    ("gnan-k", "wisconsin"): {"lr": 0.05},
    ("gnan-k", "cornell-2022"): {"lr": 0.1},
    ("geom-gcn", "cora"): {"embedding": "poincare"},
    **{
        ("geom-gcn", graph): {"embedding": "poincare", "neighbourhood": "latent"} for graph in SMALL
    },
    **{cell: options[-1] for cell, options in _SHORTLISTS.items() if cell != ("gat", "wisconsin")},
    **{("sgc", graph): {"weight_decay": 5e-7} for graph in ("wisconsin", "chameleon")},
    **{("sgc", graph): {"weight_decay": 5e-6} for graph in (*CITATION, "cornell", "texas")},
    ("sgc", "cornell-2022"): {"weight_decay": 5e-5},
}

# A setting, and its options given the listed value. GNAN's listed rates for WebKB are fragile,
# and GNAN-T does poorly on three more graphs at GNAN-K's. SGC's listed decay suits splits with
# balanced classes; on these it can leave the model predicting little but the largest class.
_OPTIONS: list[tuple[Sequence[str], Sequence[str], str, Callable[[Any], list[Any]]]] = [
    (["sgc"], GRAPHS, "weight_decay", lambda decay: [round(decay / 10**n, 9) for n in range(4)]),
    (["geom-gcn"], (*CITATION, *SMALL), "embedding", lambda _: ["MDS", "poincare", "struc2vec"]),
    (["geom-gcn"], SMALL, "neighbourhood", lambda _: ["both", "graph", "latent"]),
    (GNANS, SMALL, "lr", lambda rate: [round(rate / divisor, 3) for divisor in (1, 2, 3)]),
    (["gnan-t"], ["cora", "citeseer", "chameleon"], "lr", lambda rate: [rate, round(3 * rate, 3)]),
]


def run_count(runs: int | None, profile: str, quick: int = 2, published: int = 10) -> int:
    """The reader's number of runs, or else the profile's. The paper's is ten."""
    check_choice("profile", profile, PROFILES)
    return whole_number("runs", runs, {"quick": quick, "published": published}.get(profile, 10))


def overlap(graph: str) -> float:
    """Test size over training size where runs are on different splits, to widen intervals by."""
    return NODE_SETS[graph].test_to_train


def listed_settings(method: str, graph: str, profile: str = "published") -> Settings:
    """The settings before any choice of ours on validation data."""
    check_choice("profile", profile, PROFILES)
    check_choice("graph", graph, NODE_SETS)
    return {
        **_defaults(method),
        **_BY_GRAPH.get((method, graph), {}),
        "max_epochs": epoch_limit(graph, profile, 2000 if method == TWO_HOP else 300),
        "patience": 100,
    }


def _defaults(method: str) -> Mapping[str, Any]:
    check_choice("method", method, (name for name, row in NODE_METHODS.items() if row.defaults))
    return NODE_METHODS[method].defaults


def alternatives(method: str, graph: str) -> list[Settings]:
    """What we choose between on validation data."""
    listed = listed_settings(method, graph)
    if shortlist := _SHORTLISTS.get((method, graph)):
        ours = {name: (_NEUTRAL | listed)[name] for changes in shortlist for name in changes}
        others = [ours | changes for changes in shortlist if ours | changes != ours]
        return [ours, *others] if others else []
    grid = {
        name: options(listed.get(name))
        for methods, graphs, name, options in _OPTIONS
        if method in methods and graph in graphs
    }
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values()) if values]


def adjustable(method: str) -> list[str]:
    """The names of a method's settings."""
    return [*_defaults(method), "max_epochs", "patience", *_LOOP, *NODE_METHODS[method].optional]


def settings_for(
    method: str, graph: str, profile: str, changes: Mapping[str, Any] | None = None
) -> Settings:
    """The study's settings, then ``changes``. A change to None keeps the study's value."""
    settings = listed_settings(method, graph, profile) | CHOSEN.get((method, graph), {})
    changes = {name: value for name, value in (changes or {}).items() if value is not None}
    for name in changes:
        check_choice(f"setting of {method}", name, adjustable(method))
    settings |= changes
    neutral = {(name, _NEUTRAL[name]) for name in _NEUTRAL.keys() - _defaults(method)}
    return {name: value for name, value in settings.items() if (name, value) not in neutral}


def node_runs(
    method: str, graph: str, settings: Settings, count: int, task: str = "node"
) -> tuple[RunSpec, ...]:
    """Each run has its own seed, and the next of the graph's splits."""
    row, revision = NODE_SETS[graph], NODE_METHODS[method].revision
    return tuple(
        RunSpec(task, graph, row.fingerprint, method, revision, settings, index % row.splits, index)
        for index in range(count)
    )
