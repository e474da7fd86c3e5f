"""The pooling paper's text experiments: Tables 1, 3 and 4, and the sentences that illustrate them.

Every table takes the same keywords, and one left at ``None`` is the profile's:

- ``tasks``: GLUE tasks, such as ``["rte", "sst2"]`` or ``"rte,sst2"``. A task that is named is run,
  whatever the profile.
- ``methods``: the rows to keep, likewise.
- ``seeds``: how many, or a list of them.
- ``model``, and its number of layers, ``depth``.
- ``epochs``, ``learning_rate``.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gnan_lib.choices import Names, check_choice, chosen, positive_number, whole_number
from gnan_lib.datasets.fingerprint import pinned
from gnan_lib.datasets.table import UNPINNED
from gnan_lib.methods import TEXT_METHODS
from gnan_lib.study.spec import PROFILES, Cell, RunSpec, Table

CENTRALITY_REVISION = 1
BERT, TINY_BERT = "google-bert/bert-base-cased", "google/bert_uncased_L-2_H-128_A-2"
MAIN_TASKS = ("cola", "rte", "mrpc")
GLUE_TASKS = (*MAIN_TASKS, "qnli", "sst2", "stsb", "qqp", "mnli")
_PAPER_POOLINGS = ("cls", "mean", "max", "self-attention")
POOLINGS = (*_PAPER_POOLINGS, "self-attention-sum")

# What is published. The paper's claim gets several seeds; every other cell has the paper's one.
_PUBLISHED_TASKS = (*MAIN_TASKS, "stsb")
_CLAIM_SEEDS, _OTHER_SEEDS = 3, 1
_CLAIMED = ("cls", "self-attention", "self-attention-sum")
_MORE_EPOCHS = {"mrpc": 5}

SENTENCES = (
    "The lighthouse keeper rowed ashore before the storm.",
    "Keeper the before rowed lighthouse storm ashore the.",
    ("The bakery closed on Monday.", "The shop was shut."),
)

Seeds = int | Sequence[int] | None
_Row = tuple[str, Sequence[int] | None]  # A pooling and, if it uses attention, its layers.


def _seed_list(seeds: int | Sequence[int]) -> list[int]:
    listed = list(range(seeds)) if isinstance(seeds, int) else seeds
    valid = isinstance(listed, list | tuple) and all(isinstance(s, int) and s >= 0 for s in listed)
    if not valid or not listed:
        raise ValueError(f"seeds must be a positive count or a list of seeds, not {seeds!r}.")
    return list(dict.fromkeys(listed))


def _model(profile: str, model: str | None) -> str:
    check_choice("profile", profile, PROFILES)
    return model or (TINY_BERT if profile == "quick" else BERT)


def _settings(
    profile: str, task: str, epochs: int | None, learning_rate: float | None
) -> dict[str, Any]:
    """Those of transformers' text-classification example; the tiny model needs larger steps."""
    quick = profile == "quick"
    epochs = whole_number("epochs", epochs, 1 if quick else _MORE_EPOCHS.get(task, 3))
    learning_rate = positive_number("learning_rate", learning_rate, 3e-4 if quick else 2e-5)
    return {"epochs": epochs, "learning_rate": learning_rate, "batch_size": 32, "max_length": 128}


def _last(count: int, depth: int) -> list[int]:
    return list(range(1, depth + 1))[-count:]


def _usual_layers(pooling: str, depth: int) -> list[int] | None:
    count = TEXT_METHODS[pooling].defaults.get("last_layers")
    return _last(count, depth) if count else None


@dataclass(frozen=True)
class _Experiment:
    """A table's cells: ``experiment(profile, ...)``, with the keywords of this module."""

    tasks: Sequence[str]
    poolings: Sequence[str]
    layer_counts: Sequence[int] = ()
    """Further self-attention rows, each from this many last layers; 0 is all of them."""

    def __call__(
        self,
        profile: str = "published",
        tasks: Names | None = None,
        methods: Names | None = None,
        seeds: Seeds = None,
        model: str | None = None,
        depth: int | None = None,
        epochs: int | None = None,
        learning_rate: float | None = None,
    ) -> list[Cell]:
        model = _model(profile, model)
        depth = whole_number("depth", depth, 2 if model == TINY_BERT else 12)
        rows = self._rows(depth)
        cells = []
        for task in self.tasks if tasks is None else chosen("GLUE task", tasks, GLUE_TASKS):
            included = tasks is not None or profile == "paper" or task in _PUBLISHED_TASKS
            shared = {"model": model, **_settings(profile, task, epochs, learning_rate)}
            for label in chosen("method", methods, list(rows)):
                pooling, layers = rows[label]
                usual = layers == _usual_layers(pooling, depth)
                claim = task in MAIN_TASKS and pooling in _CLAIMED and usual
                count = 1 if profile == "quick" else _CLAIM_SEEDS if claim else _OTHER_SEEDS
                settings = shared | ({"layers": layers} if layers else {})
                revision = TEXT_METHODS[pooling].revision
                runs = tuple(
                    RunSpec(
                        "text", task, pinned("text", task), pooling, revision, settings, 0, seed
                    )
                    for seed in _seed_list(count if seeds is None else seeds)
                )
                cells.append(Cell(task, label, runs if included else ()))
        return cells

    def _rows(self, depth: int) -> Mapping[str, _Row]:
        rows: dict[str, _Row] = {
            pooling: (pooling, _usual_layers(pooling, depth)) for pooling in self.poolings
        }
        for layers in (_last(count, depth) for count in self.layer_counts):
            span = f"{layers[0]}-{depth}" if len(layers) > 1 else depth
            rows[f"layers-{span}"] = "self-attention", layers
        return rows


poolings = _Experiment(MAIN_TASKS, POOLINGS)
layer_choice = _Experiment(MAIN_TASKS, ("cls",), layer_counts=(1, 3, 4, 0))
glue = _Experiment(GLUE_TASKS, _PAPER_POOLINGS)


def all_tables(
    profile: str = "published", tasks: Names | None = None, seeds: Seeds = None
) -> list[Cell]:
    """The three tables in one sweep, each with those of ``tasks`` that it holds."""
    named = chosen("GLUE task", tasks, GLUE_TASKS)
    cells: dict[tuple[str, str], Cell] = {}
    for table in (poolings, layer_choice, glue):
        if held := [task for task in named if task in table.tasks]:
            found = table(profile, None if tasks is None else held, seeds=seeds)
            cells |= {(cell.dataset, cell.method): cell for cell in found}
    return list(cells.values())


def centrality(
    profile: str = "published",
    sentences: Sequence[str | Sequence[str]] | None = None,
    model: str | None = None,
) -> list[Cell]:
    """Token centrality in a pretrained model: one cell a sentence, or a pair of sentences."""
    name = _model(profile, model)
    cells: list[Cell] = []
    for entry in [sentences] if isinstance(sentences, str) else sentences or SENTENCES:
        text = list(entry) if isinstance(entry, list | tuple) else [entry]
        if len(text) not in (1, 2) or not all(isinstance(t, str) and t.strip() for t in text):
            raise ValueError(f"Expected a sentence or a pair of sentences, but got {entry!r}.")
        settings = {"model": name, "text": text}
        spec = RunSpec(
            "text-centrality", "sentences", UNPINNED, "pretrained", CENTRALITY_REVISION, settings
        )
        cells.append(Cell("sentences", f"sentence-{len(cells) + 1}", (spec,)))
    return cells


_MAIN_METRICS = {name: name for name in ("matthews", "accuracy", "f1")}
_GLUE_METRICS = {**_MAIN_METRICS, "pearson": "pearson", "mismatched": "mismatched_accuracy"}
TABLES = TABLE_1, TABLE_3, TABLE_4 = (
    Table("pooling-1", poolings, _MAIN_METRICS),
    Table("pooling-3", layer_choice, _MAIN_METRICS),
    Table("pooling-4", glue, _GLUE_METRICS),
)
EXPERIMENTS = {
    "text": all_tables,
    "text-poolings": poolings,
    "text-layers": layer_choice,
    "text-glue": glue,
    "text-centrality": centrality,
}
