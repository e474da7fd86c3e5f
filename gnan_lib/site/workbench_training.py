"""The workbench's runs: any node classifier on any graph, an epoch at a time."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import lru_cache
from threading import Event
from typing import Any

import torch
from torch import Tensor, nn

from gnan_lib.choices import check_choice
from gnan_lib.datasets.generated import block_model
from gnan_lib.datasets.node import load_graph
from gnan_lib.datasets.own import Graph
from gnan_lib.datasets.table import NODE_SETS
from gnan_lib.kernels import jit
from gnan_lib.methods import NODE_METHODS
from gnan_lib.study.experiments.node_settings import settings_for
from gnan_lib.training import node
from gnan_lib.training.edges import edge_settings, with_edges
from gnan_lib.training.fit import is_unequal, settings_of
from gnan_lib.training.inputs import own_problem
from gnan_lib.training.problem import Problem, build_model
from gnan_lib.training.runtime import repeatable

GENERATED, OWN = "generated", "yours"
OF_THE_GRAPH = ("homophily", "signal", "balance", "split")
_UNTUNED = {"layers": 2, "input_dropout": 0.0, "norm": "none", "residual": False}
_UNTUNED |= {"teleport": 0.1, "propagation_dropout": 0.0}
_load_graph = lru_cache(2)(load_graph)


def defaults(graph: str, method: str) -> dict[str, Any]:
    """Every setting of a run: the study's on a published graph. None leaves an option unused."""
    check_choice("method", method, NODE_METHODS)
    row = NODE_METHODS[method]
    settings = {**row.defaults, "max_epochs": 2000, "patience": 100}
    if not row.defaults:  # The study searches for its settings, so these are only a start.
        untuned = {name: value for name, value in _UNTUNED.items() if name in row.space}
        settings = {**NODE_METHODS["mlp"].defaults, **untuned, **row.held, **settings}
    elif graph in NODE_SETS:
        settings = settings_for(method, graph, "published")
    shape: dict[str, Any] = {"homophily": 0.1, "signal": 1.0} if graph == GENERATED else {}
    shape |= {"balance": None} if graph == OWN else {}
    unused = {name: None for name in row.optional if name not in settings}
    return {**shape, "split": 0, "seed": 0, **settings, **unused}


@dataclass
class Run:
    """One training, which others may look at between its epochs.

    Attributes:
        changes: The settings that differ from :func:`defaults`.
        source: The reader's own graph, if it is that one.
        history: Validation loss and accuracy, an entry an epoch.
        logits: Of the latest epoch, and in the end of the kept one, whose weights ``model`` has.
    """

    number: int
    graph: str
    method: str
    changes: Mapping[str, Any]
    source: Graph | None = None
    state: str = "waiting"
    stop: Event = field(default_factory=Event, repr=False)
    history: list[tuple[float, float]] = field(default_factory=list, repr=False)
    metrics: Mapping[str, float] = field(default_factory=dict)
    problem: Problem | None = field(default=None, repr=False)
    model: nn.Module | None = field(default=None, repr=False)
    logits: Tensor | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        usual = defaults(self.graph, self.method)
        for name, value in self.changes.items():
            check_choice(f"setting of {self.method} on {self.graph}", name, usual)
            if value is not None and isinstance(value, str) != isinstance(usual[name], str):
                raise ValueError(f"{name} must be like {usual[name] or 1!r}, not {value!r}.")
            if name in ("split", "seed") and not (isinstance(value, int | None)):
                raise ValueError(f"{name} must be a whole number, not {value!r}.")
        self.changes = {n: v for n, v in self.changes.items() if v not in (None, usual[n])}
        self.settings = {n: v for n, v in (usual | self.changes).items() if v is not None}
        self.seed = self.settings.pop("seed")
        self.shape = {n: self.settings.pop(n) for n in OF_THE_GRAPH if n in self.settings}
        if NODE_METHODS[self.method].any_graph:
            self.settings = settings_of(self.method, self.settings)
        if self.source:  # As ``fit`` does, so that a rare class is not ignored.
            labels = self.source.y[self.source.split(self.shape["split"])["train_mask"]]
            self.shape.setdefault("balance", is_unequal(labels))
        if "embedding" in self.settings and self.graph not in NODE_SETS:
            raise ValueError(f"{self.method} needs embeddings that only published graphs have.")

    @property
    def name(self) -> str:
        """Such as ``gnan-k on texas, k 5, seed 1``."""
        changes = (f"{name} {value}" for name, value in self.changes.items())
        return ", ".join([f"{self.method} on {self.graph}", *changes])

    def _problem(self, device: torch.device) -> Problem:
        split, row_norm = self.shape["split"], self.settings.get("row_norm", 1)
        if self.source:
            problem, _ = own_problem(self.source, self.source.split(split), device, row_norm)
            self.settings = edge_settings(self.method, self.settings, self.source, problem)
            return with_edges(problem, self.source, self.settings)
        if self.graph == GENERATED:
            data = block_model(200, self.shape["homophily"], signal=self.shape["signal"], splits=10)
        else:
            data = _load_graph(self.graph)
        return Problem.of(data, split, device, self.graph, row_norm=row_norm).under(self.settings)

    def train(self, device: torch.device, after_epoch: Callable[[], object] = lambda: None) -> None:
        """By the study's loop and stopping rule, or until ``stop`` is set."""

        def watch(epoch: node.Epoch) -> None:
            self.history.append(epoch[:2])
            self.logits = epoch.logits
            after_epoch()

        balanced = {"keep": "score", "balance": True} if self.shape.get("balance") else {}
        as_the_study = jit.always if self.graph in NODE_SETS else nullcontext
        with repeatable(self.seed, device), as_the_study():
            self.problem = problem = self._problem(device)
            self.model = model = build_model(self.method, self.settings, problem)
            settings = balanced | self.settings
            trained = node.train(model, problem, settings, lambda *_: self.stop.is_set(), watch)
        self.logits, self.metrics = trained.logits, node.score(trained, problem)
