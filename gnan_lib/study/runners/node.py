"""A node classifier's run on a published graph."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn

from gnan_lib.datasets.fingerprint import check_fingerprint, pinned
from gnan_lib.datasets.node import load_graph
from gnan_lib.nn.gnan import GNAN
from gnan_lib.nn.plus import GNANPlus
from gnan_lib.study.spec import Outcome, RunSpec
from gnan_lib.training.node import describe_layers, rounded, score, train
from gnan_lib.training.problem import Problem, build_model

_load_graph = lru_cache(4)(load_graph)


@lru_cache(8)
def _problem(
    dataset: str, split: int, device: torch.device, dtype: torch.dtype, row_norm: int
) -> Problem:
    return Problem.of(_load_graph(dataset), split, device, dataset, dtype, row_norm)


def problem_of(
    spec: RunSpec, device: torch.device, dtype: torch.dtype = torch.float32, row_norm: int = 1
) -> Problem:
    """The graph and split that a run names."""
    check_fingerprint(pinned("node", spec.dataset), spec.fingerprint, spec.dataset)
    return _problem(spec.dataset, spec.split, device, dtype, row_norm)


def run(spec: RunSpec, device: torch.device) -> Outcome:
    """Train one node classifier."""
    problem = problem_of(spec, device, row_norm=spec.settings.get("row_norm", 1)).under(
        spec.settings
    )
    return outcome(build_model(spec.method, spec.settings, problem), problem, spec.settings)


def predicted(logits: Tensor, problem: Problem) -> dict[str, Any]:
    """The test nodes' classes, and a digit each for being right, in the order of their numbers."""
    predictions = logits[problem.test].argmax(1)
    correct = (predictions == problem.labels[problem.test]).int().tolist()
    return {"test_predictions": predictions.tolist(), "test_correct": "".join(map(str, correct))}


def outcome(model: nn.Module, problem: Problem, settings: Mapping[str, Any]) -> Outcome:
    """Train and score a model."""
    trained = train(model, problem, settings)
    details: dict[str, Any] = {
        "best_epoch": trained.best_epoch,
        "epochs": len(trained.history),
        **predicted(trained.logits, problem),
    }
    if isinstance(trained.model, GNAN):
        details["layers"] = describe_layers(trained.model, problem)
    elif isinstance(trained.model, GNANPlus) and not trained.model.without:
        details["gains"] = rounded(trained.model.gains, 3)
        details["smoothing"] = round(trained.model.reading.smoothing, 3)
    return Outcome(score(trained, problem), details)
