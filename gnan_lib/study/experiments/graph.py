"""Graph classification: Table 2 of the pooling paper, four controls, and a worked example."""

from dataclasses import replace
from typing import NamedTuple

from gnan_lib.choices import Names, check_choice, chosen, positive_number, whole_number
from gnan_lib.datasets.fingerprint import pinned
from gnan_lib.datasets.table import GRAPH_SETS, DataSet
from gnan_lib.methods import GRAPH_METHODS
from gnan_lib.study.spec import PROFILES, Cell, RunSpec, Table

PUBLISHED = ("dd", "proteins", "nci1", "nci109")
DATASETS = (*PUBLISHED, "frankenstein")
METHODS = ("gpool", "sagpool", "self-attention", "iterative-self-attention")
CONTROLS = ("offset", "uniform", "random", "no-edges")
CONTROLLED = ("proteins", "nci1")
BATCH_SIZE = 60
LEARNING_RATE = 5e-4
_FEWER_SPLITS = {"dd": 5, "nci1": 10, "nci109": 10}


class Protocol(NamedTuple):
    splits: int
    repeats: int
    epochs: int


def protocol_of(profile: str, dataset: str) -> Protocol:
    """The paper's, except in the quick profile and where only its first runs are published."""
    if profile == "quick":
        return Protocol(3, repeats=1, epochs=15)
    if profile == "published" and dataset in _FEWER_SPLITS:
        return Protocol(_FEWER_SPLITS[dataset], repeats=1, epochs=200)
    return Protocol(20, repeats=3, epochs=200)


def classification(
    profile: str = "published",
    datasets: Names | DataSet[str] | None = None,
    methods: Names | None = None,
    splits: int | None = None,
    repeats: int | None = None,
    epochs: int | None = None,
    patience: int | None = None,
    ratio: float = 0.8,
    lr: float = LEARNING_RATE,
) -> list[Cell]:
    """Every method on the same splits and seeds. ``None`` means the profile's choice.

    Args:
        datasets: A set named here is run even if the profile leaves it out.
        methods: A control named here is run on every set, not only on ``CONTROLLED``.
        repeats: Runs a split. The published controls have one.
    """
    check_choice("profile", profile, PROFILES)
    if not isinstance(ratio, int | float) or not 0 < ratio <= 1:
        raise ValueError(f"ratio is the share of nodes kept, in (0, 1], not {ratio!r}.")
    lr = positive_number("lr", lr, LEARNING_RATE)
    included = {"quick": ["proteins"], "published": PUBLISHED}.get(profile, DATASETS)
    cells = []
    if isinstance(datasets, DataSet):
        named = [datasets.name]
    else:
        named = chosen("data set", DATASETS if datasets is None else datasets, GRAPH_SETS)
    for dataset in named:
        protocol = protocol_of(profile, dataset)
        count = whole_number("splits", splits, protocol.splits)
        if datasets is None and dataset not in included:
            count = 0
        length = whole_number("epochs", epochs, protocol.epochs)
        settings = {"epochs": length, "ratio": ratio, "lr": lr, "batch_size": BATCH_SIZE}
        if (waited := whole_number("patience", patience, length)) < length:
            settings["patience"] = waited
        usual = METHODS + CONTROLS if dataset in CONTROLLED else METHODS
        for method in chosen("method", usual if methods is None else methods, GRAPH_METHODS):
            revision = GRAPH_METHODS[method].revision
            spec = RunSpec("graph", dataset, pinned("graph", dataset), method, revision, settings)
            once = profile == "published" and method in CONTROLS
            times = whole_number("repeats", repeats, 1 if once else protocol.repeats)
            # A seed of its own for each run: results then average over initialisations too.
            runs = tuple(
                replace(spec, split=split, seed=1000 * repeat + split)
                for repeat in range(times)
                for split in range(count)
            )
            cells.append(Cell(dataset, method, runs))
    return cells


def example(
    profile: str = "published",
    dataset: str | None = None,
    nodes: int = 25,
    epochs: int | None = None,
    ratio: float = 0.8,
) -> list[Cell]:
    """The paper's methods trained on split 0, then shown a test graph of about ``nodes`` nodes."""
    dataset = dataset or ("proteins" if profile == "quick" else "nci1")
    size = {"nodes": whole_number("nodes", nodes, 25)}
    cells = classification(profile, dataset, METHODS, 1, 1, epochs, ratio=ratio)
    specs = (cell.runs[0] for cell in cells)
    examples = (replace(s, task="graph-example", settings={**s.settings, **size}) for s in specs)
    return [Cell(dataset, spec.method, (spec,)) for spec in examples]


TABLE = Table("pooling-2", classification, {"accuracy": "test_accuracy"})
TABLES = (TABLE,)
EXPERIMENTS = {"graph-pooling": classification, "graph-example": example}
