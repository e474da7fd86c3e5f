"""Our own comparison: every method gets the same search, and then runs with what it found."""

from dataclasses import replace
from itertools import cycle
from typing import Any

from gnan_lib.choices import Names, chosen, whole_number
from gnan_lib.datasets.table import NODE_SETS, DataSet
from gnan_lib.methods import NODE_METHODS, Settings, fit_defaults
from gnan_lib.nn.ingredients import INGREDIENTS
from gnan_lib.study.experiments.node_settings import SMALL, node_runs, run_count
from gnan_lib.study.spec import Cell, NeedsRuns, RunSpec, Table
from gnan_lib.study.store import Store

GRAPHS = (
    *SMALL,
    "chameleon",
    "chameleon-filtered",
    "squirrel-filtered",
    "actor",
    "minesweeper",
    "cora",
)
MODELS = {
    "mlp": "deep-mlp",
    "gcn": "deep-gcn",
    "graphsage": "deep-graphsage",
    "gpr-gnn": "gpr-gnn",
    "gnan-k": "gnan-k",
    "gnan-plus": "gnan-plus",
}
"""A row's label, and the model that it trains."""
ALL_GRAPHS = (*GRAPHS, "citeseer", "pubmed")
ALL_MODELS = {name: name for name in ("chebyshev", "appnp", "gnan-2hop")} | MODELS
"""With these, the ``paper`` profile is the final comparison, whose plan precedes its runs."""
WITH_CANDIDATES = ("actor", "minesweeper")
UNSEEN = ("physics",)
"""No search runs on these, and GNAN+ was not trained on them until its design was fixed."""
# What the published profile affords: the ablation's graphs and runs, and the defaults' runs.
_ABLATED = {"texas": 10, "chameleon": 4, "squirrel-filtered": 4, "minesweeper": 2, "cora": 4}
_ABLATED_ONLY = {"minesweeper": ("residuals", "normalisation", "shared-weights")}
_UNTUNED_RUNS = {"pubmed": 3, "physics": 3}
TRIALS, PAPER_TRIALS = 20, 60
PAPER_SEEDS = 3
"""On each WebKB split, where a change of rounding can move a run by many points."""

# A list holds options; `low` and `high` bound a logarithmic scale.
_SHARED: Settings = {
    "lr": {"low": 0.003, "high": 0.05},
    "weight_decay": {"low": 1e-5, "high": 1e-2},
    "dropout": [0.1, 0.3, 0.5, 0.7],
    "input_dropout": [0, 0.3, 0.6],
    "hidden": [64, 128, 256],
    "layers": [1, 2, 3, 4, 5],
    "norm": ["none", "layer", "batch"],
    "residual": [False, True],
}
_BY_GRAPH: dict[str, Settings] = {
    **{graph: {"hidden": [32, 64, 128], "layers": [1, 2, 3]} for graph in SMALL},
    "chameleon-filtered": {"hidden": [128, 256, 512]},
    "actor": {"hidden": [32, 64, 128], "layers": [1, 2, 3]},
    # Seven one-hot features, which dropout would erase, and a task that rewards depth.
    "minesweeper": {
        "weight_decay": {"low": 1e-7, "high": 1e-3},
        "dropout": [0, 0.1, 0.2, 0.3],
        "input_dropout": [0],
        "hidden": [32, 64],
        "layers": [5, 10, 15],
    },
}
# These hold the settings with which Luo et al. (2024) report their tuned GCN.
_PAPER: Settings = {
    "lr": {"low": 0.001, "high": 0.05},
    "dropout": [0.1, 0.2, 0.3, 0.5, 0.7],
    "hidden": [64, 128, 256, 512],
    "layers": [1, 2, 3, 4, 5, 6],
}
_PAPER_BY_GRAPH: dict[str, Settings] = {
    **{graph: {"hidden": [32, 64, 128, 256], "layers": [1, 2, 3]} for graph in SMALL},
    "minesweeper": _BY_GRAPH["minesweeper"] | {"layers": [5, 10, 12, 15]},
}
_DIRECTED: dict[str, Settings] = {"gcn": {"outgoing": [0, 0.5, 1]}, "gnan-plus": {}}
"""The methods that read direction, and what that adds to their searches."""
_HELD = {("gnan-k", graph): {"candidates": 64} for graph in WITH_CANDIDATES}


def shared_ranges(graph: str, profile: str = "published") -> Settings:
    """A setting has the same range in every method that has it."""
    if profile == "paper":
        return _SHARED | _PAPER | _PAPER_BY_GRAPH.get(graph, {})
    return _SHARED | _BY_GRAPH.get(graph, {})


def space(method: str, graph: str, profile: str = "published") -> Settings:
    """What a search chooses from."""
    shared = shared_ranges(graph, profile)
    return {
        name: options(shared[name]) if callable(options) else options
        for name, options in NODE_METHODS[ALL_MODELS[method]].space.items()
    }


def protocol(graph: str, profile: str) -> Settings:
    """How every method is trained and stopped."""
    epochs = {"quick": 100, "published": 500}.get(profile, 2000)
    settings: Settings = {"max_epochs": epochs, "patience": 100, "keep": "score", "row_norm": 2}
    if graph in NODE_SETS and (metric := NODE_SETS[graph].metrics[0]) != "accuracy":
        settings["metric"] = metric
    return settings


def fixed(method: str, graph: str, profile: str) -> Settings:
    """The settings that no search changes."""
    held = NODE_METHODS[ALL_MODELS[method]].held
    return {**protocol(graph, profile), **held, **_HELD.get((method, graph), {})}


def search_runs(
    graph: DataSet[Any], method: str, profile: str, trials: int, splits: int
) -> tuple[RunSpec, ...]:
    """A method's search on each of the first ``splits`` splits."""
    row = NODE_METHODS[ALL_MODELS[method]]
    plan = method, graph.name, profile
    settings = {"space": space(*plan), "fixed": fixed(*plan), "trials": trials}
    spec = RunSpec("node-search", graph.name, graph.fingerprint, row.name, row.revision, settings)
    return tuple(replace(spec, split=index, seed=index) for index in range(splits))


def searches(
    profile: str = "published",
    graphs: Names | None = None,
    methods: Names | None = None,
    trials: int | None = None,
    runs: int | None = None,
) -> list[Cell]:
    """One search a split on WebKB, whose validation sets are tiny; elsewhere one, on split 0."""
    count = run_count(runs, profile)
    trials = whole_number(
        "trials", trials, {"quick": 3, "paper": PAPER_TRIALS}.get(profile, TRIALS)
    )
    usual = {"quick": ["texas"], "paper": ALL_GRAPHS}.get(profile, GRAPHS)
    rows = [*(ALL_MODELS if profile == "paper" else MODELS)]
    return [
        Cell(graph, method, search_runs(NODE_SETS[graph], method, profile, trials, splits))
        for graph in chosen("graph", graphs or usual, ALL_GRAPHS)
        for splits in [min(count, 10) if graph in SMALL else 1]
        for method in chosen("method", rows if methods is None else methods, ALL_MODELS)
    ]


def directed_searches(profile: str = "published", trials: int | None = None) -> list[Cell]:
    """The searches on Chameleon again, with its edges as its files list them."""
    cells = []
    for cell in searches(profile, "chameleon", [*_DIRECTED], trials):
        (run,) = cell.runs
        more = {"space": _DIRECTED[cell.method], "fixed": {"directed": True}}
        settings = {**run.settings, **{part: run.settings[part] | more[part] for part in more}}
        cells.append(replace(cell, runs=(replace(run, settings=settings),)))
    return cells


def tuned(cell: Cell, count: int, splits: int, store: Store) -> Cell:
    """From a cell of finished searches, ``count`` runs with what they chose."""
    searched = filter(None, map(store.get, cell.runs))
    found = [{**search.spec.settings["fixed"], **search.details["chosen"]} for search in searched]
    runs = (
        replace(cell.runs[0], task="node", settings=settings, split=index % splits, seed=index)
        for index, settings in zip(range(count), cycle(found))
    )
    return replace(cell, runs=tuple(runs))


def _count(graph: str, profile: str, runs: int | None) -> int:
    seeds = PAPER_SEEDS if runs is None and profile == "paper" and graph in SMALL else 1
    return seeds * run_count(runs, profile)


def _after(cells: list[Cell], profile: str, runs: int | None, store: Store | None) -> list[Cell]:
    """The runs that follow from these searches."""
    store, counts = store or Store(), [_count(cell.dataset, profile, runs) for cell in cells]
    if missing := [run for cell in cells for run in cell.runs if not store.find(run)]:
        raise NeedsRuns(missing)
    return [
        tuned(cell, count, NODE_SETS[cell.dataset].splits, store)
        for cell, count in zip(cells, counts, strict=True)
    ]


def fair_fight(
    profile: str = "published",
    graphs: Names | None = None,
    methods: Names | None = None,
    trials: int | None = None,
    runs: int | None = None,
    *,
    store: Store | None = None,
) -> list[Cell]:
    """Every split, with the settings that :func:`searches` chose."""
    return _after(searches(profile, graphs, methods, trials, runs), profile, runs, store)


def plus_direction(
    profile: str = "published",
    trials: int | None = None,
    runs: int | None = None,
    *,
    store: Store | None = None,
) -> list[Cell]:
    """Every split of Chameleon as listed, with what :func:`directed_searches` chose."""
    return _after(directed_searches(profile, trials), profile, runs, store)


def _without(run: RunSpec, ingredient: str) -> RunSpec:
    """The same run, if its settings never used the ingredient."""
    settings = run.settings
    unused = {
        "residuals": settings["layers"] < 2,
        "shared-weights": settings["layers"] < 3,
        "normalisation": settings["norm"] == "none",
        "evenness": not settings["evenness"],
    }
    return (
        run
        if unused.get(ingredient)
        else replace(run, settings={**settings, "without": ingredient})
    )


def plus_ablation(
    profile: str = "published",
    graphs: Names | None = None,
    ingredients: Names | None = None,
    trials: int | None = None,
    runs: int | None = None,
    *,
    store: Store | None = None,
) -> list[Cell]:
    """Tuned GNAN+, and its settings without each ingredient in turn, with no new search."""
    cells, afforded = [], _ABLATED if profile == "published" else {}
    for cell in fair_fight(profile, graphs or [*afforded], "gnan-plus", trials, runs, store=store):
        cell = replace(cell, runs=cell.runs[: runs or afforded.get(cell.dataset)])
        cells.append(cell)
        only = _ABLATED_ONLY.get(cell.dataset) if afforded and ingredients is None else None
        for ingredient in chosen("ingredient", ingredients, INGREDIENTS):
            wanted = cell.runs if ingredient in (only or INGREDIENTS) else ()
            ablated = tuple(_without(run, ingredient) for run in wanted)
            cells.append(Cell(cell.dataset, ingredient, ablated))
    return cells


def plus_defaults(
    profile: str = "published", graphs: Names | None = None, runs: int | None = None
) -> list[Cell]:
    """GNAN+ with ``fit``'s settings; where no search is planned, beside its MLP and GCN."""
    cells, usual = [], ["texas"] if profile == "quick" else [*ALL_GRAPHS, *UNSEEN]
    for graph in chosen("graph", graphs or usual, NODE_SETS):
        count = _count(graph, profile, runs)
        if runs is None and profile == "published":
            count = _UNTUNED_RUNS.get(graph, count)
        rules = protocol(graph, profile)
        limits = {name: rules[name] for name in ("max_epochs", "metric") if name in rules}
        for method in ["gnan-plus"] if graph in ALL_GRAPHS else ["mlp", "gcn", "gnan-plus"]:
            settings = fit_defaults()[method] | limits
            cells.append(Cell(graph, method, node_runs(method, graph, settings, count)))
    return cells


_METRICS = {"accuracy": "test_accuracy", "roc-auc": "test_roc_auc"}
TABLES = (
    Table("fair-fight", fair_fight, _METRICS, ours=True),
    Table("plus-ablation", plus_ablation, _METRICS, ours=True),
    Table("plus-direction", plus_direction, _METRICS, ours=True),
    Table("plus-defaults", plus_defaults, _METRICS, ours=True),
)
EXPERIMENTS = {
    "searches": searches,
    "fair-fight": fair_fight,
    "plus-ablation": plus_ablation,
    "directed-searches": directed_searches,
    "plus-direction": plus_direction,
    "plus-defaults": plus_defaults,
}
